//! Our remote's entry in a project's git config.

use anyhow::Result;
use bstr::ByteSlice;

use super::status::PushStatus;
use crate::config::Settings;
use crate::config::locations::DataFile;
use crate::git::{Git, Remote, Repository};
use crate::platform;
use crate::store::{GitFile, Store};

/// Git pushes to a project's only remote, whatever its name. This address leads nowhere, and git
/// shows it in its complaint.
const NO_PUSH_URL: &str = "claude-backup-is-for-fetching-only";

/// Adds the remote to the project's git config, which is our only write there. An entry of that
/// name that somebody else made is left alone.
pub fn add_remote_entry(store: &Store, settings: &Settings, remote: &Remote) -> Result<()> {
    let name = &settings.remote_name;
    // A worker may push once more after `uninstall --all`.
    if name.is_empty() || platform::exists(&DataFile::Uninstalled.path()?)? {
        return Ok(());
    }
    let Some(repository) = Repository::open(&store.project.root)? else {
        return Ok(());
    };
    if repository.is_our_remote(name) {
        make_inert(&repository, name)?;
    }
    if remote.holds_secret() || remote.is_sealed() {
        return Ok(());
    }
    let Some(branch) = PushStatus::read(store, remote)?.branch() else {
        return Ok(());
    };
    let has_entry = !repository.values(&format!("remote.{name}.url"))?.is_empty();
    if !repository.is_our_remote(name) {
        if has_entry || would_lose_default_remote(&repository) {
            return Ok(());
        }
        write_entry(&repository, name, "--replace-all", "claudeBackup", "true")?;
        make_inert(&repository, name)?;
    }
    let refspec = format!("+refs/heads/{branch}:refs/remotes/{name}/{branch}");
    // Linked worktrees share the config, and each adds its own branch.
    ensure_entry(&repository, name, "--add", "fetch", &refspec)?;
    ensure_entry(&repository, name, "--replace-all", "url", &remote.url)
}

/// Git pushes to and fetches from a project's only remote. Beside ours, it would look for `origin` instead.
fn would_lose_default_remote(repository: &Repository) -> bool {
    let names = repository.remote_names();
    names.len() == 1 && !names.contains("origin")
}

/// Keeps `git push`, `git pull` and `git fetch --all` away from the backups.
fn make_inert(repository: &Repository, name: &str) -> Result<()> {
    let wanted = [
        ("pushurl", NO_PUSH_URL),
        ("tagOpt", "--no-tags"),
        ("skipFetchAll", "true"),
    ];
    for (key, value) in wanted {
        ensure_entry(repository, name, "--replace-all", key, value)?;
    }
    // Without an upstream, `git pull` merges what the first refspec names, unless that is a pattern.
    let no_merge = format!("+refs/nothing-to-pull/*:refs/remotes/{name}/nothing-to-pull/*");
    let refspecs = repository.values(&format!("remote.{name}.fetch"))?;
    if !refspecs.contains(&no_merge.as_str().into()) {
        write_entry(repository, name, "--replace-all", "fetch", &no_merge)?;
        for refspec in refspecs {
            write_entry(repository, name, "--add", "fetch", &refspec.to_string())?;
        }
    }
    Ok(())
}

/// Writes the value only if the key lacks it.
fn ensure_entry(
    repository: &Repository,
    name: &str,
    mode: &str,
    key: &str,
    value: &str,
) -> Result<()> {
    let values = repository.values(&format!("remote.{name}.{key}"))?;
    if values.contains(&value.into()) {
        return Ok(());
    }
    write_entry(repository, name, mode, key, value)
}

fn write_entry(
    repository: &Repository,
    name: &str,
    mode: &str,
    key: &str,
    value: &str,
) -> Result<()> {
    let file = GitFile::Config.within(&repository.common_dir);
    let git = Git::anywhere().args(["config", "--file"]).arg(&file).args([
        mode,
        "--",
        &format!("remote.{name}.{key}"),
        value,
    ]);
    platform::keeping_owners(&file, || git.read())?;
    Ok(())
}

/// Takes out every entry that we made, with the refs that were fetched through it. Returns whether there was one.
pub fn remove_remote_entries(root: &std::path::Path) -> Result<bool> {
    let Some(repository) = Repository::open(root)? else {
        return Ok(false);
    };
    repository.require_readable_config()?;
    let mut ours = repository.remote_names();
    ours.retain(|name| repository.is_our_remote(name));
    let file = GitFile::Config.within(&repository.common_dir);
    for name in &ours {
        let listing = ["for-each-ref", "--format=delete %(refname)"];
        let deletions = repository
            .git()
            .args(listing)
            .arg(format!("refs/remotes/{name}/"))
            .read()?;
        if !deletions.trim().is_empty() {
            let delete = repository
                .git()
                .args(["update-ref", "--no-deref", "--stdin"])
                .input(deletions);
            platform::keeping_owners(&repository.common_dir, || delete.read())?;
        }
        let git = Git::anywhere().args(["config", "--file"]).arg(&file);
        let git = git.args(["--remove-section", "--", &format!("remote.{name}")]);
        platform::keeping_owners(&file, || git.read())?;
    }
    Ok(!ours.is_empty())
}
