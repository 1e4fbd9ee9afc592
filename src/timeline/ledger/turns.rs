//! The ledger's turns.

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::file::Ledger;
use super::rows::{TURNS, read_turn};
use crate::timeline::action::SAME_MOMENT_MS;
use crate::timeline::turn::{Turn, TurnStart};

impl Ledger {
    /// Adds the turn, and returns its token. If a second installation of the hook has just added it, that
    /// one's token is returned.
    pub fn begin_turn(&mut self, start: &TurnStart) -> Result<String> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let twin = "SELECT token FROM turns WHERE id = (SELECT max(id) FROM turns WHERE session = ?1) \
                    AND prompt = ?2 AND abs(started - ?3) < ?4 \
                    AND NOT EXISTS (SELECT 1 FROM details WHERE turn = id)";
        let values = params![start.session, start.prompt, start.started, SAME_MOMENT_MS];
        let found = transaction.query_row(twin, values, |row| row.get(0));
        if let Some(token) = found.optional()? {
            return Ok(token);
        }
        number_of(&transaction, start)?;
        transaction.commit()?;
        Ok(start.token.clone())
    }

    /// Oldest first.
    pub fn turns(&self) -> Result<Vec<Turn>> {
        let mut query = self.connection.prepare(TURNS)?;
        let turns = query.query_map([], read_turn)?.collect::<Result<_, _>>();
        turns.context("the list of turns is damaged. Run `claude-backup verify --repair`")
    }
}

/// The turn's number in this ledger, to which it is added if need be. An agent can move from one project
/// to another within a turn.
pub(super) fn number_of(connection: &Connection, start: &TurnStart) -> Result<i64> {
    let known = "SELECT id FROM turns WHERE token = ?";
    let found = connection.query_row(known, [&start.token], |row| row.get(0));
    if let Some(id) = found.optional()? {
        return Ok(id);
    }
    connection.execute(
        "INSERT INTO turns (token, started, session, agent, prompt) VALUES (?, ?, ?, ?, ?)",
        params![
            start.token,
            start.started,
            start.session,
            start.agent,
            start.prompt
        ],
    )?;
    Ok(connection.last_insert_rowid())
}
