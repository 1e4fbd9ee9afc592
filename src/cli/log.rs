//! `log`: the recorded actions, turns or sessions, or one action as a diff.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::context::{Context, DONE};
use super::log_tables::{self, outcome};
use super::output::{BOLD, DIM, Output, RED, paint};
use crate::store::Store;
use crate::timeline::{self, Action, ActionKind, LogEntry, LogFilter};
use crate::workspace::{Answer, Viewer, Workspace};
use crate::{platform, text};

const NAMED_PATHS: usize = 20;

#[derive(clap::Args)]
pub struct LogArgs {
    /// An action's number, to show what it changed as a diff; or a path, as for --path
    #[arg(value_name = "ACTION|PATH")]
    subject: Option<PathBuf>,
    /// List the turns: each prompt, with what the agent changed for it
    #[arg(long, group = "form")]
    turns: bool,
    /// List the sessions
    #[arg(long, group = "form")]
    sessions: bool,
    /// Only those that changed this file, folder or glob. May be repeated
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Only those since this time, such as 2h or 2026-01-31
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only this turn's
    #[arg(long, value_name = "N")]
    turn: Option<i64>,
    /// Only the actions that are in no turn: restores, saves in an editor, and what `watch` saw
    #[arg(long, conflicts_with_all = ["turn", "turns"])]
    no_turn: bool,
    /// Only those with TEXT in their prompt, their summary or a path that they changed
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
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
    #[arg(long, group = "form", conflicts_with = "subject")]
    otel: bool,
    /// At most N [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &Context, args: LogArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let number = args
        .subject
        .as_ref()
        .and_then(|subject| subject.to_str()?.parse::<i64>().ok());
    let mut filter = LogFilter {
        session: args.session,
        agent: args.agent,
        kind: args.kind,
        turn: args.turn,
        no_turn: args.no_turn,
        grep: args.grep,
        since: args
            .since
            .map(|since| timeline::parse_time(since.trim_start_matches('@')))
            .transpose()?,
        paths: args.path,
        limit: args
            .limit
            .or(context.default_limit().filter(|_| !args.otel)),
    };
    match number {
        None => filter.paths.extend(args.subject),
        Some(turn) if args.turns => filter.turn = Some(turn),
        Some(id) => return print_action(out, &workspace, id, &filter).map(|()| DONE),
    }
    if args.turns {
        let turns = workspace.log(&filter, |query| query.turns())?;
        return print_list(out, "turn", &filter, turns, log_tables::of_turns);
    }
    if args.sessions {
        let sessions = workspace.log(&filter, |query| query.sessions())?;
        return print_list(out, "session", &filter, sessions, log_tables::of_sessions);
    }
    let Answer { value, warnings } = workspace.log(&filter, |query| query.actions())?;
    if args.otel {
        out.warn_all(&warnings);
        print_spans(out, &workspace, &value)?;
        return Ok(DONE);
    }
    let value = value.into_iter().map(|(_, entry)| entry).collect();
    print_list(
        out,
        "action",
        &filter,
        Answer { value, warnings },
        log_tables::of_actions,
    )
}

fn print_list<T: Serialize>(
    out: &Output,
    noun: &str,
    filter: &LogFilter,
    list: Answer<Vec<T>>,
    table: fn(&[T]) -> String,
) -> Result<i32> {
    out.warn_all(&list.warnings);
    if !list.value.is_empty() {
        if !out.json {
            out.data(table(&list.value));
        }
    } else if let Some(path) = filter.paths.first() {
        let path = text::shell_word(&platform::path_bytes(path));
        out.say(format!(
            "No recorded {noun} changed {path}. `claude-backup find {path}` lists its versions, whoever made them."
        ));
    } else if filter.is_narrowed() {
        out.say(format!("No recorded {noun}s match that."));
    } else {
        out.say(format!("No recorded {noun}s."));
    }
    out.result(&list.value)?;
    Ok(DONE)
}

fn print_action(out: &Output, workspace: &Workspace, id: i64, filter: &LogFilter) -> Result<()> {
    let (entry, patch) = workspace.action(id, filter, Viewer::User)?;
    let title = paint(BOLD, format!("Action {id}:"));
    out.data(format!("{title} {}", text::printable(&entry.summary)));
    let turn = entry
        .turn
        .map_or(String::new(), |turn| format!(", turn {turn}"));
    let details = format!(
        "{}, {}, by {} in session {}{turn}; {}",
        entry.kind.name(),
        text::ago(entry.time),
        entry.agent,
        entry.session,
        outcome(&entry)
    );
    out.data(paint(DIM, details));
    for loss in &entry.paths.git {
        out.data(format!("{} {loss}", paint(RED, "removed")));
    }
    for (paths, what) in [
        (&entry.paths.presumed, "Presumed to be its doing"),
        (&entry.paths.unsaved, "Changed, and not saved before"),
        (&entry.others, "Changed meanwhile, not by it"),
    ] {
        if !paths.is_empty() {
            out.data(format!(
                "{what}: {}.",
                text::first_names(paths, NAMED_PATHS)
            ));
        }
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
