"""Snapshots by the hook, while another process commits all the while."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import unittest
from contextlib import closing
from pathlib import Path

from user import MB, UNKNOWN, User, scratch

SNAPSHOTS = int(os.environ.get("SNAPSHOTS", "50"))
WRITER = Path(__file__).resolve().with_name("writer.py")
# The first is local-only, and the second is bulk.
SMALL, LARGE = 100_000, 12 * MB


class BusyWriterTest(unittest.TestCase):
    def setUp(self) -> None:
        self.user = User(self, scratch(self))
        self.counter = self.user.folder / "committed"

    def start_writer(self, journal: str, size: int) -> None:
        words = [sys.executable, str(WRITER), "dev.db", journal, str(size), str(self.counter)]
        self.writer = subprocess.Popen(words, cwd=self.user.project, env=self.user.env)
        self.addCleanup(self.writer.wait)
        self.addCleanup(self.writer.kill)

    def committed_past(self, earlier: int) -> int:
        """Waits for the writer to get further, which shows that it was neither locked out nor broken."""
        deadline = time.monotonic() + 120
        while not self.counter.exists() or int(self.counter.read_text()) <= earlier:
            self.assertIsNone(self.writer.poll(), "the writer has failed")
            self.assertLess(time.monotonic(), deadline, "the writer is stuck")
            time.sleep(0.01)
        return int(self.counter.read_text())

    def snapshot(self) -> int:
        """The number of the one that the hook takes before a command."""
        self.assertIsNone(self.user.before(UNKNOWN))
        self.user.after(UNKNOWN)
        return int(json.loads(self.user.backup("--json", "log").stdout)[0]["before"])

    def restored(self, number: int) -> Path | None:
        """The folder with the snapshot's database, or `None` if it says that the hook ran out of time."""
        folder = self.user.folder / f"restored-{number}"
        done = self.user.attempt(
            os.environ["LIVE_BINARY"], "restore", str(number), "dev.db", "--into", folder
        )
        if done.returncode == 1 and "bulk data whose copy was not current" in done.stderr:
            return None
        self.assertEqual(done.returncode, 0, done.stderr)
        return folder

    def assert_holds(self, folder: Path, committed: int) -> None:
        with closing(sqlite3.connect(folder / "dev.db")) as copy:
            self.assertEqual(copy.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            count, newest = copy.execute("SELECT count(*), max(id) FROM entries").fetchone()
            self.assertGreaterEqual(count, committed)
            self.assertEqual(count, newest)
            self.assertEqual(copy.execute("SELECT sum(commits) FROM ballast").fetchone(), (count,))
        shutil.rmtree(folder)

    def check(self, journal: str, size: int) -> None:
        self.assertGreater(SNAPSHOTS, 0)
        self.start_writer(journal, size)
        committed = held = late = 0
        while held < SNAPSHOTS:
            committed = self.committed_past(committed)
            number = self.snapshot()
            if (folder := self.restored(number)) is None:
                # A hook has under a second for bulk data, which a busy machine misses now and then.
                late += 1
                self.assertEqual(size, LARGE, "only bulk data may be late")
                self.assertLessEqual(late, SNAPSHOTS, "most of the hooks were late")
                continue
            held += 1
            with self.subTest(snapshot=number):
                self.assert_holds(folder, committed)
        self.committed_past(self.committed_past(committed))

    def test_a_small_database_with_a_write_ahead_log(self) -> None:
        self.check("WAL", SMALL)

    def test_a_small_database_with_a_rollback_journal(self) -> None:
        self.check("DELETE", SMALL)

    def test_a_large_database_with_a_write_ahead_log(self) -> None:
        self.check("WAL", LARGE)

    def test_a_large_database_with_a_rollback_journal(self) -> None:
        self.check("DELETE", LARGE)
