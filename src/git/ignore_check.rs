//! Asks git itself which paths it ignores.

use std::time::Duration;

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};

use super::output::TransferWatch;
use super::repository::Repository;

/// Git waits for ever on a FIFO among the files that it reads, and not all of those are known to us.
const PATIENCE: Duration = Duration::from_secs(20);

impl Repository {
    /// Those of the paths that an ignore rule names, whether or not they are tracked. The index is
    /// not read, so no file system monitor is started.
    pub fn ignored_among(&self, paths: &[&[u8]]) -> Result<Vec<BString>> {
        let mut input = Vec::new();
        for path in paths {
            // A leading colon would otherwise start a pathspec's options.
            input.extend([b"./", *path, b"\0"].concat());
        }
        let watch = TransferWatch {
            before_first_output: PATIENCE,
            between_outputs: PATIENCE,
            is_in_the_way: &|| false,
            progress: &|_| {},
        };
        let output = self
            .git()
            .in_work_tree(&self.work_dir)
            .env("GIT_FLUSH", "0")
            .args(["check-ignore", "--no-index", "--stdin", "-z"])
            .args(["--verbose", "--non-matching"])
            .input(input)
            .watched(watch)
            .run()?;
        // Each path gets four fields: the rule's file, line and pattern, and the path.
        let fields = Vec::from_iter(output.stdout.split_str("\0"));
        let (answers, _) = fields.as_chunks::<4>();
        if output.stalled {
            bail!("git did not answer");
        }
        if answers.len() != paths.len() {
            bail!("git failed: {}", output.complaint());
        }
        let mut ignored = Vec::new();
        for (path, [_, _, pattern, _]) in paths.iter().zip(answers) {
            if !pattern.is_empty() && !pattern.starts_with(b"!") {
                ignored.push(BString::from(*path));
            }
        }
        Ok(ignored)
    }
}
