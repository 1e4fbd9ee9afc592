//! Writes a fetched branch anew, without what is pruned.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use bstr::BString;

use super::age::AgeVerdicts;
use super::request::{PruneCounts, PruneRequest};
use crate::git::transfer::PushLoad;
use crate::publish::message::{
    self, FILES_TREE, KEPT_FROM, PRUNED_BEFORE, REPLACES, WITHHELD, set_trailer,
};
use crate::publish::outgoing::{BranchUpdate, CommitHeader, OutgoingCommit};
use crate::publish::packs::StateFile;
use crate::publish::privacy;
use crate::publish::read::{TreeGauge, ancestry, state_commits};
use crate::store::{Commit, Id, Objects, Writer};
use crate::text;

/// The packs that a state branch loses, by the names of their folders.
pub struct DroppedPacks<'a> {
    /// Those that may hold a pruned path. The branch's writer has to send again what was in them.
    pub holding: &'a BTreeSet<String>,
    /// Those that no snapshot which stays needs.
    pub spent: BTreeSet<String>,
}

/// Files branches go through it first, since state commits name their trees.
pub struct BranchRewriter<'a> {
    objects: &'a Objects,
    writer: &'a Writer,
    cutoff: Option<i64>,
    paths: &'a [BString],
    /// Each files tree as a trailer names it, and what it becomes.
    new_trees: HashMap<String, Id>,
    counts: &'a mut PruneCounts,
}

impl<'a> BranchRewriter<'a> {
    pub fn new(
        objects: &'a Objects,
        writer: &'a Writer,
        request: &'a PruneRequest,
        counts: &'a mut PruneCounts,
    ) -> Self {
        Self {
            objects,
            writer,
            cutoff: request.cutoff,
            paths: request.paths,
            new_trees: HashMap::new(),
            counts,
        }
    }

    /// `None` if nothing changes. The newest commit always stays.
    pub fn files_branch(
        &mut self,
        branch: &str,
        tip: Id,
        ages: &AgeVerdicts,
    ) -> Result<Option<BranchUpdate>> {
        let mut gauge = TreeGauge::new(self.objects);
        let mut prune_tree = privacy::pruned_trees(self.objects, self.writer, self.paths);
        // The commits that take each one's place as a parent.
        let mut stand_ins: HashMap<Id, Vec<Id>> = HashMap::new();
        let mut new_tip = None;
        for (id, mut commit) in ancestry(self.objects, tip)? {
            let parents = new_parents(&commit, &stand_ins);
            if ages.drops(id, &commit) && id != tip {
                self.counts.commits_dropped += 1;
                stand_ins.insert(id, parents);
                continue;
            }
            gauge.require_within_limits(&[commit.tree])?;
            let tree = prune_tree(commit.tree)?;
            self.new_trees.insert(commit.tree.to_string(), tree.id());
            self.counts.commits_kept += 1;
            if tree.id() != commit.tree {
                self.counts.commits_changed += 1;
            }
            let is_unchanged = tree.id() == commit.tree && parents == commit.parents;
            let has_news = id == tip
                && (ages.drops_a_snapshot()
                    || self.all_pruned(&commit) != message::pruned_digests(&commit));
            if is_unchanged && !has_news {
                stand_ins.insert(id, vec![id]);
                continue;
            }
            if id == tip {
                self.describe_prune(&mut commit, tip, ages);
            }
            let new = OutgoingCommit::of_tree(self.writer, tree, header(&commit, parents))?;
            stand_ins.insert(id, vec![new.id()]);
            if id == tip {
                new_tip = Some(new);
            }
        }
        Ok(update(branch, tip, new_tip))
    }

    /// The digests of the paths that this prune and the earlier ones have removed.
    fn all_pruned(&self, tip: &Commit) -> BTreeSet<String> {
        let mut digests = message::pruned_digests(tip);
        digests.extend(self.paths.iter().map(text::digest));
        digests
    }

