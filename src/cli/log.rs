//! `log`: the recorded actions, or one of them as a diff.

use anyhow::Result;

use super::context::{Context, DONE};
use super::output::{BOLD, DIM, Output, PLAIN, RED, paint};
use super::table::{TableCell, table};
use crate::store::Store;
use crate::text;
use crate::timeline::{self, Action, ActionKind, LogEntry, LogFilter};
use crate::workspace::{Viewer, Workspace};

#[derive(clap::Args)]
pub struct LogArgs {
    /// Show what this action changed, as a diff
    action: Option<i64>,
    /// Only the session whose id starts with ID
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this agent's, such as claude-code
    #[arg(long)]
    agent: Option<String>,
    /// Only this kind
    #[arg(long)]
    kind: Option<ActionKind>,
    /// Write OpenTelemetry spans, as OTLP JSON
    #[arg(long, conflicts_with = "action")]
    otel: bool,
    /// At most N [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &Context, args: LogArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    if let Some(id) = args.action {
        print_action(out, &workspace, id)?;
        return Ok(DONE);
    }
    let default_limit = if args.otel {
        None
    } else {
        context.default_limit()
    };
    let answer = workspace.log(&LogFilter {
        session: args.session,
        agent: args.agent,
        kind: args.kind,
        limit: args.limit.or(default_limit),
    })?;
    out.warn_all(&answer.warnings);
    if args.otel {
        print_spans(out, &workspace, &answer.value)?;
        return Ok(DONE);
    }
    let entries: Vec<LogEntry> = answer.value.into_iter().map(|(_, entry)| entry).collect();
    if entries.is_empty() {
        out.say("No recorded actions.");
    } else {
        let headings = [">#", "when", "session", "kind", "action", "changed"];
        let length = session_length(&entries);
        out.data(table(
            &headings,
            entries.iter().map(|entry| row(entry, length)),
        ));
    }
    out.result(&entries)?;
    Ok(DONE)
}

fn print_action(out: &Output, workspace: &Workspace, id: i64) -> Result<()> {
    let (entry, patch) = workspace.action(id, Viewer::User)?;
    let title = paint(BOLD, format!("Action {id}:"));
    out.data(format!("{title} {}", text::printable(&entry.summary)));
    let details = format!(
        "{}, {}, by {} in session {}; {}",
        entry.kind.name(),
        text::ago(entry.time),
        entry.agent,
        entry.session,
        outcome(&entry)
    );
    out.data(paint(DIM, details));
    for loss in &entry.git {
        out.data(format!("{} {loss}", paint(RED, "removed")));
    }
    if entry.unresolved {
        out.data("Some of its targets could not be known beforehand, so only this project was saved for them.");
    }
    out.patch(&patch);
    let mut described = serde_json::to_value(&entry)?;
    described["patch"] = patch.into();
    out.result(&described)
}

fn print_spans(out: &Output, workspace: &Workspace, actions: &[(Action, LogEntry)]) -> Result<()> {
    // Without a store there are no actions, and so no ids to derive from the store's.
    let store_id = Store::open(&workspace.project)?.map(|store| store.record.id);
    let spans = timeline::to_otlp(&store_id.unwrap_or_default(), actions);
    out.raw(format!("{spans}\n").as_bytes());
    Ok(())
}

/// How much of a session's id it takes to tell it from its neighbours in the list.
fn session_length(entries: &[LogEntry]) -> usize {
    let look_alike = |pair: &[LogEntry], length: usize| {
        let start = pair[0].session.get(..length);
        pair[0].session != pair[1].session
            && start.is_some_and(|start| pair[1].session.starts_with(start))
    };
    for length in [14, 20] {
        if !entries.windows(2).any(|pair| look_alike(pair, length)) {
            return length;
        }
    }
    200
}

fn row(entry: &LogEntry, session_length: usize) -> Vec<TableCell> {
    let session: String = entry.session.chars().take(session_length).collect();
    let style = if entry.destructive { RED } else { PLAIN };
    vec![
        (BOLD, entry.id.to_string()),
        (PLAIN, text::ago(entry.time)),
        (DIM, session.trim_end_matches('-').into()),
        (DIM, entry.kind.name()),
        (style, text::shorten(&entry.summary, 60)),
        (PLAIN, outcome(entry)),
    ]
}

/// What an action changed, and how it ended.
fn outcome(entry: &LogEntry) -> String {
    let mut outcome = changed(entry);
    if entry.failed {
        outcome += " (failed)";
    }
    if entry.undone {
        outcome += " (undone)";
    }
    if !entry.finished {
        outcome += " (unfinished)";
    }
    outcome
}

fn changed(entry: &LogEntry) -> String {
    let mut changed = Vec::new();
    for path in entry.changed.iter().take(2) {
        changed.push(text::shorten(&text::printable(path), 70));
    }
    if entry.changed_count > 2 {
        changed.push(format!("{} more", entry.changed_count - 2));
    }
    changed.extend(entry.git.iter().take(2).cloned());
    if !changed.is_empty() {
        changed.join(", ")
    } else if entry.unreadable.is_some() {
        "unknown".into()
    } else if entry.is_dropped {
        "no longer kept".into()
    } else if entry.reversible {
        "folders or modes".into()
    } else {
        "nothing".into()
    }
}
