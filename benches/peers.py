"""The other ways to take a snapshot. `first` starts from nothing; each run is checked."""

import shutil
import time
from pathlib import Path
from typing import Protocol

from harness import HERE, Sample, Word, require
from ours import POST, PRE, payload
from tree import Tree

BEST, PERSISTENT, FRESH = "best git recipe", "`git add -A`, persistent index", "`git add -A`, fresh index"


class Peer(Protocol):
    def first(self) -> Sample: ...

    def snapshot(self) -> Sample: ...


class Floor:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.list = tree, tree.bench.folder("floor") / "paths"
        self.list.write_text("\0".join(tree.paths))

    def snapshot(self) -> Sample:
        bench = self.tree.bench
        sample = bench.time(bench.options.probes / "floor", self.list, cwd=self.tree.root)
        require(int(sample.output) == len(self.tree.paths), "the floor missed some files")
        return sample


class BestGit:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.bench, self.dir = tree, tree.bench, tree.bench.folder("best") / "git"
        self.env: dict[str, Word] = {}

    def first(self) -> Sample:
        self.bench.remove(self.dir)
        self.tree.warm()
        return self.snapshot()

    def snapshot(self) -> Sample:
        sample = self.bench.time("sh", HERE / "best-git.sh", self.tree.root, self.dir, env=self.env)
        self.tree.check(BEST, self.dir, "HEAD^{tree}")
        return sample

    def clone(self) -> Path:
        """A remote that is up to date."""
        remote = self.bench.folder("remote")
        self.bench.run("git", "clone", "-q", "--bare", self.dir, remote)
        return remote

    def push(self, remote: Path, url: str = "") -> Sample:
        sample = self.bench.time("git", "--git-dir", self.dir, "push", "-q", url or remote, "main")
        self.tree.check("git push", remote, "main^{tree}")
        return sample

    def snapshot_and_push(self, remote: Path) -> Sample:
        parts = self.snapshot(), self.push(remote)
        return Sample(sum(part.ms for part in parts), max(part.mb for part in parts))


class WatchedGit(BestGit):
    """The recipe with git's own file-system monitor, which Linux has in git 2.56."""

    def __init__(self, tree: Tree, git: Path) -> None:
        super().__init__(tree)
        self.env = {"PATH": f"{git.parent}:{self.bench.env['PATH']}"}
        self.first()
        self.bench.run(git, "--git-dir", self.dir, "config", "core.fsmonitor", "true")
        for _ in range(3):
            time.sleep(1.1)
            self.snapshot()
        where = {"GIT_DIR": self.dir, "GIT_WORK_TREE": tree.root}
        self.bench.run(git, "fsmonitor--daemon", "status", cwd=tree.root, env=where)


class GitAdd:
    def __init__(self, tree: Tree, *, is_fresh: bool) -> None:
        self.tree, self.bench, self.dir, self.is_fresh = tree, tree.bench, tree.bench.bare(), is_fresh
        self.previous = "--empty"

    def first(self) -> Sample:
        self.bench.remove(self.dir)
        self.dir, self.previous = self.bench.bare(), "--empty"
        self.tree.warm()
        return self.snapshot()

    def start_from(self, other: "GitAdd") -> None:
        """In place of a first snapshot, which would be the same."""
        self.bench.run("cp", "-aln", other.dir / "objects", self.dir)
        self.previous = other.previous

    def snapshot(self) -> Sample:
        script = "git add -A && git write-tree"
        if self.is_fresh:
            (self.dir / "index").unlink(missing_ok=True)
            script = f"git read-tree {self.previous} && {script}"
        env = {"GIT_DIR": self.dir, "GIT_WORK_TREE": self.tree.root}
        sample = self.bench.time("sh", "-c", script, cwd=self.tree.root, env=env)
        self.previous = sample.output
        self.tree.check("git add", self.dir, sample.output)
        return sample


