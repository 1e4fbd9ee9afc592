//! Undo takes a SQLite database back as a whole. It goes by what the database holds, and not by its files:
//! closing the last connection rewrites those, and is nobody's later work.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bstr::BString;

use super::reversal::UndoConflict;
use super::select::PickedChange;
use super::unheld;
use crate::sqlite::{self, CommittedPages};
use crate::store::Objects;
use crate::text::MB;
use crate::timeline::{Change, Item, ProjectEffect, View};

/// With a longer log, a database counts as changed if its files are.
const MAX_LOG_BYTES: u64 = 512 * MB;

/// The database, its write-ahead log and its journal.
type DatabaseItems = [Option<Item>; 3];

fn items_in(view: &View, database: &[u8]) -> Result<DatabaseItems> {
    let [own, wal, journal] = sqlite::members_of(database);
    Ok([view.item(&own)?, view.item(&wal)?, view.item(&journal)?])
}

/// Plays the actions backwards, newest first, for each database that they changed.
pub struct DatabaseReversal<'a> {
    present: &'a View<'a>,
    wanted: BTreeMap<BString, DatabaseItems>,
    seen: HashSet<(*const ProjectEffect, BString)>,
    pub conflicts: Vec<UndoConflict>,
}

impl<'a> DatabaseReversal<'a> {
    pub fn new(present: &'a View<'a>) -> Self {
        Self {
            present,
            wanted: BTreeMap::new(),
            seen: HashSet::new(),
            conflicts: Vec::new(),
        }
    }

    /// Returns whether the change is to a file of a database, and so has been dealt with.
    pub fn take(&mut self, picked: &PickedChange) -> Result<bool> {
        let objects = self.present.objects;
        let change = &picked.entry.change;
        let named = sqlite::database_named_by(&change.path);
        if named.is_none()
            && !change
                .files()
                .iter()
                .flatten()
                .any(|item| item.is_database(objects))
        {
            return Ok(false);
        }
        let database = named.unwrap_or(&change.path);
        let before = View::of_any(objects, picked.effect.before.as_ref())?;
        let after = View::of_any(objects, picked.effect.after.as_ref())?;
        if !before.is_database(database)? && !after.is_database(database)? {
            return Ok(false);
        }
        let was_unsaved = before.item(database)?.is_none() && before.omission(database).is_some();
        if !was_unsaved && self.seen.insert((picked.effect, database.into())) {
            let now = self.present.item(database)?;
            let left = if unheld::is_as_left(picked.effect, &database.into(), now)? {
                items_in(self.present, database)?
            } else {
                items_in(&after, database)?
            };
            self.revert(database, items_in(&before, database)?, left)?;
        }
        Ok(true)
    }

    fn revert(
        &mut self,
        database: &[u8],
        before: DatabaseItems,
        after: DatabaseItems,
    ) -> Result<()> {
        let objects = self.present.objects;
        let current = match self.wanted.get(database) {
            Some(after_newer_reverts) => *after_newer_reverts,
            None => items_in(self.present, database)?,
        };
        if !hold_the_same(objects, current, after)? {
            if hold_the_same(objects, current, before)? {
                return Ok(());
            }
            let reason = match current[0] {
                Some(_) => "it has been changed since, and a database cannot be merged",
                None => "it has been deleted or moved since",
            };
            self.conflicts
                .push(UndoConflict::new(&database.into(), reason));
        }
        self.wanted.insert(database.into(), before);
        Ok(())
    }

    /// From how the tree is now. Conflicts are overwritten.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (database, wanted) in &self.wanted {
            for (path, new) in sqlite::members_of(database).into_iter().zip(*wanted) {
                let old = self.present.item(&path)?;
                if old != new {
                    changes.push(Change { path, old, new });
                }
            }
        }
        Ok(changes)
    }
}

fn hold_the_same(objects: &Objects, one: DatabaseItems, other: DatabaseItems) -> Result<bool> {
    let ids = |items: DatabaseItems| items.map(|item| item.map(|item| item.id));
    let journal = |items: DatabaseItems| ids(items)[2].filter(|id| !id.is_empty_blob());
    // A log whose database is gone is of no use to anybody.
    if ids(one) == ids(other) || (one[0].is_none() && other[0].is_none()) {
        return Ok(true);
    }
    if journal(one) != journal(other) {
        return Ok(false);
    }
    let digest = digest_of(objects, one)?;
    Ok(digest.is_some() && digest == digest_of(objects, other)?)
}

fn digest_of(objects: &Objects, [database, wal, _]: DatabaseItems) -> Result<Option<u128>> {
    let Some(database) = database.filter(|item| item.kind.is_file()) else {
        return Ok(None);
    };
    let log = match wal.filter(|item| item.kind.is_file()) {
        Some(wal) if objects.file_size(wal.id)? > MAX_LOG_BYTES => return Ok(None),
        Some(wal) => objects.file_content(wal.id)?,
        None => Vec::new(),
    };
    let mut pages = CommittedPages::of(&log);
    objects.copy_file(database.id, &mut pages)?;
    Ok(Some(pages.digest()))
}
