//! The settings as they apply to one project's paths.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::rules::read_rules;
use crate::config::{Globs, Settings, locations};
use crate::git::Remote;
use crate::platform::{self, Folder};
use crate::store::Store;
use crate::text::{self, MB};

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
const REBUILDABLE_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
const IGNORED_FOLDER_FILES: u64 = 2000;
const IGNORED_FOLDER_BYTES: u64 = 100 * MB;
pub const MAX_DEPTH: usize = 200;

pub struct Policy<'a> {
    pub settings: &'a Settings,
    pub root: &'a Path,
    exclude: Globs,
    /// Paths that the remote refused, or that were pruned from it.
    refused: BTreeSet<BString>,
    /// The data folder and local remotes, where they lie inside the project.
    ours: HashSet<BString>,
}

impl<'a> Policy<'a> {
    pub fn new(store: &'a Store, settings: &'a Settings) -> Result<Self> {
        let project = &store.project;
        let mut exclude = settings.exclude.clone();
        let file = project.root.join(".claude-backupignore");
        let lines = read_rules(Some(&file))
            .with_context(|| format!("could not read {}", text::show_path(&file)))?;
        exclude.extend(Globs::parse(&lines));
        let ours = own_folders(settings)
            .iter()
            .filter_map(|path| project.relative(path))
            .collect();
        Ok(Self {
            settings,
            root: &project.root,
            exclude,
            refused: store.lax_refused_paths(),
            ours,
        })
    }

    pub fn fingerprint(&self) -> u64 {
        let (mut hasher, settings) = (DefaultHasher::new(), self.settings);
        (
            &self.exclude,
            &settings.local_only,
            &self.refused,
            self.ours.iter().collect::<BTreeSet<_>>(),
        )
            .hash(&mut hasher);
        (settings.max_file_bytes(), settings.max_ignored_bytes()).hash(&mut hasher);
        settings
            .skip_paths
            .iter()
            .for_each(|place| place.written.hash(&mut hasher));
        hasher.finish()
    }

    pub fn is_excluded(&self, path: &[u8], is_dir: bool) -> bool {
        self.exclude.matches(path, is_dir)
            || (!self.settings.skip_paths.is_empty()
                && self
                    .settings
                    .skips(&self.root.join(platform::bytes_path(path))))
    }

    pub fn is_ours(&self, path: &[u8]) -> bool {
        self.ours.contains(path.as_bstr())
    }

    pub fn is_refused(&self, path: &[u8]) -> bool {
        self.refused.contains(path.as_bstr())
    }
}

/// The data folder, and every configured remote that is on this machine.
pub fn own_folders(settings: &Settings) -> Vec<PathBuf> {
    let remotes = settings
        .all_urls()
        .filter_map(|url| Remote::configured(url).ok()?.path);
    remotes.chain(locations::data_dir()).collect()
}

pub fn is_rebuildable(name: &[u8], folder: &Folder) -> bool {
    REBUILDABLE.iter().any(|known| known.as_bytes() == name)
        || REBUILDABLE_MARKERS
            .iter()
            .any(|marker| folder.stat(marker.as_bytes()).is_ok())
}

/// Whether a folder on the way has a name that nobody gives to their own work, as they might `target`.
pub fn is_in_rebuildable(path: &Path) -> bool {
    path.iter().any(|name| {
        REBUILDABLE
            .iter()
            .any(|known| name == *known && !["target", "Pods", "venv"].contains(known))
    })
}

/// Whether an ignored folder is past the limits. Counting stops as soon as it is.
pub fn is_too_large(folder: &Folder) -> bool {
    let (mut files, mut bytes) = (0, 0);
    exceeds(folder, &mut files, &mut bytes, 0)
}

fn exceeds(folder: &Folder, files: &mut u64, bytes: &mut u64, depth: usize) -> bool {
    folder
        .names()
        .unwrap_or_default()
        .iter()
        .filter(|name| *name != b".git")
        .any(|name| {
            let Ok(stat) = folder.stat(name) else {
                return false;
            };
            if stat.is_dir() {
                let child = folder
                    .child(name)
                    .ok()
                    .filter(|child| depth < MAX_DEPTH && !is_rebuildable(name, child));
                return child.is_some_and(|child| exceeds(&child, files, bytes, depth + 1));
            }
            (*files, *bytes) = (*files + 1, *bytes + stat.size);
            *files > IGNORED_FOLDER_FILES || *bytes > IGNORED_FOLDER_BYTES
        })
}
