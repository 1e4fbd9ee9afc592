/** The steps of setting up: the remote, the agents' hooks and the key. */

import * as vscode from "vscode";
import { type Eavesdropper, type Outcome, hasKind } from "./binary";
import type { Project } from "./project";
import { askForText, pickFrom } from "./prompts";
import { showError } from "./restoring";
import { inert, sentence } from "./text";

const ADD_HOOKS = "Add the Hooks";

interface Installed {
  agent: string;
  /** What the user has to do before the hooks run. */
  next: string;
}

/** Runs a command that takes a while, passes on its warnings, and fails if it does. */
export async function perform<T>(project: Project, title: string, args: string[]): Promise<T> {
  const location = vscode.ProgressLocation.Notification;
  const ask = (): Promise<Outcome<T>> =>
    project.ask<T>(args, "project", keyShower()).finally(() => void project.refreshStatus());
  const outcome = await vscode.window.withProgress({ location, title }, ask);
  outcome.warnings.forEach((warning) => void vscode.window.showWarningMessage(inert(sentence(warning))));
  if (!outcome.succeeded) {
    throw new Error(
      outcome.errors.join(" ") || `that did not succeed. \`claude-backup ${args.join(" ")}\` has more`,
    );
  }
  return outcome.value;
}

export async function chooseRemote(project: Project): Promise<void> {
  const place = await askForPlace(project);
  const url = place === "disk" || place === undefined ? undefined : await askForUrl();
  if (place === undefined || (place !== "disk" && url === undefined)) {
    return;
  }
  const args = url === undefined ? ["init"] : ["init", `--remote=${url}`];
  if (place === "encrypted") {
    args.push("--encrypt");
  }
  const result = await perform<{ seq: number; remote: string; gaps: { kind: string }[] }>(
    project,
    "Pushing the first snapshot…",
    args,
  );
  const pushed = inert(`Snapshot ${result.seq} is on ${result.remote}.`);
  if (!result.gaps.some((gap) => gap.kind === "no-hooks")) {
    void vscode.window.showInformationMessage(pushed);
    return;
  }
  const offer = `${pushed} With hooks in your agents' settings, a command is also blocked until its backup is made.`;
  void vscode.window
    .showInformationMessage(offer, ADD_HOOKS)
    .then((answer) => answer && addHooks(project).catch(showError));
}

async function askForPlace(project: Project): Promise<"remote" | "encrypted" | "disk" | undefined> {
  const places = [
    {
      place: "remote",
      label: "$(repo) A private git repository",
      detail: "It gets your files and git history. Ignored files such as .env stay on this machine.",
    },
    {
      place: "encrypted",
      label: "$(lock) A git repository, encrypted",
      detail: "The host sees only ciphertext. You get a key, which you have to keep.",
    },
    {
      place: "disk",
      label: "$(folder) A folder on this disk",
      detail: "Nothing leaves this machine, so nothing survives its loss.",
    },
  ] as const;
  const offered = places.filter(({ place }) => place !== "disk" || !project.knownStatus?.remote);
  return (await pickFrom(offered, { title: "Where should backups go?" }))?.place;
}

async function askForUrl(): Promise<string | undefined> {
  const url = await askForText({
    title: "The backup repository",
    prompt: "The URL or full path of a repository for backups alone. All your projects will share it.",
    validateInput: (text) =>
      text.trim() === "" ? "Create an empty repository, and paste its address." : undefined,
  });
  return url?.trim();
}

export async function addHooks(project: Project): Promise<void> {
  const installed = await installForFoundAgents(project).catch(async (error: unknown) => {
    if (!hasKind(error, "not-found")) {
      throw error;
    }
    return installForThisEditor(project);
  });
  const lines = installed?.map(({ agent, next }) => `The hooks are in for ${agent}. ${next}`);
  if (lines !== undefined) {
    void vscode.window.showInformationMessage(
      inert(lines.join(" ") || "Your agents have the plugin already."),
    );
  }
}

async function installForFoundAgents(project: Project): Promise<Installed[]> {
  return (await perform<{ installed: Installed[] }>(project, "Adding the hooks…", ["install"])).installed;
}

async function installForThisEditor(project: Project): Promise<Installed[] | undefined> {
  const agent = vscode.env.appName.includes("Cursor") ? "cursor" : "vscode";
  const message = "No coding agent was found on this machine. Add the hooks for this editor's own?";
  const detail = "Either way, snapshots are taken as files change.";
  if (!(await vscode.window.showInformationMessage(message, { modal: true, detail }, ADD_HOOKS))) {
    return undefined;
  }
  return [await perform<Installed>(project, "Adding the hooks…", ["install", agent])];
}

export async function makeKey(project: Project): Promise<void> {
  await perform(project, "Making a key…", ["keygen"]);
}

/** A new key is in use from when it is printed, and a long push follows, which may fail. So it is shown at once. */
function keyShower(): Eavesdropper {
  let isShown = false;
  return (soFar) => {
    const identity = /AGE-SECRET-KEY-1\w+(?=\W)/.exec(soFar)?.[0];
    if (identity !== undefined && !isShown) {
      isShown = true;
      void showKey(identity);
    }
  };
}

/** The key is stored nowhere, so it stays on the screen until the user says that they have it. */
async function showKey(identity: string): Promise<void> {
  const copy = { title: "Copy" };
  const kept = { title: "I Have Kept It", isCloseAffordance: true };
  const detail = `${identity}\n\nIt is shown only now. Without it, what is encrypted cannot be read on another machine.`;
  const message = "Put this key in a password manager.";
  while ((await vscode.window.showWarningMessage(message, { modal: true, detail }, copy, kept)) === copy) {
    await vscode.env.clipboard.writeText(identity);
  }
}
