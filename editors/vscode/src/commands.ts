/** Every command, by its name in package.json without the prefix. */

import * as vscode from "vscode";
import { createCheckpoint, restoreLatestCheckpoint } from "./checkpoints";
import { FIXES } from "./fixes";
import type { Project } from "./project";
import type { Projects } from "./projects";
import { type Extent, redoLast, restoreSnapshot } from "./requests";
import { carryOut, showError } from "./restoring";
import type { StatusItem } from "./status";
import type { DeletedView, HistoryView } from "./views/files";
import type { Row } from "./views/rows";
import type { TimelineView } from "./views/timeline";

export interface Parts {
  projects: Projects;
  status: StatusItem;
  timeline: TimelineView;
  history: HistoryView;
  deleted: DeletedView;
}

type Commands = Record<string, (argument: never) => unknown>;

export function registerCommands(parts: Parts): vscode.Disposable {
  const commands = { ...projectCommands(parts.projects), ...viewCommands(parts), ...rowCommands(parts) };
  const registered = Object.entries(commands).map(([name, run]) =>
    vscode.commands.registerCommand(`claudeBackup.${name}`, async (argument: never) => {
      try {
        await run(argument);
      } catch (error) {
        showError(error);
      }
    }),
  );
  return vscode.Disposable.from(...registered);
}

function projectCommands(projects: Projects): Commands {
  const inProject =
    (title: string, run: (project: Project) => Promise<unknown>) => async (): Promise<void> => {
      const project = await projects.choose(title);
      await (project && run(project));
    };
  // These change the user's own settings, so it does not matter which project is asked.
  const inAny = (run: (project: Project) => Promise<unknown>) => async (): Promise<void> => {
    await run((await projects.required())[0]);
    projects.refreshStatus();
  };
  return {
    snapshotNow: inProject("Snapshot Now", FIXES.snapshot.run),
    createCheckpoint: inProject("Create Checkpoint", createCheckpoint),
    restoreLatestCheckpoint: inProject("Restore", (project) => restoreLatestCheckpoint(project, "additive")),
    restoreLatestCheckpointExact: inProject("Restore", (project) =>
      restoreLatestCheckpoint(project, "exact"),
    ),
    redoLast: inProject("Redo", (project) => carryOut(redoLast(project))),
    push: inProject("Push Now", FIXES.push.run),
    setUp: inProject("Set Up", FIXES.setUp.run),
    addHooks: inAny(FIXES.addHooks.run),
    workOffline: inAny(FIXES.workOffline.run),
    resume: inAny(FIXES.resume.run),
  };
}

function viewCommands(parts: Parts): Commands {
  const { projects, status, timeline, deleted } = parts;
  return {
    showTimeline: async () => {
      await projects.ready();
      await vscode.commands.executeCommand("workbench.view.extension.claudeBackup");
      await timeline.show();
    },
    searchTimeline: () =>
      timeline.askForSearch("Text in a prompt, a command, a file's path or a checkpoint's name"),
    clearTimelineSearch: () => timeline.searchFor(""),
    findDeletedFiles: () => deleted.askForSearch("Part of a name, or a glob. Leave it empty to list all"),
    clearDeletedSearch: () => deleted.searchFor(""),
    showFileHistory: (file?: vscode.Uri) =>
      showHistory(parts, file ?? vscode.window.activeTextEditor?.document.uri),
    showProtection: () => status.showProblems(),
    takeStep: (key: string) => status.takeStep(key),
    refresh: () => projects.reopen(),
  };
}

function rowCommands(parts: Parts): Commands {
  const runRequest = onRow(({ request }) => request && carryOut(request));
  const restore = (extent: Extent) =>
    onRow(
      ({ snapshot }) =>
        snapshot && carryOut(restoreSnapshot(snapshot.project, snapshot.seq, snapshot.name, extent)),
    );
  // A menu takes its words from the command, so each wording is a command of its own.
  return {
    undo: runRequest,
    redo: runRequest,
    restoreFile: runRequest,
    recover: runRequest,
    restore: restore("additive"),
    restoreExact: restore("exact"),
    restoreBefore: restore("additive"),
    restoreBeforeExact: restore("exact"),
    showRowHistory: onRow(({ file }) => showHistory(parts, file)),
  };
}

/** While the editor draws a view again, it does not tell which row was pressed. No row is ever guessed. */
function onRow(run: (row: Row) => unknown): (row: Row | undefined) => unknown {
  return (row) => {
    if (!row) {
      throw new Error("the list was being updated just then, so nothing was done. Try it again");
    }
    return run(row);
  };
}

async function showHistory({ projects, history }: Parts, file: vscode.Uri | undefined): Promise<void> {
  await projects.required();
  history.follow(file);
  await history.show();
}
