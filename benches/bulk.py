"""The section `bulk`: what databases and large files cost, in time, memory, the store and the remote."""

import json
import os
import random
import shutil
import sqlite3
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import processes
from harness import MB, Bench, Sample, Targets, Word, interleave, note, number, require
from network import server
from ours import POST, PRE, UNKNOWN, Ours
from tree import Tree, commit_all, write_tiny_files

DATABASE, TRACKED, NEW_FILE, NEW_FOLDER = "dev.db", "model.raw", "video.bin", "data"
SMALL_DATABASE_MB, TRACKED_MB = 9, 40
# With SQLite's own bytes, four rows fill a page of 4 KB.
ROW_BYTES, ROWS_PER_MB = 1000, 1024
LONGEST_WAIT_MS = 1000


def write_noise(path: Path, megabytes: int) -> None:
    noise = random.Random(megabytes)
    with path.open("wb") as file:
        file.writelines(noise.randbytes(MB) for _ in range(megabytes))


def new_tree(bench: Bench, prepare: Callable[[Path], None] = lambda _: None) -> Tree:
    """Next to nothing, but for what `prepare` adds before the first commit."""
    root = bench.folder("tree") / "project"
    bench.run("git", "init", "-q", root)
    (root / "main.c").write_text("int main;\n")
    (root / ".gitignore").write_text(f"{DATABASE}*\n{NEW_FILE}\n{NEW_FOLDER}/\n")
    prepare(root)
    commit_all(bench, root)
    return Tree(bench, root)


def disk_mb(folder: Path) -> float:
    """As `du` counts, but a file may vanish meanwhile."""
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(FileNotFoundError):
                found = Path(parent, name).lstat()
                blocks[found.st_ino] = found.st_blocks
    return sum(blocks.values()) * 512 / MB


@contextmanager
def sampled(read: Callable[[], float], seconds: float) -> Iterator[list[float]]:
    """Collects readings for as long as the block runs."""
    readings, done = [read()], threading.Event()

    def watch() -> None:
        while not done.wait(seconds):
            readings.append(read())

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            yield readings
        finally:
            done.set()
        watcher.result()


def settle() -> None:
    # A worker has no command line for the first moment after it starts.
    time.sleep(0.1)
    processes.settle()


def check_file(tree: Tree, path: str, *command: Word, env: dict[str, Word]) -> None:
    """`command` has to print the file as it is now."""
    script = 'set -o pipefail; "$@" | cmp - "$0"'
    tree.bench.run("bash", "-c", script, path, *command, cwd=tree.root, env=env)


def check_saved(ours: Ours, path: str) -> None:
    check_file(ours.tree, path, ours.binary, "show", "latest", path, env=ours.env)


def is_behind(ours: Ours) -> bool:
    """Whether a snapshot lacks bulk data that is still to be copied."""
    return (ours.store / "bulk-behind").exists()


def wait_for_copy(ours: Ours) -> float:
    """Returns the milliseconds that the copy in the background still took."""
    started = time.monotonic()
    while is_behind(ours):
        require(time.monotonic() - started < 900, "bulk data was not copied in a quarter of an hour")
        time.sleep(0.01)
    return (time.monotonic() - started) * 1000


class Database:
    """Its rows do not compress, so that the store's size owes nothing to that."""

    def __init__(self, tree: Tree, megabytes: int) -> None:
        self.path, self.rows, self._random = tree.root / DATABASE, megabytes * ROWS_PER_MB, random.Random(1)
        rows = ((at, self._random.randbytes(ROW_BYTES)) for at in range(self.rows))
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, data BLOB)")
            connection.executemany("INSERT INTO t VALUES (?, ?)", rows)
        self.mb = self.path.stat().st_size / MB

    def change_a_row(self) -> None:
        row = self._random.randbytes(ROW_BYTES), self._random.randrange(self.rows)
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute("UPDATE t SET data = ? WHERE id = ?", row)


@dataclass(frozen=True)
class HookRun:
    wait_ms: float
    was_current: bool


class OurCopies:
    def __init__(self, tree: Tree) -> None:
        self.ours = Ours(tree).publish()
        self.hooks: list[HookRun] = []

    def snapshot(self) -> Sample:
        """The time and memory count the background too, since restic has its copy when it exits."""
        processes.take_peak_mb()
        hook = self.ours.hook(PRE, UNKNOWN)
        self.hooks.append(HookRun(hook.ms, not is_behind(self.ours)))
        rest_ms = wait_for_copy(self.ours)
        settle()
        after = self.ours.hook(POST, UNKNOWN, is_new=False)
        settle()
        return Sample(hook.ms + rest_ms, max(hook.mb, after.mb, processes.take_peak_mb()))

    def check(self) -> None:
        check_saved(self.ours, DATABASE)


