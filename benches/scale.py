"""The section `scale`: each extreme project beside an ordinary one of the same kind."""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from harness import FIRST_MB, MB, STEADY_MB, Bench, Sample, Targets, interleave, note, require
from local import FIRST, ONE, UNCHANGED, Results
from ours import Ours
from tree import Tree, commit_all, write_tiny_files

# Where nothing should grow at all, this much is put down to noise.
FLAT = 1.25
# Not `.bin`, which the tree ignores.
BIG_FILE = "data.raw"


def compare(
    base: Tree, extreme: Tree, firsts: int, check: Callable[[Ours], None] = lambda _: None
) -> Results:
    """`firsts` is the most rounds that the first snapshots get."""

    def edited(ours: Ours) -> Sample:
        ours.tree.edit()
        return ours.snapshot()

    pair, rounds = {"base": Ours(base), "extreme": Ours(extreme)}, base.bench.options.rounds
    time.sleep(0.1)
    runs = {name: ours.first for name, ours in pair.items()}
    results = {FIRST: interleave(min(firsts, rounds), runs, warm_up=False)}
    with ExitStack() as stack:
        for ours in pair.values():
            stack.enter_context(ours.as_if_throttled())
        results[UNCHANGED] = interleave(rounds, {name: ours.snapshot for name, ours in pair.items()})
        results[ONE] = interleave(rounds, {name: partial(edited, ours) for name, ours in pair.items()})
        for ours in pair.values():
            check(ours)
            ours.bench.remove(ours.tree.root, ours.data)
    return results


def report(title: str, against: str, results: Results, first: float, steady: float, memory: float) -> Targets:
    """The last three are how much the first snapshot's time, the others' and the memory may grow."""
    print(f"### {title}\n")
    targets = Targets()
    for case, found in results.items():
        ours, base = found["extreme"], found["base"]
        targets.ratio(case, ours.ms, against, base.ms, first if case == FIRST else steady)
        targets.ratio(f"{case}, peak memory", ours.mb, against, base.mb, memory, "MB")
    return targets


def ignored(bench: Bench) -> None:
    count = 2_000 if bench.options.quick else 200_000
    base, extreme = (Tree.copy(bench, bench.options.tree("small")) for _ in range(2))
    (extreme.root / ".git/info").mkdir(exist_ok=True)
    (extreme.root / ".git/info/exclude").write_text("node_modules/\n")
    write_tiny_files(extreme.root / "node_modules", count, ".js")
    title = f"The small tree with {count:,} ignored files in `node_modules`"
    report(title, "without them", compare(base, extreme, 7), FLAT, FLAT, FLAT).print()


def with_big_file(bench: Bench, megabytes: int) -> Tree:
    root, noise = Tree.copy(bench, bench.options.tree("small")).root, random.Random(megabytes)
    with (root / BIG_FILE).open("wb") as file:
        for _ in range(megabytes):
            file.write(noise.randbytes(MB))
    commit_all(bench, root)
    tree = Tree(bench, root)
    if megabytes > 100:
        # Hosts refuse it, so it is local-only.
        tree.leave_out(BIG_FILE)
    return tree


def big_file(bench: Bench) -> None:
    def check(ours: Ours) -> None:
        script = f'"$0" show latest {BIG_FILE} | git hash-object --stdin'
        saved = bench.run("sh", "-c", script, ours.binary, cwd=ours.tree.root, env=ours.env)
        require(saved == ours.tree.git("rev-parse", f"HEAD:{BIG_FILE}"), f"{BIG_FILE} was not saved")

    base, extreme = (16, 101) if bench.options.quick else (128, 1024)
    results = compare(with_big_file(bench, base), with_big_file(bench, extreme), 3, check)
    title = f"The small tree with a tracked file of {extreme:,} MB"
    targets = report(title, f"one of {base} MB", results, extreme / base, FLAT, FLAT)
    targets.limit("Peak memory, steady state", results[ONE]["extreme"].mb, STEADY_MB, "MB")
    targets.limit("Peak memory, first snapshot", results[FIRST]["extreme"].mb, FIRST_MB, "MB")
    targets.print()


def many_files(bench: Bench) -> None:
    count = len(bench.run("git", "ls-files", cwd=bench.options.tree("large")).splitlines())
    results = compare(Tree.generate(bench, count), Tree.generate(bench, count * 10), 1)
    report(f"{count * 10:,} tiny files", f"{count:,} files", results, 10, 10, 10).print()


def scale(bench: Bench) -> None:
    print(f"## Scale\n\nWhere nothing should grow, the target is {FLAT}, to allow for noise.")
    print("First snapshots get at most 7, 3 and 1 rounds, in the order of the tables.\n")
    for part in ignored, big_file, many_files:
        note(f"  {part.__name__.replace('_', ' ')}")
        part(bench)
