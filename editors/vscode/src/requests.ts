/** The ways of getting work back, each as the binary's arguments and the words that go with them. */

import * as path from "node:path";
import type { Project, StoreChoice } from "./project";
import type { Action, Turn, Version } from "./results";
import { oneLine, shorten } from "./text";

const LONGEST_QUOTE = 80;

export interface Request {
  project: Project;
  store?: StoreChoice;
  args: string[];
  /** The button that goes ahead. */
  verb: "Undo" | "Redo" | "Restore" | "Recover";
  /** What the verb is done to, as in "Undo turn 3". */
  object: string;
}

export type Extent = "additive" | "exact";

function quoted(text: string): string {
  return `“${oneLine(shorten(text, LONGEST_QUOTE))}”`;
}

export function undoTurn(project: Project, turn: Turn): Request {
  const object = turn.prompt ? `the turn ${quoted(turn.prompt)}` : `turn ${turn.id}`;
  return { project, args: ["undo", `--turn=${turn.id}`], verb: "Undo", object };
}

export function undoAction(project: Project, action: Action): Request {
  return { project, args: ["undo", String(action.id)], verb: "Undo", object: quoted(action.summary) };
}

export function undoFile(project: Project, action: Action, shown: string): Request {
  return {
    project,
    args: ["undo", String(action.id), `--only=${project.absolute(shown)}`],
    verb: "Undo",
    object: `what ${quoted(action.summary)} did to ${oneLine(shown)}`,
  };
}

export function redoLast(project: Project): Request {
  return { project, args: ["redo"], verb: "Redo", object: "what the last undo took back" };
}

/** Takes back a request that was carried out as the ledger's action `id`. */
export function reverse(done: Request, id: number): Request {
  const request = { ...done, args: ["undo", String(id)] };
  if (done.verb === "Undo" || done.verb === "Redo") {
    return { ...request, verb: done.verb === "Undo" ? "Redo" : "Undo" };
  }
  return { ...request, verb: "Undo", object: `the restore of ${done.object}` };
}

export function restoreSnapshot(project: Project, seq: number, name: string | null, extent: Extent): Request {
  const snapshot = name === null ? `snapshot ${seq}` : `the checkpoint ${quoted(name)}`;
  if (extent === "exact") {
    return {
      project,
      args: ["restore", String(seq), "--clean"],
      verb: "Restore",
      object: `${snapshot} exactly`,
    };
  }
  return { project, args: ["restore", String(seq)], verb: "Restore", object: snapshot };
}

export function restoreVersion(
  project: Project,
  version: Pick<Version, "path" | "seq" | "outside">,
  verb: "Restore" | "Recover",
): Request {
  return {
    project,
    store: version.outside ? "outside" : "project",
    args: ["restore", String(version.seq), project.absolute(version.path)],
    verb,
    object: `${oneLine(path.basename(version.path))} from snapshot ${version.seq}`,
  };
}
