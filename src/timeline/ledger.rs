//! The record of actions, in SQLite. It only points at snapshots, so losing it loses none.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, TransactionBehavior, params};
use serde::de::DeserializeOwned;

use super::action::{Action, ActionKind};
use super::checkpoint::Checkpoint;
use crate::store::{Lock, LockName, Store, StoreFile, space};
use crate::{platform, text};

const MAX_LOG_BYTES: u64 = 256 * 1024;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS actions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, started INTEGER NOT NULL, ended INTEGER,
        session TEXT NOT NULL, agent TEXT NOT NULL, kind TEXT NOT NULL, tool TEXT NOT NULL, summary TEXT NOT NULL,
        before INTEGER, after INTEGER, destructive INTEGER NOT NULL, unresolved INTEGER NOT NULL,
        failed INTEGER NOT NULL, undoes TEXT NOT NULL, touched TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS actions_by_key ON actions (key);
    CREATE INDEX IF NOT EXISTS open_actions ON actions (id) WHERE ended IS NULL;
    PRAGMA user_version = 1;";

#[derive(Default)]
pub struct LogFilter {
    /// The start of a session's id.
    pub session: Option<String>,
    pub agent: Option<String>,
    pub kind: Option<ActionKind>,
    pub limit: Option<usize>,
}

pub struct Ledger {
    connection: Connection,
    /// For messages.
    path: PathBuf,
}

/// A ledger that another thread may be opening.
pub struct LedgerOpening(Arc<LazyLock<Mutex<Option<Ledger>>, Opener>>);

type Opener = Box<dyn FnOnce() -> Mutex<Option<Ledger>> + Send>;

impl LedgerOpening {
    /// Opens it here if no other thread has begun to.
    pub fn finish(self) -> Option<Ledger> {
        self.0.lock().ok()?.take()
    }
}

impl Ledger {
    /// Runs `work` on the ledger. A file that SQLite finds damaged is set aside and started afresh.
    pub fn with<T>(store: &Store, work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        Self::with_kept(store, &mut None, work)
    }

    /// Lets an idle thread open the ledger for [`Self::with_kept`], since opening takes a tenth of a
    /// small hook's time. A failure here is dropped: `with_kept` opens it again and reports that.
    pub fn open_ahead(store: &Store) -> LedgerOpening {
        let store = store.clone();
        let open = move || {
            if !store.path(StoreFile::Ledger).exists() {
                return None;
            }
            Self::open(&store).ok()
        };
        let open: Opener = Box::new(move || Mutex::new(open()));
        let opening = Arc::new(LazyLock::new(open));
        if let Ok(threads) = platform::threads() {
            let opening = opening.clone();
            threads.spawn(move || _ = LazyLock::force(&opening));
        }
        LedgerOpening(opening)
    }

    /// Like [`Self::with`], but the connection stays in `kept`. Only for a hook: a connection that stays
    /// open for long keeps SQLite's log from being emptied.
    pub fn with_kept<T>(
        store: &Store,
        kept: &mut Option<Self>,
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if let Some(ledger) = kept {
            match work(ledger) {
                // Another process may have replaced the damaged file already, so it is opened again.
                Err(error) if is_damaged_file(&error) => *kept = None,
                outcome => return outcome,
            }
        }
        match Self::open(store).and_then(|ledger| work(kept.insert(ledger))) {
            Err(error) if is_damaged_file(&error) => {
                *kept = None;
                set_aside(store)?;
                work(&mut Self::open(store)?)
            }
            outcome => outcome,
        }
    }

    fn open(store: &Store) -> Result<Self> {
        match Self::open_shared(store) {
            Err(error) if !is_damaged_file(&error) && space::available(&store.dir) < text::MB => {
                Self::open_without_room(store).map_err(|_| error)
            }
            outcome => outcome,
        }
    }

