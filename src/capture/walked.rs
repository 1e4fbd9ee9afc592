//! The result of a walk: the folders that changed, on top of the cached records of all others.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::cache::{EntryRecord, FolderRecord, ScanCache};
use super::rules::UnreadableRuleFile;
use crate::git::Repository;

pub struct WalkedTree<'a> {
    pub cache: &'a ScanCache<'a>,
    pub changed: HashMap<BString, FolderRecord<'a>>,
    /// With the path of their working tree.
    pub repositories: Vec<(BString, Arc<Repository>)>,
    /// By their path, and the folder that they govern.
    pub unreadable_rules: BTreeMap<(PathBuf, BString), UnreadableRuleFile>,
    /// Whether something may have left a folder while the walk was under way.
    pub is_disturbed: bool,
}

impl<'a> WalkedTree<'a> {
    pub fn new(cache: &'a ScanCache<'a>) -> Self {
        Self {
            cache,
            changed: HashMap::new(),
            repositories: Vec::new(),
            unreadable_rules: BTreeMap::new(),
            is_disturbed: false,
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
        self.cache.folder(path).context("the cache lacks a folder")
    }

    /// `None` if there is no record of the path.
    pub fn entry(&self, path: &[u8]) -> Option<EntryRecord<'a>> {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        let folder = self.folder(folder).ok()?;
        let mut entries = folder.entries.iter();
        entries.find(|entry| *entry.name == *name).cloned()
    }

    /// One for each rule file that could not be read.
    pub fn warnings(&self) -> Vec<String> {
        let files = self.unreadable_rules.values();
        let mut warnings: Vec<_> = files.map(UnreadableRuleFile::warning).collect();
        warnings.dedup();
        warnings
    }
}
