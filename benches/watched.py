"""The sections `watched` and `huge`: hooks that do without a scan."""

import os
import time
from collections.abc import Callable, Mapping

import processes
from harness import Bench, Sample, Targets, interleave, note
from local import FLOOR, ONE, UNCHANGED
from ours import NAME, POST, PRE, Ours
from peers import Floor, WatchedGit
from tree import Tree

WATCHED_GIT = "git with its monitor"
EDITS = {PRE: "Before an edit, watcher off", POST: "After an edit, watcher off"}


def with_watcher(ours: Ours) -> Ours:
    """The first hook starts the watcher, and the next one takes a token from it."""
    for _ in range(3):
        ours.snapshot()
    return ours


def edit_hooks(ours: Ours) -> Mapping[str, Callable[[], Sample]]:
    """Two runs that have to come in this order."""
    samples: dict[str, Sample] = {}

    def before() -> Sample:
        samples.update(ours.edit())
        return samples[PRE]

    return {EDITS[PRE]: before, EDITS[POST]: lambda: samples[POST]}


def watched(bench: Bench) -> None:
    options, targets = bench.options, Targets()
    tree = Tree.copy(bench, options.tree("large"))
    print(f"## Without a scan, on the large tree: {len(tree.paths):,} files\n")
    floor = Floor(tree)
    runs = {NAME: with_watcher(Ours(tree, watcher="on").publish()).snapshot, FLOOR: floor.snapshot}
    if options.monitor_git:
        runs[WATCHED_GIT] = WatchedGit(tree, options.monitor_git).snapshot
    time.sleep(1.1)
    os.sync()
    for case, before, limits in (UNCHANGED, lambda: None, (0.1, 0.5)), (ONE, tree.edit, (0.2, 0.25)):
        note(f"  {case}")
        found = interleave(options.rounds, runs, before)
        for against, limit in zip((FLOOR, WATCHED_GIT), limits, strict=True):
            if against in found:
                targets.ratio(case, found[NAME].ms, against, found[against].ms, limit)
    processes.end_all()

    note("  Edits")
    hooks = edit_hooks(Ours(tree, watcher="off").publish())
    found = interleave(options.rounds, {**hooks, FLOOR: floor.snapshot}, rotate=False)
    for case in hooks:
        targets.ratio(case, found[case].ms, FLOOR, found[FLOOR].ms, 0.15)
    targets.print()
    if not options.monitor_git:
        print("Without `--monitor-git`, git's monitor is not measured.\n")


def huge(bench: Bench) -> None:
    options, targets = bench.options, Targets()
    large = Tree.copy(bench, options.tree("large"))
    trees = {"large": large, "huge": Tree.generate(bench, len(large.paths) * 10)}
    print(f"## Without a scan, on {len(trees['huge'].paths):,} tiny files\n")
    note("  First snapshots and pushes")
    pair = {name: with_watcher(Ours(tree, watcher="on").publish()) for name, tree in trees.items()}
    os.sync()

    def edit_both() -> None:
        for tree in trees.values():
            tree.edit()

    for case, before in (UNCHANGED, lambda: None), (ONE, edit_both):
        note(f"  {case}")
        found = interleave(options.rounds, {name: ours.snapshot for name, ours in pair.items()}, before)
        targets.ratio(case, found["huge"].ms, "the large tree", found["large"].ms, 1.5)

    note("  Edits")
    processes.end_all()
    runs: dict[str, Callable[[], Sample]] = {}
    for name, ours in pair.items():
        ours.configure("off")
        runs |= {f"{name} {case}": run for case, run in edit_hooks(ours).items()}
    found = interleave(options.rounds, runs, rotate=False)
    for case in EDITS.values():
        targets.ratio(case, found[f"huge {case}"].ms, "the large tree", found[f"large {case}"].ms, 1.5)
    targets.print()
