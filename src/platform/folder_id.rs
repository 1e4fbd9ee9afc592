//! What tells a folder that has been moved from a copy of it.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::system::device_and_inode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FolderId {
    device: u64,
    inode: u64,
    /// In nanoseconds. `None` where the file system does not say.
    born: Option<u64>,
}

impl FolderId {
    /// A link is not followed.
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.symlink_metadata()?;
        let [device, inode] = device_and_inode(path, &metadata)?;
        Ok(Self {
            device,
            inode,
            born: birth_time(path, &metadata)
                .map(|time| time.as_nanos() as u64)
                .filter(|nanos| *nanos > 0),
        })
    }

    /// Inodes are used again, so without a birth time two folders cannot be told apart.
    pub fn is_surely(self, other: Self) -> bool {
        self == other && self.born.is_some()
    }
}

/// With musl, which the released binaries use, the standard library never gives it.
#[cfg(target_os = "linux")]
fn birth_time(path: &Path, _metadata: &fs::Metadata) -> Option<Duration> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let found = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME).ok()?;
    let is_known = StatxFlags::from_bits_retain(found.stx_mask).contains(StatxFlags::BTIME);
    let seconds = found.stx_btime.tv_sec.try_into().ok()?;
    is_known.then(|| Duration::new(seconds, found.stx_btime.tv_nsec))
}

#[cfg(not(target_os = "linux"))]
fn birth_time(_path: &Path, metadata: &fs::Metadata) -> Option<Duration> {
    let born = metadata.created().ok()?;
    born.duration_since(std::time::UNIX_EPOCH).ok()
}
