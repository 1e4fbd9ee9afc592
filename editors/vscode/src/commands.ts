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
  const commands = { ...projectCommands(parts.projects), ...viewCommands(parts), ...ROW_COMMANDS };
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

function viewCommands({ projects, status, timeline, history, deleted }: Parts): Commands {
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
    showFileHistory: async (subject?: vscode.Uri | Row) => {
      await projects.required();
      const uri = subject instanceof vscode.Uri ? subject : subject?.file;
      history.follow(uri ?? vscode.window.activeTextEditor?.document.uri);
      await history.show();
    },
    showProtection: () => status.showProblems(),
    takeStep: (key: string) => status.takeStep(key),
    showMore: (showMore: () => void) => showMore(),
    refresh: () => projects.reopen(),
  };
}

const runRequest = (row: Row): unknown => row.request && carryOut(row.request);

const restoreRow =
  (extent: Extent) =>
  ({ snapshot }: Row): unknown =>
    snapshot && carryOut(restoreSnapshot(snapshot.project, snapshot.seq, snapshot.name, extent));

/** A menu takes its words from the command, so each wording is a command of its own. */
const ROW_COMMANDS: Commands = {
  undo: runRequest,
  redo: runRequest,
  restoreFile: runRequest,
  recover: runRequest,
  restore: restoreRow("additive"),
  restoreExact: restoreRow("exact"),
  restoreBefore: restoreRow("additive"),
  restoreBeforeExact: restoreRow("exact"),
};
