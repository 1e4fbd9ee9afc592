// Packs the launcher, and one package for each platform, into OUT as npm tarballs.
// Usage: node build.mjs BUILT OUT [REPOSITORY_URL], where BUILT has TARGET/claude-backup[.exe] for each target.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const CPUS = { x64: "x86_64", arm64: "aarch64" };
// The Linux binaries are static, so their packages name no libc.
const SYSTEMS = { linux: "unknown-linux-musl", darwin: "apple-darwin", win32: "pc-windows-msvc" };

const [built, out, repository] = process.argv.slice(2);
if (!built || !out) {
  console.error("usage: node build.mjs BUILT OUT [REPOSITORY_URL]");
  process.exit(2);
}
const source = fileURLToPath(new URL("..", import.meta.url));
const plugin = JSON.parse(fs.readFileSync(path.join(source, ".claude-plugin/plugin.json"), "utf8"));
const scratch = fs.mkdtempSync(path.join(tmpdir(), "claude-backup-npm-"));
process.on("exit", () => fs.rmSync(scratch, { recursive: true }));

/**
 * Returns the package's folder.
 * @param {{ name: string } & Record<string, unknown>} manifest
 * @param {string} program The file to copy.
 * @param {string} place Its path in the package.
 */
function stage(manifest, program, place) {
  const folder = path.join(scratch, manifest.name);
  fs.cpSync(program, path.join(folder, place), { dereference: true });
  fs.chmodSync(path.join(folder, place), 0o755);
  fs.copyFileSync(path.join(source, "LICENSE"), path.join(folder, "LICENSE"));
  const whole = {
    ...manifest,
    version: plugin.version,
    license: plugin.license,
    repository: repository && { type: "git", url: `git+${repository}.git` },
  };
  fs.writeFileSync(path.join(folder, "package.json"), `${JSON.stringify(whole, null, 2)}\n`);
  return folder;
}

const folders = [];
/** @type {Record<string, string>} */
const optionalDependencies = {};
for (const [os, system] of Object.entries(SYSTEMS)) {
  for (const [cpu, architecture] of Object.entries(CPUS)) {
    const name = `claude-backup-${os}-${cpu}`;
    const file = os === "win32" ? "claude-backup.exe" : "claude-backup";
    const description = `The binary of claude-backup for ${os} on ${cpu}`;
    const manifest = { name, description, os: [os], cpu: [cpu], preferUnplugged: true };
    folders.push(stage(manifest, path.join(built, `${architecture}-${system}`, file), `bin/${file}`));
    optionalDependencies[name] = plugin.version;
  }
}

const launcherManifest = {
  name: "claude-backup",
  description: plugin.description,
  keywords: plugin.keywords,
  bin: { "claude-backup": "launcher.mjs" },
  engines: { node: ">=18" },
  optionalDependencies,
};
const launcher = stage(launcherManifest, path.join(source, "npm/launcher.mjs"), "launcher.mjs");
fs.copyFileSync(path.join(source, "README.md"), path.join(launcher, "README.md"));

fs.mkdirSync(out, { recursive: true });
execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", out, ...folders, launcher], {
  stdio: "inherit",
});
