use anyhow::Result;

use super::{Context, DONE, FAILED};
use crate::text;
use crate::workspace::Save;

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace()?);
    let request = Save {
        message: args.message.as_deref(),
        name: args.name.as_deref(),
        force: args.force,
        no_push: args.no_push,
    };
    let saved = out.with_progress("Saving", |progress| workspace.save(&request, progress))?;
    saved.warnings.iter().for_each(|warning| out.warn(warning));
    let place = match workspace.remote()? {
        _ if saved.pushed => "It is on the remote.",
        None => "It is on this machine only: `claude-backup init` sets up a remote.",
        Some(_) => "It is on this machine only, until `claude-backup push`.",
    };
    out.say(match saved.created {
        true => format!(
            "Saved snapshot {} ({}, {}). {place}",
            saved.seq,
            text::count(saved.files, "file"),
            text::size(saved.bytes)
        ),
        false => format!("Nothing has changed since snapshot {}. {place}", saved.seq),
    });
    saved
        .error
        .iter()
        .for_each(|error| out.error(&format!("the push failed: {error}")));
    out.result(&saved)
        .map(|()| if saved.error.is_some() { FAILED } else { DONE })
}
