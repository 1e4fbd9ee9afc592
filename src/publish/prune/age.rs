//! Decides which of a project's commits are too old to stay.

use std::collections::{BTreeMap, HashSet};

use crate::publish::read::RestorePoint;
use crate::store::{Commit, Id};

pub struct AgeVerdicts {
    cutoff: Option<i64>,
    /// The commits of the snapshots that stay, and those that they need.
    needed: HashSet<Id>,
    /// The commits of the other snapshots.
    expired: HashSet<Id>,
    /// For each store, the number from which all of its snapshots stay.
    pub kept_from: BTreeMap<String, u64>,
}

impl AgeVerdicts {
    /// `points` are newest first.
    pub fn new(points: &[RestorePoint], cutoff: Option<i64>) -> Self {
        let mut verdicts = Self {
            cutoff,
            needed: HashSet::new(),
            expired: HashSet::new(),
            kept_from: BTreeMap::new(),
        };
        let mut by_store = BTreeMap::<&str, Vec<&RestorePoint>>::new();
        for point in points.iter().rev() {
            by_store.entry(&point.store).or_default().push(point);
        }
        for (store, points) in by_store {
            verdicts.judge_store(store, points);
        }
        verdicts
    }

    /// A snapshot that was taken after a recent one is recent too, whatever its clock said. `points` are
    /// in the order in which they were pushed.
    fn judge_store(&mut self, store: &str, mut points: Vec<&RestorePoint>) {
        let is_machine = !store.is_empty();
        if is_machine {
            // A snapshot without state is rescued with the last state before it.
            let last_with_state = points.iter().rfind(|point| point.state.is_some());
            for point in points.last().into_iter().chain(last_with_state) {
                self.keep(point);
            }
        }
        points.sort_by_key(|point| point.number);
        let first_recent = points.iter().position(|point| !self.is_early(point.time));
        let if_none = points.len() - usize::from(is_machine);
        let (old, kept) = points.split_at(first_recent.unwrap_or(if_none));
        self.expired
            .extend(old.iter().flat_map(|point| &point.commits));
        for point in kept {
            self.keep(point);
        }
        if let Some(number) = kept.first().and_then(|first| first.number) {
            self.kept_from.insert(store.into(), number);
        }
    }

    fn keep(&mut self, point: &RestorePoint) {
        let is_current = |id: &&Id| self.cutoff.is_none() || !point.superseded.contains(id);
        self.needed.extend(point.commits.iter().filter(is_current));
        self.expired.extend(&point.superseded);
        self.needed.insert(point.files_commit);
    }

    fn is_early(&self, time: i64) -> bool {
        self.cutoff.is_some_and(|cutoff| time < cutoff)
    }

    /// A commit that belongs to no snapshot, such as a part of one, goes by its own time.
    pub fn drops(&self, id: Id, commit: &Commit) -> bool {
        !self.needed.contains(&id) && (self.expired.contains(&id) || self.is_early(commit.time))
    }

    /// Whether any snapshot goes, even if only from a state branch.
    pub fn drops_a_snapshot(&self) -> bool {
        !self.expired.is_subset(&self.needed)
    }
}
