//! The record of actions, in SQLite. It only points at snapshots, so losing it loses none.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;
use crate::platform;
use crate::store::{Lock, Store};

const FILE: &str = "ledger.sqlite";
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum ActionKind {
    FileWrite,
    FileCreate,
    FileDelete,
    #[default]
    Command,
    Network,
    Restore,
    Undo,
}

impl ActionKind {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }
}

/// Another project, or the store for outside paths, that an action reached into.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Touched {
    /// In the form of [`crate::text::quote`], as are `paths`.
    pub root: String,
    pub before: Checkpoint,
    pub after: Option<Checkpoint>,
    /// What the snapshots of outside paths cover.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Action {
    pub id: i64,
    /// The same for the hooks before and after one tool call.
    pub key: String,
    /// In milliseconds.
    pub started: i64,
    pub ended: Option<i64>,
    pub session: String,
    pub agent: String,
    pub kind: ActionKind,
    pub tool: String,
    pub summary: String,
    /// `None` for an action that cannot change files.
    pub before: Option<Checkpoint>,
    pub after: Option<Checkpoint>,
    pub destructive: bool,
    /// Some target could not be known, so only the current project was saved.
    pub unresolved: bool,
    pub failed: bool,
    pub undoes: Vec<i64>,
    pub touched: Vec<Touched>,
}

impl Action {
    pub fn now() -> i64 {
        jiff::Timestamp::now().as_millisecond()
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let number = |name| {
            row.get::<_, Option<i64>>(name)
                .map(|seq| seq.map(|seq| Checkpoint::from(seq as u64)))
        };
        Ok(Self {
            id: row.get("id")?,
            key: row.get("key")?,
            started: row.get("started")?,
            ended: row.get("ended")?,
            session: row.get("session")?,
            agent: row.get("agent")?,
            kind: clap::ValueEnum::from_str(&row.get::<_, String>("kind")?, false)
                .unwrap_or_default(),
            tool: row.get("tool")?,
            summary: row.get("summary")?,
            before: number("before")?,
            after: number("after")?,
            destructive: row.get("destructive")?,
            unresolved: row.get("unresolved")?,
            failed: row.get("failed")?,
            undoes: serde_json::from_str(&row.get::<_, String>("undoes")?).unwrap_or_default(),
            touched: serde_json::from_str(&row.get::<_, String>("touched")?).unwrap_or_default(),
        })
    }
}

#[derive(Default)]
pub struct Filter {
    /// The start of a session's id.
    pub session: Option<String>,
    pub agent: Option<String>,
    pub kind: Option<ActionKind>,
    pub limit: Option<usize>,
}

pub struct Ledger(Connection);

impl Ledger {
    /// Runs `work` on the ledger. One that turns out to be damaged is set aside and started afresh.
    pub fn with<T>(store: &Store, work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        Self::with_kept(store, &mut None, work)
    }

    /// Lets an idle thread open the ledger, for [`Self::with_kept`]. That takes a tenth of a small hook.
    pub fn open_ahead(store: &Store) -> impl FnOnce() -> Option<Self> + use<> {
        let store = store.clone();
        let open = move || {
            store
                .dir
                .join(FILE)
                .exists()
                .then(|| Self::open(&store).ok())
                .flatten()
        };
        let opening = Arc::new(LazyLock::new(move || Mutex::new(open())));
        if let Ok(threads) = platform::threads() {
            let opening = opening.clone();
            threads.spawn(move || _ = LazyLock::force(&opening));
        }
        move || opening.lock().ok()?.take()
    }

    /// Like [`Self::with`], but the connection stays in `kept`. Only for a hook: one that stays open for
    /// long keeps the log from being emptied.
    pub fn with_kept<T>(
        store: &Store,
        kept: &mut Option<Self>,
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let is_damage = |error: &anyhow::Error| {
            let code = error
                .downcast_ref::<rusqlite::Error>()
                .and_then(rusqlite::Error::sqlite_error_code);
            matches!(
                code,
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
            )
        };
        // Damage that an older connection meets may have been set aside already, so it looks again.
        if let Some(outcome) = kept
            .as_mut()
            .map(&mut work)
            .filter(|outcome| !outcome.as_ref().is_err_and(is_damage))
        {
            return outcome;
        }
        *kept = None;
        match Self::open(store).and_then(|ledger| work(kept.insert(ledger))) {
            Err(error) if is_damage(&error) => {
                *kept = None;
                let _ = std::fs::rename(store.dir.join(FILE), store.dir.join("ledger.damaged"));
                ["-wal", "-shm"].iter().for_each(|suffix| {
                    _ = std::fs::remove_file(store.dir.join(format!("{FILE}{suffix}")))
                });
                store.notify(
                    "The list of actions was damaged and has been started afresh. No snapshot is affected.",
                );
                work(&mut Self::open(store)?)
            }
            outcome => outcome,
        }
    }

