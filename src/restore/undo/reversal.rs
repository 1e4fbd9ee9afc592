//! Undo's plan for one project's files, as a pure function.
//!
//! The changes are played backwards, in memory, from how the tree is now. Each path goes back to how its
//! action found it. If it is neither as the action left it nor as the action found it, it holds somebody's
//! later work:
//!
//! ```text
//! the action    now    the plan
//! a -> b        b      b -> a
//! a -> b        a      nothing to do
//! a -> b        c      c without the action's lines; if those cannot be told apart, c -> a and a conflict
//! ```

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::merge::{MergeOutcome, Versions};
use crate::restore::report::{Step, Verb};
use crate::store::Id;
use crate::text;
use crate::timeline::{Change, Item};

/// A path that cannot be reverted without losing something.
#[derive(Clone, Debug, Serialize)]
pub struct UndoConflict {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub reason: String,
    /// The lines that overlap, with their headings.
    pub lines: Vec<String>,
}

impl UndoConflict {
    pub fn new(path: &BString, reason: impl Into<String>) -> Self {
        Self {
            path: path.clone(),
            reason: reason.into(),
            lines: Vec::new(),
        }
    }
}

#[derive(Default)]
pub struct Reversal {
    /// From how the tree is now, to how it would be without the changes. Conflicts are overwritten.
    pub changes: Vec<Change>,
    /// The files that keep later edits.
    pub merged: BTreeSet<BString>,
    pub conflicts: BTreeMap<BString, UndoConflict>,
    /// What is to be at each path that was changed.
    wanted: BTreeMap<BString, Option<Item>>,
}

type MergeFiles<'a> = &'a mut dyn FnMut(Versions<Id>) -> Result<MergeOutcome<Id>>;

/// `changes` are newest first. `present` has what is now at their paths.
pub fn reverse(
    changes: &[Change],
    present: &BTreeMap<BString, Item>,
    merge: MergeFiles,
) -> Result<Reversal> {
    let mut reversal = Reversal::default();
    for change in changes {
        let current = match reversal.wanted.get(&change.path) {
            Some(after_newer_reverts) => *after_newer_reverts,
            None => present.get(&change.path).copied(),
        };
        let mut wanted = change.old;
        if is_later_work(current, change) {
            wanted = reversal.keep_later_work(current, change, merge)?;
        }
        reversal.wanted.insert(change.path.clone(), wanted);
    }
    for (path, new) in &reversal.wanted {
        let old = present.get(path).copied();
        if old != *new {
            reversal.changes.push(Change {
                path: path.clone(),
                old,
                new: *new,
            });
        }
    }
    Ok(reversal)
}

/// A folder has no content of its own to lose, so it is later work only where a file has to come back.
fn is_later_work(current: Option<Item>, change: &Change) -> bool {
    let is_folder = |item: Option<Item>| item.is_some_and(|item| item.is_dir());
    let [old_file, new_file] = change.files();
    if is_folder(current) && old_file.is_some() && !is_folder(change.new) {
        return true;
    }
    let current_file = current.filter(|item| !item.is_dir());
    current_file != new_file && current_file != old_file
}

/// The one that the revert leaves, unless the action and later work each made it something else.
fn settled<T: PartialEq>(Versions { before, after, now }: Versions<T>) -> Option<T> {
    if now == after {
        Some(before)
    } else {
        (before == after || now == before).then_some(now)
    }
}

fn how_it_differs(current: Option<Item>, change: &Change) -> &'static str {
    match (current, change.files()) {
        (None, _) => "it has been deleted or moved since",
        (Some(item), _) if item.is_dir() => "a folder has taken its place since",
        (_, [_, None]) => "it has been made again since",
        (_, [None, _]) => "the undo would delete it, and it has been changed since",
        _ => "it has been changed since, and a link cannot be merged",
    }
}

impl Reversal {
    /// Takes in what has been worked out elsewhere, for other paths.
    pub fn add(&mut self, changes: Vec<Change>, conflicts: Vec<UndoConflict>) {
        self.wanted.extend(
            changes
                .iter()
                .map(|change| (change.path.clone(), change.new)),
        );
        self.changes.extend(changes);
        self.conflicts.extend(
            conflicts
                .into_iter()
                .map(|conflict| (conflict.path.clone(), conflict)),
        );
    }

    fn conflict(&mut self, path: &BString, reason: &str) -> &mut UndoConflict {
        let entry = self.conflicts.entry(path.clone());
        entry.or_insert_with(|| UndoConflict::new(path, reason))
    }

    fn keep_later_work(
        &mut self,
        current: Option<Item>,
        change: &Change,
        merge: MergeFiles,
    ) -> Result<Option<Item>> {
        let [Some(before), Some(after), Some(now)] =
            [change.old, change.new, current].map(|side| side.filter(|item| item.kind.is_file()))
        else {
            self.conflict(&change.path, how_it_differs(current, change));
            return Ok(change.old);
        };
        let ids = Versions {
            before: before.id,
            after: after.id,
            now: now.id,
        };
        let id = match settled(ids) {
            Some(id) => id,
            None => self.merge_content(&change.path, ids, merge)?,
        };
        let modes = Versions {
            before: (before.kind.whole(), before.mode),
            after: (after.kind.whole(), after.mode),
            now: (now.kind.whole(), now.mode),
        };
        let (kind, mode) = settled(modes).unwrap_or_else(|| {
            self.conflict(&change.path, "its permissions have been changed since");
            modes.before
        });
        let source = [before, after, now].into_iter().find(|item| item.id == id);
        let kind = source.map_or(kind, |source| kind.stored_like(source.kind));
        Ok(Some(Item { kind, id, mode }))
    }

    fn merge_content(
        &mut self,
        path: &BString,
        ids: Versions<Id>,
        merge: MergeFiles,
    ) -> Result<Id> {
        Ok(match merge(ids)? {
            MergeOutcome::Clean(id) => {
                self.merged.insert(path.clone());
                id
            }
            MergeOutcome::Overlap { forced, lines } => {
                let conflict = self.conflict(path, "the same lines have been changed since");
                if conflict.lines.is_empty() {
                    conflict.lines = lines;
                }
                forced
            }
            MergeOutcome::Binary => {
                self.conflict(
                    path,
                    "it has been changed since, and a binary file cannot be merged",
                );
                ids.before
            }
            MergeOutcome::TooLarge => {
                self.conflict(path, "it has been changed since, and is too large to merge");
                ids.before
            }
        })
    }

    /// The paths whose later work `steps` would lose. Besides those that have changed since, they are the
    /// files that have to make way although no action touched them.
    pub fn conflicts_with(&self, steps: &[Step]) -> Vec<UndoConflict> {
        let mut conflicts = Vec::from_iter(self.conflicts.values().cloned());
        for step in steps {
            if step.verb == Verb::Delete && !self.wanted.contains_key(&step.path) {
                let reason = "it has been made since, and would have to make way";
                conflicts.push(UndoConflict::new(&step.path, reason));
            }
        }
        conflicts
    }
}

#[cfg(test)]
mod tests;
