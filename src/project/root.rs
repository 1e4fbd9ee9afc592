//! A project: its root, the paths inside it, and the place of its store.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::BString;

use super::names::legal_name;
use super::place::PlaceRecord;
use crate::config::locations::DataFile;
use crate::git::Repository;
use crate::platform::{self, FolderId};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// Absolute, with symlinks resolved. It may no longer exist.
    pub root: PathBuf,
    extent: ProjectExtent,
}

/// What a project's snapshots cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ProjectExtent {
    /// One folder's whole tree.
    Folder,
    /// Single paths that belong to no project, written from the root of the file system.
    Outside,
}

impl Project {
    /// `root` is absolute, with symlinks resolved.
    pub fn at(root: PathBuf) -> Self {
        Self {
            root,
            extent: ProjectExtent::Folder,
        }
    }

    /// Everything that is in no project.
    pub fn outside() -> Self {
        Self {
            root: "/".into(),
            extent: ProjectExtent::Outside,
        }
    }

    pub fn is_outside(&self) -> bool {
        self.extent == ProjectExtent::Outside
    }

    /// The project as a store's record or the ledger holds it.
    pub fn stored_name(&self) -> String {
        text::quote_path(&self.root)
    }

    /// The reverse of [`Self::stored_name`]. The stored name of [`Self::outside`] is `/`.
    pub fn from_stored_name(name: &str) -> Result<Self> {
        let root = text::unquote_path(name)?;
        if !root.has_root() {
            bail!("'{}' is not a project's path", text::printable(name));
        }
        if root.parent().is_none() {
            return Ok(Self::outside());
        }
        Ok(Self::at(root))
    }

    /// Whether the root is still there. A root that cannot be looked at is an error.
    pub fn is_present(&self) -> Result<bool> {
        is_folder(&self.root)
    }

    /// `None` if it cannot be told, so that no other folder passes for this one.
    pub fn folder_id(&self) -> Option<FolderId> {
        if self.is_outside() {
            return None;
        }
        FolderId::of(&self.root).ok()
    }

    pub fn require_present(&self) -> Result<()> {
        if !self.is_present()? {
            let root = text::show_path(&self.root);
            bail!("{root} has been deleted. Its snapshots are kept");
        }
        Ok(())
    }

    /// A repository that cannot be opened counts as none, as it does for a scan.
    pub fn is_repository(&self) -> bool {
        match Repository::locate(&self.root) {
            Ok(Some(git_dir)) => Repository::common_dir_of(&git_dir).is_ok(),
            Ok(None) | Err(_) => false,
        }
    }

    pub fn repository(&self) -> Result<Option<Repository>> {
        Repository::open(&self.root)
    }

    pub fn folder_name(&self) -> String {
        text::printable(platform::file_name(&self.root))
    }

    pub fn store_dir(&self) -> Result<PathBuf> {
        if self.is_outside() {
            return DataFile::Store("outside").path();
        }
        let name = match PlaceRecord::of(&self.root)? {
            Some(record) => record.store,
            None => self.store_name(&text::digest(platform::path_bytes(&self.root))),
        };
        DataFile::Store(&name).path()
    }

    pub(super) fn store_name(&self, suffix: &str) -> String {
        let name: String = legal_name(&self.root).chars().take(40).collect();
        format!("{name}-{suffix}")
    }

    /// Whether the project has ever been saved. A store that cannot be looked for is an error.
    pub fn store_exists(&self) -> Result<bool> {
        is_folder(&self.store_dir()?)
    }

    /// The path relative to the root, if it is inside.
    pub fn relative(&self, resolved: &Path) -> Option<BString> {
        match resolved.strip_prefix(&self.root) {
            Ok(inside) => Some(platform::path_bytes(inside)),
            // A Windows path keeps its drive, which joining it to the root restores.
            Err(_) if self.is_outside() => Some(platform::path_bytes(resolved)),
            Err(_) => None,
        }
    }

    /// The reverse of [`Self::relative`].
    pub fn path_of(&self, relative: &[u8]) -> PathBuf {
        let joined = self.root.join(platform::bytes_path(relative));
        // Joining an empty path adds a slash, which this takes off again.
        joined.components().collect()
    }

    /// A path as it is shown: relative if it is in the project, otherwise absolute.
    pub fn display(&self, path: &Path) -> BString {
        match self.relative(path) {
            Some(relative) if !self.is_outside() => relative,
            _ => platform::path_bytes(path),
        }
    }
}

/// A link to a folder counts as one.
pub(super) fn is_folder(path: &Path) -> Result<bool> {
    match std::fs::metadata(path) {
        Ok(metadata) => Ok(metadata.is_dir()),
        Err(error) if platform::is_absent(&error) => Ok(false),
        Err(error) => Err(error).with_context(|| platform::cannot_read(path)),
    }
}
