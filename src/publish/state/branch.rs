//! Keeps the record of the state branch in line with what the remote holds.

use anyhow::{Result, ensure};

use super::batch::StateBatch;
use crate::git::transfer::{Branches, Failure};
use crate::publish::context::{Descent, PushContext};
use crate::publish::files::FilesBatch;
use crate::publish::history::SentRegistry;
use crate::publish::read::TreeGauge;
use crate::publish::record::{FilesRecord, SentSnapshots, StateRecord};
use crate::publish::runs::{Afresh, RunMeter};
use crate::publish::{message, refusal};
use crate::store::repo_state::RepoState;
use crate::store::{Id, Lock, LockName, Writer};
use crate::text;

pub struct StateBranch {
    pub record: StateRecord,
    /// `None` while another process uploads history. The record is then only for reading.
    lock: Option<Lock>,
}

impl StateBranch {
    pub fn open(context: &PushContext) -> Result<Self> {
        let lock = context.store.try_lock(LockName::State)?;
        let record = StateRecord::read(context.store, context.remote)?;
        Ok(Self { record, lock })
    }

    /// Whether another process is uploading history to the branch.
    pub fn is_busy(&self) -> bool {
        self.lock.is_none()
    }

    pub fn can_send(&self) -> bool {
        !self.is_busy() && self.record.refusal.is_none()
    }

    pub fn save(&self, context: &PushContext) -> Result<()> {
        if self.is_busy() {
            return Ok(());
        }
        self.record.save(context.store, context.remote)
    }

    /// The objects that the next commit builds on.
    pub fn base(&self) -> [Option<Id>; 2] {
        [self.record.tip, self.record.tree]
    }

    pub fn forget_base(&mut self) {
        self.record.tip = None;
        self.record.tree = None;
    }

    pub fn next_batch(
        &mut self,
        context: &PushContext,
        files: &FilesRecord,
        writer: &Writer,
        files_batch: &FilesBatch,
    ) -> Result<StateBatch> {
        self.address_to(context.audience());
        StateBatch::build(context, files, &self.record, writer, files_batch)
    }

    /// New recipients cannot read what was sent before, so the newest snapshot is sent again whole.
    fn address_to(&mut self, audience: String) {
        let record = &mut self.record;
        if record.audience == audience {
            return;
        }
        if !record.audience.is_empty() {
            record.sent = SentSnapshots::starting_at(record.sent.through);
            record.owe_history_again();
        }
        record.tree = None;
        record.audience = audience;
    }

    /// Whether the remote has to be asked before anything can be sent.
    pub fn lacks_chain(&self) -> bool {
        self.can_send() && self.record.chain.is_empty()
    }

    /// Under `encrypt_all`, starts a new run if the present one is spent and a snapshot is waiting.
    pub fn renew_run(&mut self, context: &PushContext) -> Result<()> {
        let is_idle = self.can_send() && !self.record.owes_history();
        let record = &mut self.record;
        if !context.remote.is_sealed()
            || !is_idle
            || record.sent.through >= context.store.last_number()?
        {
            return Ok(());
        }
        let measure = || match record.tree {
            Some(tree) => TreeGauge::new(&context.objects).weigh(tree),
            None => Ok(0),
        };
        if record.run.is_spent(text::now(), context.haste, measure)? {
            self.start_run(context, Afresh::All)?;
        }
        Ok(())
    }

    /// Has the state of the snapshot `newest` sent again, as the start of a run.
    pub fn start_afresh(
        &mut self,
        context: &PushContext,
        extent: Afresh,
        newest: u64,
    ) -> Result<()> {
        ensure!(
            self.can_send(),
            "the state branch is busy or refused. Run `claude-backup push`"
        );
        self.start_run(context, extent)?;
        let sent = &mut self.record.sent;
        sent.through = sent.through.min(newest - 1);
        Ok(())
    }

    fn start_run(&mut self, context: &PushContext, extent: Afresh) -> Result<()> {
        self.record.tree = None;
        if extent == Afresh::All {
            self.forget_lost_history(context, &|_| true)?;
            self.record.owe_history_again();
            self.record.restarts_history = true;
        }
        if context.remote.is_sealed() {
            self.record.tip = None;
            self.record.chain = context.next_chain(&self.record.chain, &Branches::new());
            self.record.run = RunMeter::starting(text::now());
        }
        Ok(())
    }

