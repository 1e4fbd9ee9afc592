use std::path::PathBuf;

use anyhow::Result;

use super::output::{DIM, PLAIN, YELLOW, table};
use super::{Context, DONE};
use crate::text;
use crate::workspace::File;

#[derive(clap::Args)]
pub struct Args {
    /// The snapshot
    #[arg(value_name = "REF", default_value = "latest")]
    reference: String,
    /// Only what is at these paths
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, files) = (
        &context.out,
        context
            .workspace_for_recovery()?
            .files(&args.reference, &args.paths)?,
    );
    let row = |file: &File| {
        let note = if file.local_only { "local-only" } else { "" };
        vec![
            (DIM, file.mode.clone()),
            (DIM, text::size(file.bytes)),
            (YELLOW, note.into()),
            (PLAIN, text::printable(&file.path)),
        ]
    };
    if !files.is_empty() {
        out.data(table(&["", ">", "", ""], files.iter().map(row)));
    }
    out.result(&files).map(|()| DONE)
}
