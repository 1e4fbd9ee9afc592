//! Reads one repository's state and writes it to the store.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::context::ScanContext;
use super::git_files::{self, GitFolderFiles, GitFolderReader};
use super::git_index;
use super::git_objects::{self, HistoryHoles};
use super::git_privacy::{CredentialSearch, GitPrivacy, UnknownFilters};
use crate::git::{Repository, without_credentials};
use crate::platform::Stat;
use crate::store::repo_state::{About, Promisor, RepoState, Staged};
use crate::store::{Entry, GitFile, HASH, HistoryCopy, HistoryFile, Id, Objects};
use crate::text;

const HISTORY_NOT_KEPT: &str = "could not keep a copy of the git history";

pub struct RepositoryReader<'a> {
    pub context: &'a ScanContext<'a>,
    /// The repository's path in the project.
    pub path: &'a [u8],
    pub repository: &'a Repository,
    pub history: HistoryCopy,
    pub unknown_filters: &'a UnknownFilters,
    pub newly_private: &'a HashSet<Id>,
    /// Its state in the newest snapshot.
    pub earlier: Option<RepoState>,
    /// Whether the stashes and staged versions of that state have been searched for credentials.
    pub earlier_search: CredentialSearch,
}

pub struct RepositoryReading {
    /// `None` if the repository could not be read.
    pub tree: Option<Id>,
    pub warning: Option<String>,
    /// The paths that the result depends on, each with its stat from before it was read.
    pub watched: Vec<(PathBuf, Option<Stat>)>,
}

/// A repository's state before it is in the store.
struct UnwrittenState {
    state: RepoState,
    files: GitFolderFiles,
    private_files: GitFolderFiles,
    /// The repository's own.
    objects: Objects,
    index_failure: Option<anyhow::Error>,
}

