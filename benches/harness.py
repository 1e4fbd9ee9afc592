"""Running and timing commands in a throwaway home, interleaving them, and printing the results."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
MB = 1 << 20
STEADY_MB, FIRST_MB = 64, 400
GIT_CONFIG = """\
[user]
name = Bench
email = bench@example.invalid
[gc]
auto = 0
[receive]
autogc = false
[maintenance]
auto = false
[init]
defaultBranch = main
"""

Word = str | Path
Env = Mapping[str, Word]


class Wrong(Exception):
    """A command failed, or its result is not right, so its time means nothing."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Wrong(complaint)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Sample:
    """One run; or, for several, the median time and the highest peak."""

    ms: float
    mb: float
    output: str = ""


@dataclass(frozen=True)
class BulkOptions:
    parts: list[str]
    big_mb: int
    row_changes: int
    commands: int
    edits: int


@dataclass(frozen=True)
class Options:
    binary: Path
    trees: Path
    probes: Path
    rounds: int
    quick: bool
    against: Path | None
    projects: list[Path]
    bulk: BulkOptions
    watcher: str
    monitor_git: Path | None
    released: Path | None

    @property
    def few(self) -> int:
        """The rounds for whatever takes seconds."""
        return max(1, self.rounds // 5)

    def tree(self, name: str) -> Path:
        return self.trees / ("small" if self.quick else name)


class Bench:
    """A section's scratch folder, and the cleared environment that its commands get."""

    def __init__(self, options: Options, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        home = self.folder("home")
        (home / ".gitconfig").write_text(GIT_CONFIG)
        self.env: dict[str, Word] = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "TMPDIR": self.folder("tmp"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def remove(self, *folders: Path) -> None:
        self.run("rm", "-rf", *folders)

    def bare(self) -> Path:
        folder = self.folder("bare")
        self.run("git", "init", "-q", "--bare", folder)
        return folder

    def run(self, *command: Word, cwd: Path | None = None, env: Env | None = None, stdin: str = "") -> str:
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            source = file.fileno()
            if len(stdin) < 4096:
                # A payload waits in a pipe, so that the command never waits for us.
                source, sink = os.pipe()
                os.write(sink, stdin.encode())
                os.close(sink)
            else:
                file.write(stdin.encode())
                file.seek(0)
            done = subprocess.run(
                command,
                cwd=cwd or self.scratch,
                env={**self.env, **(env or {})},
                stdin=source,
                capture_output=True,
                text=True,
                check=False,
            )
            if source != file.fileno():
                os.close(source)
        words = " ".join(map(str, command))
        require(done.returncode == 0, f"`{words}` exited {done.returncode}: {done.stderr or done.stdout}")
        return done.stdout.strip()

    def time(
        self, program: Word, *args: Word, cwd: Path | None = None, env: Env | None = None, stdin: str = ""
    ) -> Sample:
        result, found = self.scratch / "measured", shutil.which(program) or program
        output = self.run(
            self.options.probes / "measure", result, found, *args, cwd=cwd, env=env, stdin=stdin
        )
        nanoseconds, kib = map(int, result.read_text().split())
        return Sample(nanoseconds / 1e6, kib / 1024, output)


def interleave(
    rounds: int,
    runs: Mapping[str, Callable[[], Sample]],
    before: Callable[[], object] = lambda: None,
    *,
    warm_up: bool = True,
    rotate: bool = True,
    slow: Collection[str] = (),
) -> dict[str, Sample]:
    """Each round calls `before`, then every run, starting with another one. Slow ones leave after three."""
    samples: dict[str, list[Sample]] = {name: [] for name in runs}
    for at in range(-1 if warm_up else 0, rounds):
        before()
        names = [name for name in runs if at < 3 or name not in slow]
        start = at % len(names) if rotate else 0
        for name in names[start:] + names[:start]:
            sample = runs[name]()
            if at >= 0:
                samples[name].append(sample)
    return {
        name: Sample(statistics.median(one.ms for one in taken), max(one.mb for one in taken))
        for name, taken in samples.items()
    }


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


class Targets:
    """A table of figures, each beside its target."""

    def __init__(self) -> None:
        self.rows: list[list[str]] = []

    def ratio(
        self, case: str, ours: float, against: str, theirs: float, limit: float | None, unit: str = "ms"
    ) -> None:
        figures = [f"{number(ours)} {unit}", f"{against}: {number(theirs)} {unit}", f"{ours / theirs:.2f}"]
        verdict = ["", ""] if limit is None else [f"≤ {limit:.3g}", self._word(ours <= theirs * limit)]
        self.rows.append([case, *figures, *verdict])

    def limit(self, case: str, ours: float, limit: float, unit: str) -> None:
        self.rows.append(
            [case, f"{number(ours)} {unit}", "", "", f"≤ {limit:g} {unit}", self._word(ours <= limit)]
        )

    def count(self, case: str, ours: int, limit: int) -> None:
        self.rows.append([case, str(ours), "", "", f"≤ {limit}", self._word(ours <= limit)])

    def figure(self, case: str, ours: str) -> None:
        """One that has no target."""
        self.rows.append([case, ours, "", "", "", ""])

    @staticmethod
    def _word(is_met: bool) -> str:
        return "met" if is_met else "**missed**"

    def print(self) -> None:
        table(["Case", "claude-backup", "Against", "Ratio", "Target", "Result"], self.rows)
