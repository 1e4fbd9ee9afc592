//! The ledger's actions.

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, TransactionBehavior, params};

use super::file::Ledger;
use super::rows::{ACTIONS_WITH_DETAILS, read_action, stored_number};
use super::turns;
use crate::text;
use crate::timeline::action::{Action, EDITOR_AGENT, SAME_MOMENT_MS};
use crate::timeline::checkpoint::Checkpoint;
use crate::timeline::turn::TurnStart;

impl Ledger {
    /// Adds an action that belongs to no turn, and returns its id.
    pub fn add(&mut self, action: &Action) -> Result<i64> {
        self.add_in(None, action)
    }

    /// Adds the action and returns its id, unless a second installation of the hook has just done so.
    pub fn add_in(&mut self, turn: Option<&TurnStart>, action: &Action) -> Result<i64> {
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
        let turn = turn.map(|start| turns::number_of(&transaction, start));
        transaction.execute(
            "INSERT OR REPLACE INTO details VALUES (?, ?, ?, 0, ?)",
            params![
                id,
                turn.transpose()?,
                serde_json::to_string(&action.claim)?,
                serde_json::to_string(&action.undoes_in_part)?
            ],
        )?;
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

    /// Records what has been learnt of an action since it was added: its claim, whether its end went
    /// unreported, and its later snapshots.
    pub fn amend(&mut self, action: &Action) -> Result<()> {
        let transaction = self.connection.transaction()?;
        let claim = serde_json::to_string(&action.claim)?;
        transaction.execute(
            "UPDATE details SET claim = ?, unreported = ? WHERE action = ?",
            params![claim, action.unreported, action.id],
        )?;
        let touched = serde_json::to_string(&action.touched)?;
        transaction.execute(
            "UPDATE actions SET after = ?, failed = ?, touched = ? WHERE id = ?",
            params![
                action.after.map(stored_number),
                action.failed,
                touched,
                action.id
            ],
        )?;
        Ok(transaction.commit()?)
    }

    fn select(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Action>> {
        let mut query = self
            .connection
            .prepare(&format!("{ACTIONS_WITH_DETAILS} WHERE {condition}"))?;
        let mut rows = query.query(values)?;
        let mut actions = Vec::new();
        while let Some(row) = rows.next()? {
            let id: i64 = row.get(0)?;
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
    pub fn all(&self) -> Result<Vec<Action>> {
        self.select("1 ORDER BY id DESC", [])
    }

    /// Newest first.
    pub fn newest(&self, count: u32) -> Result<Vec<Action>> {
        self.select("1 ORDER BY id DESC LIMIT ?", [count])
    }

    /// The recent ones that have ended, but left no later snapshot of some other place that they reached.
    pub fn unsettled(&self) -> Result<Vec<Action>> {
        let condition = "id > (SELECT max(id) FROM actions) - 500 AND ended IS NOT NULL \
                         AND instr(touched, '\"after\":null')";
        self.select(condition, [])
    }

    /// The snapshot that the next action began from. The user's own saves end nothing.
    pub fn next_start(&self, action: &Action) -> Result<Option<Checkpoint>> {
        let later = self.select(
            "id > ? AND before IS NOT NULL AND agent != ? ORDER BY id LIMIT 1",
            params![action.id, EDITOR_AGENT],
        )?;
        Ok(later.first().and_then(|next| next.before))
    }

    /// Forgets all but the newest `keep` actions, and those up to the last one that began both before the
    /// time `before` and from a snapshot older than `oldest_snapshot`. A time alone may be wrong.
    pub fn trim(&self, before: i64, oldest_snapshot: u64, keep: u32) -> Result<()> {
        let delete = "DELETE FROM actions WHERE id <= (SELECT max(id) FROM actions) - ?3 \
                      OR id <= (SELECT max(id) FROM actions WHERE started < ?1 AND before BETWEEN 1 AND ?2 - 1)";
        let values = params![before, i64::try_from(oldest_snapshot)?, keep];
        let forgotten = self.connection.execute(delete, values)?;
        self.connection.execute(
            "DELETE FROM details WHERE action NOT IN (SELECT id FROM actions)",
            [],
        )?;
        self.connection.execute(
            "DELETE FROM turns WHERE started < ? \
             AND id NOT IN (SELECT turn FROM details WHERE turn IS NOT NULL)",
            [before],
        )?;
        if forgotten > 1000 {
            self.connection.execute_batch("VACUUM")?;
        }
        Ok(self
            .connection
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}
