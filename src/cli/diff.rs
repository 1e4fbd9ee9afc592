use std::path::PathBuf;

use anyhow::Result;

use super::output::difference_lines;
use super::{Context, DONE};

#[derive(clap::Args)]
#[command(override_usage = "claude-backup diff [OPTIONS] A [B] [PATH]...")]
pub struct Args {
    /// The older snapshot
    #[arg(value_name = "A", default_value = "latest")]
    old: String,
    /// The newer one (wt if left out), then paths to show as unified diffs
    #[arg(value_name = "[B] [PATH]")]
    rest: Vec<PathBuf>,
    /// Show unified diffs of everything
    #[arg(short, long)]
    patch: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    let store = workspace.store()?;
    let old = workspace.snapshot(&store, &args.old)?;
    let (new, paths) = workspace.split_reference(&store, &args.rest)?;
    let new = new.map_or_else(|| workspace.present(&store), |new| Ok(Some(new)))?;
    let comparison = workspace.diff(
        &old,
        new.as_ref(),
        paths,
        args.patch || !paths.is_empty(),
        false,
    )?;
    match &comparison.patch {
        _ if comparison.difference.is_empty() => out.say("No differences."),
        Some(patch) => out.patch(patch),
        None => out.data(difference_lines(&comparison.difference).join("\n")),
    }
    out.result(&comparison).map(|()| DONE)
}
