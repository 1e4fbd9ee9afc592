//! Upkeep of one store: dropping snapshots, packing, and deciding when freeing is worth its cost.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::store::collector::{self, Freed};
use crate::store::layout::SNAPSHOT_REFS;
use crate::store::space;
use crate::store::{self, CacheFile, Closure, GitFile, HASH, Id, Lock, LockName, Store, StoreFile};
use crate::timeline::Ledger;
use crate::{capture, platform, text};

const MAX_NEW_PACKS: usize = 12;
const MAX_LOOSE_REFS: usize = 100;
const KEPT_ACTIONS: u32 = 50_000;
const DAMAGED: &str =
    "the store is damaged, so nothing is dropped from it. Run `claude-backup verify --repair`";

/// When unneeded objects are freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freeing {
    /// Only if enough has piled up to be worth rewriting the packs.
    IfGrown,
    Now,
}

/// How the store was after its last upkeep.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Tidied {
    packs: usize,
    heavy_packs: usize,
    bytes: u64,
    /// Its size when unneeded objects were last freed. 0 until that is known.
    collected: u64,
}

fn tidied_file(store: &Store) -> CacheFile<Tidied> {
    CacheFile::at(store.path(StoreFile::Tidied))
}

fn pack_bytes(store: &Store) -> Result<u64> {
    platform::tree_size(&GitFile::Packs.within(&store.dir))
}

/// Whether enough has been added since the last upkeep to call for another.
pub fn has_piled_up(store: &Store, settings: &Settings) -> Result<bool> {
    let tidied = tidied_file(store).load();
    let files = store::pack_files(&store.dir)?;
    // Each version of a large shared file is stored whole, until upkeep makes it a delta.
    if store::count_heavy_packs(&files)? > tidied.heavy_packs.max(1) {
        return Ok(true);
    }
    let packs = files.len();
    // Only after a new snapshot, or a list that cannot be shortened would have every hook try again.
    let has_long_list = packs > tidied.packs && capture::is_private_list_long(store)?;
    if has_long_list || packs > tidied.packs + MAX_NEW_PACKS {
        return Ok(true);
    }
    Ok(pack_bytes(store)? > tidied.bytes + settings.max_store_bytes() / 20)
}

pub fn tidy(store: &Store, freeing: Freeing) -> Result<()> {
    let _upkeep = store.wait_for(LockName::Upkeep, Lock::patience())?;
    let mut tidied = tidied_file(store).load();
    let before = store::pack_files(&store.dir)?;
    let outcome = shrink(store, freeing, &mut tidied);

    // This is recorded even after a failure, or every hook would start another try.
    let mut packs = store::pack_files(&store.dir)?;
    // Packs that hooks wrote meanwhile count as new, so that they get their turn.
    packs.retain(|pack| before.contains(pack));
    tidied.packs = packs.len();
    tidied.heavy_packs = store::count_heavy_packs(&packs)?;
    tidied.bytes = pack_bytes(store)?;
    tidied_file(store).save(&tidied);
    outcome
}

fn shrink(store: &Store, freeing: Freeing, tidied: &mut Tidied) -> Result<()> {
    collector::remove_old_temporaries(&store.dir)?;
    // Trouble with that list is no reason to leave the packs.
    if let Err(error) = capture::shorten_private_list(store) {
        store.log(&format!(
            "could not shorten the list of private paths: {error:#}"
        ));
    }
    // Merging would leave the first push's copy of the history, which can be as large as the files.
    let has_heavy_pile = store::count_heavy_packs(&store::pack_files(&store.dir)?)? > 1
        && tidied.collected > 0
        && pack_bytes(store)? > tidied.collected * 5 / 4;
    match freeing {
        Freeing::IfGrown => collector::merge_store_packs(store)?,
        Freeing::Now => store.forget_inherited_content()?,
    }
    let loose_refs = platform::children(&GitFile::Ref(SNAPSHOT_REFS).within(&store.dir))?;
    if loose_refs.len() > MAX_LOOSE_REFS {
        drop_unpinned(store, &BTreeSet::new())?;
    }
    let size = pack_bytes(store)?;
    if tidied.collected == 0 {
        tidied.collected = size;
    }
    let has_grown_by_half = size > tidied.collected * 3 / 2 + text::MB;
    if freeing == Freeing::IfGrown && !has_grown_by_half && !has_heavy_pile {
        return Ok(());
    }
    require_all_refs(store)?;
    let freed = collector::free_store(store)?;
    // The smallest known size makes the next upkeep find that the store has grown.
    tidied.collected = 1;
    match freed {
        Freed::Done => tidied.collected = pack_bytes(store)?,
        Freed::Damaged => bail!(DAMAGED),
        Freed::Busy if freeing == Freeing::Now => {
            bail!("the store is in use, as by an upload, so the space will be freed later")
        }
        Freed::Busy | Freed::Cramped => {}
    }
    Ok(())
}

/// A snapshot that has lost its ref would be freed as garbage.
fn require_all_refs(store: &Store) -> Result<()> {
    if !store.lost_refs()?.is_empty() {
        bail!(DAMAGED);
    }
    Ok(())
}

pub fn drop_and_free(store: &Store, dropped: &BTreeSet<u64>) -> Result<()> {
    needed_objects(store)?;
    if space::available(&store.dir) < text::MB {
        // That leaves room for the first small steps.
        capture::forget_cache(store);
    }
    drop_unpinned(store, dropped)?;
    tidy(store, Freeing::Now)
}

/// Also packs the refs of the others.
fn drop_unpinned(store: &Store, chosen: &BTreeSet<u64>) -> Result<()> {
    let lock = store.lock(Lock::patience())?;
    // Packing the refs would wipe out the traces of a garbled one.
    store.all_snapshot_ids()?;
    // A pin may have been set since the choice was made.
    let pinned = store.marks()?.pinned;
    store.drop_snapshots(&lock, &(chosen - &pinned))
}

/// Fails unless every object of every snapshot is there and has the right content.
pub fn require_sound(store: &Store) -> Result<()> {
    if !store::unsound(&store.dir, HASH, &needed_objects(store)?)?.is_empty() {
        bail!(DAMAGED);
    }
    Ok(())
}

/// Fails if one is missing. An older snapshot may then hold the only good copy, so none may be dropped.
fn needed_objects(store: &Store) -> Result<Vec<Id>> {
    let snapshots = store.all_snapshot_ids()?;
    // An unreadable pack is reported as that, since a repair would not help.
    store::require_readable_packs(&store.dir)?;
    require_all_refs(store)?;
    let objects = store.objects()?;
    let mut closure = Closure::new(&objects);
    closure
        .add(snapshots.into_values(), &Default::default())
        .context(DAMAGED)?;
    if !closure.missing.is_empty() {
        bail!(DAMAGED);
    }
    Ok(closure.found)
}

/// Forgets the actions that began more than a day before the oldest snapshot.
pub fn trim_ledger(store: &Store) -> Result<()> {
    let mut oldest = text::now();
    let mut oldest_seq = store.last_number()? + 1;
    if let Some((seq, id)) = store.all_snapshot_ids()?.pop_first() {
        oldest = store::Snapshot::read(&store.objects()?, seq, id)?.time;
        oldest_seq = seq;
    }
    let limit_in_milliseconds = (oldest - 86_400) * 1000;
    Ledger::with(store, |ledger| {
        ledger.trim(limit_in_milliseconds, oldest_seq, KEPT_ACTIONS)
    })
}
