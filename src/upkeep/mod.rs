//! Keeps the stores small and sound: retention, packing, verification.

mod histories;
mod stats;
mod verify;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

pub use stats::stats;
pub use verify::verify;

use crate::config::{Settings, locations};
use crate::publish::{self, PushStatus};
use crate::store::retention::{self, Candidate, Fate};
use crate::store::{self, Closure, Lock, Snapshot, Store};
use crate::timeline::{Checkpoint, Ledger, LogFilter};
use crate::{platform, text};

const ROUND_SECONDS: u64 = 6 * 3600;
const MAX_NEW_PACKS: usize = 32;
const KEPT_ACTIONS: u32 = 50_000;
const TIDIED: &str = "tidied.json";

/// How the store was after its last upkeep.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Tidied {
    packs: usize,
    bytes: u64,
    /// Its size when unneeded objects were last freed.
    collected: u64,
}

fn pack_bytes(store: &Store) -> u64 {
    platform::lax_tree_size(&store.dir.join("objects/pack"))
}

fn is_round_due() -> bool {
    locations::data_dir().is_ok_and(|data| {
        platform::age(&data.join("upkeep-done")).is_none_or(|age| age > ROUND_SECONDS)
    })
}

pub fn is_due(store: &Store, settings: &Settings) -> bool {
    let tidied: Tidied = store.lax_read_state(TIDIED);
    is_round_due()
        || store::pack_files(&store.dir).len() > tidied.packs + MAX_NEW_PACKS
        || pack_bytes(store) > tidied.bytes + settings.max_store_bytes() / 20
}

/// The worker's share: this store's packs and, now and then or past the size limit, every store.
pub fn run(store: &Store, settings: &Settings) -> Result<()> {
    let data = locations::data_dir()?;
    tidy(store, false)?;
    let Some(_round) = Lock::acquire(&data.join("upkeep.lock"), std::time::Instant::now())? else {
        return Ok(());
    };
    if !is_round_due() && retention::total_size()? <= settings.max_store_bytes() {
        return retention::set_over_limit(None);
    }
    platform::write_disposable(&data.join("upkeep-done"), b"")?;
    for other in Store::all()? {
        let expire = || {
            let dropped: Vec<_> = fates(&other, settings)?
                .into_iter()
                .filter(|(_, fate)| !fate.is_kept())
                .map(|(snapshot, _)| snapshot.seq)
                .collect();
            if dropped.is_empty() {
                tidy(&other, false)
            } else {
                drop_and_free(&other, &dropped.into_iter().collect())
            }?;
            trim_ledger(&other)
        };
        if let Err(error) = expire() {
            other.log(&format!("upkeep failed: {error:#}"));
        }
    }
    histories::tidy_all(false)?;
    let is_stale =
        |path: &std::path::PathBuf| platform::age(path).is_some_and(|age| age > 7 * 86_400);
    platform::lax_children(&data.join("warned"))
        .into_iter()
        .filter(is_stale)
        .for_each(|path| _ = std::fs::remove_file(path));
    enforce_size_limit(store, settings)
}

/// Each of the store's snapshots, oldest first, with what retention makes of it.
fn fates(store: &Store, settings: &Settings) -> Result<Vec<(Snapshot, Fate)>> {
    let (snapshots, marks) = (
        store.lax_snapshots_after(&store.objects()?, 0)?,
        store.lax_marks(),
    );
    let standing = publish::remote_for(&store.project, settings)?
        .map(|remote| PushStatus::lax_read(store, &remote));
    // A store that nobody has tried to push, such as a stranger's clone, waits for nothing.
    let needed_after = standing
        .filter(|standing| publish::lax_was_published(store) || standing.failure().is_some())
        .map(|standing| standing.needed_after());
    let actions =
        Ledger::with(store, |ledger| ledger.list(&LogFilter::default())).unwrap_or_default();
    let vanished = actions
        .iter()
        .find(|action| action.after == Some(Checkpoint::Gone))
        .and_then(|action| action.before?.seq());
    let last_with_files = snapshots
        .iter()
        .rfind(|snapshot| snapshot.files > 0 && !snapshot.is_imported())
        .map(|snapshot| snapshot.seq);
    let candidate = |snapshot: &Snapshot| Candidate {
        time: snapshot.time,
        pinned: marks.pinned.contains(&snapshot.seq),
        named: marks.name(snapshot.seq).is_some(),
        awaits_push: !snapshot.is_imported() && needed_after.is_some_and(|seq| snapshot.seq > seq),
        last_seen: [vanished, last_with_files].contains(&Some(snapshot.seq)),
    };
    let mut fates = retention::decide(
        &snapshots.iter().map(candidate).collect::<Vec<_>>(),
        text::now(),
        settings.keep_seconds(),
    );
    if store.project.is_outside() {
        // Each is of other paths, so none stands in for its neighbours.
        fates
            .iter_mut()
            .filter(|fate| **fate == Fate::Thinned)
            .for_each(|fate| *fate = Fate::Daily);
    }
    Ok(snapshots.into_iter().zip(fates).collect())
}

