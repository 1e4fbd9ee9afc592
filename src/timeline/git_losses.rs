//! Names what a project's repositories have lost between two snapshots.

use anyhow::Result;
use bstr::ByteSlice;

use super::view::View;
use crate::store::repo_state::RepoState;
use crate::store::{Entry, Objects};
use crate::text;

/// What of the repositories' state is in `old` and not in `new`.
pub fn git_losses(old: &View, new: &View) -> Result<Vec<String>> {
    let mut losses = Vec::new();
    if old.parts.git == new.parts.git {
        return Ok(losses);
    }
    let later = RepoState::read_all(old.objects, new.parts.git)?;
    for before in RepoState::read_all(old.objects, old.parts.git)? {
        let after = later
            .iter()
            .find(|after| after.about.path == before.about.path);
        let lost = match after {
            Some(after) => losses_of_one(old.objects, &before, after)?,
            None => vec![".git".into()],
        };
        let mut folder = text::printable(before.path());
        if !folder.is_empty() {
            folder.push('/');
        }
        losses.extend(lost.iter().map(|loss| format!("{folder}{loss}")));
    }
    losses.dedup();
    Ok(losses)
}

fn losses_of_one(objects: &Objects, before: &RepoState, after: &RepoState) -> Result<Vec<String>> {
    let lost = before.lost_in(after)?;
    let mut losses = Vec::new();
    for name in lost.refs.keys() {
        let name = name.replacen("refs/heads/", "branch ", 1);
        losses.push(text::printable(name.replacen("refs/tags/", "tag ", 1)));
    }
    for stash in &lost.stashes {
        losses.push(format!("stash \"{}\"", text::printable(&stash.message)));
    }
    for entry in &lost.index {
        losses.push(format!("staged {}", text::printable(&entry.path)));
    }
    losses.extend(lost_private_files(objects, before, after)?);
    // HEAD still names a commit, but its tree can no longer be read.
    let lost_its_objects = before.about.index_base.is_some()
        && after.head().is_some()
        && after.about.index_base.is_none();
    if lost_its_objects {
        losses.push(".git/objects".into());
    }
    Ok(losses)
}

/// The hooks and keys that are gone, and the config if it has become shorter.
fn lost_private_files(
    objects: &Objects,
    before: &RepoState,
    after: &RepoState,
) -> Result<Vec<String>> {
    let mut differing = Vec::new();
    objects.diff(before.private, after.private, &mut |old, new| {
        differing.push((old, new))
    })?;
    let line_count = |file: &Entry| anyhow::Ok(objects.blob(file.id)?.lines().count());
    let mut losses = Vec::new();
    for (old, new) in differing {
        let Some(old) = old else {
            continue;
        };
        let is_lost = match new {
            None => true,
            Some(new) => old.name == "config" && line_count(&new)? < line_count(&old)?,
        };
        if is_lost && !old.name.starts_with(b"worktrees/") {
            losses.push(format!(".git/{}", text::printable(old.name)));
        }
    }
    Ok(losses)
}
