//! What a `restore` or `recover` is asked to do.

use std::path::PathBuf;

use bstr::BString;

use super::report::RunMode;
use crate::store::is_within;
use crate::timeline::Revision;

#[derive(Clone, Default)]
pub struct RestoreOptions {
    /// Also delete what the snapshot does not have.
    pub clean: bool,
    pub mode: RunMode,
    pub into: Option<PathBuf>,
    /// Also add to repositories that exist.
    pub git: bool,
    pub no_backup: bool,
    /// Who asks, for the ledger.
    pub agent: &'static str,
}

/// A snapshot, and the paths to take from it. The empty path is everything.
pub struct Excerpt {
    pub revision: Revision,
    pub paths: Vec<BString>,
}

impl Excerpt {
    pub(super) fn covers(&self, path: &[u8]) -> bool {
        self.paths.iter().any(|scope| is_within(path, scope))
    }
}
