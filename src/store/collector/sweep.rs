//! Removes pack files, and what killed processes left behind.
//!
//! A file that cannot be removed only takes up space until the next time, so that is no error. Windows
//! refuses, for one, while a reader has the file mapped.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::platform;
use crate::store::layout::{self, GitFile};

/// A temporary file this old belongs to no live process.
const ABANDONED_SECONDS: u64 = 3600;

/// Returns whether all of them are gone.
pub(super) fn remove_packs(packs: &[PathBuf]) -> bool {
    let mut are_gone = true;
    for pack in packs {
        // The index goes first, since it is what readers look for.
        for extension in ["idx", "rev", "keep", "pack"] {
            are_gone &= platform::remove_if_present(&pack.with_extension(extension)).is_ok();
        }
    }
    are_gone
}

/// Empties the pack folder of all but `kept`, half-written packs included. No writer may be at work.
/// Returns whether all the others are gone.
pub(super) fn remove_all_but(git_dir: &Path, kept: &[PathBuf]) -> Result<bool> {
    remove_temporary_packs(git_dir)?;
    let mut packs = platform::children(&GitFile::Packs.within(git_dir))?;
    packs.retain(|path| !kept.contains(&path.with_extension("pack")));
    Ok(remove_packs(&packs))
}

/// Removes the packs that were never finished. No writer may be at work.
pub(super) fn remove_temporary_packs(git_dir: &Path) -> Result<()> {
    for path in platform::children(&GitFile::Packs.within(git_dir))? {
        if is_temporary(&path) {
            remove(&path);
        }
    }
    Ok(())
}

/// Safe while others write. A pack that has no index stays, since `verify --repair` can rebuild one.
pub fn remove_old_temporaries(git_dir: &Path) -> Result<()> {
    for folder in layout::folders_with_temporaries(git_dir) {
        for path in platform::children(&folder)? {
            if is_temporary(&path) && platform::is_abandoned(&path, ABANDONED_SECONDS) {
                remove(&path);
            }
        }
    }
    Ok(())
}

/// Ours, or one of git's.
fn is_temporary(path: &Path) -> bool {
    let name = platform::file_name(path);
    let prefixes = [platform::TEMP_PREFIX, "tmp_", ".tmp-", "shallow_"];
    prefixes
        .iter()
        .any(|prefix| name.starts_with(prefix.as_bytes()))
}

fn remove(path: &Path) {
    let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
}
