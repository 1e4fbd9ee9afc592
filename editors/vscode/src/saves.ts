/** The user's own work in the editor: saves, which the binary is told of, and text that is not saved yet. */

import * as vscode from "vscode";
import type { Project } from "./project";
import type { Projects } from "./projects";

export function reportSaves(projects: Projects): vscode.Disposable {
  // Saving a file without having typed in it does not make an agent's change to it the user's.
  const untouched = new WeakSet<vscode.TextDocument>();
  const report = async (uri: vscode.Uri): Promise<void> => {
    (await projects.ready()).forEach((project) => project.noteSave(uri));
  };
  return vscode.Disposable.from(
    vscode.workspace.onWillSaveTextDocument(({ document }) => document.isDirty || untouched.add(document)),
    vscode.workspace.onDidSaveTextDocument((document) => untouched.delete(document) || report(document.uri)),
    vscode.workspace.onDidSaveNotebookDocument((notebook) => report(notebook.uri)),
    vscode.workspace.onDidCreateFiles(({ files }) => files.forEach(report)),
  );
}

export interface UnsavedText {
  uri: vscode.Uri;
  /** As the binary knows it. */
  path: string;
}

export function unsavedTextIn(project: Project): UnsavedText[] {
  const documents = [...vscode.workspace.textDocuments, ...vscode.workspace.notebookDocuments];
  return documents
    .filter((document) => document.isDirty && document.uri.scheme === "file")
    .map(({ uri }) => ({ uri, path: project.pathOf(uri) ?? uri.fsPath }));
}
