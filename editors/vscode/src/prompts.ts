/**
 * Lists to pick from, and boxes to type in. They all stay open when they lose the focus: a view that is drawn
 * again just as one opens takes the focus back, and ours are drawn whenever an agent does something.
 */

import * as vscode from "vscode";

export function pickFrom<Item extends vscode.QuickPickItem>(
  items: readonly Item[],
  options: vscode.QuickPickOptions,
): Thenable<Item | undefined> {
  return vscode.window.showQuickPick(items, { ...options, ignoreFocusOut: true });
}

export function askForText(options: vscode.InputBoxOptions): Thenable<string | undefined> {
  return vscode.window.showInputBox({ ...options, ignoreFocusOut: true });
}
