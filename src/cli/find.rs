use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::output::{BOLD, CYAN, DIM, PLAIN, table};
use super::{Context, DONE, FAILED, list};
use crate::text;
use crate::timeline::Version;

#[derive(clap::Args)]
pub struct Args {
    /// A path, a folder, part of a name, or a glob
    #[arg(required_unless_present = "content")]
    pattern: Option<PathBuf>,
    /// Only versions that hold TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    content: Option<OsString>,
    /// At most N [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, limit) = (&context.out, args.limit.or(list::default_limit(context)));
    let content = args
        .content
        .as_ref()
        .map(|content| content.as_encoded_bytes());
    let versions = context.workspace_for_recovery()?.find(
        args.pattern.as_deref(),
        content,
        false,
        limit.unwrap_or(usize::MAX),
    )?;
    out.result(&versions)?;
    if versions.is_empty() {
        out.aside("No snapshot has a match. `claude-backup status` lists what is not saved.");
        return Ok(FAILED);
    }
    let row = |version: &Version| {
        vec![
            (BOLD, text::printable(&version.path)),
            (PLAIN, text::ago(version.time)),
            (DIM, text::size(version.bytes)),
            (CYAN, version.restore.clone()),
        ]
    };
    out.data(table(
        &["path", "last seen", ">size", "to get it back"],
        versions.iter().map(row),
    ));
    if args.limit.is_none() && Some(versions.len()) == limit {
        out.say("These are the newest; --limit shows more.");
    }
    Ok(DONE)
}
