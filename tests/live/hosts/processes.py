"""Workers, SSH masters and sessions all detach. We adopt them, so that we can end exactly our own."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "could not become a subreaper")


def children(parent: int) -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if int(Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(name))
    return found


def freeze(pid: int) -> list[int]:
    """Stops a process and all below it, and lists them."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    return [pid, *(below for child in children(pid) for below in freeze(child))]


def kill_tree(root: int) -> None:
    """As a power cut would: none of them gets to say goodbye."""
    for pid in freeze(root):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def end_children(spare: int | None = None) -> None:
    while strays := [pid for pid in children(os.getpid()) if pid != spare]:
        for pid in strays:
            kill_tree(pid)
            os.waitpid(pid, 0)
