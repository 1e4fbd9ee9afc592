/** The views of one file's versions, and of the files that are gone. */

import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { type Outcome, hasKind } from "../binary";
import type { Project } from "../project";
import { restoreVersion } from "../requests";
import type { Version } from "../results";
import { dotted, exactly, oneLine, size, when } from "../text";
import { diffCommand, versionUri } from "../versions";
import { type Row, fileItem, icon, noteRow } from "./rows";
import { View } from "./view";

const PAGE = 100;

export class HistoryView extends View {
  private file: vscode.Uri | undefined;

  /** An editor that shows no file on the disk leaves it as it is. */
  follow(uri: vscode.Uri | undefined): void {
    if (uri?.scheme === "file" && uri.toString() !== this.file?.toString()) {
      this.file = uri;
      this.pages = 1;
      this.tree.description = oneLine(path.basename(uri.fsPath));
      void this.refresh();
    }
  }

  protected async roots(): Promise<Row[]> {
    if (this.file === undefined) {
      return [noteRow("Open a file to see its versions.")];
    }
    const uri = this.file;
    const project = await this.projects.containing(uri);
    const file = project.pathOf(uri) ?? uri.fsPath;
    const limit = this.pages * PAGE;
    const { value, warnings } = await find(project, [`--limit=${limit}`, "--", file]);
    // A name such as `[id].tsx` is also a pattern, which other files match.
    const own = value.filter((version) => project.absolute(version.path).normalize() === file.normalize());
    const now = existsSync(file) ? uri : versionUri(project, file, { kind: "absent" });
    const rows = own.map((version) => versionRow(project, version, now));
    if (value.length === limit) {
      rows.push(this.moreRow("Show older versions"));
    }
    return this.orElse(rows, warnings, "No snapshot has this file.");
  }
}

export class DeletedView extends View {
  protected roots(): Promise<Row[]> {
    return this.byProject(async (project) => {
      const limit = this.pages * PAGE;
      const pattern = this.search === undefined ? [] : ["--", this.search];
      const { value, warnings } = await find(project, ["--deleted", `--limit=${limit}`, ...pattern]);
      const rows = value.map((version) => deletedRow(project, version));
      if (value.length === limit) {
        rows.push(this.moreRow("Show more"));
      }
      return this.orElse(rows, warnings, "No saved file is missing.");
    });
  }
}

/** A project that has no snapshots yet has no versions. */
async function find(
  project: Project,
  args: string[],
): Promise<Pick<Outcome<Version[]>, "value" | "warnings">> {
  try {
    return await project.ask<Version[]>(["find", ...args]);
  } catch (error) {
    if (hasKind(error, "not-found")) {
      return { value: [], warnings: ["this project has no snapshots yet"] };
    }
    throw error;
  }
}

function uriOf(project: Project, version: Version): vscode.Uri {
  const store = version.outside ? "outside" : "project";
  return versionUri(project, project.absolute(version.path), {
    kind: "snapshot",
    number: version.seq,
    store,
  });
}

function versionRow(project: Project, version: Version, now: vscode.Uri): Row {
  return {
    key: `${version.seq} ${version.outside}`,
    item: {
      label: when(version.time),
      description: dotted(`snapshot ${version.seq}`, size(version.bytes)),
      tooltip: `Last seen ${exactly(version.time)}`,
      iconPath: icon("git-commit"),
      command: diffCommand(uriOf(project, version), now, `snapshot ${version.seq} ↔ now`),
    },
    request: restoreVersion(project, version, "Restore"),
  };
}

function deletedRow(project: Project, version: Version): Row {
  const title = `${oneLine(path.basename(version.path))} (deleted)`;
  const command = { command: "vscode.open", title: "Open", arguments: [uriOf(project, version), {}, title] };
  return {
    key: `file ${version.path}`,
    item: { ...fileItem(project, version.path, "removed", `last seen ${when(version.time)}`), command },
    request: restoreVersion(project, version, "Recover"),
    file: project.uriOf(project.absolute(version.path)),
  };
}
