//! Turns waiting snapshots into commits for `backup/<project>`, one push's worth at a time.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Publisher, files_branch, message};
use crate::git::transfer::Update;
use crate::store::{Commit, Entry, HASH, Id, Reason, Snapshot, TreeFilter, Writer};
use crate::text::MB;

/// Counted before compression. GitHub takes 2 GB in one push.
const BATCH_BYTES: u64 = 512 * MB;
const BATCH_COMMITS: usize = 500;

#[derive(Default)]
pub struct Batch {
    /// `None` if the branch already has these snapshots' files.
    pub update: Option<Update>,
    /// Those that it completes, each with the tree that is published for it.
    pub snapshots: Vec<(Snapshot, Id)>,
    tree: Option<Id>,
    /// What it adds or changes, with sizes.
    pub files: Vec<(Entry, u64)>,
    pub bytes: u64,
    pub is_last: bool,
    /// The newest of all that are waiting.
    pub newest: u64,
    through: u64,
}

impl Publisher<'_> {
    pub(super) fn batch_limit(&self) -> u64 {
        self.files.batch_limit.unwrap_or(BATCH_BYTES)
    }

    /// The snapshot's shared files, less what has been withheld since it was taken.
    pub(super) fn published_tree(&self, writer: &Writer, snapshot: &Snapshot) -> Result<Id> {
        let shared = snapshot.parts(&self.objects)?.shared;
        let ignored = self.ignored_since(snapshot)?;
        if snapshot.was_taken_under(&self.withheld.digest())
            && !shared.is_empty_tree()
            && ignored.is_empty()
        {
            return Ok(shared);
        }
        let is_dropped = |path: &[u8], is_dir| {
            ignored.contains(path.as_bstr())
                || self.withheld.names(path, is_dir)
                || self.settings.exclude.matches(path, is_dir)
        };
        let tree = TreeFilter::new(&self.objects, writer, is_dropped).apply(shared)?;
        if tree != shared {
            writer.finish()?;
        }
        Ok(tree)
    }

    /// The snapshot's shared paths that have been ignored since, while it waited.
    fn ignored_since(&self, snapshot: &Snapshot) -> Result<HashSet<BString>> {
        use Reason::{
            Filtered, Ignored, LargeIgnoredFile, LargeIgnoredFolder, Rebuildable, WasIgnored,
        };
        let Some(newest) = self
            .store
            .lax_latest(&self.objects)?
            .filter(|newest| newest.seq > snapshot.seq)
        else {
            return Ok(HashSet::new());
        };
        let (then, now) = (snapshot.parts(&self.objects)?, newest.parts(&self.objects)?);
        if then.notes == now.notes {
            return Ok(HashSet::new());
        }
        let known: HashSet<BString> = then
            .read_notes(&self.objects)?
            .into_iter()
            .map(|note| note.path)
            .collect();
        let has = |tree, path: &BString| {
            self.objects
                .lookup(tree, path)
                .is_ok_and(|entry| entry.is_some())
        };
        let mut notes = now.read_notes(&self.objects)?;
        notes.retain(|note| {
            matches!(
                note.reason,
                Ignored
                    | WasIgnored
                    | Filtered
                    | LargeIgnoredFile
                    | LargeIgnoredFolder
                    | Rebuildable
            )
        });
        Ok(notes
            .into_iter()
            .map(|note| note.path)
            .filter(|path| {
                !known.contains(path) && has(then.shared, path) && !has(now.shared, path)
            })
            .collect())
    }

    pub(super) fn next_batch(&mut self, writer: &Writer) -> Result<Batch> {
        loop {
            let batch = self.build_batch(writer)?;
            let pruned: HashSet<BString> = batch
                .files
                .iter()
                .filter_map(|(file, _)| self.pruned_prefix(&file.name))
                .collect();
            if pruned
                .iter()
                .all(|path| self.withheld.refused.contains(path))
            {
                return Ok(batch);
            }
            self.store.refuse(pruned.iter().cloned())?;
            self.withheld.refused.extend(pruned);
        }
    }

    fn build_batch(&self, writer: &Writer) -> Result<Batch> {
        let mut waiting = self
            .store
            .lax_snapshots_after(&self.objects, self.files.sent.through)?;
        let through = waiting.last().map_or(0, |snapshot| snapshot.seq);
        waiting.retain(|snapshot| !snapshot.is_imported());
        let newest = waiting.last().map_or(0, |snapshot| snapshot.seq);
        // The newest always takes part, so that the branch ends with it after older ones are caught up on.
        waiting
            .retain(|snapshot| snapshot.seq == newest || !self.files.sent.contains(snapshot.seq));

        let mut batch = Batch {
            tree: self.files.tree,
            is_last: true,
            newest,
            through,
            ..Batch::default()
        };
        let mut commits = Vec::new();
        for snapshot in waiting {
            let tree = self.published_tree(writer, &snapshot)?;
            if batch.tree != Some(tree) {
                let mut files = self.changes(batch.tree, tree)?;
                let room = self.batch_limit().saturating_sub(batch.bytes);
                let mut total = 0;
                let fitting = files
                    .iter()
                    .take_while(|(_, size)| {
                        total += size;
                        total <= room
                    })
                    .count();
                if (fitting < files.len() && !commits.is_empty()) || commits.len() == BATCH_COMMITS
                {
                    batch.is_last = false;
                    break;
                }
                let deferred = files.split_off(fitting.max(1).min(files.len()));
                batch.bytes += files.iter().map(|(_, size)| size).sum::<u64>();
                batch.files.extend(files);
                if !deferred.is_empty() {
                    let deferred: HashSet<BString> =
                        deferred.into_iter().map(|(file, _)| file.name).collect();
                    let is_deferred =
                        |path: &[u8], is_dir: bool| !is_dir && deferred.contains(path.as_bstr());
                    let part = TreeFilter::new(&self.objects, writer, is_deferred).apply(tree)?;
                    commits.push((
                        part,
                        snapshot.time,
                        self.part_message(&format!("part of: {}", snapshot.subject)),
                    ));
                    (batch.tree, batch.is_last) = (Some(part), false);
                    break;
                }
                commits.push((tree, snapshot.time, self.files_message(&snapshot)));
                batch.tree = Some(tree);
            }
            batch.snapshots.push((snapshot, tree));
        }
        batch.update = self.link(writer, commits)?;
        Ok(batch)
    }

    fn changes(&self, old: Option<Id>, new: Id) -> Result<Vec<(Entry, u64)>> {
        let mut files = Vec::new();
        self.objects
            .diff(old.unwrap_or(HASH.empty_tree()), new, &mut |_, new| {
                files.extend(new)
            })?;
        files
            .into_iter()
            .map(|file| self.objects.size(file.id).map(|size| (file, size)))
            .collect()
    }

    /// The last commit also gets the remote's tip as a parent, if another machine has moved it.
    fn link(&self, writer: &Writer, commits: Vec<(Id, i64, String)>) -> Result<Option<Update>> {
        let (mut tip, count) = (self.files.tip, commits.len());
        let mut unmerged = self.files.seen.filter(|_| self.files.seen != tip);
        for (at, (tree, time, message)) in commits.into_iter().enumerate() {
            let mut commit = Commit {
                tree,
                parents: tip.into_iter().collect(),
                time,
                message,
            };
            tip = Some(writer.commit(&commit)?);
            // Commits are repeatable, so one of ours that arrived unacknowledged is recognised.
            unmerged.take_if(|seen| Some(*seen) == tip);
            if at + 1 == count && unmerged.is_some() {
                commit.parents.extend(unmerged);
                tip = Some(writer.commit(&commit)?);
            }
        }
        let update = |commit| Update {
            branch: files_branch(&self.files.name),
            commit,
            expected: self.files.seen,
        };
        Ok(tip.filter(|_| count > 0).map(update))
    }

    fn files_message(&self, snapshot: &Snapshot) -> String {
        let own = [
            ("Chain-Id", self.files.chain.clone()),
            ("Withheld", self.pruned_trailer()),
        ];
        message(
            &snapshot.subject,
            &[&own[..], &self.snapshot_trailers(snapshot)].concat(),
        )
    }

    pub(super) fn part_message(&self, subject: &str) -> String {
        let trailers = [
            ("Chain-Id", self.files.chain.clone()),
            ("Withheld", self.pruned_trailer()),
            ("Part", "yes".into()),
            ("Project-Id", self.files.project_id.clone()),
        ];
        message(subject, &trailers)
    }

    fn pruned_trailer(&self) -> String {
        self.files
            .pruned
            .iter()
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(super) fn snapshot_trailers(&self, snapshot: &Snapshot) -> [(&'static str, String); 4] {
        [
            ("Store-Id", self.store.record.id.clone()),
            ("Snapshot-Number", snapshot.seq.to_string()),
            ("Snapshot-Id", snapshot.id.to_string()),
            ("Project-Id", self.files.project_id.clone()),
        ]
    }

    pub(super) fn accept_batch(&mut self, batch: Batch) {
        if let Some(update) = batch.update {
            (self.files.tip, self.files.seen) = (Some(update.commit), Some(update.commit));
        }
        self.files.tree = batch.tree;
        batch
            .snapshots
            .iter()
            .for_each(|(snapshot, _)| self.files.sent.add(snapshot.seq));
        if batch.is_last {
            self.files.sent.through = self.files.sent.through.max(batch.through);
        }
    }
}
