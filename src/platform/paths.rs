//! Paths as bytes, and the ways to make them absolute and plain.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::long_paths;
use super::system::IS_WINDOWS;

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
    if let Ok(real) = long_paths::canonicalize(path) {
        return real;
    }
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            Component::Normal(name) => {
                resolved.push(name);
                resolved = long_paths::canonicalize(&resolved).unwrap_or(resolved);
            }
            root => resolved.push(root),
        }
    }
    resolved
}

pub fn file_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

/// A symlink's target, exactly as it was written.
pub fn link_bytes(link: &Path) -> io::Result<BString> {
    long_paths::read_link(link).map(|target| path_bytes(&target))
}

/// Like [`resolve`], except that a link at the very end is not followed.
pub fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => resolve(path),
    }
}

/// Takes out `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

/// Git Bash writes `C:\Users` as `/c/Users`, and has a `/tmp`.
pub fn native_path(text: &str) -> PathBuf {
    if !IS_WINDOWS {
        return text.into();
    }
    match text.as_bytes() {
        [b'/', drive, b'/', ..] | [b'/', drive] if drive.is_ascii_alphabetic() => {
            let rest = text.get(3..).unwrap_or_default();
            format!("{}:/{rest}", char::from(*drive)).into()
        }
        _ if Path::new(text).starts_with("/tmp") => {
            std::env::temp_dir().join(text[4..].trim_start_matches('/'))
        }
        _ => text.into(),
    }
}

/// Takes out of a map, whose keys are paths with `/`, the entries for `top` and all under it.
pub fn take_within<T>(map: &mut BTreeMap<BString, T>, top: &[u8]) -> Vec<(BString, T)> {
    if top.is_empty() {
        return Vec::from_iter(std::mem::take(map));
    }
    // `0` is the byte after `/`.
    let [first, past] = [b"/", b"0"].map(|end| BString::from([top, end].concat()));
    let mut taken = Vec::from_iter(map.extract_if(first..past, |_, _| true));
    taken.extend(map.remove_entry(top.as_bstr()));
    taken
}
