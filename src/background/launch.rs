//! What a hook asks of detached processes.

use std::io::{BufRead, BufReader};
use std::process::{ChildStdout, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::job::Job;
use super::push::background_status;
use super::spawn::{WorkerMode, spawn, spawn_serving, spawn_with};
use super::ticket::{self, TicketOwner};
use super::{doorbell, survival};
use crate::capture::{CaptureOutcome, Coverage, watcher};
use crate::config::{Settings, locations};
use crate::git::transfer::{Cause, Failure};
use crate::project::Project;
use crate::publish::LargeHistory;
use crate::store::{LockName, Store};
use crate::{platform, upkeep};

/// A detached process may have the surroundings of an earlier hook. It then leaves the work to the worker of
/// the later one, or to the next hook.
fn ensure_worker(store: &Store) -> Result<()> {
    let owner = ticket::owner(store)?;
    if owner == TicketOwner::Another && ticket::are_we_detached() {
        doorbell::ring(store);
        return Ok(());
    }
    replace_or_wake_worker(store, owner)
}

pub(super) fn replace_or_wake_worker(store: &Store, owner: TicketOwner) -> Result<()> {
    let is_idle = store.try_lock(LockName::Worker)?.is_some();
    if is_idle {
        survival::note_start(store)?;
    }
    if is_idle || owner != TicketOwner::We {
        spawn_serving(&store.project, &ticket::issue(store)?)?;
    }
    if !is_idle {
        doorbell::ring(store);
    }
    Ok(())
}

/// Starts the project's watcher, if it is to have one and the capture has found none.
pub fn request_watcher(store: &Store, settings: &Settings, capture: &CaptureOutcome) -> Result<()> {
    if capture.coverage == Coverage::Scanned
        && watcher::is_wanted(store, settings)
        && !survival::are_workers_killed(store)?
        && store.try_lock(LockName::Watcher)?.is_some()
    {
        spawn(&store.project, WorkerMode::Watcher)?;
    }
    Ok(())
}

/// Whether snapshot `seq` waits for a push that no worker would live to make.
pub fn is_hook_to_push(store: &Store, settings: &Settings, seq: u64) -> Result<bool> {
    if !survival::are_workers_killed(store)? || store.try_lock(LockName::Worker)?.is_none() {
        return Ok(false);
    }
    let status = background_status(store, settings)?;
    Ok(status.is_some_and(|status| !status.is_settled(seq, settings, LargeHistory::Defer)))
}

/// Has the worker take a snapshot, for a hook that the agent does not wait for.
pub fn hand_over(project: &Project, settings: &Settings, subject: &str) -> Result<()> {
    if settings.skips(&project.root) {
        return Ok(());
    }
    let store = Store::create(project)?;
    Job::Capture.leave(&store, subject)?;
    ensure_worker(&store)
}

/// The same for a hook that is past its deadline. It does not touch the store, which may be what hangs.
pub fn hand_over_late(project: &Project, settings: &Settings) -> Result<()> {
    if !settings.skips(&project.root) {
        platform::create_private_dir(&locations::data_dir()?)?;
        spawn(project, WorkerMode::CatchUp)?;
    }
    Ok(())
}

/// Gives the worker a job about the remote. A project that is not pushed gets only its upkeep.
pub fn request(store: &Store, settings: &Settings, job: Job) -> Result<()> {
    if background_status(store, settings)?.is_some() {
        job.leave(store, "")?;
        ensure_worker(store)?;
    } else if upkeep::is_due(store, settings)? {
        ensure_worker(store)?;
    }
    Ok(())
}

/// Starts the worker if there is anything for it to do after a capture.
pub fn follow_capture(store: &Store, settings: &Settings, capture: &CaptureOutcome) -> Result<()> {
    let is_partial = capture.coverage == Coverage::TargetsOnly;
    if is_partial {
        Job::Rest.leave(store, "")?;
    }
    let is_started = push_when_due(store, settings, capture.snapshot.seq)?;
    if !is_started && (is_partial || (capture.is_new() && upkeep::is_due(store, settings)?)) {
        ensure_worker(store)?;
    }
    Ok(())
}

/// Starts the worker if snapshot `seq` waits for a push, and returns whether it does.
pub(super) fn push_when_due(store: &Store, settings: &Settings, seq: u64) -> Result<bool> {
    let status = background_status(store, settings)?;
    let Some(status) =
        status.filter(|status| !status.is_settled(seq, settings, LargeHistory::Upload))
    else {
        return Ok(false);
    };
    if status.failure().is_some() {
        Job::Retry.leave(store, "")?;
    }
    ensure_worker(store)?;
    Ok(true)
}

/// Starts a process for upkeep alone, if that is due.
pub fn request_upkeep(store: &Store, settings: &Settings) -> Result<()> {
    if upkeep::is_due(store, settings)? && store.try_lock(LockName::Upkeep)?.is_some() {
        spawn(&store.project, WorkerMode::Upkeep)?;
    }
    Ok(())
}

/// Pushes in another process, and waits for its word. The push goes on if the wait runs out.
pub fn push_now(store: &Store, history: LargeHistory, patience: Duration) -> Result<(), Failure> {
    let mode = if history == LargeHistory::Upload {
        WorkerMode::PushWithHistory
    } else {
        WorkerMode::Push
    };
    // The end of its input tells the process that nobody waits any more, even if we are killed.
    let (input, _still_waiting) = std::io::pipe().context("could not start the worker")?;
    let pipe = spawn_with(&store.project, mode, input.into(), Stdio::piped())?
        .context("the worker has no output")?;
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || sender.send(read_outcome(pipe)));
    match answer.recv_timeout(patience) {
        Ok(outcome) => outcome,
        Err(_) => Err(Failure::new(Cause::Deadline, "")),
    }
}

fn read_outcome(pipe: ChildStdout) -> Result<(), Failure> {
    let interrupted = || Failure::new(Cause::Local, "the push was interrupted");
    let mut line = String::new();
    BufReader::new(pipe)
        .read_line(&mut line)
        .map_err(|_| interrupted())?;
    serde_json::from_str(&line).map_err(|_| interrupted())?
}