/// Packs what has piled up. Unneeded objects are freed if `collect` says so, or the store has grown by half.
fn tidy(store: &Store, collect: bool) -> Result<()> {
    let _upkeep = store.lax_wait_for("upkeep", Lock::patience())?;
    let mut tidied: Tidied = store.lax_read_state(TIDIED);
    let mut shrink = || {
        store::remove_leftovers(&store.dir, false);
        if !collect && store::pack_files(&store.dir).len() > MAX_NEW_PACKS / 4 {
            store::remove_packs(store::merge_small_packs(&store.dir)?);
        }
        if platform::lax_children(&store.dir.join("refs/snapshots")).len() > 100 {
            store.drop_snapshots(&store.lock(Lock::patience())?, &BTreeSet::new())?;
        }
        if tidied.collected == 0 {
            tidied.collected = pack_bytes(store);
        }
        if collect || pack_bytes(store) > tidied.collected * 3 / 2 + text::MB {
            if store.collect()? {
                tidied.collected = pack_bytes(store);
            } else if collect {
                tidied.collected = 1;
                bail!("an upload is under way, so the space will be freed once it has ended");
            }
        }
        Ok(())
    };
    let before: BTreeSet<_> = store::pack_files(&store.dir).into_iter().collect();
    // Recorded even after a failure, or every hook would start another try.
    let outcome = shrink();
    // Those that hooks wrote meanwhile still wait for their turn.
    let packs = store::pack_files(&store.dir)
        .iter()
        .filter(|pack| before.contains(*pack))
        .count();
    let after = Tidied {
        packs,
        bytes: pack_bytes(store),
        ..tidied
    };
    platform::write_disposable(&store.dir.join(TIDIED), &serde_json::to_vec(&after)?)?;
    outcome
}

fn drop_and_free(store: &Store, dropped: &BTreeSet<u64>) -> Result<()> {
    require_sound(store, false)?;
    {
        let lock = store.lock(Lock::patience())?;
        // A pin may have been set since the choice was made.
        let pinned = store.lax_marks().pinned;
        store.drop_snapshots(&lock, &dropped.difference(&pinned).copied().collect())?;
    }
    tidy(store, true)
}

/// An older snapshot may hold the only good copy, so nothing is dropped from a damaged store.
fn require_sound(store: &Store, rehash: bool) -> Result<()> {
    let advice =
        "the store is damaged, so nothing is dropped from it. Run `claude-backup verify --repair`";
    let objects = store.objects()?;
    let mut closure = Closure::new(&objects);
    closure
        .add(store.snapshot_ids()?.into_values(), &Default::default())
        .context(advice)?;
    let is_whole = closure.missing.is_empty() && store.damaged_refs().is_empty();
    if !is_whole
        || (rehash && !verify::unsound(&store.dir, store::HASH, &closure.found)?.is_empty())
    {
        bail!(advice);
    }
    Ok(())
}

fn trim_ledger(store: &Store) -> Result<()> {
    let (objects, oldest) = (store.objects()?, store.snapshot_ids()?.into_iter().next());
    let oldest = oldest
        .and_then(|(seq, id)| Snapshot::read(&objects, seq, id).ok())
        .map_or(text::now(), |snapshot| snapshot.time);
    Ledger::with(store, |ledger| {
        ledger.trim((oldest - 86_400) * 1000, KEPT_ACTIONS)
    })
}

