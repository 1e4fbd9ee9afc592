//! Requests to a store's worker. Each is a file, so that it outlasts the hook that made it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::store::{Store, StoreFile};
use crate::{platform, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    /// Take a snapshot, with the request's text as its subject, and push at once.
    Capture,
    /// Ask the remote whether it still holds what it confirmed.
    Check,
    /// Push without waiting for the throttle.
    Push,
    /// The agent is still at work, so a push that failed is worth another try.
    Retry,
    /// An edit's targets alone were saved. Look at the rest once the edits pause.
    Rest,
}

impl Job {
    const ALL: [Self; 5] = [
        Self::Capture,
        Self::Check,
        Self::Push,
        Self::Retry,
        Self::Rest,
    ];

    fn file(self, store: &Store) -> PathBuf {
        store.path(StoreFile::Request(match self {
            Self::Capture => "capture",
            Self::Check => "check",
            Self::Push => "push",
            Self::Retry => "retry",
            Self::Rest => "rest",
        }))
    }

    pub(super) fn leave(self, store: &Store, content: &str) -> Result<()> {
        let file = self.file(store);
        platform::write_disposable(&file, content.as_bytes())
            .with_context(|| format!("could not write {}", text::show_path(&file)))
    }

    /// Removes the request, and gives its text. `None` if there is none.
    pub(super) fn take(self, store: &Store) -> Result<Option<String>> {
        let file = self.file(store);
        let Some(content) = platform::read_file(&file)? else {
            return Ok(None);
        };
        platform::remove_if_present(&file)?;
        Ok(Some(content.to_str_lossy().into_owned()))
    }

    pub(super) fn is_any_waiting(store: &Store) -> Result<bool> {
        for job in Self::ALL {
            if platform::exists(&job.file(store))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
