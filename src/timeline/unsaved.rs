//! What has changed between two snapshots and is not in the earlier one, so that nothing can take it back.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bstr::BString;

use super::view::View;
use crate::store::{BulkStamps, Note, Reason, Stamp, Store, is_within, prefixes};

#[derive(Clone, Debug)]
pub struct UnsavedChange {
    pub path: BString,
    /// Why it was not saved.
    pub reason: Reason,
    pub is_deleted: bool,
}

impl UnsavedChange {
    /// Whether something has gone that no build makes again.
    pub fn is_loss(&self) -> bool {
        self.is_deleted && self.reason != Reason::Rebuildable
    }
}

/// In the order of their paths.
pub fn unsaved_changes(old: &View, new: &View) -> Result<Vec<UnsavedChange>> {
    let lists = |view: &View| {
        [
            view.parts.notes,
            view.parts.bulk.notes,
            view.parts.bulk.stamps,
        ]
    };
    if lists(old) == lists(new) {
        return Ok(Vec::new());
    }
    let old = StampedView::of(old)?;
    let new = StampedView::of(new)?;
    let mut changes = BTreeMap::new();
    let mut add = |path: &BString, reason, is_deleted| {
        let path = path.clone();
        changes.insert(
            path.clone(),
            UnsavedChange {
                path,
                reason,
                is_deleted,
            },
        );
    };
    for (path, reason) in old.unsaved() {
        if !new.may_have(path)? {
            add(path, reason, true);
        } else if old.differs_in(&new, path)? {
            add(path, reason, false);
        }
    }
    for (path, reason) in new.unsaved() {
        if !old.may_have(path)? {
            add(path, reason, false);
        }
    }
    Ok(changes.into_values().collect())
}

/// Whether something can change in a snapshot's project without showing in the next.
pub fn has_blind_spot(view: &View) -> bool {
    let is_unwatched = |note: &Note| {
        matches!(
            note.reason,
            Reason::Rebuildable
                | Reason::Excluded
                | Reason::Unreadable
                | Reason::Placeholder
                | Reason::TooDeep
                | Reason::TooManyFiles
        )
    };
    view.notes.values().any(is_unwatched)
}

struct StampedView<'a> {
    view: &'a View<'a>,
    stamps: BulkStamps,
}

impl<'a> StampedView<'a> {
    fn of(view: &'a View<'a>) -> Result<Self> {
        let stamps = BulkStamps::read(view.objects, view.parts.bulk)?;
        Ok(Self { view, stamps })
    }

    /// The files that have stamps, and the omitted paths under which none has.
    fn unsaved(&self) -> Vec<(&BString, Reason)> {
        let mut unsaved = Vec::new();
        for path in self.stamps.unsaved.keys() {
            unsaved.extend(self.view.omission(path).map(|note| (path, note.reason)));
        }
        for note in self.view.notes.values() {
            let is_users = !matches!(note.reason, Reason::Ours | Reason::Special | Reason::Lost);
            if note.omitted && is_users && !self.lists_files_under(&note.path) {
                unsaved.push((&note.path, note.reason));
            }
        }
        unsaved
    }

    fn lists_files_under(&self, folder: &BString) -> bool {
        let inside: BString = [folder, &b"/"[..]].concat().into();
        let first = self.stamps.unsaved.range(inside.clone()..).next();
        self.stamps.unsaved.contains_key(folder)
            || first.is_some_and(|(path, _)| path.starts_with(&inside))
    }

    /// False only if it is known that nothing was at the path.
    fn may_have(&self, path: &BString) -> Result<bool> {
        let may_hold = |note: &Note| note.path == *path || !self.lists_files_under(&note.path);
        Ok(self.stamps.unsaved.contains_key(path)
            || self.view.omission(path).is_some_and(may_hold)
            || self.view.item(path)?.is_some())
    }

    /// For a path that this snapshot lacks. Without stamps on both sides, no change is known of.
    fn differs_in(&self, new: &Self, path: &BString) -> Result<bool> {
        let root = prefixes(path).find_map(|prefix| self.stamps.roots.get_key_value(prefix));
        let Some((root, stamp)) = root else {
            return Ok(false);
        };
        if new.stamps.roots.get(root) == Some(stamp) {
            return Ok(false);
        }
        let Some(own) = self.stamps.unsaved.get(path) else {
            return Ok(root == path);
        };
        let held = new.view.item(path)?.map(|item| Stamp::of_content(item.id));
        Ok(held.or(new.stamps.unsaved.get(path).copied()) != Some(*own))
    }
}

/// A file of which a later version was seen and not saved.
pub struct OutdatedFile {
    pub path: BString,
    /// The newest snapshot that saw it.
    pub seen_in: u64,
    pub reason: Reason,
    /// False if only a folder above it is known to have been left out.
    pub is_certain: bool,
}

/// Those among the files that snapshot `seq` has under `scopes`. A damaged snapshot says nothing here, since
/// whoever searched for `seq` has met it too.
pub fn outdated_files(store: &Store, seq: u64, scopes: &[BString]) -> Result<Vec<OutdatedFile>> {
    let objects = store.objects()?;
    let Some(source) = store.snapshot(&objects, seq)? else {
        return Ok(Vec::new());
    };
    let source = View::of(&objects, &source)?;
    let mut outdated = BTreeMap::new();
    let mut seen_lists = HashSet::new();
    for later in store.readable_after(&objects, seq)?.snapshots.iter().rev() {
        let Ok(parts) = later.parts(&objects) else {
            continue;
        };
        if later.is_imported()
            || !seen_lists.insert([parts.notes, parts.bulk.notes, parts.bulk.stamps])
        {
            continue;
        }
        let Ok(view) = View::new(&objects, parts) else {
            continue;
        };
        let Ok(stamped) = StampedView::of(&view) else {
            continue;
        };
        for (unsaved, reason) in stamped.unsaved() {
            let inner = scopes.iter().filter(|scope| is_within(scope, unsaved));
            let outer = scopes
                .iter()
                .any(|scope| is_within(unsaved, scope))
                .then_some(unsaved);
            for scope in inner.chain(outer) {
                for (path, item) in source.files(scope)? {
                    let is_same =
                        stamped.stamps.unsaved.get(&path) == Some(&Stamp::of_content(item.id));
                    let is_certain = path == *unsaved;
                    let may_be_in_folder = reason.is_about_bulk() && source.is_local_only(&path)?;
                    if !is_same && (is_certain || may_be_in_folder) && view.item(&path)?.is_none() {
                        outdated.entry(path.clone()).or_insert(OutdatedFile {
                            path,
                            seen_in: later.seq,
                            reason,
                            is_certain,
                        });
                    }
                }
            }
        }
    }
    Ok(outdated.into_values().collect())
}
