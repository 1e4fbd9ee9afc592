//! The folders that are left out as a whole: those that a build makes again, and large ignored ones.
//! What cannot be read here counts for nothing, so the folder is walked and the walk reports it.

use std::ffi::OsStr;
use std::path::Path;

use crate::config::locations;
use crate::platform::{self, Folder};
use crate::text::MB;

/// Folders that a build or an install makes again.
const REBUILDABLE: &[&str] = &[
    "node_modules",
    "bower_components",
    "target",
    ".venv",
    "venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".angular",
    ".pnpm-store",
    ".gradle",
    ".dart_tool",
    ".stack-work",
    ".zig-cache",
    "zig-cache",
    "dist-newstyle",
    "elm-stuff",
    "DerivedData",
    "Pods",
];
/// The names above that people also give to folders of their own work.
const AMBIGUOUS: &[&str] = &["target", "Pods", "venv"];
const MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
const IGNORED_FOLDER_FILES: u64 = 2000;
const IGNORED_FOLDER_BYTES: u64 = 100 * MB;
pub const MAX_DEPTH: usize = 200;

/// For a folder that git ignores, where even a name such as `target` is evidence enough.
pub fn is_rebuildable(name: &[u8], folder: &Folder) -> bool {
    is_rebuildable_name(name) || has_marker(folder)
}

pub fn is_rebuildable_name(name: &[u8]) -> bool {
    is_among(REBUILDABLE, name)
}

/// For a folder that no ignore rule is known to name.
pub fn is_surely_rebuildable(name: &[u8], folder: &Folder) -> bool {
    is_unambiguous_name(name) || has_marker(folder)
}

/// For a folder in no project. A tool's folder in the home folder, such as `~/.gradle`, holds the user's
/// settings beside its caches. So under a name like that, only what is too large to be handwritten counts.
pub fn is_disposable(path: &Path, folder: &Folder) -> bool {
    let name = platform::file_name(path);
    let home = || locations::home().map(|home| platform::resolve(&home));
    if is_unambiguous_name(name) {
        let is_tools_home = name.starts_with(b".") && path.parent() == home().as_deref();
        return !is_tools_home || has_marker(folder);
    }
    let mut names = path.iter().map(OsStr::as_encoded_bytes);
    has_marker(folder) || (names.any(is_unambiguous_name) && is_too_large(folder))
}

fn is_unambiguous_name(name: &[u8]) -> bool {
    is_among(REBUILDABLE, name) && !is_among(AMBIGUOUS, name)
}

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}

fn has_marker(folder: &Folder) -> bool {
    MARKERS
        .iter()
        .any(|marker| folder.stat(marker.as_bytes()).is_ok())
}

/// Whether an ignored folder is past the limits. Counting stops as soon as it is.
pub fn is_too_large(folder: &Folder) -> bool {
    let mut size = IgnoredFolderSize::default();
    size.count(folder, 0);
    size.is_past_limits()
}

#[derive(Default)]
struct IgnoredFolderSize {
    files: u64,
    bytes: u64,
}

impl IgnoredFolderSize {
    fn is_past_limits(&self) -> bool {
        self.files > IGNORED_FOLDER_FILES || self.bytes > IGNORED_FOLDER_BYTES
    }

    fn count(&mut self, folder: &Folder, depth: usize) {
        for name in folder.names().unwrap_or_default() {
            if self.is_past_limits() {
                return;
            }
            if name == b".git" {
                continue;
            }
            let Ok(stat) = folder.stat(&name) else {
                continue;
            };
            if !stat.is_dir() {
                self.files += 1;
                self.bytes += stat.size;
            } else if depth < MAX_DEPTH
                && let Ok(child) = folder.child(&name)
                && !is_rebuildable(&name, &child)
            {
                self.count(&child, depth + 1);
            }
        }
    }
}
