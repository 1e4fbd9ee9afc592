//! What the file system says of a path, in the same terms on every system.

pub(super) const TYPE_MASK: u32 = 0o170_000;
pub(super) const TYPE_DIR: u32 = 0o040_000;
pub(super) const TYPE_FILE: u32 = 0o100_000;
pub(super) const TYPE_LINK: u32 = 0o120_000;
/// Bits of our own in a mode, which no system uses.
pub(super) const PLACEHOLDER: u32 = 1 << 31;
pub(super) const LINKED: u32 = 1 << 30;

/// What `lstat` says, with times in nanoseconds. Any edit changes at least one field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stat {
    pub mode: u32,
    pub size: u64,
    pub mtime: i64,
    pub ctime: i64,
    pub inode: u64,
}

impl Stat {
    pub fn is_dir(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_DIR
    }

    pub fn is_file(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_FILE
    }

    pub fn is_symlink(&self) -> bool {
        self.mode & TYPE_MASK == TYPE_LINK
    }

    /// Whether it is a file whose content is only in iCloud, OneDrive or the like. A read would download it.
    pub fn is_placeholder(&self) -> bool {
        self.is_file() && self.mode & PLACEHOLDER != 0
    }

    /// Whether it is a file with several names, which can change without its folder hearing of it.
    pub fn has_other_names(&self) -> bool {
        self.is_file() && self.mode & LINKED != 0
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}
