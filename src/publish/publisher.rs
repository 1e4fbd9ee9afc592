//! The steps of one push, from the snapshots that wait to the record of what the remote has confirmed.

use std::time::{Duration, Instant};

use anyhow::Context as _;

use super::context::PushContext;
use super::files::{FilesBatch, FilesBranch};
use super::history::{HistoryUpload, UploadEnd};
use super::options::{Contact, PushOptions};
use super::queue::Pusher;
use super::record::FilesRecord;
use super::retreat::Retreat;
use super::runs::Afresh;
use super::state::{StateBatch, StateBranch};
use super::status::LargeHistory;
use super::{channel, destination, leftovers, readme};
use crate::git::transfer::{Cause, Failure, PushReply};
use crate::store::layout::FETCHED_REFS;
use crate::store::{GitFile, Id};
use crate::text;

/// How long to go on racing other machines for the branch, at the least.
const RACE_PATIENCE: Duration = Duration::from_secs(60);
/// Git also says that a branch has moved when it cannot read its own copy of the tip.
const MOST_FALSE_ALARMS: u32 = 10;
const NOT_A_RACE: &str = "git refuses the push although the branch has not moved. The store may be \
                          damaged (run `claude-backup verify --repair`), or the branch locked on the host";

/// Whether something is still to be sent.
pub enum Backlog {
    Empty(Contact),
    Remaining,
}

pub struct Publisher<'a> {
    context: PushContext<'a>,
    pub files: FilesBranch,
    pub state: StateBranch,
    retreat: Retreat,
    pub contact: Contact,
}

/// What one `git push` offers.
struct Offer {
    files: FilesBatch,
    state: Option<StateBatch>,
}

/// What to do after an offer.
enum NextMove {
    Stop,
    OfferMore,
    /// Somebody else has pushed first.
    LookAgain,
}

impl<'a> Publisher<'a> {
    pub fn open(context: PushContext<'a>) -> anyhow::Result<Self> {
        Ok(Self {
            state: StateBranch::open(&context)?,
            files: FilesBranch::open(&context)?,
            context,
            retreat: Retreat::default(),
            contact: Contact::None,
        })
    }

    pub fn look_at_remote(&mut self) -> Result<(), Failure> {
        self.forget_lost_base();
        self.reconcile()?;
        self.files.refuse_pruned_paths(&mut self.context)?;
        self.require_undamaged()
    }

    fn require_undamaged(&self) -> Result<(), Failure> {
        self.files.record.damage.clone().map_or(Ok(()), Err)
    }

    pub fn send_snapshots(&mut self, options: &PushOptions) -> Result<(), Failure> {
        destination::require_separate(&self.context.store.project, self.context.remote)?;
        destination::require_recipient(self.context.settings)?;
        let give_up = Instant::now() + self.context.settings.deadline().max(RACE_PATIENCE);
        self.prepare(options)?;
        let mut races_lost = 0;
        let mut false_alarms = 0;
        loop {
            match self.offer_next() {
                Ok(NextMove::Stop) => return self.require_undamaged(),
                Ok(NextMove::OfferMore) => {}
                Ok(NextMove::LookAgain) if Instant::now() > give_up => {
                    let detail = "other pushes keep moving the branch first";
                    return Err(Failure::new(Cause::Other, detail));
                }
                Ok(NextMove::LookAgain) => {
                    let longest_pause = (races_lost * 60).min(1000);
                    std::thread::sleep(Duration::from_millis(fastrand::u64(0..=longest_pause)));
                    races_lost += 1;
                    let before = (self.files.base(), self.state.base());
                    self.reconcile()?;
                    let has_moved = before != (self.files.base(), self.state.base());
                    false_alarms = if has_moved { 0 } else { false_alarms + 1 };
                    if false_alarms == MOST_FALSE_ALARMS {
                        return Err(Failure::new(Cause::Other, NOT_A_RACE));
                    }
                }
                Err(failure) => self.go_round_damage(failure)?,
            }
        }
    }

