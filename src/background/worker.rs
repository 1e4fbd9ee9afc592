//! The detached process itself. A project has one that serves, and any number that make a single push.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::bulk::{copy_bulk, request_bulk_copy};
use super::job::Job;
use super::push::{background_status, push, retry_others};
use super::schedule::{PastPushes, PushSchedule};
use super::spawn::WorkerMode;
use super::survival;
use super::vanished::note_vanished;
use crate::capture::{self, CaptureRequest};
use crate::config::Settings;
use crate::git::transfer::Failure;
use crate::project::Project;
use crate::publish::{LargeHistory, PushOptions, PushStatus, Pusher};
use crate::store::{Lock, LockName, Store};
use crate::{text, upkeep};

const TICK: Duration = Duration::from_millis(200);

/// `answer` gives a waiting hook its line.
pub fn run_worker(mode: &str, root: &Path, answer: &dyn Fn(&str)) -> Result<()> {
    let mode = WorkerMode::from_argument(mode).context("the worker has no such mode")?;
    let project = Project::from_stored_name(&text::quote_path(root))?;
    let store = match Store::open(&project)? {
        Some(store) => store,
        None if mode == WorkerMode::CatchUp => Store::create(&project)?,
        None => return Ok(()),
    };
    let outcome = run_mode(mode, &store, answer);
    outcome.inspect_err(|error| store.log(&format!("the worker stopped: {error:#}")))
}

fn run_mode(mode: WorkerMode, store: &Store, answer: &dyn Fn(&str)) -> Result<()> {
    match mode {
        WorkerMode::Serve => serve(store),
        WorkerMode::CatchUp => {
            Job::Capture.leave(store, "after a slow hook")?;
            serve(store)
        }
        WorkerMode::Upkeep => upkeep::run(store, &Settings::load()?),
        WorkerMode::CopyBulk => copy_bulk(store),
        WorkerMode::RetryOthers => retry_others(store, &Settings::load()?),
        WorkerMode::Push | WorkerMode::PushWithHistory => {
            let outcome = push_once(store, mode);
            answer(&serde_json::to_string(&outcome)?);
            Ok(())
        }
    }
}

fn push_once(store: &Store, mode: WorkerMode) -> Result<(), Failure> {
    let history = if mode == WorkerMode::PushWithHistory {
        LargeHistory::Upload
    } else {
        LargeHistory::Defer
    };
    // The hook holds our input open for as long as it waits.
    let input = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let is_hook_waiting = || !input.is_finished();
    let options = PushOptions {
        history,
        pusher: Pusher::Hook(&is_hook_waiting),
        ..PushOptions::default()
    };
    push(store, &Settings::load()?, &options)
}

fn serve(store: &Store) -> Result<()> {
    // A hook that asks whether a worker runs holds the lock for an instant, so we wait a little.
    while let Some(lock) = Lock::acquire(LockName::Worker, &store.dir, Instant::now() + TICK)? {
        let handled = Worker::new(store).work();
        survival::note_end(store)?;
        drop(lock);
        let handled = handled?;
        if !store.still_exists()? {
            break;
        }
        // A hook that came just before the lock was let go has started no other worker.
        if !Job::is_any_waiting(store)? && Some(store.last_number()?) == handled {
            break;
        }
    }
    Ok(())
}

struct Worker {
    store: Store,
    schedule: PushSchedule,
    /// The newest snapshot number when upkeep was last considered.
    tidied: Option<u64>,
}

/// What the requests ask of the next push.
#[derive(Clone, Copy, PartialEq)]
enum Urgency {
    WhenDue,
    AtOnce,
    /// At once, and even if nothing waits.
    CheckRemote,
}