class ResticCopies:
    def __init__(self, tree: Tree) -> None:
        require(shutil.which("restic"), "this part needs restic")
        self.tree, self.repository = tree, tree.bench.folder("restic")
        self.env: dict[str, Word] = {"RESTIC_REPOSITORY": self.repository, "RESTIC_PASSWORD": "bench"}
        tree.bench.run("restic", "init", env=self.env)

    def snapshot(self) -> Sample:
        return self.tree.bench.time("restic", "backup", "-q", DATABASE, cwd=self.tree.root, env=self.env)

    def check(self) -> None:
        check_file(self.tree, DATABASE, "restic", "dump", "latest", f"/{DATABASE}", env=self.env)


def large_database(bench: Bench) -> None:
    counts, tree = bench.options.bulk, new_tree(bench)
    ours, restic = OurCopies(tree), ResticCopies(tree)
    database = Database(tree, counts.big_mb)
    runs = {"ours": ours.snapshot, "restic": restic.snapshot}

    def change() -> None:
        database.change_a_row()
        tree.warm()

    first = interleave(1, runs, tree.warm, warm_up=False)
    ours.check()
    later = interleave(counts.row_changes, runs, change, warm_up=False)
    ours.check()
    restic.check()

    print(f"### A SQLite file of {database.mb:,.0f} MB, with {counts.row_changes} one-row changes\n")
    print("A snapshot's time runs until the store has the file, and its memory includes the workers.\n")
    targets, store = Targets(), disk_mb(ours.ours.data)
    targets.ratio("Store", store, "the file", database.mb, 1.1, "MB")
    targets.ratio("Store", store, "restic", disk_mb(restic.repository), None, "MB")
    for case, found, limit in ("First copy", first, None), ("Snapshot after a change", later, 0.5):
        targets.ratio(case, found["ours"].ms, "restic", found["restic"].ms, limit)
        targets.ratio(f"{case}, peak memory", found["ours"].mb, "restic", found["restic"].mb, None, "MB")
    targets.limit("Peak memory of any snapshot", max(first["ours"].mb, later["ours"].mb), 100, "MB")
    waits = [hook.wait_ms for hook in ours.hooks]
    targets.figure("The hook's wait after a change", f"{number(statistics.median(waits[1:]))} ms")
    targets.limit("The hook's longest wait", max(waits), LONGEST_WAIT_MS, "ms")
    late = sum(not hook.was_current for hook in ours.hooks[1:])
    targets.figure("Changes that were not current when the hook returned", f"{late} of {counts.row_changes}")
    targets.print()


def gc_mb(ours: Ours, *args: str) -> float:
    """All its processes together. A peak between two readings still counts, for the largest alone."""
    processes.end_all()
    with sampled(partial(processes.resident_mb_below, os.getpid()), 0.005) as readings:
        largest = ours.command("gc", *args).mb
    return max(largest, *readings)


def small_database(bench: Bench) -> None:
    count, tree = bench.options.bulk.commands, new_tree(bench)
    ours, database, key = Ours(tree), Database(tree, SMALL_DATABASE_MB), bench.folder("key") / "key"
    key.write_text(ours.command("keygen").output)
    ours.publish()
    for _ in range(count):
        ours.hook(PRE, UNKNOWN)
        database.change_a_row()
        ours.hook(POST, UNKNOWN, is_new=False)
        ours.command("push")
    settle()

    print(f"### An ignored database of {database.mb:.0f} MB, changed by {count} commands\n")
    print("With a key, and a push after each command.\n")
    targets = Targets()
    targets.limit("Store", disk_mb(ours.data), 30, "MB")
    targets.limit("Remote", disk_mb(ours.remote), 30, "MB")
    for args in (), ("--keep", "1"):
        command = " ".join(["gc", *args])
        targets.figure(f"Peak memory of `{command}`, with its children", f"{number(gc_mb(ours, *args))} MB")
        targets.figure(f"Store after `{command}`", f"{number(disk_mb(ours.data))} MB")
    check_saved(ours, DATABASE)
    # With an empty data folder, so that it can only come from the remote.
    copy, stranger = bench.folder("rescued") / "project", Ours(tree)
    stranger.command("rescue", ours.remote, tree.root.name, copy, "--identity", key)
    bench.run("cmp", copy / DATABASE, database.path)
    targets.print()


