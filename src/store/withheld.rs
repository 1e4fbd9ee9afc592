//! Paths that must not be published, whatever an earlier snapshot says of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::handle::Store;
use super::layout::StoreFile;
use super::manifest::Reason;
use super::paths::prefixes;
use crate::config::{SecretHandling, Settings, stored_form};
use crate::platform::NameMatching;
use crate::{platform, text};

/// The paths that may not leave the machine in the clear today.
pub struct Withheld<'a> {
    pub settings: &'a Settings,
    /// Those that are withheld by name, each with the list that names it.
    pub listed: BTreeMap<BString, PathList>,
    pub matching: NameMatching,
}

/// A store's lists of paths. Of two that have a path, the later one counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PathList {
    Refused,
    Inherited,
    Pruned,
}

impl PathList {
    pub const ALL: [Self; 3] = [Self::Refused, Self::Inherited, Self::Pruned];

    pub fn reason(self) -> Reason {
        match self {
            Self::Refused => Reason::Refused,
            Self::Inherited => Reason::Setting,
            Self::Pruned => Reason::Pruned,
        }
    }

    pub fn file(self, store: &Store) -> PathBuf {
        store.path(match self {
            Self::Refused => StoreFile::RefusedPaths,
            Self::Inherited => StoreFile::InheritedPaths,
            Self::Pruned => StoreFile::PrunedPaths,
        })
    }

    /// The file has one path a line, so that a person can remove one. A line whose quoting is broken
    /// stands for itself.
    pub fn read(self, store: &Store) -> Result<BTreeSet<BString>> {
        let content = platform::read_file(&self.file(store))?.unwrap_or_default();
        let content = text::decode(&content);
        let lines = content.split(['\r', '\n']).filter(|line| !line.is_empty());
        let path = |line: &str| text::unquote(line.as_bytes()).unwrap_or_else(|_| line.into());
        Ok(lines.map(path).collect())
    }

    pub fn add(self, store: &Store, paths: impl IntoIterator<Item = BString>) -> Result<()> {
        self.change(store, |all| all.extend(paths))
    }

    pub fn remove(self, store: &Store, path: &BString) -> Result<()> {
        self.change(store, |all| _ = all.remove(path))
    }

    fn change(self, store: &Store, change: impl FnOnce(&mut BTreeSet<BString>)) -> Result<()> {
        let before = self.read(store)?;
        let mut after = before.clone();
        change(&mut after);
        if after == before {
            return Ok(());
        }
        let lines: String = after.iter().map(|path| text::quote(path) + "\n").collect();
        let file = self.file(store);
        platform::write_durably(&file, lines.as_bytes())
            .with_context(|| format!("could not write {}", text::show_path(&file)))
    }
}

impl Withheld<'_> {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.settings.local_only.is_empty()
    }

    /// Whether this very path is named. The folders above it are the caller's to ask about.
    pub fn names(&self, path: &[u8], is_dir: bool) -> bool {
        self.listed.contains_key(path.as_bstr()) || self.setting_names(path, is_dir)
    }

    pub fn setting_names(&self, path: &[u8], is_dir: bool) -> bool {
        self.settings
            .local_only
            .matches_on(self.matching, path, is_dir)
    }

    pub fn covers_file(&self, path: &[u8]) -> bool {
        let is_dir = false;
        self.covers(path, is_dir)
    }

    /// Whether the path, or a folder above it, is named.
    pub fn covers(&self, path: &[u8], is_dir: bool) -> bool {
        prefixes(path).any(|prefix| {
            let is_above = prefix.len() < path.len();
            self.names(prefix, is_dir || is_above)
        })
    }

    /// Differs from a snapshot's `policy` if more may have been withheld since it was taken.
    pub fn digest(&self) -> String {
        let local_only = self.settings.local_only.stored_form();
        let exclude = self.settings.exclude.stored_form();
        let listed = stored_form::of_paths(self.listed.keys());
        let secrets = match self.settings.secrets {
            SecretHandling::Hold => ", hold",
            SecretHandling::Push => "",
        };
        let matching = match self.matching {
            NameMatching::Folded => ", folded",
            NameMatching::Exact => "",
        };
        text::digest(format!(
            "({local_only}, {exclude}, {listed}{secrets}{matching})"
        ))
    }
}

impl Store {
    pub fn withheld<'a>(&self, settings: &'a Settings) -> Result<Withheld<'a>> {
        let mut listed = BTreeMap::new();
        for list in PathList::ALL {
            listed.extend(list.read(self)?.into_iter().map(|path| (path, list)));
        }
        Ok(Withheld {
            settings,
            listed,
            matching: settings.local_only.matching_in(&self.project.root),
        })
    }
}
