//! A SQLite database and its logs are one thing. SQLite itself is the oracle.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::json;

use crate::data::MB;
use crate::sandbox::Sandbox;

pub fn open(path: &Path, journal: &str) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection
        .busy_timeout(std::time::Duration::from_secs(60))
        .unwrap();
    let setup = format!(
        "PRAGMA journal_mode = {journal}; CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, data)"
    );
    connection.execute_batch(&setup).unwrap();
    connection
}

pub fn add_rows(connection: &Connection, count: usize, bytes: usize) {
    let insert = format!("INSERT INTO t (data) VALUES (randomblob({bytes}));");
    connection
        .execute_batch(&format!("BEGIN; {} COMMIT", insert.repeat(count)))
        .unwrap();
}

/// As a killed program does, which leaves its log behind.
pub fn kill(connection: Connection) {
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
}

#[track_caller]
pub fn rows_in(path: &Path) -> i64 {
    let connection = Connection::open(path).unwrap();
    let verdict: String = connection
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
    connection
        .query_row("SELECT count(*) FROM t", [], |row| row.get(0))
        .unwrap()
}

/// A database that is local-only, one that is bulk, and one that is shared, with the size of a row in each.
const KINDS: [(&str, usize); 3] = [
    ("dev.db", 100),
    ("dev.db", 3 * MB / 100),
    ("app.sqlite", 100),
];

#[test]
fn a_restored_database_is_not_left_beside_a_stale_log() {
    for (name, bytes) in KINDS {
        let sandbox = Sandbox::for_data(json!({}));
        let path = sandbox.project.join(name);
        add_rows(&open(&path, "WAL"), 100, bytes);
        let good = sandbox.saved();
        let connection = open(&path, "WAL");
        connection
            .execute_batch("PRAGMA wal_autocheckpoint = 0; DELETE FROM t")
            .unwrap();
        kill(connection);
        sandbox.ok(&format!("restore {good} {name}"));
        assert_eq!(rows_in(&path), 100);
    }
}

#[test]
fn a_recovered_database_brings_its_log_which_is_as_private_as_it_is() {
    for (name, bytes) in KINDS {
        let sandbox = Sandbox::for_data(json!({}));
        let path = sandbox.project.join(name);
        add_rows(&open(&path, "WAL"), 100, bytes);
        let connection = open(&path, "WAL");
        add_rows(&connection, 100, 100);
        kill(connection);
        sandbox.saved();
        assert!(
            !sandbox
                .there("ls-tree -r --name-only backup/app")
                .contains("dev.db")
        );
        sandbox.script(|| {
            ["", "-wal", "-shm"]
                .into_iter()
                .for_each(|suffix| sandbox.remove(&format!("{name}{suffix}")))
        });
        sandbox.ok(&format!("recover {name}"));
        assert_eq!(rows_in(&path), 200);
    }
}

#[test]
fn a_database_outside_the_project_is_one_thing_too() {
    let sandbox = Sandbox::for_data(json!({}));
    let path = sandbox.home.join("notes.db");
    let connection = open(&path, "WAL");
    add_rows(&connection, 100, 100);
    kill(connection);
    sandbox.runs("rm ~/notes.db", || std::fs::remove_file(&path).unwrap());
    std::fs::remove_file(sandbox.home.join("notes.db-wal")).unwrap();
    sandbox.ok(&format!("recover '{}'", path.display()));
    assert_eq!(rows_in(&path), 100);
}

#[test]
fn under_an_open_connection_nothing_is_changed_and_stopping_the_app_is_no_later_work() {
    for (journal, (name, bytes)) in [("WAL", KINDS[0]), ("WAL", KINDS[1]), ("DELETE", KINDS[0])] {
        let sandbox = Sandbox::for_data(json!({}));
        let path = sandbox.project.join(name);
        let app = open(&path, journal);
        add_rows(&app, 101, bytes);
        let good = sandbox.saved();
        sandbox.script(|| {
            app.execute_batch("DELETE FROM t WHERE id > 1").unwrap();
            sandbox.put("app.py", "bad\n");
        });
        for command in [
            "undo".into(),
            "undo --force".into(),
            format!("restore {good} {name}"),
        ] {
            sandbox.cb(&command).exits(3).says("Stop the app");
        }
        sandbox.holds("app.py", b"bad\n");
        sandbox.ok("undo --skip-conflicts").says(name);
        sandbox.holds("app.py", b"one\n");
        drop(app);
        sandbox.ok("undo");
        assert_eq!(rows_in(&path), 101);
    }
}

