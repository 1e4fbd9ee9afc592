//! Paths that must not be published, whatever an earlier snapshot says of them.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Store;
use crate::config::Settings;
use crate::{platform, text};

/// One path a line, so that damage costs only the lines it hits, and a person can remove one.
const REFUSED: &str = "refused";

impl Store {
    pub fn refused_paths(&self) -> BTreeSet<BString> {
        let content = std::fs::read(self.refused_file()).unwrap_or_default();
        content.lines().filter(|line| !line.is_empty()).filter_map(|line| text::unquote(line).ok()).collect()
    }

    pub fn refused_file(&self) -> std::path::PathBuf {
        self.dir.join(REFUSED)
    }

    pub fn refuse(&self, paths: impl IntoIterator<Item = BString>) -> Result<()> {
        let mut all = self.refused_paths();
        all.extend(paths);
        let lines: String = all.iter().map(|path| text::quote(path) + "\n").collect();
        Ok(platform::write_durably(&self.refused_file(), lines.as_bytes())?)
    }

    /// Differs from a snapshot's `policy` if more may have been withheld since it was taken.
    pub fn policy_digest(&self, settings: &Settings) -> String {
        text::digest(format!("{:?}", (&settings.local_only, &settings.exclude, self.refused_paths())))
    }
}
