use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, DONE};
use crate::store::Store;
use crate::{platform, restore, text, timeline};

#[derive(clap::Args)]
pub struct Args {
    /// A tar or tar.gz archive of up to 2 GB, or - for stdin
    file: PathBuf,
    /// A name to use as its REF
    #[arg(short, long)]
    name: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace, shown) = (
        &context.out,
        context.workspace_for_recovery()?,
        text::show_path(&args.file),
    );
    args.name.as_deref().map_or(Ok(()), timeline::check_name)?;
    let input: Box<dyn Read> = match args.file.as_os_str() == "-" {
        true => Box::new(std::io::stdin().lock()),
        false => Box::new(
            std::fs::File::open(&args.file).with_context(|| format!("could not read {shown}"))?,
        ),
    };
    let (store, subject) = (
        Store::create(&workspace.project)?,
        format!(
            "import {}",
            text::printable(platform::file_name(&args.file))
        ),
    );
    let (snapshot, passed_over) = restore::import(&store, input, &subject)
        .with_context(|| format!("could not import {shown}"))?;
    args.name
        .map_or(Ok(()), |name| store.set_name(snapshot.seq, &name))?;
    if let Some(first) = passed_over.first() {
        out.warn(&format!(
            "left out {}, such as {}: devices, FIFOs and anything in .git",
            text::count(passed_over.len(), "path"),
            text::printable(first)
        ));
    }
    out.say(format!(
        "Imported {} as snapshot {1}. `claude-backup restore {1}` writes them out.",
        text::count(snapshot.files, "file"),
        snapshot.seq
    ));
    let skipped: Vec<_> = passed_over
        .iter()
        .map(|path| text::json_path(path))
        .collect();
    out.result(&json!({"seq": snapshot.seq, "id": snapshot.id.to_string(), "files": snapshot.files, "skipped": skipped})).map(|()| DONE)
}
