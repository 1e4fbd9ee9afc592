//! The commits for the state branch that go with one batch of files.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::git::transfer::PushLoad;
use crate::publish::context::PushContext;
use crate::publish::files::FilesBatch;
use crate::publish::history::{HistorySearch, OwedHistory, SearchLimit, SentRegistry};
use crate::publish::manifest::StateManifest;
use crate::publish::message::{self, StateTrailers};
use crate::publish::outgoing::{BranchUpdate, CommitHeader, OutgoingCommit};
use crate::publish::packs::{Packer, StateFile};
use crate::publish::read::TreeGauge;
use crate::publish::record::{FilesRecord, StateRecord};
use crate::publish::runs::{Afresh, RunMeter};
use crate::store::repo_state::RepoState;
use crate::store::{Id, Snapshot, Writer};
use crate::text;

pub struct StateBatch {
    /// `None` if the branch already has these snapshots' state.
    pub update: Option<BranchUpdate>,
    /// The record as it is once this is accepted.
    pub record: StateRecord,
    /// The git objects that go along.
    pub history: Vec<OwedHistory>,
}

impl StateBatch {
    pub fn build(
        context: &PushContext,
        files: &FilesRecord,
        state: &StateRecord,
        writer: &Writer,
        files_batch: &FilesBatch,
    ) -> Result<Self> {
        let mut builder = StateBuilder {
            context,
            files,
            writer,
            packer: Packer::new(&context.privacy(files), writer),
            record: state.clone(),
            uncommitted: Vec::new(),
            tip: None,
        };
        let newest = files.sent.through.max(files_batch.newest.unwrap_or(0));
        let waiting = builder.waiting(files_batch, newest)?;
        let mut through = waiting.last().map_or(0, |(snapshot, _)| snapshot.seq);
        if files_batch.is_last {
            through = through.max(newest);
        }
        let history = builder.add_history(&waiting, through)?;
        for (snapshot, files_tree) in &waiting {
            builder.add_snapshot(snapshot, *files_tree)?;
        }
        if !builder.uncommitted.is_empty() {
            builder.commit(text::now(), context.messages(files).for_part("git history"))?;
        }
        let mut record = builder.record;
        record.sent.through = record.sent.through.max(through);
        if builder.tip.is_some() {
            record.refusals = 0;
        }
        let update = builder.tip.map(|commit| BranchUpdate {
            branch: context.state_branch(files, state),
            commit,
            expected: state.tip,
            load: PushLoad::Ordinary,
        });
        Ok(Self {
            update,
            record,
            history,
        })
    }
}

struct StateBuilder<'a> {
    context: &'a PushContext<'a>,
    files: &'a FilesRecord,
    writer: &'a Writer,
    packer: Packer<'a>,
    record: StateRecord,
    /// What the next commit will hold.
    uncommitted: Vec<StateFile>,
    /// The last commit of this batch.
    tip: Option<OutgoingCommit>,
}

