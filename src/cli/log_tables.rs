//! The tables that `log` prints.

use anstyle::Style;

use super::output::{BOLD, DIM, PLAIN, RED};
use super::table::{TableCell, table};
use crate::text;
use crate::timeline::{ActionGroup, ChangedPaths, LogEntry, SessionEntry, TurnEntry};

const SUMMARY_WIDTH: usize = 60;
/// How many paths, and how many losses of git state, a row names.
const NAMED: usize = 2;

pub fn of_actions(entries: &[LogEntry]) -> String {
    let length = session_length(entries.iter().map(|entry| &entry.session));
    let row = |entry: &LogEntry| {
        vec![
            (BOLD, entry.id.to_string()),
            (PLAIN, text::ago(entry.time)),
            session_cell(&entry.session, length),
            (DIM, entry.kind.name()),
            (
                danger_style(entry.destructive),
                text::shorten(&entry.summary, SUMMARY_WIDTH),
            ),
            (PLAIN, outcome(entry)),
        ]
    };
    table(
        &[">#", "when", "session", "kind", "action", "changed"],
        entries.iter().map(row),
    )
}

pub fn of_turns(turns: &[TurnEntry]) -> String {
    let length = session_length(turns.iter().map(|turn| &turn.session));
    let row = |turn: &TurnEntry| {
        let mut cells = vec![
            (BOLD, turn.id.to_string()),
            (PLAIN, text::ago(turn.time)),
            session_cell(&turn.session, length),
        ];
        cells.extend(group_cells(turn.prompt.as_deref(), &turn.group));
        cells
    };
    table(
        &[">turn", "when", "session", "prompt", ">actions", "changed"],
        turns.iter().map(row),
    )
}

pub fn of_sessions(sessions: &[SessionEntry]) -> String {
    let row = |session: &SessionEntry| {
        let mut cells = vec![
            (BOLD, session.session.clone()),
            (PLAIN, text::ago(session.time)),
            (DIM, session.agent.clone()),
            (PLAIN, session.turns.len().to_string()),
        ];
        cells.extend(group_cells(session.prompt.as_deref(), &session.group));
        cells
    };
    let headings = [
        "session",
        "when",
        "agent",
        ">turns",
        "first prompt",
        ">actions",
        "changed",
    ];
    table(&headings, sessions.iter().map(row))
}

fn group_cells(prompt: Option<&str>, group: &ActionGroup) -> [TableCell; 3] {
    let prompt = match prompt {
        Some(prompt) => (
            danger_style(group.destructive),
            text::shorten(prompt, SUMMARY_WIDTH),
        ),
        None => (DIM, "(not recorded)".into()),
    };
    let mut outcome = changed(&group.paths);
    if group.undone {
        outcome += " (undone)";
    }
    [
        prompt,
        (PLAIN, group.actions.len().to_string()),
        (PLAIN, outcome),
    ]
}

fn danger_style(is_destructive: bool) -> Style {
    if is_destructive { RED } else { PLAIN }
}

/// How much of a session's id it takes to tell it from the others in the list.
fn session_length<'a>(sessions: impl Iterator<Item = &'a String>) -> usize {
    let sessions = std::collections::BTreeSet::from_iter(sessions);
    let sessions = Vec::from_iter(sessions);
    let look_alike = |pair: &[&String], length: usize| {
        pair[0]
            .get(..length)
            .is_some_and(|start| pair[1].starts_with(start))
    };
    for length in [14, 20] {
        if !sessions.windows(2).any(|pair| look_alike(pair, length)) {
            return length;
        }
    }
    200
}

fn session_cell(session: &str, length: usize) -> TableCell {
    let start: String = session.chars().take(length).collect();
    (DIM, start.trim_end_matches('-').into())
}

/// What an action changed, and how it ended.
pub fn outcome(entry: &LogEntry) -> String {
    let mut outcome = changed(&entry.paths);
    let remarks = [
        (entry.background, "in the background"),
        (entry.failed, "failed"),
        (entry.undone, "undone"),
        (entry.partly_undone, "partly undone"),
        (!entry.finished, "unfinished"),
    ];
    for (_, remark) in remarks.iter().filter(|(applies, _)| *applies) {
        outcome += &format!(" ({remark})");
    }
    outcome
}

fn changed(paths: &ChangedPaths) -> String {
    let mut changed = Vec::new();
    for path in paths.changed.iter().take(NAMED) {
        changed.push(text::shorten(&text::printable(path), 70));
    }
    if paths.changed_count > NAMED {
        changed.push(format!("{} more", paths.changed_count - NAMED));
    }
    changed.extend(paths.git.iter().take(NAMED).cloned());
    if paths.git.len() > NAMED {
        changed.push(format!("{} more in git", paths.git.len() - NAMED));
    }
    if !paths.unsaved.is_empty() {
        changed.push(format!(
            "not saved: {}",
            text::first_names(&paths.unsaved, NAMED)
        ));
    }
    if !paths.out_of_reach.is_empty() {
        let label = if paths.dumps.is_empty() {
            "not saved"
        } else {
            "dumped first"
        };
        changed.push(format!(
            "{label}: {}",
            text::first_names(&paths.out_of_reach, NAMED)
        ));
    }
    if paths.loads_dumps {
        changed.push("what loading a dump wrote".into());
    }
    if paths.unreadable.is_some() {
        changed.push("unknown".into());
    } else if paths.is_dropped {
        changed.push("no longer kept".into());
    }
    if !changed.is_empty() {
        changed.join(", ")
    } else if paths.reversible {
        "folders or modes".into()
    } else if paths.may_be_unseen {
        "no saved file".into()
    } else {
        "nothing".into()
    }
}
