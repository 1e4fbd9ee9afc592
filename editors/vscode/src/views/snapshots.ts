/** The view of all snapshots, and the row of one, which lists what differs from it now. */

import type * as vscode from "vscode";
import type { Project } from "../project";
import { restoreVersion } from "../requests";
import type { Difference, Snapshot } from "../results";
import { count, dotted, exactly, oneLine, when } from "../text";
import { diffCommand, versionUri } from "../versions";
import { type Mark, type Row, fileItem, icon, noteRow } from "./rows";
import { View } from "./view";

const PAGE = 50;
const LISTED_FILES = 1000;

export class SnapshotsView extends View {
  protected roots(): Promise<Row[]> {
    return this.byProject(async (project) => {
      const limit = this.pages * PAGE;
      const { value, warnings } = await project.ask<Snapshot[]>(["list", `--limit=${limit}`]);
      const rows = value.map((snapshot) => snapshotRow(project, snapshot));
      if (value.length === limit) {
        rows.push(this.moreRow("Show older snapshots"));
      }
      return this.orElse(rows, warnings, "No snapshots yet.");
    });
  }
}

export function snapshotRow(project: Project, snapshot: Snapshot): Row {
  const { seq, name } = snapshot;
  const label = oneLine(name ?? snapshot.message);
  const place = snapshot.pushed ? "on the remote" : "on this machine only";
  const item: vscode.TreeItem = {
    label,
    description: dotted(`snapshot ${seq}`, when(snapshot.time)),
    tooltip: `${label}\n${dotted(count(snapshot.files, "file"), place, exactly(snapshot.time))}`,
    iconPath: name === null ? icon(snapshot.pushed ? "cloud" : "vm") : icon("bookmark", "charts.blue"),
  };
  const children = (): Promise<Row[]> => rowsSince(project, seq);
  return { key: `snapshot ${seq}`, item, children, snapshot: { project, seq, name, relation: "itself" } };
}

async function rowsSince(project: Project, seq: number): Promise<Row[]> {
  const { value } = await project.ask<Difference>(["diff", String(seq)]);
  const marks = ["removed", "modified", "added"] as const;
  const changes = marks.flatMap((mark) => value[mark].map((shown) => ({ mark, shown })));
  const rows = changes.slice(0, LISTED_FILES).map(({ mark, shown }) => changeRow(project, seq, shown, mark));
  if (changes.length > rows.length) {
    rows.push(noteRow(`and ${count(changes.length - rows.length, "more file")}`));
  }
  return rows.length > 0 ? rows : [noteRow("No saved file has changed since.")];
}

function changeRow(project: Project, seq: number, shown: string, mark: Mark): Row {
  const file = project.absolute(shown);
  const absent = versionUri(project, file, { kind: "absent" });
  const saved = versionUri(project, file, { kind: "snapshot", number: seq, store: "project" });
  const now = project.uriOf(file);
  const command = diffCommand(
    mark === "added" ? absent : saved,
    mark === "removed" ? absent : now,
    `snapshot ${seq} ↔ now`,
  );
  const row: Row = { key: `file ${shown}`, item: { ...fileItem(project, shown, mark), command }, file: now };
  if (mark !== "added") {
    row.request = restoreVersion(project, { path: shown, seq, outside: false }, "Restore");
  }
  return row;
}
