/** A plan, its conflicts and its outcome, in words. */

import * as path from "node:path";
import type { Conflict, Report, Step } from "./results";
import { count, firstLines, oneLine, sentence } from "./text";

const SHOWN_CONFLICTS = 4;
const SHOWN_CONFLICT_LINES = 8;

/** In the order in which they are listed: what takes something away is the last to be cut off. */
const WORDS: Record<Step["action"], string> = {
  delete: "Delete",
  remove_folder: "Delete the folder",
  replace: "Replace",
  create: "Bring back",
  create_folder: "Bring back the folder",
  set_mode: "Set the permissions of",
};

/** Without the folders that only come or go along with their files. */
function notableSteps(report: Report): Step[] {
  const parents = new Set(report.changes.map((step) => path.posix.dirname(step.path)));
  const isImplied = (step: Step): boolean => step.action.endsWith("_folder") && parents.has(step.path || ".");
  const order = Object.keys(WORDS);
  return report.changes
    .filter((step) => !isImplied(step))
    .toSorted((one, other) => order.indexOf(one.action) - order.indexOf(other.action));
}

export function stepLines(report: Report): string[] {
  const presumed = new Set(report.presumed);
  const merged = new Set(report.merged);
  const overwritten = new Set(report.conflicts?.map((conflict) => conflict.path));
  const line = (step: Step): string => {
    const remarks = [
      overwritten.has(step.path) && "overwrites later work",
      presumed.has(step.path) && "presumed to be its doing",
      merged.has(step.path) && "later edits kept",
    ].filter(Boolean);
    const words = `${WORDS[step.action]} ${oneLine(step.path || ".")}`;
    return remarks.length > 0 ? `${words} (${remarks.join(", ")})` : words;
  };
  const steps = notableSteps(report).toSorted(
    (one, other) => Number(overwritten.has(other.path)) - Number(overwritten.has(one.path)),
  );
  return [...report.git.map((change) => `Git: ${oneLine(change)}`), ...steps.map(line)];
}

/** What it cannot do. */
export function faultLines(report: Report): string[] {
  return [
    ...report.skipped.map(({ path: file, reason }) => `${file} cannot be restored: ${reason}.`),
    ...(report.outdated ?? []).map(({ path: file, reason }) => `${file} is not its last version: ${reason}.`),
    ...(report.unrecorded ?? []).map(sentence),
  ].map(oneLine);
}

export function noteLines(report: Report): string[] {
  return [...(report.warnings ?? []), ...report.notes].map((note) => oneLine(sentence(note)));
}

export function amount(report: Report): string {
  const paths = notableSteps(report).length;
  return paths === 0 && report.git.length > 0 ? "the git state" : count(paths, "path");
}

export function conflictParagraphs(conflicts: Conflict[]): string[] {
  const paragraph = ({ path: file, reason, lines }: Conflict): string =>
    [`${file}: ${reason}.`, ...firstLines(lines, SHOWN_CONFLICT_LINES)].map(oneLine).join("\n");
  return firstLines(conflicts.map(paragraph), SHOWN_CONFLICTS);
}
