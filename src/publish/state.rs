//! Commits for the state branch: all of a snapshot but its shared files.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::ByteSlice;

use super::chain::Batch;
use super::history::{self, Owed};
use super::record::{StateRecord, audience};
use super::{Publisher, message, packs};
use crate::git::transfer::Update;
use crate::store::repo_state::RepoState;
use crate::store::{
    self, Closure, Commit, Entry, HASH, Id, Kind, Modes, Parts, Snapshot, TreeFilter, Writer, join,
};
use crate::text;

pub struct StateBatch {
    pub update: Option<Update>,
    /// The record as it is once this is accepted.
    record: StateRecord,
    history: Vec<Owed>,
}

impl Publisher<'_> {
    pub(super) fn next_state(
        &mut self,
        writer: &Writer,
        batch: &Batch,
    ) -> Result<Option<StateBatch>> {
        if self.state.audience != audience(self.settings) {
            // The new recipients cannot read what was sent before.
            if !self.state.audience.is_empty() {
                self.state.sent.through = self.state.sent.through.saturating_sub(1);
                self.state.sent.forget_before(u64::MAX);
                history::owe_again(&mut self.state);
            }
            (self.state.tree, self.state.audience) = (None, audience(self.settings));
        }
        let mut record = self.state.clone();
        let mut waiting = Vec::new();
        let newest = batch.newest.max(self.files.sent.through);
        for snapshot in self
            .store
            .lax_snapshots_after(&self.objects, record.sent.through)?
        {
            let in_batch = batch
                .snapshots
                .iter()
                .find(|(other, _)| other.seq == snapshot.seq)
                .map(|(_, tree)| *tree);
            if record.sent.contains(snapshot.seq) && snapshot.seq != newest {
                continue;
            } else if let Some(tree) = in_batch {
                waiting.push((snapshot, tree));
            } else if self.files.sent.contains(snapshot.seq) && !snapshot.is_imported() {
                let tree = self.published_tree(writer, &snapshot)?;
                waiting.push((snapshot, tree));
            }
        }
        let through = waiting
            .last()
            .map_or(0, |(snapshot, _)| snapshot.seq)
            .max(if batch.is_last { newest } else { 0 });
        let is_sent = |seq| {
            self.files.sent.contains(seq) || waiting.iter().any(|(snapshot, _)| snapshot.seq == seq)
        };
        let history = self
            .owed_history(&mut record, through, &is_sent, true)?
            .unwrap_or_default();
        let mut chunks = Vec::new();
        for owed in &history {
            chunks.extend(self.pack_history(writer, owed)?);
        }

        for (snapshot, files) in waiting {
            let tree = self.state_tree(writer, &snapshot)?;
            if (record.tree, record.files) != (Some(tree), Some(files)) {
                if record.tree != Some(tree) {
                    chunks.extend(self.pack_state(writer, record.tree, tree)?);
                }
                chunks.push(self.manifest(writer, &snapshot, tree)?);
                let subject = if self.settings.encrypt_to.is_empty() {
                    &snapshot.subject
                } else {
                    "private files or git state"
                };
                let own = [
                    ("Chain-Id", record.chain.clone()),
                    ("Files-Tree", files.to_string()),
                ];
                let message = message(
                    subject,
                    &[&own[..], &self.snapshot_trailers(&snapshot)].concat(),
                );
                record.tip = Some(commit_chunks(
                    writer,
                    record.tip,
                    std::mem::take(&mut chunks),
                    snapshot.time,
                    message,
                )?);
                (record.tree, record.files) = (Some(tree), Some(files));
            }
            record.sent.add(snapshot.seq);
        }
        if !chunks.is_empty() {
            record.tip = Some(commit_chunks(
                writer,
                record.tip,
                chunks,
                text::now(),
                self.part_message("git history"),
            )?);
        }
        record.sent.through = record.sent.through.max(through);
        let update = |commit| Update {
            branch: self.state_branch(),
            commit,
            expected: self.state.tip,
        };
        Ok(Some(StateBatch {
            update: record
                .tip
                .filter(|_| record.tip != self.state.tip)
                .map(update),
            record,
            history,
        }))
    }

    pub(super) fn accept_state(&mut self, batch: StateBatch) -> Result<()> {
        self.state = batch.record;
        batch
            .history
            .iter()
            .try_for_each(|owed| self.register(owed))
    }

    /// Without encryption, nothing in it names or holds a local-only file.
    fn state_tree(&self, writer: &Writer, snapshot: &Snapshot) -> Result<Id> {
        let parts = Parts {
            shared: HASH.empty_tree(),
            ..snapshot.parts(&self.objects)?
        };
        if !self.settings.encrypt_to.is_empty() {
            let is_pruned = |path: &[u8], _| self.pruned_prefix(path).is_some();
            let local = match self.files.pruned.is_empty() {
                true => parts.local,
                false => TreeFilter::new(&self.objects, writer, is_pruned).apply(parts.local)?,
            };
            return Parts { local, ..parts }.write(writer);
        }
        let mut modes = parts.modes;
        if !snapshot.was_taken_under(&self.withheld.digest()) && !modes.is_empty_blob() {
            let mut listed = Modes::decode(&self.objects.blob(modes)?)?;
            listed.listed.retain(|key, _| {
                !self.is_held_back(key.trim_end_with(|end| end == '/'), key.ends_with(b"/"))
            });
            modes = writer.blob(&listed.encode())?;
        }
        let mut repositories = Vec::new();
        for mut state in self.sendable_states(parts.git)? {
            state.files = self.without_private_patches(writer, &state)?;
            repositories.push((RepoState::entry_name(&state.path()), state.write(writer)?));
        }
        let git = writer.tree(
            repositories
                .iter()
                .map(|(name, id)| (name.as_bytes(), Kind::Dir, *id)),
        )?;
        Parts {
            modes,
            git,
            ..Parts::default()
        }
        .write(writer)
    }

    pub(super) fn is_held_back(&self, path: &[u8], is_dir: bool) -> bool {
        self.withheld.covers(path, is_dir) || self.pruned_prefix(path).is_some()
    }

    /// The repositories' states, less what may not leave the machine as the settings stand.
    pub(super) fn sendable_states(&self, git: Id) -> Result<Vec<RepoState>> {
        let mut states = RepoState::read_all(&self.objects, git)?;
        let is_clear = self.settings.encrypt_to.is_empty();
        states.retain(|state| {
            !is_clear || state.path().is_empty() || !self.is_held_back(&state.path(), true)
        });
        for state in &mut states {
            let base = state.path();
            state
                .index
                .retain(|entry| self.pruned_prefix(&join(&base, &entry.path)).is_none());
            if is_clear {
                let (stashes, staged) = (
                    &state.about.private_stashes,
                    std::mem::take(&mut state.about.private_staged),
                );
                state
                    .stashes
                    .retain(|stash| !stashes.contains(&stash.id.to_string()));
                state.index.retain(|entry| {
                    !staged.contains(&text::quote(&entry.path))
                        && !self.is_held_back(&join(&base, &entry.path), false)
                });
                state.private = HASH.empty_tree();
            }
        }
        Ok(states)
    }

    /// A stopped rebase keeps the commit's diff as text.
    fn without_private_patches(&self, writer: &Writer, state: &RepoState) -> Result<Id> {
        if state.files.is_empty_tree() || (self.withheld.is_empty() && self.files.pruned.is_empty())
        {
            return Ok(state.files);
        }
        let mut private = HashSet::new();
        for file in self.objects.files(state.files)? {
            let is_private = |line: &[u8]| {
                let Some(quoted) = line.strip_prefix(b"+++ ").or(line.strip_prefix(b"--- ")) else {
                    return false;
                };
                let path = text::unquote(quoted.trim_end()).unwrap_or_default();
                path.get(2..)
                    .is_some_and(|path| self.is_held_back(&join(&state.path(), path), false))
            };
            if self.objects.blob(file.id)?.lines().any(is_private) {
                private.insert(file.name);
            }
        }
        TreeFilter::new(&self.objects, writer, |path: &[u8], _| {
            private.contains(path.as_bstr())
        })
        .apply(state.files)
    }

    /// Only what the previous state did not have.
    fn pack_state(&self, writer: &Writer, previous: Option<Id>, tree: Id) -> Result<Vec<Entry>> {
        writer.finish()?;
        let mut closure = Closure::new(&self.objects);
        closure.add(previous, &HashSet::new())?;
        closure.found.clear();
        closure.add([tree], &HashSet::new())?;
        if closure.found.is_empty() {
            return Ok(Vec::new());
        }
        packs::store_chunks(
            writer,
            self.settings,
            packs::STATE,
            packs::CHUNK,
            |output| store::write_pack(&self.objects, HASH, &closure.found, output),
        )
    }

    fn manifest(&self, writer: &Writer, snapshot: &Snapshot, state: Id) -> Result<Entry> {
        let parts = snapshot.parts(&self.objects)?;
        let notes = parts.read_notes(&self.objects)?;
        let count = |omitted| notes.iter().filter(|note| note.omitted == omitted).count();
        let mut lines = format!(
            "state {state}\nlocal-only {}\nomitted {}\n",
            count(false),
            count(true)
        );
        let mut others = BTreeSet::new();
        for repository in RepoState::read_all(&self.objects, parts.git)? {
            others.extend(self.registry(&repository)?.holders.branches);
        }
        others.remove(&self.state_branch());
        lines.extend(others.iter().map(|branch| format!("also {branch}\n")));
        let mut content = Vec::new();
        packs::seal(self.settings, &mut content, |output| {
            Ok(output.write_all(lines.as_bytes())?)
        })?;
        Ok(Entry {
            name: format!("manifest{}", packs::suffix(self.settings)).into(),
            kind: Kind::File,
            id: writer.blob(&content)?,
        })
    }
}

/// Each commit holds only its own chunks, so the store never needs the older ones.
pub fn commit_chunks(
    writer: &Writer,
    parent: Option<Id>,
    chunks: Vec<Entry>,
    time: i64,
    message: String,
) -> Result<Id> {
    writer.commit(&Commit {
        tree: writer.nested_tree(chunks)?,
        parents: parent.into_iter().collect(),
        time,
        message,
    })
}
