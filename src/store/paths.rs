//! Paths inside a tree: bytes, with `/` between components. The empty path is the root.

use bstr::{BString, ByteSlice};

pub fn join(folder: &[u8], name: &[u8]) -> BString {
    if folder.is_empty() {
        name.into()
    } else {
        [folder, b"/", name].concat().into()
    }
}

/// The folder that a path is in, and its name there.
pub fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    path.rsplit_once_str("/").unwrap_or((b"", path))
}

/// The folders above a path, outermost first, and then the path itself.
pub fn prefixes(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|end| &path[..end]).chain([path])
}

/// Whether `path` is `folder` or lies in it.
pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    if folder.is_empty() {
        return true;
    }
    matches!(path.strip_prefix(folder), Some([] | [b'/', ..]))
}
