//! Pairs the commits of a project's files branch with those of its state branches.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use bstr::BString;

use super::ancestry::ancestry;
use crate::publish::machine::host_of;
use crate::publish::message::{
    self, FILES_TREE, MACHINE, PART, PROJECT_ID, SNAPSHOT_ID, SNAPSHOT_NUMBER, STORE_ID,
};
use crate::publish::names::SealedName;
use crate::store::{Commit, Id, Objects};

/// One pushed snapshot, or one commit of a branch that we did not write.
#[derive(Clone, Debug)]
pub struct RestorePoint {
    pub snapshot: Option<String>,
    pub number: Option<u64>,
    /// The id of the store that pushed it. Empty if no store did.
    pub store: String,
    /// The first release does not name its machine, and the store's id stands in.
    pub machine: String,
    /// The stores whose work that store goes on with, each with its last snapshot at the time.
    pub predecessors: BTreeMap<String, u64>,
    pub project_id: String,
    pub is_sealed: bool,
    pub time: i64,
    pub subject: String,
    /// The commits that carry it, on either branch.
    pub commits: Vec<Id>,
    pub files: Id,
    /// The files of which `files` has an older version than the snapshot had.
    pub stale: Vec<BString>,
    /// Digests of the paths that had been pruned by then.
    pub pruned: BTreeSet<String>,
    /// State commits of the same snapshot that a later one has replaced.
    pub(in crate::publish) superseded: Vec<Id>,
    pub(in crate::publish) state: Option<StateCommit>,
    /// The commit that has its files. If it changed none, that is an earlier snapshot's.
    pub(in crate::publish) files_commit: Id,
    place: PointPlace,
}

/// Orders points by the branches alone. Their times say nothing: clocks differ, and step back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PointPlace {
    /// Which files branch it is on. A project has one in the clear, and one for each sealed run.
    line: usize,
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
        let field = |key| commit.trailer(key).unwrap_or("");
        Self {
            machine: commit.trailer(MACHINE).unwrap_or(field(STORE_ID)).into(),
            predecessors: message::predecessors(commit),
            project_id: field(PROJECT_ID).into(),
            is_sealed: false,
            stale: message::stale_paths(commit),
            pruned: message::pruned_digests(commit),
            superseded: Vec::new(),
            snapshot: commit.trailer(SNAPSHOT_ID).map(String::from),
            number: number_of(commit),
            store: field(STORE_ID).into(),
            time: commit.time,
            subject: commit.subject().into(),
            commits: vec![id],
            files: commit.tree,
            state: None,
            files_commit: id,
            place,
        }
    }

    /// What tells its writer from those of the `others`: its machine, unless that has several clones.
    pub fn writer_name<'a>(&'a self, others: &[Self]) -> &'a str {
        let is_twin = |other: &Self| other.machine == self.machine && other.store != self.store;
        if others.iter().any(is_twin) {
            &self.store
        } else {
            &self.machine
        }
    }

    /// A machine goes by its whole name, its host's name or its store's id.
    pub fn is_from(&self, machine: &str) -> bool {
        let names = [&self.machine, host_of(&self.machine), &self.store];
        names.iter().any(|own| own.eq_ignore_ascii_case(machine))
    }

    fn take_state(&mut self, state: StateCommit, commit: &Commit) {
        self.commits.push(state.id);
        self.stale = message::stale_paths(commit);
        let earlier = self.state.replace(state);
        self.superseded.extend(earlier.map(|earlier| earlier.id));
    }

    /// For points on different files branches, which share no order. Only between machines does that
    /// leave nothing but their clocks.
    fn is_newer_than(&self, other: &Self) -> bool {
        let is_same_line = self.store == other.store
            || self.predecessors.contains_key(&other.store)
            || other.predecessors.contains_key(&self.store);
        if is_same_line {
            return self.number > other.number;
        }
        self.time > other.time
    }
}

