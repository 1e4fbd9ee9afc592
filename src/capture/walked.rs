//! The result of a walk: the folders that changed, on top of the cached records of all others.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::cache::{CacheDamage, EntryRecord, FolderRecord, ScanCache};
use super::rules::{UnreadableRuleFile, prefix_length};
use crate::git::Repository;
use crate::store::{Id, is_within, split_name};

pub struct WalkedTree<'a> {
    pub cache: &'a ScanCache<'a>,
    pub changed: HashMap<BString, FolderRecord<'a>>,
    /// With the path of their working tree.
    pub repositories: Vec<(BString, Arc<Repository>)>,
    /// By their path, and the folder that they govern.
    pub unreadable_rules: BTreeMap<(PathBuf, BString), UnreadableRuleFile>,
    /// Whether something may have left a folder while the walk was under way.
    pub is_disturbed: bool,
    /// The content that this scan has been the first to find private.
    pub newly_private: HashSet<Id>,
}

impl<'a> WalkedTree<'a> {
    pub fn new(cache: &'a ScanCache<'a>) -> Self {
        Self {
            cache,
            changed: HashMap::new(),
            repositories: Vec::new(),
            unreadable_rules: BTreeMap::new(),
            is_disturbed: false,
            newly_private: HashSet::new(),
        }
    }

    /// The record of a folder that the walk entered.
    pub fn folder(&self, path: &[u8]) -> Result<Cow<'_, FolderRecord<'a>>> {
        match self.changed.get(path.as_bstr()) {
            Some(folder) => Ok(Cow::Borrowed(folder)),
            None => self.cached(path).map(Cow::Owned),
        }
    }

    /// The same, for a caller that changes it and then puts it into `changed`.
    pub fn take_folder(&mut self, path: &[u8]) -> Result<FolderRecord<'a>> {
        match self.changed.remove(path.as_bstr()) {
            Some(folder) => Ok(folder),
            None => self.cached(path),
        }
    }

    fn cached(&self, path: &[u8]) -> Result<FolderRecord<'a>> {
        Ok(self.cache.folder(path).ok_or(CacheDamage)?)
    }

    /// `None` if there is no record of the path.
    pub fn entry(&self, path: &[u8]) -> Option<EntryRecord<'a>> {
        let (folder, name) = split_name(path);
        self.folder(folder).ok()?.entry(name).cloned()
    }

    /// The innermost repository that the path lies in, and the path there.
    pub fn repository_of<'p>(&self, path: &'p [u8]) -> Option<(&Repository, &'p [u8])> {
        let inside = |(root, _): &(BString, Arc<Repository>)| {
            let is_inside = root.is_empty() || (is_within(path, root) && path != root.as_slice());
            is_inside.then(|| prefix_length(root))
        };
        let around = self.repositories.iter();
        let around = around.filter_map(|found| Some((&*found.1, inside(found)?)));
        let (repository, length) = around.max_by_key(|(_, length)| *length)?;
        Some((repository, &path[length..]))
    }

    /// One for each rule file that could not be read.
    pub fn warnings(&self) -> Vec<String> {
        let files = self.unreadable_rules.values();
        let mut warnings: Vec<_> = files.map(UnreadableRuleFile::warning).collect();
        warnings.dedup();
        warnings
    }
}
