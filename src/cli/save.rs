//! `save`: takes a snapshot, and pushes it.

use anyhow::Result;

use super::context::{Context, DONE, FAILED};
use crate::text;
use crate::workspace::SaveRequest;

#[derive(clap::Args)]
pub struct SaveArgs {
    /// A note for it, which is pushed too
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// A name to use as its REF
    #[arg(short, long)]
    name: Option<String>,
    /// Take one even if nothing has changed
    #[arg(short, long)]
    force: bool,
    /// Keep it on this machine for now
    #[arg(long)]
    no_push: bool,
}

pub fn run(context: &Context, args: SaveArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace()?;
    let request = SaveRequest {
        message: args.message.as_deref(),
        name: args.name.as_deref(),
        force: args.force,
        no_push: args.no_push,
    };
    let saved = out.with_progress("Saving", |progress| workspace.save(&request, progress))?;
    out.warn_all(&saved.warnings);
    let place = if saved.pushed {
        "It is on the remote."
    } else if workspace.remote()?.is_some() {
        "It is on this machine only, until `claude-backup push`."
    } else {
        "It is on this machine only: `claude-backup init` sets up a remote."
    };
    let seq = saved.seq;
    if saved.created {
        let files = text::count(saved.files, "file");
        let size = text::size(saved.bytes);
        out.say(format!("Saved snapshot {seq} ({files}, {size}). {place}"));
    } else {
        out.say(format!("Nothing has changed since snapshot {seq}. {place}"));
    }
    if let Some(error) = &saved.error {
        out.error(&format!("the push failed: {error}"));
    }
    out.result(&saved)?;
    Ok(if saved.error.is_some() { FAILED } else { DONE })
}
