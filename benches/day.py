"""The sections `push`, `day` and `idle`: the first push, a working day's waiting, and the background."""

import random
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import processes
from harness import Bench, Sample, Targets, interleave, note, require
from ours import NAME, POST, PRE, READ_ONLY, UNKNOWN, Ours
from peers import BEST, BestGit
from tree import Tree

# Of every hundred tool calls. It is a guess at an agent's day, and no recording.
MIX = {
    "edit": 30,
    "read-only": 26,
    "unknown, no change": 28,
    "unknown, 3 files": 10,
    "git commit": 2,
    "destructive": 4,
}
CALLS_PER_TURN = 10


def push(bench: Bench) -> None:
    tree, targets = Tree.copy(bench, bench.options.tree("large")), Targets()
    print(f"## The first push of the large tree: {len(tree.paths):,} files\n")
    best = BestGit(tree)
    best.first()

    def our_push() -> Sample:
        ours = Ours(tree)
        ours.command("save", "--no-push")
        processes.settle()
        tree.warm(ours.data)
        sample = ours.command("push")
        tree.check("our push", ours.remote, f"backup/{tree.root.name}^{{tree}}")
        processes.settle()
        bench.remove(ours.data, ours.remote)
        return sample

    def gits_push() -> Sample:
        tree.warm(best.dir)
        return best.push(bench.bare())

    found = interleave(bench.options.few, {NAME: our_push, BEST: gits_push}, warm_up=False)
    targets.ratio("Files and git history, local remote", found[NAME].ms, "`git push`", found[BEST].ms, 0.5)
    targets.print()


def tool_call(tree: Tree, kind: str) -> tuple[str | Path, Callable[[], object]]:
    """What the hooks are told, and what happens between them. Nothing is really deleted."""
    path = tree.any_source()
    calls: dict[str, tuple[str | Path, Callable[[], object]]] = {
        "edit": (tree.root / path, partial(tree.append, path)),
        "read-only": (READ_ONLY, lambda: None),
        "unknown, no change": (UNKNOWN, lambda: None),
        "unknown, 3 files": (UNKNOWN, partial(tree.edit, 3)),
        "git commit": ("git commit -am work", partial(tree.git, "commit", "--allow-empty", "-qam", "work")),
        "destructive": (f"rm {path}", lambda: None),
    }
    return calls[kind]


def day(bench: Bench) -> None:
    options, targets = bench.options, Targets()
    kinds = list(Counter(MIX).elements()) * (1 if options.quick else 5)
    print(f"## A working day of {len(kinds)} tool calls on the large tree\n")
    if not options.released:
        print("Without `--released`, this is not measured.\n")
        return
    tree = Tree.copy(bench, options.tree("large"))
    ours, released = Ours(tree, watcher="auto"), Ours(tree, watcher="auto")
    released.binary = options.released
    waits: dict[Ours, dict[str, float]] = {build.publish(): {} for build in (ours, released)}

    def hooks(kind: str, event: str, command: str | Path) -> None:
        for build, wait in waits.items():
            wait[kind] = wait.get(kind, 0) + build.hook(event, command, is_new=event != POST).ms

    random.Random(1).shuffle(kinds)
    for number, kind in enumerate(kinds, start=1):
        command, act = tool_call(tree, kind)
        hooks(kind, PRE, command)
        act()
        hooks(kind, POST, command)
        if number % CALLS_PER_TURN == 0:
            hooks("end of turn", "Stop", "")
            ours.check()
    released.check()
    for kind in *MIX, "end of turn":
        targets.ratio(kind.capitalize(), waits[ours][kind], "the first release", waits[released][kind], None)
    total, theirs = (sum(wait.values()) for wait in waits.values())
    targets.ratio("Total wait", total, "the first release", theirs, 0.15)
    targets.print()


def idle(bench: Bench) -> None:
    (count, seconds), targets = (5, 2) if bench.options.quick else (200, 60), Targets()
    print(f"## {count} idle projects, each with a push that waits for the throttle\n")
    for _ in range(count):
        ours = Ours(Tree.generate(bench, 20), watcher="auto")
        ours.command("push")
        ours.tree.edit()
        ours.hook(POST, UNKNOWN)
    note("  Waiting")
    time.sleep(3)
    workers = processes.workers()
    require(len(workers) == count, f"{len(workers)} processes wait, not {count}")
    before = sum(map(processes.cpu_seconds, workers))
    time.sleep(seconds)
    used = sum(map(processes.cpu_seconds, workers)) - before
    targets.limit(f"Share of one core, over {seconds} s", 100 * used / seconds, 1, "%")
    targets.limit(
        "Memory, with shared pages counted once", sum(map(processes.proportional_mb, workers)), 100, "MB"
    )
    targets.print()
