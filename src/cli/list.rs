//! `list`: the snapshots.

use anyhow::Result;

use super::context::{Context, DONE};
use super::output::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use super::table::{TableCell, table};
use crate::text;
use crate::timeline::{self, ListFilter, SnapshotRow};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only those since a time, such as 2h or 2026-03-01
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only those whose message or name holds TEXT
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Only pinned ones
    #[arg(long)]
    pinned: bool,
    /// Only those that have a name: the checkpoints
    #[arg(long)]
    named: bool,
    /// Show dates instead of ages
    #[arg(long)]
    absolute: bool,
    /// At most N [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &Context, args: ListArgs) -> Result<i32> {
    let out = &context.out;
    let since = match args.since {
        Some(since) => Some(timeline::parse_time(since.trim_start_matches('@'))?),
        None => None,
    };
    let filter = ListFilter {
        since,
        grep: args.grep,
        only_pinned: args.pinned,
        only_named: args.named,
        limit: args.limit.or(context.default_limit()),
    };
    let answer = context.workspace_for_recovery()?.list(&filter)?;
    out.warn_all(&answer.warnings);
    let snapshots = answer.value;
    if out.json {
        out.result(&snapshots)?;
        return Ok(DONE);
    }
    if !snapshots.is_empty() {
        let headings = [">#", "id", "when", "changes", "where", "name", "trigger"];
        let show_time = if args.absolute {
            text::local_time
        } else {
            text::ago
        };
        out.data(table(
            &headings,
            snapshots.iter().map(|snapshot| row(snapshot, show_time)),
        ));
    } else if answer.warnings.is_empty() {
        out.say("No snapshots.");
    } else {
        out.say("No readable snapshots.");
    }
    if args.limit.is_none() && Some(snapshots.len()) == filter.limit {
        out.say("These are the newest; --limit shows more.");
    }
    Ok(DONE)
}

fn row(snapshot: &SnapshotRow, show_time: fn(i64) -> String) -> Vec<TableCell> {
    let changes = match snapshot.changes {
        Some(counts) if counts.removed == 0 => (PLAIN, counts.to_string()),
        Some(counts) => (RED, counts.to_string()),
        None if snapshot.machine.is_some() => (PLAIN, String::new()),
        None => (RED, "?".into()),
    };
    let place = if let Some(machine) = &snapshot.machine {
        (GREEN, format!("pushed by {machine}"))
    } else if snapshot.pushed {
        (GREEN, "pushed".into())
    } else {
        (YELLOW, "local".into())
    };
    let mut marks = Vec::from_iter(snapshot.name.as_deref());
    if snapshot.pinned {
        marks.push("(pinned)");
    }
    vec![
        (BOLD, snapshot.seq.to_string()),
        (DIM, snapshot.id[..8].into()),
        (PLAIN, show_time(snapshot.time)),
        changes,
        place,
        (CYAN, marks.join(" ")),
        (PLAIN, text::shorten(&snapshot.message, 100)),
    ]
}
