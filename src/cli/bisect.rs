use std::ffi::OsString;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, DONE};
use crate::restore::{self, Trial};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments. It runs in a scratch copy of each snapshot tried
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    let folder = workspace
        .project
        .relative(&workspace.cwd)
        .unwrap_or_default();
    let report = |Trial {
                      snapshot,
                      succeeded,
                  }: Trial| {
        out.aside(&format!(
            "snapshot {}: {}",
            snapshot.seq,
            if succeeded { "succeeds" } else { "fails" }
        ))
    };
    let found = restore::bisect(&workspace.store()?, &folder, &args.command, &report)?
        .context("the command succeeds in no snapshot")?;
    out.aside(&format!(
        "The newest is snapshot {}, from {}.",
        found.seq,
        text::ago(found.time)
    ));
    out.data(found.id.to_string());
    out.result(
        &json!({"seq": found.seq, "id": found.id.to_string(), "time": text::timestamp(found.time)}),
    )
    .map(|()| DONE)
}
