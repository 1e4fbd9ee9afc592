//! `run` and `watch`.

use std::ffi::OsString;

use anyhow::Result;

use super::context::{Context, DONE};
use crate::background::{Watch, WatchKind};
use crate::error::usage;
use crate::text;

#[derive(clap::Args)]
pub struct RunArgs {
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct WatchArgs {
    /// For an editor: take turns with other watches and runs, and end when stdin closes
    #[arg(long)]
    shared: bool,
}

pub fn run(context: &Context, args: RunArgs) -> Result<i32> {
    let Some((program, arguments)) = args.command.split_first() else {
        return Err(usage("name the command to run"));
    };
    let out = &context.out;
    let workspace = context.workspace()?;
    let store = workspace.store_for_saving()?;
    let tell = |message: &str| out.warn(message);
    let mut watch = Watch::start(&store, &workspace.settings, WatchKind::Run, &tell)?;
    let code = watch.run(program, arguments, &workspace.cwd)?;
    out.warn_all(&store.take_notices());
    if store.last_number()? != watch.first_number {
        let session = &watch.session;
        out.aside(&format!(
            "claude-backup: `claude-backup undo --session {session}` reverts what this run changed."
        ));
    }
    Ok(code)
}

pub fn watch(context: &Context, args: WatchArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace()?;
    let store = workspace.store_for_saving()?;
    let tell = |message: &str| out.aside(message);
    let watch = if args.shared {
        Watch::start_shared(&store, &tell)?
    } else {
        Some(Watch::start(
            &store,
            &workspace.settings,
            WatchKind::Watch,
            &tell,
        )?)
    };
    let Some(mut watch) = watch else {
        return Ok(DONE);
    };
    let root = text::show_path(&workspace.project.root);
    let first = watch.first_number;
    out.aside(&format!(
        "Watching {root} from snapshot {first}. Ctrl+C stops."
    ));
    watch.watch()?;
    Ok(DONE)
}
