//! File operations that take a path of any length. The kernel refuses a long one, so the folders at its
//! start are opened first.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

pub(super) use std::fs::canonicalize;

const LONGEST_PATH: usize = libc::PATH_MAX as usize - 1;

/// A path as an open folder, and a rest that is short enough for the kernel.
pub(super) struct AnchoredPath<'a> {
    /// `None` for the current folder.
    anchor: Option<OwnedFd>,
    pub rest: &'a [u8],
}

impl<'a> AnchoredPath<'a> {
    pub fn new(path: &'a Path) -> io::Result<Self> {
        let mut anchored = Self {
            anchor: None,
            rest: path.as_os_str().as_bytes(),
        };
        while anchored.rest.len() > LONGEST_PATH {
            let slash = anchored.rest[..LONGEST_PATH].rfind_byte(b'/');
            let (start, rest) = anchored.rest.split_at(slash.ok_or(Errno::NAMETOOLONG)? + 1);
            let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
            let anchor = rustix::fs::openat(anchored.folder(), start, flags, Mode::empty())?;
            anchored = Self {
                anchor: Some(anchor),
                rest: rest.trim_start_with(|character| character == '/'),
            };
        }
        Ok(anchored)
    }

    pub fn folder(&self) -> BorrowedFd<'_> {
        self.anchor.as_ref().map_or(rustix::fs::CWD, AsFd::as_fd)
    }
}

pub(super) fn open(path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
    let at = AnchoredPath::new(path)?;
    Ok(rustix::fs::openat(
        at.folder(),
        at.rest,
        flags | OFlags::CLOEXEC,
        mode,
    )?)
}

pub fn open_to_read(path: &Path) -> io::Result<File> {
    Ok(open(path, OFlags::RDONLY, Mode::empty())?.into())
}

/// Fails if anything is at the path. The file is readable by its owner alone.
pub(super) fn create_new(path: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    Ok(open(path, flags, Mode::RUSR | Mode::WUSR)?.into())
}

pub(super) fn open_to_overwrite(path: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::TRUNC;
    Ok(open(path, flags, Mode::empty())?.into())
}

/// The umask applies to `mode`.
pub fn create_dir(path: &Path, mode: u32) -> io::Result<()> {
    let at = AnchoredPath::new(path)?;
    Ok(rustix::fs::mkdirat(
        at.folder(),
        at.rest,
        Mode::from_raw_mode(mode as _),
    )?)
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    let at = AnchoredPath::new(path)?;
    Ok(rustix::fs::unlinkat(
        at.folder(),
        at.rest,
        AtFlags::empty(),
    )?)
}

pub fn remove_dir(path: &Path) -> io::Result<()> {
    let at = AnchoredPath::new(path)?;
    Ok(rustix::fs::unlinkat(
        at.folder(),
        at.rest,
        AtFlags::REMOVEDIR,
    )?)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let from = AnchoredPath::new(from)?;
    let to = AnchoredPath::new(to)?;
    Ok(rustix::fs::renameat(
        from.folder(),
        from.rest,
        to.folder(),
        to.rest,
    )?)
}

/// Fails if anything is at `to`.
pub(super) fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    let old = AnchoredPath::new(from)?;
    let new = AnchoredPath::new(to)?;
    let flags = RenameFlags::NOREPLACE;
    match rustix::fs::renameat_with(old.folder(), old.rest, new.folder(), new.rest, flags) {
        // Network file systems lack the flag. A hard link never replaces anything either.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            rustix::fs::linkat(
                old.folder(),
                old.rest,
                new.folder(),
                new.rest,
                AtFlags::empty(),
            )?;
            remove_file(from)
        }
        renamed => Ok(renamed?),
    }
}

pub(super) fn read_link(link: &Path) -> io::Result<PathBuf> {
    let at = AnchoredPath::new(link)?;
    let target = rustix::fs::readlinkat(at.folder(), at.rest, Vec::new())?;
    Ok(OsStr::from_bytes(target.as_bytes()).into())
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in rustix::fs::Dir::new(open(folder, OFlags::DIRECTORY, Mode::empty())?)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if name != b"." && name != b".." {
            paths.push(folder.join(OsStr::from_bytes(name)));
        }
    }
    Ok(paths)
}
