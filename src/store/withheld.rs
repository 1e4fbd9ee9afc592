//! Paths that must not be published, whatever an earlier snapshot says of them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::handle::Store;
use super::layout::StoreFile;
use super::paths::prefixes;
use crate::config::{Settings, stored_form};
use crate::{platform, text};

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

    pub fn covers_file(&self, path: &[u8]) -> bool {
        let is_dir = false;
        self.covers(path, is_dir)
    }

    /// Whether the path, or a folder above it, is named.
    pub fn covers(&self, path: &[u8], is_dir: bool) -> bool {
        prefixes(path).any(|prefix| {
            let is_above = prefix.len() < path.len();
            self.names(prefix, is_dir || is_above)
        })
    }

    /// Differs from a snapshot's `policy` if more may have been withheld since it was taken.
    pub fn digest(&self) -> String {
        let local_only = self.settings.local_only.stored_form();
        let exclude = self.settings.exclude.stored_form();
        let refused = stored_form::of_paths(&self.refused);
        text::digest(format!("({local_only}, {exclude}, {refused})"))
    }
}

impl Store {
    pub fn withheld<'a>(&self, settings: &'a Settings) -> Result<Withheld<'a>> {
        Ok(Withheld {
            settings,
            refused: self.refused_paths()?,
        })
    }

    /// The file has one path a line, so that a person can remove one. A line whose quoting is broken
    /// stands for itself.
    pub fn refused_paths(&self) -> Result<BTreeSet<BString>> {
        let content = platform::read_file(&self.refused_file())?.unwrap_or_default();
        let content = text::decode(&content);
        let lines = content.lines().filter(|line| !line.is_empty());
        let path = |line: &str| text::unquote(line.as_bytes()).unwrap_or_else(|_| line.into());
        Ok(lines.map(path).collect())
    }

    pub fn refused_file(&self) -> PathBuf {
        self.path(StoreFile::RefusedPaths)
    }

    pub fn refuse(&self, paths: impl IntoIterator<Item = BString>) -> Result<()> {
        let mut all = self.refused_paths()?;
        all.extend(paths);
        let lines: String = all.iter().map(|path| text::quote(path) + "\n").collect();
        let file = self.refused_file();
        platform::write_durably(&file, lines.as_bytes())
            .with_context(|| format!("could not write {}", text::show_path(&file)))
    }
}
