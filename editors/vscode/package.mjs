// Packs the compiled extension into a .vsix in this folder, or in OUT.
// Usage: npm run package [-- PLATFORM BINARY [OUT]]
// With a platform, such as darwin-arm64, the binary goes inside. Without one, the extension looks for it.

import {
  chmodSync,
  copyFileSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createVSIX } from "@vscode/vsce";

const [platform, binary, out = "."] = process.argv.slice(2);
if (platform !== undefined && binary === undefined) {
  console.error("usage: npm run package [-- PLATFORM BINARY [OUT]]");
  process.exit(2);
}

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const stage = mkdtempSync(join(tmpdir(), "claude-backup-vsix-"));
try {
  const files = ["out", "media", "README.md"];
  files.forEach((name) => cpSync(name, join(stage, name), { recursive: true }));
  copyFileSync("../../LICENSE", join(stage, "LICENSE"));
  files.push("LICENSE");
  if (platform !== undefined && binary !== undefined) {
    const inside = join(stage, "bin", platform.startsWith("win32") ? "claude-backup.exe" : "claude-backup");
    mkdirSync(join(stage, "bin"));
    copyFileSync(binary, inside);
    chmodSync(inside, 0o755);
    files.push("bin");
  }
  writeFileSync(join(stage, "package.json"), JSON.stringify({ ...manifest, files }));
  const name = [manifest.name, manifest.version, platform].filter(Boolean).join("-");
  await createVSIX({
    cwd: stage,
    packagePath: resolve(out, `${name}.vsix`),
    target: platform,
    dependencies: false,
    allowMissingRepository: true,
  });
} finally {
  rmSync(stage, { recursive: true });
}
