//! Folders that are treated specially: the home folder, and those for temporary files.

use std::path::{Path, PathBuf};

use crate::config::locations;
use crate::platform;

const UNIX_TEMPORARY_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

fn home() -> Option<PathBuf> {
    locations::home().map(|home| platform::resolve(&home))
}

/// Whether the path is the home folder wherever it is mounted, a folder above it, or the root of a file system.
pub fn holds_home(path: &Path) -> bool {
    let holds = |home: PathBuf| {
        home.starts_with(path)
            || platform::other_places(&home)
                .iter()
                .any(|place| place.starts_with(path))
    };
    path.parent().is_none() || home().is_some_and(holds)
}

/// Whether the path is a tool's scratch file. A home folder that lies in a temporary folder is not.
pub fn is_scratch(path: &Path) -> bool {
    is_in_users_temporary_folder(path) || is_in_system_temporary_folder(path)
}

fn is_in_users_temporary_folder(path: &Path) -> bool {
    let temporary = platform::resolve(&std::env::temp_dir());
    let is_in_home =
        home().is_some_and(|home| path.starts_with(&home) && !temporary.starts_with(&home));
    path.starts_with(&temporary) && !is_in_home && !holds_home(path)
}

fn is_in_system_temporary_folder(path: &Path) -> bool {
    if platform::IS_WINDOWS {
        return false;
    }
    UNIX_TEMPORARY_FOLDERS.iter().any(|folder| {
        let folder = platform::resolve(folder.as_ref());
        path.starts_with(&folder) && !holds_home(&folder)
    })
}
