//! Ties a linked worktree to its repository again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::backup::{GitBackup, Placement};
use super::index;
use super::mend::mend;
use crate::git::Repository;
use crate::platform;
use crate::restore::disk::Trust;
use crate::restore::report::RunMode;
use crate::store::repo_state::{RefValue, RepoState};
use crate::store::{HASH, Objects};

/// `None` if it was no linked worktree or cannot be one again, and so needs a repository of its own.
pub fn relink_worktree(
    backup: &GitBackup,
    work_dir: &Path,
    state: &RepoState,
) -> Result<Option<Vec<String>>> {
    let Some(git_dir) = former_git_dir(backup, state)? else {
        return Ok(None);
    };
    let dot_git = work_dir.join(".git");
    if !has_main_repository(&git_dir)? || dot_git.is_dir() {
        return Ok(None);
    }
    match registered_worktree(&git_dir)? {
        Some(owner) if owner == dot_git => {}
        Some(_) => return Ok(None),
        // With reftable, a worktree's HEAD is not a file that we could write.
        None if state.about.reftable => return Ok(None),
        None => register(&git_dir, &dot_git, state)?,
    }
    write_line(
        &dot_git,
        &[b"gitdir: ", platform::path_bytes(&git_dir).as_slice()].concat(),
    )?;
    let mut done = vec!["linked the worktree to its repository again".into()];
    if !platform::exists(&git_dir.join("index"))? {
        done.extend(restore_branch_and_index(backup, work_dir, &git_dir, state)?);
    }
    Ok(Some(done))
}

/// The worktree's folder in its main repository. Such a path is followed only if we saved it ourselves.
fn former_git_dir(backup: &GitBackup, state: &RepoState) -> Result<Option<PathBuf>> {
    if backup.trust == Trust::Foreign || backup.placement == Placement::Elsewhere {
        return Ok(None);
    }
    let Some(linked) = backup.objects.lookup(state.private, b"linked")? else {
        return Ok(None);
    };
    Ok(Some(platform::bytes_path(&backup.objects.blob(linked.id)?)))
}

/// `git_dir` is `worktrees/<name>` in the main repository's git folder.
fn has_main_repository(git_dir: &Path) -> Result<bool> {
    match git_dir.ancestors().nth(2) {
        Some(common_dir) => platform::exists(&common_dir.join("objects")),
        None => Ok(false),
    }
}

/// The `.git` file of the worktree that `git_dir` belongs to now.
fn registered_worktree(git_dir: &Path) -> Result<Option<PathBuf>> {
    let Some(line) = platform::read_file(&git_dir.join("gitdir"))? else {
        return Ok(None);
    };
    let path = git_dir.join(platform::bytes_path(line.trim_end()));
    Ok(Some(platform::resolve(&path)))
}

fn register(git_dir: &Path, dot_git: &Path, state: &RepoState) -> Result<()> {
    let head = match state
        .refs
        .get(b"HEAD".as_bstr())
        .context("the saved state has no HEAD")?
    {
        RefValue::Symbolic(name) => [b"ref: ", name.as_slice()].concat(),
        RefValue::Object(id) => id.to_string().into_bytes(),
    };
    std::fs::create_dir_all(git_dir)?;
    write_line(&git_dir.join("HEAD"), &head)?;
    write_line(&git_dir.join("commondir"), b"../..")?;
    write_line(&git_dir.join("gitdir"), &platform::path_bytes(dot_git))
}

fn write_line(path: &Path, line: &[u8]) -> Result<()> {
    Ok(std::fs::write(path, [line, b"\n"].concat())?)
}

/// The other branches, the stashes and the config belong to the main repository, and are left alone.
fn restore_branch_and_index(
    backup: &GitBackup,
    work_dir: &Path,
    git_dir: &Path,
    state: &RepoState,
) -> Result<Vec<String>> {
    let head = state.refs.get(b"HEAD".as_bstr());
    let mut branch = RepoState {
        stashes: Vec::new(),
        index: Vec::new(),
        private: HASH.empty_tree(),
        ..state.clone()
    };
    branch
        .refs
        .retain(|name, _| head == Some(&RefValue::Symbolic(name.clone())));
    let open = || Repository::open(work_dir)?.context("the worktree cannot be opened");
    let done = mend(backup, &open()?, state, Some(&branch), RunMode::Write)?;

    let repository = open()?;
    let objects = Objects::open(&repository.common_dir, state.hash())?;
    let entries = index::expand(&objects, repository.head_tree()?, &state.index)?;
    index::write(git_dir, state.hash(), &entries, None)?;
    Ok(done)
}
