//! Rehashes a store and its git history, and says which snapshots the damage touches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use crate::store::collector::states_of;
use crate::store::layout::PUBLISHED_REFS;
use crate::store::repo_state::RepoState;
use crate::store::{self, Closure, HASH, HistoryCopy, Id, Kind, Lock, Objects, Store, join};
use crate::{capture, platform, text};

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
    pub damaged_histories: Vec<HistoryCopy>,
    /// The names of the pushed commits that are not whole here.
    pub broken_tips: BTreeSet<String>,
    /// Damage that is in no one snapshot, in words.
    pub faults: Vec<String>,
    /// The objects that the store needs and that are missing or damaged, each with a path in some tree.
    pub wanted: BTreeMap<Id, BString>,
}

impl Inspection {
    pub fn is_sound(&self) -> bool {
        self.broken.is_empty() && self.without_history.is_empty() && self.faults.is_empty()
    }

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
    let held = store::held_ids(&store.dir, HASH)?;
    let unsound = store::unsound(&store.dir, HASH, &held)?;
    let mut found = trace(store, &unsound)?;
    found.objects = held.len();
    found.faults = faults_of(store, &found, &unsound)?;
    for seq in store.lost_refs()? {
        found.broken.insert(seq, "its ref".into());
    }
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
            check.lacks_objects = true;
        }
    }
    for check in checks.into_values() {
        let has_damaged_files = check.has_damaged_files()?;
        if has_damaged_files {
            let folder = text::show_path(&check.history.dir);
            found
                .faults
                .push(format!("the copy of git history in {folder}"));
        }
        if has_damaged_files || check.lacks_objects {
            found.damaged_histories.push(check.history);
        }
    }
    Ok(found)
}

fn faults_of(store: &Store, found: &Inspection, unsound: &HashSet<Id>) -> Result<Vec<String>> {
    let has_damaged_pack =
        !unsound.is_empty() || !store::damaged_packs(&store.dir, HASH)?.is_empty();
    let checks = [
        (has_damaged_pack, "a pack of the store"),
        (!store.has_sound_layout()?, "the store's own settings"),
        (
            store.snapshot_refs()?.has_garbled_line,
            "the list of snapshots",
        ),
        (
            !found.broken_tips.is_empty(),
            "the copy of what was last pushed",
        ),
        (
            !capture::is_private_list_sound(store)?,
            "the list of private paths",
        ),
    ];
    let failed = checks.into_iter().filter(|(has_failed, _)| *has_failed);
    let faults = failed.map(|(_, what)| what.into());
    Ok(faults.chain(store.late_copies_fault()?).collect())
}

/// The repository states of the snapshots whose own objects are sound.
fn whole_states(
    store: &Store,
    objects: &Objects,
    found: &Inspection,
) -> Result<Vec<(RepoState, Vec<u64>)>> {
    let mut snapshots = store.readable_after(objects, 0)?.snapshots;
    snapshots.retain(|snapshot| !found.broken.contains_key(&snapshot.seq));
    states_of(objects, &snapshots)
}

/// Says what the store's own objects lack. It rehashes nothing, so the store must have been salvaged.
pub fn inspect_objects(store: &Store) -> Result<Inspection> {
    trace(store, &HashSet::new())
}

fn trace(store: &Store, unsound: &HashSet<Id>) -> Result<Inspection> {
    let refs = store.snapshot_refs()?;
    let tips = store.refs_in(PUBLISHED_REFS)?;
    let objects = store.objects()?;
    let mut trees = TreeCheck {
        objects: &objects,
        unsound,
        first_bad_paths: HashMap::new(),
        wanted: BTreeMap::new(),
    };
    let mut found = Inspection {
        snapshots: refs.ids.len(),
        broken_tips: tips.damaged,
        ..Inspection::default()
    };
    for seq in refs.damaged {
        found.broken.insert(seq, "its ref".into());
    }
    for (seq, id) in refs.ids {
        if let Some(path) = trees.first_bad_in_commit(id) {
            found.broken.insert(seq, describe(&path));
        }
    }
    for (name, id) in tips.ids {
        if trees.first_bad_in_tip(id).is_some() {
            found.broken_tips.insert(name);
        }
    }
    found.wanted = trees.wanted;
    Ok(found)
}

/// The file that a path in a snapshot's tree stands for, unless it is one of the snapshot's records.
pub fn path_in_project(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(b"files/")
        .or(path.strip_prefix(b"local/"))
        .or(path.strip_prefix(b"bulk/"))
}

/// A path in a snapshot's tree, as the user knows it.
fn describe(path: &[u8]) -> String {
    match path_in_project(path) {
        Some(file) => text::printable(file),
        None if path.is_empty() => "its own records".into(),
        None => format!("its own records {}", text::printable(path)),
    }
}

