/** Saved versions of files as read-only documents, for the editor's own diff view. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { Project, StoreChoice } from "./project";
import type { Projects } from "./projects";
import { explain, oneLine } from "./text";

const SCHEME = "claude-backup";

export type Source =
  | { kind: "before" | "after"; number: number }
  | { kind: "snapshot"; number: number; store: StoreChoice }
  | { kind: "absent" };

interface Address {
  root: string;
  file: string;
  source: Source;
}

/** Its path is only for the eye, and for the choice of a language. */
export function versionUri(project: Project, file: string, source: Source): vscode.Uri {
  const shown = path.posix.join("/", path.relative(project.root, file).replaceAll(path.sep, "/"));
  const query = JSON.stringify({ root: project.root, file, source } satisfies Address);
  return vscode.Uri.from({ scheme: SCHEME, path: shown, query });
}

/** What a click on a row runs. */
export function diffCommand(old: vscode.Uri, now: vscode.Uri, sides: string): vscode.Command {
  const title = `${oneLine(path.posix.basename(old.path))} (${sides})`;
  return { command: "vscode.diff", title: "Compare", arguments: [old, now, title] };
}

export function serveVersions(projects: Projects): vscode.Disposable {
  const refuse = (): never => {
    throw vscode.FileSystemError.NoPermissions("A saved version cannot be changed.");
  };
  // A file system rather than a text provider, so that encodings and images work as they do on the disk.
  const provider: vscode.FileSystemProvider = {
    onDidChangeFile: new vscode.EventEmitter<vscode.FileChangeEvent[]>().event,
    watch: () => new vscode.Disposable(() => {}),
    stat: () => ({ type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 }),
    readFile: (uri) =>
      read(projects, uri).catch((error: unknown) => {
        throw vscode.FileSystemError.Unavailable(explain(error));
      }),
    readDirectory: () => [],
    createDirectory: refuse,
    writeFile: refuse,
    delete: refuse,
    rename: refuse,
  };
  return vscode.workspace.registerFileSystemProvider(SCHEME, provider, {
    isReadonly: true,
    isCaseSensitive: true,
  });
}

async function read(projects: Projects, uri: vscode.Uri): Promise<Uint8Array> {
  const { root, file, source }: Address = JSON.parse(uri.query);
  const project = (await projects.required()).find((open) => open.root === root);
  if (project === undefined) {
    throw new Error(`${root} is not open in this window`);
  }
  switch (source.kind) {
    case "absent":
      return new Uint8Array();
    case "before":
      return project.read(["show", `--before=${source.number}`, "--", file], "project");
    case "after":
      return project.read(["show", `--after=${source.number}`, "--", file], "project");
    case "snapshot":
      return project.read(["show", "--", String(source.number), file], source.store);
  }
}
