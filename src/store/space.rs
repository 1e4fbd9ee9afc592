//! The limits on how much the stores may hold.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::ByteSlice;

use super::history::HistoryCopy;
use crate::config::Settings;
use crate::config::locations::DataFile;
use crate::{platform, text};

/// What is left free for the user's own work, on a disk of 10 GB or more.
const RESERVE: u64 = 200 * text::MB;

fn over_limit_marker() -> Result<PathBuf> {
    DataFile::OverLimit.path()
}

/// Records that protected snapshots alone, `size` bytes of them, are past the limit.
pub fn mark_over_limit(size: u64) -> Result<()> {
    let content = size.to_string();
    Ok(platform::write_disposable(
        &over_limit_marker()?,
        content.as_bytes(),
    )?)
}

pub fn mark_under_limit() -> Result<()> {
    platform::remove_if_present(&over_limit_marker()?)
}

pub fn require_under_limit(settings: &Settings) -> Result<()> {
    let Some(marker) = platform::read_file(&over_limit_marker()?)? else {
        return Ok(());
    };
    let limit = settings.max_store_bytes();
    let recorded = marker.to_str_lossy().parse::<u64>();
    if recorded.is_ok_and(|size| size <= limit) {
        return Ok(());
    }
    // The user may have freed space since, in any way.
    let size = total_size()?;
    if size > limit {
        bail!(
            "the stores hold {}, past max_store_gb, so no snapshot is added. What is left is newest, pinned, \
             named, not pushed yet, or the last copy of a file deleted in the past week. Raise max_store_gb, \
             or drop some with `claude-backup gc --keep N` in the largest of `claude-backup projects`",
            text::size(size)
        );
    }
    Ok(())
}

/// What `max_store_gb` limits.
pub fn total_size() -> Result<u64> {
    let stores = platform::tree_size(&DataFile::Stores.path()?)?;
    let histories = platform::tree_size(&HistoryCopy::folder()?)?;
    Ok(stores + histories)
}

/// Refuses to add to a disk that is nearly full, where the user's own work would be next to fail.
pub fn require_room(folder: &Path) -> Result<()> {
    // Some file systems do not say how full they are. There, a write that fails is the only sign.
    let Ok(disk) = fs4::statvfs(folder) else {
        return Ok(());
    };
    if disk.available_space() < RESERVE.min(disk.total_space() / 50) {
        bail!(
            "the disk that holds {} is nearly full ({} free), so no snapshot is added. Free some space, for \
             example with `claude-backup gc --keep 20`",
            text::show_path(folder),
            text::size(disk.available_space())
        );
    }
    Ok(())
}

/// Whether `bytes` can be added and leave well over what [`require_room`] asks for, so that they block nothing.
pub fn has_room_beyond_reserve(folder: &Path, bytes: u64) -> bool {
    let has_room = |disk: fs4::FsStats| {
        disk.available_space() >= bytes + 2 * RESERVE.min(disk.total_space() / 50)
    };
    fs4::statvfs(folder).map_or(true, has_room)
}

/// The bytes that can still be written in `folder`. Without limit where the file system does not say.
pub fn available(folder: &Path) -> u64 {
    fs4::available_space(folder).unwrap_or(u64::MAX)
}

/// Whether `bytes` can be written in `folder` without filling its disk.
pub(super) fn has_room_for(folder: &Path, bytes: u64) -> bool {
    available(folder) > bytes + text::MB
}

/// `None` if the step failed for lack of space.
pub fn unless_full<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if is_full(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn is_full(error: &anyhow::Error) -> bool {
    // Git and SQLite give the cause only in words.
    const PHRASES: [&str; 5] = [
        "No space left",
        "Out of diskspace",
        "Disk quota",
        "Quota exceeded",
        "disk is full",
    ];
    let says_so = |cause: &(dyn std::error::Error + 'static)| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        matches!(
            kind,
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        ) || PHRASES
            .iter()
            .any(|phrase| cause.to_string().contains(phrase))
    };
    error.chain().any(says_so)
}