    fn forget_lost_base(&mut self) {
        let is_held = |id: Id| id.is_empty_tree() || self.context.objects.has(id);
        let base = self.files.base().into_iter().chain(self.state.base());
        if !base.flatten().all(is_held) {
            self.files.forget_base();
            self.state.forget_base();
        }
    }

    fn prepare(&mut self, options: &PushOptions) -> Result<(), Failure> {
        self.forget_lost_base();
        let is_state_awaited =
            matches!(options.pusher, Pusher::Hook(_)) && options.history == LargeHistory::Upload;
        if options.check || is_state_awaited || !self.state.record.was_just_refused() {
            self.state.record.refusal = None;
        }
        if options.check || self.files.record.tip.is_none() || self.state.lacks_chain() {
            self.reconcile()?;
        }
        self.start_runs(options.afresh)?;
        if options.all {
            self.files.record.sent.through = 0;
            self.state.record.sent.through = 0;
            self.state.record.history_through = 0;
        }
        Ok(())
    }

    fn start_runs(&mut self, afresh: Option<Afresh>) -> anyhow::Result<()> {
        let context = &self.context;
        let Some(extent) = afresh else {
            self.files.renew_run(context)?;
            return self.state.renew_run(context);
        };
        let snapshots = context.snapshots_after(0)?.snapshots;
        let newest = snapshots.iter().rfind(|snapshot| !snapshot.is_imported());
        let newest = newest.context("there is no snapshot on this machine to start afresh from")?;
        self.state.start_afresh(context, extent, newest.seq)?;
        self.files.start_afresh(context, newest.seq);
        Ok(())
    }

    /// Looks at the remote, and brings the records in line with what is there.
    fn reconcile(&mut self) -> Result<(), Failure> {
        let context = &self.context;
        // Fetches run under the lock that we hold, so these are left from an earlier one. If one
        // cannot be removed and is in the way, the next fetch says so.
        let _ = std::fs::remove_file(GitFile::ShallowLock.within(&context.store.dir));
        let _ = std::fs::remove_dir_all(GitFile::Ref(FETCHED_REFS).within(&context.store.dir));
        self.save()?;
        let branches = context.branches()?;
        self.contact = Contact::Made;
        readme::provide(&context.connection, &branches)?;
        if context.remote.is_sealed() && self.files.record.sealed.is_none() {
            leftovers::announce(context.store, context.remote, &branches)?;
        }
        self.files.reconcile(context, &branches)?;
        let files = &self.files.record;
        self.state.reconcile(context, files, &branches)?;
        Ok(self.save()?)
    }

    fn offer_next(&mut self) -> Result<NextMove, Failure> {
        let offer = self.build_offer()?;
        let state_update = offer.state.as_ref().and_then(|state| state.update.as_ref());
        let updates: Vec<_> = offer.files.update.iter().chain(state_update).collect();
        if updates.is_empty() {
            return Ok(self.accept(offer, 0)?);
        }
        match channel::send(&self.context, &self.files.record, &updates)? {
            PushReply::Accepted { bytes } => {
                self.contact = Contact::Made;
                self.files.record.last_push = Some(text::now());
                self.context.count_sent(bytes);
                return Ok(self.accept(offer, bytes)?);
            }
            PushReply::Moved => return Ok(NextMove::LookAgain),
            PushReply::Refused(failure) if offer.files.update.is_none() => {
                self.state.give_up(&self.context, failure);
            }
            PushReply::Refused(_) if state_update.is_some() => self.retreat.send_branches_apart(),
            PushReply::Refused(failure) => {
                let context = &mut self.context;
                let record = &mut self.files.record;
                let retreat = &mut self.retreat;
                retreat.give_way(context, record, &offer.files, failure)?;
            }
        }
        Ok(NextMove::OfferMore)
    }

