//! `diff`: compares two snapshots, or one with the working tree.

use std::path::PathBuf;

use anyhow::Result;

use super::context::{Context, DONE};
use super::output::difference_lines;
use crate::workspace::{DiffDetail, Viewer};

#[derive(clap::Args)]
#[command(override_usage = "claude-backup diff [OPTIONS] A [B] [PATH]...")]
pub struct DiffArgs {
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

pub fn run(context: &Context, args: DiffArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let store = workspace.store()?;
    let old = workspace.revision(&store, &args.old)?;
    let (mut new, paths) = workspace.split_reference(&store, &args.rest)?;
    if new.is_none() {
        new = workspace.working_tree(&store)?;
    }
    let detail = if args.patch || !paths.is_empty() {
        DiffDetail::Patches
    } else {
        DiffDetail::Paths
    };
    let comparison = workspace.diff(&old, new.as_ref(), paths, detail, Viewer::User)?;
    if comparison.difference.is_empty() {
        out.say("No differences.");
    } else if let Some(patch) = &comparison.patch {
        out.patch(patch);
    } else {
        out.data(difference_lines(&comparison.difference).join("\n"));
    }
    out.result(&comparison)?;
    Ok(DONE)
}
