//! `export`: a snapshot as a tar archive.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use bstr::BString;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::context::{Context, DONE, from_shell};
use crate::error::usage;
use crate::store::is_within;
use crate::timeline::{Revision, View};
use crate::{capture, platform, restore, text};

#[derive(clap::Args)]
#[command(override_usage = "claude-backup export [OPTIONS] FILE [REF] [PATH]...")]
pub struct ExportArgs {
    /// The archive to write, or - for stdout
    file: PathBuf,
    /// The snapshot (latest if left out), then the paths to take from it (all if left out)
    #[arg(value_name = "[REF] [PATH]")]
    arguments: Vec<PathBuf>,
    /// Compress with gzip, as a name that ends in .gz or .tgz does too
    #[arg(short = 'z', long)]
    gzip: bool,
}

pub fn run(context: &Context, args: ExportArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let store = workspace.store()?;
    let (revision, paths) = workspace.split_reference(&store, &args.arguments)?;
    let revision = match revision {
        Some(revision) => revision,
        None => Revision::Saved(workspace.local(&store, "latest")?),
    };
    let objects = store.objects()?;
    let view = View::of_revision(&objects, &revision)?;
    let scopes = workspace.scopes(paths, &[&view], &revision.to_string())?;
    let tarball = Tarball {
        scopes: restore::with_whole_databases(&view, scopes)?,
        view,
        time: revision.time(),
        is_compressed: args.gzip || has_extension(&args.file, &["gz", "tgz"]),
    };
    if let Some(warning) = tarball.view.loss_warning(&tarball.scopes) {
        out.warn(&warning);
    }
    let private = tarball.count_private();
    if private > 0 {
        let files = text::count(private, "local-only file");
        out.aside(&format!("The archive holds {files}, not encrypted."));
    }
    if args.file.as_os_str() == "-" {
        tarball.write_to_stdout()?;
        return Ok(DONE);
    }
    let path = from_shell(&args.file);
    // An archive in a project would otherwise carry its private files to the remote.
    if private > 0 {
        capture::keep_file_private(&path)?;
    }
    let count = tarball.write_to_file(&path)?;
    let shown = text::show_path(&path);
    out.say(format!(
        "Wrote {} of {revision} to {shown}.",
        text::count(count, "file")
    ));
    out.result(&json!({"seq": revision.number(), "files": count, "file": shown}))?;
    Ok(DONE)
}

/// An archive that is about to be written. Each way of writing it returns the number of files.
struct Tarball<'a> {
    view: View<'a>,
    scopes: Vec<BString>,
    time: i64,
    is_compressed: bool,
}

impl Tarball<'_> {
    fn count_private(&self) -> usize {
        let is_exported = |path: &[u8]| self.scopes.iter().any(|scope| is_within(path, scope));
        let notes = self.view.notes.values();
        notes
            .filter(|note| !note.omitted && is_exported(&note.path))
            .count()
    }

    fn write_to_stdout(&self) -> Result<usize> {
        if std::io::stdout().is_terminal() {
            return Err(usage(
                "an archive cannot go to a terminal. Name a file, or use a pipe",
            ));
        }
        self.write(&mut std::io::stdout().lock())
    }

    fn write_to_file(&self, path: &Path) -> Result<usize> {
        let shown = text::show_path(path);
        let failed = || format!("could not write {shown}");
        if platform::exists(path)? {
            // A FIFO or a device is written to, and not replaced.
            if path.metadata().is_ok_and(|target| !target.is_file()) {
                return self.write(&mut std::fs::File::create(path).with_context(failed)?);
            }
            if !has_extension(path, &["tar", "gz", "tgz"]) {
                return Err(usage(format!(
                    "{shown} exists, and is not named like an archive. The archive's name comes first"
                )));
            }
        }
        let mut file = platform::temp_file(&path.with_file_name("")).with_context(failed)?;
        let count = self.write(&mut file)?;
        platform::flush(file.as_file()).with_context(failed)?;
        platform::persist(file, path).with_context(failed)?;
        Ok(count)
    }

    fn write(&self, output: &mut dyn Write) -> Result<usize> {
        let export =
            |output: &mut dyn Write| restore::export(&self.view, self.time, &self.scopes, output);
        let mut output = BufWriter::new(output);
        let count = if self.is_compressed {
            let mut compressor = GzEncoder::new(&mut output, Compression::default());
            let count = export(&mut compressor)?;
            compressor.finish()?;
            count
        } else {
            export(&mut output)?
        };
        output.flush()?;
        Ok(count)
    }
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    known
        .iter()
        .any(|known| path.extension() == Some(known.as_ref()))
}
