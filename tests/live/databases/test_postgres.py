"""The setting `dumps`, with pg_dump and psql."""

import unittest

from servers import Postgres
from user import User, scratch

DUMP = {
    "save": "pg_dump --create --clean --if-exists shop",
    "load": "psql -X -q -v ON_ERROR_STOP=1 -d postgres",
}
MARKER = "private-customer"
FILL = f"""
create table orders (id serial primary key, customer text, receipt bytea);
insert into orders (customer, receipt)
select '{MARKER} ' || n || E'\\t\\u00e9\\n', decode(md5(n::text), 'hex') from generate_series(1, 1000) n;
create table notes as select 'kept' as note;
"""
DROP_TABLE = "psql -d shop -c 'drop table orders'"


class PostgresTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Postgres(scratch(self))
        self.user = User(self, scratch(self))
        self.user.env |= self.server.env
        self.addCleanup(self.server.stop)
        self.server.start()
        self.user.configure(dumps={str(self.user.project): {"shop": DUMP}})
        self.user.run("createdb", "shop")
        self.query(FILL)
        self.user.agent_runs("echo good > app.py")
        self.rows = self.orders()
        self.assertEqual(self.rows.count(MARKER), 1000)

    def query(self, sql: str, database: str = "shop") -> str:
        return self.user.run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", database, "-c", sql).stdout

    def orders(self) -> str:
        return self.query("select * from orders order by id")

    def tables(self) -> list[str]:
        return self.query("select tablename from pg_tables where schemaname = 'public' order by 1").split()

    def databases(self) -> list[str]:
        return self.query("select datname from pg_database", "postgres").split()

    def question(self, command: str) -> str:
        question = self.user.before(command)
        assert question is not None, f"the hook let `{command}` pass"
        return question

    def assert_plain_undo_refuses(self) -> None:
        self.assertIn("--load-dumps", self.user.backup("undo", code=3).stderr)
        self.assertEqual((self.user.project / "app.py").read_text(), "good\n")

    def test_a_dropped_database_comes_back(self) -> None:
        self.user.agent_runs("dropdb shop")
        self.assert_plain_undo_refuses()
        self.assertNotIn("shop", self.databases())
        self.user.backup("undo", "--load-dumps")
        self.assertEqual(self.orders(), self.rows)
        # There was no database to dump, so there is no state to go back to.
        self.user.backup("redo", "--load-dumps", code=1)
        self.assertEqual(self.orders(), self.rows)

    def test_a_dropped_table_comes_back_and_redo_returns_to_what_followed(self) -> None:
        self.user.agent_runs(DROP_TABLE)
        self.query("insert into notes values ('later')")
        self.assert_plain_undo_refuses()
        self.assertEqual(self.tables(), ["notes"])
        self.user.backup("undo", "--load-dumps")
        self.assertEqual(self.orders(), self.rows)
        self.assertEqual(self.query("table notes").split(), ["kept"])
        self.user.backup("redo", "--load-dumps")
        self.assertEqual(self.tables(), ["notes"])
        self.assertEqual(self.query("table notes").split(), ["kept", "later"])

    def test_another_database_is_asked_about(self) -> None:
        self.user.run("createdb", "other")
        for command in "dropdb other", "dropdb shop && dropdb other", "psql -d other -c 'drop table orders'":
            self.assertIn("other", self.question(command))

    def test_a_dump_that_fails_is_asked_about(self) -> None:
        self.server.stop()
        self.assertIn("The dump shop failed", self.question("dropdb shop"))
        self.server.start()
        self.assertIsNone(self.user.before("dropdb shop"))

    def test_the_rows_never_reach_the_remote_in_the_clear(self) -> None:
        for step in "without a key", "with a key":
            if step == "with a key":
                self.user.backup("keygen")
            (self.user.project / "work.txt").write_text(f"shared work {step}\n")
            self.user.agent_runs(DROP_TABLE)
            self.user.backup("undo", "--load-dumps")
            self.user.backup("push")
            everything = ["cat-file", "--batch-all-objects", "--batch"]
            there = self.user.run("git", "--git-dir", self.user.remote, *everything).stdout
            self.assertTrue(f"shared work {step}" in there, f"the work was not pushed {step}")
            self.assertFalse(MARKER in there, f"the rows were pushed {step}")
