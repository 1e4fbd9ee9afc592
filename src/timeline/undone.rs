//! Which actions have been taken back, as the ledger's undos and redos add up.

use std::collections::{HashMap, HashSet};

use super::action::{Action, ActionKind};

#[derive(Default)]
pub struct UndoState {
    wholly: HashSet<i64>,
    /// For an action of which only some paths are undone, the undos that did that.
    in_part: HashMap<i64, Vec<i64>>,
    /// The undos that took an undo back.
    redos: HashSet<i64>,
    /// The actions whose dumps have been loaded.
    loaded: HashSet<i64>,
}

impl UndoState {
    /// `actions` are oldest first. An undo that failed, or that was itself undone, does not count.
    pub fn of(actions: &[Action]) -> Self {
        let undos = || {
            actions
                .iter()
                .filter(|action| action.kind == ActionKind::Undo)
        };
        let mut state = Self::default();
        let mut plain_undos = HashSet::new();
        for undo in undos() {
            let mut taken = undo.undoes.iter().chain(&undo.undoes_in_part);
            if taken.any(|id| plain_undos.contains(id)) {
                state.redos.insert(undo.id);
            } else {
                plain_undos.insert(undo.id);
            }
        }
        for undo in undos().rev() {
            if undo.failed || undo.ended.is_none() || state.wholly.contains(&undo.id) {
                continue;
            }
            state.wholly.extend(&undo.undoes);
            if undo.claim.as_ref().is_some_and(|claim| claim.loads_dumps) {
                state
                    .loaded
                    .extend(undo.undoes.iter().chain(&undo.undoes_in_part));
            }
            for id in &undo.undoes_in_part {
                state.in_part.entry(*id).or_default().push(undo.id);
            }
        }
        state
    }

    pub fn is_undone(&self, action: &Action) -> bool {
        self.wholly.contains(&action.id)
    }

    /// The ids of the undos that each took back a part of it.
    pub fn partial_undos(&self, action: &Action) -> &[i64] {
        self.in_part.get(&action.id).map_or(&[], Vec::as_slice)
    }

    pub fn has_unloaded_dumps(&self, action: &Action) -> bool {
        !action.dumps().is_empty() && !self.loaded.contains(&action.id)
    }

    pub fn can_be_redone(&self, action: &Action) -> bool {
        action.kind == ActionKind::Undo
            && !self.redos.contains(&action.id)
            && !self.is_undone(action)
    }
}