impl RepositoryReader<'_> {
    /// A repository that cannot be read gets a warning, and the files are saved all the same.
    pub fn read(&self) -> Result<RepositoryReading> {
        self.history.create().context(HISTORY_NOT_KEPT)?;
        let mut folder = GitFolderReader::new(self.repository);
        folder.watch(&GitFile::Head.within(&self.history.dir))?;
        folder.watch(&HistoryFile::Collected.within(&self.history.dir))?;

        let place = text::show_path(&self.repository.work_dir);
        let mut unwritten = match self.read_state(&mut folder) {
            Ok(unwritten) => unwritten,
            Err(error) => {
                return Ok(RepositoryReading {
                    tree: None,
                    warning: Some(format!("the git state of {place} is not saved: {error:#}")),
                    watched: folder.watched,
                });
            }
        };
        let mut warnings = Vec::new();
        if let Some(error) = unwritten.index_failure.take() {
            warnings.push(format!("the index of {place} is not saved: {error:#}"));
        }
        if let Some(holes) = self.keep_objects(&mut unwritten)? {
            warnings.push(describe_holes(&place, &holes));
            let packs = GitFile::Packs.within(&self.repository.common_dir);
            for path in holes.damaged_files.iter().chain([&packs]) {
                folder.watch(path)?;
            }
        }
        Ok(RepositoryReading {
            tree: Some(self.write(unwritten)?),
            warning: (!warnings.is_empty()).then(|| warnings.join("; ")),
            watched: folder.watched,
        })
    }

    fn read_state(&self, folder: &mut GitFolderReader) -> Result<UnwrittenState> {
        let repository = self.repository;
        let remote_name = &self.context.policy.settings.remote_name;
        folder.watch_head_and_index()?;
        repository.require_regular_objects_since(self.history.last_mirrored())?;
        let mut refs = folder.refs()?;
        let newest_stash = refs.remove(b"refs/stash".as_bstr());
        let stashes = folder.stashes(newest_stash.and_then(|value| value.object()))?;
        let files = folder.files()?;
        let mut private_files = folder.private_files()?;
        git_files::leave_out_our_remote(remote_name, &mut private_files, &mut refs);

        let objects = Objects::open(&repository.common_dir, repository.hash)?;
        let mut needs = git_files::mentioned(&files, &objects);
        needs.extend(git_files::mentioned(&private_files, &objects));
        let mut state = RepoState {
            about: self.about(),
            refs,
            stashes,
            index: Vec::new(),
            needs,
            files: HASH.empty_tree(),
            private: HASH.empty_tree(),
        };
        let index_failure = self.read_index(&mut state, &objects).err();
        Ok(UnwrittenState {
            state,
            files,
            private_files,
            objects,
            index_failure,
        })
    }

    fn about(&self) -> About {
        let repository = self.repository;
        let is_submodule = repository.git_dir == repository.common_dir
            && repository.git_dir != repository.work_dir.join(".git");
        let git_dir = if is_submodule {
            self.context.store.project.relative(&repository.git_dir)
        } else {
            None
        };
        About {
            path: text::quote(self.path),
            sha256: repository.hash != HASH,
            reftable: repository.uses_reftable(),
            history: self.history.key.clone(),
            git_dir: git_dir.map(|path| text::quote(&path)),
            promisor: promisor(repository),
            incomplete: self
                .earlier
                .as_ref()
                .is_some_and(|old| old.about.incomplete),
            ..About::default()
        }
    }

    /// Without a readable commit to compare with, every entry of the index is listed.
    fn read_index(&self, state: &mut RepoState, objects: &Objects) -> Result<()> {
        let head = state.head().and_then(|head| objects.commit(head).ok());
        state.about.index_base = head.map(|commit| commit.tree);
        let empty = self.repository.hash.empty_tree();
        let base = state.about.index_base.unwrap_or(empty);
        state.index = git_index::differences(self.repository.index()?, objects, base)?;
        Ok(())
    }

    fn mark_private(
        &self,
        state: &mut RepoState,
        files: &GitFolderFiles,
        objects: &Objects,
    ) -> Result<()> {
        let listed = state.stashes.iter().map(|stash| stash.id);
        let stashes = Vec::from_iter(listed.chain(autostashes(files)));
        if stashes.is_empty() && state.index.is_empty() {
            return Ok(());
        }
        let privacy = GitPrivacy {
            policy: &self.context.policy,
            once_private: self.context.once_private()?,
            unknown_filters: self.unknown_filters,
            newly_private: self.newly_private,
            repository: self.repository,
            objects,
            base: self.path,
        };
        let earlier = self.earlier.as_ref().map(|old| &old.about.private_stashes);
        for stash in stashes {
            let hex = stash.to_string();
            let was_private = earlier.is_some_and(|stashes| stashes.contains(&hex));
            let search = self.search_of_stash(stash);
            // A stash that cannot be read may hold anything.
            if was_private || privacy.is_private_stash(stash, search).unwrap_or(true) {
                state.about.private_stashes.insert(hex);
            }
        }
        for staged in &state.index {
            let is_removal = staged.mode == 0;
            let search = self.search_of_staged(staged, state.about.index_base);
            if !is_removal && privacy.is_private(&staged.path, staged.id, search) {
                state.about.private_staged.insert(text::quote(&staged.path));
            }
        }
        self.announce_private(state);
        Ok(())
    }

    fn search_of_stash(&self, id: Id) -> CredentialSearch {
        match &self.earlier {
            Some(old) if old.stashes.iter().any(|stash| stash.id == id) => self.earlier_search,
            _ => CredentialSearch::Due,
        }
    }

    /// Which credentials are new depends on the last commit, whose tree is `base`.
    fn search_of_staged(&self, staged: &Staged, base: Option<Id>) -> CredentialSearch {
        let was_cleared = |old: &RepoState| {
            old.about.index_base == base
                && old.index.binary_search(staged).is_ok()
                && !old
                    .about
                    .private_staged
                    .contains(&text::quote(&staged.path))
        };
        match &self.earlier {
            Some(old) if was_cleared(old) => self.earlier_search,
            _ => CredentialSearch::Due,
        }
    }

    fn announce_private(&self, state: &RepoState) {
        let known = self.earlier.iter().flat_map(RepoState::private_parts);
        let known = Vec::from_iter(known);
        let mut new = state.private_parts();
        new.retain(|part| !known.contains(part));
        let has_key = !self.context.policy.settings.encrypt_to.is_empty();
        if !new.is_empty() && !has_key && !self.context.writer.is_dry() {
            self.context.store.notify(&format!(
                "Held back {}, for a credential or a local-only file in it. It is saved on this machine \
                 only; a key from `claude-backup keygen` would back it up, encrypted.",
                text::first_names(&new, 5)
            ));
        }
    }

    fn keep_objects(&self, unwritten: &mut UnwrittenState) -> Result<Option<HistoryHoles>> {
        let UnwrittenState { state, files, .. } = unwritten;
        let settings = self.context.policy.settings;
        let mut keep = || git_objects::keep(self.repository, &self.history, settings, state, files);
        // It gets a second try, since a `git gc` at work moves objects from under the first.
        keep().or_else(|_| keep()).context(HISTORY_NOT_KEPT)
    }

    fn write(&self, unwritten: UnwrittenState) -> Result<Id> {
        let UnwrittenState {
            mut state,
            files,
            private_files,
            objects,
            ..
        } = unwritten;
        self.mark_private(&mut state, &files, &objects)?;
        state.files = self.write_files(files)?;
        state.private = self.write_files(private_files)?;
        state.write(self.context.writer)
    }

    fn write_files(&self, files: GitFolderFiles) -> Result<Id> {
        if files.is_empty() {
            return Ok(HASH.empty_tree());
        }
        let writer = self.context.writer;
        let mut entries = Vec::new();
        for (name, (kind, content)) in files {
            let id = writer.blob(&content)?;
            entries.push(Entry { name, kind, id });
        }
        writer.nested_tree(entries)
    }
}

/// What a merge or rebase in progress has stashed by itself.
fn autostashes(files: &GitFolderFiles) -> impl Iterator<Item = Id> {
    let is_autostash = |name: &[u8]| name.to_ascii_lowercase().ends_with(b"autostash");
    let named = files.iter().filter(move |(name, _)| is_autostash(name));
    named.filter_map(|(_, (_, content))| Id::from_hex(content.trim_end()).ok())
}

fn describe_holes(place: &str, holes: &HistoryHoles) -> String {
    let objects = text::count(holes.missing, "object");
    let mut cause = "missing or damaged there".into();
    if let Some(file) = holes.damaged_files.first() {
        cause = format!("{} is damaged", text::show_path(file));
    }
    format!(
        "the git history of {place} is saved without at least {objects} ({cause}). `git fsck` names them"
    )
}

/// Where a partial clone gets the objects that it lacks. The URL loses its credentials.
fn promisor(repository: &Repository) -> Option<Promisor> {
    let remotes = repository.config.sections_by_name("remote")?;
    let name = remotes
        .filter_map(|section| Some(section.header().subsection_name()?.to_string()))
        .find(|name| repository.flag(&format!("remote.{name}.promisor")))?;
    let setting = |key| {
        let key = format!("remote.{name}.{key}");
        Some(repository.config.string(key.as_str())?.to_string())
    };
    Some(Promisor {
        url: without_credentials(&setting("url")?),
        filter: setting("partialCloneFilter").unwrap_or_default(),
        name,
    })
}
