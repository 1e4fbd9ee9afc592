//! A push as every front end makes it, and which projects are pushed without being asked.

use anyhow::{Context, Result};

use super::doorbell;
use super::spawn::{WorkerMode, spawn};
use super::vanished::note_vanished;
use crate::capture::{self, CaptureRequest, Sight, StoreLimits};
use crate::config::{Settings, locations};
use crate::git::Remote;
use crate::git::transfer::Failure;
use crate::publish::{self, Contact, LargeHistory, PushOptions, PushStatus, Pusher};
use crate::store::{Lock, LockName, Store};

pub(super) const REST_SUBJECT: &str = "changes beside an edit";

/// One that reaches the remote has the failed pushes of other projects tried again.
pub fn push(store: &Store, settings: &Settings, options: &PushOptions) -> Result<(), Failure> {
    if push_alone(store, settings, options)? == Contact::Made
        && let Err(error) = start_retry(store, settings)
    {
        store.log(&format!("could not retry other projects: {error:#}"));
    }
    // A worker that waits to push the same can end.
    doorbell::ring(store);
    Ok(())
}

fn push_alone(
    store: &Store,
    settings: &Settings,
    options: &PushOptions,
) -> Result<Contact, Failure> {
    let remote = remote_of(store, settings)?;
    if let Err(error) = check_sightings(store, settings) {
        store.log(&format!(
            "the snapshots of the last edits wait for a scan, which failed: {error:#}"
        ));
    }
    let contact = publish::publish(store, settings, &remote, options)?;
    if let Err(error) = publish::add_remote_entry(store, settings, &remote) {
        store.log(&format!(
            "could not add the remote to the project's git config: {error:#}"
        ));
    }
    Ok(contact)
}

/// Snapshots of an edit's targets are pushed only after a scan of the whole tree, if there still is one.
fn check_sightings(store: &Store, settings: &Settings) -> Result<()> {
    if !store.is_scan_owed()? {
        return Ok(());
    }
    if !store.project.is_present()? {
        let _lock = store.lock(Lock::patience())?;
        return store.forget_sightings();
    }
    let request = CaptureRequest {
        sight: Sight::Watched,
        limits: StoreLimits::Ignore,
        ..CaptureRequest::new(REST_SUBJECT)
    };
    note_vanished(store, &capture::snapshot_tree(store, settings, &request)?);
    Ok(())
}

fn remote_of(store: &Store, settings: &Settings) -> Result<Remote> {
    publish::remote_for(&store.project, settings)?
        .context("no remote is set up. Run `claude-backup init`")
}

/// Has the remote asked about a project that it has a branch of. A failure shows in the project's record.
pub fn recheck(store: &Store, settings: &Settings) {
    let ask = || -> Result<(), Failure> {
        let status = background_status(store, settings)?;
        if status.is_some_and(|status| status.name().is_some()) {
            publish::recheck(store, settings, &remote_of(store, settings)?)?;
        }
        Ok(())
    };
    if let Err(failure) = ask() {
        store.log(&format!("could not ask the remote: {failure}"));
    }
}

/// Pushes what waits in a project that the user has not named. Returns whether anything did.
pub fn push_waiting(
    store: &Store,
    settings: &Settings,
    options: &PushOptions,
) -> Result<bool, Failure> {
    let Some(status) = background_status(store, settings)? else {
        return Ok(false);
    };
    let Some(latest) = store.latest_readable(&store.objects()?)? else {
        return Ok(false);
    };
    let is_settled = status.is_settled(latest.seq, settings, LargeHistory::Upload);
    if (is_settled && !has_failed(&status)) || !publish::is_meant_for_remote(store)? {
        return Ok(false);
    }
    let options = PushOptions {
        check: true,
        ..*options
    };
    push_alone(store, settings, &options)?;
    Ok(true)
}

fn has_failed(status: &PushStatus) -> bool {
    status.failure().is_some() || status.state_refusal().is_some()
}

fn start_retry(store: &Store, settings: &Settings) -> Result<()> {
    if !others_that_failed(store, settings)?.is_empty() {
        spawn(&store.project, WorkerMode::RetryOthers)?;
    }
    Ok(())
}

pub(super) fn retry_others(store: &Store, settings: &Settings) -> Result<()> {
    let Some(_lock) = Lock::try_acquire(LockName::Retry, &locations::data_dir()?)? else {
        return Ok(());
    };
    let options = PushOptions {
        pusher: Pusher::Background,
        ..PushOptions::default()
    };
    for other in others_that_failed(store, settings)? {
        if let Err(failure) = push_waiting(&other, settings, &options) {
            other.log(&format!("a retry failed: {failure}"));
        }
    }
    Ok(())
}

/// The other projects whose last push to this project's remote failed, or was not for today's
/// recipients. One whose store cannot be read cannot be pushed either, and `projects` reports it.
fn others_that_failed(store: &Store, settings: &Settings) -> Result<Vec<Store>> {
    let remote = remote_of(store, settings)?;
    let is_behind = |other: &Store| -> Result<bool> {
        if other.dir == store.dir || remote_of(other, settings)?.identity != remote.identity {
            return Ok(false);
        }
        let has_failed = PushStatus::read(other, &remote)?.failure().is_some();
        Ok(has_failed || lacks_recipient(other, settings)?)
    };
    let mut others = Store::all()?.readable;
    others.retain(|other| matches!(is_behind(other), Ok(true)));
    Ok(others)
}

/// The projects that have been pushed, but not since the recipients changed.
pub fn awaiting_recipients(settings: &Settings) -> Result<Vec<Store>> {
    let mut awaiting = Vec::new();
    for store in Store::all()?.readable {
        if lacks_recipient(&store, settings)? {
            awaiting.push(store);
        }
    }
    Ok(awaiting)
}

fn lacks_recipient(store: &Store, settings: &Settings) -> Result<bool> {
    if !publish::encrypts(settings) || !publish::was_published(store)? {
        return Ok(false);
    }
    let status = background_status(store, settings)?;
    Ok(status.is_some_and(|status| !status.has_audience(settings)))
}

/// `None` for a project that is not pushed in the background.
pub(super) fn background_status(store: &Store, settings: &Settings) -> Result<Option<PushStatus>> {
    let Some(remote) = publish::remote_for(&store.project, settings)? else {
        return Ok(None);
    };
    let is_wanted = settings.is_enabled() && !settings.skips(&store.project.root);
    if !is_wanted || !publish::is_opted_in(store)? {
        return Ok(None);
    }
    PushStatus::read(store, &remote).map(Some)
}
