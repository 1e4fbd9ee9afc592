/** Snapshots taken by hand, and the commands that restore a whole one. A checkpoint is a snapshot with a name. */

import * as vscode from "vscode";
import type { Outcome } from "./binary";
import type { Project } from "./project";
import { askForText } from "./prompts";
import { type Extent, restoreSnapshot } from "./requests";
import { carryOut } from "./restoring";
import type { Saved, Snapshot } from "./results";
import { unsavedTextIn } from "./saves";
import { count, inert, sentence } from "./text";

export function defaultName(): string {
  return `Checkpoint ${new Date().toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}`;
}

/** Forced, since a snapshot has one name only, and the newest may have one already. */
export function saveCheckpoint(project: Project, name: string): Promise<Outcome<Saved>> {
  return save(project, ["--force", `--name=${name.trim() || defaultName()}`]);
}

/** Newest first. */
export async function checkpointsOf(project: Project): Promise<Snapshot[]> {
  const { value, warnings } = await project.ask<Snapshot[]>(["list", "--named"]);
  warnings.forEach((warning) => void vscode.window.showWarningMessage(inert(sentence(warning))));
  return value;
}

export async function snapshotNow(project: Project): Promise<void> {
  const outcome = await withProgress(() => save(project, []));
  const { created, seq } = outcome.value;
  tell(project, created ? `Saved snapshot ${seq}.` : `No file has changed since snapshot ${seq}.`, outcome);
}

export async function createCheckpoint(project: Project): Promise<void> {
  const name = await askForText({
    title: "Create Checkpoint",
    prompt: "Its name",
    value: defaultName(),
  });
  if (name !== undefined) {
    const outcome = await withProgress(() => saveCheckpoint(project, name));
    tell(project, `The checkpoint is snapshot ${outcome.value.seq}.`, outcome);
  }
}

export async function restoreLatestCheckpoint(project: Project, extent: Extent): Promise<void> {
  const [latest] = await checkpointsOf(project);
  if (latest === undefined) {
    throw new Error(
      `${project.name} has no checkpoint. Create one, or choose a snapshot in the Snapshots view`,
    );
  }
  await carryOut(restoreSnapshot(project, latest.seq, latest.name, extent));
}

async function save(project: Project, options: string[]): Promise<Outcome<Saved>> {
  await project.tellSaves();
  return project.ask<Saved>(["save", ...options]);
}

function withProgress<T>(work: () => Promise<T>): Thenable<T> {
  return vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Saving a snapshot…" },
    work,
  );
}

function tell(project: Project, headline: string, { value: saved, warnings }: Outcome<Saved>): void {
  const faults = [...warnings];
  if (saved.error !== null) {
    faults.unshift(`the push failed: ${saved.error}`);
  }
  const unsaved = unsavedTextIn(project).filter(({ uri }) => project.pathOf(uri) !== undefined);
  if (unsaved.length > 0) {
    faults.push(`it lacks your unsaved text in ${count(unsaved.length, "file")}`);
  }
  const place = saved.pushed ? "It is on the remote." : "It is on this machine only.";
  const message = inert([headline, place, ...faults.map(sentence)].join(" "));
  void (faults.length > 0
    ? vscode.window.showWarningMessage(message)
    : vscode.window.showInformationMessage(message));
}
