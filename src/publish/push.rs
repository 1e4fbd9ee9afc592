//! Pushes, and the other changes to the record of a remote, each under its lock.

use std::time::{Duration, Instant};

use bstr::BString;

use super::context::PushContext;
use super::options::{Contact, PushOptions};
use super::publisher::{Backlog, Publisher};
use super::queue::Pusher;
use super::record::{FilesRecord, StateRecord};
use super::runs::Haste;
use super::status::LargeHistory;
use crate::config::{Pause, Settings};
use crate::git::Remote;
use crate::git::transfer::{Cause, Failure};
use crate::store::{Lock, LockName, PathList, Store};
use crate::text;

const UPLOAD_PATIENCE: Duration = Duration::from_secs(86_400);

/// Sends every snapshot that is waiting. The outcome is also recorded, for `PushStatus`.
pub fn publish(
    store: &Store,
    settings: &Settings,
    remote: &Remote,
    options: &PushOptions,
) -> Result<Contact, Failure> {
    // The state branch can turn out to have changed in the middle of a long upload.
    let again = PushOptions {
        check: true,
        afresh: None,
        ..*options
    };
    for options in [options, &again] {
        let Backlog::Empty(contact) = attempt(store, settings, remote, options)? else {
            continue;
        };
        if contact == Contact::Made
            && let Err(error) = Pause::Offline.end()
        {
            store.log(&format!("could not end the offline pause: {error:#}"));
        }
        return Ok(contact);
    }
    let detail = "the state branch keeps changing on the remote";
    Err(Failure::new(Cause::Other, detail))
}

/// Asks the remote whether it still holds what it confirmed, and records the answer. It sends no snapshot.
pub fn recheck(store: &Store, settings: &Settings, remote: &Remote) -> Result<(), Failure> {
    let _turn = Pusher::User.wait_for_turn(store, LockName::Push, Lock::patience())?;
    let context = PushContext::new(store, settings, remote, &|| false, &|_| {})?;
    let mut publisher = Publisher::open(context)?;
    let outcome = publisher.look_at_remote();
    let is_any_waiting = publisher.files.record.sent.through < store.last_number()?;
    // A push that failed is not made good by a look that succeeds.
    if outcome.is_err() || !is_any_waiting {
        publisher.record_outcome(&outcome)?;
    }
    outcome
}

/// Records whether the remote could hand the project back. While it cannot, nothing counts as confirmed.
pub fn note_remote_damage(
    store: &Store,
    remote: &Remote,
    damage: Option<Failure>,
) -> anyhow::Result<()> {
    FilesRecord::amend(store, remote, |record| {
        if damage.is_some() || record.damage.is_some() {
            record.failure = damage.clone().map(|failure| (text::now(), failure));
            record.damage = damage;
        }
    })
}

/// Lets a path be pushed again that was pruned or refused. Returns whether it was either.
pub fn allow(store: &Store, remote: &Remote, path: &BString) -> anyhow::Result<bool> {
    let digest = text::digest(path);
    let mut was_held = false;
    for list in PathList::ALL {
        was_held |= list.read(store)?.contains(path);
        list.remove(store, path)?;
    }
    FilesRecord::amend(store, remote, |record| {
        was_held |= record.pruned.remove(&digest);
        record.allowed.insert(digest);
    })?;
    let _state = store.wait_for(LockName::State, Lock::patience())?;
    let mut state = StateRecord::read(store, remote)?;
    if !state.withheld.is_empty() {
        state.owe_history_again();
        state.save(store, remote)?;
    }
    Ok(was_held)
}

fn attempt(
    store: &Store,
    settings: &Settings,
    remote: &Remote,
    options: &PushOptions,
) -> Result<Backlog, Failure> {
    let pusher = options.pusher;
    let push_lock = pusher.wait_for_turn(store, LockName::Push, Lock::patience())?;
    let is_in_the_way = || pusher.is_in_the_way(store);
    let mut context = PushContext::new(store, settings, remote, &is_in_the_way, options.progress)?;
    if let Pusher::Hook(_) = pusher {
        context.haste = Haste::HookWaits;
    }
    let mut publisher = Publisher::open(context)?;
    let outcome = publisher.send_snapshots(options);
    publisher.record_outcome(&outcome)?;
    outcome?;
    if options.history == LargeHistory::Defer {
        return Ok(Backlog::Empty(publisher.contact));
    }
    // The `Push` lock is let go early only for an upload, or the wait for one, because the next in
    // line takes a held `State` lock to mean that an upload is under way.
    if publisher.state.is_busy() {
        drop(push_lock);
        let deadline = Instant::now() + UPLOAD_PATIENCE;
        drop(pusher.wait_for_turn(store, LockName::State, deadline)?);
        return Ok(Backlog::Remaining);
    }
    if publisher.state.record.owes_history() {
        drop(push_lock);
    }
    publisher.send_history()
}
