//! Copies the objects that a repository's state needs: all of them, or only the unpushed ones.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::git_files::GitFolderFiles;
use crate::config::{HistoryExtent, Settings};
use crate::git::Repository;
use crate::platform;
use crate::store::repo_state::{RefValue, RepoState};
use crate::store::{self, Closure, GitFile, HistoryCopy, Id, Kind, Objects};
use crate::text::MB;

const SHALLOW: &str = "shallow";

/// Where only unpushed history is kept, `state` and `files` are changed to say so.
pub fn keep(
    repository: &Repository,
    history: &HistoryCopy,
    settings: &Settings,
    state: &mut RepoState,
    files: &mut GitFolderFiles,
) -> Result<()> {
    let _lock = history.lock()?;
    let has_remotes = state.refs.keys().any(|name| is_remote_branch(name));
    if !has_remotes || wants_all_history(repository, settings)? {
        return history.mirror(repository);
    }
    let objects = Objects::open(&repository.common_dir, repository.hash)?.frozen();
    let shallow = cut_at_pushed(repository, &objects, state, files)?;
    let held = history.objects()?;
    let is_held = |id| held.has(id);
    let mut closure = Closure::new(&objects);
    closure.is_known = &is_held;
    closure.rewalks_commits = true;
    closure.add(state.roots(), &shallow)?;
    store::copy_objects(&repository.common_dir, &history.dir, &closure.found)?;
    Ok(())
}

fn wants_all_history(repository: &Repository, settings: &Settings) -> Result<bool> {
    if settings.history != HistoryExtent::All {
        return Ok(false);
    }
    let limit = settings.max_history_bytes();
    let mut size = HistoryCopy::packed_size(repository)?;
    // Loose objects are slow to add up, and git packs them long before they near a usual limit.
    if limit < 100 * MB {
        let objects = GitFile::Objects.within(&repository.common_dir);
        size = size.max(platform::tree_size(&objects)?);
    }
    Ok(size <= limit)
}

/// Makes the state that of a shallow clone which ends at the commits that the repository's remotes
/// have, and returns those commits.
fn cut_at_pushed(
    repository: &Repository,
    objects: &Objects,
    state: &mut RepoState,
    files: &mut GitFolderFiles,
) -> Result<HashSet<Id>> {
    let UnpushedCommits { commits, mut edge } = UnpushedCommits::find(repository, objects, state)?;
    let is_kept = |id: Id| match commit_of(objects, id) {
        Some(commit) => commits.contains(&commit) || edge.contains(&commit),
        None => true,
    };
    state
        .refs
        .retain(|_, value| value.object().is_none_or(is_kept));
    drop_dangling_symbolic_refs(state);

    // A clone that is shallow already keeps its own cut where that falls in the unpushed part.
    if let Some((_, lines)) = files.remove(SHALLOW.as_bytes().as_bstr()) {
        let own_cut = lines.lines().filter_map(|line| Id::from_hex(line).ok());
        edge.extend(own_cut.filter(|id| commits.contains(id)));
    }
    if !edge.is_empty() {
        let lines: String = edge.iter().map(|id| format!("{id}\n")).collect();
        files.insert(SHALLOW.into(), (Kind::File, lines.into_bytes()));
    }
    state.about.unpushed_only = true;
    Ok(edge.into_iter().collect())
}

/// `HEAD` stays, since it may name a branch that has no commit yet.
fn drop_dangling_symbolic_refs(state: &mut RepoState) {
    let names: BTreeSet<BString> = state.refs.keys().cloned().collect();
    state.refs.retain(|name, value| match value {
        RefValue::Symbolic(target) => name == "HEAD" || names.contains(target),
        RefValue::Object(_) => true,
    });
}

struct UnpushedCommits {
    /// Those that no remote-tracking branch has.
    commits: HashSet<Id>,
    /// The pushed commits that they build on, or that a local branch or the like points at.
    edge: BTreeSet<Id>,
}

impl UnpushedCommits {
    fn find(repository: &Repository, objects: &Objects, state: &RepoState) -> Result<Self> {
        let commits_of_refs = |is_wanted: fn(&[u8]) -> bool| -> Vec<Id> {
            let wanted = state.refs.iter().filter(|(name, _)| is_wanted(name));
            wanted
                .filter_map(|(_, value)| commit_of(objects, value.object()?))
                .collect()
        };
        let stashes = state.stashes.iter().map(|stash| stash.id);
        let in_use = stashes.chain(state.needs.iter().copied());
        let mut working = commits_of_refs(is_branch_or_head);
        working.extend(in_use.filter_map(|id| commit_of(objects, id)));
        let local = commits_of_refs(|name| !is_remote_branch(name));

        let mut input = String::new();
        for id in working.iter().chain(&local) {
            input += &format!("{id}\n");
        }
        for id in commits_of_refs(is_remote_branch) {
            input += &format!("^{id}\n");
        }
        let arguments = ["rev-list", "--boundary", "--stdin"];
        let listed = repository.git().args(arguments).input(input).read()?;

        let mut commits = HashSet::new();
        let mut edge = BTreeSet::from_iter(working);
        for line in listed.lines() {
            match line.strip_prefix(b"-") {
                Some(boundary) => edge.insert(Id::from_hex(boundary)?),
                None => commits.insert(Id::from_hex(line)?),
            };
        }
        edge.retain(|id| !commits.contains(id));
        Ok(Self { commits, edge })
    }
}

fn is_remote_branch(name: &[u8]) -> bool {
    name.starts_with(b"refs/remotes/")
}

fn is_branch_or_head(name: &[u8]) -> bool {
    name.starts_with(b"refs/heads/") || !name.starts_with(b"refs/")
}

/// The commit that an object is or, through tags, points to. `None` for another kind of object, and
/// for one that cannot be read: its ref is then kept, and copying it is what fails or skips it.
fn commit_of(objects: &Objects, mut id: Id) -> Option<Id> {
    loop {
        match objects.raw(id).ok()? {
            (gix::objs::Kind::Commit, _) => return Some(id),
            (gix::objs::Kind::Tag, tag) => {
                let hex = tag.lines().next()?.strip_prefix(b"object ")?;
                id = Id::from_hex(hex).ok()?;
            }
            _ => return None,
        }
    }
}
