//! The folder that a rescue fills. It holds a mark until the rescue has succeeded, so that one which failed
//! or was killed can be run again.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use crate::platform::{self, TEMP_PREFIX};
use crate::restore::disk::{NameCheck, OnDisk, is_safe_path, under};
use crate::text;
use crate::timeline::Change;

/// In the mark: the lock of the running rescue, and the snapshot that is being written.
const LOCK: &str = "lock";
const SOURCE: &str = "source";

pub struct RescueFolder<'a> {
    root: &'a Path,
    is_new: bool,
    lock: File,
}

impl<'a> RescueFolder<'a> {
    /// Takes a new or empty folder, or one that an unfinished rescue has left.
    pub fn claim(root: &'a Path) -> Result<Self> {
        let is_new = !platform::exists(root)?;
        if !is_new && (!root.is_dir() || (has_content(root)? && !platform::exists(&mark_in(root))?))
        {
            bail!(not_empty(root));
        }
        let cannot_write = || format!("could not write in {}", text::show_path(root));
        std::fs::create_dir_all(root).with_context(cannot_write)?;
        let mark = mark_in(root);
        platform::create_private_dir(&mark).with_context(cannot_write)?;
        let lock = platform::private_file()
            .open(mark.join(LOCK))
            .with_context(cannot_write)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another rescue is writing to {}. Let it finish",
                    text::show_path(root)
                )
            }
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_write),
        }
        let downloads = [platform::children(root)?, platform::children(&mark)?].concat();
        for download in downloads
            .iter()
            .filter(|path| is_temporary(path) && **path != mark)
        {
            // This only makes room. What is still being written to goes at the end, with the mark.
            let _ = std::fs::remove_dir_all(download);
        }
        Ok(Self { root, is_new, lock })
    }

    /// The download goes into the folder itself, since that is where the user has room for the project.
    pub fn download_folder(&self) -> PathBuf {
        mark_in(self.root)
    }

    /// The snapshot of which an earlier try has written a part.
    pub fn begun_source(&self) -> Result<Option<String>> {
        if !has_content(self.root)? {
            return Ok(None);
        }
        let source = platform::read_file(&mark_in(self.root).join(SOURCE))?;
        Ok(source.map(|hex| hex.to_str_lossy().into()))
    }

    pub fn begin(&self, source: &str) -> Result<()> {
        platform::write_durably(&mark_in(self.root).join(SOURCE), source.as_bytes())
            .with_context(|| format!("could not write in {}", text::show_path(self.root)))
    }

    /// Sets the old side of each change that an earlier try has made. Anything else in the folder is
    /// somebody's own, and the plan goes round it.
    pub fn recognise(&self, changes: &mut [Change]) -> Result<()> {
        if !has_content(self.root)? {
            return Ok(());
        }
        for change in changes
            .iter_mut()
            .filter(|change| is_safe_path(&change.path, NameCheck::AnySystem))
        {
            let path = under(self.root, &change.path);
            // The plan looks at what cannot be read here, and reports it.
            let is_written = match change.new {
                Some(item) if item.is_dir() => {
                    platform::lstat(&path).is_ok_and(|stat| stat.is_dir())
                }
                Some(item) => matches!(OnDisk::has(&path, item), Ok(true)),
                None => false,
            };
            if is_written {
                change.old = change.new;
            }
        }
        Ok(())
    }

    /// After a rescue that has succeeded.
    pub fn release(self) -> Result<()> {
        drop(self.lock);
        let remove = || {
            let mode = platform::lstat(&platform::resolve(self.root))?.permissions();
            if mode & 0o200 != 0 {
                return std::fs::remove_dir_all(mark_in(self.root));
            }
            // The project's own mode has come back, and forbids the removal.
            platform::set_permissions(self.root, mode | 0o200)?;
            std::fs::remove_dir_all(mark_in(self.root))?;
            platform::set_permissions(self.root, mode)
        };
        remove()
            .with_context(|| format!("could not remove {}", text::show_path(&mark_in(self.root))))
    }

    /// After an error. If nothing has been written, the folder is left as it was found.
    pub fn give_up(self) -> Result<()> {
        let Self { root, is_new, .. } = self;
        if has_content(root)? {
            return Ok(());
        }
        self.release()?;
        if is_new {
            std::fs::remove_dir(root)?;
        }
        Ok(())
    }
}

/// Whether the folder has content, and no rescue into it is unfinished.
pub fn is_filled(root: &Path) -> Result<bool> {
    Ok(root.is_dir() && has_content(root)? && !platform::exists(&mark_in(root))?)
}

/// The folder for a project among others. Its name comes from the remote, so it must not lead elsewhere,
/// and two projects must not share one.
pub fn folder_name(project: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    let plain = project.replace(|character| !is_plain(character), "-");
    let plain = plain.trim_matches('.');
    if plain == project && !plain.is_empty() {
        return project.into();
    }
    format!("{plain}-{}", &text::digest(project)[..8])
}

pub fn not_empty(root: &Path) -> String {
    let root = text::show_path(root);
    format!("{root} is not an empty folder, and rescue overwrites nothing. Name a new one")
}

/// No scan takes in a name with this start.
fn mark_in(root: &Path) -> PathBuf {
    root.join(format!("{TEMP_PREFIX}rescue"))
}

fn is_temporary(path: &Path) -> bool {
    platform::file_name(path).starts_with(TEMP_PREFIX.as_bytes())
}

fn has_content(root: &Path) -> Result<bool> {
    Ok(!platform::children(root)?
        .iter()
        .all(|path| is_temporary(path)))
}
