//! Frees what no root needs: what is needed is copied into new packs, and the old ones are removed.
//!
//! The copying is slow, so it runs with no lock held. Then writers are shut out, the roots are read
//! again, and what was added meanwhile is copied too: it may lean on objects that only old packs have.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::roots::{HistoryRoots, Need, StoreRoots};
use super::{piecemeal, sweep};
use crate::platform;
use crate::store::closure::Closure;
use crate::store::handle::Store;
use crate::store::history::HistoryCopy;
use crate::store::id::{HASH, Id};
use crate::store::layout::{FETCHED_REFS, GitFile, StoreFile};
use crate::store::objects::Objects;
use crate::store::pack::is_settled;
use crate::store::pack_check::{PackMap, is_intact};
use crate::store::pack_folder::{self, copy_objects, pack_files, repack};
use crate::store::space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Freed {
    /// Only needed objects are left.
    Done,
    /// Others are using the packs, so some or all of them stay.
    Busy,
    /// A needed object is missing. What it led to cannot be told from garbage, so nothing was removed.
    Damaged,
    /// The disk has no room to copy what is needed, so some unneeded objects are left.
    Cramped,
}

/// Frees every object that no snapshot and no pushed tip needs.
pub fn free_store(store: &Store) -> Result<Freed> {
    pack_folder::require_readable_packs(&store.dir)?;
    let first = StoreRoots::read(store)?;
    let kept = wholly_needed_packs(store, &first)?;
    let mut size = platform::tree_size(&GitFile::Packs.within(&store.dir))?;
    for pack in &kept {
        size = size.saturating_sub(platform::tree_size(pack)?);
    }
    if space::has_room_for(&store.dir, size)
        && let Some(freed) = space::unless_full(free_at_once(store, &first, kept))?
    {
        return Ok(freed);
    }
    free_piecemeal(store)
}

/// The settled packs that are intact, and hold nothing to free.
fn wholly_needed_packs(store: &Store, roots: &StoreRoots) -> Result<Vec<PathBuf>> {
    let mut settled = pack_files(&store.dir)?;
    settled.retain(|pack| is_settled(pack));
    if settled.is_empty() {
        return Ok(settled);
    }
    let needed = roots.needed_objects(&store.objects()?)?.unwrap_or_default();
    let mut kept = Vec::new();
    for pack in settled {
        let is_needed = |map: PackMap| map.rows.iter().all(|row| needed.contains(&row.id));
        if PackMap::read(&pack, HASH)?.is_some_and(is_needed) && is_intact(&pack, HASH)? {
            kept.push(pack);
        }
    }
    Ok(kept)
}

/// Packs what the roots lead to, apart from what the `kept` packs have.
fn repack_beside(store: &Store, roots: &StoreRoots, kept: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let keep = |pack: &PathBuf| format!("--keep-pack={}", platform::file_name(pack).as_bstr());
    let options = Vec::from_iter(kept.iter().map(keep).chain(["--revs".into()]));
    repack(&store.dir, &options, roots.revisions())
}

fn free_at_once(store: &Store, first: &StoreRoots, mut fresh: Vec<PathBuf>) -> Result<Freed> {
    // Git fails here unless it can read all that the roots lead to.
    fresh.extend(repack_beside(store, first, &fresh)?);

    let Some(_sole_writer) = store.exclude_writers()? else {
        return Ok(Freed::Busy);
    };
    let roots = StoreRoots::read(store)?;
    fresh.extend(repack_beside(store, &roots.added_since(first), &fresh)?);

    forget_fetched(store, &roots)?;
    if !sweep::remove_all_but(&store.dir, &fresh)? {
        return Ok(Freed::Busy);
    }
    if roots.has_snapshots_of(first) {
        platform::remove_if_present(&store.path(StoreFile::Unfreed))?;
    }
    Ok(Freed::Done)
}

fn free_piecemeal(store: &Store) -> Result<Freed> {
    let Some(_sole_writer) = store.exclude_writers()? else {
        return Ok(Freed::Busy);
    };
    let roots = StoreRoots::read(store)?;
    let Some(needed) = roots.needed_objects(&store.objects()?)? else {
        return Ok(Freed::Damaged);
    };
    let forgotten = space::unless_full(forget_fetched(store, &roots))?;
    let is_done = piecemeal::free(&store.dir, &needed)?;
    if forgotten.is_none() {
        space::unless_full(forget_fetched(store, &roots))?;
    }
    if !is_done {
        return Ok(Freed::Cramped);
    }
    platform::remove_if_present(&store.path(StoreFile::Unfreed))?;
    Ok(Freed::Done)
}

