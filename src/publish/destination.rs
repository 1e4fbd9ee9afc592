//! Which remote a project is pushed to, and how that relates to the project's own remotes.

use anyhow::{Result, bail};
use bstr::ByteSlice;

use super::status::PushStatus;
use crate::config::Settings;
use crate::git::{Git, Remote, Repository};
use crate::project::Project;
use crate::store::{GitFile, Store};

pub fn remote_for(project: &Project, settings: &Settings) -> Result<Option<Remote>> {
    if project.is_outside() {
        return Ok(None);
    }
    let url = settings.url_for(&project.root);
    url.map(Remote::configured).transpose()
}

/// The project's repository, if `remote` is its origin.
fn cloned_from(project: &Project, remote: &Remote) -> Result<Option<Repository>> {
    let Some(repository) = Repository::open(&project.root)? else {
        return Ok(None);
    };
    match repository.remote("origin")? {
        Some(origin) if origin.identity == remote.identity => Ok(Some(repository)),
        _ => Ok(None),
    }
}

/// Fails if the remote is the project, or its origin.
pub fn require_separate(project: &Project, remote: &Remote) -> Result<()> {
    const REMEDY: &str = "and backups need a repository of their own. Change remote_url";
    if cloned_from(project, remote)?.is_some() {
        bail!("{remote} is this project's own origin, {REMEDY}");
    }
    if let Some(path) = &remote.path
        && (*path == project.root || *path == project.root.join(".git"))
    {
        bail!("{remote} is this project itself, {REMEDY}");
    }
    Ok(())
}

/// Whether the project is known to be the backup repository, or a clone of it. One that cannot be
/// read counts as an ordinary project, and so is saved.
pub fn is_backup_clone(project: &Project, remote: &Remote) -> bool {
    if let Some(path) = &remote.path
        && project.root.starts_with(path)
    {
        return true;
    }
    let Ok(Some(repository)) = cloned_from(project, remote) else {
        return false;
    };
    let authors = repository
        .git()
        .args(["for-each-ref", "--format=%(refname) %(authorname)"])
        .arg("refs/remotes/origin")
        .read();
    authors.is_ok_and(|lines| lines.contains_str(" claude-backup\n"))
}

/// Adds the remote to the project's git config, which is our only write there. An entry of that
/// name that somebody else made is left alone.
pub fn add_remote_entry(store: &Store, settings: &Settings, remote: &Remote) -> Result<()> {
    let name = &settings.remote_name;
    if name.is_empty() || remote.holds_secret() {
        return Ok(());
    }
    let Some(repository) = Repository::open(&store.project.root)? else {
        return Ok(());
    };
    let Some(branch) = PushStatus::read(store, remote)?.branch() else {
        return Ok(());
    };
    let has_entry = !repository.values(&format!("remote.{name}.url"))?.is_empty();
    if has_entry && !repository.is_our_remote(name) {
        return Ok(());
    }
    let refspec = format!("+refs/heads/{branch}:refs/remotes/{name}/{branch}");
    let wanted = [
        ("--replace-all", "claudeBackup", "true"),
        ("--replace-all", "tagOpt", "--no-tags"),
        ("--replace-all", "skipFetchAll", "true"),
        // Linked worktrees share the config, and each adds its own branch.
        ("--add", "fetch", &refspec),
        ("--replace-all", "url", &remote.url),
    ];
    for (mode, key, value) in wanted {
        let key = format!("remote.{name}.{key}");
        if !repository.values(&key)?.contains(&value.into()) {
            Git::anywhere()
                .args(["config", "--file"])
                .arg(GitFile::Config.within(&repository.common_dir))
                .args([mode, "--", &key, value])
                .read()?;
        }
    }
    Ok(())
}
