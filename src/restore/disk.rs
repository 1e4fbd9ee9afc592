//! Which names are safe to write, and what is on the disk now. Nothing here changes anything.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::validate::path::component;

use crate::platform;
use crate::store::{Id, Kind, Writer};
use crate::timeline::Item;

/// Who made the content that is to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// It was saved on this machine.
    Own,
    /// It comes from a remote or an archive, and may be hostile.
    Foreign,
}

/// The file systems on which a name has to be harmless.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameCheck {
    ThisSystem,
    /// Also refuses the spellings that HFS+ and NTFS take for `.git`.
    AnySystem,
    /// For a project's own snapshots, which hold the git folders in ignored folders as bulk data.
    WithInnerGitFolders,
    /// Lets `.git` through. A project's snapshot holds git folders as states, but what is saved from
    /// outside any project holds them as plain files.
    OutsideProjects,
}

impl Trust {
    pub fn name_check(self) -> NameCheck {
        match self {
            Self::Own => NameCheck::ThisSystem,
            Self::Foreign => NameCheck::AnySystem,
        }
    }
}

/// Whether writing at the path stays inside the root and, unless the check allows it, outside `.git`.
pub fn is_safe_path(path: &[u8], check: NameCheck) -> bool {
    let checks_spellings = check == NameCheck::AnySystem || cfg!(any(target_os = "macos", windows));
    path.split_str("/").enumerate().all(|(depth, name)| {
        if name == b".git" {
            return check == NameCheck::OutsideProjects
                || (check == NameCheck::WithInnerGitFolders && depth > 0);
        }
        let is_plain = !matches!(name, b"" | b"." | b"..") && !name.contains(&0);
        is_plain && !(checks_spellings && is_unsafe_spelling(name))
    })
}

fn is_unsafe_spelling(name: &[u8]) -> bool {
    let options = component::Options {
        protect_windows: false,
        protect_hfs: true,
        protect_ntfs: true,
    };
    let means_dot_git = |part: &[u8]| {
        matches!(
            component(part.as_bstr(), None, options),
            Err(component::Error::DotGitDir)
        )
    };
    if name.split_str("\\").any(means_dot_git) {
        return true;
    }
    // Names such as `nul` are fine, since the platform's functions take them as written.
    let is_illegal = |byte: &u8| *byte < b' ' || br#"<>:"\|?*"#.contains(byte);
    platform::IS_WINDOWS && name.iter().any(is_illegal)
}

/// What is at a path, as a snapshot would hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDisk {
    Nothing,
    /// A file or a link.
    Blob(Kind, Id),
    /// A folder, FIFO, socket or device.
    Other,
}

impl OnDisk {
    /// A file gets the id that it would have if it were stored in the way that `like` is.
    pub fn read(path: &Path, like: Kind) -> io::Result<Self> {
        let stat = match platform::lstat(path) {
            Err(error) if platform::is_absent(&error) => return Ok(Self::Nothing),
            stat => stat?,
        };
        let id = if stat.is_symlink() {
            let target = platform::link_bytes(path)?;
            Writer::hash(&mut target.as_slice(), target.len() as u64)?
        } else if stat.is_file() {
            Writer::hash_as(like, &mut platform::open_to_read(path)?, stat.size)?
        } else {
            return Ok(Self::Other);
        };
        Ok(Self::Blob(Kind::of(&stat).stored_like(like), id))
    }

    /// Whether the path has the item's content now.
    pub fn has(path: &Path, item: Item) -> io::Result<bool> {
        Ok(Self::read(path, item.kind)?.holds(item))
    }

    /// Whether it has the item's content, whatever its mode.
    pub fn holds(self, item: Item) -> bool {
        let Self::Blob(kind, id) = self else {
            return false;
        };
        id == item.id && (kind == Kind::Link) == (item.kind == Kind::Link)
    }
}

/// `path` under `root`, with no trailing slash that would make the system follow a link.
pub fn under(root: &Path, path: &[u8]) -> PathBuf {
    root.join(platform::bytes_path(path)).components().collect()
}

/// The empty path for what is directly in the root.
pub fn folder_of(path: &[u8]) -> &[u8] {
    &path[..path.rfind_byte(b'/').unwrap_or(0)]
}
