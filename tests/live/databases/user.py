"""Somebody with a throwaway home, a cleared environment, a project and a remote."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import processes

PAYLOADS = Path(__file__).resolve().parents[2] / "data/payloads/claude-code"
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
UNKNOWN = "python3 job.py"
MB = 1 << 20

Done = subprocess.CompletedProcess[str]


def scratch(test: unittest.TestCase) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="live-")
    test.addCleanup(folder.cleanup)
    return Path(folder.name).resolve()


class User:
    def __init__(self, test: unittest.TestCase, folder: Path) -> None:
        """All of it lies in `folder`. Every process that is left when `test` ends is killed."""
        processes.adopt_orphans()
        test.addCleanup(processes.end_children)
        self.folder, self.project, self.remote = folder, folder / "project", folder / "remote.git"
        home = folder / "home"
        self.settings = home / ".claude/backup-config.json"
        self._calls = 0
        for made in self.settings.parent, self.project, folder / "tmp":
            made.mkdir(parents=True)
        (home / ".gitconfig").write_text(GIT_CONFIG)
        self.settings.write_text(json.dumps({"remote_url": str(self.remote), "deadline_seconds": 120}))
        self.env = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "TMPDIR": str(folder / "tmp"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (self.project / ".gitignore").write_text("*.db\n*.db-*\n*.bin\n")
        self.run("git", "init", "-q", "--bare", self.remote)
        self.run("git", "init", "-q")
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "first")

    def configure(self, **changes: object) -> None:
        self.settings.write_text(json.dumps(json.loads(self.settings.read_text()) | changes))

    def attempt(self, *command: str | Path, stdin: str = "") -> Done:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
            check=False,
        )

    def run(self, *command: str | Path, stdin: str = "", code: int = 0) -> Done:
        done = self.attempt(*command, stdin=stdin)
        if done.returncode != code:
            raise AssertionError(
                f"{command} exited {done.returncode}, not {code}:\n{done.stdout}{done.stderr}"
            )
        return done

    def backup(self, *args: str | Path, stdin: str = "", code: int = 0) -> Done:
        return self.run(os.environ["LIVE_BINARY"], *args, stdin=stdin, code=code)

    def _hook(self, event: str, command: str) -> str:
        payload = json.loads((PAYLOADS / f"{event}.json").read_text())
        payload |= {"cwd": str(self.project), "tool_use_id": f"toolu_{self._calls}"}
        payload["tool_input"]["command"] = command
        return self.backup("hook", stdin=json.dumps(payload)).stdout

    def before(self, command: str) -> str | None:
        """Runs the hook and not the command. Returns the question for the user, if there is one."""
        self._calls += 1
        reply = json.loads(self._hook("PreToolUse", command) or "{}").get("hookSpecificOutput", {})
        if "permissionDecision" not in reply:
            return None
        if reply["permissionDecision"] != "ask":
            raise AssertionError(f"the hook neither let `{command}` pass nor asked: {reply}")
        return str(reply["permissionDecisionReason"])

    def after(self, command: str) -> None:
        self._hook("PostToolUse", command)

    def agent_runs(self, command: str) -> None:
        """Between its two hooks, the first of which has to let it pass unasked."""
        if (question := self.before(command)) is not None:
            raise AssertionError(f"the hook asked about `{command}`: {question}")
        self.run("sh", "-c", command)
        self.after(command)