    /// Adds the trailers from which every machine learns what was pruned.
    fn describe_prune(&self, commit: &mut Commit, old_tip: Id, ages: &AgeVerdicts) {
        let pruned = self.all_pruned(commit);
        if !pruned.is_empty() {
            set_trailer(commit, WITHHELD, Some(&message::join_digests(&pruned)));
        }
        set_trailer(commit, REPLACES, Some(&old_tip.to_string()));
        let kept_from = message::join_kept_from(old_tip, &ages.kept_from);
        set_trailer(commit, KEPT_FROM, Some(&kept_from));
        let cutoff = self.cutoff.map(|time| time.to_string());
        set_trailer(commit, PRUNED_BEFORE, cutoff.as_deref());
    }

    /// Packs build on each other, so those of a dropped commit move to the first one that stays,
    /// unless they are spent.
    pub fn state_branch(
        &mut self,
        branch: &str,
        tip: Id,
        ages: &AgeVerdicts,
        packs: &DroppedPacks,
    ) -> Result<Option<BranchUpdate>> {
        self.counts.packs_freed += packs.spent.len();
        let commits = state_commits(self.objects, tip)?;
        let is_snapshot = |(_, commit): &(Id, Commit)| commit.trailer(FILES_TREE).is_some();
        let newest_snapshot = commits.iter().rposition(is_snapshot).unwrap_or(0);
        let mut new_tip: Option<OutgoingCommit> = None;
        let mut carried = Vec::new();
        let mut has_lost_packs = false;
        for (at, (id, mut commit)) in commits.into_iter().enumerate() {
            let (mut files, has_lost_some) = self.kept_files(&commit, packs)?;
            has_lost_packs |= has_lost_some;
            if ages.drops(id, &commit) && at < newest_snapshot {
                carried.extend(files.into_iter().filter(StateFile::is_chunk));
                continue;
            }
            files.append(&mut carried);
            files.sort_by(|a, b| a.entry().name.cmp(&b.entry().name));
            files.dedup_by(|a, b| a.entry().name == b.entry().name);
            let old_tree = commit.trailer(FILES_TREE);
            if let Some(new_tree) = old_tree.and_then(|old| self.new_trees.get(old)) {
                set_trailer(&mut commit, FILES_TREE, Some(&new_tree.to_string()));
            }
            let parents = Vec::from_iter(new_tip.map(OutgoingCommit::id));
            let write = |commit: &Commit| {
                OutgoingCommit::of_state(self.writer, &files, header(commit, parents.clone()))
            };
            let mut new = write(&commit)?;
            if id == tip && new.id() != tip {
                // The trailer tells the branch's writer that all it has sent is still there.
                if has_lost_packs {
                    set_trailer(&mut commit, REPLACES, None);
                } else {
                    set_trailer(&mut commit, REPLACES, Some(&tip.to_string()));
                }
                new = write(&commit)?;
            }
            new_tip = Some(new);
        }
        Ok(update(branch, tip, new_tip))
    }

    /// Also returns whether any was dropped that the writer still counts on.
    fn kept_files(&self, commit: &Commit, packs: &DroppedPacks) -> Result<(Vec<StateFile>, bool)> {
        let mut entries = self.objects.files(commit.tree)?;
        entries.retain(|entry| StateFile::kept(entry.clone(), &packs.spent).is_some());
        let needed = entries.len();
        let kept = entries
            .into_iter()
            .filter_map(|entry| StateFile::kept(entry, packs.holding));
        let kept = Vec::from_iter(kept);
        let has_lost_some = kept.len() < needed;
        Ok((kept, has_lost_some))
    }
}

fn new_parents(commit: &Commit, stand_ins: &HashMap<Id, Vec<Id>>) -> Vec<Id> {
    let mut seen = HashSet::new();
    let all = commit.parents.iter().flat_map(|parent| &stand_ins[parent]);
    all.copied().filter(|parent| seen.insert(*parent)).collect()
}

fn header(commit: &Commit, parents: Vec<Id>) -> CommitHeader {
    CommitHeader {
        parents,
        time: commit.time,
        message: commit.message.clone(),
    }
}

fn update(branch: &str, old_tip: Id, new_tip: Option<OutgoingCommit>) -> Option<BranchUpdate> {
    let commit = new_tip.filter(|new| new.id() != old_tip)?;
    Some(BranchUpdate {
        branch: branch.into(),
        commit,
        expected: Some(old_tip),
        load: PushLoad::Ordinary,
    })
}
