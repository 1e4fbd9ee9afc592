"""A project to measure: a scratch copy of a tree, its edits, and what a right snapshot of it is."""

import os
import random
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Word, require

READ_ALL = 'find "$@" -type f -exec cat {} + >/dev/null'


class Tree:
    def __init__(self, bench: Bench, root: Path) -> None:
        """`root` is a git working tree with everything committed, which is ours to change."""
        self.bench, self.root = bench, root
        self.paths = self.git("ls-files", "-z").rstrip("\0").split("\0")
        self._sources = [path for path in self.paths if path.endswith(".c")]
        self._random, self._edits = random.Random(1), 0
        self._copies, self._stale = [root], set[str]()
        self.last_edited = self._sources[0]
        # Git works out the expected tree in a repository of its own, from the paths that we know we edited.
        self._oracle = bench.bare()
        (self._oracle / "objects/info/alternates").write_text(f"{root}/.git/objects\n")
        self._expected = self.git("rev-parse", "HEAD^{tree}")
        self._ask("read-tree", self._expected)

    @classmethod
    def copy(cls, bench: Bench, source: Path) -> "Tree":
        root = bench.folder("tree") / "project"
        bench.run("cp", "-a", source, root)
        bench.run("git", "update-index", "--refresh", cwd=root)
        return cls(bench, root)

    @classmethod
    def generate(cls, bench: Bench, count: int) -> "Tree":
        root = bench.folder("tree") / "project"
        bench.run("git", "init", "-q", root)
        # `git add` takes many minutes over so many files, loose or packed.
        files = (f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in tiny_files(count, ".c"))
        commit = "commit refs/heads/main\ncommitter Bench <bench@example.invalid> 0 +0000\ndata 0\n"
        bench.run("git", "fast-import", "--quiet", "--depth=0", cwd=root, stdin=commit + "".join(files))
        bench.run("git", "reset", "-q", "--hard", cwd=root)
        return cls(bench, root)

    def git(self, *args: Word) -> str:
        return self.bench.run("git", *args, cwd=self.root)

    def _ask(self, *args: Word, stdin: str = "") -> str:
        env = {"GIT_DIR": self._oracle, "GIT_WORK_TREE": self.root}
        return self.bench.run("git", *args, cwd=self.root, env=env, stdin=stdin)

    def mirror(self) -> Path:
        """The files alone, which get every later edit too. For a peer that writes in the tree."""
        folder = self.bench.folder("mirror") / "project"
        self.bench.run("cp", "-a", self.root, folder)
        self.bench.remove(folder / ".git")
        self._copies.append(folder)
        return folder

    def warm(self, *folders: Path) -> None:
        """Reads every file, since a virtual machine may drop what has lain idle in its cache for a minute."""
        os.sync()
        self.bench.run("sh", "-c", READ_ALL, "sh", *(folders or [self.root]))

    def edit(self, count: int = 1) -> None:
        """Adds a line to each of `count` files from all over the tree."""
        chosen = set[str]()
        while len(chosen) < count:
            if (path := self.any_source()) not in chosen:
                chosen.add(path)
                self.append(path)

    def any_source(self) -> str:
        while (self.root / (path := self._random.choice(self._sources))).is_symlink():
            pass
        return path

    def append(self, path: str) -> None:
        self._edits += 1
        for root in self._copies:
            with (root / path).open("a") as file:
                file.write(f"/* edit {self._edits} */\n")
        self.changed(path)

    def changed(self, path: str) -> None:
        self._stale.add(path)
        self.last_edited = path

    def leave_out(self, path: str) -> None:
        """Expects `path` not to be among the shared files."""
        self._ask("update-index", "--force-remove", path)
        self._expected = self._ask("write-tree")

    def expected(self) -> str:
        if self._stale:
            self._ask("update-index", "-z", "--stdin", stdin="".join(f"{path}\0" for path in self._stale))
            self._expected = self._ask("write-tree")
            self._stale.clear()
        return self._expected

    def check(self, who: str, git_dir: Path, tree: str) -> None:
        """`tree`, in `git_dir`, has to be exactly the present files."""
        git: list[Word] = ["git", "--git-dir", git_dir]
        found = self.bench.run(*git, "rev-parse", tree)
        if found != self.expected():
            env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": self._oracle / "objects"}
            wrong = self.bench.run(*git, "diff-tree", "-r", "--name-status", self.expected(), found, env=env)
            require(False, f"{who} saved other files than the tree holds:\n{wrong[:2000]}")
        self.bench.run(*git, "cat-file", "-e", f"{found}:{self.last_edited}")

    def check_folder(self, folder: Path) -> None:
        """`folder` has to hold every present file, byte for byte."""
        index = self.bench.folder("index") / "index"
        env = {"GIT_DIR": self._oracle, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index}
        self.bench.run("git", "read-tree", self.expected(), cwd=folder, env=env)
        self.bench.run("git", "update-index", "--refresh", cwd=folder, env=env)


def tiny_files(count: int, suffix: str) -> Iterator[tuple[str, str]]:
    """Paths and contents: sixteen to a folder, as in the Linux source, and no two alike."""
    for at in range(count):
        yield f"{at >> 14}/{at >> 9 & 31}/{at >> 4 & 31}/{at}{suffix}", f"int v{at};\n"


def write_tiny_files(root: Path, count: int, suffix: str) -> None:
    for path, text in tiny_files(count, suffix):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def commit_all(bench: Bench, root: Path) -> None:
    # Straight into one pack, which is many times faster than loose objects.
    bench.run("git", "-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "-A", cwd=root)
    bench.run("git", "commit", "-qm", "files", cwd=root)