    /// Records that the remote has taken the batch.
    pub fn accept(
        &mut self,
        context: &PushContext,
        files: &FilesRecord,
        batch: StateBatch,
    ) -> Result<()> {
        self.record = batch.record;
        for owed in &batch.history {
            SentRegistry::register(
                context,
                context.state_branch(files, &self.record),
                &owed.label,
                owed.ids(),
            )?;
        }
        Ok(())
    }

    /// Records that the remote will not have the branch. The files go on without it.
    pub fn give_up(&mut self, context: &PushContext, failure: Failure) {
        if self.record.refusals == 0 {
            context.store.notify(&refusal::state_refused(&failure));
        }
        self.record.refusals += 1;
        self.record.refusal = Some((text::now(), failure));
    }

    /// Brings the record in line with the `branches` that the remote has listed.
    pub fn reconcile(
        &mut self,
        context: &PushContext,
        files: &FilesRecord,
        branches: &Branches,
    ) -> Result<(), Failure> {
        if self.is_busy() {
            return Ok(());
        }
        let name = context.state_branch(files, &self.record);
        let is_continued = self.follow(context, &name, branches.get(&name).copied())?;
        // A sealed run that starts anew has all of the history itself.
        let is_replaced = |branch: &String| *branch == name || context.remote.is_sealed();
        let is_lost = |branch: &String| {
            !branches.contains_key(branch) || (is_replaced(branch) && !is_continued)
        };
        let has_lost_history = self.forget_lost_history(context, &is_lost)?;
        if !is_continued {
            self.start_anew(files, context.next_chain(&self.record.chain, branches));
        } else if has_lost_history {
            self.record.owe_history_again();
        }
        Ok(())
    }

    /// Takes the remote's tip as ours, and returns whether it still holds all that we sent.
    fn follow(
        &mut self,
        context: &PushContext,
        name: &str,
        found: Option<Id>,
    ) -> Result<bool, Failure> {
        let ours = self.record.tip;
        let Some(found) = found else {
            self.record.tip = None;
            return Ok(false);
        };
        if ours.is_some_and(|ours| context.descent(found, ours) == Descent::Descends) {
            self.record.tip = Some(found);
            return Ok(true);
        }
        if context.remote.is_sealed() {
            self.record.tip = None;
            return Ok(false);
        }
        let tip = context.fetch_tip(name, 1)?;
        self.record.tip = tip.as_ref().map(|tip| tip.id);
        Ok(match (tip, ours) {
            (Some(tip), Some(ours)) => message::replaces(&tip.commit, ours),
            _ => false,
        })
    }

    /// Forgets what was sent on a branch that no longer has it. Returns whether the newest
    /// snapshot's history has to be sent again.
    fn forget_lost_history(
        &self,
        context: &PushContext,
        is_lost: &dyn Fn(&String) -> bool,
    ) -> Result<bool> {
        let objects = &context.objects;
        let Some(latest) = context.store.latest_readable(objects)? else {
            return Ok(false);
        };
        let mut has_lost = false;
        for state in RepoState::read_all(objects, latest.parts(objects)?.git)? {
            let registry = SentRegistry::of_repository(context, &state)?;
            let holders = &registry.holders.branches;
            if holders.iter().any(is_lost) {
                registry.forget()?;
                has_lost = true;
            }
            // Another worktree may have noticed the loss first.
            let should_be_sent = !state.roots().is_empty()
                && !self.record.withheld.contains_key(&state.about.history)
                && self.record.upload.is_none();
            if holders.is_empty() && should_be_sent {
                has_lost = true;
            }
        }
        Ok(has_lost)
    }

    /// Starts with the last snapshot whose files were offered, if the remote has those.
    fn start_anew(&mut self, files: &FilesRecord, chain: String) {
        let mut first = files.sent.through;
        if !files.sent.contains(first) {
            first += 1;
        }
        let sent = SentSnapshots::starting_at(first);
        self.record = StateRecord {
            chain,
            run: RunMeter::starting(text::now()),
            tip: self.record.tip,
            history_through: sent.through,
            sent,
            refusal: self.record.refusal.take(),
            refusals: self.record.refusals,
            ..StateRecord::default()
        };
    }
}
