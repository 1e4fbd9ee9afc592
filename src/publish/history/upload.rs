//! Sends a large git history in several pushes. An interrupted upload goes on where it stopped.

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::owed::{HistorySearch, SearchLimit};
use super::registry::SentRegistry;
use crate::git::transfer::{Failure, PushLoad, PushReply};
use crate::publish::context::PushContext;
use crate::publish::outgoing::{BranchUpdate, CommitHeader, OutgoingCommit};
use crate::publish::packs::{self, Packer, StateFile};
use crate::publish::record::{FilesRecord, PendingUpload, StateRecord};
use crate::publish::{channel, refusal};
use crate::store::{Entry, Id, Kind};
use crate::text::{self, MB};

const LARGEST_PUSH: u64 = 100 * MB;
/// A host that refuses this little for its size will not take a smaller push either.
const SMALLEST_PUSH: u64 = MB / 4;

#[derive(Clone)]
pub enum UploadEnd {
    Complete,
    /// The branches have to be looked at again first.
    BranchMoved,
    Refused(Failure),
}

enum ChunksOutcome {
    Sent,
    /// A single chunk is too large for the host.
    NeedSmallerChunks,
    Stopped(UploadEnd),
}

/// The caller holds the `State` lock.
pub struct HistoryUpload<'a> {
    pub context: &'a PushContext<'a>,
    /// Its size limit may be lowered, but it is not saved, since the `Push` lock is not held.
    pub files: &'a mut FilesRecord,
    pub state: &'a mut StateRecord,
}

impl HistoryUpload<'_> {
    pub fn run(mut self) -> Result<UploadEnd, Failure> {
        while self.state.owes_history() {
            let mut upload = match &self.state.upload {
                Some(upload) if self.can_resume(upload) => upload.clone(),
                _ => self.prepare()?,
            };
            match self.send_chunks(&mut upload)? {
                ChunksOutcome::Sent => self.complete(upload)?,
                ChunksOutcome::NeedSmallerChunks => self.state.upload = None,
                ChunksOutcome::Stopped(end) => return Ok(end),
            }
        }
        Ok(UploadEnd::Complete)
    }

    /// What was packed under other rules may hold what is private by now.
    fn can_resume(&self, upload: &PendingUpload) -> bool {
        let rules = self.context.privacy(self.files).rules_digest();
        upload.rules == rules && self.context.objects.has(upload.held_tree())
    }

    /// Packs what is owed. The chunks stay in the store until they are all sent.
    fn prepare(&mut self) -> Result<PendingUpload> {
        let context = self.context;
        (context.connection.progress)("Packing the git history");
        let search = HistorySearch {
            context,
            files: self.files,
            limit: SearchLimit::Unlimited,
        };
        let sent = &self.state.sent;
        let mut after = self.state.clone();
        let all_owed = search.run(&mut after, sent.through, &|seq| sent.contains(seq))?;
        self.state.withheld = after.withheld;
        self.state.sent = after.sent;

        let writer = context.store.writer();
        let packer = Packer::new(&context.privacy(self.files), &writer);
        let mut entries = Vec::new();
        for owed in &all_owed {
            let chunks = owed.pack(&packer, self.files)?;
            entries.extend(chunks.iter().map(StateFile::entry).cloned());
            entries.push(Entry {
                name: owed.label.key.as_str().into(),
                kind: Kind::File,
                id: writer.blob(packs::id_lines(&owed.objects).as_bytes())?,
            });
        }
        let held = writer.nested_tree(entries)?;
        writer.finish()?;
        Ok(PendingUpload {
            held: Some(held),
            sent_chunks: 0,
            rules: context.privacy(self.files).rules_digest(),
            owed: all_owed.into_iter().map(|owed| owed.label).collect(),
            through: after.history_through,
            git: after.history_of,
        })
    }

    fn send_chunks(&mut self, upload: &mut PendingUpload) -> Result<ChunksOutcome, Failure> {
        let context = self.context;
        let chunks = StateFile::chunks_of(&context.objects, upload)?;
        while upload.sent_chunks < chunks.len() {
            self.state.upload = Some(upload.clone());
            self.state.save(context.store, context.remote)?;
            let (batch, allowance) = self.next_batch(&chunks[upload.sent_chunks..])?;
            let update = self.commit(batch)?;
            match channel::send(context, self.files, &[&update])? {
                PushReply::Accepted { bytes } => {
                    context.count_sent(bytes);
                    if context.remote.is_sealed() {
                        self.state.run.history_bytes += bytes;
                    }
                    self.state.tip = Some(update.commit.id());
                    upload.sent_chunks += batch.len();
                }
                PushReply::Moved => return Ok(ChunksOutcome::Stopped(UploadEnd::BranchMoved)),
                PushReply::Refused(failure) => {
                    if !refusal::is_about_size(&failure) || allowance <= SMALLEST_PUSH {
                        return Ok(ChunksOutcome::Stopped(UploadEnd::Refused(failure)));
                    }
                    self.files.batch_limit = Some(allowance / 2);
                    if batch.len() == 1 {
                        return Ok(ChunksOutcome::NeedSmallerChunks);
                    }
                }
            }
        }
        Ok(ChunksOutcome::Sent)
    }

    /// At least one chunk, with the size to halve if the host finds them too large.
    fn next_batch<'c>(&self, unsent: &'c [StateFile]) -> Result<(&'c [StateFile], u64)> {
        let limit = self.files.batch_bytes().min(LARGEST_PUSH);
        let mut bytes = 0;
        for (at, chunk) in unsent.iter().enumerate() {
            bytes += self.context.objects.size(chunk.entry().id)?;
            if bytes > limit {
                return Ok((&unsent[..at.max(1)], limit));
            }
        }
        Ok((unsent, bytes))
    }

    fn commit(&self, chunks: &[StateFile]) -> Result<BranchUpdate> {
        let writer = self.context.store.writer();
        let header = CommitHeader {
            parents: Vec::from_iter(self.state.tip),
            time: text::now(),
            message: self.context.messages(self.files).for_part("git history"),
        };
        let commit = OutgoingCommit::of_state(&writer, chunks, header)?;
        writer.finish()?;
        Ok(BranchUpdate {
            branch: self.context.state_branch(self.files, self.state),
            commit,
            expected: self.state.tip,
            load: PushLoad::LargeFiles,
        })
    }

    fn complete(&mut self, upload: PendingUpload) -> Result<()> {
        let objects = &self.context.objects;
        for label in &upload.owed {
            let list = objects.lookup(upload.held_tree(), label.key.as_bytes())?;
            let list = list.context("the list of uploaded objects is missing")?;
            let lines = objects.blob(list.id)?;
            let ids: Result<_, _> = lines.lines().map(Id::from_hex).collect();
            let ids = ids.context("the list of uploaded objects is damaged")?;
            let branch = self.context.state_branch(self.files, self.state);
            SentRegistry::register(self.context, branch, label, ids)?;
        }
        self.state.history_through = upload.through;
        self.state.history_of = upload.git;
        self.state.upload = None;
        Ok(())
    }
}
