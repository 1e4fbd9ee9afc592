use anyhow::Result;

use super::output::{BOLD, DIM, PLAIN, RED, paint, table};
use super::{Context, DONE, list};
use crate::text;
use crate::timeline::{self, ActionKind, LogEntry, LogFilter};

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    if let Some(id) = args.action {
        let (entry, patch) = workspace.action(id, false)?;
        out.data(format!(
            "{} {}",
            paint(BOLD, format!("Action {id}:")),
            text::printable(&entry.summary)
        ));
        out.data(paint(
            DIM,
            format!(
                "{}, {}, by {} in session {}; {}",
                entry.kind.name(),
                text::ago(entry.time),
                entry.agent,
                entry.session,
                effect(&entry)
            ),
        ));
        entry
            .git
            .iter()
            .for_each(|loss| out.data(format!("{} {loss}", paint(RED, "removed"))));
        if entry.unresolved {
            out.data(
                "Some of its targets could not be known beforehand, so only this project was saved for them.",
            );
        }
        out.patch(&patch);
        let mut described = serde_json::to_value(&entry)?;
        described["patch"] = patch.into();
        return out.result(&described).map(|()| DONE);
    }
    let limit = args
        .limit
        .or(list::default_limit(context).filter(|_| !args.otel));
    let actions = workspace.log(&LogFilter {
        session: args.session,
        agent: args.agent,
        kind: args.kind,
        limit,
    })?;
    if args.otel {
        let store = workspace
            .store()
            .map(|store| store.record.id)
            .unwrap_or_default();
        out.raw((serde_json::to_string(&timeline::to_otlp(&store, &actions))? + "\n").as_bytes());
        return Ok(DONE);
    }
    let entries: Vec<LogEntry> = actions.into_iter().map(|(_, entry)| entry).collect();
    // Enough of a session's id to tell it from the others.
    let clashes = |length: usize| {
        entries.windows(2).any(|pair| {
            pair[0].session != pair[1].session
                && pair[0]
                    .session
                    .get(..length)
                    .is_some_and(|start| pair[1].session.starts_with(start))
        })
    };
    let length = [14, 20]
        .into_iter()
        .find(|length| !clashes(*length))
        .unwrap_or(200);
    let row = |entry: &LogEntry| {
        vec![
            (BOLD, entry.id.to_string()),
            (PLAIN, text::ago(entry.time)),
            (
                DIM,
                entry
                    .session
                    .chars()
                    .take(length)
                    .collect::<String>()
                    .trim_end_matches('-')
                    .into(),
            ),
            (DIM, entry.kind.name()),
            (
                if entry.destructive { RED } else { PLAIN },
                text::shorten(&entry.summary, 60),
            ),
            (PLAIN, effect(entry)),
        ]
    };
    match entries.is_empty() {
        true => out.say("No recorded actions."),
        false => out.data(table(
            &[">#", "when", "session", "kind", "action", "changed"],
            entries.iter().map(row),
        )),
    }
    out.result(&entries).map(|()| DONE)
}

fn effect(entry: &LogEntry) -> String {
    let files = entry
        .changed
        .iter()
        .take(2)
        .map(|path| text::shorten(&text::printable(path), 70));
    let more = (entry.changed_count > 2).then(|| format!("{} more", entry.changed_count - 2));
    let changed: Vec<_> = files
        .chain(more)
        .chain(entry.git.iter().take(2).cloned())
        .collect();
    let flags = [
        (entry.failed, " (failed)"),
        (entry.undone, " (undone)"),
        (!entry.finished, " (unfinished)"),
    ];
    let nothing = if entry.reversible {
        "folders or modes"
    } else {
        "nothing"
    };
    (if changed.is_empty() {
        nothing.into()
    } else {
        changed.join(", ")
    }) + &flags
        .iter()
        .filter(|(is_set, _)| *is_set)
        .map(|(_, word)| *word)
        .collect::<String>()
}
