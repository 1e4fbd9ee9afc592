//! `import`: a tar archive as a snapshot.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::{Context, DONE};
use crate::store::Store;
use crate::{platform, restore, text, timeline};

#[derive(clap::Args)]
pub struct ImportArgs {
    /// A tar or tar.gz archive of up to 2 GB, or - for stdin
    file: PathBuf,
    /// A name to use as its REF
    #[arg(short, long)]
    name: Option<String>,
}

pub fn run(context: &Context, args: ImportArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    if let Some(name) = &args.name {
        timeline::check_name(name)?;
    }
    let shown = text::show_path(&args.file);
    let input: Box<dyn Read> = if args.file.as_os_str() == "-" {
        Box::new(std::io::stdin().lock())
    } else {
        Box::new(File::open(&args.file).with_context(|| format!("could not read {shown}"))?)
    };
    let store = Store::create(&workspace.project)?;
    let subject = format!(
        "import {}",
        text::printable(platform::file_name(&args.file))
    );
    let (snapshot, passed_over) = restore::import(&store, input, &subject)
        .with_context(|| format!("could not import {shown}"))?;
    let seq = snapshot.seq;
    if let Some(name) = &args.name {
        store.set_name(seq, name)?;
    }
    if let Some(first) = passed_over.first() {
        out.warn(&format!(
            "left out {}, such as {}: devices, FIFOs and anything in .git",
            text::count(passed_over.len(), "path"),
            text::printable(first)
        ));
    }
    out.say(format!(
        "Imported {} as snapshot {seq}. `claude-backup restore {seq}` writes them out.",
        text::count(snapshot.files, "file")
    ));
    let skipped: Vec<_> = passed_over
        .iter()
        .map(|path| text::json_path(path))
        .collect();
    out.result(&json!({
        "seq": seq,
        "id": snapshot.id.to_string(),
        "files": snapshot.files,
        "skipped": skipped,
    }))?;
    Ok(DONE)
}
