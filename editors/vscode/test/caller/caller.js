// Makes the call that ~/call.json describes, and leaves what came of it in ~/answer.json.

const { readFileSync, renameSync, writeFileSync } = require("node:fs");
const { homedir } = require("node:os");
const vscode = require("vscode");

async function call() {
  const api = await vscode.extensions.getExtension("claude-backup.claude-backup").activate();
  const withUris = (key, value) => (key === "folder" ? vscode.Uri.file(value) : value);
  const [name, ...args] = JSON.parse(readFileSync(`${homedir()}/call.json`, "utf8"), withUris);
  const answer = await api[name](...args).then(
    (value) => ({ value }),
    (error) => ({ kind: error.kind }),
  );
  writeFileSync(`${homedir()}/answer.tmp`, JSON.stringify(answer));
  renameSync(`${homedir()}/answer.tmp`, `${homedir()}/answer.json`);
}

exports.activate = () => vscode.commands.registerCommand("caller.call", call);
