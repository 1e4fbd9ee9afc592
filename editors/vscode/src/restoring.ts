/** Every undo and restore: show the plan, settle conflicts, carry it out, and offer the way back. */

import * as vscode from "vscode";
import { type Outcome, hasKind } from "./binary";
import { amount, conflictParagraphs, faultLines, noteLines, stepLines } from "./plan";
import { pickFrom } from "./prompts";
import { type Request, reverse } from "./requests";
import type { Conflict, Report } from "./results";
import { type UnsavedText, unsavedTextIn } from "./saves";
import { explain, firstLines, inert, oneLine } from "./text";

const SHOWN_STEPS = 12;
const SHOWN_FAULTS = 5;
const SAVE_FIRST = "Save First";
const LIST_ALL = "List All";
const SKIP_CONFLICTS = "--skip-conflicts";
const NO_PLAN: Report = { safety: null, action: null, changes: [], skipped: [], git: [], notes: [] };
const CHANGED_MEANWHILE = "Files have changed meanwhile, so this is a new plan.";

export async function carryOut(request: Request): Promise<void> {
  let flags: string[] = [];
  let shown: Report | undefined;
  let isAgreed = false;
  // The plan is made again once the user has agreed, since an agent may have gone on while they read it.
  for (;;) {
    const plan = await makePlan(request, flags);
    if (Array.isArray(plan)) {
      const flag = await settleConflicts(request, plan);
      if (flag === undefined) {
        return;
      }
      flags = [flag];
      isAgreed = false;
      continue;
    }
    if (isAgreed && JSON.stringify(plan) === JSON.stringify(shown)) {
      return conclude(request, await run(request, flags, `${request.verb}: working…`));
    }
    const answer = await confirm(request, plan, isAgreed ? [CHANGED_MEANWHILE] : []);
    if (answer === "cancelled") {
      return;
    }
    shown = plan;
    isAgreed = answer === "agreed";
  }
}

async function run(request: Request, flags: string[], title: string): Promise<Outcome<Report>> {
  return vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title }, async () => {
    await request.project.tellSaves();
    return request.project.ask<Report>([...request.args, ...flags], request.store);
  });
}

/** A plan, or else the conflicts that stand in the way of one. */
async function makePlan(request: Request, flags: string[]): Promise<Report | Conflict[]> {
  const title = `${request.verb}: planning…`;
  try {
    return (await run(request, [...flags, "--dry-run"], title)).value;
  } catch (error) {
    if (hasKind(error, "conflict") && flags.includes(SKIP_CONFLICTS)) {
      return { ...NO_PLAN, notes: ["All of it would touch later work, which is kept."] };
    }
    if (!hasKind(error, "conflict") || flags.length > 0 || request.args[0] === "restore") {
      throw error;
    }
    const { conflicts = [] } = (await run(request, ["--force", "--dry-run"], title)).value;
    if (conflicts.length === 0) {
      throw error;
    }
    return conflicts;
  }
}

/** Returns the flag for the user's choice. */
async function settleConflicts(request: Request, conflicts: Conflict[]): Promise<string | undefined> {
  const choices = [
    { title: "Keep the Later Work", flag: SKIP_CONFLICTS },
    { title: "Overwrite It", flag: "--force" },
  ];
  const advice =
    "You can leave these as they are and do the rest, or overwrite them after a snapshot is taken.";
  const detail = [...conflictParagraphs(conflicts), advice].join("\n\n");
  const message = `Later work is in the way of this ${request.verb.toLowerCase()}.`;
  return (await vscode.window.showWarningMessage(message, { modal: true, detail }, ...choices))?.flag;
}

async function confirm(
  request: Request,
  plan: Report,
  preface: string[],
): Promise<"agreed" | "again" | "cancelled"> {
  const steps = stepLines(plan);
  const remarks = [firstLines(faultLines(plan), SHOWN_FAULTS), noteLines(plan)];
  if (steps.length === 0) {
    const detail = paragraphs(remarks) || "It is all there already.";
    await vscode.window.showInformationMessage("No file would change.", { modal: true, detail });
    return "cancelled";
  }
  const touched = new Set(plan.changes.map((step) => request.project.absolute(step.path)));
  const unsaved = unsavedTextIn(request.project).filter((text) => touched.has(text.path));
  const buttons = [request.verb, unsaved.length > 0 && SAVE_FIRST, steps.length > SHOWN_STEPS && LIST_ALL];
  const detail = paragraphs([preface, firstLines(steps, SHOWN_STEPS), unsavedLines(unsaved), ...remarks]);
  const answer = await vscode.window.showWarningMessage(
    `${request.verb} ${request.object}?`,
    { modal: true, detail },
    ...buttons.filter((button) => button !== false),
  );
  if (answer === SAVE_FIRST) {
    await saveAll(unsaved);
  } else if (answer === LIST_ALL) {
    const items = steps.map((step) => ({ label: inert(step) }));
    await pickFrom(items, { title: "The whole plan", placeHolder: "Escape goes back" });
  } else {
    return answer === undefined ? "cancelled" : "agreed";
  }
  return "again";
}

/** The editor never reloads or closes a document that has unsaved text, so it is enough to leave it be. */
function unsavedLines(unsaved: UnsavedText[]): string[] {
  if (unsaved.length === 0) {
    return [];
  }
  const names = unsaved.map(({ uri }) => oneLine(vscode.workspace.asRelativePath(uri)));
  return [`Your unsaved text in ${firstLines(names, SHOWN_FAULTS).join(", ")} stays in its editor.`];
}

async function saveAll(unsaved: UnsavedText[]): Promise<void> {
  for (const { uri } of unsaved) {
    if ((await vscode.workspace.save(uri)) === undefined) {
      throw new Error(
        `${uri.fsPath} could not be saved, so nothing was changed. Your text is still in its editor`,
      );
    }
  }
}

function conclude(request: Request, { value: report, succeeded, errors }: Outcome<Report>): void {
  const back = report.action === null ? undefined : reverse(request, report.action);
  const buttons = back === undefined ? [] : [back.verb];
  const faults = firstLines(errors.map(oneLine), SHOWN_STEPS).join("\n");
  const done = [`Put back ${amount(report)}.`, ...(report.warnings ?? [])].join(" ");
  const answer = succeeded
    ? vscode.window.showInformationMessage(inert(done), ...buttons)
    : vscode.window.showErrorMessage("It was only partly done.", { modal: true, detail: faults }, ...buttons);
  void answer.then((chosen) => chosen && back && carryOut(back).catch(showError));
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(inert(explain(error)));
}

function paragraphs(groups: string[][]): string {
  const filled = groups.filter((lines) => lines.length > 0);
  return filled.map((lines) => lines.join("\n")).join("\n\n");
}