    fn build_offer(&mut self) -> anyhow::Result<Offer> {
        let writer = self.context.store.writer();
        let files = self.files.next_batch(&mut self.context, &writer)?;
        let mut state = None;
        if self.state.can_send() && !self.retreat.defers_state(&files) {
            let context = &self.context;
            let record = &self.files.record;
            state = Some(self.state.next_batch(context, record, &writer, &files)?);
        }
        writer.finish()?;
        Ok(Offer { files, state })
    }

    fn accept(&mut self, offer: Offer, bytes: u64) -> anyhow::Result<NextMove> {
        let context = &self.context;
        let is_last = offer.files.is_last && !self.retreat.defers_state(&offer.files);
        self.retreat.confirm(context.store)?;
        self.files.accept(context, offer.files, bytes)?;
        if let Some(batch) = offer.state {
            self.state.accept(context, &self.files.record, batch)?;
        }
        self.save()?;
        if is_last {
            Ok(NextMove::Stop)
        } else {
            Ok(NextMove::OfferMore)
        }
    }

    /// Returns the failure, unless older snapshots turn out to be damaged. Those are then left out.
    fn go_round_damage(&mut self, failure: Failure) -> Result<(), Failure> {
        if failure.cause != Cause::Local {
            return Err(failure);
        }
        let mut done_through = self.files.record.sent.through;
        if self.state.can_send() {
            let state = &self.state.record;
            done_through = done_through.min(state.sent.through.min(state.history_through));
        }
        // If the search fails too, the first failure is the one to report.
        match self.context.find_damage(done_through) {
            Ok(true) => Ok(()),
            Ok(false) | Err(_) => Err(failure),
        }
    }

    pub fn record_outcome(&mut self, outcome: &Result<(), Failure>) -> anyhow::Result<()> {
        let context = &self.context;
        match outcome {
            Ok(()) if self.files.record.failure.is_none() => return Ok(()),
            Ok(()) => self.files.record.failure = None,
            Err(failure) => {
                let remote = context.remote;
                let line = format!("push to {remote} failed: {failure}");
                context.store.log(&line);
                // The snapshots that were skipped to please the host wait again, since it refused
                // the push all the same.
                if failure.cause == Cause::Refused {
                    self.files = FilesBranch::open(context)?;
                }
                self.files.record.failure = Some((text::now(), failure.clone()));
            }
        }
        self.save()
    }

    /// Uploads the git history that was too large to go along with the state.
    pub fn send_history(&mut self) -> Result<Backlog, Failure> {
        if self.state.record.owes_history() {
            self.contact = Contact::Made;
        }
        let outcome = self.upload();
        let context = &self.context;
        self.state.record.failure = None;
        match &outcome {
            Ok(UploadEnd::Complete | UploadEnd::BranchMoved) => {}
            Ok(UploadEnd::Refused(failure)) => self.state.give_up(context, failure.clone()),
            Err(failure) => {
                let remote = context.remote;
                let line = format!("upload of git history to {remote} failed: {failure}");
                context.store.log(&line);
                self.state.record.failure = Some((text::now(), failure.clone()));
            }
        }
        self.state.save(context)?;
        if matches!(outcome?, UploadEnd::BranchMoved) {
            return Ok(Backlog::Remaining);
        }
        // Pushes of the files may have gone ahead meanwhile, without their state.
        let files = FilesRecord::read(context.store, context.remote)?;
        if self.state.can_send() && files.sent.through > self.state.record.sent.through {
            return Ok(Backlog::Remaining);
        }
        Ok(Backlog::Empty(self.contact))
    }

    fn upload(&mut self) -> Result<UploadEnd, Failure> {
        loop {
            let upload = HistoryUpload {
                context: &self.context,
                files: &mut self.files.record,
                state: &mut self.state.record,
            };
            match upload.run() {
                Ok(end) => return Ok(end),
                Err(failure) => self.go_round_damage(failure)?,
            }
        }
    }

    fn save(&self) -> anyhow::Result<()> {
        self.files.save(&self.context)?;
        self.state.save(&self.context)
    }
}
