//! What the classifier asks of the disk. A path that cannot be read is never taken for absent: the
//! command may run with more rights, as under `sudo`, and reach what is there.

use std::ffi::OsString;
use std::fs::{Metadata, ReadDir};
use std::io;
use std::path::{Path, PathBuf};

use crate::{platform, text};

/// No larger file is read.
pub const MAX_SMALL_BYTES: usize = text::MB as usize;

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathState {
    Absent,
    Folder,
    File,
    /// A device, socket or pipe, or a symlink that was not followed.
    Special,
    /// It could be any of the others.
    Unreadable,
}

impl PathState {
    /// Follows symlinks.
    pub fn at(path: &Path) -> Self {
        Self::from_metadata(path.metadata())
    }

    pub fn without_following(path: &Path) -> Self {
        Self::from_metadata(path.symlink_metadata())
    }

    fn from_metadata(metadata: io::Result<Metadata>) -> Self {
        match metadata {
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(found) if found.is_file() => Self::File,
            Ok(_) => Self::Special,
            Err(error) if means_absent(&error) => Self::Absent,
            Err(_) => Self::Unreadable,
        }
    }

    pub fn surely_exists(self) -> bool {
        matches!(self, Self::Folder | Self::File | Self::Special)
    }

    pub fn may_exist(self) -> bool {
        self != Self::Absent
    }

    pub fn may_be_folder(self) -> bool {
        matches!(self, Self::Folder | Self::Unreadable)
    }

    pub fn may_be_file(self) -> bool {
        matches!(self, Self::File | Self::Unreadable)
    }
}

/// Any argument may be tried as a path, and nothing can have a name that the file system refuses.
fn means_absent(error: &io::Error) -> bool {
    platform::is_absent(error) || error.kind() == io::ErrorKind::InvalidFilename
}

/// Starts to list a folder. `None` if there is no folder at the path.
pub(super) fn open_folder(folder: &Path) -> io::Result<Option<ReadDir>> {
    match std::fs::read_dir(folder) {
        Ok(entries) => Ok(Some(entries)),
        Err(error) if means_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The names in a folder. There are none if there is no folder at the path.
pub fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let Some(entries) = open_folder(folder)? else {
        return Ok(Vec::new());
    };
    entries.map(|entry| Ok(entry?.file_name())).collect()
}

pub fn may_hold_anything(folder: &Path) -> bool {
    match open_folder(folder) {
        Ok(Some(mut entries)) => entries.next().is_some(),
        Ok(None) => false,
        Err(_) => true,
    }
}

/// The text of a regular file, or `None` if nothing is there. Anything else is an error, as is a large file.
pub fn small_text(path: &Path) -> io::Result<Option<String>> {
    match path.metadata() {
        Ok(found) if found.is_file() && found.len() <= MAX_SMALL_BYTES as u64 => {
            let bytes = platform::read_regular(path)?;
            Ok(bytes.map(|bytes| text::decode(&bytes).into_owned()))
        }
        Ok(_) => Err(io::Error::other("it is not a small file")),
        Err(error) if means_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The root of the git working tree that holds `folder`, or `None` if it is in no repository.
pub fn git_top_level(folder: &Path) -> io::Result<Option<PathBuf>> {
    for ancestor in folder.ancestors() {
        match ancestor.join(".git").metadata() {
            Ok(_) => return Ok(Some(ancestor.into())),
            Err(error) if means_absent(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
