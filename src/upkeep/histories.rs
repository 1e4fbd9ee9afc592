//! Upkeep of the copies of git history, each of which several stores may use.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};

use crate::store::repo_state::RepoState;
use crate::store::{self, Closure, HistoryCopy, Id, Lock, Objects, Store};
use crate::{platform, text};

/// Some roots, and the commits at which their history ends.
pub type Needs = (Vec<Id>, HashSet<Id>);

/// Each distinct repository state in a store, with the snapshots that have it.
pub fn states_in(store: &Store, objects: &Objects) -> Result<Vec<(RepoState, Vec<u64>)>> {
    let (mut trees, mut states) = (
        BTreeMap::<Id, Vec<u64>>::new(),
        BTreeMap::<Id, Vec<u64>>::new(),
    );
    for snapshot in store.lax_snapshots_after(objects, 0)? {
        trees
            .entry(snapshot.parts(objects)?.git)
            .or_default()
            .push(snapshot.seq);
    }
    for (tree, snapshots) in trees {
        objects
            .tree(tree)?
            .iter()
            .for_each(|entry| states.entry(entry.id).or_default().extend(&snapshots));
    }
    states
        .into_iter()
        .map(|(tree, snapshots)| Ok((RepoState::read(objects, tree)?, snapshots)))
        .collect()
}

/// By history key. It fails if any store cannot be read, since that one may need anything.
fn needs() -> Result<BTreeMap<String, (gix::hash::Kind, Vec<Needs>)>> {
    let (stores, mut needs) = (Store::all()?, BTreeMap::<_, (_, Vec<_>)>::new());
    if stores.len()
        < platform::lax_children(&crate::project::stores_dir()?)
            .iter()
            .filter(|path| path.is_dir())
            .count()
    {
        bail!("a store cannot be read");
    }
    for store in stores {
        let objects = store.objects()?;
        for (state, _) in states_in(&store, &objects)? {
            let entry = needs
                .entry(state.about.history.clone())
                .or_insert((state.hash(), Vec::new()));
            entry.1.push((state.roots(), state.shallow(&objects)?));
        }
    }
    Ok(needs)
}

/// With `collect`, frees unneeded objects even where a history has not grown much.
pub fn tidy_all(collect: bool) -> Result<()> {
    let Ok(all) = needs() else { return Ok(()) };
    for folder in platform::lax_children(&HistoryCopy::folder()?) {
        let key = folder.file_stem().unwrap_or_default().to_string_lossy();
        let history =
            HistoryCopy::named(&key, all.get(&*key).map_or(store::HASH, |(hash, _)| *hash))?;
        let Some(_upkeep) =
            Lock::acquire(&history.dir.join("upkeep.lock"), std::time::Instant::now())?
        else {
            continue;
        };
        store::remove_leftovers(&history.dir, false);
        let (size, record) = (
            || platform::lax_tree_size(&history.dir.join("objects")),
            history.dir.join("size.json"),
        );
        let last: u64 = store::lax_read_json(&record);
        let is_wanted =
            collect || !all.contains_key(&*key) || (last > 0 && size() > 2 * last + 20 * text::MB);
        let outcome = if is_wanted {
            free(&history, all.get(&*key).map_or(&[], |(_, needs)| needs))
        } else {
            merge(&history)
        };
        if outcome.is_ok() && (is_wanted || last == 0) {
            store::write_json(&record, &size().max(1))?;
        }
    }
    Ok(())
}

pub fn merge(history: &HistoryCopy) -> Result<()> {
    if store::pack_files(&history.dir).len() > 8 {
        let redundant = store::merge_small_packs(&history.dir)?;
        if let Some(_alone) = history.exclude_users()? {
            store::remove_packs(redundant);
        }
    }
    Ok(())
}

fn free(history: &HistoryCopy, first: &[Needs]) -> Result<()> {
    let (old, objects) = (
        store::pack_files(&history.dir),
        Objects::open(&history.dir, history.hash)?.frozen(),
    );
    if old.is_empty() {
        return Ok(());
    }
    let kept = closure_of(&objects, first, &HashSet::new())?;
    let held: usize = store::pack_indexes(&history.dir.join("objects/pack"), history.hash)
        .iter()
        .map(|index| index.num_objects() as usize)
        .sum();
    if kept.len() == held {
        return merge(history);
    }
    let mut fresh = Vec::from_iter(store::copy_objects(&history.dir, &history.dir, &kept)?);
    let Some(_alone) = history.exclude_users()? else {
        return Ok(());
    };
    // Snapshots taken meanwhile may lean on objects that only the old packs have.
    let (objects, later) = (
        Objects::open(&history.dir, history.hash)?.frozen(),
        needs()?.remove(&history.key),
    );
    let later: Vec<_> = later
        .into_iter()
        .flat_map(|(_, needs)| needs)
        .filter(|needs| !first.contains(needs))
        .collect();
    fresh.extend(store::copy_objects(
        &history.dir,
        &history.dir,
        &closure_of(&objects, &later, &kept.into_iter().collect())?,
    )?);
    drop(objects);
    history.forget_mirrored()?;
    store::remove_packs(
        old.into_iter()
            .filter(|pack| !fresh.contains(&pack.with_extension(""))),
    );
    Ok(())
}

/// A commit at which one state's history ends may have parents in another's, so each cut gets its own walk.
pub fn closure_of(objects: &Objects, needs: &[Needs], known: &HashSet<Id>) -> Result<Vec<Id>> {
    let (mut found, mut seen, mut cuts) = (Vec::new(), known.clone(), Vec::new());
    for (_, cut) in needs {
        if cuts.contains(&cut) {
            continue;
        }
        cuts.push(cut);
        let is_known = |id| seen.contains(&id);
        let mut closure = Closure::new(objects);
        (closure.is_known, closure.rewalks_commits) = (&is_known, true);
        closure.add(
            needs
                .iter()
                .filter(|(_, other)| other == cut)
                .flat_map(|(roots, _)| roots.clone()),
            cut,
        )?;
        let new = closure.found;
        seen.extend(&new);
        found.extend(new);
    }
    Ok(found)
}
