"""Commits until it is killed. After each commit it puts the newest row's id in a file.

Usage: writer.py DATABASE JOURNAL_MODE BALLAST_BYTES COUNTER_FILE
"""

import itertools
import os
import sqlite3
import sys
from pathlib import Path

PARTS = 100


def main(database: str, journal: str, ballast: int, counter: Path) -> None:
    connection = sqlite3.connect(database, timeout=120, isolation_level=None)
    connection.executescript(f"""
        PRAGMA journal_mode = {journal};
        PRAGMA wal_autocheckpoint = 50;
        CREATE TABLE entries (id INTEGER PRIMARY KEY);
        CREATE TABLE ballast (id INTEGER PRIMARY KEY, commits INTEGER, data BLOB);
    """)
    parts = ((at, os.urandom(ballast // PARTS)) for at in range(PARTS))
    connection.executemany("INSERT INTO ballast VALUES (?, 0, ?)", parts)
    fresh = counter.with_suffix(".new")
    for entry in itertools.count(1):
        # Each commit changes pages that lie far apart, so that a torn copy has counts that disagree.
        connection.executescript(f"""
            BEGIN IMMEDIATE;
            INSERT INTO entries VALUES ({entry});
            UPDATE ballast SET commits = commits + 1 WHERE id = {entry * 37 % PARTS};
            COMMIT;
        """)
        fresh.write_text(str(entry))
        fresh.replace(counter)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
