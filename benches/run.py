#!/usr/bin/env python3
"""Times claude-backup beside its peers and its targets, and prints Markdown. Needs Linux and rustc.

Every command runs on copies, in a throwaway home under $TMPDIR (about 12 GB). A missed target is only
reported; a wrong snapshot or a failed command ends that section, and the exit code is then 1.
"""

import argparse
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import processes
from bulk import PARTS, bulk
from compare import compare
from day import day, idle, push
from harness import HERE, MB, ROOT, Bench, BulkOptions, Options, Wrong, note
from local import large, small
from many import log, many
from network import network
from privacy import privacy
from scale import scale
from watched import huge, watched

# Each with the trees that it needs.
SECTIONS = {
    "watched": (watched, ["large"]),
    "huge": (huge, ["large"]),
    "day": (day, ["large"]),
    "idle": (idle, []),
    "push": (push, ["large"]),
    "large": (large, ["large"]),
    "small": (small, ["small"]),
    "scale": (scale, ["small", "large"]),
    "network": (network, ["small"]),
    "many": (many, ["small", "medium"]),
    "log": (log, ["small"]),
    "privacy": (privacy, ["small", "large"]),
    "bulk": (bulk, []),
}
# The options of the section `bulk`: the default, that with --quick, and the meaning.
BULK_COUNTS = {
    "big-mb": (1024, 100, "the size of the large database, and of the new file"),
    "row-changes": (100, 2, "one-row changes to the large database"),
    "commands": (200, 5, "commands that change the small database"),
    "edits": (30, 2, "edits of the tracked binary"),
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "claude-backup-bench"
    parser.add_argument("--trees", type=Path, default=cache, metavar="DIR", help="built there if absent")
    parser.add_argument("--binary", type=Path, metavar="PATH", help="default: a build with the dist profile")
    parser.add_argument("--against", type=Path, metavar="PATH", help="only compare with this other build")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="these sections")
    parser.add_argument(
        "--projects", nargs="+", type=Path, default=[], help="more trees to search for held files"
    )
    parser.add_argument("--monitor-git", type=Path, metavar="PATH", help="a git that has a monitor on Linux")
    parser.add_argument(
        "--released", type=Path, metavar="PATH", help="the first release, for the section day"
    )
    parser.add_argument(
        "--watcher", choices=["off", "auto", "on"], default="off", help="for the sections from large on"
    )
    parser.add_argument("--rounds", type=int, metavar="N", help="default: 11, or 2 with --quick")
    parser.add_argument("--quick", action="store_true", help="the small tree and small counts, as a trial")
    group = parser.add_argument_group("the section bulk")
    group.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="these parts of it")
    for name, (full, quick, meaning) in BULK_COUNTS.items():
        group.add_argument(
            f"--{name}", type=int, metavar="N", help=f"{meaning}: {full}, or {quick} with --quick"
        )
    args = parser.parse_args()
    for name, (full, quick, _) in BULK_COUNTS.items():
        field = name.replace("-", "_")
        if getattr(args, field) is None:
            setattr(args, field, quick if args.quick else full)
        elif getattr(args, field) < 1:
            parser.error(f"--{name} must be at least 1")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program in args.binary, args.against, args.monitor_git, args.released:
        if program and not os.access(program, os.X_OK):
            parser.error(f"{program} is not a program")
    if args.against:
        args.only = [name for name in args.only if name in ("large", "small")]
        if not args.only:
            parser.error("--against compares the sections large and small")
    return args


def build_binary() -> Path:
    words = ["cargo", "build", "--profile=dist", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(words, cwd=ROOT).splitlines())
    programs = (Path(one["executable"]) for one in messages if one.get("executable"))
    return next(program for program in programs if program.name == "claude-backup")


def build_trees(needed: set[Path], folder: Path) -> None:
    if all(tree.is_dir() for tree in needed):
        return
    note(f"Building the trees in {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as fresh:
        subprocess.run(["bash", str(HERE / "make-trees.sh"), fresh], stdout=sys.stderr, check=True)
        for tree in Path(fresh).iterdir():
            if not (folder / tree.name).exists():
                tree.rename(folder / tree.name)


def describe(bench: Bench) -> None:
    options, lines = bench.options, Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    disk = bench.run("df", "--output=fstype", ".").split()[-1]
    programs = [("git", "--version"), ("jj", "--version"), ("restic", "version"), ("doover", "--version")]
    versions = [bench.run(*words).split(" compiled")[0] for words in programs if shutil.which(words[0])]
    size = options.binary.stat().st_size / MB
    print(f"# {bench.run(options.binary, '--version')} ({size:.1f} MB)\n")
    print(f"{len(os.sched_getaffinity(0))} cores of {cpu}, Linux {platform.release()}, {disk}, warm cache.")
    print(f"{', '.join(versions)}.")
    print(f"Medians of {options.rounds} interleaved rounds; at most 3 for slow peers, and {options.few} for")
    print("first snapshots and whole restores. Memory is the highest peak of any round, mapped files")
    print("included and detached workers not.\n")
    if options.quick:
        print("**A trial with `--quick`: these figures say nothing about the targets.**\n")


def main() -> int:
    args, failed = arguments(), []
    binary = args.binary.resolve() if args.binary else build_binary()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
        scratch = Path(temporary).resolve()
        rounds = args.rounds or (2 if args.quick else 11)
        others = args.against, args.monitor_git, args.released
        against, monitor_git, released = (program and program.resolve() for program in others)
        projects = [project.resolve() for project in args.projects]
        counts = BulkOptions(args.parts, args.big_mb, args.row_changes, args.commands, args.edits)
        options = Options(
            binary,
            args.trees.resolve(),
            scratch,
            rounds,
            args.quick,
            against,
            projects,
            counts,
            args.watcher,
            monitor_git,
            released,
        )
        build_trees({options.tree(name) for only in args.only for name in SECTIONS[only][1]}, options.trees)
        for source in (HERE / "probes").glob("*.rs"):
            subprocess.run(["rustc", "-O", "--edition=2024", "--out-dir", temporary, str(source)], check=True)
        processes.adopt_orphans()
        describe(Bench(options, scratch))
        for name in dict.fromkeys(args.only):
            note(name)
            started = time.monotonic()
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                try:
                    section = partial(compare, name) if against else SECTIONS[name][0]
                    section(Bench(options, Path(folder)))
                except Wrong as error:
                    print(f"**The section `{name}` failed:** {error}\n")
                    failed.append(name)
                finally:
                    processes.end_all()
            note(f"{name} took {time.monotonic() - started:.0f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
