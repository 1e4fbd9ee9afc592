//! Keeps the record of the files branch in line with what the remote holds.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::batch::FilesBatch;
use super::claim::{claim_branch, name_used_before};
use super::pruned::{PruneRemains, remains_of};
use crate::git::transfer::{Branches, Failure};
use crate::publish::context::{Descent, FetchedTip, PushContext};
use crate::publish::identity::{self, PublishedIdentity};
use crate::publish::message::{self, SNAPSHOT_ID};
use crate::publish::names::{self, Cargo};
use crate::publish::read::TreeGauge;
use crate::publish::record::{FilesRecord, SentSnapshots};
use crate::publish::runs::RunMeter;
use crate::store::{Id, PathList, Writer};
use crate::text;

/// How many commits to fetch, try after try, in search of our last one.
const SEARCH_DEPTHS: [u32; 4] = [2, 32, 512, 8192];

pub struct FilesBranch {
    pub record: FilesRecord,
}

impl FilesBranch {
    pub fn open(context: &PushContext) -> Result<Self> {
        let mut record = FilesRecord::read(context.store, context.remote)?;
        // What is pruned stays so on any remote, and whatever becomes of the record.
        let listed = context.withheld.listed.iter();
        let pruned = listed.filter(|(_, list)| **list == PathList::Pruned);
        record
            .pruned
            .extend(pruned.map(|(path, _)| text::digest(path)));
        if let Some(lineage) = context.store.lineage()? {
            record.pruned.extend(&lineage.pruned - &record.allowed);
        }
        Ok(Self { record })
    }

    pub fn save(&self, context: &PushContext) -> Result<()> {
        self.record.save(context.store, context.remote)
    }

    /// The objects that the next commit builds on.
    pub fn base(&self) -> [Option<Id>; 3] {
        [self.record.tip, self.record.seen, self.record.tree]
    }

    pub fn forget_base(&mut self) {
        self.record.tip = None;
        self.record.seen = None;
        self.record.tree = None;
    }

    pub fn next_batch(&self, context: &mut PushContext, writer: &Writer) -> Result<FilesBatch> {
        self.refuse_pruned_paths(context)?;
        FilesBatch::build(context, &self.record, writer)
    }

    /// Makes the paths that another machine has pruned local-only here too. The remote has only
    /// their digests, so each is recognised when the last pushed snapshot, or a later one, shares it.
    pub fn refuse_pruned_paths(&self, context: &mut PushContext) -> Result<()> {
        if self.record.pruned.is_empty() {
            return Ok(());
        }
        let check = context.privacy(&self.record);
        let mut pruned = BTreeSet::new();
        let mut previous = self.record.published_tree();
        let before_last = self.record.sent.through.saturating_sub(1);
        for snapshot in context.snapshots_after(before_last)?.snapshots {
            if !snapshot.is_imported() {
                let shared = snapshot.parts(&context.objects)?.shared;
                pruned.extend(check.pruned_between(previous, shared)?);
                previous = shared;
            }
        }
        // The first release lists what it prunes among the refused paths.
        let listed = &mut context.withheld.listed;
        let is_pruned = |path: &&BString| self.record.pruned.contains(&text::digest(path));
        pruned.extend(listed.keys().filter(is_pruned).cloned());
        PathList::Pruned.add(context.store, pruned.iter().cloned())?;
        listed.extend(pruned.into_iter().map(|path| (path, PathList::Pruned)));
        Ok(())
    }

    /// Under `encrypt_all`, starts a new run if the present one is spent and a snapshot is waiting.
    pub fn renew_run(&mut self, context: &PushContext) -> Result<()> {
        let record = &mut self.record;
        if record.sealed.is_none() || record.sent.through >= context.store.last_number()? {
            return Ok(());
        }
        let measure = || match record.tree {
            Some(tree) => TreeGauge::new(&context.objects).weigh(tree),
            None => Ok(0),
        };
        if record.run.is_spent(text::now(), context.haste, measure)? {
            self.start_run(context, &Branches::new());
        }
        Ok(())
    }

    /// Has the snapshot `newest` sent again, as the start of a run.
    pub fn start_afresh(&mut self, context: &PushContext, newest: u64) {
        if self.record.sealed.is_some() {
            self.start_run(context, &Branches::new());
            let sent = &mut self.record.sent;
            sent.through = sent.through.min(newest - 1);
        }
    }

    /// What was sent before stays on its own branch.
    fn start_run(&mut self, context: &PushContext, branches: &Branches) {
        self.forget_base();
        let record = &mut self.record;
        record.chain = context.next_chain(&record.chain, branches);
        record.run = RunMeter::starting(text::now());
        if context.remote.is_sealed() {
            let store_id = &context.store.record.id;
            record.sealed = Some(names::sealed_branch(store_id, &record.chain, Cargo::Files));
        }
    }

