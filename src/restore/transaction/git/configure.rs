//! Gives a rebuilt git folder its config, hooks and keys.

use std::path::Path;

use anyhow::Result;

use super::backup::{GitBackup, Placement};
use super::trust;
use super::write::{remove_setting, replace_setting, write_file};
use crate::git::Git;
use crate::platform;
use crate::restore::disk::Trust;
use crate::store::repo_state::RepoState;
use crate::store::{Entry, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RepositoryRole {
    /// Its git folder is inside another repository's, and its config says where its files are.
    Submodule,
    Standalone,
}

/// Returns notes for the user.
pub fn configure(
    backup: &GitBackup,
    git_dir: &Path,
    state: &RepoState,
    role: RepositoryRole,
) -> Result<Vec<String>> {
    let files = backup.objects.files(state.private)?;
    for file in &files {
        write_private_file(backup, git_dir, file)?;
    }
    let has_config = files.iter().any(|file| file.name == "config");
    let has_hooks = files.iter().any(|file| file.name.starts_with(b"hooks/"));
    let is_foreign = backup.trust == Trust::Foreign;

    let mut notes = Vec::new();
    if is_foreign && has_config && trust::adopt_inert_settings(git_dir)? {
        notes.push("settings that could run programs, such as filters, are off: review .git/config.rescued".into());
    }
    if is_foreign && has_hooks {
        notes.push("hooks are off: review .git/hooks.rescued".into());
    }
    if !has_config {
        notes.push("its config, with the remotes, is not in the backup".into());
    }

    point_at_working_tree(git_dir, role)?;
    if is_foreign && let Some(promisor) = &state.about.promisor {
        trust::set_promisor(git_dir, promisor)?;
    }
    if !has_config && platform::exists(&git_dir.join("info/sparse-checkout"))? {
        replace_setting(git_dir, "core.sparseCheckout", "true")?;
    }
    give_worktrees_an_index(git_dir)?;
    Ok(notes)
}

fn write_private_file(backup: &GitBackup, git_dir: &Path, file: &Entry) -> Result<()> {
    let write = |name: &[u8], kind| write_file(git_dir, name, kind, &backup.objects.blob(file.id)?);
    if backup.trust == Trust::Foreign {
        return match trust::place_private(&file.name) {
            Some(name) => write(&name, Kind::File),
            None => Ok(()),
        };
    }
    // `linked` is our own note of where a worktree's git folder was. A copy elsewhere must not claim the
    // original's worktrees.
    let is_stale_tie =
        backup.placement == Placement::Elsewhere && file.name.starts_with(b"worktrees/");
    if file.name == "linked" || is_stale_tie {
        return Ok(());
    }
    write(&file.name, file.kind)
}

/// The folder was made as a bare repository, and a saved config may name the old working tree.
fn point_at_working_tree(git_dir: &Path, role: RepositoryRole) -> Result<()> {
    let config = gix::config::File::from_path_no_includes(
        git_dir.join("config"),
        gix::config::Source::Local,
    )?;
    if !matches!(config.boolean("core.bare"), Ok(Some(false))) {
        replace_setting(git_dir, "core.bare", "false")?;
    }
    if role == RepositoryRole::Standalone && config.string("core.worktree").is_some() {
        remove_setting(git_dir, "core.worktree")?;
    }
    Ok(())
}

/// The other worktrees' indexes were lost with the git folder, and without one git takes all of a
/// worktree's files for deleted.
fn give_worktrees_an_index(git_dir: &Path) -> Result<()> {
    for worktree in platform::children(&git_dir.join("worktrees"))? {
        // This fails where the worktree's HEAD is unborn or not in the backup, which leaves nothing to index.
        let _ = Git::at(&worktree)
            .args(["read-tree", "--no-sparse-checkout", "HEAD"])
            .read();
    }
    Ok(())
}