def edit_and_push(ours: Ours) -> None:
    tree, noise = ours.tree, random.Random(2)
    for _ in range(ours.bench.options.bulk.edits):
        ours.hook(PRE, UNKNOWN)
        with (tree.root / TRACKED).open("r+b") as file:
            file.seek(noise.randrange((TRACKED_MB - 1) * MB))
            file.write(noise.randbytes(4096))
        tree.changed(TRACKED)
        ours.hook(POST, UNKNOWN, is_new=False)
        ours.command("push")
        tree.check("our push", ours.remote, f"backup/{tree.root.name}^{{tree}}")
    settle()


def add_remote_sizes(targets: Targets, name: str, ours: Ours) -> None:
    targets.figure(f"{name}, as pushed", f"{number(disk_mb(ours.remote))} MB")
    ours.bench.run("git", "--git-dir", ours.remote, "gc", "-q")
    targets.limit(f"{name}, after its own `git gc`", disk_mb(ours.remote), 100, "MB")


def tracked_binary(bench: Bench) -> None:
    def tree() -> Tree:
        return new_tree(bench, lambda root: write_noise(root / TRACKED, TRACKED_MB))

    remote = bench.bare()
    ours = Ours(tree(), remote, f"bench:{remote}")
    with server(bench) as relay, sampled(partial(disk_mb, ours.data), 0.1) as sizes:
        ours.publish()
        first_mb = relay.bytes_to_server / MB
        edit_and_push(ours)
    local = Ours(tree()).publish()
    edit_and_push(local)

    print(f"### A tracked binary of {TRACKED_MB} MB, edited {bench.options.bulk.edits} times\n")
    print("Each edit replaces 4 KB and is pushed. The store includes the copy of git history.\n")
    targets = Targets()
    targets.limit("Store, once upkeep has ended", disk_mb(ours.data), 100, "MB")
    targets.figure("Store, at its peak", f"{number(max(sizes))} MB")
    targets.limit("Sent over SSH", relay.bytes_to_server / MB, 100, "MB")
    targets.figure("Sent, by the first push alone", f"{number(first_mb)} MB")
    add_remote_sizes(targets, "Remote on this machine", local)
    add_remote_sizes(targets, "Remote over SSH", ours)
    targets.print()


def waits_for(bench: Bench, source: Path, files: int) -> dict[str, float]:
    """`source` turns up in a project that has been saved without it. It is moved back afterwards."""
    tree = new_tree(bench)
    ours = Ours(tree).publish()
    moved = source.rename(tree.root / source.name)
    tree.warm()

    def wait() -> float:
        sample = ours.hook(PRE, UNKNOWN)
        ours.hook(POST, UNKNOWN, is_new=False)
        return sample.ms

    waits = {"first time": wait(), "the next command": wait()}
    wait_for_copy(ours)
    settle()
    status = json.loads(ours.command("--json", "status").output)["bulk"]
    is_whole = status["files"] == files and status["saved_bytes"] == status["bytes"]
    require(is_whole, f"{source.name} was not saved as bulk data: {status}")
    waits["unchanged"] = max(wait() for _ in range(3))
    processes.end_all()
    moved.rename(source)
    bench.remove(ours.data)
    return waits


def hook_waits(bench: Bench) -> None:
    options, folder = bench.options, bench.folder("new")
    count, rounds = 3_000 if options.quick else 50_000, min(options.rounds, 3)
    write_noise(folder / NEW_FILE, options.bulk.big_mb)
    write_tiny_files(folder / NEW_FOLDER, count, ".txt")
    cases = {
        f"A new file of {options.bulk.big_mb:,} MB": partial(waits_for, bench, folder / NEW_FILE, 1),
        f"A new folder of {count:,} small files": partial(waits_for, bench, folder / NEW_FOLDER, count),
    }
    print(f"### The hook's wait before an unknown command\n\nThe longest of {rounds} rounds.")
    print('"Unchanged" is once the copy in the background has ended.\n')
    targets = Targets()
    for case, run in cases.items():
        found = [run() for _ in range(rounds)]
        for when in found[0]:
            targets.limit(f"{case}, {when}", max(waits[when] for waits in found), LONGEST_WAIT_MS, "ms")
    targets.print()


PARTS = {
    "large-database": large_database,
    "small-database": small_database,
    "tracked-binary": tracked_binary,
    "hook-waits": hook_waits,
}


def bulk(bench: Bench) -> None:
    print("## Databases and bulk data\n")
    for name in dict.fromkeys(bench.options.bulk.parts):
        note(f"  {name.replace('-', ' ')}")
        folder = bench.folder(name)
        PARTS[name](Bench(bench.options, folder))
        processes.end_all()
        bench.remove(folder)
