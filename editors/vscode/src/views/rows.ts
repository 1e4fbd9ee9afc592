/** The rows of every view. What a row can do follows from its fields. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { Project } from "../project";
import type { Request } from "../requests";
import { dotted, oneLine, sentence } from "../text";

const MARK_SCHEME = "claude-backup-row";

export interface Row {
  /** Unique among its siblings, and lasting, so that it stays open when the view is read again. */
  key: string;
  item: vscode.TreeItem;
  children?: () => Promise<Row[]> | Row[];
  /** Its button: an undo, or the restore of one file. */
  request?: Request;
  /** The snapshot that it is, or that was taken before it. */
  snapshot?: { project: Project; seq: number; name: string | null; relation: "itself" | "before" };
  /** The file on the disk that it is about. */
  file?: vscode.Uri;
}

const MARKS = {
  added: ["A", "Added", "gitDecoration.addedResourceForeground"],
  modified: ["M", "Modified", "gitDecoration.modifiedResourceForeground"],
  removed: ["D", "Deleted", "gitDecoration.deletedResourceForeground"],
  destructive: ["!", "Destructive", "list.errorForeground"],
} as const;

export type Mark = keyof typeof MARKS;

/** A row's label takes its colour and badge only from a decoration of its address. */
export function marked(file: string, mark: Mark): vscode.Uri {
  return vscode.Uri.file(file).with({ scheme: MARK_SCHEME, query: mark });
}

export function serveMarks(): vscode.Disposable {
  return vscode.window.registerFileDecorationProvider({
    provideFileDecoration(uri) {
      if (uri.scheme !== MARK_SCHEME) {
        return undefined;
      }
      const [badge, tooltip, colour] = MARKS[uri.query as Mark];
      return new vscode.FileDecoration(badge, tooltip, new vscode.ThemeColor(colour));
    },
  });
}

export function icon(name: string, colour?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, colour === undefined ? undefined : new vscode.ThemeColor(colour));
}

export function fileItem(
  project: Project,
  shown: string,
  mark: Mark,
  remark?: string | false,
): vscode.TreeItem {
  const folder = path.posix.dirname(shown);
  return {
    label: oneLine(path.posix.basename(shown)),
    description: dotted(folder !== "." && oneLine(folder), remark),
    tooltip: oneLine(shown),
    iconPath: vscode.ThemeIcon.File,
    resourceUri: marked(project.absolute(shown), mark),
  };
}

export function noteRow(text: string): Row {
  return { key: `note ${text}`, item: { label: "", description: oneLine(text), tooltip: oneLine(text) } };
}

export function warningRow(text: string): Row {
  const label = oneLine(sentence(text));
  const iconPath = icon("warning", "list.warningForeground");
  return { key: `warning ${text}`, item: { label, tooltip: label, iconPath } };
}
