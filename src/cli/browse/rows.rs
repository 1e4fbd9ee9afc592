//! The rows of the timeline, and the files that each changed.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::BString;

use crate::config::Settings;
use crate::restore;
use crate::store::{Id, Objects, Snapshot, Store};
use crate::timeline::{Action, Change, Checkpoint, EffectFinder, Revision, Turn, View};

pub enum TimelineRow {
    /// It is read only once it is on the screen.
    Snapshot {
        seq: u64,
        id: Id,
        previous: Option<u64>,
    },
    Action(Box<Action>),
    /// The heading of the rows below it. A turn that others interrupt has several.
    Turn(Box<Turn>),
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
    actions.retain(Action::may_change_files);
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

/// Puts each turn above its actions, and above the snapshots that those led to.
pub fn group_by_turn(rows: Vec<TimelineRow>, turns: &[Turn]) -> Vec<TimelineRow> {
    let mut grouped = Vec::new();
    let mut present_turn = None;
    for row in rows {
        if let TimelineRow::Action(action) = &row
            && std::mem::replace(&mut present_turn, action.turn) != action.turn
            && let Ok(found) = turns.binary_search_by_key(&action.turn, |turn| Some(turn.id))
        {
            let is_result = |above: &TimelineRow| match above {
                TimelineRow::Snapshot { seq, .. } => {
                    action.after == Some(Checkpoint::Snapshot(*seq))
                }
                TimelineRow::Action(_) | TimelineRow::Turn(_) => false,
            };
            let place = grouped.len() - usize::from(grouped.last().is_some_and(is_result));
            grouped.insert(place, TimelineRow::Turn(Box::new(turns[found].clone())));
        }
        grouped.push(row);
    }
    grouped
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
            Self::Action(action) => {
                files_of_action(&restore::effect_finder(store, settings)?, action)
            }
            Self::Turn(turn) => files_of_turn(&restore::effect_finder(store, settings)?, turn),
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

/// Each goes from how the turn found it to how it left it.
fn files_of_turn(finder: &EffectFinder, turn: &Turn) -> Result<Vec<ChangedFile>> {
    let mut files: BTreeMap<BString, ChangedFile> = BTreeMap::new();
    let actions = finder.history().actions.iter();
    for action in actions.filter(|action| action.turn == Some(turn.id)) {
        for file in files_of_action(finder, action)? {
            let new = file.change.new;
            files.entry(file.shown.clone()).or_insert(file).change.new = new;
        }
    }
    files.retain(|_, file| file.change.old != file.change.new);
    Ok(files.into_values().collect())
}

/// Each is restored from before the action, or from after it if the action made it.
fn files_of_action(finder: &EffectFinder, action: &Action) -> Result<Vec<ChangedFile>> {
    let effects = finder
        .of(action)?
        .context("the snapshots around this action are no longer kept")?;
    let mut files = Vec::new();
    for effect in &effects {
        for change in effect.actions_changes() {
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