impl Worker {
    fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            schedule: PushSchedule::default(),
            tidied: None,
        }
    }

    /// Works until nothing is left. Returns the newest snapshot number that it knew of, or `None` if
    /// the store has been deleted.
    fn work(&mut self) -> Result<Option<u64>> {
        while self.store.still_exists()? {
            self.store = self.store.reopened()?;
            let settings = Settings::load()?;
            let urgency = self.take_requests(&settings)?;
            let newest = self.store.last_number()?;
            let waiting = self.waiting_push(&settings, urgency)?;
            if let Some((seq, status)) = &waiting
                && (urgency != Urgency::WhenDue || self.is_due(status, &settings))
            {
                self.push(&settings, urgency, *seq)?;
                if self.schedule.has_given_up() {
                    return Ok(Some(newest));
                }
            } else if self.tidied != Some(newest) {
                self.tidied = Some(newest);
                self.tidy(&settings);
            } else if waiting.is_none() {
                return Ok(Some(newest));
            } else {
                std::thread::sleep(TICK);
            }
        }
        Ok(None)
    }

    fn take_requests(&mut self, settings: &Settings) -> Result<Urgency> {
        let mut urgency = Urgency::WhenDue;
        if Job::Push.take(&self.store)?.is_some() {
            urgency = Urgency::AtOnce;
        }
        if let Some(subject) = Job::Capture.take(&self.store)? {
            self.capture(settings, &subject);
            urgency = Urgency::AtOnce;
        }
        if Job::Check.take(&self.store)?.is_some() {
            urgency = Urgency::CheckRemote;
        }
        if Job::Retry.take(&self.store)?.is_some() {
            self.schedule.note_agent_at_work();
        }
        Ok(urgency)
    }

    fn capture(&self, settings: &Settings, subject: &str) {
        let store = &self.store;
        let captured = capture::snapshot_tree(store, settings, &CaptureRequest::new(subject));
        match captured.and_then(|capture| request_bulk_copy(store).map(|()| capture)) {
            Ok(capture) => note_vanished(store, &capture),
            Err(_) if matches!(store.project.is_present(), Ok(false)) => {}
            Err(error) => store.notify(&format!("No snapshot was taken ({subject}): {error:#}.")),
        }
    }

    /// The snapshot that a push should bring the remote up to, and how the remote stands.
    fn waiting_push(
        &self,
        settings: &Settings,
        urgency: Urgency,
    ) -> Result<Option<(u64, PushStatus)>> {
        let Some(status) = background_status(&self.store, settings)? else {
            return Ok(None);
        };
        let Some(latest) = self.store.latest_readable(&self.store.objects()?)? else {
            return Ok(None);
        };
        if urgency != Urgency::CheckRemote
            && status.is_settled(latest.seq, settings, LargeHistory::Upload)
        {
            return Ok(None);
        }
        Ok(Some((latest.seq, status)))
    }

    fn is_due(&self, status: &PushStatus, settings: &Settings) -> bool {
        let past = PastPushes {
            succeeded_at: status.last_push(),
            failed_at: status.failure().map(|(time, _)| *time),
            is_history_pending: status.is_history_pending(),
        };
        self.schedule.is_due(past, settings.throttle(), text::now())
    }

    /// A failure is recorded in the store by the push itself, for `status` and the next hook.
    fn push(&mut self, settings: &Settings, urgency: Urgency, seq: u64) -> Result<()> {
        let options = PushOptions {
            check: urgency == Urgency::CheckRemote,
            pusher: Pusher::Background,
            ..PushOptions::default()
        };
        let pushed = push(&self.store, settings, &options);
        let status = background_status(&self.store, settings)?;
        let is_settled =
            status.is_none_or(|status| status.is_settled(seq, settings, LargeHistory::Upload));
        if pushed.is_ok() && is_settled {
            self.schedule.note_success();
        } else {
            self.schedule.note_failure();
        }
        Ok(())
    }

    fn tidy(&self, settings: &Settings) {
        let tidy_if_due = || -> Result<()> {
            if upkeep::is_due(&self.store, settings)? {
                upkeep::run(&self.store, settings)?;
            }
            Ok(())
        };
        if let Err(error) = tidy_if_due() {
            self.store.log(&format!("upkeep failed: {error:#}"));
        }
    }
}
