//! The privacy check: the one place that decides what may leave the machine.
//!
//! Only this file can make a [`Cleared`], and `packs` and `outgoing` accept nothing else.

use std::collections::{BTreeSet, HashSet};
use std::marker::PhantomData;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::digests;
use super::encryption::Encryption;
use super::progress_files;
use super::rules::RULES_FILE;
use super::unscreened;
use crate::capture::Credentials;
use crate::config::SecretHandling;
use crate::store::repo_state::RepoState;
use crate::store::{
    BulkParts, Closure, Entry, HASH, Id, Kind, LateCopies, Modes, Objects, Parts, Reason, Snapshot,
    TreeFilter, Withheld, Writer, join, overlay, prefixes,
};
use crate::text;

/// An object that may be sent in the given role.
#[derive(Clone, Copy)]
pub struct Cleared<Role> {
    id: Id,
    role: PhantomData<Role>,
}

/// The role of a tree that is committed as it is, and so is never encrypted.
#[derive(Clone, Copy)]
pub enum PlainTree {}

/// The role of a state tree, which is packed with the encryption of the check that cleared it.
#[derive(Clone, Copy)]
pub enum StateTree {}

/// The role of an object of a git history, which is packed in the same way.
#[derive(Clone, Copy)]
pub enum HistoryObject {}

/// The role of a file that is on a state branch already, and stays there through a prune.
#[derive(Clone, Copy)]
pub enum KeptFile {}

impl<Role> Cleared<Role> {
    fn new(id: Id) -> Self {
        Self {
            id,
            role: PhantomData,
        }
    }

    pub fn id(&self) -> Id {
        self.id
    }
}

impl Cleared<PlainTree> {
    pub fn empty(writer: &Writer) -> Result<Self> {
        writer.tree([]).map(Self::new)
    }

    /// The page that tells a visitor to the remote how to get the files back.
    pub fn readme(writer: &Writer) -> Result<Self> {
        let readme = writer.blob(include_bytes!("remote-readme.md"))?;
        let tree = writer.tree([(&b"README.md"[..], Kind::File, readme)])?;
        Ok(Self::new(tree))
    }

    pub fn without(
        self,
        objects: &Objects,
        writer: &Writer,
        files: &HashSet<BString>,
    ) -> Result<Self> {
        let is_dropped = |path: &[u8], _| files.contains(path.as_bstr());
        let part = TreeFilter::new(objects, writer, is_dropped).apply(self.id)?;
        Ok(Self::new(part))
    }
}

pub enum HistoryVerdict {
    Cleared(Vec<Cleared<HistoryObject>>),
    /// It holds this path of the project, so none of it may be sent.
    Private(BString),
    /// The walk reached its limit before it had seen everything.
    Unfinished,
}

/// Applies today's rules to a snapshot, which may have been taken under laxer ones.
pub struct PrivacyCheck<'a> {
    pub objects: &'a Objects,
    /// These paths may leave only encrypted.
    pub withheld: &'a Withheld<'a>,
    /// Digests of the paths that some machine has pruned. Those may not leave at all.
    pub pruned: &'a BTreeSet<String>,
    /// The encoded rules, which go only with an encrypted state.
    pub rules: &'a [u8],
}

