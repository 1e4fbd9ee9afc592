/** The timeline: turns, the actions that are in none, and checkpoints, newest first. */

import type { Project } from "../project";
import type { Action, Snapshot, Turn } from "../results";
import { count, dotted, when } from "../text";
import { actionRow, turnRow } from "./actions";
import { type Row, icon } from "./rows";
import { snapshotRow } from "./snapshots";
import { View } from "./view";

const TURNS_A_PAGE = 25;
const OTHERS_A_PAGE = 100;

interface Entry {
  time: string;
  /** Orders what happened within one second: a snapshot's number, or half past the one before an action. */
  position: number;
  row: Row;
  /** Set for an everyday change, which shares a row with its neighbours. */
  routine?: Action;
}

export class TimelineView extends View {
  protected roots(): Promise<Row[]> {
    return this.byProject((project) => this.rowsOf(project));
  }

  private async rowsOf(project: Project): Promise<Row[]> {
    const filter = this.search === undefined ? [] : [`--grep=${this.search}`];
    const turnLimit = this.pages * TURNS_A_PAGE;
    const otherLimit = this.pages * OTHERS_A_PAGE;
    const [turns, others, checkpoints] = await Promise.all([
      project.ask<Turn[]>(["log", "--turns", `--limit=${turnLimit}`, ...filter]),
      project.ask<Action[]>(["log", "--no-turn", `--limit=${otherLimit}`, ...filter]),
      project.ask<Snapshot[]>(["list", "--named", ...filter]),
    ]);
    const entries: Entry[] = [
      ...turns.value.map((turn) => entryAt(turn, turnRow(project, turn, filter))),
      ...others.value.filter(isWorthShowing).map((action) => actionEntry(project, action)),
      ...checkpoints.value.map((snapshot) => ({
        time: snapshot.time,
        position: snapshot.seq,
        row: snapshotRow(project, snapshot),
      })),
    ];
    // Each list may end at another time, and says so there.
    const oldestOther = others.value[otherLimit - 1];
    if (oldestOther !== undefined) {
      entries.push(entryAt(oldestOther, this.moreRow("Show older changes")));
    }
    const oldestTurn = turns.value[turnLimit - 1];
    if (oldestTurn !== undefined) {
      entries.push(entryAt(oldestTurn, this.moreRow("Show older turns")));
    }
    entries.sort(
      (one, other) => Date.parse(other.time) - Date.parse(one.time) || other.position - one.position,
    );
    const warnings = [turns, others, checkpoints].flatMap((answer) => answer.warnings);
    return this.orElse(foldRoutine(entries), warnings, "Changes will appear here as they happen.");
  }
}

function entryAt({ time, before }: Turn | Action, row: Row): Entry {
  return { time, position: (before ?? Number.MAX_SAFE_INTEGER) + 0.5, row };
}

function isObserved(action: Action): boolean {
  return action.agent === "watch" || action.agent === "editor";
}

/** What a watch saw may all turn out to be a save, which has its own row. */
function isWorthShowing(action: Action): boolean {
  return (
    !isObserved(action) || action.changed_count > 0 || action.git.length > 0 || action.unsaved.length > 0
  );
}

function actionEntry(project: Project, action: Action): Entry {
  const entry = entryAt(action, actionRow(project, action));
  const isRoutine = isObserved(action) && !action.destructive && action.changed_count < 20;
  return isRoutine ? { ...entry, routine: action } : entry;
}

/** A day of saves must not push the turns off the screen. */
function foldRoutine(entries: Entry[]): Row[] {
  const runs: [Entry, ...Entry[]][] = [];
  for (const entry of entries) {
    const last = runs.at(-1);
    if (entry.routine && last?.[0].routine) {
      last.push(entry);
    } else {
      runs.push([entry]);
    }
  }
  return runs.map((run) => (run.length === 1 ? run[0].row : runRow(run)));
}

function runRow(run: [Entry, ...Entry[]]): Row {
  const files = new Set(run.flatMap((entry) => entry.routine?.changed ?? []));
  const areSaves = run.every((entry) => entry.routine?.agent === "editor");
  return {
    key: `since ${run.at(-1)?.row.key}`,
    item: {
      label: count(run.length, areSaves ? "save" : "change"),
      description: dotted(count(files.size, "file"), when(run[0].time)),
      iconPath: icon(areSaves ? "save-all" : "eye"),
    },
    children: () => run.map((entry) => entry.row),
  };
}
