//! What has to be kept. Reading roots fails on anything that is unreadable or damaged, because that
//! may need any object.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use crate::store::closure::Closure;
use crate::store::handle::Store;
use crate::store::id::{HASH, Id};
use crate::store::layout::PUBLISHED_REFS;
use crate::store::objects::Objects;
use crate::store::repo_state::RepoState;
use crate::store::snapshot::Snapshot;
use crate::text;

/// The commits whose trees a store has to keep.
pub(super) struct StoreRoots {
    /// Newest first, which is the order that gives the best deltas.
    commits: Vec<Id>,
    /// The pushed commits whose ancestors the remote has, and we do not need.
    chain_tips: HashSet<Id>,
    snapshots: HashSet<Id>,
}

impl StoreRoots {
    pub(super) fn read(store: &Store) -> Result<Self> {
        let snapshots = store.all_snapshot_ids()?;
        let published = store.refs_in(PUBLISHED_REFS)?;
        let objects = store.objects()?;
        let mut roots = Self {
            snapshots: snapshots.values().copied().collect(),
            commits: snapshots.into_values().rev().collect(),
            chain_tips: HashSet::new(),
        };
        // What a damaged one of these named is on the remote, where the next push looks it up.
        for id in published.ids.into_values() {
            let Some(kind) = objects.kind_if_present(id)? else {
                continue;
            };
            roots.commits.push(id);
            if kind.is_commit() && !objects.commit(id)?.parents.is_empty() {
                roots.chain_tips.insert(id);
            }
        }
        Ok(roots)
    }

    /// Those that `earlier` does not have.
    pub(super) fn added_since(&self, earlier: &Self) -> Self {
        let known: HashSet<&Id> = earlier.commits.iter().collect();
        let added = self.commits.iter().filter(|id| !known.contains(id));
        Self {
            commits: added.copied().collect(),
            chain_tips: self.chain_tips.clone(),
            snapshots: &self.snapshots - &earlier.snapshots,
        }
    }

    /// Whether no snapshot has been dropped since `earlier`.
    pub(super) fn has_snapshots_of(&self, earlier: &Self) -> bool {
        self.snapshots.is_superset(&earlier.snapshots)
    }

    /// `None` if some of them are missing.
    pub(super) fn needed_objects(&self, objects: &Objects) -> Result<Option<HashSet<Id>>> {
        let mut closure = Closure::new(objects);
        closure.add(self.commits.iter().copied(), &self.chain_tips)?;
        // The walk passes over the empty tree, which git cannot push unless it is stored.
        closure.found.push(HASH.empty_tree());
        let is_whole = closure.missing.is_empty();
        Ok(is_whole.then(|| closure.found.into_iter().collect()))
    }

    /// The input of `git pack-objects --revs`.
    pub(super) fn revisions(&self) -> String {
        let cuts = self.chain_tips.iter().map(|id| format!("--shallow {id}\n"));
        let tips = self.commits.iter().map(|id| format!("{id}\n"));
        cuts.chain(tips).collect()
    }

    /// The content of git's `shallow` file.
    pub(super) fn shallow_file(&self) -> String {
        let mut lines: Vec<_> = self.chain_tips.iter().map(|id| format!("{id}\n")).collect();
        lines.sort();
        lines.concat()
    }
}

/// What one saved state of a repository needs from its history copy.
#[derive(PartialEq)]
pub(super) struct Need {
    pub(super) tips: Vec<Id>,
    /// The commits at which its history ends.
    pub(super) shallow: HashSet<Id>,
    /// A partial clone never had all of its objects.
    pub(super) is_partial: bool,
    is_incomplete: bool,
    pub(super) hash: gix::hash::Kind,
}

/// What all stores on this machine need from the history copies, which they share.
pub struct HistoryRoots {
    by_key: BTreeMap<String, Vec<Need>>,
}

impl HistoryRoots {
    pub fn read() -> Result<Self> {
        const LEFT_ALONE: &str = "no git history was freed, since any of it may be needed";
        let stores = Store::all().context(LEFT_ALONE)?;
        if let Some(error) = stores.unreadable.into_iter().next() {
            return Err(error.context(LEFT_ALONE));
        }
        let mut roots = Self {
            by_key: BTreeMap::new(),
        };
        for store in stores.readable {
            let root = text::show_path(&store.project.root);
            roots
                .add_needs_of(&store)
                .with_context(|| format!("{LEFT_ALONE} by {root}"))?;
        }
        Ok(roots)
    }

    fn add_needs_of(&mut self, store: &Store) -> Result<()> {
        // Only this notices a ref that is too garbled to have a number.
        store.all_snapshot_ids()?;
        let objects = store.objects()?;
        let snapshots = store.snapshots_after(&objects, 0)?;
        for (state, _) in states_of(&objects, &snapshots)? {
            let need = Need {
                tips: state.roots(),
                shallow: state.shallow(&objects)?,
                is_partial: state.about.promisor.is_some(),
                is_incomplete: state.about.incomplete,
                hash: state.hash(),
            };
            self.by_key
                .entry(state.about.history)
                .or_default()
                .push(need);
        }
        Ok(())
    }

    pub fn is_needed(&self, key: &str) -> bool {
        self.by_key.contains_key(key)
    }

    /// Whether the user has been told that the history lacks objects.
    pub fn is_known_incomplete(&self, key: &str) -> bool {
        self.needs(key).iter().any(|need| need.is_incomplete)
    }

    pub(super) fn needs(&self, key: &str) -> Vec<&Need> {
        self.by_key.get(key).into_iter().flatten().collect()
    }
}

/// Each distinct repository state in the snapshots, with the numbers of those that have it.
pub fn states_of(objects: &Objects, snapshots: &[Snapshot]) -> Result<Vec<(RepoState, Vec<u64>)>> {
    let mut by_git_tree = BTreeMap::<Id, Vec<u64>>::new();
    for snapshot in snapshots {
        let git_tree = snapshot.parts(objects)?.git;
        by_git_tree.entry(git_tree).or_default().push(snapshot.seq);
    }
    let mut by_state = BTreeMap::<Id, Vec<u64>>::new();
    for (git_tree, numbers) in by_git_tree {
        for entry in objects.tree(git_tree)? {
            by_state.entry(entry.id).or_default().extend(&numbers);
        }
    }
    let read = |(tree, numbers)| Ok((RepoState::read(objects, tree)?, numbers));
    by_state.into_iter().map(read).collect()
}
