//! The rows of the timeline, and the files that each changed.

use anyhow::{Context, Result};
use bstr::BString;

use crate::config::Settings;
use crate::restore;
use crate::store::{Id, Objects, Snapshot, Store};
use crate::timeline::{Action, Change, Checkpoint, Revision, View};

pub enum TimelineRow {
    /// It is read only once it is on the screen.
    Snapshot {
        seq: u64,
        id: Id,
        previous: Option<u64>,
    },
    Action(Box<Action>),
}

pub struct ChangedFile {
    pub shown: BString,
    pub change: Change,
    pub store: Store,
    /// The snapshot that restoring it takes it from.
    pub source: Option<u64>,
}

/// Both lists are newest first. An action goes right above the snapshot that it started from, and one that
/// cannot change files is left out.
pub fn interleave(snapshots: &[(u64, Id)], mut actions: Vec<Action>) -> Vec<TimelineRow> {
    actions.retain(|action| action.before.is_some() || !action.touched.is_empty());
    let mut actions = actions.into_iter().peekable();
    let mut rows = Vec::new();
    for (at, &(seq, id)) in snapshots.iter().enumerate() {
        let goes_above = |action: &Action| match action.before {
            Some(Checkpoint::Snapshot(before)) => before >= seq,
            Some(Checkpoint::Gone) | None => true,
        };
        while let Some(action) = actions.next_if(goes_above) {
            rows.push(TimelineRow::Action(Box::new(action)));
        }
        let previous = snapshots.get(at + 1).map(|(seq, _)| *seq);
        rows.push(TimelineRow::Snapshot { seq, id, previous });
    }
    rows
}

impl TimelineRow {
    pub fn changed_files(
        &self,
        store: &Store,
        objects: &Objects,
        settings: &Settings,
    ) -> Result<Vec<ChangedFile>> {
        match self {
            Self::Snapshot { seq, id, previous } => files_of_snapshot(
                store,
                objects,
                &Snapshot::read(objects, *seq, *id)?,
                *previous,
            ),
            Self::Action(action) => files_of_action(store, settings, action),
        }
    }
}

/// Each is restored from this snapshot, or from the previous one if this one lacks it.
fn files_of_snapshot(
    store: &Store,
    objects: &Objects,
    snapshot: &Snapshot,
    previous: Option<u64>,
) -> Result<Vec<ChangedFile>> {
    let old = match previous {
        Some(seq) => store.snapshot(objects, seq)?,
        None => None,
    };
    let old = View::of_tree(objects, old.map(|old| old.tree))?;
    let mut files = Vec::new();
    for change in old.changes(&View::of(objects, snapshot)?)? {
        let source = match change.files() {
            [None, None] => continue,
            [_, Some(_)] => Some(snapshot.seq),
            [Some(_), None] => previous,
        };
        files.push(ChangedFile {
            shown: change.path.clone(),
            change,
            store: store.clone(),
            source,
        });
    }
    Ok(files)
}

/// Each is restored from before the action, or from after it if the action made it.
fn files_of_action(
    store: &Store,
    settings: &Settings,
    action: &Action,
) -> Result<Vec<ChangedFile>> {
    let finder = restore::effect_finder(store, settings)?;
    let effects = finder
        .of(action)?
        .context("the snapshots around this action are no longer kept")?;
    let mut files = Vec::new();
    for effect in &effects {
        for change in &effect.changes {
            let source = match change.files() {
                [None, None] => continue,
                [Some(_), _] => &effect.before,
                [None, Some(_)] => &effect.after,
            };
            files.push(ChangedFile {
                shown: finder.shown_path(effect, &change.path),
                change: change.clone(),
                store: effect.store.clone(),
                source: source.as_ref().and_then(Revision::seq),
            });
        }
    }
    Ok(files)
}
