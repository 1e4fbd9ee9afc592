use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, DONE, from_shell};
use crate::error::usage;
use crate::timeline::View;
use crate::{platform, restore, text};

#[derive(clap::Args)]
#[command(override_usage = "claude-backup export [OPTIONS] FILE [REF] [PATH]...")]
pub struct Args {
    /// The archive to write, or - for stdout
    file: PathBuf,
    /// The snapshot (latest if left out), then the paths to take from it (all if left out)
    #[arg(value_name = "[REF] [PATH]")]
    arguments: Vec<PathBuf>,
    /// Compress with gzip, as a name that ends in .gz or .tgz does too
    #[arg(short = 'z', long)]
    gzip: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    let store = workspace.store()?;
    let (snapshot, paths) = workspace.split_reference(&store, &args.arguments)?;
    let (snapshot, objects) = (
        snapshot.map_or_else(|| workspace.local(&store, "latest"), Ok)?,
        store.objects()?,
    );
    let view = View::of(&objects, &snapshot)?;
    let scopes = workspace.scopes(paths, &[&view], &format!("snapshot {}", snapshot.seq))?;
    let is_compressed = args.gzip
        || args
            .file
            .extension()
            .is_some_and(|extension| extension == "gz" || extension == "tgz");
    let write = |output: &mut dyn Write| {
        let mut output = BufWriter::new(output);
        let count = if is_compressed {
            let mut compressor =
                flate2::write::GzEncoder::new(&mut output, flate2::Compression::default());
            restore::export(&view, snapshot.time, &scopes, &mut compressor)
                .and_then(|count| Ok(compressor.finish().map(|_| count)?))
        } else {
            restore::export(&view, snapshot.time, &scopes, &mut output)
        }?;
        anyhow::Ok(output.flush().map(|()| count)?)
    };
    let is_private = |note: &&crate::store::Note| {
        !note.omitted
            && scopes
                .iter()
                .any(|scope| crate::store::is_within(&note.path, scope))
    };
    let private = view.notes.values().filter(is_private).count();
    if private > 0 {
        out.aside(&format!(
            "The archive holds {}, not encrypted.",
            text::count(private, "local-only file")
        ));
    }
    if args.file.as_os_str() == "-" {
        if std::io::stdout().is_terminal() {
            return Err(usage(
                "an archive cannot go to a terminal. Name a file, or use a pipe",
            ));
        }
        return write(&mut std::io::stdout().lock()).map(|_| DONE);
    }
    let path = from_shell(&args.file);
    if let Some(inside) = workspace.project.relative(&path).filter(|_| private > 0) {
        crate::capture::keep_private(&store, &inside)?;
    }
    let failed = || format!("could not write {}", text::show_path(&path));
    let count = if path.exists() && !path.is_file() {
        write(&mut std::fs::File::create(&path).with_context(failed)?)?
    } else {
        let is_archive = path
            .extension()
            .is_some_and(|extension| ["tar", "gz", "tgz"].iter().any(|known| extension == *known));
        if path.exists() && !is_archive {
            return Err(usage(format!(
                "{} exists, and is not named like an archive. The archive's name comes first",
                text::show_path(&path)
            )));
        }
        let mut file = platform::temp_file(&path.with_file_name("")).with_context(failed)?;
        let count = write(&mut file)?;
        platform::flush(file.as_file())
            .and_then(|()| Ok(file.persist(&path)?))
            .with_context(failed)?;
        count
    };
    out.say(format!(
        "Wrote {} of snapshot {} to {}.",
        text::count(count, "file"),
        snapshot.seq,
        text::show_path(&path)
    ));
    out.result(&json!({"seq": snapshot.seq, "files": count, "file": text::show_path(&path)}))
        .map(|()| DONE)
}
