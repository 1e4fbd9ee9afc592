/** One project in the window: its status, the processes that look after it, and calls about it. */

import { EventEmitter, once } from "node:events";
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Binary, Eavesdropper, Outcome } from "./binary";
import { coalesce } from "./coalesce";
import type { Status } from "./results";
import { Service } from "./service";
import { explain, inert } from "./text";

/** Windows takes about 32,000 characters in a command line. */
const SAVES_AT_ONCE = 100;

/** A line of `claude-backup follow`. */
interface Whereabouts {
  project: string;
  settings_file: string | null;
}

export interface Surroundings {
  binary: Binary;
  log: vscode.LogOutputChannel;
  timelineChanged(): void;
  statusChanged(): void;
}

export class Project {
  /** Both are the binary's answers, once it has given them. */
  root: string;
  settingsFile: string | undefined;
  /** `undefined` until it is known. */
  status: Status | Error | undefined;
  /** Fails if the folder can be no project. */
  readonly opened: Promise<unknown>;

  private readonly follow: Service;
  private readonly watch: Service;
  private readonly untoldSaves = new Set<string>();
  private isActive = false;
  /** By the last status that could be read. Until the user has set something up, no folder is copied. */
  private isProtected = false;

  constructor(
    private readonly folder: vscode.WorkspaceFolder,
    private readonly around: Surroundings,
  ) {
    this.root = folder.uri.fsPath;
    this.watch = new Service(around.binary, ["-C", this.root, "watch", "--shared"], {
      stderr: (line) => around.log.info(`${this.name}: ${line}`),
      failed: () => around.statusChanged(),
    });
    const opening = new EventEmitter();
    this.opened = once(opening, "opened");
    this.follow = new Service(around.binary, ["-C", this.root, "follow"], {
      stdout: (line) => {
        this.noteChange(JSON.parse(line));
        opening.emit("opened");
      },
      failed: (error) => (this.isActive ? around.statusChanged() : opening.emit("error", error)),
    });
    this.follow.start();
  }

  get name(): string {
    return path.basename(this.root);
  }

  /** Why changes are no longer saved or shown by themselves. */
  get serviceFailure(): Error | undefined {
    return this.watch.failure ?? this.follow.failure;
  }

  get knownStatus(): Status | undefined {
    return this.status instanceof Error ? undefined : this.status;
  }

  activate(): void {
    this.isActive = true;
    void this.refreshStatus();
  }

  dispose(): void {
    this.isActive = false;
    this.follow.stop();
    this.watch.stop();
  }

  ask<T>(args: string[], store: StoreChoice = "project", hear?: Eavesdropper): Promise<Outcome<T>> {
    return this.around.binary.json<T>(["-C", this.folderOf(store), ...args], hear);
  }

  read(args: string[], store: StoreChoice): Promise<Buffer> {
    return this.around.binary.bytes(["-C", this.folderOf(store), ...args]);
  }

  /** An absolute path is never taken for an option, a snapshot or the home folder. */
  absolute(shown: string): string {
    return path.resolve(this.root, shown);
  }

  /** The path by which the binary knows a file that is open, if that is in the project. */
  pathOf(uri: vscode.Uri): string | undefined {
    const file = realPath(uri.fsPath);
    const relative = path.relative(this.root, file);
    const isInside = relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
    return uri.scheme === "file" && isInside ? this.absolute(relative) : undefined;
  }

  /** The reverse. It keeps the links in the folder's path, or the editor would open the file twice. */
  uriOf(file: string): vscode.Uri {
    const relative = path.relative(realPath(this.folder.uri.fsPath), file);
    const isInFolder = relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
    return isInFolder ? vscode.Uri.joinPath(this.folder.uri, relative) : vscode.Uri.file(file);
  }

  noteFileChange(uri: vscode.Uri): void {
    const isUnwatched = this.isProtected && !this.watch.isRunning;
    if (isUnwatched && !uri.path.includes("/.git/") && this.pathOf(uri) !== undefined) {
      void this.refreshStatus();
    }
  }

  noteSave(uri: vscode.Uri): void {
    const file = this.pathOf(uri);
    if (file !== undefined) {
      this.untoldSaves.add(file);
      void this.tellSaves();
    }
  }

  /** Resolves once the binary knows of every save so far. */
  readonly tellSaves = coalesce(async () => {
    if (this.status === undefined) {
      await this.refreshStatus();
    }
    const files = this.isProtected ? [...this.untoldSaves] : [];
    this.untoldSaves.clear();
    try {
      while (files.length > 0) {
        await this.ask(["edited", ...files.splice(0, SAVES_AT_ONCE)]);
      }
    } catch (error) {
      const message = `Your save was not recorded, so an undo may take it back. ${explain(error)}`;
      void vscode.window.showWarningMessage(inert(message));
    }
  });

  /** It scans the tree, so in a large project it rests for longer. */
  readonly refreshStatus = coalesce(
    async () => {
      try {
        // With the flag, the answer is about this folder even before it has a snapshot.
        const { value: status } = await this.ask<Status>(["status", "--exit-code"]);
        const isSkipped = status.gaps.some((gap) => gap.kind === "skipped");
        this.isProtected = !isSkipped && (status.remote !== null || status.snapshot !== null);
        this.status = status;
      } catch (error) {
        this.status = error instanceof Error ? error : new Error(String(error));
      }
      this.tendServices();
      this.around.statusChanged();
    },
    (milliseconds) => Math.min(Math.max(500, 5 * milliseconds), 10_000),
  );

  private tendServices(): void {
    if (!this.isActive) {
      return;
    }
    this.follow.start();
    const isWanted = vscode.workspace.getConfiguration("claudeBackup", this.folder).get("watch", true);
    if (isWanted && this.isProtected && this.knownStatus?.exists) {
      this.watch.start();
    } else if (!isWanted || this.knownStatus !== undefined) {
      this.watch.stop();
    }
  }

  private noteChange(whereabouts: Whereabouts): void {
    this.root = path.resolve(whereabouts.project);
    this.settingsFile = whereabouts.settings_file ?? undefined;
    if (this.isActive) {
      this.around.timelineChanged();
      void this.refreshStatus();
    }
  }

  private folderOf(store: StoreChoice): string {
    return store === "outside" ? homedir() : this.root;
  }
}

/** A file that its project's snapshots omit may be among those of the files outside any project. */
export type StoreChoice = "project" | "outside";

/** What cannot be resolved, such as a deleted file, is looked for in its folder. */
function realPath(file: string): string {
  try {
    return realpathSync.native(file);
  } catch {
    const folder = path.dirname(file);
    return folder === file ? file : path.join(realPath(folder), path.basename(file));
  }
}
