/** The rows of turns, of their actions, and of the files that those changed. */

import type * as vscode from "vscode";
import type { Project } from "../project";
import { undoAction, undoFile, undoTurn } from "../requests";
import type { Action, Effects, Turn } from "../results";
import { count, dotted, exactly, oneLine, when } from "../text";
import { diffCommand, versionUri } from "../versions";
import { type Mark, type Row, fileItem, icon, marked, noteRow, warningRow } from "./rows";

const ICONS: Record<string, string> = {
  file_write: "edit",
  file_create: "new-file",
  file_delete: "trash",
  network: "globe",
  restore: "history",
  undo: "discard",
  watch: "eye",
  editor: "save",
};

/** `filter` is the search that the view is under, as options of `log`. */
export function turnRow(project: Project, turn: Turn, filter: string[]): Row {
  const row = effectsRow(project, turn, turn.prompt ?? `Turn ${turn.id}`, "comment");
  row.key = `turn ${turn.id}`;
  if (turn.reversible && !turn.undone) {
    row.request = undoTurn(project, turn);
  }
  if (turn.actions.length > 0) {
    row.children = async () => {
      const { value, warnings } = await project.ask<Action[]>(["log", `--turn=${turn.id}`, ...filter]);
      return [...warnings.map(warningRow), ...value.map((action) => actionRow(project, action))];
    };
  }
  return row;
}

export function actionRow(project: Project, action: Action): Row {
  const usualIcon = ICONS[action.agent] ?? ICONS[action.kind] ?? "terminal";
  const state = dotted(
    action.partly_undone && "partly undone",
    action.failed && "failed",
    !action.finished && "not finished",
  );
  const row = effectsRow(project, action, action.summary, usualIcon, state);
  if (action.reversible && !action.undone) {
    row.request = undoAction(project, action);
  }
  if (action.kind === "undo" && row.request !== undefined) {
    row.request = { ...row.request, verb: "Redo", object: `what ${row.request.object} took back` };
  }
  const details = [action.changed, action.git, action.unsaved, action.out_of_reach];
  if (details.some((list) => list.length > 0)) {
    row.children = () => detailRows(project, action);
  }
  return row;
}

function effectsRow(project: Project, effects: Effects, label: string, usualIcon: string, state = ""): Row {
  const files = effects.changed_count > 0 && count(effects.changed_count, "file");
  const item: vscode.TreeItem = {
    label: oneLine(label),
    description: dotted(effects.undone && "undone", state, files, when(effects.time)),
    tooltip: `${oneLine(label)}\n${dotted(oneLine(effects.agent), exactly(effects.time))}`,
    iconPath: icon(usualIcon),
  };
  const isDestructive = effects.destructive || effects.out_of_reach.length > 0;
  if (effects.undone) {
    item.iconPath = icon(usualIcon, "disabledForeground");
  } else if (isDestructive) {
    item.iconPath = icon("warning", "list.errorForeground");
    item.resourceUri = marked(project.root, "destructive");
  }
  const row: Row = { key: `action ${effects.id}`, item };
  if (effects.before) {
    row.snapshot = { project, seq: effects.before, name: null, relation: "before" };
  }
  return row;
}

function detailRows(project: Project, action: Action): Row[] {
  const unlisted = action.changed_count - action.changed.length;
  return [
    ...action.out_of_reach.map((loss) => warningRow(`No snapshot covers ${loss}`)),
    ...action.unsaved.map((file) => warningRow(`Not saved, so it cannot come back: ${file}`)),
    ...action.git.map((loss) => ({
      key: `git ${loss}`,
      item: { label: oneLine(loss), description: "removed", iconPath: icon("git-branch") },
    })),
    ...action.changed.map((file) => changeRow(project, action, file)),
    ...(unlisted > 0 ? [noteRow(`and ${count(unlisted, "more file")}`)] : []),
  ];
}

function markOf(action: Action, shown: string): Mark {
  if (action.added.includes(shown)) {
    return "added";
  }
  return action.removed.includes(shown) ? "removed" : "modified";
}

function changeRow(project: Project, action: Action, shown: string): Row {
  const file = project.absolute(shown);
  const mark = markOf(action, shown);
  const side = (kind: "before" | "after", absentIf: Mark): vscode.Uri =>
    versionUri(project, file, mark === absentIf ? { kind: "absent" } : { kind, number: action.id });
  const command = diffCommand(side("before", "added"), side("after", "removed"), `action ${action.id}`);
  const item = fileItem(project, shown, mark, action.presumed.includes(shown) && "presumed");
  const row: Row = { key: `file ${shown}`, item: { ...item, command }, file: project.uriOf(file) };
  if (!action.undone) {
    row.request = undoFile(project, action, shown);
  }
  return row;
}
