"""A throwaway home, project and backup remote for one test."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[3]
SECRET = "hunter2-never-leaves-this-machine"
COMMITTED = {".gitignore": ".env\n", "README.md": "# Project\n", "src/main.py": "print('hello')\n"}
TIMEOUT = 180

# Notes each commit that arrives while `src/draft.txt` still exists. The pause lets a delete that did
# not wait for the push win the race.
WITNESS = """#!/bin/sh
while read -r _ commit ref; do
  [ "$ref" = refs/heads/backup/project ] || continue
  sleep 0.5
  if [ -e {draft} ]; then echo "$commit" >>{log}; fi
done
"""


def from_runner(name: str) -> Path:
    """Return a path that run.sh passes in, refusing to go on outside its network namespace."""
    interfaces = [interface for _, interface in socket.if_nameindex()]
    if name not in os.environ or interfaces != ["lo"]:
        raise RuntimeError(f"start these tests with run.sh (interfaces: {interfaces})")
    return Path(os.environ[name])


class Sandbox:
    """A git project with an ignored `.env`, backed up once by `init`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.project = root / "project"
        self.remote = root / "remote.git"
        self.binary = root / "bin/claude-backup"
        self.witness_log = root / "witness.log"
        for folder in (self.home, self.project, self.binary.parent, root / "tmp"):
            folder.mkdir()
        shutil.copy(from_runner("LIVE_BINARY"), self.binary)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{self.binary.parent}:{os.environ['PATH']}",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._create_project()
        self._create_remote()
        self.backup("init", "--remote", self.remote)

    def _create_project(self) -> None:
        for path, content in COMMITTED.items():
            self.write(path, content)
        self.write(".env", f"TOKEN={SECRET}\n")
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "add", ".")
        self.run("git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "commit", "-qm", "Start")

    def _create_remote(self) -> None:
        self.run("git", "init", "-q", "--bare", self.remote)
        draft, log = shlex.quote(str(self.project / "src/draft.txt")), shlex.quote(str(self.witness_log))
        put(self.remote / "hooks/post-receive", WITNESS.format(draft=draft, log=log)).chmod(0o755)
        self.witness_log.touch()

    def attempt(self, *command: str | Path) -> tuple[int, str, str]:
        """Run a command in the project, and return its exit code, stdout and stderr."""
        # With pipes, a detached child that kept one open would stall the test.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
            try:
                process.wait(TIMEOUT)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            out.seek(0)
            err.seek(0)
            return process.returncode, out.read().decode(), err.read().decode()

    def run(self, *command: str | Path) -> str:
        """Return the stdout of a command that has to succeed."""
        code, out, err = self.attempt(*command)
        if code != 0:
            raise AssertionError(f"`{shlex.join(map(str, command))}` exited {code}\n{out}\n{err}")
        return out

    def backup(self, *arguments: str | Path) -> str:
        return self.run(self.binary, *arguments)

    def backup_json(self, *arguments: str) -> Any:
        return json.loads(self.backup("--json", *arguments))

    def actions(self) -> list[dict[str, Any]]:
        """Return the recorded actions, oldest first."""
        return list(reversed(self.backup_json("log")))

    def write(self, path: str, content: str) -> None:
        put(self.project / path, content)

    def read(self, path: str) -> str | None:
        file = self.project / path
        return file.read_bytes().decode() if file.exists() else None

    def take_remote_down(self) -> None:
        self.remote.rename(self.root / "unplugged.git")

    def witnessed(self) -> list[dict[str, str]]:
        """Return the files of each commit that the remote received while the draft still existed."""

        def git(*arguments: str) -> str:
            return self.run("git", "-C", self.remote, *arguments)

        return [
            {
                path: git("cat-file", "blob", f"{commit}:{path}")
                for path in git("ls-tree", "-r", "--name-only", commit).splitlines()
            }
            for commit in self.witness_log.read_text().split()
        ]


def put(file: Path, content: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode())
    return file


class SandboxCase(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        # A worker may still be writing. It ends when its store has gone, and run.sh removes what is left.
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        self.box = Sandbox(Path(folder.name).resolve())
