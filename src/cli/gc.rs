use anyhow::Result;

use super::context::{Context, DONE};
use crate::config::Settings;
use crate::upkeep::{self, Collected, GcRequest};
use crate::{text, timeline};

#[derive(clap::Args)]
pub struct GcArgs {
    /// Snapshots to drop. With no choice at all, those that retention would
    #[arg(value_name = "REF")]
    references: Vec<String>,
    /// Drop all but the newest N, and the pinned ones
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Drop those older than AGE, such as 7d
    #[arg(long, value_name = "AGE")]
    older_than: Option<String>,
    /// Only say what would be dropped
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, args: GcArgs) -> Result<i32> {
    let out = &context.out;
    let before = args.older_than.as_deref().map(timeline::parse_time);
    let mut request = GcRequest {
        snapshots: Vec::new(),
        keep: args.keep,
        before: before.transpose()?,
        dry_run: args.dry_run,
    };
    let workspace = context.workspace_for_recovery()?;
    // Guessed retention settings could drop what the real ones keep.
    let settings = Settings::load()?;
    let store = workspace.store()?;
    for reference in &args.references {
        request
            .snapshots
            .push(workspace.local(&store, reference)?.seq);
    }
    let collected = out.with_progress("Packing", |_| upkeep::gc(&store, &settings, &request))?;
    report(context, &collected);
    for notice in store.take_notices() {
        out.warn(&notice);
    }
    out.result(&collected)?;
    Ok(DONE)
}

fn report(context: &Context, collected: &Collected) {
    let out = &context.out;
    let mut dropped = text::count(collected.dropped.len(), "snapshot");
    if !collected.dropped.is_empty() {
        dropped += &format!(" ({})", text::shorten(&as_ranges(&collected.dropped), 200));
    }
    let kept = collected.kept;
    if collected.dry_run {
        out.data(format!("Would drop {dropped}, and keep {kept}."));
    } else {
        let freed = text::size(collected.freed_bytes);
        out.say(format!(
            "Dropped {dropped}, kept {kept}, and freed {freed}."
        ));
    }
    if collected.cramped {
        out.warn(
            "The disk is too full to free all that was dropped. Free some other space, or drop more, \
             and run `claude-backup gc` again.",
        );
    }
    if !collected.spared.is_empty() {
        let spared = text::count(collected.spared.len(), "snapshot");
        out.say(format!(
            "Kept besides: {spared} not pushed yet. Push first, or name them as REFs."
        ));
    }
}

/// Writes 1, 2, 3, 5, 6 as `1-3, 5, 6`.
pub fn as_ranges(numbers: &[u64]) -> String {
    let mut parts = Vec::new();
    for run in numbers.chunk_by(|a, b| a + 1 == *b) {
        match run {
            [first, _, .., last] => parts.push(format!("{first}-{last}")),
            few => parts.extend(few.iter().map(u64::to_string)),
        }
    }
    parts.join(", ")
}
