"""The two hosts. Each lives in a folder of its own, and listens on loopback alone."""

import getpass
import json
import os
import pwd
import shutil
import subprocess
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import processes
from relay import LOOPBACK, Relay, free_port
from user import User, program, write_script


class Server(ABC):
    relay: Relay

    def __init__(self, folder: Path) -> None:
        self.folder, self.log = folder, folder / "log"
        self.port, self.inner_port = free_port(), free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self.account: pwd.struct_passwd | None = None

    @abstractmethod
    def command(self) -> Sequence[str | Path]: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    @abstractmethod
    def url(self, name: str) -> str: ...

    @abstractmethod
    def create(self, name: str) -> Path:
        """Makes an empty repository, and says where it is on the server's disk."""

    @abstractmethod
    def admit(self, user: User, *, is_valid: bool = True) -> None:
        """Gives the user credentials, in the usual way for this kind of host."""

    def spawn(self, *command: str | Path) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env={"HOME": str(self.folder), "PATH": f"{Path(program('git')).parent}:{os.defpath}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=self.account.pw_uid if self.account else None,
                group=self.account.pw_gid if self.account else None,
                extra_groups=[] if self.account else None,
            )

    def prepare(self, *command: str | Path) -> str:
        self.log.write_text("")
        if self.spawn(*command).wait(timeout=180) != 0:
            raise RuntimeError(f"{command} failed:\n{self.log.read_text()}")
        return self.log.read_text()

    def start(self) -> None:
        if self.process:
            return
        self.log.write_text("")
        self.process, deadline = self.spawn(*self.command()), time.monotonic() + 120
        self.relay = Relay(self.port, self.inner_port)
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> None:
        if self.process:
            processes.kill_tree(self.process.pid)
            self.process.wait()
            self.process = None
            self.relay.close()


class OpenSsh(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        for key in "host", "user", "stranger":
            self.prepare("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "sshd_config").write_text(
            f"ListenAddress {LOOPBACK}:{self.inner_port}\nHostKey {folder}/host\n"
            f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\n"
            f"PidFile none\nStrictModes no\nPermitUserRC no\nSetEnv HOME={folder}\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)

    def command(self) -> Sequence[str | Path]:
        return [program("sshd"), "-D", "-e", "-f", self.folder / "sshd_config"]

    def is_ready(self) -> bool:
        return "Server listening" in self.log.read_text()

    def logins(self) -> int:
        return self.log.read_text().count("Accepted publickey")

    def url(self, name: str) -> str:
        return f"ssh://{getpass.getuser()}@{LOOPBACK}:{self.port}{self.folder}/{name}.git"

    def create(self, name: str) -> Path:
        subprocess.run(
            [program("git"), "init", "-q", "--bare", "-b", "main", self.folder / f"{name}.git"],
            env={"HOME": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"},
            check=True,
        )
        return self.folder / f"{name}.git"

    def admit(self, user: User, *, is_valid: bool = True) -> None:
        # A key is always named, or ssh would try those in the real home.
        user.ssh_config.write_text(
            f"IdentityFile {self.folder}/{'user' if is_valid else 'stranger'}\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {user.home}/.ssh/known_hosts\n"
            "GlobalKnownHostsFile /dev/null\n"
        )
        self.introduce(user, "host")

    def introduce(self, user: User, key: str | None) -> None:
        """Sets the key that the user knows this host by."""
        line = f"[{LOOPBACK}]:{self.port} {(self.folder / f'{key}.pub').read_text()}" if key else ""
        (user.home / ".ssh/known_hosts").write_text(line)


GITEA_CONFIG = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[repository]
ROOT = {folder}/repositories
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea(Server):
    LOGIN = "tester"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        config = folder / "app.ini"
        config.write_text(GITEA_CONFIG.format(folder=folder, host=LOOPBACK, port=self.inner_port))
        self.gitea: list[str | Path] = [os.environ["LIVE_GITEA"], "--config", config]
        if os.geteuid() == 0:
            # Gitea is not to be run as root, and another account cannot reach root's cache.
            self.account = pwd.getpwnam("nobody")
            self.gitea[0] = shutil.copy(self.gitea[0], folder)
            for path in folder, config:
                os.chown(path, self.account.pw_uid, self.account.pw_gid)
        self.prepare(*self.gitea, "migrate")
        admin, name = [*self.gitea, "admin", "user"], ["--username", self.LOGIN]
        details = ["--email", "test@example.invalid", "--random-password", "--must-change-password=false"]
        self.prepare(*admin, "create", *name, *details)
        scopes = ["--scopes", "write:repository,write:user"]
        self.token = self.prepare(*admin, "generate-access-token", *name, *scopes, "--raw").split()[-1]
        scopes = ["--scopes", "read:repository", "--token-name", "reader"]
        self.reader = self.prepare(*admin, "generate-access-token", *name, *scopes, "--raw").split()[-1]

    def command(self) -> Sequence[str | Path]:
        return [*self.gitea, "web"]

    def api(self, path: str, body: object = None) -> dict[str, object]:
        request = urllib.request.Request(
            f"http://{LOOPBACK}:{self.inner_port}/api/v1/{path}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"token {self.token}", "Content-Type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return dict(json.load(reply))

    def is_ready(self) -> bool:
        try:
            return "version" in self.api("version")
        except OSError:
            return False

    def url(self, name: str, password: str = "") -> str:
        login = f"{self.LOGIN}:{password}@" if password else ""
        return f"http://{login}{LOOPBACK}:{self.port}/{self.LOGIN}/{name}.git"

    def create(self, name: str) -> Path:
        self.api("user/repos", {"name": name, "private": True})
        return self.folder / f"repositories/{self.LOGIN}/{name}.git"

    def admit(self, user: User, *, is_valid: bool = True) -> None:
        self.give_token(user, self.token if is_valid else "0" * 40)

    def give_token(self, user: User, token: str) -> None:
        answer = f'if [ "$1" = get ]; then echo username={self.LOGIN}; echo password={token}; fi'
        write_script(user.folder / "bin/git-credential-own", answer)
        user.git("config", "--global", "credential.helper", "own")
