/** A native tree view of rows, which is read again whenever a timeline changes. */

import * as vscode from "vscode";
import { coalesce } from "../coalesce";
import type { Project } from "../project";
import type { Projects } from "../projects";
import { askForText } from "../prompts";
import { explain, oneLine } from "../text";
import { type Row, icon, noteRow, warningRow } from "./rows";

const SHORTEST_REST_MS = 300;

export abstract class View implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  protected readonly tree: vscode.TreeView<Row>;
  /** How many pages the user has asked for. */
  protected pages = 1;
  protected search: string | undefined;

  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private reading: Promise<unknown> = Promise.resolve();
  private readAhead: Row[] | undefined;
  private readonly subscription: vscode.Disposable;

  constructor(
    private readonly id: string,
    protected readonly projects: Projects,
  ) {
    this.tree = vscode.window.createTreeView(id, { treeDataProvider: this });
    this.subscription = vscode.Disposable.from(
      projects.onTimelineChange(() => this.refresh()),
      vscode.commands.registerCommand(`${id}.showMore`, () => this.showMore()),
    );
  }

  protected abstract roots(): Promise<Row[]>;

  /** The editor reads a hidden view only once it is shown, so that costs nothing. */
  readonly refresh = coalesce(
    async () => {
      await this.reading;
      // The editor cannot open a row while it waits for new ones, so they are read before it is told.
      this.readAhead = this.tree.visible ? await this.read() : undefined;
      this.changed.fire();
    },
    () => SHORTEST_REST_MS,
  );

  /** Its command takes no argument, since the editor forgets those while it draws the view again. */
  protected moreRow(label: string): Row {
    const command = { command: `${this.id}.showMore`, title: label };
    return { key: label, item: { label, iconPath: icon("ellipsis"), command } };
  }

  async show(): Promise<void> {
    await vscode.commands.executeCommand(`${this.id}.focus`);
  }

  async askForSearch(prompt: string): Promise<void> {
    await this.projects.required();
    const text = await askForText({ prompt, value: this.search ?? "" });
    if (text !== undefined) {
      await this.searchFor(text);
    }
  }

  async searchFor(text: string): Promise<void> {
    this.search = text.trim() || undefined;
    this.pages = 1;
    this.tree.description = this.search === undefined ? "" : `“${oneLine(this.search)}”`;
    await vscode.commands.executeCommand("setContext", `${this.id}.isSearched`, this.search !== undefined);
    await this.refresh();
    await this.show();
  }

  /** With several projects, each has a row of its own. */
  protected async byProject(rowsOf: (project: Project) => Promise<Row[]>): Promise<Row[]> {
    const all = await this.projects.ready();
    if (all.length === 1 && all[0] !== undefined) {
      return rowsOf(all[0]);
    }
    return all.map((project) => ({
      key: project.root,
      item: {
        label: oneLine(project.name),
        tooltip: oneLine(project.root),
        iconPath: icon("root-folder"),
        collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      },
      children: () => rowsOf(project),
    }));
  }

  /** Says so if there are no rows, unless a warning may be the reason. */
  protected orElse(rows: Row[], warnings: string[], emptiness: string): Row[] {
    const all = [...warnings.map(warningRow), ...rows];
    return all.length > 0 ? all : [noteRow(this.search === undefined ? emptiness : "Nothing matches.")];
  }

  getChildren(parent?: Row): Promise<Row[]> | Row[] {
    if (parent === undefined && this.readAhead !== undefined) {
      const ready = this.readAhead;
      this.readAhead = undefined;
      return ready;
    }
    const rows = this.read(parent);
    this.reading = Promise.all([this.reading, rows]).then(() => undefined);
    return rows;
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const abilities = [row.request?.verb, row.snapshot?.relation, row.file && "file"];
    const { Collapsed, None } = vscode.TreeItemCollapsibleState;
    return {
      collapsibleState: row.children ? Collapsed : None,
      contextValue: abilities.filter(Boolean).join(" "),
      ...row.item,
    };
  }

  dispose(): void {
    this.subscription.dispose();
    this.tree.dispose();
  }

  private showMore(): void {
    this.pages *= 2;
    void this.refresh();
  }

  private async read(parent?: Row): Promise<Row[]> {
    let rows: Row[];
    try {
      rows = parent === undefined ? await this.roots() : ((await parent.children?.()) ?? []);
    } catch (error) {
      rows = [warningRow(explain(error))];
    }
    const unique = [...new Map(rows.map((row) => [row.key, row])).values()];
    for (const row of unique) {
      row.item.id = `${parent?.item.id ?? ""}/${encodeURIComponent(row.key.toWellFormed())}`;
    }
    return unique;
  }
}
