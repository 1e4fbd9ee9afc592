use std::io::IsTerminal;

use anyhow::Result;

use super::output::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, table};
use super::{Context, DONE};
use crate::text;
use crate::timeline::{self, Listed, Listing};

/// What a terminal gets unless `--limit` says otherwise.
pub const SCREENFUL: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// Only those since a time, such as 2h or 2026-03-01
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only those whose message or name holds TEXT
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Only pinned ones
    #[arg(long)]
    pinned: bool,
    /// Show dates instead of ages
    #[arg(long)]
    absolute: bool,
    /// At most N [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

pub fn default_limit(context: &Context) -> Option<usize> {
    (!context.out.json && std::io::stdout().is_terminal()).then_some(SCREENFUL)
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let out = &context.out;
    let since = args
        .since
        .map(|since| timeline::parse_time(since.trim_start_matches('@')))
        .transpose()?;
    let listing = Listing {
        since,
        grep: args.grep,
        only_pinned: args.pinned,
        before: None,
        limit: args.limit.or(default_limit(context)),
    };
    let listed = context.workspace_for_recovery()?.list(&listing)?;
    if out.json {
        return out.result(&listed).map(|()| DONE);
    }
    let row = |snapshot: &Listed| {
        let marks = snapshot
            .name
            .iter()
            .map(String::as_str)
            .chain(snapshot.pinned.then_some("(pinned)"))
            .collect::<Vec<_>>();
        let has_losses = snapshot.changes.is_none_or(|counts| counts.removed > 0);
        vec![
            (BOLD, snapshot.seq.to_string()),
            (DIM, snapshot.id[..8].into()),
            (
                PLAIN,
                if args.absolute {
                    text::local_time(snapshot.time)
                } else {
                    text::ago(snapshot.time)
                },
            ),
            (
                if has_losses { RED } else { PLAIN },
                snapshot
                    .changes
                    .map_or("?".into(), |counts| counts.to_string()),
            ),
            if snapshot.pushed {
                (GREEN, "pushed".into())
            } else {
                (YELLOW, "local".into())
            },
            (CYAN, marks.join(" ")),
            (PLAIN, text::shorten(&snapshot.message, 100)),
        ]
    };
    match listed.is_empty() {
        true => out.say("No snapshots."),
        false => out.data(table(
            &[">#", "id", "when", "changes", "where", "name", "trigger"],
            listed.iter().map(row),
        )),
    }
    if args.limit.is_none() && Some(listed.len()) == listing.limit {
        out.say("These are the newest; --limit shows more.");
    }
    Ok(DONE)
}
