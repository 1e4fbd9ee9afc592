//! File operations that take a path of any length. On Windows the standard library's do.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub(super) use std::fs::read_link;
pub use std::fs::{remove_dir, remove_file, rename};

pub fn open_to_read(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Fails if anything is at the path.
pub(super) fn create_new(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub(super) fn open_to_overwrite(path: &Path) -> io::Result<File> {
    File::options().write(true).truncate(true).open(path)
}

pub fn create_dir(path: &Path, _mode: u32) -> io::Result<()> {
    fs::create_dir(path)
}

/// Fails if anything is at `to`.
pub(super) fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    // The library hands the paths to the system as they are, and only the verbatim form may be long.
    let verbatim = |path: &Path| -> io::Result<PathBuf> {
        let folder = fs::canonicalize(path.with_file_name(""))?;
        Ok(folder.join(path.file_name().ok_or(io::ErrorKind::InvalidInput)?))
    };
    let to = verbatim(to)?;
    // It also clears the file's attributes.
    let permissions = fs::symlink_metadata(from)?.permissions();
    tempfile::TempPath::try_from_path(verbatim(from)?)?.persist_noclobber(&to)?;
    if permissions.readonly() {
        fs::set_permissions(&to, permissions)?;
    }
    Ok(())
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}
