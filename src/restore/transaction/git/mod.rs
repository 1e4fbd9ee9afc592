//! Brings a repository's state back: rebuilds one that is missing, or adds to one that exists.

mod backup;
mod configure;
mod index;
mod mend;
mod rebuild;
mod recovered;
mod relink;
mod trust;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

pub use self::backup::{GitBackup, HistoryNotSaved, Placement};

use crate::git::Repository;
use crate::platform;
use crate::restore::disk::Trust;
use crate::restore::report::RunMode;
use crate::store::HASH;
use crate::store::repo_state::RepoState;
use crate::text;

pub struct WantedRepository {
    pub state: RepoState,
    pub scope: RepositoryScope,
}

/// How much of a state comes back into a repository that exists.
pub enum RepositoryScope {
    Whole,
    /// Only what an action removed, which goes into the index as it is now.
    Lost(Box<RepoState>),
    /// An action removed the whole repository.
    Removed,
    /// Nothing, if an earlier try has built it. Any other repository there is in the way.
    Missing,
}

/// Returns one line for each thing that it did, or would do.
pub fn restore(
    backup: &GitBackup,
    root: &Path,
    wanted: &WantedRepository,
    mode: RunMode,
) -> Result<Vec<String>> {
    let state = &wanted.state;
    let lost = match &wanted.scope {
        RepositoryScope::Lost(lost) => Some(&**lost),
        RepositoryScope::Whole | RepositoryScope::Removed | RepositoryScope::Missing => None,
    };
    let mut done = rebuild_or_mend(backup, root, wanted, lost, mode)?;
    // If its main repository was rebuilt just before, a linked worktree has only a plain index so far.
    if mode == RunMode::Write
        && matches!(wanted.scope, RepositoryScope::Removed)
        && backup.objects.lookup(state.private, b"linked")?.is_some()
    {
        let staged = RepoState {
            refs: BTreeMap::new(),
            stashes: Vec::new(),
            private: HASH.empty_tree(),
            ..state.clone()
        };
        done.extend(rebuild_or_mend(backup, root, wanted, Some(&staged), mode)?);
    }
    let path = text::printable(state.path());
    if path.is_empty() {
        return Ok(done);
    }
    Ok(done.iter().map(|line| format!("{path}: {line}")).collect())
}

fn rebuild_or_mend(
    backup: &GitBackup,
    root: &Path,
    wanted: &WantedRepository,
    lost: Option<&RepoState>,
    mode: RunMode,
) -> Result<Vec<String>> {
    let WantedRepository { state, scope } = wanted;
    let work_dir = write::real_folder(root, &state.path(), backup.trust.name_check())?;
    if mode == RunMode::Write {
        rebuild::remove_leftovers(&work_dir)?;
    }
    if let Some(repository) = Repository::open(&work_dir)? {
        if matches!(scope, RepositoryScope::Missing) && backup.is_held_by(&repository, state)? {
            return Ok(Vec::new());
        }
        if backup.trust == Trust::Foreign {
            bail!("another repository is there already. Move its .git away and try again");
        }
        let mend = || mend::mend(backup, &repository, state, lost, mode);
        return platform::keeping_owners(&repository.common_dir, mend);
    }
    if mode == RunMode::DryRun {
        return Ok(vec!["rebuild .git".into()]);
    }
    platform::create_users_folders(&work_dir)?;
    let make = || match relink::relink_worktree(backup, &work_dir, state)? {
        Some(done) => Ok(done),
        None => rebuild::rebuild(backup, root, &work_dir, state),
    };
    platform::keeping_owners(&work_dir.join(".git"), make)
}
