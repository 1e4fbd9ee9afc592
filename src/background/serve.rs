//! A store's one serving worker. It takes requests, pushes when that is due, and sleeps in between.

use std::time::Duration;

use anyhow::Result;

use super::bulk::request_bulk_copy;
use super::doorbell::Doorbell;
use super::job::Job;
use super::launch::request_watcher;
use super::outlook::Outlook;
use super::push::{REST_SUBJECT, background_status, push};
use super::schedule::{EditPause, PastPushes, PushSchedule};
use super::vanished::note_vanished;
use super::{survival, ticket};
use crate::capture::{self, CaptureRequest, Sight};
use crate::config::Settings;
use crate::publish::{LargeHistory, PushOptions, PushStatus, Pusher};
use crate::store::{Lock, LockName, Store};
use crate::{text, upkeep};

pub(super) fn serve(store: &Store) -> Result<()> {
    while let Some(lock) = wait_for_turn(store)? {
        let handled = Worker::new(store).work();
        survival::note_end(store)?;
        drop(lock);
        let Some(handled) = handled? else {
            break;
        };
        // A hook that came just before the lock was let go has started no other worker.
        if !store.still_exists()?
            || (!Job::is_any_waiting(store)? && store.last_number()? == handled)
        {
            break;
        }
    }
    Ok(())
}

/// The worker before us first ends the push that it is in. `None` if a later one is to serve.
fn wait_for_turn(store: &Store) -> Result<Option<Lock>> {
    let mut pause = Duration::from_millis(1);
    while store.still_exists()? && !ticket::is_void(store)? {
        if let Some(lock) = store.try_lock(LockName::Worker)? {
            return Ok(Some(lock));
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(1));
    }
    Ok(None)
}

struct Worker {
    store: Store,
    doorbell: Doorbell,
    schedule: PushSchedule,
    /// Set while the rest of the tree waits for a scan.
    edits: Option<EditPause>,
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
            doorbell: Doorbell::put_up(store),
            schedule: PushSchedule::default(),
            edits: None,
            tidied: None,
        }
    }

    /// Works until nothing is left. Returns the newest snapshot number that it knew of, or `None` if
    /// the store has been deleted or another worker is to serve.
    fn work(mut self) -> Result<Option<u64>> {
        while self.store.still_exists()? {
            if ticket::is_void(&self.store)? {
                return self.hand_on(Urgency::WhenDue);
            }
            self.store = self.store.reopened()?;
            let settings = Settings::load()?;
            let urgency = self.take_requests(&settings)?;
            if !self.store.is_scan_owed()? {
                self.edits = None;
            }
            if let Some(edits) = self.edits {
                if urgency == Urgency::WhenDue && !edits.time_left().is_zero() {
                    self.doorbell.sleep(edits.time_left());
                    continue;
                }
                self.capture(&settings, REST_SUBJECT, Sight::Watched);
            }
            // The request may have come from the very hook that has replaced us.
            if ticket::is_void(&self.store)? {
                return self.hand_on(urgency);
            }
            let outlook = Outlook::of(&self.store.project)?;
            let newest = self.store.last_number()?;
            let waiting = self.waiting_push(&settings, urgency)?;
            if let Some((seq, status)) = &waiting
                && (urgency != Urgency::WhenDue || self.time_left(status, &settings).is_zero())
            {
                self.push(&settings, urgency, *seq)?;
                if self.schedule.has_given_up() {
                    return Ok(Some(newest));
                }
            } else if self.tidied != Some(newest) {
                self.tidied = Some(newest);
                self.tidy(&settings);
            } else if let Some((_, status)) = &waiting {
                self.sleep(status, &settings, &outlook)?;
            } else {
                return Ok(Some(newest));
            }
        }
        Ok(None)
    }

    /// Leaves to the next worker what this one has taken on and not done.
    fn hand_on(&self, urgency: Urgency) -> Result<Option<u64>> {
        let push = match urgency {
            Urgency::WhenDue => None,
            Urgency::AtOnce => Some(Job::Push),
            Urgency::CheckRemote => Some(Job::Check),
        };
        for job in push.into_iter().chain(self.edits.map(|_| Job::Rest)) {
            job.leave(&self.store, "")?;
        }
        Ok(None)
    }

    /// Until the push is due, or something has happened that may change what is to be done.
    fn sleep(&self, status: &PushStatus, settings: &Settings, outlook: &Outlook) -> Result<()> {
        let store = &self.store;
        loop {
            let left = self.time_left(status, settings);
            let is_over = left.is_zero()
                || self.doorbell.sleep(left)
                || Job::is_any_waiting(store)?
                || ticket::is_void(store)?
                || Outlook::of(&store.project)? != *outlook;
            if is_over {
                return Ok(());
            }
        }
    }

    fn take_requests(&mut self, settings: &Settings) -> Result<Urgency> {
        let mut urgency = Urgency::WhenDue;
        if Job::Rest.take(&self.store)?.is_some() {
            self.edits = Some(EditPause::after_edit(self.edits));
        }
        if Job::Push.take(&self.store)?.is_some() {
            urgency = Urgency::AtOnce;
        }
        if let Some(subject) = Job::Capture.take(&self.store)? {
            self.capture(settings, &subject, Sight::Whole);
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

    fn capture(&mut self, settings: &Settings, subject: &str, sight: Sight) {
        self.edits = None;
        let store = &self.store;
        let request = CaptureRequest {
            sight,
            ..CaptureRequest::new(subject)
        };
        let captured = capture::snapshot_tree(store, settings, &request).and_then(|capture| {
            request_bulk_copy(store)?;
            if let Sight::Watched = sight {
                request_watcher(store, settings, &capture)?;
            }
            Ok(capture)
        });
        match captured {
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

    fn time_left(&self, status: &PushStatus, settings: &Settings) -> Duration {
        let past = PastPushes {
            succeeded_at: status.last_push(),
            failed_at: status.failure().map(|(time, _)| *time),
            is_history_pending: status.is_history_pending(),
        };
        self.schedule
            .time_left(past, settings.throttle(), text::now())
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
