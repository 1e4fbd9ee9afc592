//! `find`: every version of a file.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::context::{Context, DONE, FAILED};
use super::output::{BOLD, CYAN, DIM, PLAIN};
use super::table::{TableCell, table};
use crate::text;
use crate::timeline::{Version, VersionScope};
use crate::workspace::{FindRequest, ONLY_HERE, Viewer};

#[derive(clap::Args)]
pub struct FindArgs {
    /// A path, a folder, part of a name, or a glob
    #[arg(required_unless_present_any = ["content", "deleted"])]
    pattern: Option<PathBuf>,
    /// Only versions that hold TEXT
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    content: Option<OsString>,
    /// Only the last version of each file that is gone
    #[arg(long)]
    deleted: bool,
    /// At most N [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &Context, args: FindArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let limit = args.limit.or(context.default_limit());
    let content = args
        .content
        .as_ref()
        .map(|content| content.as_encoded_bytes());
    let scope = if args.deleted {
        VersionScope::LastOfDeleted
    } else {
        VersionScope::All
    };
    let request = FindRequest {
        pattern: args.pattern.as_deref(),
        content,
        scope,
        limit,
    };
    let answer = workspace.find(&request, Viewer::User)?;
    out.warn_all(&answer.warnings);
    let versions = answer.value;
    out.result(&versions)?;
    if versions.is_empty() {
        let searched = if answer.warnings.is_empty() {
            "snapshot"
        } else {
            "readable snapshot"
        };
        out.aside(&format!(
            "No {searched} has a match. `claude-backup status` lists what is not saved. {ONLY_HERE}."
        ));
        return Ok(FAILED);
    }
    let headings = ["path", "last seen", ">size", "to get it back"];
    out.data(table(&headings, versions.iter().map(row)));
    if args.limit.is_none() && Some(versions.len()) == limit {
        out.say("These are the newest; --limit shows more.");
    }
    Ok(DONE)
}

fn row(version: &Version) -> Vec<TableCell> {
    vec![
        (BOLD, text::printable(&version.path)),
        (PLAIN, text::ago(version.time)),
        (DIM, text::size(version.bytes)),
        (CYAN, version.restore.clone()),
    ]
}
