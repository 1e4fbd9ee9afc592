//! An action and a turn as the ledger's tables hold them.

use anyhow::{Context, Result};
use rusqlite::Row;
use serde::de::DeserializeOwned;

use crate::timeline::action::{Action, ActionKind};
use crate::timeline::checkpoint::Checkpoint;
use crate::timeline::turn::{Turn, TurnStart};

/// [`read_action`] takes the columns by position, which is several times quicker than by name. An action
/// that the first release recorded has no details.
pub const ACTIONS_WITH_DETAILS: &str = "
    SELECT id, key, started, ended, session, agent, kind, tool, summary, before, after, destructive,
        unresolved, failed, undoes, touched,
        turn, coalesce(claim, 'null'), coalesce(unreported, 0), coalesce(undoes_in_part, '[]')
    FROM actions LEFT JOIN details ON action = id";

pub const TURNS: &str = "SELECT id, token, started, session, agent, prompt FROM turns ORDER BY id";

pub fn read_turn(row: &Row) -> rusqlite::Result<Turn> {
    let start = TurnStart {
        token: row.get("token")?,
        started: row.get("started")?,
        session: row.get("session")?,
        agent: row.get("agent")?,
        prompt: row.get("prompt")?,
    };
    let id = row.get("id")?;
    Ok(Turn { id, start })
}

pub fn stored_number(checkpoint: Checkpoint) -> i64 {
    u64::from(checkpoint) as i64
}

pub fn read_action(row: &Row) -> Result<Action> {
    let kind: String = row.get(6)?;
    Ok(Action {
        id: row.get(0)?,
        key: row.get(1)?,
        started: row.get(2)?,
        ended: row.get(3)?,
        session: row.get(4)?,
        agent: row.get(5)?,
        // A later version may add kinds. A command is the kind about which the least is assumed.
        kind: clap::ValueEnum::from_str(&kind, false).unwrap_or(ActionKind::Command),
        tool: row.get(7)?,
        summary: row.get(8)?,
        before: read_checkpoint(row, 9)?,
        after: read_checkpoint(row, 10)?,
        destructive: row.get(11)?,
        unresolved: row.get(12)?,
        failed: row.get(13)?,
        undoes: read_json_column(row, 14, "undoes")?,
        touched: read_json_column(row, 15, "touched")?,
        turn: row.get(16)?,
        claim: read_json_column(row, 17, "claim")?,
        unreported: row.get(18)?,
        undoes_in_part: read_json_column(row, 19, "undoes_in_part")?,
    })
}

fn read_checkpoint(row: &Row, column: usize) -> Result<Option<Checkpoint>> {
    let Some(number) = row.get::<_, Option<i64>>(column)? else {
        return Ok(None);
    };
    Ok(Some(u64::try_from(number)?.into()))
}

fn read_json_column<T: DeserializeOwned>(row: &Row, column: usize, name: &str) -> Result<T> {
    let json: String = row.get(column)?;
    serde_json::from_str(&json).with_context(|| format!("its column `{name}` cannot be read"))
}
