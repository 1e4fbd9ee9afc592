"""Root restores files that are somebody else's, or that are mounted one by one."""

import json
import os
import time
import unittest

import processes
from user import User, scratch

OWNER, OTHER = 1000, 1001


class ContainerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.user = User(self, scratch(self))
        self.project = self.user.project

    def test_no_file_becomes_roots(self) -> None:
        self.user.run("git", "config", "--global", "safe.directory", "*")
        self.user.run("sh", "-c", "mkdir src && echo a > src/a && ln -s a src/link && echo b > b")
        self.user.run("chown", "-hR", f"{OWNER}:{OWNER}", ".")
        os.chown(self.project / "b", OTHER, OTHER)
        self.user.agent_runs("rm -r src; echo changed > b")
        self.user.backup("undo")
        self.assertEqual((self.project / "b").read_text(), "b\n")
        for path, owner in ("src", OWNER), ("src/a", OWNER), ("src/link", OWNER), ("b", OTHER):
            found = (self.project / path).lstat()
            self.assertEqual((found.st_uid, found.st_gid), (owner, owner), path)

    def test_nor_does_anything_of_gits_or_the_agents(self) -> None:
        self.user.run("git", "config", "--global", "safe.directory", "*")
        self.user.run("git", "branch", "topic")
        self.user.run("chown", "-hR", f"{OWNER}:{OWNER}", ".")
        self.user.backup("install", "claude", "--project")
        for command in "rm -r .git/refs/heads/topic", "rm -rf .git":
            self.user.agent_runs(command)
            self.user.backup("undo")
            self.assertEqual(self.user.run("find", ".", "-uid", "0").stdout, "")
            self.user.run("git", "rev-parse", "--verify", "topic")

    def test_a_mounted_file_is_restored_and_a_mounted_settings_file_is_edited(self) -> None:
        settings = self.user.settings.with_name("settings.json")
        for path, content in (self.project / ".env", "A=1\n"), (settings, "{}\n"):
            source = self.user.folder / path.name
            source.write_text(content)
            path.touch()
            self.user.run("mount", "--bind", source, path)
            self.addCleanup(self.user.run, "umount", "--lazy", path)
        self.user.agent_runs("echo A=2 > .env")
        self.user.backup("undo")
        self.assertEqual((self.user.folder / ".env").read_text(), "A=1\n")
        self.user.backup("install", "claude")
        self.assertIn("PreToolUse", (self.user.folder / "settings.json").read_text())

    def test_home_is_known_where_it_is_mounted_in_the_project(self) -> None:
        home, mounted = self.user.folder / "home", self.project / "my cache/home"
        mounted.mkdir(parents=True)
        (home / "key").write_text("key")
        (self.project / ".gitignore").write_text("my cache/\n")
        self.user.run("mount", "--bind", home, mounted)
        self.addCleanup(self.user.run, "umount", "--lazy", mounted)
        for number in range(3):
            self.user.agent_runs(f"echo {number} > app.py")
        self.assertNotIn("my cache/home/", self.user.backup("files", "latest", "--json").stdout)
        for target in "my cache", "my cache/home", "my cache/home/.local":
            with self.subTest(target=target), self.assertRaisesRegex(AssertionError, "blocked"):
                # This asks the hook, and does not run the command.
                self.user.before(f"rm -rf '{target}'")

    def test_the_project_is_known_where_it_is_mounted_again(self) -> None:
        again = self.user.folder / "workspace"
        again.mkdir()
        self.user.run("mount", "--bind", self.project, again)
        self.addCleanup(self.user.run, "umount", "--lazy", again)
        (self.project / "notes.txt").write_text("notes")
        self.user.agent_runs(f"rm {again}/notes.txt; echo more >> {again}/.gitignore")
        self.assertEqual(len(json.loads(self.user.backup("projects", "--json").stdout)), 1)
        self.user.backup("undo")
        self.assertEqual((self.project / "notes.txt").read_text(), "notes")
        self.user.run("git", "diff", "--exit-code")

    def test_if_workers_end_with_their_hook_the_turns_end_pushes_and_says_so(self) -> None:
        stop = json.dumps({"session_id": "one", "cwd": str(self.project), "hook_event_name": "Stop"})
        confined = "unshare", "--pid", "--fork", "--mount-proc", os.environ["LIVE_BINARY"], "hook"
        told = ""
        for turn in range(4):
            (self.project / "notes.txt").write_text(str(turn))
            told += self.user.run(*confined, stdin=stop).stdout
            # Until then, a worker that holds no lock may only be slow to start.
            time.sleep(3.1)
        self.assertEqual(told.count("pushed at the end of each turn"), 1, told)
        pushed = self.user.run("git", "-C", self.user.remote, "show", "backup/project:notes.txt")
        self.assertEqual(pushed.stdout, "3")

    def test_after_a_rebuild_recover_points_to_the_remote(self) -> None:
        self.user.agent_runs("echo notes > notes.txt")
        self.user.backup("push")
        # A rebuild ends the worker too, which would otherwise write to the store as it is deleted.
        processes.end_children()
        self.user.run("rm", "-r", "notes.txt", self.user.folder / "home/.local")
        for _ in "with no store", "with a new one":
            self.assertIn("claude-backup rescue", self.user.backup("recover", "notes.txt", code=1).stderr)
            self.user.backup("save")
