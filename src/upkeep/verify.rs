//! Proves that every snapshot can be restored, and mends what cannot.

use anyhow::{Result, bail};
use serde::Serialize;

use super::compare_remote::compare_remote;
use super::inspect::{Damage, inspect};
use super::repair::repair;
use crate::config::Settings;
use crate::git::Progress;
use crate::publish::{self, PushOptions};
use crate::store::{Lock, LockName, Store};

pub struct VerifyRequest<'a> {
    pub repair: bool,
    /// Also compares the remote's copy.
    pub remote: bool,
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
    /// Those that were beyond repair.
    pub dropped: Vec<Damage>,
    /// What the comparison with the remote found.
    pub remote: Option<String>,
}

pub fn verify(store: &Store, settings: &Settings, request: &VerifyRequest) -> Result<Verification> {
    let mut verification = verify_store(store, settings, request)?;
    if request.remote {
        let mut comparison = compare_remote(store, settings, request.progress);
        if comparison.is_err() && request.repair {
            push_again(store, settings, request.progress)?;
            comparison = compare_remote(store, settings, request.progress);
        }
        verification.ok &= comparison.is_ok();
        verification.remote = Some(comparison.unwrap_or_else(|error| format!("{error:#}")));
    }
    Ok(verification)
}

fn verify_store(
    store: &Store,
    settings: &Settings,
    request: &VerifyRequest,
) -> Result<Verification> {
    let _upkeep = store.wait_for(LockName::Upkeep, Lock::patience())?;
    (request.progress)("Rehashing");
    let mut verification = Verification::default();
    let refs = store.snapshot_refs()?;
    if request.repair && (refs.has_garbled_line || !refs.damaged.is_empty()) {
        verification.repaired = store.rebuild_refs(&store.lock(Lock::patience())?)?;
    } else if refs.has_garbled_line {
        bail!("the list of snapshots is damaged. Run `claude-backup verify --repair`");
    }
    let mut found = inspect(store)?;
    let first_damage = found.damage();
    if request.repair && !first_damage.is_empty() {
        verification.dropped = repair(store, settings, request.progress)?;
        found = inspect(store)?;
        let unmended = [found.damage(), verification.dropped.clone()].concat();
        verification
            .repaired
            .extend(first_damage.iter().map(|damage| damage.seq));
        verification
            .repaired
            .retain(|seq| unmended.iter().all(|damage| damage.seq != *seq));
    }
    verification.damaged = found.damage();
    verification.ok = verification.damaged.is_empty();
    verification.snapshots = found.snapshots;
    verification.objects = found.objects;
    Ok(verification)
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
