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
    pub(super) state: Option<StateCommit>,
    /// The place of its files' commit in the branch.
    rank: usize,
}

#[derive(Clone, Debug)]
pub struct StateCommit {
    pub id: Id,
    pub branch: String,
}

impl RestorePoint {
    fn new(id: Id, commit: &Commit, files: Id, rank: usize) -> Self {
        let number = commit.trailer(SNAPSHOT_NUMBER);
        Self {
            snapshot: commit.trailer(SNAPSHOT_ID).map(String::from),
            // One with a garbled number can still be picked by its id or time.
            number: number.and_then(|number| number.parse().ok()),
            store: commit.trailer(STORE_ID).unwrap_or("").into(),
            time: commit.time,
            subject: commit.subject().into(),
            commits: vec![id],
            files,
            state: None,
            rank,
        }
    }
}

#[derive(Default)]
pub struct PointList {
    points: Vec<RestorePoint>,
    /// Places in `points`, by snapshot id.
    by_snapshot: HashMap<String, usize>,
    /// The rank of the last commit that has each tree.
    rank_by_tree: HashMap<Id, usize>,
}

impl PointList {
    pub fn of_files_branch(objects: &Objects, tip: Id) -> Result<Self> {
        let mut list = Self::default();
        for (rank, (id, commit)) in ancestry(objects, tip)?.into_iter().enumerate() {
            if commit.trailer(PART).is_some() {
                continue;
            }
            let point = RestorePoint::new(id, &commit, commit.tree, rank);
            if let Some(snapshot) = &point.snapshot {
                list.by_snapshot.insert(snapshot.clone(), list.points.len());
            }
            list.rank_by_tree.insert(commit.tree, rank);
            list.points.push(point);
        }
        Ok(list)
    }

    /// A snapshot that changed no shared file has only a state commit, and becomes a point here.
    pub fn add_state_branch(&mut self, objects: &Objects, branch: &str, tip: Id) -> Result<()> {
        let mut last_paired: Option<usize> = None;
        for (id, commit) in ancestry(objects, tip)? {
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
            let rank = match last_paired.map(|at| &self.points[at]) {
                Some(previous) if previous.files == files => Some(previous.rank),
                _ => self.rank_by_tree.get(&files).copied(),
            };
            if let Some(rank) = rank {
                let point = RestorePoint::new(id, &commit, files, rank);
                self.points.push(RestorePoint { state, ..point });
            }
        }
        Ok(())
    }

    pub fn newest_first(self) -> Vec<RestorePoint> {
        let mut points = self.points;
        points.sort_by_key(|point| Reverse((point.rank, point.time, point.number)));
        points
    }
}
