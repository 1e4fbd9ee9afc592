/** Chooses between the welcome view, whose texts are in package.json, and the others. */

import * as vscode from "vscode";
import type { Projects } from "../projects";
import { explain, inert } from "../text";

const VIEW = "claudeBackup.welcome";

export function serveWelcome(projects: Projects): vscode.Disposable {
  let told = "";
  const update = (): void => {
    const { all, obstacles } = projects;
    const [obstacle] = obstacles;
    const isNotSetUp = all.length > 0 && all.every((project) => project.knownStatus?.remote === null);
    const isNew = isNotSetUp && all.every((project) => project.knownStatus?.snapshot === null);
    setContext("claudeBackup.needs", obstacle?.kind ?? (isNotSetUp && "remote"));
    setContext("claudeBackup.hasTimeline", all.length > 0 && !isNew);

    const fault = obstacle?.kind.endsWith("-binary") ? explain(obstacle) : "";
    if (fault !== "" && fault !== told) {
      void tell(fault);
    }
    told = fault;
  };
  const empty: vscode.TreeDataProvider<vscode.TreeItem> = {
    getChildren: () => [],
    getTreeItem: (item) => item,
  };
  return vscode.Disposable.from(
    vscode.window.registerTreeDataProvider(VIEW, empty),
    projects.onStatusChange(update),
  );
}

function setContext(key: string, value: string | boolean): void {
  void vscode.commands.executeCommand("setContext", key, value);
}

async function tell(fault: string): Promise<void> {
  const message = inert(`${fault} This window takes no snapshots until that is mended.`);
  if (await vscode.window.showErrorMessage(message, "Show the Next Step")) {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
  }
}
