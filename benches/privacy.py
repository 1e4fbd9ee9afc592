"""What holding back credentials and `encrypt_all` cost, and which files are held."""

import json
from functools import partial
from pathlib import Path

import processes
from harness import Bench, Sample, Targets, interleave, note, require, table
from local import FIRST
from ours import POST, PRE, Ours
from tree import Tree

EDIT_KB = 8


def configure(ours: Ours, **changes: object) -> Ours:
    path = Path(ours.env["CLAUDE_BACKUP_CONFIG"])
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return ours


def remote_kb(ours: Ours) -> float:
    git = ["git", "--git-dir", str(ours.remote)]
    sizes = ours.bench.run(*git, "cat-file", "--batch-all-objects", "--batch-check=%(objectsize)")
    return sum(map(int, sizes.split())) / 1024


def destructive(ours: Ours) -> Sample:
    """The remote may be unreadable here, so it has only to have moved."""
    tips = partial(ours.bench.run, "git", "--git-dir", ours.remote, "for-each-ref")
    command, before = f"rm {ours.tree.last_edited}", tips()
    sample = ours.hook(PRE, command)
    require("permissionDecision" not in sample.output and tips() != before, "the hook did not push")
    ours.hook(POST, command, is_new=False)
    processes.settle()
    return sample


def costs(name: str, bench: Bench, targets: Targets) -> None:
    note(f"  {name}")
    options = bench.options
    tree = Tree.copy(bench, options.tree(name))
    holding, pushing = Ours(tree), configure(Ours(tree), secrets="push")
    rounds = options.rounds if name == "small" else options.few
    first = interleave(rounds, {"hold": holding.first, "push": pushing.first}, warm_up=False)
    targets.ratio(f"{FIRST}, {name} tree", first["hold"].ms, '`secrets: "push"`', first["push"].ms, 1.15)

    clear, sealed = Ours(tree).publish(), Ours(tree)
    sealed.command("init", "--encrypt")
    processes.settle()
    runs = {"clear": partial(destructive, clear), "sealed": partial(destructive, sealed)}
    found = interleave(options.rounds, runs, tree.edit)
    case = f"Destructive command under `encrypt_all`, {name} tree"
    targets.ratio(case, found["sealed"].ms, "in the clear", found["clear"].ms, 1.2)

    before = remote_kb(sealed)
    tree.edit()
    destructive(sealed)
    targets.limit(f"What its one-line edit adds, {name} tree", remote_kb(sealed) - before, EDIT_KB, "KB")


def held_in(source: Path, bench: Bench) -> list[str]:
    """With nothing committed, which is the worst case."""
    folder = bench.folder("held")
    root, settings = folder / "project", folder / "settings.json"
    bench.run("cp", "-a", source, root)
    bench.remove(root / ".git")
    settings.write_text(json.dumps({"remote_url": str(bench.bare())}))
    env = {"CLAUDE_BACKUP_HOME": folder / "data", "CLAUDE_BACKUP_CONFIG": settings}
    run = partial(bench.run, bench.options.binary, "--json", cwd=root, env=env)
    files = json.loads(run("save", "--no-push"))["files"]
    held = [one["path"] for one in json.loads(run("status"))["local_only"] if "credential" in one["reason"]]
    processes.end_all()
    bench.remove(folder)
    return [source.name, f"{files:,}", str(len(held)), ", ".join(f"`{path}`" for path in held)]


def privacy(bench: Bench) -> None:
    print("## Privacy\n")
    options, targets = bench.options, Targets()
    for name in "small", "large":
        costs(name, bench, targets)
    targets.print()
    sources = [options.tree("small"), options.tree("large"), *options.projects]
    table(["Tree", "Files", "Held", "Which"], [held_in(source, bench) for source in dict.fromkeys(sources)])
