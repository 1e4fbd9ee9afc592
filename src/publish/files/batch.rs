//! Turns waiting snapshots into commits, one push's worth at a time.

use anyhow::Result;

use crate::git::transfer::PushLoad;
use crate::publish::context::PushContext;
use crate::publish::outgoing::{BranchUpdate, CommitHeader, OutgoingCommit};
use crate::publish::privacy::{Cleared, PlainTree};
use crate::publish::record::FilesRecord;
use crate::store::{Entry, HASH, Id, LateCopies, Readable, Snapshot, Writer};
use crate::text::MB;

const BATCH_COMMITS: usize = 500;
const MANY_FILES: usize = 2000;
const LARGE_FILE_BYTES: u64 = 4 * MB;

/// What one push adds to the files branch.
#[derive(Default)]
pub struct FilesBatch {
    /// `None` if the branch already has these snapshots' files.
    pub update: Option<BranchUpdate>,
    /// Those that it completes, each with the tree that is published for it.
    pub snapshots: Vec<(Snapshot, Id)>,
    /// The tree that the branch ends with.
    pub tree: Option<Id>,
    pub files: Vec<OfferedFile>,
    pub is_last: bool,
    /// The newest of all that are waiting to be sent.
    pub newest: Option<u64>,
    /// The newest that was looked at, which may be one that is never published.
    pub through: u64,
    /// The damaged snapshots that are passed over.
    pub damaged: Vec<u64>,
}

/// A file that a batch adds or changes.
pub struct OfferedFile {
    pub entry: Entry,
    pub size: u64,
    has_earlier_version: bool,
}

impl FilesBatch {
    pub fn build(context: &PushContext, record: &FilesRecord, writer: &Writer) -> Result<Self> {
        let Readable {
            snapshots: mut waiting,
            mut damaged,
        } = context.snapshots_after(record.sent.through)?;
        let Some(latest) = waiting.last().cloned() else {
            return Ok(Self::empty(record));
        };
        waiting.retain(|snapshot| !snapshot.is_imported());
        let newest = waiting.last().map(|snapshot| snapshot.seq);
        // The newest always takes part, so that the branch ends with it after older ones are sent.
        waiting.retain(|old| Some(old.seq) == newest || !record.sent.contains(old.seq));
        damaged.retain(|seq| *seq < latest.seq && !record.sent.contains(*seq));

        let batch = Self {
            newest,
            through: latest.seq,
            damaged,
            ..Self::empty(record)
        };
        let mut builder = BatchBuilder {
            context,
            record,
            writer,
            late_copies: context.store.late_copies()?,
            batch,
            commits: Vec::new(),
        };
        for snapshot in waiting {
            if builder.add(snapshot, &latest)? == BatchRoom::Full {
                builder.batch.is_last = false;
                break;
            }
        }
        builder.finish()
    }

    fn empty(record: &FilesRecord) -> Self {
        Self {
            tree: record.tree,
            is_last: true,
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    fn load(&self) -> PushLoad {
        let (changed, new): (Vec<_>, Vec<_>) =
            self.files.iter().partition(|file| file.has_earlier_version);
        let changed_bytes: u64 = changed.iter().map(|file| file.size).sum();
        if new.len() >= MANY_FILES && changed_bytes < LARGE_FILE_BYTES {
            PushLoad::ManyNewFiles
        } else if self.files.iter().any(|file| file.size >= LARGE_FILE_BYTES) {
            PushLoad::LargeFiles
        } else {
            PushLoad::Ordinary
        }
    }
}

#[derive(PartialEq, Eq)]
enum BatchRoom {
    Left,
    Full,
}

struct PlannedCommit {
    tree: Cleared<PlainTree>,
    time: i64,
    message: String,
}

struct BatchBuilder<'a> {
    context: &'a PushContext<'a>,
    record: &'a FilesRecord,
    writer: &'a Writer,
    late_copies: LateCopies,
    batch: FilesBatch,
    commits: Vec<PlannedCommit>,
}

impl BatchBuilder<'_> {
    /// A snapshot that is too large for a batch of its own goes in part, and stays waiting.
    fn add(&mut self, snapshot: Snapshot, latest: &Snapshot) -> Result<BatchRoom> {
        let previous = self.batch.tree.unwrap_or(HASH.empty_tree());
        let check = self.context.privacy(self.record);
        let tree = check.files(self.writer, &snapshot, latest, previous, &self.late_copies)?;
        if self.batch.tree != Some(tree.id()) {
            let mut files = self.changes(previous, tree.id())?;
            let fitting = self.count_fitting(&files);
            let needs_own_batch = fitting < files.len() && !self.commits.is_empty();
            if needs_own_batch || self.commits.len() == BATCH_COMMITS {
                return Ok(BatchRoom::Full);
            }
            let deferred = files.split_off(fitting.max(1).min(files.len()));
            self.batch.files.extend(files);
            if !deferred.is_empty() {
                self.plan_part(&snapshot, tree, deferred)?;
                return Ok(BatchRoom::Full);
            }
            let stale = check.stale_paths(&snapshot, tree.id())?;
            let message = self
                .context
                .messages(self.record)
                .for_files(&snapshot, &stale);
            self.plan(tree, snapshot.time, message);
        }
        self.batch.snapshots.push((snapshot, tree.id()));
        Ok(BatchRoom::Left)
    }

