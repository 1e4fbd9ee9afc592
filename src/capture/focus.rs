//! The part of the tree that a scan looks at, where it need not look at all of it.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::cache::EntryRecord;
use super::clock::never_matching;
use super::{judge, rebuildable};
use crate::store::{Keep, Reason};
use crate::{platform, sqlite};

/// Programs write to such files through a memory map, of which no event tells.
const DATABASE_ENDINGS: [&str; 3] = [".db", ".mdb", ".realm"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FocusExtent {
    /// The folder is only on the way to something.
    #[default]
    Way,
    Entries,
    /// The path, and all under it.
    Tree,
}

#[derive(Default)]
pub struct Focus {
    pub extent: FocusExtent,
    /// By folded names, since a volume may know a name in another spelling than it was given in.
    inner: BTreeMap<Vec<u8>, Focus>,
}

static PASSING_THROUGH: Focus = Focus {
    extent: FocusExtent::Way,
    inner: BTreeMap::new(),
};

impl Focus {
    pub fn add(&mut self, path: &[u8], extent: FocusExtent) {
        let names = path.split_str("/").filter(|name| !name.is_empty());
        let focus = names.fold(self, |focus, name| {
            focus.inner.entry(platform::folded(name)).or_default()
        });
        focus.extent = focus.extent.max(extent);
    }

    pub fn names(&self, name: &[u8]) -> bool {
        !self.inner.is_empty() && self.inner.contains_key(&platform::folded(name))
    }

    pub fn inside(&self, name: &[u8]) -> &Self {
        self.inner
            .get(&platform::folded(name))
            .unwrap_or(&PASSING_THROUGH)
    }

    /// Whether a change to one of the folder's entries would be seen.
    pub fn covers_entries_of(&self, folder: &[u8]) -> bool {
        let mut focus = self;
        for name in folder.split_str("/").filter(|name| !name.is_empty()) {
            if focus.extent == FocusExtent::Tree {
                break;
            }
            focus = focus.inside(name);
        }
        focus.extent != FocusExtent::Way
    }
}

/// Whether the entry, or the verdict on it, can change with no event in its folder.
pub fn is_restless(entry: &EntryRecord) -> bool {
    let EntryRecord { name, stat, .. } = entry;
    if stat.is_dir() {
        return match entry.keep {
            Some(Keep::Omitted(Reason::LargeIgnoredFolder)) => true,
            Some(Keep::Omitted(Reason::Rebuildable)) => !rebuildable::is_rebuildable_name(name),
            _ => judge::original_of_spare_copy(name).is_some(),
        };
    }
    // A `.git`, and what could not be read, are recorded without a stat.
    let is_provisional = stat.mode == 0 || *stat == never_matching(*stat);
    let is_database = entry.is_database
        || sqlite::database_named_by(name).is_some()
        || DATABASE_ENDINGS
            .iter()
            .any(|ending| name.ends_with_str(ending));
    let is_bulk = matches!(entry.keep, Some(Keep::Omitted(reason)) if reason.makes_bulk());
    let leads_to_rules = stat.is_symlink() && name.starts_with(b".git");
    // The verdicts in a copy of a git folder depend on whether git tracks it.
    let may_be_git_folder = **name == *b"HEAD";
    is_provisional
        || is_database
        || is_bulk
        || stat.has_other_names()
        || leads_to_rules
        || may_be_git_folder
}
