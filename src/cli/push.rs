use anyhow::Result;
use serde_json::json;

use super::{Context, DONE};
use crate::background;
use crate::workspace::Save;
use crate::{publish, text};

#[derive(clap::Args)]
pub struct Args {
    /// Also send older snapshots that the remote lacks, as after it was wiped
    #[arg(long)]
    all: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace()?);
    let remote = workspace.require_remote()?;
    if workspace.project.root.is_dir() {
        // What is saved already is still worth pushing, and pushing may be what makes room.
        match out.with_progress("Saving", |progress| {
            workspace.save(
                &Save {
                    message: Some("manual push"),
                    no_push: true,
                    ..Save::default()
                },
                progress,
            )
        }) {
            Ok(saved) => saved.warnings.iter().for_each(|warning| out.warn(warning)),
            Err(error)
                if workspace.settings.skips(&workspace.project.root)
                    || !workspace.project.has_store() =>
            {
                return Err(error);
            }
            Err(error) => out.warn(&format!("no new snapshot was taken: {error:#}")),
        }
    }
    let store = workspace.store()?;
    publish::opt_in(&store)?;
    let pushed = out.with_progress("Pushing", |progress| {
        background::push(
            &store,
            &workspace.settings,
            &publish::PushOptions {
                check: true,
                all: args.all,
                progress,
                ..Default::default()
            },
        )
    });
    store
        .take_notices()
        .iter()
        .for_each(|notice| out.warn(notice));
    pushed?;
    let standing = publish::PushStatus::lax_read(&store, &remote);
    let (seq, branch) = (
        standing.offered_through(),
        standing.branch().unwrap_or_default(),
    );
    out.say(format!(
        "Snapshot {seq} is on {remote}, branch {}.",
        text::printable(&branch)
    ));
    out.result(&json!({"pushed": true, "seq": seq, "remote": remote.to_string(), "branch": branch}))
        .map(|()| DONE)
}
