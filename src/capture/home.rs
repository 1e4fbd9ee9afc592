//! The small files in the home folder that scripts overwrite, and that no command line gives away.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::clock::ScanClock;
use super::outside::{OutsideFiles, capture_outside};
use super::rebuildable::is_disposable;
use crate::config::{Globs, Lead, Settings, locations};
use crate::platform::{self, Folder, Stat};
use crate::store::{CacheFile, Store, StoreFile, join, space};
use crate::text::{self, MB};

/// None of these is a key, and none changes by itself as a history does.
const BUILT_IN: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_aliases",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    ".config/fish/config.fish",
    ".gitconfig",
    ".gitignore_global",
    ".config/git/config",
    ".config/git/ignore",
    ".ssh/config",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/CLAUDE.md",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/AGENTS.md",
    ".gemini/settings.json",
    ".gemini/GEMINI.md",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
];
/// On a Mac, a look into `Documents` has the system ask for permission.
const BUILT_IN_ON_WINDOWS: &[&str] = &[
    "Documents/PowerShell/Microsoft.PowerShell_profile.ps1",
    "Documents/WindowsPowerShell/Microsoft.PowerShell_profile.ps1",
];

pub const HOME_SUBJECT: &str = "the home folder's settings";

const MAX_FILE_BYTES: u64 = 10 * MB;
/// How many names the lines of `always_save` may have every hook look at.
const MAX_NAMES: usize = 5000;

/// The paths to save around an action, also those that it may create. There are none if no file is there
/// to be lost. What is under `project` is in that one's snapshots.
pub fn home_files(settings: &Settings, project: Option<&Path>) -> Result<Vec<PathBuf>> {
    let Some(home) = locations::home().map(|home| platform::resolve(&home)) else {
        return Ok(Vec::new());
    };
    let lines = &settings.always_save.at_home.as_under(&home);
    let on_windows = BUILT_IN_ON_WINDOWS.iter().filter(|_| platform::IS_WINDOWS);
    let names = BUILT_IN
        .iter()
        .chain(on_windows)
        .filter(|name| !lines.leaves_out(name.as_bytes()));
    let mut wanted = Vec::from_iter(names.map(|name| home.join(name).components().collect()));
    if !lines.is_empty() {
        let mut looks_left = MAX_NAMES;
        add_matches(lines, &home, b"", &mut looks_left, &mut wanted)?;
    }
    let mut paths = Vec::new();
    let mut is_any_there = false;
    for path in wanted {
        // Most of these folders are not there, and resolving a missing path takes many calls.
        let top = path.ancestors().find(|above| above.parent() == Some(&home));
        let may_be_linked = top.is_some_and(|top| top != path && platform::lstat(top).is_ok());
        let path = if may_be_linked {
            platform::resolve_parent(&path)
        } else {
            path
        };
        // People link these into a repository of dotfiles, and a write goes through the link.
        let target = path.is_symlink().then(|| platform::resolve(&path));
        for path in [path].into_iter().chain(target) {
            let stat = platform::lstat(&path);
            let is_small = |stat: &Stat| {
                let is_here = stat.is_file() && !stat.is_placeholder();
                stat.is_symlink() || (is_here && stat.size <= MAX_FILE_BYTES)
            };
            let is_elsewhere =
                project.is_some_and(|root| path.starts_with(root)) || settings.skips(&path);
            if !is_elsewhere && stat.as_ref().map_or_else(platform::is_absent, is_small) {
                is_any_there |= stat.is_ok();
                paths.push(path);
            }
        }
    }
    paths.retain(|_| is_any_there);
    Ok(paths)
}

/// `inside` is the path of `folder` in the home folder.
fn add_matches(
    lines: &Globs,
    folder: &Path,
    inside: &[u8],
    looks_left: &mut usize,
    found: &mut Vec<PathBuf>,
) -> Result<()> {
    for path in platform::children(folder)? {
        ensure!(
            *looks_left > 0,
            "the ~/ lines of always_save reach over {MAX_NAMES} files. Make them narrower"
        );
        *looks_left -= 1;
        let name = join(inside, platform::file_name(&path));
        let leads_on = lines.includes(&name, true) || lines.lead_into(&name) != Lead::None;
        if !leads_on {
            continue;
        }
        if !path.is_dir() {
            found.extend(lines.includes(&name, false).then_some(path));
        } else if !is_disposable(&path, &Folder::open(&path)?) {
            add_matches(lines, &path, &name, looks_left, found)?;
        }
    }
    Ok(())
}

/// The snapshot that was last taken of them.
#[derive(Default, Serialize, Deserialize)]
struct HomeCache {
    /// Of the paths, their stats and the day. An older snapshot might soon be dropped.
    digest: String,
    seq: u64,
}

/// Returns the number of a snapshot in the outside store that has `paths` as they are.
pub fn save_home(settings: &Settings, paths: &[PathBuf], deadline: Instant) -> Result<u64> {
    let store = Store::outside()?;
    let clock = ScanClock::now();
    let stats = Vec::from_iter(paths.iter().map(|path| platform::lstat(path).ok()));
    let digest = text::digest(format!("{paths:?} {stats:?} {}", text::now() / 86_400));
    let cache = CacheFile::<HomeCache>::at(store.path(StoreFile::HomeCache));
    let known = cache.load();
    if known.digest == digest && store.read_ref(&Store::snapshot_ref(known.seq))?.is_some() {
        return Ok(known.seq);
    }
    let mut files = OutsideFiles::default();
    for path in paths {
        files
            .add(path, settings, deadline)
            .map_err(|reason| anyhow!(reason))?;
    }
    space::require_room(&store.dir)?;
    let lock = store.lock(deadline)?;
    let seq = capture_outside(&store, &lock, &files, paths, HOME_SUBJECT)?.seq;
    if !stats.iter().flatten().any(|stat| clock.is_racy(stat)) {
        cache.save(&HomeCache { digest, seq });
    }
    Ok(seq)
}
