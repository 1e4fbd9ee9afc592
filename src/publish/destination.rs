//! Which remote a project is pushed to, and how that relates to the project's own remotes.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use bstr::ByteSlice;

use super::encryption::{Encryption, can_open};
use crate::config::Settings;
use crate::config::keys::Identities;
use crate::git::{self, Remote, Repository};
use crate::project::Project;
use crate::store::Store;

pub fn remote_for(project: &Project, settings: &Settings) -> Result<Option<Remote>> {
    if project.is_outside() {
        return Ok(None);
    }
    let url = settings.url_for(&project.root);
    let remote = url
        .map(|url| configured_remote(url, settings))
        .transpose()?;
    Ok(remote.map(|remote| remote.reached_from(&project.root)))
}

/// An address from the settings, as those settings have it used.
pub fn configured_remote(url: &str, settings: &Settings) -> Result<Remote> {
    let audience = || Encryption::of(settings).audience();
    Ok(Remote {
        sealed_for: settings.encrypt_all.then(audience),
        ..Remote::configured(url)?
    })
}

pub fn require_recipient(settings: &Settings) -> Result<()> {
    if settings.encrypt_all && !Encryption::of(settings).is_on() {
        bail!(
            "encrypt_all is on and encrypt_to is empty, so nothing was pushed. `claude-backup keygen` \
             makes a key"
        );
    }
    Ok(())
}

/// For a command that has to read the remote. Under `encrypt_all` it fails without a key that fits.
pub fn require_key(store: &Store, settings: &Settings, identities: &Identities) -> Result<()> {
    if !remote_for(&store.project, settings)?.is_some_and(|remote| remote.is_sealed()) {
        return Ok(());
    }
    if identities.is_empty() {
        bail!("under encrypt_all, reading the remote needs your key. Pass --identity FILE");
    }
    if !can_open(identities, settings)? {
        bail!(
            "this identity cannot decrypt the backup. Pass the one that `keygen` or `init` printed"
        );
    }
    Ok(())
}

/// Every repository that git may take the remote's address for. A store sees only the user's git settings.
fn destinations_of(remote: &Remote) -> Vec<Remote> {
    git::destinations(&remote.url, &git::user_config(), Path::new("/"))
}

/// The project's repository, if one of the `destinations` is where its branches come from or go to.
fn cloned_from(project: &Project, destinations: &[Remote]) -> Result<Option<Repository>> {
    let Some(repository) = Repository::open(&project.root)? else {
        return Ok(None);
    };
    let mut origins = Vec::new();
    for name in upstream_names(&repository) {
        for key in ["url", "pushurl"] {
            for url in repository.values(&format!("remote.{name}.{key}"))? {
                origins.extend(git::destinations(
                    &url.to_string(),
                    &repository.config,
                    &project.root,
                ));
            }
        }
    }
    let is_destination = |origin: &Remote| destinations.iter().any(|own| are_same(own, origin));
    Ok(origins.iter().any(is_destination).then_some(repository))
}

/// `origin`, and the remotes that a branch of the user's own follows.
fn upstream_names(repository: &Repository) -> BTreeSet<String> {
    let mut names = BTreeSet::from(["origin".to_string()]);
    for branch in repository
        .config
        .sections_by_name("branch")
        .into_iter()
        .flatten()
    {
        let upstream = branch.value("merge").unwrap_or_default();
        if !upstream.starts_with(b"refs/heads/backup") {
            names.extend(branch.value("remote").map(|name| name.to_string()));
        }
    }
    names.retain(|name| !repository.is_our_remote(name));
    names
}

/// Hosts ignore the case of a repository's name.
fn are_same(one: &Remote, other: &Remote) -> bool {
    match one.path {
        Some(_) => one.identity == other.identity,
        None => one.identity.eq_ignore_ascii_case(&other.identity),
    }
}

/// Fails if the remote is the project, or its origin.
pub fn require_separate(project: &Project, remote: &Remote) -> Result<()> {
    const REMEDY: &str = "and backups need a repository of their own. Change remote_url";
    let mut destinations = destinations_of(remote);
    if let Some(repository) = Repository::open(&project.root)? {
        // It has what the user's settings add for this project alone.
        destinations.extend(git::destinations(
            &remote.url,
            &repository.config,
            &project.root,
        ));
    }
    if cloned_from(project, &destinations)?.is_some() {
        bail!("{remote} is this project's own origin, {REMEDY}");
    }
    let mut paths = destinations.iter().filter_map(|one| one.path.as_ref());
    if paths.any(|path| *path == project.root || *path == project.root.join(".git")) {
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
    let Ok(Some(repository)) = cloned_from(project, &destinations_of(remote)) else {
        return false;
    };
    let authors = repository
        .git()
        .args(["for-each-ref", "--format=%(refname) %(authorname)"])
        .arg("refs/remotes/origin")
        .read();
    authors.is_ok_and(|lines| lines.contains_str(" claude-backup\n"))
}
