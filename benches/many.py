"""The sections `many` and `log`: projects with a long history of snapshots or actions, one edit each."""

import json
import shlex
from functools import partial
from pathlib import Path

import processes
from harness import Bench, Sample, Targets, interleave, note, require
from ours import POST, PRE, UNKNOWN, Ours
from tree import Tree


def grow(bench: Bench, name: str, count: int) -> Ours:
    """The worker does its upkeep meanwhile, as it would in use."""
    ours = Ours(Tree.copy(bench, bench.options.tree(name))).publish()
    for taken in range(2, count + 1):
        ours.tree.edit()
        ours.hook(POST, UNKNOWN)
        if taken % 1000 == 0 or taken == count:
            note(f"  {taken:,} snapshots of the {name} tree")
            ours.check()
            ours.publish()
    return ours


def edited(ours: Ours) -> Sample:
    ours.tree.edit()
    return ours.snapshot()


def looking(bench: Bench, count: int, targets: Targets) -> None:
    ours = grow(bench, "medium", count)
    tree, path = ours.tree, ours.tree.last_edited
    original = bench.run("git", "rev-parse", f"HEAD:{path}", cwd=tree.root)

    def listing() -> Sample:
        sample = ours.command("list", "--json")
        require(len(json.loads(sample.output)) == count, f"`list` does not show {count} snapshots")
        return sample

    def find() -> Sample:
        sample = ours.command("find", Path(path).name, "--json")
        versions = [one for one in json.loads(sample.output) if one["path"] == path]
        require(len(versions) >= 2, f"`find` does not show both the old and the new {path}")
        return sample

    def restore() -> Sample:
        tree.append(path)
        ours.snapshot()
        sample = ours.command("restore", "1", path)
        require(tree.git("hash-object", path) == original, f"`restore` did not bring back {path}")
        tree.changed(path)
        processes.settle()
        return sample

    rounds = bench.options.rounds
    found = interleave(rounds, {"list": listing, "find": find})
    found |= interleave(rounds, {"snapshot": partial(edited, ours), "restore": restore})
    targets.limit("Medium tree: `list`, all of them", found["list"].ms, 1000, "ms")
    targets.limit("Medium tree: `find` by name", found["find"].ms, 1000, "ms")
    case = "Medium tree: restoring one file"
    targets.ratio(case, found["restore"].ms, "one snapshot", found["snapshot"].ms, 1.5)
    processes.end(processes.workers())


def ageing(bench: Bench, count: int, targets: Targets) -> None:
    def size(folder: Path) -> float:
        return int(bench.run("du", "-sk", folder).split()[0]) / 1024

    old, young = grow(bench, "small", count), grow(bench, "small", 9)
    repacked = bench.folder("repacked") / "store"
    bench.run("cp", "-a", old.store, repacked)
    bench.run("git", "--git-dir", repacked, "repack", "-adq")
    for case, part, limit in ("store after upkeep", ".", 2), ("its objects alone", "objects", None):
        ours, theirs = size(old.store / part), size(repacked / part)
        targets.ratio(f"Small tree: {case}", ours, "`git repack -ad`", theirs, limit, "MB")
    found = interleave(bench.options.rounds, {"old": partial(edited, old), "young": partial(edited, young)})
    targets.ratio("Small tree: hook, 1 file changed", found["old"].ms, "at the tenth", found["young"].ms, 1.2)
    targets.ratio(
        "Small tree: its peak memory", found["old"].mb, "at the tenth", found["young"].mb, None, "MB"
    )


def logging(bench: Bench, count: int, targets: Targets) -> None:
    """Every other action has effects that are not known, and the user edits a file before every tenth."""
    ours = Ours(Tree.copy(bench, bench.options.tree("small"))).publish()
    for number in range(count):
        if number % 10 == 0:
            ours.tree.edit()
        path = ours.tree.last_edited
        command = UNKNOWN if number % 2 else f"echo more >> {shlex.quote(path)}"
        ours.hook(PRE, command)
        if number % 2:
            ours.tree.edit()
        else:
            ours.tree.append(path)
        ours.hook(POST, command, is_new=False)
    ours.publish()

    def log() -> Sample:
        sample = ours.command("log", "--json")
        changed = [one for one in json.loads(sample.output) if one["changed"] or one["others"]]
        require(len(changed) == count, f"`log` shows {len(changed)} actions with a change, not {count}")
        return sample

    found = interleave(bench.options.rounds, {"log": log})
    targets.limit(f"Small tree: `log` of {count:,} actions", found["log"].ms, 500, "ms")
    processes.end(processes.workers())


def log(bench: Bench) -> None:
    count, targets = 30 if bench.options.quick else 3000, Targets()
    print(f"## {count:,} actions\n")
    logging(bench, count, targets)
    targets.print()


def many(bench: Bench) -> None:
    count, targets = 50 if bench.options.quick else 10_000, Targets()
    print(f"## {count:,} snapshots\n")
    looking(bench, count, targets)
    ageing(bench, count, targets)
    targets.print()
