"""The section `network`: OpenSSH on loopback, behind a relay that adds 50 ms to each round trip."""

import contextlib
import getpass
import os
import queue
import shlex
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import processes
from harness import Bench, Sample, Targets, Wrong, interleave, require
from ours import Ours
from peers import BestGit
from tree import Tree

LOOPBACK, ROUND_TRIP = "127.0.0.1", 0.05


def in_background(work: Callable[[], None]) -> None:
    def run() -> None:
        # Either end may hang up at any time.
        with contextlib.suppress(OSError):
            work()

    threading.Thread(target=run, daemon=True).start()


class Relay:
    """Delays every byte without limiting the rate."""

    def __init__(self, target: int) -> None:
        self.listener, self.target, self.connections = socket.create_server((LOOPBACK, 0)), target, 0
        self.bytes_to_server = 0
        self.port: int = self.listener.getsockname()[1]
        in_background(self._serve)

    def _serve(self) -> None:
        while True:
            client = self.listener.accept()[0]
            self.connections += 1
            # TCP's own handshake.
            time.sleep(ROUND_TRIP)
            server = socket.create_connection((LOOPBACK, self.target))
            for source, sink in (client, server), (server, client):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
                in_background(partial(self._receive, source, line, is_client=source is client))
                in_background(partial(self._deliver, sink, line))

    def _receive(
        self, source: socket.socket, line: queue.SimpleQueue[tuple[float, bytes]], *, is_client: bool
    ) -> None:
        try:
            while data := source.recv(1 << 18):
                if is_client:
                    self.bytes_to_server += len(data)
                line.put((time.monotonic() + ROUND_TRIP / 2, data))
                # Or the relay's delayed acknowledgements would hold up the sender's next small write.
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        finally:
            line.put((time.monotonic() + ROUND_TRIP / 2, b""))

    @staticmethod
    def _deliver(sink: socket.socket, line: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        while True:
            due, data = line.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data:
                return sink.shutdown(socket.SHUT_WR)
            sink.sendall(data)


def find_sshd() -> str:
    found = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise Wrong("this section needs sshd (Debian: openssh-server)")
    return found


@contextlib.contextmanager
def server(bench: Bench) -> Iterator[Relay]:
    """Starts sshd, and makes `bench` the name for it in every later git command."""
    folder = bench.folder("sshd")
    for key in "host", "user":
        bench.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress {LOOPBACK}:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "AuthenticationMethods publickey\nPidFile none\nStrictModes no\nPermitUserRC no\n"
        f"SetEnv HOME={bench.env['HOME']}\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    log = folder / "log"
    log.touch()
    daemon = subprocess.Popen([find_sshd(), "-D", "-f", f"{folder}/sshd_config", "-E", str(log)], env={})
    relay = Relay(port)
    try:
        deadline = time.monotonic() + 30
        while "listening" not in log.read_text():
            require(daemon.poll() is None and time.monotonic() < deadline, f"no sshd: {log.read_text()}")
            time.sleep(0.05)
        (folder / "known").write_text(f"bench {(folder / 'host.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"HostName {LOOPBACK}\nPort {relay.port}\nUser {getpass.getuser()}\nHostKeyAlias bench\n"
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known\nGlobalKnownHostsFile /dev/null\n"
        )
        bench.env["GIT_SSH_COMMAND"] = shlex.join(["ssh", "-F", f"{folder}/ssh_config"])
        yield relay
    finally:
        relay.listener.close()
        daemon.terminate()
        daemon.wait()


def network(bench: Bench) -> None:
    print(f"## Over SSH, with {ROUND_TRIP * 1000:.0f} ms added to each round trip\n")
    tree, remote = Tree.copy(bench, bench.options.tree("small")), bench.bare()
    best = BestGit(tree)
    best.first()
    theirs, connections = best.clone(), {"first": 0, "second": 0}
    with server(bench) as relay:
        ours = Ours(tree, remote, f"bench:{remote}").publish()

        def cold() -> Sample:
            tree.edit()
            best.snapshot()
            return best.push(theirs, f"bench:{theirs}")

        def destructive(which: str) -> Sample:
            if which == "first":
                processes.end(processes.adopted("[mux]"))
            tree.edit()
            before, sample = relay.connections, ours.destructive()
            connections[which] = max(connections[which], relay.connections - before)
            return sample

        runs = {"cold": cold} | {which: partial(destructive, which) for which in connections}
        found = interleave(bench.options.rounds, runs, rotate=False)
    require(connections["first"], "the first command found a connection open, so it was not cold")
    targets = Targets()
    for which, limit in ("first", None), ("second", 0.5):
        case = f"{which.capitalize()} destructive command, small tree, 1 file changed"
        targets.ratio(case, found[which].ms, "cold `git push`", found["cold"].ms, limit)
    targets.count("New connections, first command", connections["first"], 1)
    targets.count("New connections, second command", connections["second"], 0)
    targets.print()
