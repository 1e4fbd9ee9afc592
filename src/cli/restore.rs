//! `restore` and `recover`.

use std::path::PathBuf;

use anyhow::Result;

use super::context::{Context, from_shell};
use super::report;
use crate::restore::{RestoreOptions, RunMode};

#[derive(clap::Args)]
#[command(override_usage = "claude-backup restore [OPTIONS] [REF] [PATH]...")]
pub struct RestoreArgs {
    /// The snapshot (latest if left out), then the paths to take from it (all if left out)
    #[arg(value_name = "[REF] [PATH]")]
    arguments: Vec<PathBuf>,
    /// Also delete what the snapshot does not have: an exact rewind
    #[arg(long)]
    clean: bool,
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Write into another folder, leaving the project alone
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Also bring back missing branches, tags and stashes, and the index
    #[arg(long)]
    git: bool,
    /// Do not save the present state first, as on a full disk. This cannot be undone
    #[arg(long)]
    no_backup: bool,
}

#[derive(clap::Args)]
pub struct RecoverArgs {
    /// A path, a folder, part of a name, or a glob
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
}

pub fn restore(context: &Context, args: RestoreArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_restoring()?;
    let (revision, paths) = workspace.split_restore_arguments(&args.arguments)?;
    let options = RestoreOptions {
        clean: args.clean,
        mode: RunMode::from_flag(args.dry_run),
        into: args.into.as_deref().map(from_shell),
        git: args.git,
        no_backup: args.no_backup,
        agent: "cli",
    };
    let report = out.with_progress("Restoring", |_| {
        workspace.restore(revision, paths, &options)
    })?;
    report::print(out, &report, "Restored")
}

pub fn recover(context: &Context, args: RecoverArgs) -> Result<i32> {
    let workspace = context.workspace_for_restoring()?;
    let options = RestoreOptions {
        mode: RunMode::from_flag(args.dry_run),
        agent: "cli",
        ..RestoreOptions::default()
    };
    let report = workspace.recover(&args.paths, &options)?;
    report::print(&context.out, &report, "Restored")
}
