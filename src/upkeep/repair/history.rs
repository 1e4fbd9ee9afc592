//! Mends the copies of git history that a store's snapshots use.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::loss::{Loss, Losses};
use super::sources::Sources;
use crate::store::collector::{self, states_of};
use crate::store::repo_state::RepoState;
use crate::store::{Draft, HistoryCopy, Id, Kind, Lock, Objects, Parts, Store};
use crate::text;
use crate::upkeep::inspect::inspect;

/// The snapshots' own objects must be whole by now.
pub fn mend(store: &Store, sources: &Sources, lock: &Lock, losses: &mut Losses) -> Result<()> {
    for history in inspect(store)?.damaged_histories {
        collector::salvage_history(&history)?;
    }
    let objects = store.objects()?;
    let mut holed = Vec::new();
    let without_history = inspect(store)?.without_history;
    let mut snapshots = store.snapshots_after(&objects, 0)?;
    snapshots.retain(|snapshot| without_history.contains(&snapshot.seq));
    for (state, numbers) in states_of(&objects, &snapshots)? {
        let state = HoledState::of(&objects, state, numbers)?;
        if let Some(from) = sources.objects_of(&state.state.path(), state.history.hash)? {
            state.fill_from(&from)?;
        }
        if !state.is_whole()? {
            holed.push(state);
        }
    }
    if holed.is_empty() {
        return Ok(());
    }
    sources.with_remote(|reader, _, _| {
        for state in &holed {
            let history = &state.history;
            let fetched = HistoryCopy::within(&reader.histories(), &history.key, history.hash);
            if fetched.dir.is_dir() {
                state.fill_from(&fetched.dir)?;
            }
        }
        Ok(())
    })?;
    accept_holes(store, lock, holed, losses)
}

/// A repository's state whose history may lack objects.
struct HoledState {
    state: RepoState,
    shallow: HashSet<Id>,
    history: HistoryCopy,
    /// The snapshots that have it.
    numbers: Vec<u64>,
}

impl HoledState {
    fn of(objects: &Objects, state: RepoState, numbers: Vec<u64>) -> Result<Self> {
        Ok(Self {
            shallow: state.shallow(objects)?,
            history: HistoryCopy::named(&state.about.history, state.hash())?,
            state,
            numbers,
        })
    }

    fn is_whole(&self) -> Result<bool> {
        let missing = self.history.missing(self.state.roots(), &self.shallow)?;
        Ok(missing.is_empty() || self.state.about.may_have_holes())
    }

    fn fill_from(&self, from: &Path) -> Result<()> {
        let _users = self.history.share()?;
        let _lock = self.history.lock()?;
        let roots = self.state.roots();
        self.history
            .fill_holes(from, &roots, &self.shallow)
            .map(drop)
    }
}

/// Notes in each state that still has holes that it has, so that they count as damage no longer.
fn accept_holes(
    store: &Store,
    lock: &Lock,
    holed: Vec<HoledState>,
    losses: &mut Losses,
) -> Result<()> {
    let writer = store.writer();
    let mut replacements = BTreeMap::<u64, BTreeMap<String, Id>>::new();
    for mut holed in holed {
        if holed.is_whole()? {
            continue;
        }
        holed.state.about.incomplete = true;
        let tree = holed.state.write(&writer)?;
        let path = holed.state.path();
        let place = text::show_path(&store.project.path_of(&path));
        for seq in holed.numbers {
            let what = format!("a part of the git history of {place}");
            losses.lost.push(Loss::of_snapshot(seq, what));
            let own = replacements.entry(seq).or_default();
            own.insert(RepoState::entry_name(&path), tree);
        }
    }
    let objects = store.objects()?;
    let mut drafts = BTreeMap::new();
    for snapshot in store.snapshots_after(&objects, 0)? {
        let Some(mut states) = replacements.remove(&snapshot.seq) else {
            continue;
        };
        let mut parts = snapshot.parts(&objects)?;
        for entry in objects.tree(parts.git)? {
            states.entry(entry.name.to_string()).or_insert(entry.id);
        }
        let entries = states.iter();
        parts.git = writer.tree(entries.map(|(name, id)| (name.as_bytes(), Kind::Dir, *id)))?;
        let tree = parts.write_with_found(&writer, Parts::found_in(&objects, snapshot.tree)?)?;
        let draft = Draft {
            tree,
            ..snapshot.to_draft()
        };
        drafts.insert(snapshot.seq, (draft, snapshot.time));
    }
    store.amend_snapshots(lock, &writer, drafts)
}
