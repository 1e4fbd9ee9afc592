//! One folder during the walk: which of its cached records still hold, and the records that need no
//! judging.

use std::io;

use anyhow::{Result, bail};

use super::cache::{EntryRecord, FolderRecord, FolderSummary};
use super::context::ScanContext;
use super::focus::{Focus, FocusExtent, is_restless};
use super::judge::EarlierFacts;
use super::listing::{Attention, FolderListing, SeenEntry};
use super::request::Coverage;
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
    context: &'f ScanContext<'f>,
    /// `None` if all of the folder is looked at.
    pub focus: Option<&'f Focus>,
    /// Whether only the entries that lead somewhere are looked at.
    pub is_passing_through: bool,
    /// Whether the cached verdicts were made under the rules of today.
    has_same_rules: bool,
    /// Whether the repository's cached answers still hold.
    has_same_repository: bool,
}

impl<'f> FolderVisit<'f> {
    pub fn new(
        context: &'f ScanContext<'f>,
        folder: OpenFolder<'f>,
        scope: FolderScope<'f>,
        old: Option<&FolderRecord>,
    ) -> Self {
        let has_same_rules = old.is_some_and(|old| old.rules == Some(scope.verdict_fingerprint()));
        let is_same_folder = old.is_some_and(|old| old.stat.inode == folder.stat.inode);
        let focus = scope.focus.filter(|_| has_same_rules && is_same_folder);
        let focus = focus.filter(|focus| focus.extent != FocusExtent::Tree);
        let has_same_names = old.is_some_and(|old| old.stat == folder.stat);
        let may_pass = has_same_names || context.coverage == Coverage::TargetsOnly;
        Self {
            folder,
            scope,
            context,
            focus,
            is_passing_through: may_pass
                && focus.is_some_and(|focus| focus.extent == FocusExtent::Way),
            has_same_rules,
            has_same_repository: old
                .is_some_and(|old| old.repository == Some(scope.repository_stamp())),
        }
    }

    pub fn attention_for(&self, name: &[u8], old: Option<&EntryRecord>) -> Attention {
        let is_in_focus = self.focus.is_none_or(|focus| focus.names(name));
        if is_in_focus || old.is_some_and(|old| self.may_be_out_of_date(old)) {
            Attention::Full
        } else if self.is_passing_through {
            Attention::None
        } else {
            Attention::Stat
        }
    }

    /// For an entry of which no change is known.
    fn may_be_out_of_date(&self, old: &EntryRecord) -> bool {
        let seeks_all = self.context.coverage != Coverage::TargetsOnly;
        if (seeks_all && is_restless(old)) || self.has_lost_answers(old) {
            return true;
        }
        let has_git_changed = self
            .scope
            .repository
            .is_some_and(|repository| repository.has_changed);
        let calls_for_visit = |inner: FolderSummary| {
            (seeks_all && inner.holds.restless) || (has_git_changed && inner.holds.asking_git)
        };
        let summary = || {
            self.context
                .cache
                .summary(&join(self.folder.path, &old.name))
        };
        old.entered && summary().is_none_or(calls_for_visit)
    }

    fn has_lost_answers(&self, old: &EntryRecord) -> bool {
        old.depends_on_repository() && !self.has_same_repository
    }

    /// The entry's cached record, if that still holds without another look.
    pub fn settled<'a, 'r>(&self, seen: &SeenEntry<'a, 'r>) -> Option<&'r EntryRecord<'a>> {
        let old = seen.old?;
        let stat = seen.stat.as_ref().ok()?;
        let is_same = match seen.attention {
            Attention::None => return Some(old),
            Attention::Stat if stat.is_dir() => stat.mode == old.stat.mode,
            Attention::Stat | Attention::Full => !stat.is_dir() && *stat == old.stat,
        };
        let holds =
            is_same && self.has_same_rules && !self.has_lost_answers(old) && *old.name != *b".git";
        holds.then_some(old)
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

    pub fn is_top_of_repository(&self) -> bool {
        let here = rules::prefix_length(self.folder.path);
        self.scope
            .repository
            .is_some_and(|repository| repository.prefix_length == here)
    }

    /// `.git` is never stored as files. It gets a note unless it is saved as git state.
    pub fn dot_git_entry<'a>(&self, seen: &SeenEntry<'a, '_>) -> EntryRecord<'a> {
        let mut record = EntryRecord::blank(seen.name.clone());
        if !self.is_top_of_repository() {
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