    fn changes(&self, old: Id, new: Id) -> Result<Vec<OfferedFile>> {
        let objects = &self.context.objects;
        let mut entries = Vec::new();
        objects.diff(old, new, &mut |earlier, entry| {
            entries.extend(entry.map(|entry| (entry, earlier.is_some())));
        })?;
        let mut files = Vec::new();
        for (entry, has_earlier_version) in entries {
            let size = objects.size(entry.id)?;
            files.push(OfferedFile {
                entry,
                size,
                has_earlier_version,
            });
        }
        Ok(files)
    }

    fn count_fitting(&self, files: &[OfferedFile]) -> usize {
        let room = self.record.batch_bytes().saturating_sub(self.batch.bytes());
        let mut total = 0;
        for (at, file) in files.iter().enumerate() {
            total += file.size;
            if total > room {
                return at;
            }
        }
        files.len()
    }

    fn plan_part(
        &mut self,
        snapshot: &Snapshot,
        tree: Cleared<PlainTree>,
        deferred: Vec<OfferedFile>,
    ) -> Result<()> {
        let deferred = deferred.into_iter().map(|file| file.entry.name).collect();
        let part = tree.without(&self.context.objects, self.writer, &deferred)?;
        let subject = format!("part of: {}", snapshot.subject);
        let message = self.context.messages(self.record).for_part(&subject);
        self.plan(part, snapshot.time, message);
        Ok(())
    }

    fn plan(&mut self, tree: Cleared<PlainTree>, time: i64, message: String) {
        self.batch.tree = Some(tree.id());
        self.commits.push(PlannedCommit {
            tree,
            time,
            message,
        });
    }

    /// Writes the commits. The last also gets the remote's tip as a parent, if another machine has
    /// moved it.
    fn finish(mut self) -> Result<FilesBatch> {
        let count = self.commits.len();
        let mut unmerged = self.record.foreign_tip();
        let mut tip: Option<OutgoingCommit> = None;
        for (at, planned) in self.commits.into_iter().enumerate() {
            let parent = tip.map(OutgoingCommit::id).or(self.record.tip);
            let mut header = CommitHeader {
                parents: Vec::from_iter(parent),
                time: planned.time,
                message: planned.message,
            };
            let mut commit = OutgoingCommit::of_tree(self.writer, planned.tree, header.clone())?;
            // Commits are repeatable, so one of ours that arrived unacknowledged is recognised.
            if unmerged == Some(commit.id()) {
                unmerged = None;
            }
            if at + 1 == count && unmerged.is_some() {
                header.parents.extend(unmerged);
                commit = OutgoingCommit::of_tree(self.writer, planned.tree, header)?;
            }
            tip = Some(commit);
        }
        let load = self.batch.load();
        self.batch.update = tip.map(|commit| BranchUpdate {
            branch: self.record.branch(),
            commit,
            expected: self.record.seen,
            load,
        });
        Ok(self.batch)
    }
}
