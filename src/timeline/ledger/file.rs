//! Opens the ledger's file, brings it up to date, and mends it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Row};

use super::rows::{ACTIONS_WITH_DETAILS, TURNS, read_action, read_turn};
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
    CREATE INDEX IF NOT EXISTS open_actions ON actions (id) WHERE ended IS NULL;";

/// The first release goes on writing to a ledger that has these, which it could not if `actions` had grown.
const LATER_TABLES: &str = "
    CREATE TABLE IF NOT EXISTS details (
        action INTEGER PRIMARY KEY, turn INTEGER, claim TEXT, unreported INTEGER NOT NULL,
        undoes_in_part TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS turns (
        id INTEGER PRIMARY KEY AUTOINCREMENT, token TEXT NOT NULL UNIQUE, started INTEGER NOT NULL,
        session TEXT NOT NULL, agent TEXT NOT NULL, prompt TEXT);";
const VERSION: i64 = 2;

pub struct Ledger {
    pub(super) connection: Connection,
    /// For messages.
    pub(super) path: PathBuf,
}

/// A ledger that another thread may be opening.
pub struct LedgerOpening(Arc<LazyLock<Mutex<Option<Ledger>>, Opener>>);

type Opener = Box<dyn FnOnce() -> Mutex<Option<Ledger>> + Send>;

impl LedgerOpening {
    pub fn done(ledger: Ledger) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(|| {
            Mutex::new(Some(ledger))
        }))))
    }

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
            let version = schema_version(&connection)?;
            if version == 1 {
                // There is no room to add the later tables, so empty ones in memory stand in.
                let tables = LATER_TABLES.replace("CREATE TABLE", "CREATE TEMP TABLE");
                connection.execute_batch(&format!("PRAGMA temp_store = MEMORY; {tables}"))?;
            }
            if version > 0 {
                return Ok(Self { connection, path });
            }
        }
        // No action has ever been recorded, and none can be now.
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(&format!("{SCHEMA} {LATER_TABLES} PRAGMA query_only = ON"))?;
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
        // A turn's actions stay, and can still be undone one by one.
        self.remove_unreadable("turns", TURNS, |row| read_turn(row).is_ok())?;
        self.remove_unreadable("actions", ACTIONS_WITH_DETAILS, |row| {
            read_action(row).is_ok()
        })
    }

    /// Returns how many rows it removed.
    fn remove_unreadable(
        &self,
        table: &str,
        query: &str,
        is_readable: fn(&Row) -> bool,
    ) -> Result<usize> {
        let mut query = self.connection.prepare(query)?;
        let check = |row: &Row| Ok((row.get::<_, i64>("id")?, is_readable(row)));
        let mut damaged: Vec<_> = query.query_map([], check)?.collect::<Result<_, _>>()?;
        damaged.retain(|(_, is_readable)| !is_readable);
        for (id, _) in &damaged {
            self.connection
                .execute(&format!("DELETE FROM {table} WHERE id = ?"), [id])?;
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
        if schema_version(&connection)? < VERSION {
            let _setup = store.wait_for(LockName::Setup, Lock::patience())?;
            connection.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {SCHEMA} {LATER_TABLES} \
                 PRAGMA user_version = {VERSION}; COMMIT"
            ))?;
        }
        Ok(Self { connection, path })
    }
}

fn schema_version(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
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
