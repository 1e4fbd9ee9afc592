//! `bisect`: the newest snapshot in which a command succeeds.

use std::ffi::OsString;

use anyhow::{Result, bail};
use serde_json::json;

use super::context::{Context, DONE};
use crate::restore::{self, BisectNews};
use crate::text;

#[derive(clap::Args)]
pub struct BisectArgs {
    /// The program and its arguments. It runs in a scratch copy of each snapshot tried, with a copy of
    /// the installed dependencies, such as node_modules
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: BisectArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let folder = workspace
        .project
        .relative(&workspace.cwd)
        .unwrap_or_default();
    let tell = |news| match news {
        BisectNews::Warning(warning) => out.warn(&warning),
        BisectNews::Succeeds(seq) => out.aside(&format!("snapshot {seq}: succeeds")),
        BisectNews::Fails(seq) => out.aside(&format!("snapshot {seq}: fails")),
    };
    let store = workspace.store()?;
    let searched = restore::bisect(&store, &workspace.settings, &folder, &args.command, &tell)?;
    out.warn_all(searched.damaged.warning().as_slice());
    let found = match searched.found {
        Some(found) => found,
        None if searched.damaged.is_empty() => bail!("the command succeeds in no snapshot"),
        None => bail!("the command succeeds in no readable snapshot"),
    };
    let id = found.id.to_string();
    out.aside(&format!(
        "The newest is snapshot {}, from {}.",
        found.seq,
        text::ago(found.time)
    ));
    out.data(&id);
    out.result(&json!({"seq": found.seq, "id": id, "time": text::timestamp(found.time)}))?;
    Ok(DONE)
}