impl<'a> PrivacyCheck<'a> {
    pub fn encryption(&self) -> Encryption<'a> {
        Encryption::of(self.withheld.settings)
    }

    /// Changes whenever a history that was withheld may have become sendable.
    pub fn rules_digest(&self) -> String {
        digests::of_rules(&self.withheld.digest(), self.pruned)
    }

    /// The snapshot's shared files, with the stand-ins for those that are held for a credential, less
    /// what has become private since it was taken. `published` is a tree that the remote has,
    /// and `newest` is the store's newest snapshot.
    pub fn files(
        &self,
        writer: &Writer,
        snapshot: &Snapshot,
        newest: &Snapshot,
        published: Id,
        late_copies: &LateCopies,
    ) -> Result<Cleared<PlainTree>> {
        let parts = snapshot.parts(self.objects)?;
        let offered = overlay(self.objects, writer, parts.shared, parts.stand_ins)?;
        if offered != parts.shared {
            writer.finish()?;
        }
        let mut dropped = self.private_since(parts, newest.parts(self.objects)?)?;
        dropped.extend(late_copies.paths_in(snapshot.seq));
        dropped.extend(self.pruned_between(published, offered)?);
        dropped.extend(self.unscreened_credentials(snapshot, newest, published, offered)?);
        // An empty tree goes through the filter, which stores it. Git cannot push it otherwise.
        let is_unaffected = snapshot.was_taken_under(&self.withheld.digest())
            && dropped.is_empty()
            && !offered.is_empty_tree();
        if is_unaffected {
            return Ok(Cleared::new(offered));
        }
        let is_dropped = |path: &[u8], is_dir| {
            dropped.contains(path.as_bstr())
                || self.withheld.names(path, is_dir)
                || self.withheld.settings.exclude.matches(path, is_dir)
        };
        let tree = TreeFilter::new(self.objects, writer, is_dropped).apply(offered)?;
        // The caller goes on to read the tree.
        if tree != offered {
            writer.finish()?;
        }
        Ok(Cleared::new(tree))
    }

    fn holds_secrets(&self) -> bool {
        let settings = self.withheld.settings;
        settings.secrets == SecretHandling::Hold && !settings.encrypt_all
    }

    /// A version that today's rules still share needs no second look.
    fn unscreened_credentials(
        &self,
        snapshot: &Snapshot,
        newest: &Snapshot,
        published: Id,
        offered: Id,
    ) -> Result<Vec<BString>> {
        let digest = self.withheld.digest();
        if !self.holds_secrets() || snapshot.was_taken_under(&digest) {
            return Ok(Vec::new());
        }
        let git = snapshot.parts(self.objects)?.git;
        let shared_now = newest.parts(self.objects)?.shared;
        let mut paths = Vec::new();
        for file in unscreened::held_files(self.objects, published, offered, git)? {
            let now = self.objects.lookup(shared_now, &file.name)?;
            if !newest.was_taken_under(&digest) || now.is_none_or(|now| now.id != file.id) {
                paths.push(file.name);
            }
        }
        Ok(paths)
    }

    /// The paths at which `cleared`, the snapshot's tree from [`Self::files`], has a stand-in.
    pub fn stale_paths(&self, snapshot: &Snapshot, cleared: Id) -> Result<Vec<BString>> {
        let mut stale = Vec::new();
        for file in self
            .objects
            .files(snapshot.parts(self.objects)?.stand_ins)?
        {
            if self.objects.lookup(cleared, &file.name)?.is_some() {
                stale.push(file.name);
            }
        }
        Ok(stale)
    }

    /// The pruned paths at or under which `new` adds or changes a file.
    pub fn pruned_between(&self, old: Id, new: Id) -> Result<BTreeSet<BString>> {
        let mut found = BTreeSet::new();
        if !self.pruned.is_empty() {
            self.objects.diff(old, new, &mut |_, file| {
                found.extend(file.and_then(|file| self.pruned_prefix(&file.name)));
            })?;
        }
        Ok(found)
    }

    /// The paths that were shared `then`, and `now` are ignored, or held for a credential in that version.
    fn private_since(&self, then: Parts, now: Parts) -> Result<HashSet<BString>> {
        let mut ignored = HashSet::new();
        if then.notes == now.notes {
            return Ok(ignored);
        }
        let earlier = then.read_notes(self.objects)?;
        let known: HashSet<BString> = earlier.into_iter().map(|note| note.path).collect();
        for note in now.read_notes(self.objects)? {
            if known.contains(&note.path) {
                continue;
            }
            let in_tree = |tree| self.objects.lookup(tree, &note.path);
            let is_private = match note.reason {
                Reason::Secret => in_tree(then.shared)? == in_tree(now.local)?,
                reason if means_ignored(reason) => {
                    in_tree(then.shared)?.is_some() && in_tree(now.shared)?.is_none()
                }
                _ => false,
            };
            if is_private {
                ignored.insert(note.path);
            }
        }
        Ok(ignored)
    }

    /// All of a snapshot but its shared files and its bulk data. Unless it is encrypted, nothing in it names or holds
    /// a local-only file.
    pub fn state(&self, writer: &Writer, snapshot: &Snapshot) -> Result<Cleared<StateTree>> {
        let parts = snapshot.parts(self.objects)?;
        if !self.encryption().is_on() {
            let public = Parts {
                modes: self.public_modes(writer, snapshot, parts.modes)?,
                git: self.public_git_tree(writer, parts.git)?,
                ..Parts::default()
            };
            return public.write(writer).map(Cleared::new);
        }
        let sendable = Parts {
            shared: HASH.empty_tree(),
            stand_ins: HASH.empty_tree(),
            local: self.without_pruned(writer, parts.local)?,
            bulk: BulkParts::default(),
            ..parts
        };
        let rules = (RULES_FILE, Kind::File, writer.blob(self.rules)?);
        sendable.write_beside(writer, rules).map(Cleared::new)
    }

    /// The subject of a state commit. Commit messages are encrypted only under `encrypt_all`.
    pub fn state_subject<'s>(&self, snapshot: &'s Snapshot) -> &'s str {
        if self.encryption().is_on() && !self.withheld.settings.encrypt_all {
            "private files or git state"
        } else {
            &snapshot.subject
        }
    }

    fn without_pruned(&self, writer: &Writer, tree: Id) -> Result<Id> {
        if self.pruned.is_empty() {
            return Ok(tree);
        }
        TreeFilter::new(self.objects, writer, |path: &[u8], _| self.is_pruned(path)).apply(tree)
    }

    fn public_modes(&self, writer: &Writer, snapshot: &Snapshot, blob: Id) -> Result<Id> {
        let is_unaffected =
            snapshot.was_taken_under(&self.withheld.digest()) && self.pruned.is_empty();
        if is_unaffected || blob.is_empty_blob() {
            return Ok(blob);
        }
        let mut modes = Modes::decode(&self.objects.blob(blob)?)?;
        modes.listed.retain(|key, _| match key.strip_suffix(b"/") {
            Some(folder) => !self.holds_back(folder, Kind::Dir),
            None => !self.holds_back(key, Kind::File),
        });
        writer.blob(&modes.encode())
    }

    fn public_git_tree(&self, writer: &Writer, git: Id) -> Result<Id> {
        let mut repositories = Vec::new();
        for mut state in self.repositories(git)? {
            state.files = self.public_progress_files(writer, &state)?;
            repositories.push((RepoState::entry_name(&state.path()), state.write(writer)?));
        }
        let entries = repositories.iter();
        writer.tree(entries.map(|(name, id)| (name.as_bytes(), Kind::Dir, *id)))
    }

    /// The states in a snapshot's `git` tree, less the entries that may not leave.
    pub fn repositories(&self, git: Id) -> Result<Vec<RepoState>> {
        let mut states = RepoState::read_all(self.objects, git)?;
        for state in &mut states {
            let base = state.path();
            let index = &mut state.index;
            index.retain(|entry| !self.is_pruned(&join(&base, &entry.path)));
        }
        if !self.encryption().is_on() {
            states.retain(|state| {
                let base = state.path();
                base.is_empty() || !self.holds_back(&base, Kind::Dir)
            });
            for state in &mut states {
                self.remove_private_entries(state);
                progress_files::release_former_head(self.objects, state)?;
            }
        }
        Ok(states)
    }

    fn remove_private_entries(&self, state: &mut RepoState) {
        let base = state.path();
        let private_stashes = &state.about.private_stashes;
        let private_staged = std::mem::take(&mut state.about.private_staged);
        let stashes = &mut state.stashes;
        stashes.retain(|stash| !private_stashes.contains(&stash.id.to_string()));
        let is_private_stash = |id: &Id| private_stashes.contains(&id.to_string());
        state.needs.retain(|id| !is_private_stash(id));
        state.index.retain(|entry| {
            !private_staged.contains(&text::quote(&entry.path))
                && !self.holds_back(&join(&base, &entry.path), Kind::File)
        });
        state.private = HASH.empty_tree();
    }

    /// A stopped rebase or `git am` keeps a diff as text in the git folder.
    fn public_progress_files(&self, writer: &Writer, state: &RepoState) -> Result<Id> {
        if state.files.is_empty_tree() {
            return Ok(state.files);
        }
        let base = state.path();
        let is_private = |path: BString| self.holds_back(&join(&base, &path), Kind::File);
        let files = self.objects.files(state.files)?;
        let mut dropped = HashSet::<BString>::from_iter(
            progress_files::former_head(&files).map(|file| file.name.clone()),
        );
        for file in files {
            let content = self.objects.blob(file.id)?;
            let has_credential =
                self.holds_secrets() && !Credentials::in_file(b"", &content).is_empty();
            if has_credential || progress_files::patched_paths(&content).any(is_private) {
                dropped.insert(file.name);
            }
        }
        let is_dropped = |path: &[u8], _| dropped.contains(path.as_bstr());
        TreeFilter::new(self.objects, writer, is_dropped).apply(state.files)
    }

    /// Walks the objects that one of [`Self::repositories`] names. The caller has told `closure`
    /// what the remote has, and how far to go.
    pub fn history(&self, closure: Closure, state: &RepoState) -> Result<HistoryVerdict> {
        let base = state.path();
        let is_clear = !self.encryption().is_on();
        let is_private = |path: &[u8], is_dir| {
            let path = join(&base, path);
            self.is_pruned(&path) || (is_clear && self.withheld.names(&path, is_dir))
        };
        // Rebound, so that it may borrow `is_private`.
        let mut closure = closure;
        // A walk that checks paths is much slower.
        let needs_paths = if is_clear {
            self.has_rules()
        } else {
            !self.pruned.is_empty()
        };
        if needs_paths {
            closure.is_private = Some(&is_private);
        }
        closure.add(state.roots(), &state.shallow(self.objects)?)?;
        if let Some(path) = &closure.private_path {
            return Ok(HistoryVerdict::Private(join(&base, path)));
        }
        if closure.is_cut_short() {
            return Ok(HistoryVerdict::Unfinished);
        }
        let cleared = closure.found.into_iter().map(Cleared::new);
        Ok(HistoryVerdict::Cleared(cleared.collect()))
    }

    fn has_rules(&self) -> bool {
        !self.withheld.is_empty() || !self.pruned.is_empty()
    }

    fn holds_back(&self, path: &[u8], kind: Kind) -> bool {
        self.withheld.covers(path, kind == Kind::Dir) || self.is_pruned(path)
    }

    fn is_pruned(&self, path: &[u8]) -> bool {
        self.pruned_prefix(path).is_some()
    }

    /// The path, or the folder above it, that has been pruned.
    fn pruned_prefix(&self, path: &[u8]) -> Option<BString> {
        if self.pruned.is_empty() {
            return None;
        }
        let pruned = prefixes(path).find(|prefix| self.pruned.contains(&text::digest(prefix)));
        pruned.map(BString::from)
    }
}

