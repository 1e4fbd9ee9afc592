//! Rehashes a store and its git history, and says which snapshots the damage touches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use crate::store::collector::states_of;
use crate::store::repo_state::RepoState;
use crate::store::{self, Closure, HASH, HistoryCopy, Id, Kind, Objects, Store, join};
use crate::text;

#[derive(Clone, Serialize)]
pub struct Damage {
    pub seq: u64,
    /// One of the things that cannot be read.
    pub what: String,
}

#[derive(Default)]
pub struct Inspection {
    pub snapshots: usize,
    /// How many were rehashed.
    pub objects: usize,
    /// For each snapshot whose own objects are damaged, one thing that cannot be read.
    pub broken: BTreeMap<u64, String>,
    /// The snapshots whose files are whole, but not their git history.
    pub without_history: BTreeSet<u64>,
    /// The store's objects that some snapshot needs and that are missing or damaged.
    pub wanted: BTreeSet<Id>,
}

impl Inspection {
    pub fn damage(&self) -> Vec<Damage> {
        let mut all = self.broken.clone();
        for seq in &self.without_history {
            all.insert(*seq, "its git history".into());
        }
        all.into_iter()
            .map(|(seq, what)| Damage { seq, what })
            .collect()
    }
}

pub fn inspect(store: &Store) -> Result<Inspection> {
    let mut found = inspect_objects(store)?;
    let objects = store.objects()?;
    let mut checks = HashMap::new();
    for (state, snapshots) in whole_states(store, &objects, &found)? {
        let key = state.about.history.clone();
        if !checks.contains_key(&key) {
            let check = HistoryCheck::start(HistoryCopy::named(&key, state.hash())?)?;
            found.objects += check.rehashed;
            checks.insert(key.clone(), check);
        }
        let check = checks.get_mut(&key).expect("it was just inserted");
        if !check.holds(&state, &state.shallow(&objects)?)? {
            found.without_history.extend(snapshots);
        }
    }
    Ok(found)
}

/// The repository states of the snapshots whose own objects are sound.
pub fn whole_states(
    store: &Store,
    objects: &Objects,
    found: &Inspection,
) -> Result<Vec<(RepoState, Vec<u64>)>> {
    let mut snapshots = store.readable_after(objects, 0)?.snapshots;
    snapshots.retain(|snapshot| !found.broken.contains_key(&snapshot.seq));
    states_of(objects, &snapshots)
}

/// Looks at the store's own objects only.
pub fn inspect_objects(store: &Store) -> Result<Inspection> {
    let refs = store.snapshot_refs()?;
    let held = store::held_ids(&store.dir, HASH)?;
    let objects = store.objects()?;
    let mut trees = TreeCheck {
        objects: &objects,
        unsound: store::unsound(&store.dir, HASH, &held)?,
        first_bad_paths: HashMap::new(),
        wanted: BTreeSet::new(),
    };
    let mut broken = BTreeMap::new();
    for seq in refs.damaged {
        broken.insert(seq, "its ref".into());
    }
    for (seq, id) in &refs.ids {
        if let Some(path) = trees.first_bad_in_commit(*id) {
            broken.insert(*seq, describe(&path));
        }
    }
    Ok(Inspection {
        snapshots: refs.ids.len(),
        objects: held.len(),
        broken,
        without_history: BTreeSet::new(),
        wanted: trees.wanted,
    })
}

/// A path in a snapshot's tree, as the user knows it.
fn describe(path: &[u8]) -> String {
    match path
        .strip_prefix(b"files/")
        .or(path.strip_prefix(b"local/"))
    {
        Some(file) => text::printable(file),
        None if path.is_empty() => "its own records".into(),
        None => format!("its own records {}", text::printable(path)),
    }
}

/// Walks trees, each only once.
struct TreeCheck<'a> {
    objects: &'a Objects,
    unsound: HashSet<Id>,
    first_bad_paths: HashMap<Id, Option<BString>>,
    wanted: BTreeSet<Id>,
}

impl TreeCheck<'_> {
    /// The empty path stands for the commit or tree itself.
    fn first_bad_in_commit(&mut self, id: Id) -> Option<BString> {
        if !self.is_bad(id)
            && let Ok(commit) = self.objects.commit(id)
        {
            return self.first_bad_in_tree(commit.tree);
        }
        Some(BString::default())
    }

    fn first_bad_in_tree(&mut self, id: Id) -> Option<BString> {
        if let Some(known) = self.first_bad_paths.get(&id) {
            return known.clone();
        }
        let mut first = Some(BString::default());
        if !self.is_bad(id)
            && let Ok(entries) = self.objects.tree(id)
        {
            first = None;
            // Every entry is looked at, so that all that is wanted gets listed.
            for entry in entries {
                first = first.or(self.first_bad_in_entry(entry));
            }
        }
        self.first_bad_paths.insert(id, first.clone());
        first
    }

    fn first_bad_in_entry(&mut self, entry: store::Entry) -> Option<BString> {
        match entry.kind {
            Kind::Gitlink => None,
            Kind::Dir => match self.first_bad_in_tree(entry.id)? {
                below if below.is_empty() => Some(entry.name),
                below => Some(join(&entry.name, &below)),
            },
            _ => self.is_bad(entry.id).then_some(entry.name),
        }
    }

    fn is_bad(&mut self, id: Id) -> bool {
        let is_bad = !id.is_empty_tree() && (self.unsound.contains(&id) || !self.objects.has(id));
        if is_bad {
            self.wanted.insert(id);
        }
        is_bad
    }
}

/// One history copy, rehashed once for all the states that use it.
struct HistoryCheck {
    history: HistoryCopy,
    rehashed: usize,
    unsound: HashSet<Id>,
    /// Objects that are sound, with all that they need.
    proven: HashSet<Id>,
}

impl HistoryCheck {
    fn start(history: HistoryCopy) -> Result<Self> {
        let held = store::held_ids(&history.dir, history.hash)?;
        Ok(Self {
            rehashed: held.len(),
            unsound: store::unsound(&history.dir, history.hash, &held)?,
            proven: HashSet::new(),
            history,
        })
    }

    /// Whether the copy has all that the state needs, undamaged.
    fn holds(&mut self, state: &RepoState, shallow: &HashSet<Id>) -> Result<bool> {
        if !crate::platform::exists(&self.history.dir)? {
            return Ok(state.roots().is_empty());
        }
        let objects = self.history.objects()?;
        let is_proven = |id| self.proven.contains(&id);
        let mut closure = Closure::new(&objects);
        closure.is_known = &is_proven;
        // gix panics on some damaged packs. A walk that fails either way has met damage.
        let walked = catch_unwind(AssertUnwindSafe(|| closure.add(state.roots(), shallow)));
        let is_partial = state.about.promisor.is_some();
        let has_holes = !is_partial && closure.missing.iter().any(|id| !id.is_empty_blob());
        let found = closure.found;
        let has_unsound = found.iter().any(|id| self.unsound.contains(id));
        if !matches!(walked, Ok(Ok(()))) || has_holes || has_unsound {
            return Ok(false);
        }
        self.proven.extend(found);
        Ok(true)
    }
}