/// Drops the oldest snapshots of all stores until they fit, and stops growth if they cannot.
fn enforce_size_limit(own: &Store, settings: &Settings) -> Result<()> {
    let (stores, mut has_freed_histories) = (Store::all()?, false);
    let mut droppable = Vec::new();
    if retention::total_size()? > settings.max_store_bytes() {
        for (at, store) in stores.iter().enumerate() {
            let unprotected = fates(store, settings)
                .unwrap_or_default()
                .into_iter()
                .filter(|(_, fate)| !fate.is_protected());
            droppable.extend(unprotected.map(|(snapshot, _)| (snapshot.time, snapshot.seq, at)));
            let _ = tidy(store, true);
        }
        droppable.sort_unstable();
    }
    loop {
        let size = retention::total_size()?;
        if size <= settings.max_store_bytes() {
            return retention::set_over_limit(None);
        }
        if droppable.is_empty() && std::mem::replace(&mut has_freed_histories, true) {
            retention::set_over_limit(Some(size))?;
            retention::require_under_limit(settings)
                .unwrap_or_else(|error| own.notify(&format!("{error}.")));
            return Ok(());
        }
        let oldest: Vec<_> = droppable.drain(..droppable.len().div_ceil(4)).collect();
        for (at, store) in stores.iter().enumerate() {
            let dropped: BTreeSet<u64> = oldest
                .iter()
                .filter(|(.., owner)| *owner == at)
                .map(|(_, seq, _)| *seq)
                .collect();
            if !dropped.is_empty()
                && let Err(error) = drop_and_free(store, &dropped)
            {
                store.log(&format!("upkeep failed: {error:#}"));
            }
        }
        histories::tidy_all(oldest.is_empty())?;
    }
}

/// What `gc` is asked to drop. With nothing set, what retention would.
#[derive(Default)]
pub struct Gc {
    pub snapshots: Vec<u64>,
    pub keep: Option<usize>,
    pub before: Option<i64>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Collected {
    pub dropped: Vec<u64>,
    pub kept: usize,
    /// Those that were asked for, and wait for a push.
    pub spared: Vec<u64>,
    pub freed_bytes: u64,
    pub dry_run: bool,
}

pub fn gc(store: &Store, settings: &Settings, request: &Gc) -> Result<Collected> {
    require_sound(store, true)?;
    let (fates, pinned) = (fates(store, settings)?, store.lax_marks().pinned);
    if let Some(seq) = request.snapshots.iter().find(|seq| pinned.contains(seq)) {
        bail!(
            "snapshot {seq} is pinned, so nothing was dropped. Run `claude-backup unpin {seq}` first"
        );
    }
    let has_rule = request.keep.is_some() || request.before.is_some();
    let (mut dropped, mut spared) = (
        BTreeSet::from_iter(request.snapshots.iter().copied()),
        Vec::new(),
    );
    let unpinned = fates
        .iter()
        .rev()
        .filter(|(snapshot, _)| !pinned.contains(&snapshot.seq));
    for (newer, (snapshot, fate)) in unpinned.enumerate() {
        let is_chosen = match has_rule {
            true => {
                request.keep.is_none_or(|keep| newer >= keep)
                    && request.before.is_none_or(|time| snapshot.time <= time)
            }
            false => request.snapshots.is_empty() && !fate.is_kept(),
        };
        match fate {
            _ if !is_chosen => {}
            Fate::Newest => {}
            Fate::AwaitsPush => spared.push(snapshot.seq),
            _ => _ = dropped.insert(snapshot.seq),
        }
    }
    let before = retention::total_size()?;
    if !request.dry_run {
        drop_and_free(store, &dropped)?;
        trim_ledger(store)?;
        histories::tidy_all(!dropped.is_empty())?;
        let _round = Lock::acquire(
            &locations::data_dir()?.join("upkeep.lock"),
            Lock::patience(),
        )?;
        enforce_size_limit(store, settings)?;
        let left = store.snapshot_ids()?;
        dropped = fates
            .iter()
            .map(|(snapshot, _)| snapshot.seq)
            .filter(|seq| !left.contains_key(seq))
            .collect();
    }
    Ok(Collected {
        kept: fates.len().saturating_sub(dropped.len()),
        dropped: dropped.into_iter().collect(),
        spared,
        freed_bytes: before.saturating_sub(retention::total_size()?),
        dry_run: request.dry_run,
    })
}
