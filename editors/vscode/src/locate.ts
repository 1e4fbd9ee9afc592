/** Finds the binary, by nothing that a workspace can set. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { BackupError, Binary } from "./binary";
import { explain } from "./text";

const OLDEST_VERSION = "0.2.0";
const FILE_NAME = process.platform === "win32" ? "claude-backup.exe" : "claude-backup";

/** Fails with the kind `no-binary` or `old-binary`. */
export async function locateBinary(extensionPath: string): Promise<Binary> {
  const binary = new Binary(chosenPath() ?? foundPath(extensionPath));
  const printed = await binary.bytes(["--version"]).catch((error: unknown) => {
    throw new BackupError("no-binary", `${binary.path} cannot be run: ${explain(error)}`);
  });
  const version = /^claude-backup (\d+\.\d+\.\d+)/.exec(printed.toString())?.[1];
  if (version === undefined) {
    throw new BackupError("no-binary", `${binary.path} is not claude-backup`);
  }
  if (version.localeCompare(OLDEST_VERSION, "en", { numeric: true }) < 0) {
    const message = `${binary.path} is version ${version}, and the extension needs ${OLDEST_VERSION} or later`;
    throw new BackupError("old-binary", message);
  }
  return binary;
}

/** The setting has the scope `machine`, so the editor takes it from the user's settings alone. */
function chosenPath(): string | undefined {
  const setting = vscode.workspace.getConfiguration("claudeBackup").get<string>("path")?.trim();
  if (!setting) {
    return undefined;
  }
  const chosen = setting.replace(/^~(?=[/\\])/, () => homedir());
  if (!path.isAbsolute(chosen)) {
    throw new BackupError("no-binary", `the setting claudeBackup.path has to be a full path, not ${setting}`);
  }
  return chosen;
}

/** An editor that was started from the desktop often lacks cargo's folder on its PATH. */
function foundPath(extensionPath: string): string {
  const onPath = (process.env["PATH"] ?? "").split(path.delimiter).filter(path.isAbsolute);
  const folders = [path.join(extensionPath, "bin"), ...onPath, path.join(homedir(), ".cargo", "bin")];
  const found = folders.map((folder) => path.join(folder, FILE_NAME)).find(existsSync);
  if (found === undefined) {
    throw new BackupError("no-binary", "the claude-backup program was not found on this machine");
  }
  return found;
}
