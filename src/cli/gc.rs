use anyhow::Result;

use super::{Context, DONE};
use crate::upkeep::{self, Gc};
use crate::{text, timeline};

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let before = args
        .older_than
        .as_deref()
        .map(timeline::parse_time)
        .transpose()?;
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    // Guessed retention settings could drop what the real ones keep.
    let (settings, store) = (crate::config::Settings::load()?, workspace.store()?);
    let snapshots = args
        .references
        .iter()
        .map(|reference| Ok(workspace.local(&store, reference)?.seq))
        .collect::<Result<_>>()?;
    let collected = out.with_progress("Packing", |_| {
        upkeep::gc(
            &store,
            &settings,
            &Gc {
                snapshots,
                keep: args.keep,
                before,
                dry_run: args.dry_run,
            },
        )
    })?;
    let stretch = |run: &[u64]| {
        if run.len() > 2 {
            format!("{}-{}", run[0], run[run.len() - 1])
        } else {
            run.iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        }
    };
    let numbers = collected
        .dropped
        .chunk_by(|a, b| a + 1 == *b)
        .map(stretch)
        .collect::<Vec<_>>()
        .join(", ");
    let dropped = text::count(collected.dropped.len(), "snapshot")
        + &if numbers.is_empty() {
            numbers
        } else {
            format!(" ({})", text::shorten(&numbers, 200))
        };
    match args.dry_run {
        true => out.data(format!(
            "Would drop {dropped}, and keep {}.",
            collected.kept
        )),
        false => out.say(format!(
            "Dropped {dropped}, kept {}, and freed {}.",
            collected.kept,
            text::size(collected.freed_bytes)
        )),
    }
    if !collected.spared.is_empty() {
        out.say(format!(
            "Kept besides: {} not pushed yet. Push first, or name them as REFs.",
            text::count(collected.spared.len(), "snapshot")
        ));
    }
    store
        .take_notices()
        .iter()
        .for_each(|notice| out.warn(notice));
    out.result(&collected).map(|()| DONE)
}
