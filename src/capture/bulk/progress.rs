//! How far the copy of a project's bulk data has got.

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::store::{CacheFile, Lock, Store, StoreFile};
use crate::{platform, text};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct BulkStatus {
    /// All that there is, and then its three shares.
    pub files: u64,
    pub bytes: u64,
    pub saved_bytes: u64,
    /// What is going to be copied.
    pub pending_bytes: u64,
    /// What is past a limit or cannot be read.
    pub unsaved_bytes: u64,
}

/// The file that is being copied, and how much of it is in the store.
#[derive(Default, Serialize, Deserialize)]
pub struct CopyProgress {
    path: String,
    bytes: u64,
}

impl CopyProgress {
    fn file(store: &Store) -> CacheFile<Self> {
        CacheFile::at(store.path(StoreFile::BulkProgress))
    }

    pub fn load(store: &Store) -> Self {
        Self::file(store).load()
    }

    pub fn note(store: &Store, path: &BString, bytes: u64) {
        let path = text::quote(path);
        Self::file(store).save(&Self { path, bytes });
    }

    pub fn clear(store: &Store) {
        Self::file(store).save(&Self::default());
    }

    pub fn bytes_of(&self, path: &BString) -> u64 {
        if self.bytes > 0 && self.path == text::quote(path) {
            self.bytes
        } else {
            0
        }
    }
}

/// Whether some snapshot lacks bulk data that is still to be copied.
pub fn is_behind(store: &Store) -> Result<bool> {
    platform::exists(&store.path(StoreFile::BulkBehind))
}

pub fn mark_behind(store: &Store) -> Result<()> {
    let mark = fastrand::u64(..).to_string();
    Ok(platform::write_disposable(
        &store.path(StoreFile::BulkBehind),
        mark.as_bytes(),
    )?)
}

/// The mark as it was when a copy began.
pub struct BehindMark(Option<Vec<u8>>);

impl BehindMark {
    pub fn read(store: &Store) -> Result<Self> {
        platform::read_file(&store.path(StoreFile::BulkBehind)).map(Self)
    }

    /// Removes the mark, unless a scan has set it again. Scans hold the lock while they do.
    pub fn clear(self, store: &Store, _lock: &Lock) -> Result<()> {
        if Self::read(store)?.0 == self.0 {
            platform::remove_if_present(&store.path(StoreFile::BulkBehind))?;
        }
        Ok(())
    }
}
