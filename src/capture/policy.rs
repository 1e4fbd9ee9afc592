//! The settings as they apply to one project's paths.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::rules::read_rule_file;
use crate::config::{Globs, SecretHandling, Settings, locations};
use crate::git::Remote;
use crate::platform::{self, NameMatching};
use crate::store::{Reason, Store, StoreFile, Withheld, prefixes};

pub struct PathPolicy<'a> {
    pub settings: &'a Settings,
    pub root: &'a Path,
    /// The `exclude` setting, followed by the lines of `.claude-backupignore`.
    exclude: Globs,
    exclude_matching: NameMatching,
    /// That setting, and the `!` lines of that file.
    pub always_save: Globs,
    withheld: Withheld<'a>,
    /// What git ignored on the machine that the project was rescued from.
    inherited_ignores: Globs,
    /// The data folder, local remotes and mounts of the home folder, where they lie inside the project.
    ours: BTreeSet<BString>,
}

impl<'a> PathPolicy<'a> {
    pub fn new(store: &'a Store, settings: &'a Settings) -> Result<Self> {
        let project = &store.project;
        let mut exclude = settings.exclude.clone();
        // What this file names must not be stored at all, and local-only files are stored and can
        // be pushed encrypted. So if it cannot be read, there is no safe way to go on.
        let file = project.root.join(".claude-backupignore");
        let own_lines = read_globs(&file)?;
        let mut always_save = settings.always_save.in_projects.clone();
        always_save.extend(own_lines.exceptions());
        exclude.extend(own_lines);
        let mounted_home = locations::home().map(|home| platform::other_places(&home));
        let ours = own_folders(settings)
            .iter()
            .chain(mounted_home.iter().flatten())
            .filter_map(|path| project.relative(path))
            .collect();
        Ok(Self {
            settings,
            root: &project.root,
            exclude_matching: exclude.matching_in(&project.root),
            exclude,
            always_save: always_save.as_under(&project.root),
            withheld: store.withheld(settings)?,
            inherited_ignores: read_globs(&store.path(StoreFile::InheritedIgnores))?,
            ours,
        })
    }

    /// For the caches: it differs whenever a verdict may.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.exclude.hash(&mut hasher);
        [self.exclude_matching, self.withheld.matching].hash(&mut hasher);
        self.always_save.hash(&mut hasher);
        self.withheld.listed.hash(&mut hasher);
        self.inherited_ignores.hash(&mut hasher);
        self.settings.secrets.hash(&mut hasher);
        self.ours.hash(&mut hasher);
        for mount in platform::mounts_within(self.root) {
            mount.hash(&mut hasher);
        }
        self.settings.local_only.hash(&mut hasher);
        self.settings.max_file_bytes().hash(&mut hasher);
        self.settings.max_ignored_bytes().hash(&mut hasher);
        for place in &self.settings.skip_paths {
            place.written.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// What a snapshot records of the privacy settings that it was taken under.
    pub fn digest(&self) -> String {
        self.withheld.digest()
    }

    pub fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.root.join(platform::bytes_path(path))
    }

    pub fn is_excluded(&self, path: &[u8], is_dir: bool) -> bool {
        if self.exclude.matches_on(self.exclude_matching, path, is_dir) {
            return true;
        }
        // The first test spares building a path for each file.
        !self.settings.skip_paths.is_empty() && self.settings.skips(&self.on_disk(path))
    }

    pub fn is_set_local_only(&self, path: &[u8], is_dir: bool) -> bool {
        self.withheld.setting_names(path, is_dir)
    }

    pub fn is_ours(&self, path: &[u8]) -> bool {
        self.ours.contains(path.as_bstr())
    }

    /// Whether one of the store's lists names the path.
    pub fn is_listed(&self, path: &[u8]) -> bool {
        self.withheld.listed.contains_key(path.as_bstr())
    }

    /// Why the path, or a folder above it, is listed.
    pub fn why_listed(&self, path: &[u8]) -> Option<Reason> {
        let list = prefixes(path).find_map(|prefix| self.withheld.listed.get(prefix.as_bstr()));
        list.map(|list| list.reason())
    }

    pub fn was_ignored_elsewhere(&self, path: &[u8], is_dir: bool) -> bool {
        self.inherited_ignores.matches(path, is_dir)
    }

    pub fn holds_secrets(&self) -> bool {
        self.settings.secrets == SecretHandling::Hold
    }
}

fn read_globs(file: &Path) -> Result<Globs> {
    let lines = read_rule_file(file).with_context(|| platform::cannot_read(file))?;
    Ok(Globs::parse(&lines.unwrap_or_default()))
}

/// The data folder, and every configured remote that is on this machine, wherever they are mounted.
/// A URL that does not parse names no folder, and is reported by whatever pushes to it.
pub fn own_folders(settings: &Settings) -> Vec<PathBuf> {
    let remotes = settings
        .all_urls()
        .filter_map(|url| Remote::configured(url).ok()?.path);
    let mut folders = Vec::from_iter(remotes.chain(locations::data_dir()));
    let mounted_too = Vec::from_iter(
        folders
            .iter()
            .flat_map(|folder| platform::other_places(folder)),
    );
    folders.extend(mounted_too);
    folders
}
