//! Runs the commands of the `dumps` setting. Only the user's own settings can name one.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::config::Dump;
use crate::{platform, text};

const POLL: Duration = Duration::from_millis(5);
const MAX_COMPLAINT_BYTES: u64 = 4096;

/// What a `save` command has written.
pub struct TakenDump {
    pub name: String,
    pub content: File,
    pub size: u64,
}

/// Where a dump's commands run, and where their output waits.
#[derive(Clone, Copy)]
pub struct DumpRunner<'a> {
    pub root: &'a Path,
    pub scratch: &'a Path,
    /// `None` where the user waits, and can interrupt it.
    pub deadline: Option<Instant>,
}

impl DumpRunner<'_> {
    /// The dump may be empty.
    pub fn save(self, dump: &Dump) -> Result<TakenDump> {
        let output = self.scratch_file()?;
        self.run(&dump.save, Stdio::null(), output.try_clone()?.into())?;
        Ok(TakenDump {
            name: dump.name.clone(),
            size: output.metadata()?.len(),
            content: output,
        })
    }

    pub fn load(self, dump: &Dump, mut content: File) -> Result<()> {
        content.rewind()?;
        self.run(&dump.load, content.into(), Stdio::null())
    }

    /// It has no name, so nothing is left of it if we are killed.
    pub fn scratch_file(self) -> Result<File> {
        tempfile::tempfile_in(self.scratch).context("could not make room for the dump")
    }

    fn run(self, words: &[String], input: Stdio, output: Stdio) -> Result<()> {
        let program = text::printable(&words[0]);
        let mut errors = self.scratch_file()?;
        let mut command = Command::new(platform::program_in(self.root, words[0].as_ref()));
        command.args(&words[1..]).current_dir(self.root);
        command
            .stdin(input)
            .stdout(output)
            .stderr(errors.try_clone()?);
        if self.deadline.is_some() {
            // With no terminal, a client that wants a password fails instead of waiting for one.
            platform::isolate(&mut command);
        }
        let mut child = command
            .spawn()
            .with_context(|| format!("could not start {program}"))?;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if self
                .deadline
                .is_some_and(|deadline| Instant::now() > deadline)
            {
                platform::kill_tree(&mut child);
                bail!("{program} did not finish in time");
            }
            std::thread::sleep(POLL);
        };
        if status.success() {
            return Ok(());
        }
        let mut complaint = Vec::new();
        errors.rewind()?;
        errors
            .take(MAX_COMPLAINT_BYTES)
            .read_to_end(&mut complaint)?;
        let complaint = Vec::from_iter(
            text::decode(&complaint)
                .split_whitespace()
                .map(text::printable),
        );
        let code = platform::exit_code(status);
        bail!(
            "{}",
            format!("{program} exited with {code}: {}", complaint.join(" "))
                .trim_end_matches([':', ' '])
        )
    }
}
