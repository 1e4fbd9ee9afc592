//! Mends a damaged store from the working tree, the project's repository and the remote.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};

use super::inspect::{Damage, inspect, inspect_objects};
use crate::capture;
use crate::config::Settings;
use crate::git::Progress;
use crate::publish::{self, PushStatus, RemoteReader};
use crate::store::collector::{self, states_of};
use crate::store::layout::PUBLISHED_REFS;
use crate::store::{self, Closure, HASH, HistoryCopy, Lock, Objects, Store};

/// Returns what was beyond repair, and has been dropped.
pub fn repair(store: &Store, settings: &Settings, progress: Progress) -> Result<Vec<Damage>> {
    let sole_writer = store
        .exclude_writers()?
        .context("an upload is under way. Try again once it has ended")?;
    progress("Repairing from the working tree");
    collector::salvage_store(store, &sole_writer)?;
    let histories = histories_of(store)?;
    for history in &histories {
        collector::salvage_history(history)?;
    }
    take_from_project(store, settings, &sole_writer.write)?;
    if !inspect(store)?.damage().is_empty() {
        take_from_remote(store, settings, &histories, progress)?;
    }

    // One whose files are whole is worth keeping, even without its git history.
    let lost = inspect_objects(store)?.broken;
    store.drop_snapshots(&sole_writer.write, &lost.keys().copied().collect())?;
    drop(sole_writer);
    release_broken_tips(store)?;
    // If an upload has begun meanwhile, the next upkeep frees the space.
    let _ = collector::free_store(store)?;
    Ok(lost
        .into_iter()
        .map(|(seq, what)| Damage { seq, what })
        .collect())
}

/// The history copies that the store's snapshots use, as far as damage lets that be read.
fn histories_of(store: &Store) -> Result<Vec<HistoryCopy>> {
    let objects = store.objects()?;
    let mut hashes = BTreeMap::new();
    let mut seen = HashSet::new();
    for snapshot in store.readable_after(&objects, 0)?.snapshots {
        let is_new = snapshot
            .parts(&objects)
            .is_ok_and(|parts| seen.insert(parts.git));
        if is_new && let Ok(states) = states_of(&objects, &[snapshot]) {
            for (state, _) in states {
                hashes.insert(state.about.history.clone(), state.hash());
            }
        }
    }
    let copy = |(key, hash): (String, _)| HistoryCopy::named(&key, hash);
    hashes.into_iter().map(copy).collect()
}

fn take_from_project(store: &Store, settings: &Settings, lock: &Lock) -> Result<()> {
    // With no cache, a scan stores every file that the store lacks.
    capture::forget_cache(store);
    if store.project.root.is_dir() && !store.project.is_outside() {
        capture::preview(store, settings, lock)?;
    }
    if let Some(repository) = store.project.repository()?
        && repository.hash == HASH
    {
        take_wanted(store, &repository.common_dir)?;
    }
    Ok(())
}

fn take_from_remote(
    store: &Store,
    settings: &Settings,
    histories: &[HistoryCopy],
    progress: Progress,
) -> Result<()> {
    const UNREACHABLE: &str = "the remote may have what is missing, so nothing was dropped. \
                               Try again once it can be reached";
    let Some(remote) = publish::remote_for(&store.project, settings)? else {
        return Ok(());
    };
    let status = PushStatus::read(store, &remote)?;
    let Some(name) = status.name() else {
        return Ok(());
    };
    let mut reader = RemoteReader::connect(&remote, &store.dir, progress).context(UNREACHABLE)?;
    if reader.branches_of(name).is_empty() {
        return Ok(());
    }
    let points = reader.points(name).context(UNREACHABLE)?;
    let is_own = |point: &publish::RestorePoint| point.store == store.record.id;
    if let Some(own) = points.iter().position(is_own) {
        reader.open(&points, own, &Vec::new())?;
    }
    take_wanted(store, reader.dir())?;
    for history in histories {
        let fetched = HistoryCopy::within(&reader.histories(), &history.key, history.hash);
        let saved = history.objects()?;
        let mut lacking = store::held_ids(&fetched.dir, history.hash)?;
        lacking.retain(|id| !saved.has(*id));
        store::copy_objects(&fetched.dir, &history.dir, &lacking)?;
    }
    Ok(())
}

/// Copies the missing objects that another repository has. A tree that comes back may reveal more.
fn take_wanted(store: &Store, from: &Path) -> Result<()> {
    let source = Objects::open(from, HASH)?;
    loop {
        let objects = store.objects()?;
        let is_held = |id| objects.has(id);
        let mut closure = Closure::new(&source);
        closure.is_known = &is_held;
        closure.add(inspect_objects(store)?.wanted, &HashSet::new())?;
        if store::copy_objects(from, &store.dir, &closure.found)?.is_none() {
            return Ok(());
        }
    }
}

/// Lets go of pushed commits that are no longer whole here. The next push fetches them again.
fn release_broken_tips(store: &Store) -> Result<()> {
    let objects = store.objects()?;
    let tips = store.refs_in(PUBLISHED_REFS)?;
    let mut broken = tips.damaged;
    for (name, id) in tips.ids {
        let mut closure = Closure::new(&objects);
        if closure.add([id], &HashSet::from([id])).is_err() || !closure.missing.is_empty() {
            broken.insert(name);
        }
    }
    for name in broken {
        store.hold(&format!("{PUBLISHED_REFS}/{name}"), None)?;
    }
    Ok(())
}