/// Takes away the refs to objects that are about to go, so that git still finds the store sound.
fn forget_fetched(store: &Store, roots: &StoreRoots) -> Result<()> {
    let fetched = store.refs_in(FETCHED_REFS)?;
    for name in fetched.ids.keys().chain(&fetched.damaged) {
        store.delete_loose_ref(&format!("{FETCHED_REFS}/{name}"))?;
    }
    let path = GitFile::Shallow.within(&store.dir);
    let shallow = roots.shallow_file();
    if shallow.is_empty() {
        return platform::remove_if_present(&path);
    }
    Ok(platform::write_durably(&path, shallow.as_bytes())?)
}

/// Frees every object of a history copy that no snapshot of any store needs.
pub fn free_history(history: &HistoryCopy, first: &HistoryRoots) -> Result<Freed> {
    let old = pack_files(&history.dir)?;
    if old.is_empty() {
        return Ok(Freed::Done);
    }
    pack_folder::require_openable(&old)?;
    let first_needs = first.needs(&history.key);
    let Some(kept) = needed_objects(history, &first_needs, HashSet::new())? else {
        return Ok(Freed::Damaged);
    };
    if let Some(need) = first_needs.first()
        && kept.len() == pack_folder::count_objects(&history.dir, need.hash)?
    {
        return Ok(Freed::Done);
    }
    let size = platform::tree_size(&GitFile::Packs.within(&history.dir))?;
    // A scan takes a tree that is here for proof of all below it, so this cannot be done pack by pack.
    if !kept.is_empty() && !space::has_room_for(&history.dir, size) {
        return Ok(Freed::Cramped);
    }
    let mut fresh = copy_within(history, &kept)?;

    let Some(_alone) = history.exclude_users()? else {
        return Ok(Freed::Busy);
    };
    let roots = HistoryRoots::read()?;
    let mut added_needs = roots.needs(&history.key);
    added_needs.retain(|need| !first_needs.contains(need));
    let Some(added) = needed_objects(history, &added_needs, kept.into_iter().collect())? else {
        return Ok(Freed::Damaged);
    };
    fresh.extend(copy_within(history, &added)?);

    history.forget_mirrored()?;
    let are_gone = sweep::remove_all_but(&history.dir, &fresh)?;
    Ok(if are_gone { Freed::Done } else { Freed::Busy })
}

fn copy_within(history: &HistoryCopy, ids: &[Id]) -> Result<Vec<PathBuf>> {
    let pack = copy_objects(&history.dir, &history.dir, ids)?;
    Ok(Vec::from_iter(pack.map(|pack| pack.with_extension("pack"))))
}

/// The objects that `needs` lead to and `known` lacks. `None` if some of them are missing.
fn needed_objects(
    history: &HistoryCopy,
    needs: &[&Need],
    mut known: HashSet<Id>,
) -> Result<Option<Vec<Id>>> {
    let Some(first) = needs.first() else {
        return Ok(Some(Vec::new()));
    };
    let objects = Objects::open(&history.dir, first.hash)?.frozen();
    let mut found = Vec::new();
    for group in grouped_by_extent(needs) {
        let is_known = |id| known.contains(&id);
        let mut closure = Closure::new(&objects);
        closure.is_known = &is_known;
        // A commit at which one group's history ends may have parents in another's.
        closure.rewalks_commits = true;
        let tips = group.iter().flat_map(|need| need.tips.iter().copied());
        closure.add(tips, &group[0].shallow)?;
        // Git knows the empty blob without storing it.
        let has_holes = closure.missing.iter().any(|id| !id.is_empty_blob());
        if has_holes && !group[0].is_partial {
            return Ok(None);
        }
        let new = closure.found;
        known.extend(&new);
        found.extend(new);
    }
    Ok(Some(found))
}

/// Needs whose history ends at the same commits can share one walk.
fn grouped_by_extent<'a>(needs: &[&'a Need]) -> Vec<Vec<&'a Need>> {
    let mut groups: Vec<Vec<&Need>> = Vec::new();
    for need in needs {
        let is_alike =
            |other: &Need| (&other.shallow, other.is_partial) == (&need.shallow, need.is_partial);
        match groups.iter_mut().find(|group| is_alike(group[0])) {
            Some(group) => group.push(need),
            None => groups.push(vec![need]),
        }
    }
    groups
}
