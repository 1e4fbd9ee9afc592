"""A PostgreSQL server of the test's own, on loopback."""

import os
import pwd
import socket
import subprocess
from pathlib import Path

LOOPBACK = "127.0.0.1"
ROLE = "tester"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.is_running = folder, free_port(), False
        # It refuses to run as root.
        self.account = pwd.getpwnam("nobody") if os.getuid() == 0 else None
        if self.account:
            os.chown(folder, self.account.pw_uid, self.account.pw_gid)
        # With these, no client falls back on a default socket.
        self.env = {"PGHOST": LOOPBACK, "PGPORT": str(self.port), "PGUSER": ROLE}
        self._run("mkdir", "sockets")
        self._run("initdb", "-D", "data", "-U", ROLE, "--auth=trust", "--encoding=UTF8", "--no-sync")
        with (folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '{LOOPBACK}'\nport = {self.port}\nfsync = off\n")
            settings.write(f"unix_socket_directories = '{folder}/sockets'\n")

    def _run(self, *command: str) -> None:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={"HOME": str(self.folder), "PATH": os.environ["PATH"], **self.env},
            user=self.account.pw_uid if self.account else None,
            group=self.account.pw_gid if self.account else None,
            extra_groups=[] if self.account else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        if done.returncode != 0:
            log = "".join(path.read_text() for path in self.folder.glob("server.log"))
            raise AssertionError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}{log}")

    def start(self) -> None:
        self._run("pg_ctl", "-D", "data", "-l", "server.log", "--wait", "start")
        self.is_running = True

    def stop(self) -> None:
        if self.is_running:
            self._run("pg_ctl", "-D", "data", "--mode=fast", "--wait", "stop")
            self.is_running = False
