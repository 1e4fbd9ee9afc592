//! What tells a folder that has been moved from a copy of it.

use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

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
        let born = metadata
            .created()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self {
            device,
            inode,
            born: born
                .map(|age| age.as_nanos() as u64)
                .filter(|nanos| *nanos > 0),
        })
    }

    /// Inodes are used again, so without a birth time two folders cannot be told apart.
    pub fn is_surely(self, other: Self) -> bool {
        self == other && self.born.is_some()
    }
}
