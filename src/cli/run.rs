//! `run` and `watch`.

use std::ffi::OsString;

use anyhow::Result;

use super::{Context, DONE};
use crate::background::Watch;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace()?);
    let (store, tell) = (workspace.store_for_saving()?, |message: &str| {
        out.warn(message)
    });
    let mut watch = Watch::start(&store, &workspace.settings, "run", &tell)?;
    let code = watch.run(&args.command, &workspace.cwd)?;
    store
        .take_notices()
        .iter()
        .for_each(|notice| out.warn(notice));
    if store.last_number()? != watch.first_number {
        out.aside(&format!(
            "claude-backup: `claude-backup undo --session {}` reverts what this run changed.",
            watch.session
        ));
    }
    Ok(code)
}

pub fn watch(context: &Context) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace()?);
    let (store, tell) = (workspace.store_for_saving()?, |message: &str| {
        out.aside(message)
    });
    let mut watch = Watch::start(&store, &workspace.settings, "watch", &tell)?;
    out.aside(&format!(
        "Watching {} from snapshot {}. Ctrl+C stops.",
        text::show_path(&workspace.project.root),
        watch.first_number
    ));
    watch.watch().map(|()| DONE)
}
