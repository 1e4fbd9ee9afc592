//! `show`: prints a saved file.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::context::{Context, DONE};
use crate::error::usage;
use crate::text::{self, MB};
use crate::timeline::Revision;
use crate::workspace::{ActionSide, Answer, Viewer};

const LONGEST_AS_TEXT: u64 = 16 * MB;

#[derive(clap::Args)]
#[command(override_usage = "claude-backup show [OPTIONS] [REF] PATH")]
pub struct ShowArgs {
    /// The file, after the snapshot if you name one. Otherwise the newest snapshot that has it
    #[arg(value_name = "[REF] PATH", required = true, num_args = 1..=2)]
    arguments: Vec<PathBuf>,
    /// The file as this action found it
    #[arg(long, value_name = "ACTION", conflicts_with = "after")]
    before: Option<i64>,
    /// The file as this action left it
    #[arg(long, value_name = "ACTION")]
    after: Option<i64>,
}

pub fn run(context: &Context, mut args: ShowArgs) -> Result<i32> {
    let out = &context.out;
    let path = args.arguments.pop().unwrap_or_default();
    let reference = args.arguments.first().map(|word| word.to_string_lossy());
    let workspace = context.workspace_for_recovery()?;
    let side = Option::or(
        args.before.map(ActionSide::Before),
        args.after.map(ActionSide::After),
    );
    let answer = match (side, reference) {
        (Some(_), Some(_)) => return Err(usage("name a snapshot or an action, not both")),
        (Some(side), None) => Answer::certain(workspace.file_around(side, &path)?),
        (None, reference) => workspace.file(reference.as_deref(), &path, Viewer::User)?,
    };
    out.warn_all(&answer.warnings);
    let file = answer.value;
    let objects = Revision::objects(&file.store, [Some(&file.revision), None])?;
    if !out.json && !std::io::stdout().is_terminal() {
        objects.copy_file(file.blob, &mut std::io::stdout().lock())?;
        return Ok(DONE);
    }
    if objects.file_size(file.blob)? > LONGEST_AS_TEXT {
        bail!("it is too large to show as text. Redirect the output to a file, without --json");
    }
    let mut bytes = Vec::new();
    objects.copy_file(file.blob, &mut bytes)?;
    let content = text::decode(&bytes);
    let lines = content.replace("\r\n", "\n");
    out.data(text::printable_lines(lines.trim_end_matches('\n')));
    out.result(&json!({
        "seq": file.revision.number(),
        "bytes": bytes.len(),
        "local_only": file.is_private,
        "text": content,
    }))?;
    Ok(DONE)
}
