//! Tells cheaply whether what `log`, `list` and `status` show may have changed.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::config::{Pause, locations};
use crate::platform;
use crate::project::Project;
use crate::store::{GitFile, SNAPSHOT_REFS, StoreFile};

/// Those that only read leave these as they are, so a reader does not wake itself.
const TELLING_FILES: [StoreFile; 8] = [
    StoreFile::Sequence,
    StoreFile::Ledger,
    StoreFile::LedgerLog,
    StoreFile::Marks,
    StoreFile::Remotes,
    StoreFile::OptedIn,
    StoreFile::BulkBehind,
    StoreFile::FoundDamaged,
];

#[derive(PartialEq)]
pub struct Outlook {
    files: Vec<Option<(u64, SystemTime)>>,
    pauses: [bool; 2],
}

impl Outlook {
    pub fn of(project: &Project) -> Result<Self> {
        let store_dir = project.store_dir()?;
        let mut paths = Vec::from(TELLING_FILES.map(|file| file.within(&store_dir)));
        paths.push(GitFile::Ref(SNAPSHOT_REFS).within(&store_dir));
        paths.extend(locations::settings_file());
        let files = paths.iter().map(|path| size_and_time(path));
        Ok(Self {
            files: files.collect::<Result<_>>()?,
            pauses: [Pause::Full, Pause::Offline].map(|pause| pause.remaining().is_some()),
        })
    }
}

fn size_and_time(path: &Path) -> Result<Option<(u64, SystemTime)>> {
    match std::fs::metadata(path) {
        Ok(metadata) => Ok(Some((metadata.len(), metadata.modified()?))),
        Err(error) if platform::is_absent(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| platform::cannot_read(path)),
    }
}