    /// Records that the remote has taken the batch, in a push of `bytes` in all.
    pub fn accept(&mut self, context: &PushContext, batch: FilesBatch, bytes: u64) -> Result<()> {
        let record = &mut self.record;
        record.run.bytes += bytes.min(batch.bytes());
        if let Some(update) = batch.update {
            let identity = PublishedIdentity {
                name: record.name.clone(),
                project_id: record.project_id.clone(),
            };
            identity.fix(context.store)?;
            record.tip = Some(update.commit.id());
            record.seen = record.tip;
        }
        record.tree = batch.tree;
        for (snapshot, _) in &batch.snapshots {
            record.sent.add(snapshot.seq);
        }
        if batch.is_last {
            record.sent.through = record.sent.through.max(batch.through);
        }
        for seq in batch.damaged {
            if seq < record.sent.through {
                context.store.notify(&format!(
                    "Snapshot {seq} is damaged, so it was not pushed. \
                     Run `claude-backup verify --repair`."
                ));
            }
        }
        Ok(())
    }

    /// Brings the record in line with the `branches` that the remote has listed.
    pub fn reconcile(&mut self, context: &PushContext, branches: &Branches) -> Result<(), Failure> {
        let found = branches.get(&self.record.branch()).copied();
        let is_continued = match self.record.tip {
            None => false,
            Some(_) if found == self.record.seen => true,
            Some(ours) => match found {
                Some(found) if self.record.sealed.is_some() => {
                    self.follow_own(context, ours, found)
                }
                Some(_) => self.follow(context, ours)?,
                None => false,
            },
        };
        if !is_continued {
            self.start_anew(context, branches)?;
        }
        Ok(())
    }

    /// Nobody else writes to a sealed branch, but the answer to a push of ours may have been lost.
    fn follow_own(&mut self, context: &PushContext, ours: Id, found: Id) -> bool {
        let is_continued = context.descent(found, ours) == Descent::Descends;
        if is_continued {
            self.record.seen = Some(found);
        }
        is_continued
    }

    /// Whether the branch still grows from `ours`. Merging with one that does not would bring back
    /// what was purged from it.
    fn follow(&mut self, context: &PushContext, ours: Id) -> Result<bool, Failure> {
        for depth in SEARCH_DEPTHS {
            let Some(tip) = context.fetch_tip(&self.record.branch(), depth)? else {
                return Ok(false);
            };
            let remains = remains_of(context, &tip, ours)?;
            if remains.is_some() || message::replaces(&tip.commit, ours) {
                self.record.allowed.clear();
            }
            self.learn_pruned(&tip);
            if let Some(remains) = remains {
                self.follow_prune(&remains, tip.id);
                return Ok(true);
            }
            match context.descent(tip.id, ours) {
                Descent::Descends => {
                    self.record.seen = Some(tip.id);
                    return Ok(true);
                }
                Descent::Unrelated => break,
                Descent::Unknown => {}
            }
        }
        Ok(false)
    }

    /// Goes on from the commit that a prune has put in the place of ours.
    fn follow_prune(&mut self, remains: &PruneRemains, tip: Id) {
        let record = &mut self.record;
        // Our last commit has the files of the newest snapshot, whatever else went.
        record
            .sent
            .forget_before(remains.kept_from.min(record.sent.through));
        record.tip = Some(remains.commit);
        record.seen = Some(tip);
        record.tree = Some(remains.tree);
    }

    fn learn_pruned(&mut self, tip: &FetchedTip) {
        let digests = message::pruned_digests(&tip.commit);
        self.record.pruned.extend(&digests - &self.record.allowed);
    }

    /// Picks the branch, and builds on whatever it holds.
    fn start_anew(&mut self, context: &PushContext, branches: &Branches) -> Result<(), Failure> {
        let store = context.store;
        let identity = PublishedIdentity::of(store)?;
        let claimed = claim_branch(context, branches, &identity)?;
        if self.record.tip.is_some() {
            store.notify(&format!(
                "{} was gone or rewritten on {}. It starts again from the newest snapshot; \
                 `claude-backup push --all` sends the older ones.",
                self.record.branch(),
                context.remote
            ));
        }
        let snapshots = context.snapshots_after(0)?.snapshots;
        let is_first_ever = !identity::was_published(store)?
            && name_used_before(branches, &store.record.id).is_none();
        let first_to_send = match snapshots.iter().rfind(|snapshot| !snapshot.is_imported()) {
            Some(newest) if !is_first_ever => newest.seq,
            _ => 1,
        };
        let tip_id = claimed.tip.as_ref().map(|tip| tip.id);
        self.start_run(context, branches);
        self.record = FilesRecord {
            name: claimed.name,
            project_id: identity.project_id,
            tip: tip_id,
            seen: tip_id,
            sent: SentSnapshots::starting_at(first_to_send),
            ..std::mem::take(&mut self.record)
        };
        let Some(tip) = claimed.tip else {
            self.record.damage = None;
            return Ok(());
        };
        self.learn_pruned(&tip);

        // The tip may be our own push, whose answer never reached us. A first push also held every
        // sound snapshot before that one.
        let pushed_id = tip.commit.trailer(SNAPSHOT_ID);
        let mut ids = snapshots
            .iter()
            .map(|snapshot| snapshot.first_id.to_string());
        if let Some(last) = ids.position(|id| pushed_id == Some(&id)) {
            TreeGauge::new(&context.objects).require_within_limits(&[tip.commit.tree])?;
            self.record.tree = Some(tip.commit.tree);
            let first = if is_first_ever { 0 } else { last };
            for snapshot in &snapshots[first..=last] {
                self.record.sent.add(snapshot.seq);
            }
        }
        Ok(())
    }
}
