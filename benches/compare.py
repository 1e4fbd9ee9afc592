"""With `--against`: the small and large tree's rows for two builds, taking turns on one tree."""

from collections.abc import Callable
from functools import partial

from harness import Bench, Sample, Targets, interleave, note
from local import FIRST, STEADY
from ours import POST, PRE, READ_ONLY, Ours
from tree import Tree

SLOWEST = 1.1


def restore(ours: Ours) -> Sample:
    folder = ours.bench.folder("restored")
    ours.tree.warm(ours.store)
    sample = ours.command("restore", "-q", "latest", "--into", folder)
    ours.tree.check_folder(folder)
    ours.bench.remove(folder)
    return sample


def compare(name: str, bench: Bench) -> None:
    options = bench.options
    assert options.against
    tree = Tree.copy(bench, options.tree(name))
    print(f"## The {name} tree: {len(tree.paths):,} files, against the other build\n")
    builds = {"this": Ours(tree), "other": Ours(tree, watcher="auto")}
    builds["other"].binary = options.against
    targets = Targets()

    def row(
        case: str, run: Callable[[Ours], Sample], rounds: int, before: Callable[[], object] = lambda: None
    ) -> None:
        note(f"  {case}")
        runs = {build: partial(run, ours) for build, ours in builds.items()}
        found = interleave(rounds, runs, before, warm_up=rounds > options.few)
        targets.ratio(case, found["this"].ms, "the other", found["other"].ms, SLOWEST)

    def edit_and(*words: str) -> None:
        tree.edit()
        tree.git(*words)

    row(FIRST, Ours.first, options.few)
    for ours in builds.values():
        ours.publish()
    for event, case in (PRE, "Read-only command"), (POST, "After a read-only command"):
        row(case, partial(Ours.hook, event=event, command=READ_ONLY), options.rounds * 10)
    for case, count in STEADY.items():
        row(case, Ours.snapshot, options.rounds, partial(tree.edit, count))
    row("Destructive command, 1 file changed", Ours.destructive, options.rounds, tree.edit)
    row("Just after `git add`", Ours.snapshot, options.rounds, partial(edit_and, "add", "-u"))
    row("Just after `git commit`", Ours.snapshot, options.rounds, partial(edit_and, "commit", "-qam", "edit"))
    row("Restoring the whole tree", restore, options.few)
    targets.print()