    /// A connection that shuts others out keeps the index of SQLite's log in memory, and needs no file.
    fn open_without_room(store: &Store) -> Result<Self> {
        let path = store.path(StoreFile::Ledger);
        let has_content = platform::stat_if_present(&path)?.is_some_and(|stat| stat.size > 0);
        if has_content {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(5))?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            if schema_version(&connection)? > 0 {
                return Ok(Self { connection, path });
            }
        }
        // No action has ever been recorded, and none can be now.
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(&format!("{SCHEMA} PRAGMA query_only = ON"))?;
        Ok(Self { connection, path })
    }

    /// Makes the ledger usable, whatever has happened to it. Returns what that has cost, in words.
    pub fn mend(store: &Store) -> Result<Option<String>> {
        if !platform::exists(&store.path(StoreFile::Ledger))? {
            return Ok(None);
        }
        match Self::open(store).and_then(|ledger| ledger.remove_damaged_actions()) {
            Ok(0) => Ok(None),
            Ok(count) => Ok(Some(format!("{} of the log", text::count(count, "action")))),
            Err(error) if is_beyond_use(store, &error) => {
                set_aside(store)?;
                Ok(Some(
                    "the list of actions, which `log` and `undo` use".into(),
                ))
            }
            Err(error) => Err(error),
        }
    }

    /// Fails if the damage goes beyond single actions.
    fn remove_damaged_actions(&self) -> Result<usize> {
        let connection = &self.connection;
        let finding: String =
            connection.pragma_query_value(None, "integrity_check", |row| row.get(0))?;
        if finding != "ok" {
            let corrupt = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
            return Err(rusqlite::Error::SqliteFailure(corrupt, Some(finding)).into());
        }
        // This changes nothing, but fails if a column is gone or the file claims to be read-only.
        connection.execute_batch(
            "DELETE FROM actions WHERE 0 AND coalesce(id, key, started, ended, session, agent, kind, tool, \
             summary, before, after, destructive, unresolved, failed, undoes, touched)",
        )?;
        let mut query = connection.prepare("SELECT *, rowid AS place FROM actions")?;
        let check = |row: &Row| Ok((row.get::<_, i64>("place")?, read_action(row).is_ok()));
        let mut damaged: Vec<_> = query.query_map([], check)?.collect::<Result<_, _>>()?;
        damaged.retain(|(_, is_readable)| !is_readable);
        for (place, _) in &damaged {
            connection.execute("DELETE FROM actions WHERE rowid = ?", [place])?;
        }
        Ok(damaged.len())
    }

    fn open_shared(store: &Store) -> Result<Self> {
        let path = store.path(StoreFile::Ledger);
        // We create the file so that it is private; SQLite gives its side files the same mode. An existing
        // file is not opened here, because closing it would drop this process's SQLite locks on it.
        if !platform::exists(&path)? {
            platform::private_file()
                .open(&path)
                .context("could not create the ledger")?;
        }
        let connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        // A checkpoint on every close would put two more fsyncs on each hook. But each process reads the
        // whole log as it opens, and SQLite's automatic checkpoints do not shorten it for a later process.
        // So it checkpoints on close only once the log has grown long.
        let log = platform::stat_if_present(&store.path(StoreFile::LedgerLog))?;
        let is_short = log.is_none_or(|log| log.size < MAX_LOG_BYTES);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        if schema_version(&connection)? == 0 {
            let _setup = store.wait_for(LockName::Setup, Lock::patience())?;
            connection.execute_batch(&format!("PRAGMA journal_mode = WAL; {SCHEMA}"))?;
        }
        Ok(Self { connection, path })
    }

    /// Adds the action and returns its id, unless a second installation of the hook has just done so.
    pub fn add(&mut self, action: &Action) -> Result<i64> {
        const SAME_MOMENT_MS: i64 = 3000;
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let twin = "SELECT id FROM actions WHERE key = ?1 AND key != '' \
                    AND (ended IS NULL OR ?2) AND abs(coalesce(ended, started) - ?3) < ?4";
        let values = params![
            action.key,
            action.ended.is_some(),
            Action::now(),
            SAME_MOMENT_MS
        ];
        if let Some(id) = transaction
            .query_row(twin, values, |row| row.get(0))
            .optional()?
        {
            return Ok(id);
        }
        transaction.execute(
            "INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                action.key,
                action.started,
                action.ended,
                action.session,
                action.agent,
                action.kind.name(),
                action.tool,
                action.summary,
                action.before.map(stored_number),
                action.after.map(stored_number),
                action.destructive,
                action.unresolved,
                action.failed,
                serde_json::to_string(&action.undoes)?,
                serde_json::to_string(&action.touched)?,
            ],
        )?;
        let id = transaction.last_insert_rowid();
        transaction.commit()?;
        Ok(id)
    }

    /// Records how an open action ended.
    pub fn close(&self, action: &Action) -> Result<()> {
        let values = params![
            Action::now(),
            action.after.map(stored_number),
            action.failed,
            serde_json::to_string(&action.touched)?,
            action.id
        ];
        self.connection.execute(
            "UPDATE actions SET ended = ?, after = ?, failed = ?, touched = ? WHERE id = ? AND ended IS NULL",
            values,
        )?;
        Ok(())
    }

    fn select(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Action>> {
        let mut query = self
            .connection
            .prepare(&format!("SELECT * FROM actions WHERE {condition}"))?;
        let mut rows = query.query(values)?;
        let mut actions = Vec::new();
        while let Some(row) = rows.next()? {
            let id: i64 = row.get("id")?;
            let action = read_action(row).with_context(|| {
                format!(
                    "action {id} in {} is damaged. Move that file away to start a new list of actions; \
                     no snapshot is affected",
                    text::show_path(&self.path)
                )
            })?;
            actions.push(action);
        }
        Ok(actions)
    }

    /// The action that the user has named.
    pub fn require(&self, id: i64) -> Result<Action> {
        let action = self.select("id = ?", [id])?.pop();
        action.with_context(|| format!("there is no action {id}. `claude-backup log` lists them"))
    }

    pub fn newest_with_key(&self, key: &str) -> Result<Option<Action>> {
        Ok(self
            .select("key = ? ORDER BY id DESC LIMIT 1", [key])?
            .pop())
    }

    /// Those that have not ended, oldest first.
    pub fn open_actions(&self) -> Result<Vec<Action>> {
        self.select("ended IS NULL ORDER BY id", [])
    }

    /// Newest first.
    pub fn list(&self, filter: &LogFilter) -> Result<Vec<Action>> {
        let condition = "(?1 IS NULL OR substr(session, 1, length(?1)) = ?1) AND (?2 IS NULL OR agent = ?2) \
                         AND (?3 IS NULL OR kind = ?3) ORDER BY id DESC LIMIT ?4";
        let limit = i64::try_from(filter.limit.unwrap_or(usize::MAX)).unwrap_or(i64::MAX);
        self.select(
            condition,
            params![
                filter.session,
                filter.agent,
                filter.kind.map(ActionKind::name),
                limit
            ],
        )
    }

    /// The snapshot that the next action began from.
    pub fn next_start(&self, action: &Action) -> Result<Option<Checkpoint>> {
        let later = self.select(
            "id > ? AND before IS NOT NULL ORDER BY id LIMIT 1",
            [action.id],
        )?;
        Ok(later.first().and_then(|next| next.before))
    }

    /// Others whose snapshots cover some of the same changes as this one's.
    pub fn overlapping(&self, action: &Action) -> Result<Vec<Action>> {
        let (Some(before), Some(after)) = (action.before, action.after) else {
            return Ok(Vec::new());
        };
        // A project that is gone has the number 0, which has no place in the order.
        let condition = "id != ?1 AND id BETWEEN ?1 - 200 AND ?1 + 200 \
                         AND ?2 > 0 AND before > 0 AND after > ?2 AND before < ?3 ORDER BY id";
        self.select(
            condition,
            params![action.id, stored_number(before), stored_number(after)],
        )
    }

    /// The ids of the actions that have been undone. An undo that was itself undone does not count.
    pub fn undone(&self) -> Result<HashSet<i64>> {
        let condition = "kind = 'undo' AND NOT failed AND ended IS NOT NULL ORDER BY id DESC";
        let undos = self.select(condition, [])?;
        let mut undone = HashSet::new();
        for undo in undos {
            if !undone.contains(&undo.id) {
                undone.extend(undo.undoes);
            }
        }
        Ok(undone)
    }

    /// Forgets all but the newest `keep` actions, and those up to the last one that began both before the
    /// time `before` and from a snapshot older than `oldest_snapshot`. A time alone may be wrong.
    pub fn trim(&self, before: i64, oldest_snapshot: u64, keep: u32) -> Result<()> {
        let delete = "DELETE FROM actions WHERE id <= (SELECT max(id) FROM actions) - ?3 \
                      OR id <= (SELECT max(id) FROM actions WHERE started < ?1 AND before BETWEEN 1 AND ?2 - 1)";
        let values = params![before, i64::try_from(oldest_snapshot)?, keep];
        if self.connection.execute(delete, values)? > 1000 {
            self.connection.execute_batch("VACUUM")?;
        }
        Ok(self
            .connection
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

fn schema_version(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn stored_number(checkpoint: Checkpoint) -> i64 {
    u64::from(checkpoint) as i64
}

fn read_action(row: &Row) -> Result<Action> {
    let kind: String = row.get("kind")?;
    Ok(Action {
        id: row.get("id")?,
        key: row.get("key")?,
        started: row.get("started")?,
        ended: row.get("ended")?,
        session: row.get("session")?,
        agent: row.get("agent")?,
        // A later version may add kinds. A command is the kind about which the least is assumed.
        kind: clap::ValueEnum::from_str(&kind, false).unwrap_or(ActionKind::Command),
        tool: row.get("tool")?,
        summary: row.get("summary")?,
        before: read_checkpoint(row, "before")?,
        after: read_checkpoint(row, "after")?,
        destructive: row.get("destructive")?,
        unresolved: row.get("unresolved")?,
        failed: row.get("failed")?,
        undoes: read_json_column(row, "undoes")?,
        touched: read_json_column(row, "touched")?,
    })
}

fn read_checkpoint(row: &Row, column: &str) -> Result<Option<Checkpoint>> {
    let Some(number) = row.get::<_, Option<i64>>(column)? else {
        return Ok(None);
    };
    Ok(Some(u64::try_from(number)?.into()))
}

fn read_json_column<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    let json: String = row.get(column)?;
    serde_json::from_str(&json).with_context(|| format!("its column `{column}` cannot be read"))
}

fn is_damaged_file(error: &anyhow::Error) -> bool {
    let code = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        code,
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
    )
}

/// Whether the failure lies in the file's content, and not in its permissions, its disk or another process.
fn is_beyond_use(store: &Store, error: &anyhow::Error) -> bool {
    let Some(failure) = error.downcast_ref::<rusqlite::Error>() else {
        return false;
    };
    match failure.sqlite_error_code() {
        Some(ErrorCode::ReadOnly) => platform::private_file()
            .open(store.path(StoreFile::Ledger))
            .is_ok(),
        None | Some(ErrorCode::Unknown) => true,
        Some(_) => is_damaged_file(error),
    }
}

fn set_aside(store: &Store) -> Result<()> {
    let path = store.path(StoreFile::Ledger);
    // It is absent if another process has just set it aside.
    if let Err(error) = std::fs::rename(&path, store.path(StoreFile::DamagedLedger))
        && !platform::is_absent(&error)
    {
        let shown = text::show_path(&path);
        return Err(error).context(format!("{shown} is damaged, and could not be moved away"));
    }
    platform::remove_if_present(&store.path(StoreFile::LedgerLog))?;
    platform::remove_if_present(&store.path(StoreFile::LedgerLogIndex))?;
    store.notify(
        "The list of actions was damaged and has been started afresh. No snapshot is affected.",
    );
    Ok(())
}
