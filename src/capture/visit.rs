//! One folder during the walk: which of its cached records still hold, and the records that need no
//! judging.

use std::collections::HashSet;
use std::io;

use anyhow::{Result, bail};
use bstr::BString;

use super::cache::EntryRecord;
use super::judge::EarlierFacts;
use super::listing::{FolderListing, SeenEntry};
use super::rules;
use super::scope::FolderScope;
use super::verdict::NameMatches;
use crate::platform::{self, Folder, Stat};
use crate::store::{Keep, Reason, join};
use crate::text;

#[derive(Clone, Copy)]
pub struct OpenFolder<'f> {
    pub handle: &'f Folder,
    pub path: &'f [u8],
    pub stat: Stat,
}

/// A folder whose entries are being judged.
pub struct FolderVisit<'f> {
    pub folder: OpenFolder<'f>,
    pub scope: FolderScope<'f>,
    /// If given, the only folders that are looked into again.
    pub focus: Option<&'f HashSet<BString>>,
    /// Whether the cached verdicts were made under the rules of today.
    pub has_same_rules: bool,
    /// Whether the repository's cached answers still hold.
    pub has_same_repository: bool,
}

impl FolderVisit<'_> {
    /// The entry's cached record, if that still holds without another look.
    pub fn settled<'a, 'r>(&self, seen: &SeenEntry<'a, 'r>) -> Option<&'r EntryRecord<'a>> {
        let old = seen.old?;
        let Ok(stat) = &seen.stat else {
            return None;
        };
        let is_same = if stat.is_dir() {
            stat.mode == old.stat.mode && self.is_out_of_focus(&old.name)
        } else {
            *stat == old.stat
        };
        let holds = is_same
            && self.has_same_rules
            && (self.has_same_repository || !old.depends_on_repository())
            && *old.name != *b".git";
        holds.then_some(old)
    }

    fn is_out_of_focus(&self, name: &[u8]) -> bool {
        self.focus
            .is_some_and(|focus| !focus.contains(&join(self.folder.path, name)))
    }

    /// Puts the new records of the unsettled entries among the cached records of the others.
    pub fn merge_entries<'a>(
        &self,
        listing: &FolderListing<'a, '_>,
        judged: Vec<Option<EntryRecord<'a>>>,
    ) -> Vec<EntryRecord<'a>> {
        let mut judged = judged.into_iter();
        let mut entries = Vec::with_capacity(listing.entries.len());
        for seen in &listing.entries {
            match self.settled(seen) {
                Some(old) => entries.push(old.clone()),
                None => entries.extend(judged.next().flatten()),
            }
        }
        entries
    }

    pub fn earlier_facts(&self, old: Option<&EntryRecord>, stat: &Stat) -> EarlierFacts {
        let mut earlier = EarlierFacts::default();
        if let Some(old) = old
            && self.has_same_rules
        {
            // Rules and git tell a folder from a file, so what they said holds only for the same type.
            let file_type = |stat: &Stat| stat.mode >> 12;
            if file_type(&old.stat) == file_type(stat) {
                earlier.matches = Some(NameMatches(old.matches));
                if self.has_same_repository {
                    earlier.answers = old.answers;
                }
            }
        }
        earlier
    }

    /// `.git` is never stored as files. It gets a note unless it is saved as git state.
    pub fn dot_git_entry<'a>(&self, seen: &SeenEntry<'a, '_>) -> EntryRecord<'a> {
        let here = rules::prefix_length(self.folder.path);
        let repository = self.scope.repository;
        let mut record = EntryRecord::blank(seen.name.clone());
        if repository.is_none_or(|repository| repository.prefix_length != here) {
            record.keep = self.omitted(Reason::GitFolder);
        }
        record
    }

    /// `None` if the entry has vanished. Running out of open files or memory says nothing about
    /// the entry, and omitting it for that would thin the snapshot, so that fails the scan.
    pub fn unreadable_entry<'a>(
        &self,
        seen: &SeenEntry<'a, '_>,
        error: &io::Error,
    ) -> Result<Option<EntryRecord<'a>>> {
        if platform::is_exhaustion(error) {
            let path = text::printable(join(self.folder.path, &seen.name));
            bail!("could not read {path}: {error}");
        }
        if platform::is_absent(error) {
            return Ok(None);
        }
        Ok(Some(EntryRecord {
            keep: self.omitted(Reason::Unreadable),
            ..EntryRecord::blank(seen.name.clone())
        }))
    }

    /// An entry of a folder that is itself omitted needs no note of its own.
    fn omitted(&self, reason: Reason) -> Option<Keep> {
        (!self.scope.inherited.omitted).then_some(Keep::Omitted(reason))
    }
}