impl StateBuilder<'_> {
    /// The snapshots whose files are published, or about to be, and whose state is not. Each comes
    /// with its published tree. The newest always takes part, so that the branch ends with it.
    fn waiting(&self, files_batch: &FilesBatch, newest: u64) -> Result<Vec<(Snapshot, Id)>> {
        let sent = &self.record.sent;
        let snapshots = self.context.snapshots_after(sent.through)?.snapshots;
        let late_copies = self.context.store.late_copies()?;
        let mut waiting = Vec::new();
        for snapshot in &snapshots {
            if sent.contains(snapshot.seq) && snapshot.seq != newest {
                continue;
            }
            let mut in_batch = files_batch.snapshots.iter();
            if let Some(found) = in_batch.find(|(other, _)| other.seq == snapshot.seq) {
                waiting.push(found.clone());
            } else if self.files.sent.contains(snapshot.seq) && !snapshot.is_imported() {
                let latest = snapshots.last().context("there is no snapshot")?;
                let check = self.context.privacy(self.files);
                let tree = check.files(
                    self.writer,
                    snapshot,
                    latest,
                    self.files.published_tree(),
                    &late_copies,
                )?;
                waiting.push((snapshot.clone(), tree.id()));
            }
        }
        Ok(waiting)
    }

    fn add_history(
        &mut self,
        waiting: &[(Snapshot, Id)],
        through: u64,
    ) -> Result<Vec<OwedHistory>> {
        let files = self.files;
        let search = HistorySearch {
            context: self.context,
            files,
            limit: SearchLimit::Few,
        };
        let is_published = |seq| {
            files.sent.contains(seq) || waiting.iter().any(|(snapshot, _)| snapshot.seq == seq)
        };
        let history = search.run(&mut self.record, through, &is_published)?;
        for owed in &history {
            self.uncommitted.extend(owed.pack(&self.packer, files)?);
        }
        let bytes = self.packer.take_packed_bytes();
        if self.context.remote.is_sealed() {
            self.record.run.history_bytes += bytes;
        }
        Ok(history)
    }

    /// A snapshot with the same state and files as the last one needs no commit.
    fn add_snapshot(&mut self, snapshot: &Snapshot, files_tree: Id) -> Result<()> {
        let check = self.context.privacy(self.files);
        let tree = check.state(self.writer, snapshot)?;
        let stale = message::join_stale(&check.stale_paths(snapshot, files_tree)?);
        self.record.sent.add(snapshot.seq);
        let is_same = self.record.tree == Some(tree.id())
            && self.record.files == Some(files_tree)
            && self.record.stale == stale;
        if is_same {
            return Ok(());
        }
        let afresh = self.start_run_if_due(snapshot)?;
        if self.record.tree != Some(tree.id()) {
            let chunks = self.packer.state(self.record.tree, tree)?;
            self.uncommitted.extend(chunks);
            self.record.run.bytes += self.packer.take_packed_bytes();
        }
        let manifest = self.manifest(snapshot, tree.id())?;
        self.uncommitted.push(self.packer.manifest(&manifest)?);
        let trailers = StateTrailers {
            chain: &self.record.chain,
            files: files_tree,
            stale: &stale,
            afresh,
        };
        let messages = self.context.messages(self.files);
        let message = messages.for_state(check.state_subject(snapshot), snapshot, &trailers);
        self.commit(snapshot.time, message)?;
        self.record.tree = Some(tree.id());
        self.record.files = Some(files_tree);
        self.record.stale = stale;
        Ok(())
    }

    /// Returns what the snapshot's commit sends whole. A sealed run is a branch, and starts with a push.
    fn start_run_if_due(&mut self, snapshot: &Snapshot) -> Result<Option<Afresh>> {
        let context = self.context;
        let record = &mut self.record;
        if let Some(previous) = record.tree {
            let measure = || TreeGauge::new(&context.objects).weigh(previous);
            let run = &mut record.run;
            if context.remote.is_sealed() || !run.is_spent(snapshot.time, context.haste, measure)? {
                return Ok(None);
            }
            record.tree = None;
        }
        if !context.remote.is_sealed() {
            record.run = RunMeter::starting(snapshot.time);
        }
        if std::mem::take(&mut record.restarts_history) {
            return Ok(Some(Afresh::All));
        }
        Ok(Some(Afresh::State))
    }

    fn manifest(&self, snapshot: &Snapshot, state: Id) -> Result<StateManifest> {
        let objects = &self.context.objects;
        let parts = snapshot.parts(objects)?;
        let notes = parts.read_notes(objects)?;
        let omitted = notes.iter().filter(|note| note.omitted).count();
        let mut other_branches = BTreeSet::new();
        for repository in RepoState::read_all(objects, parts.git)? {
            let registry = SentRegistry::of_repository(self.context, &repository)?;
            other_branches.extend(registry.holders.branches);
        }
        other_branches.remove(&self.context.state_branch(self.files, &self.record));
        Ok(StateManifest {
            state,
            local_only: (notes.len() - omitted) as u64,
            omitted: omitted as u64,
            other_branches,
        })
    }

    fn commit(&mut self, time: i64, message: String) -> Result<()> {
        let header = CommitHeader {
            parents: Vec::from_iter(self.record.tip),
            time,
            message,
        };
        let commit = OutgoingCommit::of_state(self.writer, &self.uncommitted, header)?;
        self.uncommitted.clear();
        self.record.tip = Some(commit.id());
        self.tip = Some(commit);
        Ok(())
    }
}
