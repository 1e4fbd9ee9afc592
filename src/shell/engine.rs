//! Which kind of database server a program talks to.

use super::syntax::scan::is_among;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatabaseEngine {
    Postgres,
    MySql,
    Mongo,
    Redis,
    Sqlite,
    SqlServer,
    ClickHouse,
    Cassandra,
    Neo4j,
}

/// The clients and dumping programs that work with only one engine.
#[rustfmt::skip]
const PROGRAMS: &[(DatabaseEngine, &str)] = &[
    (DatabaseEngine::Postgres, "psql pgcli dropdb pg_dump pg_dumpall pg_restore pg_basebackup"),
    (DatabaseEngine::MySql, "mysql mariadb mycli mysqladmin mariadb-admin mysqldump mariadb-dump \
        mysqlpump mydumper mariabackup xtrabackup"),
    (DatabaseEngine::Mongo, "mongosh mongo mongodump mongoexport mongorestore mongoimport"),
    (DatabaseEngine::Redis, "redis-cli valkey-cli keydb-cli redis-dump"),
    (DatabaseEngine::Sqlite, "sqlite3 sqlite litecli wrangler"),
    (DatabaseEngine::SqlServer, "sqlcmd invoke-sqlcmd sqlpackage mssql-scripter"),
    (DatabaseEngine::ClickHouse, "clickhouse clickhouse-client clickhouse-backup"),
    (DatabaseEngine::Cassandra, "cqlsh nodetool dsbulk"),
    (DatabaseEngine::Neo4j, "cypher-shell neo4j-admin"),
];

impl DatabaseEngine {
    /// `name` is in lower case, and has no folder or `.exe`.
    pub fn of_program(name: &str) -> Option<Self> {
        let (engine, _) = PROGRAMS.iter().find(|(_, names)| is_among(names, name))?;
        Some(*engine)
    }

    /// Those of the programs anywhere in a command, which may be behind `docker exec` or in `sh -c`.
    pub fn named_in(command: &[String]) -> Vec<Self> {
        let line = command.join(" ").to_lowercase();
        let words =
            line.split(|letter: char| letter.is_whitespace() || "|&;()'\"".contains(letter));
        let names = words.filter_map(|word| word.rsplit(['/', '\\']).next());
        names
            .filter_map(|name| Self::of_program(name.trim_end_matches(".exe")))
            .collect()
    }
}
