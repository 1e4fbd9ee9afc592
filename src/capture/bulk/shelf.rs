//! Clones of bulk files. Where the file system has reflinks, a clone takes an instant and no room, so a hook
//! can keep a file as it is, and leave the reading to the background.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;
use tempfile::TempDir;

use crate::store::{Stamp, Store, StoreFile};
use crate::{platform, sqlite};

/// A file that keeps changing would otherwise fill the disk with clones that nobody gets to.
const MAX_CLONES: usize = 64;
/// In a clone's folder: the content, with a database's logs beside it, and the path in the project.
const CONTENT: &str = "content";
const PATH: &str = "path";

/// It is removed when it is dropped, unless it has been shelved.
pub struct FileClone(TempDir);

impl FileClone {
    /// `None` if the file system makes none, or the store is on another. The file is then read in place.
    pub fn of(store: &Store, file: &Path) -> Option<Self> {
        let shelf = store.path(StoreFile::Shelf);
        platform::create_private_dir(&shelf).ok()?;
        let clone = Self(platform::temp_dir(&shelf).ok()?);
        // This comes first for a database too, so that it is not locked for nothing.
        reflink_copy::reflink(file, clone.content()).ok()?;
        if sqlite::is_database(&clone.content()) {
            clone.take_database(file).ok()?.ok()?;
        }
        Some(clone)
    }

    fn take_database(&self, database: &Path) -> Result<io::Result<()>> {
        let content = self.content();
        let taken = sqlite::read_steadily(database, &mut |suffix, _, _| {
            if suffix.is_empty() {
                for earlier in platform::children(self.0.path())? {
                    platform::remove_if_present(&earlier)?;
                }
            }
            let [from, to] = [database, &content].map(|path| sqlite::beside(path, suffix));
            Ok(reflink_copy::reflink(from, to))
        })?;
        Ok(taken.map(drop))
    }

    pub fn content(&self) -> PathBuf {
        self.0.path().join(CONTENT)
    }

    /// Keeps it for the snapshots that lack `path` under this stamp.
    pub fn shelve(self, path: &[u8], stamp: Stamp) -> Result<()> {
        let shelf = self.0.path().with_file_name("");
        let place = shelf.join(stamp.to_string());
        if platform::exists(&place)? || platform::children(&shelf)?.len() > MAX_CLONES {
            return Ok(());
        }
        platform::write_disposable(&self.0.path().join(PATH), path)?;
        // Its bytes are going to be taken for the file's, also after a power cut.
        for file in platform::children(self.0.path())? {
            platform::set_permissions(&file, platform::lstat(&file)?.permissions() | 0o600)?;
            platform::flush(&platform::private_file().open(&file)?)?;
        }
        Ok(std::fs::rename(self.0.path(), place)?)
    }
}

pub struct ShelvedClone {
    folder: PathBuf,
    pub stamp: Stamp,
    pub path: BString,
}

impl ShelvedClone {
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for folder in platform::children(&store.path(StoreFile::Shelf))? {
            let Some(stamp) = Stamp::parse(platform::file_name(&folder)) else {
                continue;
            };
            match platform::read_file(&folder.join(PATH))? {
                Some(path) => all.push(Self {
                    folder,
                    stamp,
                    path: path.into(),
                }),
                // Its removal was cut short.
                None => std::fs::remove_dir_all(folder)?,
            }
        }
        Ok(all)
    }

    pub fn content(&self) -> PathBuf {
        self.folder.join(CONTENT)
    }

    pub fn remove(self) -> Result<()> {
        platform::remove_if_present(&self.folder.join(PATH))?;
        Ok(std::fs::remove_dir_all(self.folder)?)
    }
}
