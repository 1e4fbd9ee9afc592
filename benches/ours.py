"""claude-backup, started as Claude Code starts it."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import processes
from harness import ROOT, Sample, Word, note, require
from tree import Tree

NAME = "claude-backup"
PRE, POST = "PreToolUse", "PostToolUse"
READ_ONLY, UNKNOWN = "ls -la", "make test"


def payload(event: str, cwd: Path, command: str | Path, call: int) -> str:
    """A path in place of a command makes it an edit of that file."""
    recorded = json.loads((ROOT / f"tests/data/payloads/claude-code/{event}.json").read_text())
    recorded["cwd"] = str(cwd)
    if "tool_name" not in recorded:
        return json.dumps(recorded)
    call_is = {"tool_name": "Bash", "tool_input": {"command": command}}
    if isinstance(command, Path):
        call_is = {"tool_name": "Edit", "tool_input": {"file_path": str(command)}}
    return json.dumps(recorded | call_is | {"tool_use_id": f"toolu_{call:024}"})


class Ours:
    def __init__(self, tree: Tree, remote: Path | None = None, url: str = "", watcher: str = "") -> None:
        """With a data folder and a remote of its own. `url`, if given, is the way to `remote`."""
        self.tree, self.bench, self.binary = tree, tree.bench, tree.bench.options.binary
        self.remote = remote or self.bench.bare()
        self.data, self._call = self.bench.folder("data"), 0
        self._settings = self.bench.folder("settings") / "backup-config.json"
        self._url = url or str(self.remote)
        self.configure(watcher or self.bench.options.watcher)
        self.env: dict[str, Word] = {
            "CLAUDE_BACKUP_HOME": self.data,
            "CLAUDE_BACKUP_CONFIG": self._settings,
            "CLAUDE_PROJECT_DIR": tree.root,
        }

    def configure(self, watcher: str, **more: str) -> None:
        # Background pushes wait for a day, so that they run during nobody's turn.
        settings = {"remote_url": self._url, "throttle_minutes": 1440, "deadline_seconds": 280, **more}
        # The first release would warn of a key that it does not know.
        self._settings.write_text(json.dumps(settings | ({} if watcher == "auto" else {"watcher": watcher})))

    @property
    def store(self) -> Path:
        """The tree's own. A folder that private files were restored into has one too."""
        records = (self.data / "stores").glob("*/project.json")
        root = str(self.tree.root)
        (store,) = (one.parent for one in records if json.loads(one.read_text())["root"] == root)
        return store

    def command(self, *args: Word) -> Sample:
        return self.bench.time(self.binary, *args, cwd=self.tree.root, env=self.env)

    def publish(self) -> "Ours":
        """Brings it to the steady state: saved, pushed and tidied."""
        self.command("push")
        processes.settle()
        return self

    def hook(
        self, event: str, command: str | Path, plugin: Path | None = None, *, is_new: bool = True
    ) -> Sample:
        """With `plugin`, by way of its hooks/run.sh."""
        self._call += is_new
        words: list[Word] = ["sh", plugin / "hooks/run.sh"] if plugin else [self.binary, "hook"]
        env = {**self.env, "CLAUDE_PLUGIN_ROOT": plugin} if plugin else self.env
        stdin = payload(event, self.tree.root, command, self._call)
        sample = self.bench.time(*words, cwd=self.tree.root, env=env, stdin=stdin)
        if sample.output:
            note(f"  the hook said: {sample.output}")
        return sample

    def newest(self, part: str) -> str:
        """The id of one entry of the newest snapshot's tree."""
        git: list[Word] = ["git", "--git-dir", self.store]
        ref = [
            "for-each-ref",
            "--sort=-version:refname",
            "--count=1",
            "--format=%(refname)",
            "refs/snapshots",
        ]
        return self.bench.run(*git, "rev-parse", f"{self.bench.run(*git, *ref)}:{part}")

    def check(self) -> None:
        self.tree.check(NAME, self.store, self.newest("files"))

    def snapshot(self) -> Sample:
        """Times the hook before a command. The one after it runs too, off the clock."""
        sample = self.hook(PRE, UNKNOWN)
        self.check()
        self.hook(POST, UNKNOWN, is_new=False)
        processes.settle()
        return sample

    def edit(self) -> dict[str, Sample]:
        """Times both hooks of an edit tool, and waits for the scan that follows them."""
        path = self.tree.any_source()
        before = self.hook(PRE, self.tree.root / path)
        self.tree.append(path)
        after = self.hook(POST, self.tree.root / path, is_new=False)
        self.check()
        deadline = time.monotonic() + 60
        while (self.store / "unchecked").exists():
            require(time.monotonic() < deadline, "no scan followed the edit")
            time.sleep(0.05)
        processes.settle()
        return {PRE: before, POST: after}

    def destructive(self) -> Sample:
        """The command itself is never run."""
        command = f"rm {self.tree.last_edited}"
        sample = self.hook(PRE, command)
        require("permissionDecision" not in sample.output, "the hook did not proceed")
        self.tree.check("our push", self.remote, f"backup/{self.tree.root.name}^{{tree}}")
        self.hook(POST, command, is_new=False)
        processes.settle()
        return sample

    def first(self) -> Sample:
        """A snapshot into an empty data folder. The push that it starts in the background is cut off."""
        self.bench.remove(self.data, self.remote)
        self.bench.run("git", "init", "-q", "--bare", self.remote)
        others = processes.workers()
        self.tree.warm()
        sample = self.hook(PRE, UNKNOWN)
        # A worker has no command line for the first moment after it starts.
        time.sleep(0.1)
        processes.end([pid for pid in processes.workers() if pid not in others])
        self.check()
        return sample

    @contextmanager
    def as_if_throttled(self) -> Iterator[None]:
        """Holds the worker's lock as a waiting worker does, which spares a huge tree its first push."""
        with (self.store / "locks/worker").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
