"""Somebody with a throwaway home, a cleared environment and a project."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

PAYLOAD = Path(__file__).resolve().parents[2] / "data/payloads/claude-code/PreToolUse.json"
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"

Done = subprocess.CompletedProcess[str]


def program(name: str) -> str:
    found = shutil.which(name)
    if not found:
        raise FileNotFoundError(f"{name} is not on PATH. Start the suite with run.sh")
    return found


def write_script(path: Path, body: str) -> Path:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class User:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        self.settings = self.home / ".claude/backup-config.json"
        self.ssh_config = self.home / ".ssh/config"
        self.said: list[str] = []
        self._edits = 0
        for made in self.settings.parent, self.ssh_config.parent, folder / "bin", folder / "tmp":
            made.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        # Only what a test asks for is pushed, so that it can count the connections.
        self.settings.write_text(json.dumps({"throttle_minutes": 600, "deadline_seconds": 120}))
        # ssh finds ~/.ssh through the password database, whatever $HOME is.
        write_script(folder / "bin/ssh", f'exec {shlex.quote(program("ssh"))} -F "$HOME/.ssh/config" "$@"')
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "TMPDIR": str(folder / "tmp"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def run(self, *command: str | Path, stdin: str = "", code: int = 0) -> Done:
        cwd = self.project if self.project.exists() else self.folder
        done = subprocess.run(
            command,
            cwd=cwd,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        if done.returncode != code:
            raise AssertionError(
                f"{command} exited {done.returncode}, not {code}:\n{done.stdout}{done.stderr}"
            )
        return done

    def git(self, *args: str | Path) -> str:
        return self.run("git", *args).stdout

    def backup(self, *args: str | Path, stdin: str = "", code: int = 0) -> Done:
        done = self.run(os.environ["LIVE_BINARY"], *args, stdin=stdin, code=code)
        self.said.append(done.stdout + done.stderr)
        return done

    def set_remote(self, url: str) -> None:
        self.settings.write_text(json.dumps(json.loads(self.settings.read_text()) | {"remote_url": url}))

    def write(self, path: str, content: bytes) -> None:
        (self.project / path).parent.mkdir(parents=True, exist_ok=True)
        (self.project / path).write_bytes(content)

    def edit(self) -> None:
        self._edits += 1
        self.write("src/work.txt", b"unsaved work %d\n" % self._edits)

    def before_delete(self, code: int = 0) -> Done:
        """Asks the hook about `rm -rf src`, which is never run."""
        payload = json.loads(PAYLOAD.read_text())
        payload |= {"cwd": str(self.project), "tool_use_id": f"toolu_{len(self.said)}"}
        payload["tool_input"]["command"] = "rm -rf src"
        return self.backup("hook", stdin=json.dumps(payload), code=code)

    def make_project(self) -> None:
        self.write("src/main.c", b"int main;\n")
        self.write("src/dos.txt", b"one\r\ntwo\r\n")
        self.write("src/binary \u00e9.bin", bytes(range(256)))
        write_script(self.project / "build.sh", "true")
        (self.project / "link").symlink_to("src/main.c")
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "first")

    def make_git_state(self) -> None:
        """A tag, an unmerged branch, two stashes, and a staged version that differs from the file."""
        self.git("tag", "-am", "release", "v1")
        self.git("switch", "-qc", "side")
        self.write("src/main.c", b"int side;\n")
        self.git("commit", "-qam", "only on the side")
        self.git("switch", "-q", "main")
        for content in b"int stashed;\n", b"int stashed_later;\n":
            self.write("src/main.c", content)
            self.git("stash", "-q")
        self.write("src/main.c", b"int staged;\n")
        self.git("add", "src/main.c")
        self.write("src/main.c", b"int unstaged;\n")
        (self.project / "empty").mkdir()
        (self.project / "src/dos.txt").chmod(0o600)

    def files(self) -> dict[str, tuple[int, bytes]]:
        def content(path: Path) -> bytes:
            return (
                bytes(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else b""
            )

        paths = {str(path.relative_to(self.project)): path for path in self.project.rglob("*")}
        ours = {name: path for name, path in paths.items() if name.split("/")[0] != ".git"}
        return {name: (path.lstat().st_mode, content(path)) for name, path in ours.items()}

    def git_state(self) -> dict[str, str]:
        questions = [
            "symbolic-ref HEAD",
            "for-each-ref",
            "stash list --format=%H%gs",
            "ls-files -s",
            "status --porcelain",
            "log --all --format=%H",
            "diff --cached",
        ]
        return {question: self.git(*question.split()) for question in questions}
