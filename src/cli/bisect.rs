//! `bisect`: the newest snapshot in which a command succeeds.

use std::ffi::OsString;

use anyhow::{Result, bail};
use serde_json::json;

use super::context::{Context, DONE};
use crate::restore::{self, Trial};
use crate::text;

#[derive(clap::Args)]
pub struct BisectArgs {
    /// The program and its arguments. It runs in a scratch copy of each snapshot tried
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
    let report = |trial: Trial| {
        let outcome = if trial.succeeded { "succeeds" } else { "fails" };
        out.aside(&format!("snapshot {}: {outcome}", trial.snapshot.seq));
    };
    let searched = restore::bisect(&workspace.store()?, &folder, &args.command, &report)?;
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
