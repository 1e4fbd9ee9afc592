"""What has to hold on every kind of host."""

import json
import random
import shutil
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Generic, TypeVar

import processes
from servers import Server
from user import User

AnyServer = TypeVar("AnyServer", bound=Server)

# Each cause's words, and those of its remedy.
OUTAGE = ("the remote cannot be reached", "Check the network")
CREDENTIALS = ("did not accept the credentials", "credential helper")
HOST_KEY = ("host key is unknown or has changed", "accept the host key")
MISSING = ("there is no repository", "Create the repository")
Cause = tuple[str, str]


class Scenarios(unittest.TestCase, Generic[AnyServer]):
    kind: type[AnyServer]
    server: AnyServer
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        processes.adopt_orphans()
        folder = tempfile.mkdtemp(prefix="host-")
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.addClassCleanup(processes.end_children)
        cls.server = cls.kind(Path(folder))
        cls.addClassCleanup(cls.server.stop)

    def setUp(self) -> None:
        self.server.start()
        self.user = self.new_user()
        self.user.make_project()
        self.name = f"backups-{self.user.folder.name.encode().hex()}"
        self.repository, self.url = self.server.create(self.name), self.server.url(self.name)

    def new_user(self) -> User:
        folder = tempfile.mkdtemp(prefix="u")
        self.addCleanup(shutil.rmtree, folder)
        self.addCleanup(self.end_strays)
        user = User(Path(folder).resolve())
        self.server.admit(user)
        return user

    def end_strays(self) -> None:
        """Ends workers and shared SSH connections, so that the next push has to log in."""
        processes.end_children(spare=self.server.process.pid if self.server.process else None)

    def init(self) -> None:
        self.user.backup("init", "--remote", self.url)

    def on_server(self, *args: str) -> str:
        return self.user.git("--git-dir", self.repository, *args)

    def assert_on_server(self, path: str) -> None:
        self.assertEqual(
            self.on_server("rev-parse", f"backup/project:{path}"), self.user.git("hash-object", path)
        )

    def assert_protected(self) -> None:
        """New work is on the server by the time the hook lets a delete go ahead."""
        self.user.edit()
        self.assertNotIn("permissionDecision", self.user.before_delete().stdout)
        self.assert_on_server("src/work.txt")

    def assert_names(self, cause: Cause, message: str) -> None:
        for words in cause:
            self.assertIn(words, message)
        for other in {OUTAGE, CREDENTIALS, HOST_KEY, MISSING} - {cause}:
            for words in other:
                self.assertNotIn(words, message)

    def assert_blocked(self, cause: Cause) -> None:
        self.end_strays()
        self.user.edit()
        before = self.on_server("for-each-ref")
        reason = self.user.before_delete(code=2).stderr
        self.assert_names(cause, reason)
        self.assertIn("claude-backup pause", reason)
        self.assert_names(cause, self.user.backup("push", code=1).stderr)
        self.assertEqual(self.on_server("for-each-ref"), before)

    def assert_kept_secret(self, secret: str) -> None:
        """It is in the settings file, where the user put it, and nowhere else."""
        for command in "status", "status --json", "list", "log", "projects", "stats":
            self.user.backup(*command.split())
        # The hooks are not installed.
        self.user.backup("doctor", code=1)
        self.end_strays()
        self.assertEqual([said for said in self.user.said if secret in said], [])
        files = (path for path in self.user.folder.rglob("*") if path.is_file())
        self.assertEqual(
            [path for path in files if secret.encode() in path.read_bytes()], [self.user.settings]
        )
        self.assertNotIn(secret, self.on_server("log", "--all", "--patch", "--format=fuller"))

    def test_rescue_into_a_new_home_brings_back_files_and_git_state(self) -> None:
        self.init()
        self.user.make_git_state()
        self.assert_protected()
        files, state = self.user.files(), self.user.git_state()
        self.end_strays()
        for lost in self.user.project, self.user.home:
            shutil.rmtree(lost)

        heir = self.new_user()
        heir.settings.unlink()
        self.assertRegex(heir.backup("rescue", self.url).stdout, r"(?m)^project .*before rm src")
        heir.backup("rescue", self.url, "project", heir.project)
        self.assertEqual(heir.files(), files)
        self.assertEqual(heir.git_state(), state)
        heir.git("fsck", "--full")

    def test_the_default_branch_holds_only_the_recovery_steps(self) -> None:
        self.init()
        self.assertEqual(self.on_server("ls-tree", "--name-only", "HEAD"), "README.md\n")

    def test_a_server_stopped_mid_push_blocks_and_a_later_push_succeeds(self) -> None:
        self.init()
        before = self.on_server("for-each-ref")
        self.user.write("src/big.bin", random.Random(1).randbytes(8 << 20))
        self.server.relay.hold_after(2 << 20)
        with ThreadPoolExecutor() as pool:
            hook = pool.submit(self.user.before_delete, code=2)
            was_uploading = self.server.relay.is_holding.wait(120)
            self.server.stop()
            self.assert_names(OUTAGE, hook.result().stderr)
        self.assertTrue(was_uploading)
        self.assertEqual(self.on_server("for-each-ref"), before)
        self.assertEqual(json.loads(self.user.backup("status", "--json").stdout)["unpushed"], 1)

        self.server.start()
        self.user.backup("push")
        self.assert_on_server("src/big.bin")
        self.assertEqual(json.loads(self.user.backup("status", "--json").stdout)["unpushed"], 0)
        self.on_server("fsck", "--full")
        self.assert_protected()

    def test_a_server_that_is_down_is_an_outage(self) -> None:
        self.init()
        self.server.stop()
        self.assert_blocked(OUTAGE)
        self.server.start()
        self.assert_protected()

    def test_wrong_credentials_are_named(self) -> None:
        self.server.admit(self.user, is_valid=False)
        self.assert_names(CREDENTIALS, self.user.backup("init", "--remote", self.url, code=1).stderr)
        self.server.admit(self.user)
        self.init()
        self.server.admit(self.user, is_valid=False)
        self.assert_blocked(CREDENTIALS)
        self.server.admit(self.user)
        self.assert_protected()

    def test_a_missing_repository_is_named(self) -> None:
        self.user.set_remote(self.server.url("absent"))
        self.assert_blocked(MISSING)
