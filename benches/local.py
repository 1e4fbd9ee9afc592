"""The sections `large` and `small`: one hook at a time, beside the peers."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial

from harness import (
    FIRST_MB,
    ROOT,
    STEADY_MB,
    Bench,
    Sample,
    Targets,
    interleave,
    note,
    number,
    require,
    table,
)
from ours import NAME, POST, PRE, READ_ONLY, Ours
from peers import BEST, FRESH, PERSISTENT, BestGit, Floor, GitAdd, Peer, installed
from tree import Tree

FLOOR, FIRST = "`lstat` floor", "First snapshot"
UNCHANGED, ONE, HUNDRED = "Nothing changed", "1 file changed", "100 files changed"
STEADY = {UNCHANGED: 0, ONE: 1, HUNDRED: 100}

Results = dict[str, dict[str, Sample]]


def steady(tree: Tree, runs: Mapping[str, Callable[[], Sample]], slow: Collection[str]) -> Results:
    # Git reads a file again while it is within a second of its index.
    time.sleep(1.1)
    os.sync()
    results = {}
    for case, count in STEADY.items():
        note(f"  {case}")
        results[case] = interleave(tree.bench.options.rounds, runs, partial(tree.edit, count), slow=slow)
    return results


def print_results(results: Results) -> None:
    def cell(sample: Sample | None) -> str:
        return f"{number(sample.ms)} ({sample.mb:.0f})" if sample else ""

    rows = [[name, *(cell(case.get(name)) for case in results.values())] for name in results[UNCHANGED]]
    table(["ms (peak MB)", *results], rows)


def small(bench: Bench) -> None:
    tree = Tree.copy(bench, bench.options.tree("small"))
    print(f"## The small tree: {len(tree.paths):,} files\n")
    ours, (others, absent) = Ours(tree), installed(tree)
    peers: dict[str, Peer] = {
        BEST: BestGit(tree),
        PERSISTENT: GitAdd(tree, is_fresh=False),
        FRESH: GitAdd(tree, is_fresh=True),
        **others,
    }
    firsts = {NAME: Ours(tree).first} | {name: peer.first for name, peer in peers.items()}
    first = interleave(bench.options.few, firsts, warm_up=False)
    runs = {NAME: ours.publish().snapshot, FLOOR: Floor(tree).snapshot}
    results = steady(tree, runs | {name: peer.snapshot for name, peer in peers.items()}, ["restic", "doover"])
    print_results(results | {FIRST: first})

    targets = Targets()
    for case, found in results.items():
        ms, fastest = min((found[name].ms, name) for name in peers)
        targets.ratio(case, found[NAME].ms, f"the fastest peer, {fastest}", ms, 1)
    targets.print()
    if absent:
        print(f"Not on PATH, so not measured: {', '.join(absent)}.\n")


def read_only(ours: Ours, targets: Targets) -> None:
    bench, plugin = ours.bench, ours.bench.folder("plugin")
    shutil.copytree(ROOT / "hooks", plugin / "hooks")
    (plugin / "bin").mkdir()
    (plugin / "bin/claude-backup").symlink_to(ours.binary)
    # An edit that any snapshot would pick up.
    before = ours.newest("files")
    ours.tree.edit()
    runs: dict[str, Callable[[], Sample]] = {
        "git": partial(bench.time, "git", "--version"),
        "pre": partial(ours.hook, PRE, READ_ONLY),
        "parsed": partial(ours.hook, PRE, "grep -rn 'a b' src/*.c 2>/dev/null | head"),
        "script": partial(ours.hook, PRE, READ_ONLY, plugin),
        "post": partial(ours.hook, POST, READ_ONLY),
    }
    found = interleave(bench.options.rounds * 10, runs)
    require(ours.newest("files") == before, "a read-only command took a snapshot")
    targets.ratio("Read-only command", found["pre"].ms, "`git --version`", found["git"].ms, 1.5)
    case = "Read-only command with quotes, globs and redirects"
    targets.ratio(case, found["parsed"].ms, "`git --version`", found["git"].ms, 1.5)
    targets.limit("What `hooks/run.sh` adds", found["script"].ms - found["pre"].ms, 2, "ms")
    targets.ratio("After a read-only command", found["post"].ms, "`git --version`", found["git"].ms, None)


def after_git(ours: Ours) -> dict[str, Sample]:
    tree = ours.tree

    def prepare() -> None:
        tree.edit()
        ours.snapshot()

    def after(*words: str) -> Sample:
        before = ours.newest("git")
        tree.git(*words)
        sample = ours.snapshot()
        require(ours.newest("git") != before, f"the snapshot missed `git {words[0]}`")
        return sample

    runs: dict[str, Callable[[], Sample]] = {
        UNCHANGED: ours.snapshot,
        "add": lambda: after("add", tree.last_edited),
        "commit": partial(after, "commit", "-qm", "edit"),
    }
    return interleave(tree.bench.options.rounds, runs, prepare, rotate=False)


def restore(ours: Ours) -> dict[str, Sample]:
    tree, bench = ours.tree, ours.bench
    tree.git("commit", "-qam", "edits")
    ours.snapshot()

    def run(is_ours: bool) -> Sample:
        folder, index = bench.folder("restored"), bench.folder("index") / "index"
        env = {"GIT_DIR": tree.root / ".git", "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index}
        tree.warm(ours.store if is_ours else tree.root / ".git")
        if is_ours:
            sample = ours.command("restore", "-q", "latest", "--into", folder)
        else:
            sample = bench.time("git", "checkout", "-qf", "HEAD", cwd=folder, env=env)
        tree.check_folder(folder)
        bench.remove(folder)
        return sample

    return interleave(
        bench.options.few, {NAME: partial(run, True), "git": partial(run, False)}, warm_up=False
    )


def first_without_packs(tree: Tree) -> Sample:
    """The worst case, in which the project has no compressed content to lend."""
    packs, aside = tree.root / ".git/objects/pack", tree.bench.folder("aside") / "pack"
    packs.rename(aside)
    try:
        # With the packs gone, the one committed key would count as uncommitted, and be held back.
        ours = Ours(tree)
        ours.configure(tree.bench.options.watcher, secrets="push")
        return ours.first()
    finally:
        aside.rename(packs)


def large(bench: Bench) -> None:
    tree, targets = Tree.copy(bench, bench.options.tree("large")), Targets()
    print(f"## The large tree: {len(tree.paths):,} files\n")
    best, persistent, fresh = BestGit(tree), GitAdd(tree, is_fresh=False), GitAdd(tree, is_fresh=True)
    note(f"  {FIRST}")
    unpacked = first_without_packs(tree)
    first = interleave(
        bench.options.few, {NAME: Ours(tree).first, PERSISTENT: persistent.first}, warm_up=False
    )
    # doover would copy the whole tree for each round.
    others = installed(tree, without="doover")[0]
    first |= {BEST: best.first()} | {name: peer.first() for name, peer in others.items()}
    fresh.start_from(persistent)
    note("  First push")
    ours = Ours(tree).publish()
    runs = {NAME: ours.snapshot, FLOOR: Floor(tree).snapshot, BEST: best.snapshot}
    runs |= {PERSISTENT: persistent.snapshot, FRESH: fresh.snapshot}
    results = steady(tree, runs | {name: peer.snapshot for name, peer in others.items()}, [FRESH, "restic"])
    print_results(results | {FIRST: first})

    note("  Destructive and read-only commands, git's own, and restoring")
    runs = {NAME: ours.destructive, BEST: partial(best.snapshot_and_push, best.clone())}
    pushed = interleave(bench.options.rounds, runs, tree.edit)
    read_only(ours, targets)
    for case, against, limit in (UNCHANGED, FLOOR, 1.3), (ONE, BEST, 0.6), (HUNDRED, BEST, 0.45):
        targets.ratio(case, results[case][NAME].ms, against, results[case][against].ms, limit)
    targets.ratio(FIRST, first[NAME].ms, "`git add -A`", first[PERSISTENT].ms, 0.2)
    targets.ratio(f"{FIRST} with nothing packed", unpacked.ms, "`git add -A`", first[PERSISTENT].ms, None)
    case = "Destructive command, 1 file changed, local remote"
    targets.ratio(case, pushed[NAME].ms, f"{BEST} and `git push`", pushed[BEST].ms, 0.8)
    git = after_git(ours)
    for word in "add", "commit":
        targets.ratio(f"Just after `git {word}`", git[word].ms, "nothing changed", git[UNCHANGED].ms, 2)
    restored = restore(ours)
    targets.ratio("Restoring the whole tree", restored[NAME].ms, "`git checkout`", restored["git"].ms, 1)
    peak = max(found[NAME].mb for found in [*results.values(), pushed])
    targets.limit("Peak memory, steady state", peak, STEADY_MB, "MB")
    targets.limit("Peak memory, just after git", max(git["add"].mb, git["commit"].mb), STEADY_MB, "MB")
    targets.limit("Peak memory, first snapshot", first[NAME].mb, FIRST_MB, "MB")
    targets.print()