#[test]
fn rows_that_were_added_since_are_later_work_wherever_they_lie() {
    for leaves_its_log in [true, false] {
        let sandbox = Sandbox::for_data(json!({}));
        let path = sandbox.project.join("dev.db");
        add_rows(&open(&path, "WAL"), 10, 100);
        let change = |sql: &str, leaves_its_log: bool| {
            let connection = open(&path, "WAL");
            connection.execute_batch(sql).unwrap();
            if leaves_its_log {
                kill(connection);
            }
        };
        sandbox.script(|| change("DELETE FROM t", leaves_its_log));
        change("INSERT INTO t (data) VALUES (1)", !leaves_its_log);
        sandbox.cb("undo --only dev.db").exits(3).says("dev.db");
        sandbox.ok("undo --force");
        assert_eq!(rows_in(&path), 10);
    }
}

/// `SNAPSHOTS=200` takes more of them.
#[test]
fn every_snapshot_beside_a_busy_writer_is_whole_and_has_what_was_committed() {
    let count = std::env::var("SNAPSHOTS").map_or(8, |count| count.parse().unwrap());
    for (journal, bytes) in [
        ("WAL", 100),
        ("WAL", 3 * MB / 100),
        ("DELETE", 100),
        ("TRUNCATE", 3 * MB / 100),
    ] {
        let sandbox =
            Sandbox::for_data(json!({"max_ignored_mb": if bytes > 100 { 2 } else { 1000 }}));
        let connection = open(&sandbox.project.join("dev.db"), journal);
        connection
            .execute_batch("PRAGMA wal_autocheckpoint = 20")
            .unwrap();
        add_rows(&connection, 100, bytes);
        let committed = &AtomicI64::new(100);
        let is_done = &AtomicBool::new(false);
        let taken = std::thread::scope(|scope| {
            scope.spawn(move || {
                while !is_done.load(Ordering::SeqCst) && committed.load(Ordering::SeqCst) < 2_000_000 {
                    let write = "BEGIN; INSERT INTO t (data) VALUES (randomblob(20)); \
                        UPDATE t SET data = randomblob(length(data)) WHERE id = abs(random()) % 100; COMMIT";
                    connection.execute_batch(write).unwrap();
                    committed.fetch_add(1, Ordering::SeqCst);
                }
            });
            let take = |_| {
                (
                    committed.load(Ordering::SeqCst),
                    sandbox.cb("--json save --no-push"),
                )
            };
            let taken = Vec::from_iter((0..count).map(take));
            is_done.store(true, Ordering::SeqCst);
            taken
        });
        for (at, (least, saved)) in taken.into_iter().enumerate() {
            let folder = sandbox.root.join(format!("copy-{at}"));
            let seq = &saved.exits(0).json()["seq"];
            sandbox.ok(&format!(
                "restore {seq} dev.db --into '{}'",
                folder.display()
            ));
            assert!(
                rows_in(&folder.join("dev.db")) >= least,
                "{journal} {bytes}"
            );
            std::fs::remove_dir_all(folder).unwrap();
        }
    }
}

#[test]
fn a_snapshot_touches_none_of_a_databases_files() {
    let sandbox = Sandbox::for_data(json!({}));
    let connection = open(&sandbox.project.join("dev.db"), "WAL");
    add_rows(&connection, 100, 100);
    kill(connection);
    sandbox.remove("dev.db-shm");
    let before = crate::sandbox::files(&sandbox.project);
    sandbox.saved();
    assert_eq!(crate::sandbox::files(&sandbox.project), before);
}

#[test]
fn a_log_that_has_lost_its_database_is_not_pushed() {
    let sandbox = Sandbox::for_data(json!({}));
    let connection = open(&sandbox.project.join("dev.db"), "WAL");
    add_rows(&connection, 10, 100);
    kill(connection);
    sandbox.remove("dev.db");
    sandbox.remove("dev.db-shm");
    sandbox.put("travel-journal", "Monday was all rain, and Tuesday too.\n");
    for content in ["one", "two"] {
        sandbox.put("app.py", content);
        sandbox.saved();
        assert_eq!(
            sandbox.there("ls-tree -r --name-only backup/app"),
            ".gitignore\napp.py\ntravel-journal"
        );
    }
    sandbox.ok("files latest").says("dev.db-wal");
}

#[test]
fn a_write_ahead_log_is_not_taken_for_a_servers_log() {
    let sandbox = Sandbox::for_data(json!({}));
    let path = sandbox.project.join("dev.db");
    let app = open(&path, "WAL");
    add_rows(&app, 5, 10);
    sandbox.script(|| app.execute_batch("DELETE FROM t").unwrap());
    add_rows(&app, 1, 10);
    assert_eq!(sandbox.logged("", "changed"), json!([["dev.db-wal"]]));
    drop(app);
    sandbox.cb("undo").exits(3).says("cannot be merged");
    sandbox.ok("undo --force");
    assert_eq!(rows_in(&path), 5);
}
