//! Replacing and removing files, so that a crash never leaves half of one.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::long_paths;
use super::read::{is_absent, is_older_than};
use super::system::{
    create_private_dir, flush, inherit_owner, lstat, may_lead_elsewhere, private_file,
    set_permissions, symlink, sync_dir,
};

pub const TEMP_PREFIX: &str = ".claude-backup-tmp-";

/// Replaces `path` in one step, with content that is on disk first. New files are private.
pub fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temp_file(folder)?;
    io::Write::write_all(&mut file, content)?;
    flush(file.as_file())?;
    persist(file, path)?;
    sync_dir(folder)
}

/// The same for a file of the user's, which keeps its owner and its other names, and may be a mount.
pub fn write_users_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let (pending, mut file) = PendingFile::create(folder)?;
    inherit_owner(pending.path(), Some(path))?;
    io::Write::write_all(&mut file, content)?;
    flush(&file)?;
    drop(file);
    if may_lead_elsewhere(path) {
        pending.pour_into(path)?;
    } else {
        pending.place_over(path)?;
    }
    sync_dir(folder)
}

/// Replaces a program that may be running.
pub fn replace_program(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_dir(folder)?;
    let (pending, mut file) = PendingFile::create(folder)?;
    io::Write::write_all(&mut file, content)?;
    flush(&file)?;
    drop(file);
    set_permissions(pending.path(), 0o755)?;
    // Windows lets a running program be renamed, and not replaced.
    if super::system::IS_WINDOWS && path.exists() {
        let aside = folder.join(format!("{TEMP_PREFIX}{:016x}", fastrand::u64(..)));
        long_paths::rename(path, &aside)?;
        // If it is in use, it stays until the data is deleted.
        let _ = std::fs::remove_file(aside);
    }
    pending.place_over(path)
}

/// Makes a folder of the user's and those above it, each with the owner of the one that it is in.
pub fn create_users_folders(folder: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && lstat(folder).is_err();
    let missing = Vec::from_iter(folder.ancestors().take_while(is_missing));
    std::fs::create_dir_all(folder)?;
    missing
        .iter()
        .rev()
        .try_for_each(|made| inherit_owner(made, None))
}

/// A private file in `folder` that is removed unless persisted. Git skips names that start with a dot.
pub fn temp_file(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(TEMP_PREFIX)
        .make_in(folder, |path| private_file().create_new(true).open(path))
}

/// Gives a temporary file its name. The library's own way neither takes a long path on Windows nor tries twice.
pub fn persist(mut file: NamedTempFile, path: &Path) -> io::Result<File> {
    long_paths::rename(file.path(), path)?;
    file.disable_cleanup(true);
    Ok(file.into_file())
}

/// Replaces a file that can be rebuilt, without waiting for the disk.
pub fn write_disposable(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temp_file(folder)
        .or_else(|_| create_private_dir(folder).and_then(|()| temp_file(folder)))?;
    io::Write::write_all(&mut file, content)?;
    persist(file, path)?;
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

/// Whether nobody has written to the path for so long. Our clock may differ from the file system's, as on
/// a network, so a new file's time has to agree. On a full disk there is none to ask.
pub fn is_abandoned(path: &Path, seconds: u64) -> bool {
    let idle_seconds = || -> io::Result<u64> {
        let (fresh, _) = PendingFile::create(&path.with_file_name(""))?;
        Ok(lstat(fresh.path())?.mtime.abs_diff(lstat(path)?.mtime) / 1_000_000_000)
    };
    is_older_than(path, seconds) && !idle_seconds().is_ok_and(|idle| idle <= seconds)
}

/// A file or link under a temporary name, in a folder whose path may be of any length. It is removed
/// unless it is put in place.
pub struct PendingFile {
    path: PathBuf,
    is_placed: bool,
}

impl PendingFile {
    /// The file is private.
    pub fn create(folder: &Path) -> io::Result<(Self, File)> {
        Self::make(folder, long_paths::create_new)
    }

    pub fn link(folder: &Path, target: &[u8]) -> io::Result<Self> {
        Ok(Self::make(folder, |link| symlink(target, link))?.0)
    }

    fn make<T>(folder: &Path, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        let path = folder.join(format!("{TEMP_PREFIX}{:016x}", fastrand::u64(..)));
        let made = make(&path)?;
        let is_placed = false;
        Ok((Self { path, is_placed }, made))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn place_over(mut self, path: &Path) -> io::Result<()> {
        match long_paths::rename(&self.path, path) {
            // A file that is mounted by itself, as into a container, cannot be replaced.
            Err(error)
                if error.kind() == io::ErrorKind::ResourceBusy && lstat(&self.path)?.is_file() =>
            {
                return self.pour_into(path);
            }
            renamed => renamed?,
        }
        self.is_placed = true;
        Ok(())
    }

    /// Gives the file at `path` this one's content and permissions. Unlike a rename, it can be cut short.
    pub fn pour_into(self, path: &Path) -> io::Result<()> {
        let mode = lstat(&self.path)?.permissions();
        let mut source = long_paths::open_to_read(&self.path)?;
        // Only its owner may do this, and others may still be able to write to it.
        let _ = set_permissions(path, lstat(path)?.permissions() | 0o200);
        let mut file = long_paths::open_to_overwrite(path)?;
        io::copy(&mut source, &mut file)?;
        flush(&file)?;
        let _ = set_permissions(path, mode);
        Ok(())
    }

    /// Fails if anything is at the path.
    pub fn place_new(mut self, path: &Path) -> io::Result<()> {
        long_paths::rename_to_new(&self.path, path)?;
        self.is_placed = true;
        Ok(())
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        if !self.is_placed {
            // No scan takes it in, and the next restore into the folder removes it.
            let _ = long_paths::remove_file(&self.path);
        }
    }
}
