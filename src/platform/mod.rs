//! Everything that differs between operating systems, behind one set of names.

mod threads;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

pub use self::threads::{join_threads, threads};

const TYPE_MASK: u32 = 0o170_000;
const TYPE_DIR: u32 = 0o040_000;
const TYPE_FILE: u32 = 0o100_000;
const TYPE_LINK: u32 = 0o120_000;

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

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}

/// A path's bytes, with `/` between components.
pub fn path_bytes(path: &Path) -> BString {
    gix::path::to_unix_separators_on_windows(path.as_os_str().as_encoded_bytes().as_bstr())
        .into_owned()
}

/// The reverse of [`path_bytes`]. Exact on Unix; Windows has no name for bytes that are not UTF-8.
pub fn bytes_path(bytes: &[u8]) -> PathBuf {
    bytes.to_path_lossy().components().collect()
}

/// Follows the symlinks in the part of `path` that exists, and keeps the rest as written.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = dunce::canonicalize(path) {
        return real;
    }
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            Component::Normal(name) => {
                resolved.push(name);
                resolved = dunce::canonicalize(&resolved).unwrap_or(resolved);
            }
            root => resolved.push(root),
        }
    }
    resolved
}

/// Whether the error means that nothing is at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// Reads a regular file. Anything else counts as absent, since opening a FIFO would hang.
pub fn read_regular(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match std::fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => std::fs::read(path).map(Some),
        Ok(_) => Ok(None),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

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

pub const TEMP_PREFIX: &str = ".claude-backup-tmp-";

/// Replaces a file that can be rebuilt, without waiting for the disk.
pub fn write_disposable(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temp_file(folder)
        .or_else(|_| create_private_dir(folder).and_then(|()| temp_file(folder)))?;
    io::Write::write_all(&mut file, content)?;
    Ok(file.persist(path).map(drop)?)
}

/// A private folder in `folder` that is removed when dropped.
pub fn temp_dir(folder: &Path) -> io::Result<tempfile::TempDir> {
    let made = tempfile::Builder::new()
        .prefix(TEMP_PREFIX)
        .tempdir_in(folder)?;
    set_permissions(made.path(), 0o700).map(|()| made)
}

/// The error for something that is there and cannot be read.
pub fn cannot_read(path: &Path) -> String {
    format!(
        "could not read {}. Check its permissions and its disk, then try again",
        path.display()
    )
}

/// Whether anything is at the path. A link counts as itself.
pub fn exists(path: &Path) -> Result<bool> {
    Ok(stat_if_present(path)?.is_some())
}

/// `None` only if nothing is at the path. A link is not followed.
pub fn stat_if_present(path: &Path) -> Result<Option<Stat>> {
    match lstat(path) {
        Ok(stat) => Ok(Some(stat)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| cannot_read(path)),
    }
}

/// `None` only if nothing is at the path. A folder or a FIFO in the file's place is an error.
pub fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    let read = || {
        // Opening a FIFO would hang.
        if !std::fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        std::fs::read(path)
    };
    match read() {
        Ok(content) => Ok(Some(content)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error).with_context(|| cannot_read(path)),
    }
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

/// What is in a folder, sorted. It is empty only if the folder is, or does not exist.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<PathBuf>> {
        let entries = std::fs::read_dir(folder)?;
        entries.map(|entry| Ok(entry?.path())).collect()
    };
    match list() {
        Ok(mut paths) => {
            paths.sort();
            Ok(paths)
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error).with_context(|| cannot_read(folder)),
    }
}

/// The bytes in all files at or under `path`.
pub fn tree_size(path: &Path) -> Result<u64> {
    match stat_if_present(path)? {
        None => Ok(0),
        Some(stat) if stat.is_dir() => children(path)?.iter().map(|child| tree_size(child)).sum(),
        Some(stat) => Ok(stat.size),
    }
}

/// What is in a folder; nothing if it cannot be listed.
pub fn lax_children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The bytes in all files at or under `path`.
pub fn lax_tree_size(path: &Path) -> u64 {
    match lstat(path) {
        Ok(stat) if stat.is_dir() => lax_children(path)
            .iter()
            .map(|child| lax_tree_size(child))
            .sum(),
        stat => stat.map_or(0, |stat| stat.size),
    }
}

/// The seconds since `path` was modified. A time ahead of the clock counts as that far behind it.
pub fn age(path: &Path) -> Option<u64> {
    Some(
        jiff::Timestamp::now()
            .as_second()
            .abs_diff(lstat(path).ok()?.mtime / 1_000_000_000),
    )
}

pub fn file_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

/// A symlink's target, exactly as it was written.
pub fn link_bytes(link: &Path) -> io::Result<BString> {
    std::fs::read_link(link).map(|target| path_bytes(&target))
}

/// Like [`resolve`], except that a link at the very end is not followed.
pub fn resolve_parent(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or_else(
        || resolve(path),
        |(parent, name)| resolve(parent).join(name),
    )
}

/// Takes out `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    path.components()
        .fold(PathBuf::new(), |mut plain, component| {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = plain.pop(),
                other => plain.push(other),
            }
            plain
        })
}

/// Whether there is a program at the path or, for a bare name, on `PATH`.
pub fn is_runnable(program: &Path) -> bool {
    let search = std::env::var_os("PATH").filter(|_| program.components().count() == 1);
    let places = search.map_or(vec![program.into()], |all| {
        std::env::split_paths(&all)
            .map(|folder| folder.join(program))
            .collect::<Vec<_>>()
    });
    places
        .iter()
        .any(|place| place.is_file() || (IS_WINDOWS && place.with_extension("exe").is_file()))
}
