//! The paths outside the project that a command makes, appends to or moves. None of that destroys anything,
//! so it is never waited for or asked about. They are saved so that `undo` can take it back.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::hook_run::HookRun;
use super::places::{holds_home, is_scratch};
use crate::shell::FootprintPath;
use crate::text::MB;
use crate::{capture, platform};

/// A larger file is not worth holding up a command that cannot destroy it.
const MAX_BYTES: u64 = 16 * MB;

/// Those that are missing or small files. `saved` are the folders and files that are saved already.
pub fn unthreatened_paths(hook: &HookRun, saved: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for FootprintPath { path, .. } in &hook.footprint.paths {
        let is_covered = saved
            .iter()
            .chain(&paths)
            .any(|known| path.starts_with(known));
        // A path that cannot be looked at is left out, and `undo` then leaves it alone.
        if !is_covered && matches!(is_worth_saving(hook, path), Ok(true)) {
            paths.push(path.clone());
        }
    }
    paths
}

fn is_worth_saving(hook: &HookRun, path: &Path) -> Result<bool> {
    let ours = capture::own_folders(hook.settings);
    let is_off_limits = is_scratch(path)
        || holds_home(path)
        || hook.settings.skips(path)
        || ours.iter().any(|folder| path.starts_with(folder));
    if is_off_limits {
        return Ok(false);
    }
    Ok(match platform::stat_if_present(path)? {
        Some(stat) => stat.is_symlink() || (stat.is_file() && stat.size <= MAX_BYTES),
        // Removing what is not there changes nothing.
        None => hook.footprint.makes(path),
    })
}
