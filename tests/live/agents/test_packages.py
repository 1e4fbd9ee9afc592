"""The npm packages and the archives, as the release workflow writes them."""

import json
import platform
import shutil
import signal
import subprocess
import tarfile
import tomllib
import zipfile
from pathlib import Path

import releases
from sandbox import REPOSITORY, TIMEOUT, SandboxCase, put

CARGO = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]
VERSION = CARGO["version"]
OWN_PACKAGE = "claude-backup-linux-" + {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]


class Npm(SandboxCase):
    def pack(self, stand_in: str | None = None) -> None:
        built = releases.gather_binaries(self.box)
        if stand_in:
            put(releases.built_file(built, releases.OWN_TARGET), f"#!/bin/sh\n{stand_in}\n")
        self.packed = self.box.root / "packed"
        self.box.run("node", REPOSITORY / "npm/build.mjs", built, self.packed)
        releases.become_newcomer(self.box)
        self.box.env["npm_config_offline"] = "true"

    def tarball(self, name: str) -> Path:
        return self.packed / f"{name}-{VERSION}.tgz"

    def install(self, *names: str) -> Path:
        prefix = self.box.root / "prefix"
        self.box.run("npm", "install", "-g", "--prefix", prefix, *map(self.tarball, names))
        return prefix / "bin/claude-backup"

    def test_a_global_install_and_npx_save_and_recover(self) -> None:
        self.pack()
        self.box.run(self.install("claude-backup", OWN_PACKAGE), "init", "--remote", self.box.remote)
        shutil.rmtree(self.box.root / "prefix")
        (self.box.project / "README.md").unlink()
        packages = [f"--package={self.tarball(name)}" for name in ("claude-backup", OWN_PACKAGE)]
        self.box.run("npx", "--yes", *packages, "claude-backup", "recover", "README.md")
        self.assertEqual(self.box.read("README.md"), "# Project\n")

    def test_npm_takes_only_the_package_that_fits_and_none_has_a_script(self) -> None:
        self.pack("echo native")
        overrides = {}
        for tarball in self.packed.iterdir():
            manifest = json.loads(self.box.run("tar", "-xOf", tarball, "package/package.json"))
            self.assertNotIn("scripts", manifest)
            overrides[manifest["name"]] = f"file:{tarball}"
        self.assertEqual(len(overrides), 1 + len(releases.TARGETS))
        launcher = {"claude-backup": overrides.pop("claude-backup")}
        self.box.write("package.json", json.dumps({"dependencies": launcher, "overrides": overrides}))
        self.box.run("npm", "install")
        installed = {folder.name for folder in self.box.project.glob("node_modules/claude-backup*")}
        self.assertEqual(installed, {"claude-backup", OWN_PACKAGE})
        self.assertEqual(self.box.run("npx", "claude-backup"), "native\n")

    def test_arguments_streams_exit_codes_and_signals_pass(self) -> None:
        self.pack('exec sh -c "$@"')
        launcher = self.install("claude-backup", OWN_PACKAGE)
        script = 'cat; printf "[%s]" "$@" >&2; exit 3'
        ran = self.box.attempt("sh", "-c", 'echo in | "$@"', "sh", launcher, script, "sh", "a b", "", "-é*")
        self.assertEqual(ran, (3, "in\n", "[a b][][-é*]"))
        self.assertEqual(self.box.attempt(launcher, "kill -TERM $$")[0], -signal.SIGTERM)
        for sent in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
            waits = f"trap 'exit 7' {sent.value}; echo ready; while sleep 0.1; do :; done"
            with subprocess.Popen(
                [launcher, waits], env=self.box.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            ) as process:
                assert process.stdout
                process.stdout.readline()
                process.send_signal(sent)
                self.assertEqual(process.wait(TIMEOUT), 7)

    def test_a_missing_platform_package_is_named(self) -> None:
        self.pack("echo native")
        code, out, err = self.box.attempt(self.install("claude-backup"), "--version")
        self.assertEqual((code, out), (1, ""))
        self.assertIn(f"{OWN_PACKAGE}, which is not installed", err)


def binstall_field(name: str, target: str) -> str:
    """Fill in one of the templates that cargo binstall reads, for `target`."""
    metadata = CARGO["metadata"]["binstall"]
    text: str = {**metadata, **metadata["overrides"].get(target, {})}[name]
    values = {"repo": "REPO", "name": CARGO["name"], "bin": "claude-backup", "version": VERSION}
    values |= {"target": target, "binary-ext": ".exe" if "windows" in target else ""}
    for key, value in values.items():
        text = text.replace(f"{{ {key} }}", value)
    return text


class Archives(SandboxCase):
    def test_the_templates_of_binstall_lead_to_each_binary(self) -> None:
        built = releases.gather_binaries(self.box)
        out = self.box.root / "out"
        releases.write_archives(self.box, built, out)
        for target in [*releases.TARGETS, *releases.GLIBC_TARGETS]:
            with self.subTest(target=target):
                folder, name = binstall_field("pkg-url", target).rsplit("/", 1)
                self.assertEqual(folder, f"REPO/releases/download/v{VERSION}")
                unpacked = self.box.root / target
                if binstall_field("pkg-fmt", target) == "zip":
                    with zipfile.ZipFile(out / name) as zipped:
                        zipped.extractall(unpacked)
                else:
                    with tarfile.open(out / name, "r:gz") as tarred:
                        tarred.extractall(unpacked)
                expected = releases.built_file(built, target.replace("-gnu", "-musl"))
                self.box.run("cmp", unpacked / binstall_field("bin-dir", target), expected)
