//! Keeps the record of the files branch in line with what the remote holds.

use std::collections::BTreeSet;

use anyhow::Result;

use super::batch::FilesBatch;
use super::claim::{claim_branch, name_used_before};
use super::pruned::{PruneRemains, remains_of};
use crate::git::transfer::{Branches, Failure};
use crate::publish::context::{Descent, FetchedTip, PushContext};
use crate::publish::identity::{self, PublishedIdentity};
use crate::publish::message::{self, SNAPSHOT_ID};
use crate::publish::names;
use crate::publish::read::TreeGauge;
use crate::publish::record::{FilesRecord, SentSnapshots};
use crate::store::{Id, Writer};

/// How many commits to fetch, try after try, in search of our last one.
const SEARCH_DEPTHS: [u32; 4] = [2, 32, 512, 8192];

pub struct FilesBranch {
    pub record: FilesRecord,
}

impl FilesBranch {
    pub fn open(context: &PushContext) -> Result<Self> {
        let record = FilesRecord::read(context.store, context.remote)?;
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
        if !pruned.is_subset(&context.withheld.refused) {
            context.store.refuse(pruned.iter().cloned())?;
            context.withheld.refused.extend(pruned);
        }
        Ok(())
    }

    /// Records that the remote has taken the batch.
    pub fn accept(&mut self, context: &PushContext, batch: FilesBatch) -> Result<()> {
        let record = &mut self.record;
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
        let found = branches.get(&self.name()).copied();
        let is_continued = match self.record.tip {
            None => false,
            Some(_) if found == self.record.seen => true,
            Some(ours) => found.is_some() && self.follow(context, ours)?,
        };
        if !is_continued {
            self.start_anew(context, branches)?;
        }
        Ok(())
    }

    fn name(&self) -> String {
        names::files_branch(&self.record.name)
    }

    /// Whether the branch still grows from `ours`. Merging with one that does not would bring back
    /// what was purged from it.
    fn follow(&mut self, context: &PushContext, ours: Id) -> Result<bool, Failure> {
        for depth in SEARCH_DEPTHS {
            let Some(tip) = context.fetch_tip(&self.name(), depth)? else {
                return Ok(false);
            };
            self.learn_pruned(&tip);
            if let Some(remains) = remains_of(context, &tip, ours)? {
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
        self.record.pruned.extend(digests);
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
                names::files_branch(&claimed.name),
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
        self.record = FilesRecord {
            name: claimed.name,
            project_id: identity.project_id,
            chain: names::random_name(),
            tip: tip_id,
            seen: tip_id,
            tree: None,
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
        let mut ids = snapshots.iter().map(|snapshot| snapshot.id.to_string());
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