    fn open(store: &Store) -> Result<Self> {
        let path = store.dir.join(FILE);
        // SQLite gives its side files the mode of this one. Closing a file drops the process's locks on it.
        if !path.exists() {
            platform::private_file()
                .open(&path)
                .context("could not create the ledger")?;
        }
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        // A checkpoint on every close would put two more fsyncs on each hook. But each process reads the
        // whole log as it opens, and SQLite's automatic checkpoints do not shorten it for a later process.
        let is_short = std::fs::metadata(store.dir.join(format!("{FILE}-wal")))
            .map_or(true, |log| log.len() < MAX_LOG_BYTES);
        connection.set_db_config(
            rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
            is_short,
        )?;
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        if connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? == 0 {
            let _setup = store.lax_wait_for("setup", Lock::patience())?;
            connection.execute_batch(&format!("PRAGMA journal_mode = WAL; {SCHEMA}"))?;
        }
        Ok(Self(connection))
    }

    /// Adds the action and returns its id, unless a second installation of the hook has just done so.
    pub fn add(&mut self, action: &Action) -> Result<i64> {
        const SAME_MOMENT: i64 = 3000;
        let transaction = self
            .0
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let twin = "SELECT id FROM actions WHERE key = ?1 AND key != '' AND (ended IS NULL OR ?2) AND abs(coalesce(ended, started) - ?3) < ?4";
        let values = params![
            action.key,
            action.ended.is_some(),
            Action::now(),
            SAME_MOMENT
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
                action.before.map(|at| u64::from(at) as i64),
                action.after.map(|at| u64::from(at) as i64),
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
            action.after.map(|at| u64::from(at) as i64),
            action.failed,
            serde_json::to_string(&action.touched)?,
            action.id
        ];
        self.0.execute(
            "UPDATE actions SET ended = ?, after = ?, failed = ?, touched = ? WHERE id = ? AND ended IS NULL",
            values,
        )?;
        Ok(())
    }

    fn select(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Action>> {
        let mut query = self
            .0
            .prepare(&format!("SELECT * FROM actions WHERE {condition}"))?;
        Ok(query
            .query_map(values, Action::read)?
            .collect::<rusqlite::Result<_>>()?)
    }

    pub fn get(&self, id: i64) -> Result<Option<Action>> {
        Ok(self.select("id = ?", [id])?.pop())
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
    pub fn list(&self, filter: &Filter) -> Result<Vec<Action>> {
        let condition = "(?1 IS NULL OR substr(session, 1, length(?1)) = ?1) AND (?2 IS NULL OR agent = ?2) \
                         AND (?3 IS NULL OR kind = ?3) ORDER BY id DESC LIMIT ?4";
        let limit = filter
            .limit
            .and_then(|limit| i64::try_from(limit).ok())
            .unwrap_or(-1);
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

    /// Others that could change files while this one ran.
    pub fn overlapping(&self, action: &Action) -> Result<Vec<Action>> {
        let Some(ended) = action.ended else {
            return Ok(Vec::new());
        };
        let condition = "id != ?1 AND id BETWEEN ?1 - 200 AND ?1 + 200 AND before IS NOT NULL AND started < ?2 AND ended > ?3 ORDER BY id";
        self.select(condition, params![action.id, ended, action.started])
    }

    /// Those whose undo has not itself been undone.
    pub fn undone(&self) -> Result<HashSet<i64>> {
        let (mut undone, undos) = (
            HashSet::new(),
            self.select(
                "kind = 'undo' AND NOT failed AND ended IS NOT NULL ORDER BY id DESC",
                [],
            )?,
        );
        for undo in undos {
            if !undone.contains(&undo.id) {
                undone.extend(undo.undoes);
            }
        }
        Ok(undone)
    }

    /// Forgets the actions that began before the oldest snapshot, and all but the newest `keep`.
    pub fn trim(&self, before: i64, keep: u32) -> Result<()> {
        let delete =
            "DELETE FROM actions WHERE started < ? OR id <= (SELECT max(id) FROM actions) - ?";
        if self.0.execute(delete, params![before, keep])? > 1000 {
            self.0.execute_batch("VACUUM")?;
        }
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}
