//! Pairs the commits of a project's files branch with those of its state branches.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;

use super::ancestry::ancestry;
use crate::publish::message::{FILES_TREE, PART, SNAPSHOT_ID, SNAPSHOT_NUMBER, STORE_ID};
use crate::store::{Commit, Id, Objects};

/// One pushed snapshot, or one commit of a branch that we did not write.
#[derive(Clone, Debug)]
pub struct RestorePoint {
    pub snapshot: Option<String>,
    pub number: Option<u64>,
    /// The id of the store that pushed it. Empty if no store did.
    pub store: String,
    pub time: i64,
    pub subject: String,
    /// The commits that carry it, on either branch.
    pub commits: Vec<Id>,
    pub files: Id,
    pub(in crate::publish) state: Option<StateCommit>,
    /// The commit that has its files. If it changed none, that is an earlier snapshot's.
    pub(in crate::publish) files_commit: Id,
    place: PointPlace,
}

/// Orders points by the branches alone. Their times say nothing: clocks differ, and step back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PointPlace {
    /// The place of its files' commit in the branch.
    rank: usize,
    /// False if it only borrows that commit from another store.
    has_own_files: bool,
    /// `None` for the snapshot of that commit. For those that follow it, the place in the state branch.
    sequel: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct StateCommit {
    pub id: Id,
    pub branch: String,
}

impl RestorePoint {
    fn new(id: Id, commit: &Commit, place: PointPlace) -> Self {
        Self {
            snapshot: commit.trailer(SNAPSHOT_ID).map(String::from),
            number: number_of(commit),
            store: commit.trailer(STORE_ID).unwrap_or("").into(),
            time: commit.time,
            subject: commit.subject().into(),
            commits: vec![id],
            files: commit.tree,
            state: None,
            files_commit: id,
            place,
        }
    }
}

#[derive(Default)]
pub struct PointList {
    points: Vec<RestorePoint>,
    /// Places in `points`, by snapshot id.
    by_snapshot: HashMap<String, usize>,
    /// The places in `points` of the commits that have each tree, in the branch's order.
    by_tree: HashMap<Id, Vec<usize>>,
}

impl PointList {
    pub fn of_files_branch(objects: &Objects, tip: Id) -> Result<Self> {
        let mut list = Self::default();
        for (rank, (id, commit)) in ancestry(objects, tip)?.into_iter().enumerate() {
            if commit.trailer(PART).is_some() {
                continue;
            }
            let place = PointPlace {
                rank,
                has_own_files: true,
                sequel: None,
            };
            let point = RestorePoint::new(id, &commit, place);
            if let Some(snapshot) = &point.snapshot {
                list.by_snapshot.insert(snapshot.clone(), list.points.len());
            }
            list.by_tree
                .entry(commit.tree)
                .or_default()
                .push(list.points.len());
            list.points.push(point);
        }
        Ok(list)
    }

    /// A snapshot that changed no shared file has only a state commit, and becomes a point here.
    pub fn add_state_branch(&mut self, objects: &Objects, branch: &str, tip: Id) -> Result<()> {
        let mut last_paired: Option<usize> = None;
        for (position, (id, commit)) in ancestry(objects, tip)?.into_iter().enumerate() {
            // A commit that names no tree carries only chunks.
            let Some(Ok(files)) = commit.trailer(FILES_TREE).map(str::parse::<Id>) else {
                continue;
            };
            let state = Some(StateCommit {
                id,
                branch: branch.into(),
            });
            let snapshot = commit.trailer(SNAPSHOT_ID);
            if let Some(&at) = snapshot.and_then(|snapshot| self.by_snapshot.get(snapshot)) {
                self.points[at].commits.push(id);
                self.points[at].state = state;
                last_paired = Some(at);
                continue;
            }
            let base = match last_paired.map(|at| &self.points[at]) {
                Some(previous) if previous.files == files => Some(previous),
                _ => self.holder_of(files, &commit),
            };
            let Some(base) = base else {
                continue;
            };
            let place = PointPlace {
                rank: base.place.rank,
                has_own_files: commit.trailer(STORE_ID) == Some(&base.store),
                sequel: Some(position),
            };
            let point = RestorePoint {
                files,
                state,
                files_commit: base.files_commit,
                ..RestorePoint::new(id, &commit, place)
            };
            self.points.push(point);
        }
        Ok(())
    }

    /// The files commit that a state commit goes with. A tree can come back, so a later commit or another
    /// store's is taken only for want of the right one.
    fn holder_of(&self, files: Id, state: &Commit) -> Option<&RestorePoint> {
        let holders = self.by_tree.get(&files)?.iter().map(|at| &self.points[*at]);
        let is_own_and_earlier = |holder: &&RestorePoint| {
            state.trailer(STORE_ID) == Some(&holder.store) && holder.number <= number_of(state)
        };
        holders
            .clone()
            .rfind(is_own_and_earlier)
            .or(holders.clone().next())
    }

    pub fn newest_first(self) -> Vec<RestorePoint> {
        let mut points = self.points;
        points.sort_by_key(|point| Reverse(point.place));
        points
    }
}

/// A snapshot with a garbled number can still be picked by its id or time.
fn number_of(commit: &Commit) -> Option<u64> {
    commit.trailer(SNAPSHOT_NUMBER)?.parse().ok()
}
