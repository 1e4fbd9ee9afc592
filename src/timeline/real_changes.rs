//! Tells what happened to a project from what only happened to its snapshots.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::BString;

use super::change::Change;
use super::view::View;
use crate::store::{BulkStamps, Note, Reason, Stamp};

/// A path that only started or stopped being saved was neither created nor deleted. And a view of a missing
/// project has a root with the default mode, which is no change of mode.
pub fn real_changes(old: &View, new: &View, roots_compare: bool) -> Result<Vec<Change>> {
    let mut changes = old.changes(new)?;
    let dropped = BulkStamps::read(new.objects, new.parts.bulk)?.unsaved;
    changes.retain(|change| match (change.old, change.new) {
        (None, _) => old.omission(&change.path).is_none(),
        // Upkeep has taken it out of the later snapshot alone.
        (Some(item), None) if dropped.get(&change.path) == Some(&Stamp::of_content(item.id)) => {
            false
        }
        (Some(item), None) if item.is_dir() => new.omission(&change.path).is_none(),
        _ => !change.path.is_empty() || roots_compare,
    });
    Ok(changes)
}

/// The stamps of the files that `changes` seem to delete, although they were only not saved in `new`.
pub fn left_unsaved(new: &View, changes: &[Change]) -> Result<BTreeMap<BString, Option<Stamp>>> {
    let gone = changes
        .iter()
        .filter(|change| change.is_of_file() && change.new.is_none());
    let omitted = Vec::from_iter(gone.filter(|change| new.omission(&change.path).is_some()));
    if omitted.is_empty() {
        return Ok(BTreeMap::new());
    }
    let stamps = BulkStamps::read(new.objects, new.parts.bulk)?.unsaved;
    let stamped = |change: &Change| (change.path.clone(), stamps.get(&change.path).copied());
    Ok(omitted.into_iter().map(stamped).collect())
}

/// What an action left alone is lost from both of its snapshots.
pub fn lost_only_before(old: &View, new: &View) -> Vec<BString> {
    if old.parts.notes == new.parts.notes {
        return Vec::new();
    }
    let is_lost = |note: &&Note| note.reason == Reason::Lost;
    let lost = old.notes.values().filter(is_lost);
    lost.filter(|note| new.notes.get(&note.path).filter(is_lost).is_none())
        .map(|note| note.path.clone())
        .collect()
}