#[derive(Default)]
pub struct PointList {
    points: Vec<RestorePoint>,
    /// Places in `points`, by snapshot id.
    by_snapshot: HashMap<String, usize>,
    /// The places in `points` of the commits that have each tree, in the branch's order.
    by_tree: HashMap<Id, Vec<usize>>,
    lines: usize,
}

impl PointList {
    pub fn add_files_branch(&mut self, objects: &Objects, branch: &str, tip: Id) -> Result<()> {
        let line = self.lines;
        self.lines += 1;
        for (rank, (id, commit)) in ancestry(objects, tip)?.into_iter().enumerate() {
            if commit.trailer(PART).is_some() {
                continue;
            }
            let place = PointPlace {
                line,
                rank,
                has_own_files: true,
                sequel: None,
            };
            let point = RestorePoint {
                is_sealed: SealedName::parse(branch).is_some(),
                ..RestorePoint::new(id, &commit, place)
            };
            let at = self.insert(point);
            self.by_tree.entry(commit.tree).or_default().push(at);
        }
        Ok(())
    }

    /// A snapshot is sent again at the start of a run and after `push --all`, and then takes its own place.
    fn insert(&mut self, mut point: RestorePoint) -> usize {
        let snapshot = point.snapshot.clone();
        let known = snapshot.as_ref().and_then(|id| self.by_snapshot.get(id));
        if let Some(&at) = known {
            point.commits.append(&mut self.points[at].commits);
            self.points[at] = point;
            return at;
        }
        let at = self.points.len();
        self.by_snapshot.extend(snapshot.map(|id| (id, at)));
        self.points.push(point);
        at
    }

    /// A snapshot that changed no shared file has only a state commit, and becomes a point here.
    pub fn add_state_branch(&mut self, objects: &Objects, branch: &str, tip: Id) -> Result<()> {
        let mut last_paired: Option<usize> = None;
        for (position, (id, commit)) in ancestry(objects, tip)?.into_iter().enumerate() {
            // A commit that names no tree carries only chunks.
            let Some(Ok(files)) = commit.trailer(FILES_TREE).map(str::parse::<Id>) else {
                continue;
            };
            let state = StateCommit {
                id,
                branch: branch.into(),
            };
            let snapshot = commit.trailer(SNAPSHOT_ID);
            if let Some(&at) = snapshot.and_then(|snapshot| self.by_snapshot.get(snapshot)) {
                let point = &mut self.points[at];
                point.take_state(state, &commit);
                point.place.sequel = point.place.sequel.map(|_| position);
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
                has_own_files: commit.trailer(STORE_ID) == Some(&base.store),
                sequel: Some(position),
                ..base.place
            };
            self.insert(RestorePoint {
                files,
                state: Some(state),
                files_commit: base.files_commit,
                is_sealed: base.is_sealed,
                ..RestorePoint::new(id, &commit, place)
            });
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
        let mut lines = vec![Vec::new(); self.lines];
        for point in self.points {
            lines[point.place.line].push(point);
        }
        for line in &mut lines {
            line.sort_by_key(order_in_line);
        }
        let mut merged = Vec::new();
        loop {
            lines.retain(|line| !line.is_empty());
            let is_newer = |one: &[RestorePoint], other: &[RestorePoint]| {
                one[one.len() - 1].is_newer_than(&other[other.len() - 1])
            };
            let newer = |one: usize, other: usize| {
                if is_newer(&lines[one], &lines[other]) {
                    one
                } else {
                    other
                }
            };
            let Some(newest) = (0..lines.len()).reduce(newer) else {
                return merged;
            };
            merged.extend(lines[newest].pop());
        }
    }
}

/// A sealed run has one writer, whose state may be spread over several runs, so there numbers decide.
fn order_in_line(point: &RestorePoint) -> (Option<u64>, PointPlace) {
    let number = if point.is_sealed { point.number } else { None };
    (number, point.place)
}

/// A snapshot with a garbled number can still be picked by its id or time.
fn number_of(commit: &Commit) -> Option<u64> {
    commit.trailer(SNAPSHOT_NUMBER)?.parse().ok()
}
