//! Paths that must not be published, whatever an earlier snapshot says of them.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Store;
use crate::config::Settings;
use crate::{platform, text};

/// One path a line, so that damage costs only the lines it hits, and a person can remove one.
const REFUSED: &str = "refused";

/// The paths that may not leave the machine in the clear today.
pub struct Withheld<'a> {
    pub settings: &'a Settings,
    pub refused: BTreeSet<BString>,
}

impl Withheld<'_> {
    pub fn is_empty(&self) -> bool {
        self.refused.is_empty() && self.settings.local_only.is_empty()
    }

    /// Whether this very path is named. The folders above it are the caller's to ask about.
    pub fn names(&self, path: &[u8], is_dir: bool) -> bool {
        self.refused.contains(path.as_bstr()) || self.settings.local_only.matches(path, is_dir)
    }

    pub fn covers(&self, path: &[u8], is_dir: bool) -> bool {
        super::prefixes(path).any(|prefix| self.names(prefix, is_dir || prefix.len() < path.len()))
    }

    /// Differs from a snapshot's `policy` if more may have been withheld since it was taken.
    pub fn digest(&self) -> String {
        text::digest(format!(
            "{:?}",
            (
                &self.settings.local_only,
                &self.settings.exclude,
                &self.refused
            )
        ))
    }
}

impl Store {
    pub fn refused_paths(&self) -> Result<BTreeSet<BString>> {
        Ok(self.lax_refused_paths())
    }

    pub fn withheld<'a>(&self, settings: &'a Settings) -> Result<Withheld<'a>> {
        Ok(self.lax_withheld(settings))
    }

    pub fn lax_refused_paths(&self) -> BTreeSet<BString> {
        let content = std::fs::read(self.refused_file()).unwrap_or_default();
        content
            .lines()
            .filter(|line| !line.is_empty())
            .filter_map(|line| text::unquote(line).ok())
            .collect()
    }

    pub fn refused_file(&self) -> std::path::PathBuf {
        self.dir.join(REFUSED)
    }

    pub fn refuse(&self, paths: impl IntoIterator<Item = BString>) -> Result<()> {
        let mut all = self.lax_refused_paths();
        all.extend(paths);
        let lines: String = all.iter().map(|path| text::quote(path) + "\n").collect();
        Ok(platform::write_durably(
            &self.refused_file(),
            lines.as_bytes(),
        )?)
    }

    pub fn lax_withheld<'a>(&self, settings: &'a Settings) -> Withheld<'a> {
        Withheld {
            settings,
            refused: self.lax_refused_paths(),
        }
    }
}
