//! `files`: what a snapshot holds.

use std::path::PathBuf;

use anyhow::Result;

use super::context::{Context, DONE};
use super::output::{DIM, PLAIN, YELLOW};
use super::table::{TableCell, table};
use crate::text;
use crate::workspace::FileRow;

#[derive(clap::Args)]
pub struct FilesArgs {
    /// The snapshot
    #[arg(value_name = "REF", default_value = "latest")]
    reference: String,
    /// Only what is at these paths
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: FilesArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let files = workspace.files(&args.reference, &args.paths)?;
    if !files.is_empty() {
        out.data(table(&["", ">", "", ""], files.iter().map(row)));
    }
    out.result(&files)?;
    Ok(DONE)
}

fn row(file: &FileRow) -> Vec<TableCell> {
    let note = if file.local_only { "local-only" } else { "" };
    vec![
        (DIM, file.mode.clone()),
        (DIM, text::size(file.bytes)),
        (YELLOW, note.into()),
        (PLAIN, text::printable(&file.path)),
    ]
}
