/** What stands between the user and being protected, with the steps that can be taken from here. */

import * as vscode from "vscode";
import { type BackupError, hasKind } from "./binary";
import { snapshotNow } from "./checkpoints";
import type { Project } from "./project";
import type { Projects } from "./projects";
import type { Gap, Status } from "./results";
import { addHooks, chooseRemote, makeKey, perform } from "./setup";
import { explain } from "./text";

export interface Fix {
  title: string;
  run(project: Project): Promise<unknown>;
}

export interface Problem {
  /** The one project that has it, if it is not the whole window's. */
  project?: Project;
  message: string;
  /** The next step in words. */
  advice: string;
  steps: { title: string; run(): Promise<unknown> | Thenable<unknown> }[];
  /** Whether it mends itself, as a push that is under way does. */
  isPassing: boolean;
}

const GAPS_OF_ALL_PROJECTS = new Set([
  "no-remote",
  "no-hooks",
  "paused",
  "not-blocking",
  "same-disk",
  "remote-missing",
]);

export const FIXES = {
  setUp: { title: "Choose a Remote", run: chooseRemote },
  addHooks: { title: "Add the Hooks", run: addHooks },
  makeKey: { title: "Make a Key", run: makeKey },
  snapshot: { title: "Snapshot Now", run: snapshotNow },
  push: { title: "Push Now", run: (project) => perform(project, "Pushing…", ["push"]) },
  workOffline: { title: "Work Offline", run: workOffline },
  resume: { title: "Resume", run: (project) => perform(project, "Resuming…", ["resume"]) },
  repair: { title: "Repair", run: repair },
  openSettings: { title: "Open the Settings File", run: openSettings },
  tryAgain: { title: "Try Again", run: (project) => project.refreshStatus() },
} satisfies Record<string, Fix>;

export function problemsOf(projects: Projects): Problem[] {
  const obstacles = projects.obstacles.map((obstacle) => obstacleProblem(projects, obstacle));
  const problems = [...obstacles, ...projects.all.flatMap(projectProblems)];
  const isRepeat = (problem: Problem, at: number): boolean =>
    problem.project === undefined &&
    problems.slice(0, at).some((earlier) => earlier.message === problem.message);
  return problems.filter((problem, at) => !isRepeat(problem, at));
}

function obstacleProblem(projects: Projects, obstacle: BackupError): Problem {
  const open = (): Thenable<unknown> =>
    vscode.commands.executeCommand("workbench.view.extension.claudeBackup");
  const steps = [
    { title: "Show the Next Step", run: open },
    { title: "Try Again", run: () => projects.reopen() },
  ];
  return { message: explain(obstacle), advice: "", steps, isPassing: false };
}

function projectProblems(project: Project): Problem[] {
  const problem = (message: string, advice: string, fixes: Fix[]): Problem => {
    const steps = fixes.map(({ title, run }) => ({ title, run: () => run(project) }));
    return { project, message, advice, steps, isPassing: false };
  };
  const { status, serviceFailure } = project;
  if (status === undefined) {
    return [];
  }
  if (status instanceof Error) {
    return [
      problem(explain(status), "", [hasKind(status, "bad-settings") ? FIXES.openSettings : FIXES.tryAgain]),
    ];
  }
  const problems: Problem[] = status.gaps.map((gap) => ({
    ...problem(gap.message, gap.fix, fixesFor(gap, status)),
    project: GAPS_OF_ALL_PROJECTS.has(gap.kind) ? undefined : project,
    isPassing: gap.kind === "unpushed" && status.failure === null,
  }));
  if (serviceFailure !== undefined) {
    problems.push(problem(`Changes are not being watched. ${explain(serviceFailure)}`, "", [FIXES.tryAgain]));
  }
  return problems;
}

function fixesFor(gap: Gap, status: Status): Fix[] {
  const offline = status.offline_seconds === null ? [FIXES.workOffline] : [];
  switch (gap.kind) {
    case "no-remote":
    case "same-disk":
      return [FIXES.setUp];
    case "remote-missing":
      return [FIXES.push, ...offline, FIXES.setUp];
    case "unpushed":
      return status.failure === null ? [FIXES.push] : [FIXES.push, ...offline];
    case "not-published":
      return [FIXES.push];
    case "no-hooks":
      return [FIXES.addHooks];
    case "paused":
      return [FIXES.resume];
    case "private-not-pushed":
      return status.encrypted ? [FIXES.openSettings] : [FIXES.makeKey];
    case "not-saved":
      return [FIXES.snapshot, FIXES.openSettings];
    case "damaged":
      return [FIXES.repair];
    default:
      return [FIXES.openSettings];
  }
}

async function workOffline(project: Project): Promise<void> {
  await perform(project, "Going offline…", ["pause", "--offline"]);
  void vscode.window.showInformationMessage(
    "Offline: commands now run once the work is saved on this machine. The first push that succeeds ends this.",
  );
}

async function repair(project: Project): Promise<void> {
  const { lost, dropped } = await perform<{ lost: unknown[]; dropped: unknown[] }>(project, "Repairing…", [
    "verify",
    "--repair",
  ]);
  if (lost.length + dropped.length === 0) {
    void vscode.window.showInformationMessage("The snapshots are repaired.");
    return;
  }
  await showLosses({ lost, dropped });
}

/** A repair names what is beyond it only once, so all of that is put before the user. */
async function showLosses(losses: object): Promise<void> {
  const content = JSON.stringify(losses, undefined, 2);
  await vscode.window.showTextDocument(
    await vscode.workspace.openTextDocument({ language: "json", content }),
  );
  void vscode.window.showWarningMessage(
    "The repair could not bring everything back. The editor lists what is lost.",
  );
}

async function openSettings(project: Project): Promise<void> {
  if (project.settingsFile === undefined) {
    throw new Error("there is no home folder to keep the settings in. Set CLAUDE_BACKUP_CONFIG");
  }
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(project.settingsFile));
}