fn means_ignored(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Ignored
            | Reason::WasIgnored
            | Reason::Filtered
            | Reason::LargeIgnoredFile
            | Reason::LargeIgnoredFolder
            | Reason::Rebuildable
    )
}

/// Clears the trees of a files branch that was fetched from the remote, without the pruned paths.
pub fn pruned_trees<'a>(
    fetched: &'a Objects,
    writer: &'a Writer,
    paths: &'a [BString],
) -> impl FnMut(Id) -> Result<Cleared<PlainTree>> + 'a {
    let is_pruned = |path: &[u8], _| paths.iter().any(|pruned| pruned == path);
    let mut filter = TreeFilter::new(fetched, writer, is_pruned);
    move |tree| {
        if paths.is_empty() {
            return Ok(Cleared::new(tree));
        }
        filter.apply(tree).map(Cleared::new)
    }
}

/// Clears a file of a fetched state commit, unless it is a chunk of one of the `dropped_packs`.
pub fn kept_file(file: &Entry, dropped_packs: &BTreeSet<String>) -> Option<Cleared<KeptFile>> {
    if let Some(pack) = file.name.split_str("/").nth(1)
        && dropped_packs.contains(pack.to_str_lossy().as_ref())
    {
        return None;
    }
    Some(Cleared::new(file.id))
}

#[cfg(test)]
mod scratch;
#[cfg(test)]
mod tests;
