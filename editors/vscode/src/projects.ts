/** The projects of the window's folders, and whatever stands in the way of having any. */

import * as vscode from "vscode";
import { BackupError, type Binary } from "./binary";
import { coalesce } from "./coalesce";
import { locateBinary } from "./locate";
import { Project } from "./project";
import { pickFrom } from "./prompts";
import { explain, inert } from "./text";

export class Projects implements vscode.Disposable {
  all: Project[] = [];
  /** Each has one of the kinds `untrusted`, `no-folder`, `no-binary`, `old-binary` and `no-project`. */
  obstacles: BackupError[] = [];

  private readonly timeline = new vscode.EventEmitter<void>();
  private readonly status = new vscode.EventEmitter<void>();
  readonly onTimelineChange = this.timeline.event;
  readonly onStatusChange = this.status.event;

  private opening: Promise<void> = Promise.resolve();

  constructor(
    private readonly extensionPath: string,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  /** Looks for the binary and the projects afresh. */
  reopen(): Promise<void> {
    this.opening = this.open();
    return this.opening;
  }

  refreshStatus(): void {
    this.all.forEach((project) => void project.refreshStatus());
  }

  dispose(): void {
    this.all.splice(0).forEach((project) => project.dispose());
  }

  async ready(): Promise<Project[]> {
    await this.opening;
    return this.all;
  }

  /** Fails with the reason if there is none. */
  async required(): Promise<[Project, ...Project[]]> {
    const [first, ...others] = await this.ready();
    if (first === undefined) {
      throw this.obstacles[0] ?? new Error("no project is open");
    }
    return [first, ...others];
  }

  /** The innermost, where one open project lies in another. */
  async containing(uri: vscode.Uri): Promise<Project> {
    const around = (await this.required()).filter((project) => project.pathOf(uri) !== undefined);
    const [innermost] = around.toSorted((one, other) => other.root.length - one.root.length);
    if (innermost === undefined) {
      throw new BackupError("not-found", `${uri.fsPath} is in no project that is open in this window`);
    }
    return innermost;
  }

  /** Asks which, if there are several. `undefined` if the user cancels. */
  async choose(title: string): Promise<Project | undefined> {
    const all = await this.required();
    if (all.length === 1) {
      return all[0];
    }
    const items = all.map((project) => ({
      label: inert(project.name),
      description: inert(project.root),
      project,
    }));
    return (await pickFrom(items, { title, placeHolder: "Which project?" }))?.project;
  }

  private readonly open = coalesce(async () => {
    this.dispose();
    this.obstacles = [];
    try {
      const folders = requireFolders();
      const binary = await locateBinary(this.extensionPath);
      for (const folder of folders) {
        await this.add(folder, binary);
      }
    } catch (error) {
      this.obstacles.push(
        error instanceof BackupError ? error : new BackupError("no-binary", explain(error)),
      );
    }
    this.obstacles.forEach((obstacle) => this.log.warn(explain(obstacle)));
    this.timeline.fire();
    this.status.fire();
  });

  private async add(folder: vscode.WorkspaceFolder, binary: Binary): Promise<void> {
    const project = new Project(folder, {
      binary,
      log: this.log,
      timelineChanged: () => this.timeline.fire(),
      statusChanged: () => this.status.fire(),
    });
    try {
      await project.opened;
    } catch (error) {
      this.obstacles.push(new BackupError("no-project", explain(error)));
      return;
    }
    // Two folders of one repository are one project.
    if (this.all.some((other) => other.root === project.root)) {
      project.dispose();
      return;
    }
    this.all.push(project);
    project.activate();
  }
}

function requireFolders(): vscode.WorkspaceFolder[] {
  if (!vscode.workspace.isTrusted) {
    throw new BackupError("untrusted", "this workspace is not trusted, so the extension runs nothing");
  }
  const folders = (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
  if (folders.length === 0) {
    throw new BackupError("no-folder", "no folder is open");
  }
  return folders;
}