/// Walks trees, each only once.
struct TreeCheck<'a> {
    objects: &'a Objects,
    unsound: &'a HashSet<Id>,
    first_bad_paths: HashMap<Id, Option<BString>>,
    wanted: BTreeMap<Id, BString>,
}

impl TreeCheck<'_> {
    /// The empty path stands for the commit or tree itself.
    fn first_bad_in_commit(&mut self, id: Id) -> Option<BString> {
        if !self.is_bad(id, b"")
            && let Ok(commit) = self.objects.commit(id)
        {
            return self.first_bad_in_tree(commit.tree, b"");
        }
        Some(BString::default())
    }

    /// A push holds on to trees as well as commits.
    fn first_bad_in_tip(&mut self, id: Id) -> Option<BString> {
        if !self.is_bad(id, b"") && self.objects.kind(id).is_ok_and(|kind| kind.is_commit()) {
            return self.first_bad_in_commit(id);
        }
        self.first_bad_in_tree(id, b"")
    }

    /// The result is a path under `folder`, which is where the tree was come across.
    fn first_bad_in_tree(&mut self, id: Id, folder: &[u8]) -> Option<BString> {
        if let Some(known) = self.first_bad_paths.get(&id) {
            return known.clone();
        }
        let mut first = Some(BString::default());
        if !self.is_bad(id, folder)
            && let Ok(entries) = self.objects.tree(id)
        {
            first = None;
            // Every entry is looked at, so that all that is wanted gets listed.
            for entry in entries {
                first = first.or(self.first_bad_in_entry(entry, folder));
            }
        }
        self.first_bad_paths.insert(id, first.clone());
        first
    }

    fn first_bad_in_entry(&mut self, entry: store::Entry, folder: &[u8]) -> Option<BString> {
        let path = join(folder, &entry.name);
        match entry.kind {
            Kind::Gitlink => None,
            Kind::Dir => match self.first_bad_in_tree(entry.id, &path)? {
                below if below.is_empty() => Some(entry.name),
                below => Some(join(&entry.name, &below)),
            },
            Kind::ChunkedFile | Kind::ChunkedExecutable => {
                let is_bad = self.first_bad_in_tree(entry.id, &path).is_some();
                is_bad.then(|| {
                    // The file on the disk may still give all of its chunks.
                    self.wanted.insert(entry.id, path);
                    entry.name
                })
            }
            _ => self.is_bad(entry.id, &path).then_some(entry.name),
        }
    }

    fn is_bad(&mut self, id: Id, path: &[u8]) -> bool {
        let is_bad = !id.is_empty_tree() && (self.unsound.contains(&id) || !self.objects.has(id));
        if is_bad {
            self.wanted.entry(id).or_insert_with(|| path.into());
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
    lacks_objects: bool,
    /// A pack that was merged away meanwhile would look damaged.
    _users: Option<Lock>,
}

impl HistoryCheck {
    fn start(history: HistoryCopy) -> Result<Self> {
        let users = platform::exists(&history.dir)?.then(|| history.share());
        let users = users.transpose()?;
        let held = store::held_ids(&history.dir, history.hash)?;
        Ok(Self {
            rehashed: held.len(),
            unsound: store::unsound(&history.dir, history.hash, &held)?,
            proven: HashSet::new(),
            lacks_objects: false,
            _users: users,
            history,
        })
    }

    fn has_damaged_files(&self) -> Result<bool> {
        let HistoryCopy { dir, hash, .. } = &self.history;
        Ok(platform::exists(dir)?
            && (!self.unsound.is_empty()
                || !self.history.has_sound_layout()?
                || !store::damaged_packs(dir, *hash)?.is_empty()))
    }

    /// Whether the copy has all that the state needs, undamaged.
    fn holds(&mut self, state: &RepoState, shallow: &HashSet<Id>) -> Result<bool> {
        if !platform::exists(&self.history.dir)? {
            return Ok(state.roots().is_empty());
        }
        let objects = self.history.objects()?;
        let is_proven = |id| self.proven.contains(&id);
        let mut closure = Closure::new(&objects);
        closure.is_known = &is_proven;
        // gix panics on some damaged packs. A walk that fails either way has met damage.
        let walked = catch_unwind(AssertUnwindSafe(|| closure.add(state.roots(), shallow)));
        let has_holes = closure.missing.iter().any(|id| !id.is_empty_blob());
        let found = closure.found;
        let has_unsound = found.iter().any(|id| self.unsound.contains(id));
        if !matches!(walked, Ok(Ok(()))) || has_unsound {
            return Ok(false);
        }
        // Another state may need what an incomplete one is known to lack.
        if !has_holes || state.about.promisor.is_some() {
            self.proven.extend(found);
        }
        Ok(!has_holes || state.about.may_have_holes())
    }
}
