//! Proves that every snapshot can be restored, and mends what cannot.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::compare_remote::compare_remote;
use super::inspect::{Damage, inspect};
use super::repair::{Found, Loss, repair};
use crate::config::Settings;
use crate::config::keys::Identities;
use crate::git::Progress;
use crate::platform;
use crate::publish::{self, PushOptions};
use crate::store::collector::states_of;
use crate::store::{Id, Lock, LockName, Reason, Store, StoreFile, decode_notes};

pub struct VerifyRequest<'a> {
    pub repair: bool,
    /// Also compares the remote's copy.
    pub remote: bool,
    pub identities: &'a Identities,
    pub progress: Progress<'a>,
}

#[derive(Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub snapshots: usize,
    pub objects: usize,
    pub damaged: Vec<Damage>,
    /// Snapshots that are whole again.
    pub repaired: Vec<u64>,
    /// Damage that is in no one snapshot, and what of that kind was mended.
    pub faults: Vec<String>,
    pub repaired_faults: Vec<String>,
    /// What the repair could not bring back. All else in those snapshots is kept.
    pub lost: Vec<Loss>,
    /// The snapshots of which nothing was left.
    pub dropped: Vec<Damage>,
    pub found: Option<Found>,
    /// The snapshots that have lost files or git history to damage, now or earlier.
    pub incomplete: Vec<u64>,
    /// Why a repair that had given something up could not be finished.
    pub failure: Option<String>,
    /// What the comparison with the remote found.
    pub remote: Option<String>,
}

pub fn verify(store: &Store, settings: &Settings, request: &VerifyRequest) -> Result<Verification> {
    if request.remote {
        publish::require_key(store, settings, request.identities)?;
    }
    let mut verification = Verification::default();
    let store = &verify_store(store, settings, request, &mut verification)?;
    if request.remote {
        let mut comparison = compare_remote(store, settings, request.identities, request.progress);
        if comparison.is_err() && request.repair {
            comparison = push_again(store, settings, request.progress).and_then(|()| {
                compare_remote(store, settings, request.identities, request.progress)
            });
        }
        verification.ok &= comparison.is_ok();
        verification.remote = Some(comparison.unwrap_or_else(|error| format!("{error:#}")));
    }
    Ok(verification)
}

/// Returns the store as a repair has left it.
fn verify_store(
    store: &Store,
    settings: &Settings,
    request: &VerifyRequest,
    verification: &mut Verification,
) -> Result<Store> {
    let _upkeep = store.wait_for(LockName::Upkeep, Lock::patience())?;
    (request.progress)("Rehashing");
    let mut store = store.clone();
    if request.repair {
        let repair = repair(&mut store, settings, request.identities, request.progress)?;
        verification.failure = repair.failure.map(|error| format!("{error:#}"));
        verification.repaired = repair.mended.into_iter().collect();
        verification.repaired_faults = repair.faults;
        verification.lost = repair.losses.lost;
        verification.dropped = repair.losses.dropped;
        verification.found = repair.losses.found;
    }
    let found = inspect(&store)?;
    verification.damaged = found.damage();
    verification.ok = found.is_sound() && verification.failure.is_none();
    if let Err(error) = remember_finding(&store, verification) {
        store.log(&format!("could not record the finding: {error:#}"));
    }
    verification.snapshots = found.snapshots;
    verification.objects = found.objects;
    verification.faults = found.faults;
    if verification.ok {
        verification.incomplete = incomplete_snapshots(&store)?;
    }
    Ok(store)
}

/// `status` reads no objects, so this is how it learns of damage.
fn remember_finding(store: &Store, verification: &Verification) -> Result<()> {
    let marker = store.path(StoreFile::FoundDamaged);
    if verification.ok {
        return platform::remove_if_present(&marker);
    }
    Ok(platform::write_disposable(&marker, b"")?)
}

fn incomplete_snapshots(store: &Store) -> Result<Vec<u64>> {
    let objects = store.objects()?;
    let snapshots = store.snapshots_after(&objects, 0)?;
    let mut incomplete = BTreeSet::new();
    let mut by_notes = HashMap::<Id, Vec<u64>>::new();
    for snapshot in &snapshots {
        let notes = snapshot.parts(&objects)?.notes;
        by_notes.entry(notes).or_default().push(snapshot.seq);
    }
    for (notes, numbers) in by_notes {
        let notes = decode_notes(&objects.blob(notes)?)?;
        if notes.iter().any(|note| note.reason == Reason::Lost) {
            incomplete.extend(numbers);
        }
    }
    for (state, numbers) in states_of(&objects, &snapshots)? {
        if state.about.incomplete {
            incomplete.extend(numbers);
        }
    }
    Ok(incomplete.into_iter().collect())
}

fn push_again(store: &Store, settings: &Settings, progress: Progress) -> Result<()> {
    if let Some(remote) = publish::remote_for(&store.project, settings)? {
        let options = PushOptions {
            check: true,
            progress,
            ..PushOptions::default()
        };
        publish::publish(store, settings, &remote, &options)?;
    }
    Ok(())
}
