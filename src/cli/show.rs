use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::{Context, DONE};
use crate::text::{self, MB};

const LONGEST_AS_TEXT: u64 = 16 * MB;

#[derive(clap::Args)]
#[command(override_usage = "claude-backup show [REF] PATH")]
pub struct Args {
    /// The file, after the snapshot if you name one. Otherwise the newest snapshot that has it
    #[arg(value_name = "[REF] PATH", required = true, num_args = 1..=2)]
    arguments: Vec<PathBuf>,
}

pub fn run(context: &Context, mut args: Args) -> Result<i32> {
    let (out, path) = (&context.out, args.arguments.pop().unwrap_or_default());
    let reference = args
        .arguments
        .first()
        .map(|reference| reference.to_string_lossy());
    let (store, snapshot, item, is_private) = context
        .workspace_for_recovery()?
        .file(reference.as_deref(), &path)?;
    let objects = store.objects()?;
    if !out.json && !std::io::stdout().is_terminal() {
        return objects
            .copy_blob(item.id, &mut std::io::stdout().lock())
            .map(|()| DONE);
    }
    if objects.size(item.id)? > LONGEST_AS_TEXT {
        bail!("it is too large to show as text. Redirect the output to a file, without --json");
    }
    let mut bytes = Vec::new();
    objects.copy_blob(item.id, &mut bytes)?;
    let content = text::decode(&bytes);
    out.data(text::printable_lines(
        content.replace("\r\n", "\n").trim_end_matches('\n'),
    ));
    out.result(&json!({"seq": snapshot.seq, "bytes": bytes.len(), "local_only": is_private, "text": content}))
        .map(|()| DONE)
}
