//! Copies the objects that a repository's state needs: all of them, or only the unpushed ones.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::git_files::GitFolderFiles;
use crate::config::{HistoryExtent, Settings};
use crate::git::Repository;
use crate::platform;
use crate::store::repo_state::{RefValue, RepoState};
use crate::store::{self, Closure, GitFile, HistoryCopy, Id, Kind, Objects, WantedObjects};
use crate::text::MB;

const SHALLOW: &str = "shallow";

/// What of a history could not be copied.
pub struct HistoryHoles {
    /// How many objects are known to be missing. What only they lead to is not counted.
    pub missing: usize,
    /// The files of the repository that were found damaged.
    pub damaged_files: Vec<PathBuf>,
}

/// `state` and `files` are changed to say so where only unpushed history is kept, or some of it is damaged.
/// On the way in, `state` says whether it was incomplete last time.
pub fn keep(
    repository: &Repository,
    history: &HistoryCopy,
    settings: &Settings,
    state: &mut RepoState,
    files: &mut GitFolderFiles,
) -> Result<Option<HistoryHoles>> {
    let _lock = history.lock()?;
    let has_remotes = state.refs.keys().any(|name| is_remote_branch(name));
    let mut damaged_files = Vec::new();
    let mut may_have_holes = state.about.incomplete;
    if has_remotes
        && !wants_all_history(repository, settings)?
        // If damage hides where the pushed history ends, all that is sound is copied.
        && let Ok(objects) = cut_at_pushed(repository, state, files)
    {
        may_have_holes |= !copy_unpushed(repository, &objects, history, state, &shallow(files))?;
    } else {
        damaged_files = history.mirror(repository)?;
        may_have_holes |= !damaged_files.is_empty();
    }
    // A partial clone has holes by design.
    if !may_have_holes || state.about.promisor.is_some() {
        return Ok(None);
    }
    let missing = history.fill_holes(&repository.common_dir, &state.roots(), &shallow(files))?;
    if state.about.incomplete && missing == 0 {
        history.forget_sent()?;
    }
    state.about.incomplete = missing > 0;
    Ok((missing > 0).then_some(HistoryHoles {
        missing,
        damaged_files,
    }))
}

/// Returns whether all was there and sound.
fn copy_unpushed(
    repository: &Repository,
    objects: &Objects,
    history: &HistoryCopy,
    state: &RepoState,
    shallow: &HashSet<Id>,
) -> Result<bool> {
    let held = history.objects()?;
    let is_held = |id| held.has(id);
    let mut closure = Closure::new(objects);
    closure.is_known = &is_held;
    closure.rewalks_commits = true;
    let from = &repository.common_dir;
    let copied = closure
        .add(state.roots(), shallow)
        .and_then(|()| store::copy_objects(from, &history.dir, &closure.found));
    if copied.is_ok() {
        return Ok(closure.missing.iter().all(|id| id.is_empty_blob()));
    }
    // A pack that is only out of reach would look like damage.
    store::require_readable_packs(from)?;
    let wanted = WantedObjects {
        roots: state.roots(),
        shallow,
        hash: history.hash,
    };
    wanted.copy(from, &history.dir)?;
    Ok(false)
}

/// The commits at which the history ends.
fn shallow(files: &GitFolderFiles) -> HashSet<Id> {
    let file = files.get(SHALLOW.as_bytes().as_bstr());
    let lines = file.into_iter().flat_map(|(_, content)| content.lines());
    lines.filter_map(|line| Id::from_hex(line).ok()).collect()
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
/// have, and returns the repository's objects. If it fails, nothing is changed.
fn cut_at_pushed(
    repository: &Repository,
    state: &mut RepoState,
    files: &mut GitFolderFiles,
) -> Result<Objects> {
    let objects = Objects::open(&repository.common_dir, repository.hash)?.frozen();
    let UnpushedCommits { commits, mut edge } = UnpushedCommits::find(repository, &objects, state)?;
    let is_kept = |id: Id| match commit_of(&objects, id) {
        Some(commit) => commits.contains(&commit) || edge.contains(&commit),
        None => true,
    };
    state
        .refs
        .retain(|_, value| value.object().is_none_or(is_kept));
    drop_dangling_symbolic_refs(state);

    // A clone that is shallow already keeps its own cut where that falls in the unpushed part.
    edge.extend(shallow(files).intersection(&commits));
    files.remove(SHALLOW.as_bytes().as_bstr());
    if !edge.is_empty() {
        let lines: String = edge.iter().map(|id| format!("{id}\n")).collect();
        files.insert(SHALLOW.into(), (Kind::File, lines.into_bytes()));
    }
    state.about.unpushed_only = true;
    Ok(objects)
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
