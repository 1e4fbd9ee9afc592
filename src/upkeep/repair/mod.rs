//! Mends a damaged store. What is sound stays, what another place has is taken from there, and what is
//! left over is taken out of its snapshots and named.

mod amend;
mod history;
mod loss;
mod rebuild;
mod sources;
mod strays;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

pub use self::loss::{Found, Loss, Losses};
use self::sources::Sources;
use self::strays::Strays;
use super::inspect::{inspect, inspect_objects};
use crate::config::Settings;
use crate::git::Progress;
use crate::store::collector::{self, Freed};
use crate::store::layout::PUBLISHED_REFS;
use crate::store::{GitFile, Id, Lock, Store, StoreFile};
use crate::timeline::Ledger;
use crate::{capture, platform};

const UPLOADING: &str = "an upload is under way. Try again once it has ended";

pub struct Repair {
    /// With its record as it is now.
    pub store: Store,
    /// The snapshots that were damaged and are whole again.
    pub mended: BTreeSet<u64>,
    /// What else was damaged, in words.
    pub mended_files: Vec<String>,
    pub losses: Losses,
}

pub fn repair(store: &Store, settings: &Settings, progress: Progress) -> Result<Repair> {
    let before = inspect(store)?;
    let sole_writer = store.exclude_writers()?.context(UPLOADING)?;
    let store = store.with_mended_layout()?;
    remove_garbled_shallow_file(&store)?;
    capture::forget_cache(&store);
    if !before.is_sound() {
        collector::salvage_store(&store, &sole_writer)?;
    }
    let mut mended = BTreeSet::from_iter(store.rebuild_refs(&sole_writer.write)?);
    mended.extend(before.damage().iter().map(|damage| damage.seq));
    capture::mend_private_list(&store, &sole_writer.write)?;

    let mut losses = Losses::default();
    if !mended.is_empty() || !before.is_sound() {
        let mut sources = Sources::new(&store, settings, progress);
        losses = mend_snapshots(&store, &mut sources, &sole_writer.write)?;
        history::mend(&store, &sources, &sole_writer.write, &mut losses)?;
        release_broken_tips(&store)?;
    }
    losses
        .lost
        .extend(Ledger::mend(&store)?.map(Loss::of_store));
    losses.lost.sort();
    mended.retain(|seq| !losses.touch(*seq));
    drop(sole_writer);

    // This also rewrites what git keeps of earlier fetches.
    if collector::free_store(&store)? == Freed::Busy && losses.is_empty() {
        bail!(UPLOADING);
    }
    Ok(Repair {
        store,
        mended,
        mended_files: before.faults,
        losses,
    })
}

fn mend_snapshots(store: &Store, sources: &mut Sources, lock: &Lock) -> Result<Losses> {
    let mut losses = Losses::default();
    // These are listed before a scan adds objects of its own.
    let strays = Strays::find(store)?;
    rebuild::from_strays(store, lock, &strays, &mut losses)?;
    sources.take_from_project(lock)?;
    rebuild::root_trees(store, &strays, sources.pushed_files())?;
    sources.take_from_remote()?;
    rebuild::root_trees(store, &strays, sources.pushed_files())?;
    // A tree that came back may name files that only the project has.
    sources.take_from_files()?;
    amend::take_out_the_lost(store, lock, &strays, sources.pushed_files(), &mut losses)?;
    Ok(losses)
}

/// Git refuses to do anything in a repository that has one.
fn remove_garbled_shallow_file(store: &Store) -> Result<()> {
    let path = GitFile::Shallow.within(&store.dir);
    if let Some(content) = platform::read_file(&path)?
        && content.lines().any(|line| Id::from_hex(line).is_err())
    {
        platform::remove_if_present(&path)?;
    }
    Ok(())
}

/// Lets go of pushed commits that are no longer whole here, and of the records that build on them. The
/// next push finds out from the remote where it stands.
fn release_broken_tips(store: &Store) -> Result<()> {
    for name in &inspect_objects(store)?.broken_tips {
        let remote = name.split('-').next().unwrap_or(name);
        for record in platform::children(&store.path(StoreFile::Remotes))? {
            if platform::file_name(&record).starts_with(remote.as_bytes()) {
                platform::remove_if_present(&record)?;
            }
        }
        store.hold(&format!("{PUBLISHED_REFS}/{name}"), None)?;
    }
    Ok(())
}
