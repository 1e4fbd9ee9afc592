/** Puts the parts together. All that is known about backups is the binary's: the extension asks, and shows. */

import * as vscode from "vscode";
import { type Api, createApi } from "./api";
import { registerCommands } from "./commands";
import { Projects } from "./projects";
import { reportSaves } from "./saves";
import { StatusItem } from "./status";
import { serveVersions } from "./versions";
import { DeletedView, HistoryView } from "./views/files";
import { serveMarks } from "./views/rows";
import { SnapshotsView } from "./views/snapshots";
import { TimelineView } from "./views/timeline";
import { serveWelcome } from "./views/welcome";

export function activate(context: vscode.ExtensionContext): Api {
  const log = vscode.window.createOutputChannel("claude-backup", { log: true });
  const projects = new Projects(context.extensionPath, log);
  const parts = {
    projects,
    status: new StatusItem(projects),
    timeline: new TimelineView("claudeBackup.timeline", projects),
    history: new HistoryView("claudeBackup.history", projects),
    deleted: new DeletedView("claudeBackup.deleted", projects),
    snapshots: new SnapshotsView("claudeBackup.snapshots", projects),
  };
  context.subscriptions.push(
    log,
    ...Object.values(parts),
    serveWelcome(projects),
    serveVersions(projects),
    serveMarks(),
    reportSaves(projects),
    registerCommands(parts),
    followWorkspace(projects),
    vscode.window.onDidChangeActiveTextEditor((editor) => parts.history.follow(editor?.document.uri)),
  );
  parts.history.follow(vscode.window.activeTextEditor?.document.uri);
  void projects.reopen();
  return createApi(projects);
}

function followWorkspace(projects: Projects): vscode.Disposable {
  // Without a watch, nothing else tells that the files have moved on from the last snapshot.
  const files = vscode.workspace.createFileSystemWatcher("**");
  const noteChange = (uri: vscode.Uri): void =>
    projects.all.forEach((project) => project.noteFileChange(uri));
  return vscode.Disposable.from(
    files,
    files.onDidCreate(noteChange),
    files.onDidChange(noteChange),
    files.onDidDelete(noteChange),
    vscode.workspace.onDidGrantWorkspaceTrust(() => projects.reopen()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => projects.reopen()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("claudeBackup")) {
        void projects.reopen();
      }
    }),
    // The user may have installed hooks or mounted a drive meanwhile.
    vscode.window.onDidChangeWindowState(({ focused }) => focused && projects.refreshStatus()),
  );
}
