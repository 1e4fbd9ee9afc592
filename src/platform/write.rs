//! Replacing and removing files, so that a crash never leaves half of one.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use super::read::is_absent;
use super::system::{create_private_dir, flush, set_permissions, sync_dir};

pub const TEMP_PREFIX: &str = ".claude-backup-tmp-";

/// Replaces `path` in one step, with content that is on disk first. New files are private.
pub fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temp_file(folder)?;
    io::Write::write_all(&mut file, content)?;
    flush(file.as_file())?;
    file.persist(path)?;
    sync_dir(folder)
}

/// A private file in `folder` that is removed unless persisted. Git skips names that start with a dot.
pub fn temp_file(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new()
        .prefix(TEMP_PREFIX)
        .tempfile_in(folder)
}

/// Replaces a file that can be rebuilt, without waiting for the disk.
pub fn write_disposable(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temp_file(folder)
        .or_else(|_| create_private_dir(folder).and_then(|()| temp_file(folder)))?;
    io::Write::write_all(&mut file, content)?;
    file.persist(path)?;
    Ok(())
}

/// A private folder in `folder` that is removed when dropped.
pub fn temp_dir(folder: &Path) -> io::Result<tempfile::TempDir> {
    let made = tempfile::Builder::new()
        .prefix(TEMP_PREFIX)
        .tempdir_in(folder)?;
    set_permissions(made.path(), 0o700)?;
    Ok(made)
}

/// Removes a file. One that is not there counts as removed.
pub fn remove_if_present(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if !is_absent(&error) => {
            Err(error).with_context(|| format!("could not remove {}", path.display()))
        }
        _ => Ok(()),
    }
}
