//! One store's snapshots and actions, opened once for many questions.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::action::Action;
use super::checkpoint::Checkpoint;
use super::ledger::Ledger;
use super::revision::Revision;
use super::turn::Turn;
use super::view::{View, ViewLists};
use crate::store::{Id, Objects, Parts, Snapshot, Store};

/// The number of the working tree, which comes after every snapshot.
pub const NOW: u64 = u64::MAX;

/// The snapshots between which an action can have changed something.
#[derive(Clone, Copy)]
pub struct Window {
    pub from: u64,
    pub to: u64,
    /// Its place in [`ProjectHistory::actions`].
    position: usize,
    /// The highest `to` among this one and those that begin earlier.
    reach: u64,
}

/// How far a tool call is known to have got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Reported,
    /// It may be waiting for the user's leave, be running, or have died with its agent.
    Open,
    /// Its agent went on without a word of it, as it does when the user declines.
    Abandoned,
}

pub struct ProjectHistory {
    pub store: Store,
    /// Oldest first.
    pub actions: Vec<Action>,
    pub turns: Vec<Turn>,
    objects: Objects,
    ids: BTreeMap<u64, Id>,
    /// In the order of their starts.
    windows: OnceCell<Vec<Window>>,
    read: RefCell<HashMap<u64, Snapshot>>,
    parts: RefCell<HashMap<Id, Parts>>,
    lists: RefCell<ViewLists>,
}

impl ProjectHistory {
    pub fn open(store: &Store) -> Result<Self> {
        let (mut actions, turns) =
            Ledger::with(store, |ledger| Ok((ledger.all()?, ledger.turns()?)))?;
        actions.reverse();
        Ok(Self {
            store: store.clone(),
            actions,
            turns,
            objects: store.objects()?.remembering(),
            ids: store.snapshot_ids()?,
            windows: OnceCell::new(),
            read: RefCell::default(),
            parts: RefCell::default(),
            lists: RefCell::default(),
        })
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    pub fn action(&self, id: i64) -> Option<&Action> {
        let position = self.actions.binary_search_by_key(&id, |action| action.id);
        position.ok().map(|position| &self.actions[position])
    }

    /// Of the turn that the action belongs to.
    pub fn prompt_of(&self, action: &Action) -> Option<&str> {
        let position = self
            .turns
            .binary_search_by_key(&action.turn?, |turn| turn.id);
        self.turns[position.ok()?].start.prompt.as_deref()
    }

    fn actions_after(&self, action: &Action) -> &[Action] {
        &self.actions[self.actions.partition_point(|other| other.id <= action.id)..]
    }

    /// `None` if it is no longer kept. One that is damaged is an error.
    pub fn snapshot(&self, seq: u64) -> Result<Option<Snapshot>> {
        if let Some(known) = self.read.borrow().get(&seq) {
            return Ok(Some(known.clone()));
        }
        let Some(id) = self.ids.get(&seq) else {
            return self.store.snapshot(&self.objects, seq);
        };
        let snapshot = Snapshot::read(&self.objects, seq, *id)?;
        self.read.borrow_mut().insert(seq, snapshot.clone());
        Ok(Some(snapshot))
    }

    /// The highest number that a snapshot has.
    pub fn newest(&self) -> u64 {
        self.ids.last_key_value().map_or(0, |(seq, _)| *seq)
    }

    /// The number of the snapshot after `seq`, or [`NOW`].
    pub fn next_number(&self, seq: u64) -> u64 {
        if seq < self.newest() { seq + 1 } else { NOW }
    }

    /// With no revision, a view of nothing.
    pub fn view<'a>(&self, objects: &'a Objects, revision: Option<&Revision>) -> Result<View<'a>> {
        let parts = match revision {
            Some(revision) => self.parts_of(objects, revision.tree())?,
            None => Parts::default(),
        };
        View::reusing(objects, parts, &mut self.lists.borrow_mut())
    }

    fn parts_of(&self, objects: &Objects, tree: Id) -> Result<Parts> {
        if let Some(known) = self.parts.borrow().get(&tree) {
            return Ok(*known);
        }
        let parts = Parts::read(objects, tree)?;
        self.parts.borrow_mut().insert(tree, parts);
        Ok(parts)
    }

    /// `None` for a snapshot that is no longer kept, or that does not show the working tree.
    pub fn view_at(&self, seq: u64) -> Result<Option<View<'_>>> {
        match self.snapshot(seq)? {
            Some(snapshot) if !snapshot.is_imported() => self
                .view(&self.objects, Some(&Revision::Saved(snapshot)))
                .map(Some),
            _ => Ok(None),
        }
    }

    /// Where an action of this ledger ended. One that never reported it lasted until the next began.
    /// `None` means that it lasts until now.
    pub fn end_of(&self, action: &Action) -> Option<Checkpoint> {
        let later = self.actions_after(action).iter();
        let mut later = later.filter(|next| !next.is_editor_save());
        action.after.or_else(|| later.find_map(|next| next.before))
    }

    pub fn ending(&self, action: &Action) -> Ending {
        if action.unreported {
            return Ending::Abandoned;
        }
        if action.ended.is_some() {
            return Ending::Reported;
        }
        let is_later_turn =
            |turn: &Turn| turn.start.session == action.session && Some(turn.id) > action.turn;
        let is_same_session = |other: &Action| other.session == action.session;
        let has_gone_on = self.turns.iter().any(is_later_turn)
            || self.actions_after(action).iter().any(is_same_session);
        if action.is_tool_call() && has_gone_on {
            Ending::Abandoned
        } else {
            Ending::Open
        }
    }

    /// The actions that were under way at some time between the two snapshots, the earliest first.
    pub fn during(&self, from: u64, to: u64) -> Vec<(&Action, Window)> {
        let windows = self.windows.get_or_init(|| self.all_windows());
        let begun = &windows[..windows.partition_point(|window| window.from < to)];
        let maybe_open = &begun[begun.partition_point(|window| window.reach <= from)..];
        let overlapping = maybe_open.iter().filter(|window| window.to > from);
        overlapping
            .map(|window| (&self.actions[window.position], *window))
            .collect()
    }

    fn all_windows(&self) -> Vec<Window> {
        let mut windows = Vec::new();
        for (position, action) in self.actions.iter().enumerate() {
            let Some(Checkpoint::Snapshot(from)) = action.before else {
                continue;
            };
            let to = match self.end_of(action) {
                Some(Checkpoint::Snapshot(seq)) if action.is_background() => self.next_number(seq),
                Some(Checkpoint::Snapshot(seq)) => seq,
                Some(Checkpoint::Gone) => continue,
                None => NOW,
            };
            if from < to {
                windows.push(Window {
                    from,
                    to,
                    position,
                    reach: to,
                });
            }
        }
        windows.sort_by_key(|window| window.from);
        let mut reach = 0;
        for window in &mut windows {
            reach = window.to.max(reach);
            window.reach = reach;
        }
        windows
    }
}
