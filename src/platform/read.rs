//! Reads that tell "nothing is there" from "it cannot be read".

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::long_paths;
use super::stat::Stat;
use super::system::{lstat, program_in};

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

/// Fails if a file is at the path and cannot be opened.
pub fn require_openable(path: &Path) -> Result<()> {
    match std::fs::File::open(path) {
        Err(error) if !is_absent(&error) => Err(error).with_context(|| cannot_read(path)),
        _ => Ok(()),
    }
}

/// What is in a folder, sorted. It is empty only if the folder is, or does not exist.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    match long_paths::list(folder) {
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

/// The seconds since `path` was modified. A time ahead of the clock counts as that far behind it.
pub fn age(path: &Path) -> Option<u64> {
    let modified = lstat(path).ok()?.mtime / 1_000_000_000;
    Some(jiff::Timestamp::now().as_second().abs_diff(modified))
}

/// False if the path's age is not known.
pub fn is_older_than(path: &Path, seconds: u64) -> bool {
    age(path).is_some_and(|age| age > seconds)
}

/// Whether there is a program at the path or, for a bare name, on `PATH`.
pub fn is_runnable(program: &Path) -> bool {
    let program = &program_in(Path::new(""), program);
    let is_bare_name = program.components().count() == 1;
    match std::env::var_os("PATH") {
        Some(search) if is_bare_name => {
            std::env::split_paths(&search).any(|folder| folder.join(program).is_file())
        }
        _ => program.is_file(),
    }
}
