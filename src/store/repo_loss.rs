//! What a repository has lost between two of its states.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;
use bstr::BString;

use super::history::HistoryCopy;
use super::id::{HASH, Id};
use super::objects::Objects;
use super::repo_state::{RefValue, RepoState, Staged};

/// How far back a branch is searched for its old tip. Past that, the old tip counts as lost.
const MAX_COMMITS_SEARCHED: usize = 20_000;

impl RepoState {
    /// This state, cut down to the branches, tags, stashes and staged versions that `later` no longer has.
    /// A branch that only grew has lost nothing, and neither has a staged version that was committed.
    pub fn lost_in(&self, later: &Self) -> Result<Self> {
        // Only the history can show that something was kept. Where it cannot be read, more counts as
        // lost, which is the careful answer.
        let history = HistoryCopy::named(&later.about.history, later.hash())?;
        let later = LaterState {
            state: later,
            history: history.objects().ok(),
        };
        let mut lost = self.clone();
        lost.refs.retain(|name, value| later.lost_ref(name, value));
        lost.stashes.retain(|stash| !later.has_stash(stash.id));
        lost.index = later.lost_staged(self);
        let lost_a_conflict = lost.index.iter().any(|entry| entry.stage > 0);
        if !lost_a_conflict {
            lost.files = HASH.empty_tree();
        }
        if self.private == later.state.private {
            lost.private = HASH.empty_tree();
        }
        Ok(lost)
    }
}

struct LaterState<'a> {
    state: &'a RepoState,
    history: Option<Objects>,
}

impl LaterState<'_> {
    fn lost_ref(&self, name: &BString, old: &RefValue) -> bool {
        let Some(old) = old.object() else {
            return false;
        };
        if name == "HEAD" {
            let tips = self.state.refs.values().filter_map(RefValue::object);
            return !self.reaches(tips.collect(), old);
        }
        if !name.starts_with(b"refs/heads/") && !name.starts_with(b"refs/tags/") {
            return false;
        }
        let tip = self.state.refs.get(name).and_then(RefValue::object);
        !self.reaches(tip.into_iter().collect(), old)
    }

    /// Whether `commit` is one of `tips` or among their ancestors.
    fn reaches(&self, mut tips: VecDeque<Id>, commit: Id) -> bool {
        let mut seen = HashSet::new();
        while seen.len() < MAX_COMMITS_SEARCHED
            && let Some(id) = tips.pop_front()
        {
            if id == commit {
                return true;
            }
            if let Some(history) = &self.history
                && let Ok(found) = history.commit(id)
            {
                tips.extend(found.parents.into_iter().filter(|id| seen.insert(*id)));
            }
        }
        false
    }

    fn has_stash(&self, id: Id) -> bool {
        self.state.stashes.iter().any(|stash| stash.id == id)
    }

    fn lost_staged(&self, earlier: &RepoState) -> Vec<Staged> {
        let index = &self.state.index;
        let kept: HashSet<_> = index.iter().map(|e| (&e.path, e.stage, e.id)).collect();
        let staged_paths: HashSet<_> = index.iter().map(|entry| &entry.path).collect();
        let is_same_head = earlier.head() == self.state.head();
        let is_lost = |entry: &&Staged| {
            if kept.contains(&(&entry.path, entry.stage, entry.id)) || entry.flags != 0 {
                return false;
            }
            // A staged removal or a conflict that went away with a new commit was concluded by it.
            match entry {
                Staged { mode: 0, .. } => is_same_head && !staged_paths.contains(&entry.path),
                Staged { stage: 1.., .. } => is_same_head,
                _ => !self.has_committed(entry),
            }
        };
        earlier.index.iter().filter(is_lost).cloned().collect()
    }

    fn has_committed(&self, entry: &Staged) -> bool {
        let Some((history, tree)) = self.history.as_ref().zip(self.state.about.index_base) else {
            return false;
        };
        matches!(history.lookup(tree, &entry.path), Ok(Some(file)) if file.id == entry.id)
    }
}
