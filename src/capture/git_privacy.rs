//! Finds local-only content in a repository's stashes and index, which the walk does not see.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::once_private::{OncePrivate, PrivateUntil};
use super::policy::PathPolicy;
use super::rules::{self, RuleAnswer, RuleKind, RuleLayer};
use super::secrets::Credentials;
use super::walked::WalkedTree;
use crate::config::Globs;
use crate::git::Repository;
use crate::platform;
use crate::store::{Entry, Id, Objects, is_within, join, prefixes};

/// The folders under an attributes file that cannot be read. Git cannot read it either, so it may
/// have staged or stashed in the clear what a filter should have encrypted.
#[derive(Hash)]
pub struct UnknownFilters(Vec<BString>);

impl UnknownFilters {
    pub fn of(walked: &WalkedTree) -> Self {
        let files = walked.unreadable_rules.values();
        let attributes = files.filter(|file| file.kind == RuleKind::Attributes);
        Self(attributes.map(|file| file.folder.clone()).collect())
    }

    fn covers(&self, path: &[u8]) -> bool {
        self.0.iter().any(|folder| is_within(path, folder))
    }
}

pub struct GitPrivacy<'a> {
    pub policy: &'a PathPolicy<'a>,
    pub once_private: &'a OncePrivate,
    pub unknown_filters: &'a UnknownFilters,
    pub newly_private: &'a HashSet<Id>,
    pub repository: &'a Repository,
    pub objects: &'a Objects,
    /// The repository's path in the project.
    pub base: &'a [u8],
}

/// Whether a version has still to be read for credentials.
#[derive(Clone, Copy, PartialEq)]
pub enum CredentialSearch {
    Due,
    /// The last scan has read it, and found none.
    Done,
}

/// A `.gitignore` that is in a stash.
struct StashedIgnoreFile {
    /// Empty, or ending in a slash.
    folder: Vec<u8>,
    rules: Globs,
}

impl GitPrivacy<'_> {
    /// For a version that the last commit does not have. `path` is in the repository.
    pub fn is_private(&self, path: &[u8], id: Id, search: CredentialSearch) -> bool {
        let in_project = join(self.base, path);
        if self.was_ignored(&in_project) && !matches!(self.repository.committed(path), Ok(Some(_)))
        {
            return true;
        }
        // A blob that cannot be read cannot be pushed either.
        let id_in_store = self.repository.as_sha1(id).unwrap_or(id);
        self.once_private.has_content(id_in_store)
            || (self.policy.holds_secrets() && self.once_private.has_credential_file(id_in_store))
            || self.newly_private.contains(&id_in_store)
            || self.is_held_by_settings(&in_project)
            || self.unknown_filters.covers(&in_project)
            || (search == CredentialSearch::Due && self.has_uncommitted_credential(path, id))
    }

    /// A submodule's commit is no blob, and a blob that cannot be read cannot be pushed either.
    fn has_uncommitted_credential(&self, path: &[u8], id: Id) -> bool {
        let is_uncommitted = |content: Vec<u8>| {
            let found = Credentials::in_file(path, &content);
            !found.is_empty() && !found.are_committed(self.repository, path, id)
        };
        self.policy.holds_secrets() && self.objects.blob(id).is_ok_and(is_uncommitted)
    }

    fn was_ignored(&self, path: &[u8]) -> bool {
        prefixes(path).any(|prefix| {
            matches!(
                self.once_private.until(prefix),
                Some(PrivateUntil::Committed | PrivateUntil::EachFileCommitted)
            )
        })
    }

    fn is_held_by_settings(&self, path: &[u8]) -> bool {
        let policy = self.policy;
        prefixes(path).any(|prefix| {
            let is_dir = prefix.len() < path.len();
            policy.is_set_local_only(prefix, is_dir)
                || policy.is_listed(prefix)
                || policy.is_excluded(prefix, is_dir)
        })
    }

    pub fn is_private_stash(&self, id: Id, search: CredentialSearch) -> Result<bool> {
        let stash = self.objects.commit(id)?;
        if self.policy.holds_secrets()
            && !Credentials::in_file(b"", stash.message.as_bytes()).is_empty()
        {
            return Ok(true);
        }
        let parent_tree = |position: usize| match stash.parents.get(position) {
            Some(parent) => self.objects.commit(*parent).map(|commit| commit.tree),
            None => Ok(id.kind().empty_tree()),
        };
        // A stash's parents are the commit that it was made on, the index, and the untracked files.
        let base = parent_tree(0)?;
        let staged = parent_tree(1)?;
        let untracked = self.objects.files(parent_tree(2)?)?;
        let mut changed = Vec::new();
        for tree in [stash.tree, staged] {
            self.objects
                .diff(base, tree, &mut |_, new| changed.extend(new))?;
        }
        let all = || changed.iter().chain(&untracked);
        if all().any(|file| self.is_private(&file.name, file.id, search)) {
            return Ok(true);
        }
        // `git stash -a` takes an untracked `.gitignore` away along with what it ignores.
        let stashed = self.ignore_files_among(all())?;
        Ok(untracked.iter().any(|file| {
            stashed.iter().any(|rules| rules.covers(&file.name)) || self.may_be_ignored(&file.name)
        }))
    }

    fn ignore_files_among<'e>(
        &self,
        files: impl Iterator<Item = &'e Entry>,
    ) -> Result<Vec<StashedIgnoreFile>> {
        let mut found = Vec::new();
        for file in files {
            if let Some(folder) = file.name.strip_suffix(b".gitignore") {
                found.push(StashedIgnoreFile {
                    folder: folder.to_vec(),
                    rules: Globs::parse(&self.objects.blob(file.id)?),
                });
            }
        }
        Ok(found)
    }

    /// By the rule files on disk. One that cannot be read may ignore anything.
    fn may_be_ignored(&self, path: &[u8]) -> bool {
        let repository = self.repository;
        let user = RuleLayer::of_user(None, b"", &repository.config, &repository.work_dir);
        let own = RuleLayer::of_repository(&user, b"", self.repository);
        self.may_be_ignored_under(&own, b"", path)
    }

    /// Goes down from `folder` to the path, one folder and its `.gitignore` at a time.
    fn may_be_ignored_under(&self, above: &RuleLayer, folder: &[u8], path: &[u8]) -> bool {
        let on_disk = self.repository.work_dir.join(platform::bytes_path(folder));
        let rules = RuleLayer::of_folder(above, folder, Some(on_disk.join(".gitignore")), None);
        let next_slash = path.find_iter("/").find(|end| *end > folder.len());
        let next = next_slash.map_or(path, |end| &path[..end]);
        let is_dir = next_slash.is_some();
        match rules.ignores(next, is_dir, rules::case_of(self.repository)) {
            RuleAnswer::Yes | RuleAnswer::Unknown => true,
            RuleAnswer::No => is_dir && self.may_be_ignored_under(&rules, next, path),
        }
    }
}

impl StashedIgnoreFile {
    fn covers(&self, path: &[u8]) -> bool {
        let inside = path.strip_prefix(self.folder.as_slice());
        inside.is_some_and(|inside| self.rules.covers_file(inside))
    }
}
