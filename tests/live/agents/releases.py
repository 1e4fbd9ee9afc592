"""What the release workflow starts from, and a git host on loopback to stand in for the real one."""

import os
import platform
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from sandbox import REPOSITORY, Sandbox, put

SYSTEMS = ("unknown-linux-musl", "apple-darwin", "pc-windows-msvc")
TARGETS = [f"{cpu}-{system}" for cpu in ("x86_64", "aarch64") for system in SYSTEMS]
# These get the archive that is built for musl.
GLIBC_TARGETS = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"]
OWN_TARGET = f"{platform.machine()}-unknown-linux-musl"


def built_file(built: Path, target: str) -> Path:
    return built / target / ("claude-backup.exe" if "windows" in target else "claude-backup")


def gather_binaries(box: Sandbox) -> Path:
    """Lay out the real binary for this machine, and a small file for each other target."""
    built = box.root / "built"
    for target in TARGETS:
        put(built_file(built, target), f"\0stands in for {target}\r\n")
    shutil.copy(box.binary, built_file(built, OWN_TARGET))
    box.run("strip", built_file(built, OWN_TARGET))
    return built


def write_archives(box: Sandbox, built: Path, out: Path) -> None:
    for target in TARGETS:
        box.run("bash", REPOSITORY / "scripts/package.sh", target, built_file(built, target), out, box.binary)


def become_newcomer(box: Sandbox) -> None:
    """Take away the binary on PATH, and all that the sandbox's `init` left."""
    box.binary.unlink()
    for folder in (box.home, box.remote):
        shutil.rmtree(folder)
        folder.mkdir()
    box.run("git", "init", "-q", "--bare", box.remote)
    box.run("git", "remote", "remove", "claude-backup")
    tools = box.root / "tools"
    tools.mkdir()
    for folder in map(Path, os.environ["PATH"].split(":")):
        for tool in folder.iterdir():
            if tool.name not in ("cargo", "claude-backup") and not os.path.lexists(tools / tool.name):
                (tools / tool.name).symlink_to(tool)
    box.env["PATH"] = str(tools)


def copy_source(box: Sandbox) -> Path:
    """Return a repository whose one commit has the plugin and the scripts as they are now."""
    source = box.root / "source"
    for folder in (".claude-plugin", "hooks", "skills", "scripts"):
        shutil.copytree(REPOSITORY / folder, source / folder)
    for file in (".gitattributes", "LICENSE", "README.md"):
        shutil.copy(REPOSITORY / file, source)
    box.run("git", "init", "-q", "-b", "main", source)
    commit(box, source)
    return source


def commit(box: Sandbox, source: Path) -> None:
    box.run("git", "-C", source, "add", ".")
    author = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    box.run("git", "-C", source, *author, "commit", "-qm", "Release")


class GitHost(ThreadingHTTPServer):
    """Serves each repository in the sandbox to anybody, through `git http-backend`."""

    def __init__(self, box: Sandbox) -> None:
        super().__init__(("127.0.0.1", 0), GitRequest)
        self.env = {**box.env, "GIT_PROJECT_ROOT": str(box.root), "GIT_HTTP_EXPORT_ALL": "1"}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class GitRequest(BaseHTTPRequestHandler):
    server: GitHost

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        env = {
            **self.server.env,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True, check=False)
        status = reply.stdout[8:11] if reply.stdout.startswith(b"Status: ") else b"200"
        self.wfile.write(b"HTTP/1.0 " + status + b" \r\n" + reply.stdout)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
