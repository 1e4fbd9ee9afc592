"""What version 0.1 stored and installed goes on working, and it can share a store and a remote with this one."""

import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

import processes
from user import PAYLOADS, Done, User, scratch

WORK = """
mkdir -p src empty; echo app > src/app.py; printf '#!/bin/sh\\n' > run.sh; chmod 750 run.sh; ln -s src link
git add -A; git commit -qm second; git branch side; echo stashed >> src/app.py; git stash -q
echo staged > staged.txt; git add staged.txt; echo notes > notes.txt; seq 400000 > private.db
"""
GIT_STATE = "git for-each-ref refs/heads; git stash list --format=%H; git ls-files -s"


def contents(root: Path) -> dict[str, tuple[int, bytes]]:
    def content(path: Path) -> bytes:
        return (
            os.readlink(path).encode() if path.is_symlink() else b"" if path.is_dir() else path.read_bytes()
        )

    paths = (path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts)
    return {str(path.relative_to(root)): (path.lstat().st_mode, content(path)) for path in paths}


def fields(value: object, above: str = "") -> set[str]:
    """The path to every field of a JSON value."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, above)}
    if not isinstance(value, dict):
        return {above}
    return {above}.union(*(fields(inner, f"{above}.{key}") for key, inner in value.items()))


class FirstReleaseTest(unittest.TestCase):
    def setUp(self) -> None:
        self.user = User(self, scratch(self))
        self.project, self.key = self.user.project, self.user.folder / "key"
        self.user.run("sh", "-ec", WORK)

    def old(self, *args: str | Path, stdin: str = "") -> Done:
        return self.user.run(os.environ["FIRST_RELEASE"], *args, stdin=stdin)

    def payload(self, event: str, command: str) -> str:
        payload = json.loads((PAYLOADS / f"{event}.json").read_text()) | {"cwd": str(self.project)}
        return json.dumps(payload | {"tool_input": {"command": command}})

    def assert_same(self, copy: Path, without: str = "") -> None:
        expected = {path: found for path, found in contents(self.project).items() if path != without}
        self.assertEqual(contents(copy), expected)
        there = self.user.run("sh", "-ec", f'cd "$0"; {GIT_STATE}', copy).stdout
        self.assertEqual(there, self.user.run("sh", "-ec", GIT_STATE).stdout)

    def test_its_store_opens_whole_and_its_action_is_undone(self) -> None:
        before = contents(self.project)
        self.old("hook", stdin=self.payload("PreToolUse", "rm -r src private.db"))
        self.user.run("rm", "-r", "src", "private.db")
        self.old("hook", stdin=self.payload("PostToolUse", "rm -r src private.db"))
        self.user.backup("verify")
        self.user.backup("undo")
        self.assertEqual(contents(self.project), before)
        self.user.backup("restore", "1", "--git", "--into", self.user.folder / "copy")
        self.assert_same(self.user.folder / "copy")

    def rescue_on_a_new_machine(self, *options: str | Path) -> Path:
        processes.end_children()
        shutil.rmtree(self.user.folder / "home/.local")
        self.user.backup("rescue", self.user.remote, "project", self.user.folder / "rescued", *options)
        return self.user.folder / "rescued"

    def test_its_plain_remote_opens_whole(self) -> None:
        self.old("push")
        self.assert_same(self.rescue_on_a_new_machine(), without="private.db")

    def test_its_encrypted_remote_opens_whole(self) -> None:
        self.key.write_text(self.old("keygen").stdout)
        self.old("push")
        self.assert_same(self.rescue_on_a_new_machine("--identity", self.key))

    def test_two_machines_share_a_remote(self) -> None:
        self.key.write_text(self.old("keygen").stdout)
        other, data = self.user.folder / "other/project", f"CLAUDE_BACKUP_HOME={self.user.folder}/other-data"
        self.user.run("git", "clone", "-q", ".", other)
        old = "env", data, os.environ["FIRST_RELEASE"], "-C", other
        for turn in range(3):
            for folder, pusher in (other, old), (self.project, (os.environ["LIVE_BINARY"],)):
                (folder / "turn").write_text(f"{turn} {folder}")
                self.user.run(*pusher, "push")
                pushed = self.user.run("git", "-C", self.user.remote, "show", "backup/project:turn")
                self.assertEqual(pushed.stdout, f"{turn} {folder}")
        self.user.run(*old, "verify", "--remote")
        self.user.backup("verify", "--remote", "--identity", self.key)
        (record,) = self.user.folder.glob("home/.local/share/claude-backup/stores/project-*/project.json")
        machine = json.loads(record.read_text())["id"]
        self.assert_same(self.rescue_on_a_new_machine("--identity", self.key, "--machine", machine))

    def test_they_take_turns_at_one_store(self) -> None:
        (self.project / "private.db").write_text("small enough for format 1")
        self.user.configure(watcher="on")
        for turn in range(3):
            (self.project / "src/app.py").write_text(f"old {turn}")
            self.old("save")
            self.user.agent_runs(f"echo new {turn} > notes.txt")
            self.assertEqual(self.old("show", "latest", "notes.txt").stdout, f"new {turn}\n")
            self.assertEqual(self.user.backup("show", "latest", "src/app.py").stdout, f"old {turn}")
        self.old("verify")
        self.user.backup("verify")

    def test_its_hook_settings_run_this_version(self) -> None:
        place = self.user.folder / "bin/claude-backup"
        place.parent.mkdir()
        shutil.copy(os.environ["FIRST_RELEASE"], place)
        self.user.env["PATH"] = f"{place.parent}:{self.user.env['PATH']}"
        self.user.run(place, "install", "claude-code")
        place.unlink()
        shutil.copy(os.environ["LIVE_BINARY"], place)
        hooks = json.loads((self.user.settings.parent / "settings.json").read_text())["hooks"]
        command = hooks["PreToolUse"][0]["hooks"][0]["command"]
        self.user.run("sh", "-c", command, stdin=self.payload("PreToolUse", "rm notes.txt"))
        self.user.run("git", "-C", self.user.remote, "show", "backup/project:notes.txt")
        processes.end_children()
        shutil.rmtree(self.user.remote)
        (self.project / "notes.txt").write_text("not pushed")
        self.user.run("sh", "-c", command, stdin=self.payload("PreToolUse", "rm notes.txt"), code=2)

    def test_its_commands_keep_their_exit_codes_and_json_fields(self) -> None:
        (self.project / "private.db").write_text("small enough for format 1")
        self.old("hook", stdin=self.payload("PreToolUse", "rm notes.txt"))
        (self.project / "notes.txt").unlink()
        self.old("hook", stdin=self.payload("PostToolUse", "rm notes.txt"))
        self.old("push")
        commands = (
            "status, list, log, projects, stats, verify, doctor, files latest, diff 1 2, find notes.txt, "
            "check ls, save, push, undo --dry-run, restore 1 --dry-run, recover notes.txt --dry-run, show 99"
        )
        for command in commands.split(", "):
            with self.subTest(command):
                old, new = (
                    subprocess.run(
                        [os.environ[binary], "--json", *command.split()],
                        cwd=self.project,
                        env=self.user.env,
                        capture_output=True,
                        check=False,
                    )
                    for binary in ("FIRST_RELEASE", "LIVE_BINARY")
                )
                self.assertEqual(new.returncode, old.returncode, new.stderr)
                if old.stdout:
                    self.assertEqual(fields(json.loads(old.stdout)) - fields(json.loads(new.stdout)), set())
