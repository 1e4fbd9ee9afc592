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
use self::rebuild::CommitNeighbours;
use self::sources::Sources;
use self::strays::Strays;
use super::inspect::{inspect, inspect_objects};
use crate::config::Settings;
use crate::config::keys::Identities;
use crate::git::Progress;
use crate::store::collector::{self, Freed};
use crate::store::layout::PUBLISHED_REFS;
use crate::store::{GitFile, Id, Lock, Store, StoreFile};
use crate::timeline::Ledger;
use crate::{capture, platform};

const IN_USE: &str = "the store is in use, as by an upload. Try again once that has ended";

#[derive(Default)]
pub struct Repair {
    /// The snapshots that were damaged and are whole again.
    pub mended: BTreeSet<u64>,
    /// What else was damaged, in words.
    pub faults: Vec<String>,
    pub losses: Losses,
    /// What stopped it after something had been given up, which has to be reported all the same.
    pub failure: Option<anyhow::Error>,
}

/// `store` gets its record as it is afterwards.
pub fn repair(
    store: &mut Store,
    settings: &Settings,
    identities: &Identities,
    progress: Progress,
) -> Result<Repair> {
    let mut repair = Repair::default();
    if let Err(error) = repair.run(store, settings, identities, progress) {
        if repair.losses.is_empty() {
            return Err(error);
        }
        repair.failure = Some(error);
        repair.mended.clear();
    }
    repair.losses.lost.sort();
    repair.mended.retain(|seq| !repair.losses.touch(*seq));
    Ok(repair)
}

impl Repair {
    fn run(
        &mut self,
        store: &mut Store,
        settings: &Settings,
        identities: &Identities,
        progress: Progress,
    ) -> Result<()> {
        let before = inspect(store)?;
        self.faults.clone_from(&before.faults);
        let sole_writer = store.exclude_writers()?.context(IN_USE)?;
        let lock = &sole_writer.write;
        *store = store.with_mended_layout()?;
        remove_garbled_shallow_file(store)?;
        capture::forget_cache(store);
        let neighbours = CommitNeighbours::read(store)?;
        if !before.is_sound() {
            collector::salvage_store(store, &sole_writer)?;
        }
        self.mended.extend(store.rebuild_refs(lock)?);
        self.mended
            .extend(before.damage().iter().map(|one| one.seq));
        capture::mend_private_list(store, lock)?;

        let losses = &mut self.losses;
        if !self.mended.is_empty() || !before.is_sound() {
            // These are listed before a scan adds objects of its own.
            let strays = Strays::find(store)?;
            losses.lost = neighbours.rebuild(store, lock, &strays)?;
            let mut sources = Sources::new(store, settings, identities, progress, &strays);
            take_from_sources(store, &mut sources, lock, &strays)?;
            amend::take_out_the_lost(store, lock, &strays, sources.pushed_files(), losses)?;
            history::mend(store, &sources, lock, losses)?;
            release_broken_tips(store)?;
        }
        losses.lost.extend(Ledger::mend(store)?.map(Loss::of_store));
        drop(sole_writer);

        // This also rewrites what git keeps of earlier fetches.
        if collector::free_store(store)? == Freed::Busy {
            bail!(IN_USE);
        }
        Ok(())
    }
}

fn take_from_sources(
    store: &Store,
    sources: &mut Sources,
    lock: &Lock,
    strays: &Strays,
) -> Result<()> {
    sources.take_from_project(lock)?;
    rebuild::root_trees(store, strays, sources.pushed_files())?;
    sources.take_from_remote()?;
    rebuild::root_trees(store, strays, sources.pushed_files())?;
    // A tree that came back may name files that only the project has.
    sources.take_from_files()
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
