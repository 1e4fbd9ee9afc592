"""What every agent has to get right, whatever its tools are called."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from models import Call, Model, Server
from sandbox import COMMITTED, SandboxCase, from_runner, put

DRAFT = "an hour's work,\r\nnever committed\n"
PROMPT = "Tidy up the project."
DUMMY_KEY = "not-a-real-key"
NOTING_CAT = '#!/bin/sh\n/bin/cat "$@" | tee -a {seen}\n'


class AgentCase(SandboxCase, ABC):
    # As `claude-backup install` and the log name it.
    agent: str
    executable: str
    api: type[Model]

    def setUp(self) -> None:
        super().setUp()
        self.model = self.api()
        server = Server(self.model)
        self.addCleanup(server.stop)
        self.url = server.url

    @property
    def program(self) -> Path:
        return from_runner("LIVE_AGENTS") / self.executable

    @abstractmethod
    def launch(self) -> str:
        """Run one headless session against the mock model, and return what it printed."""

    def play(self, *calls: Call) -> None:
        self.model.calls = calls
        output = self.launch()
        self.assertEqual(self.model.answered, len(calls), f"a call got no result: {calls}\n{output}")

    def write_draft(self) -> None:
        """Stands for work done since the session began, which no earlier snapshot can hold."""
        self.box.write("src/draft.txt", DRAFT)

    def assert_recorded(self, *kinds: str) -> None:
        actions = self.box.actions()
        recorded = [(action["agent"], action["kind"]) for action in actions]
        self.assertEqual(recorded, [(self.agent, kind) for kind in kinds], actions)

    def assert_saved_first(self, delete: Call) -> None:
        """`delete` removes the draft: the remote has it by then, and `undo --turn` brings it back."""
        delete.prepare = self.write_draft
        self.play(delete)
        self.assertIsNone(self.box.read("src/draft.txt"), delete.result)
        self.assertIn({**COMMITTED, "src/draft.txt": DRAFT}, self.box.witnessed())
        self.assert_recorded("file_delete")
        self.assertIn(f"turn 1: {PROMPT}", self.box.backup("undo", "--turn"))
        self.assert_work_intact()

    def assert_only_look_runs(self, delete: Call, look: Call) -> None:
        """`look` runs `cat` on the draft.

        A stand-in notes what it read, because an agent may lose the output of a command that ends at once.
        """
        seen = put(self.box.root / "tmp/seen", "")
        put(self.box.binary.with_name("cat"), NOTING_CAT.format(seen=shlex.quote(str(seen)))).chmod(0o755)
        delete.prepare = self.write_draft
        self.play(delete, look)
        self.assert_work_intact()
        self.assertIn(DRAFT.encode(), seen.read_bytes(), look.result)

    def assert_blocked(self, delete: Call, look: Call) -> None:
        """With the remote down, `delete` is refused with a reason, and `look` still reads the draft."""
        self.box.take_remote_down()
        self.assert_only_look_runs(delete, look)
        self.assertIn("claude-backup blocked this command", delete.result)
        self.assertIn("claude-backup pause", delete.result)
        self.assertEqual(self.box.backup("show", "latest", "src/draft.txt"), DRAFT)

    def assert_turn_undone(self, create: Call, delete: Call, fail: Call) -> None:
        """The calls write `notes.txt`, remove `README.md`, and touch `half` and fail."""
        self.play(create, delete, fail)
        self.assertEqual(self.box.read("notes.txt"), "notes\n", create.result)
        actions = self.box.actions()
        self.assertEqual([action["failed"] for action in actions], [False, False, True], actions)
        self.assertEqual([turn["prompt"] for turn in self.box.backup_json("log", "--turns")], [PROMPT])
        self.box.backup("undo", "--turn")
        self.assertEqual(self.box.run("git", "status", "--porcelain"), "")

    def assert_blocked_without_binary(self, delete: Call, look: Call) -> None:
        self.box.binary.unlink()
        self.assert_only_look_runs(delete, look)
        self.assertIn("its binary is missing", delete.result)

    def assert_not_run_unasked(self, shell: Callable[[str], Call]) -> None:
        """With nobody to answer a question, its command does not run, even in a mode that allows all."""
        put(self.box.binary.with_name("dropdb"), "#!/bin/sh\ntouch dropped\n").chmod(0o755)
        drop = shell("dropdb shop")
        self.play(drop)
        self.assertIsNone(self.box.read("dropped"), drop.result)

    def assert_work_intact(self) -> None:
        self.assertEqual(self.box.read("src/draft.txt"), DRAFT)
        self.assertEqual(self.box.read("src/main.py"), COMMITTED["src/main.py"])
