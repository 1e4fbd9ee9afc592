//! A file that the snapshot after an action does not hold looks deleted by that action. Its stamp tells
//! whether it is still as the action left it.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::BString;

use super::reversal::UndoConflict;
use super::select::PickedChange;
use crate::capture;
use crate::store::Stamp;
use crate::timeline::{Item, ProjectEffect};

/// `present` is what a scan holds at the path now.
pub fn is_as_left(effect: &ProjectEffect, path: &BString, present: Option<Item>) -> Result<bool> {
    let (Some(Some(stamp)), Some(present)) = (effect.left_unsaved.get(path), present) else {
        return Ok(false);
    };
    Ok(*stamp == Stamp::of_content(present.id)
        || *stamp == capture::present_stamp(&effect.store.project, path)?)
}

pub fn explain(conflicts: &mut BTreeMap<BString, UndoConflict>, picked: &[&PickedChange]) {
    for PickedChange { entry, effect, .. } in picked {
        let path = &entry.change.path;
        if effect.left_unsaved.contains_key(path)
            && let Some(conflict) = conflicts.get_mut(path)
        {
            conflict.reason =
                "it may have been changed since: how the action left it was not saved".into();
        }
    }
}
