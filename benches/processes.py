"""The detached processes that the hook starts. We adopt them, so that we can wait for them and end them."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36

# Of each process that has been reaped since `take_peak_mb` was last called.
_peaks_kib: list[int] = []


def adopt_orphans() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "could not become a subreaper")


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _stat(pid: int) -> list[str]:
    """The fields after the name: state, parent, and so on. Empty once the process is gone."""
    return _read(pid, "stat").rpartition(")")[2].split()


def children(parent: int) -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if _stat(pid)[1:2] == [str(parent)]]


def reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            _peaks_kib.append(ended[2].ru_maxrss)


def adopted(marker: str) -> list[int]:
    """Those of our children whose command line holds `marker`."""
    reap()
    return [pid for pid in children(os.getpid()) if marker in _read(pid, "cmdline")]


def workers() -> list[int]:
    return adopted("\0worker\0")


def _status_kib(pid: int, field: str) -> int:
    """0 once the process has ended."""
    lines = _read(pid, "status").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def take_peak_mb() -> float:
    """The highest peak among the workers that still run, and those that have ended since the last call."""
    running = [_status_kib(pid, "VmHWM") for pid in workers()]
    peak = max([0, *running, *_peaks_kib])
    _peaks_kib.clear()
    return peak / 1024


def resident_mb_below(parent: int) -> float:
    """What all its descendants hold now, added up."""
    return sum(_status_kib(pid, "VmRSS") / 1024 + resident_mb_below(pid) for pid in children(parent))


def cpu_seconds(pid: int) -> float:
    """Of all its threads that still run."""
    threads = os.listdir(f"/proc/{pid}/task")
    return sum(int(_read(pid, f"task/{thread}/schedstat").split()[0]) for thread in threads) / 1e9


def proportional_mb(pid: int) -> float:
    """Its resident memory, in which a page that several processes share counts in part."""
    lines = _read(pid, "smaps_rollup").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def end(pids: list[int]) -> None:
    """Kills children of ours, and all below them."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGSTOP)
            below = children(pid)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            end(below)


def end_all() -> None:
    while pids := children(os.getpid()):
        end(pids)


def settle() -> None:
    """Waits until every worker has exited, or only waits for the throttle."""

    def ticks(pid: int) -> int:
        return sum(int(field) for field in _stat(pid)[11:15])

    deadline = time.monotonic() + 1800
    while before := {pid: ticks(pid) for pid in workers()}:
        time.sleep(0.25)
        if all(
            _stat(pid)[:1] == ["S"] and ticks(pid) - was <= 3 and not children(pid)
            for pid, was in before.items()
        ):
            return
        if time.monotonic() > deadline:
            raise TimeoutError("the worker is still busy after half an hour")
