use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::{Context, DONE};
use super::prune;
use crate::publish::{self, PushOptions, PushStatus};
use crate::workspace::{SaveRequest, Workspace};
use crate::{background, text};

#[derive(clap::Args)]
pub struct PushArgs {
    /// Also send older snapshots that the remote lacks, as after it was wiped
    #[arg(long)]
    all: bool,
    /// Push a path again that was pruned, or that the remote refused
    #[arg(long, value_name = "PATH")]
    allow: Vec<PathBuf>,
}

pub fn run(context: &Context, args: PushArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace()?;
    let remote = workspace.require_remote()?;
    for path in &args.allow {
        let path = prune::inside(&workspace, path)?;
        if !publish::allow(&workspace.store()?, &remote, &path)? {
            out.warn(&format!(
                "{} was neither pruned nor refused",
                text::printable(&path)
            ));
        }
    }
    save_first(context, &workspace)?;
    let store = workspace.store()?;
    publish::opt_in(&store)?;
    let pushed = out.with_progress("Pushing", |progress| {
        let options = PushOptions {
            check: true,
            all: args.all,
            progress,
            ..PushOptions::default()
        };
        background::push(&store, &workspace.settings, &options)
    });
    for notice in store.take_notices() {
        out.warn(&notice);
    }
    pushed?;

    let status = PushStatus::read(&store, &remote)?;
    let seq = status.offered_through();
    let branch = status
        .branch()
        .context("there is no snapshot to push. Run `claude-backup save`")?;
    let shown = text::printable(&branch);
    out.say(format!("Snapshot {seq} is on {remote}, branch {shown}."));
    out.result(&json!({
        "pushed": true,
        "seq": seq,
        "remote": remote.to_string(),
        "branch": branch,
    }))?;
    Ok(DONE)
}

/// A failure is only a warning if there are earlier snapshots: those are still worth pushing, and
/// pushing them may be what makes room.
fn save_first(context: &Context, workspace: &Workspace) -> Result<()> {
    let out = &context.out;
    let project = &workspace.project;
    let request = SaveRequest {
        message: Some("manual push"),
        no_push: true,
        ..SaveRequest::default()
    };
    if matches!(project.is_present(), Ok(false)) {
        return Ok(());
    }
    match out.with_progress("Saving", |progress| workspace.save(&request, progress)) {
        Ok(saved) => {
            for warning in &saved.warnings {
                out.warn(warning);
            }
        }
        Err(error) if workspace.settings.skips(&project.root) || !project.store_exists()? => {
            return Err(error);
        }
        Err(error) => out.warn(&format!("no new snapshot was taken: {error:#}")),
    }
    Ok(())
}