class Jujutsu:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.bench, self.root = tree, tree.bench, tree.mirror()
        settings = self.bench.folder("jj") / "config.toml"
        settings.write_text(
            'user = { name = "Bench", email = "bench@example.invalid" }\n'
            'git.colocate = false\nsnapshot.max-new-file-size = "50MiB"\n'
        )
        self.env = {"JJ_CONFIG": settings}

    def first(self) -> Sample:
        self.bench.remove(self.root / ".jj")
        self.bench.run("jj", "git", "init", cwd=self.root, env=self.env)
        self.tree.warm(self.root)
        sample = self._log()
        # It takes `/*/` to ignore files too, and so leaves two of Linux's out.
        listed = self.bench.run("jj", "file", "list", cwd=self.root, env=self.env).splitlines()
        for path in set(self.tree.paths).difference(listed):
            self.bench.run("jj", "file", "track", "--include-ignored", path, cwd=self.root, env=self.env)
        self.snapshot()
        return sample

    def _log(self) -> Sample:
        # Every jj command starts with a snapshot, and this one does little else.
        words = ["log", "-r", "@", "--no-graph", "-T", "commit_id"]
        return self.bench.time("jj", *words, cwd=self.root, env=self.env)

    def snapshot(self) -> Sample:
        sample = self._log()
        self.tree.check("jj", self.root / ".jj/repo/store/git", f"{sample.output}^{{tree}}")
        return sample


class Restic:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.bench, self.root = tree, tree.bench, tree.mirror()
        self.repository = self.bench.folder("restic")
        self.env: dict[str, Word] = {"RESTIC_REPOSITORY": self.repository, "RESTIC_PASSWORD": "bench"}

    def first(self) -> Sample:
        self.bench.remove(self.repository)
        self.bench.run("restic", "init", env=self.env)
        self.tree.warm(self.root)
        return self.snapshot()

    def snapshot(self) -> Sample:
        sample = self.bench.time("restic", "backup", "-q", ".", cwd=self.root, env=self.env)
        path = self.tree.last_edited
        saved = self.bench.run("restic", "dump", "latest", f"/{path}", env=self.env)
        require(saved == (self.root / path).read_text().strip(), f"restic has an old {path}")
        return sample


class Doover:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.bench, self.root = tree, tree.bench, tree.mirror()
        self.home, self.call = self.bench.folder("doover"), 0
        # Without a time limit, since a partial snapshot is none.
        self.env: dict[str, Word] = {"DOOVER_HOME": self.home, "DOOVER_MAX_SNAPSHOT_MS": "0"}

    def first(self) -> Sample:
        self.bench.remove(self.home)
        self.tree.warm(self.root)
        return self.snapshot()

    def _hook(self, word: str, event: str) -> Sample:
        # Before a script that it cannot see into, it saves the working directory.
        stdin = payload(event, self.root, "./deploy.sh", self.call)
        return self.bench.time("doover", "hook", word, cwd=self.root, env=self.env, stdin=stdin)

    def snapshot(self) -> Sample:
        self.call += 1
        sample, content = self._hook("pre", PRE), (self.root / self.tree.last_edited).read_bytes()
        alike = (
            path for path in self.home.rglob("*") if path.is_file() and path.stat().st_size == len(content)
        )
        require(any(path.read_bytes() == content for path in alike), f"doover lacks {self.tree.last_edited}")
        self._hook("post", POST)
        return sample


def installed(tree: Tree, without: str = "") -> tuple[dict[str, Peer], list[str]]:
    """The peers that are on PATH, and the names of those that are not."""
    kinds: dict[str, type[Jujutsu | Restic | Doover]] = {"jj": Jujutsu, "restic": Restic, "doover": Doover}
    kinds.pop(without, None)
    found: dict[str, Peer] = {name: kind(tree) for name, kind in kinds.items() if shutil.which(name)}
    return found, [name for name in kinds if name not in found]
