/** The status-bar item: how protected the window's projects are, with a step for each gap. */

import * as vscode from "vscode";
import { type Problem, problemsOf } from "./fixes";
import type { Projects } from "./projects";
import { pickFrom } from "./prompts";
import { count, inert } from "./text";

type Step = Problem["steps"][number];

export class StatusItem implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  private readonly subscription: vscode.Disposable;

  constructor(private readonly projects: Projects) {
    this.item.name = "Backup";
    this.item.command = "claudeBackup.showProtection";
    this.subscription = projects.onStatusChange(() => this.update());
  }

  /** Lists each problem with its steps, and takes the one that the user picks. */
  async showProblems(): Promise<void> {
    await this.projects.ready();
    const items = problemsOf(this.projects).flatMap((problem) =>
      problem.steps.map((step) => ({
        label: step.title,
        description: this.projects.all.length > 1 ? inert(problem.project?.name ?? "") : "",
        detail: inert(problem.message),
        step,
      })),
    );
    if (items.length === 0) {
      await vscode.commands.executeCommand("claudeBackup.showTimeline");
      return;
    }
    const options = { title: "Gaps in your protection", matchOnDetail: true };
    await (await pickFrom(items, options))?.step.run();
  }

  /** For a link in the tooltip, which can carry only text. */
  async takeStep(key: string): Promise<void> {
    const steps = problemsOf(this.projects).flatMap((problem) =>
      problem.steps.filter((step) => keyOf(problem, step) === key),
    );
    await steps[0]?.run();
  }

  dispose(): void {
    this.subscription.dispose();
    this.item.dispose();
  }

  private update(): void {
    const problems = problemsOf(this.projects);
    const [text, background] = this.headline(problems);
    this.item.text = text;
    this.item.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    this.item.tooltip = this.tooltip(problems);
    if (this.projects.obstacles[0]?.kind === "no-folder") {
      this.item.hide();
    } else {
      this.item.show();
    }
  }

  /** Only what may cost work, or blocks an agent, is coloured: a gap that the user lives with is not. */
  private headline(problems: Problem[]): [string, ("warning" | "error")?] {
    const { all, obstacles } = this.projects;
    const statuses = all.flatMap((project) => project.knownStatus ?? []);
    const lasting = problems.filter((problem) => !problem.isPassing);
    if (all.length === 0) {
      return obstacles[0]?.kind === "untrusted"
        ? ["$(shield) Backup: off"]
        : ["$(error) Backup: off", "error"];
    }
    if (all.some((project) => project.status instanceof Error || project.serviceFailure)) {
      return ["$(error) Backup: failing", "error"];
    }
    if (statuses.length < all.length) {
      return ["$(sync~spin) Backup"];
    }
    if (statuses.every((status) => status.remote === null)) {
      return ["$(warning) Backup: not set up", "warning"];
    }
    if (statuses.some((status) => status.offline_seconds !== null)) {
      return ["$(debug-disconnect) Backup: offline", "warning"];
    }
    if (statuses.some((status) => status.failure !== null)) {
      return ["$(error) Backup: push failed", "error"];
    }
    if (lasting.length > 0) {
      return [`$(warning) Backup: ${count(lasting.length, "gap")}`];
    }
    return this.isSafe(problems) ? ["$(check) Backup: safe"] : ["$(cloud-upload) Backup: to push"];
  }

  /** The binary's own ground for the word. */
  private isSafe(problems: Problem[]): boolean {
    const survives = this.projects.all.every(
      (project) => project.knownStatus?.survives.lost_machine === "all",
    );
    return problems.length === 0 && survives;
  }

  private tooltip(problems: Problem[]): vscode.MarkdownString {
    const tooltip = new vscode.MarkdownString();
    tooltip.isTrusted = { enabledCommands: ["claudeBackup.takeStep"] };
    if (this.isSafe(problems)) {
      return tooltip.appendText(
        "Your work would survive a deleted file, a deleted project and a lost machine.",
      );
    }
    for (const problem of problems) {
      const name = this.projects.all.length > 1 && problem.project ? `${problem.project.name}: ` : "";
      tooltip.appendMarkdown(`${literal(`${name}${problem.message} ${problem.advice}`)}\n\n`);
      const links = problem.steps.map((step) => `[${step.title}](${linkTo(problem, step)})`);
      tooltip.appendMarkdown(`${links.join(" · ")}\n\n`);
    }
    return tooltip;
  }
}

function keyOf(problem: Problem, step: Step): string {
  return Buffer.from(`${problem.project?.root} ${step.title}`).toString("base64url");
}

function linkTo(problem: Problem, step: Step): string {
  return `command:claudeBackup.takeStep?${encodeURIComponent(JSON.stringify([keyOf(problem, step)]))}`;
}

/** The editor's own `appendText` keeps lines from wrapping. */
function literal(text: string): string {
  return inert(text).replace(/[!-/:-@[-`{-~]/g, "\\$&");
}
