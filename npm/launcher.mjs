#!/usr/bin/env node
// Runs the native binary, which npm has installed as the one optional package that fits this system.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { isatty } from "node:tty";

const isWindows = process.platform === "win32";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`claude-backup: ${message}`);
  process.exit(1);
}

function findBinary() {
  const require = createRequire(import.meta.url);
  const system = `${process.platform}-${process.arch}`;
  const name = `claude-backup-${system}`;
  if (!(name in require("./package.json").optionalDependencies)) {
    fail(`there is no binary for ${system}. Build it from source, with cargo install.`);
  }
  try {
    return require.resolve(`${name}/bin/claude-backup${isWindows ? ".exe" : ""}`);
  } catch {
    fail(`its binary is in ${name}, which is not installed. Install it again, with --include=optional.`);
  }
}

/**
 * A terminal sends its keys to the binary as well, which would then get each twice.
 * @param {NodeJS.Signals} signal
 */
function reachesBinaryAnyway(signal) {
  const isKey = signal === "SIGINT" || signal === "SIGQUIT";
  return isWindows || (isKey && [0, 1, 2].some(isatty));
}

const binary = findBinary();

/** @type {NodeJS.Signals[]} */
const signals = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM"];
for (const signal of signals) {
  process.on(signal, () => {
    if (!reachesBinaryAnyway(signal)) child.kill(signal);
  });
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`could not start ${binary}: ${error.message}. Install it again.`));
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
  // Node outlives some signals, such as SIGPIPE.
  process.exit(128 + constants.signals[signal]);
});
