//! Whether a project is published, and where to.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::record::{FilesRecord, PushStatus};
use crate::config::Settings;
use crate::git::transfer::{Connection, Failure, Reply, Update};
use crate::git::{Git, Remote};
use crate::project::{Project, project_id};
use crate::store::{Commit, Store, Writer};
use crate::{platform, text};

const IDENTITY: &str = "identity.json";
const OPTED_IN: &str = "opted-in";

/// Fixed at the first push, so that a later first commit or a new remote changes neither.
#[derive(Default, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub project_id: String,
}

pub fn identity(store: &Store) -> Identity {
    match store.lax_read_state::<Identity>(IDENTITY) {
        fixed if !fixed.name.is_empty() => fixed,
        _ => Identity {
            name: store.project.branch_name(),
            project_id: project_id(&store.project, &store.record.id),
        },
    }
}

pub fn fix_identity(store: &Store, files: &FilesRecord) -> Result<()> {
    if lax_was_published(store) {
        return Ok(());
    }
    store.lax_write_state(
        IDENTITY,
        &Identity {
            name: files.name.clone(),
            project_id: files.project_id.clone(),
        },
    )
}

pub fn was_published(store: &Store) -> Result<bool> {
    Ok(lax_was_published(store))
}

pub fn is_opted_in(store: &Store) -> Result<bool> {
    Ok(lax_is_opted_in(store))
}

pub fn lax_was_published(store: &Store) -> bool {
    store.dir.join(IDENTITY).exists()
}

/// Hooks publish a plain folder only once the user has asked for it.
pub fn lax_is_opted_in(store: &Store) -> bool {
    !store.project.is_outside()
        && (store.record.git || lax_was_published(store) || store.dir.join(OPTED_IN).exists())
}

pub fn opt_in(store: &Store) -> Result<()> {
    if lax_is_opted_in(store) {
        Ok(())
    } else {
        Ok(platform::write_durably(&store.dir.join(OPTED_IN), b"")?)
    }
}

pub fn remote_for(project: &Project, settings: &Settings) -> Result<Option<Remote>> {
    settings
        .url_for(&project.root)
        .filter(|_| !project.is_outside())
        .map(Remote::configured)
        .transpose()
}

fn is_origin(project: &Project, remote: &Remote) -> bool {
    let origin = project
        .repository()
        .and_then(|repository| repository.remote("origin"));
    origin.is_some_and(|origin| origin.identity == remote.identity)
}

pub fn refuse_origin(project: &Project, remote: &Remote) -> Result<()> {
    if is_origin(project, remote) {
        bail!(
            "{remote} is this project's own origin, and backups need a repository of their own. Change remote_url"
        );
    }
    if remote
        .path
        .as_ref()
        .is_some_and(|path| *path == project.root || *path == project.root.join(".git"))
    {
        bail!(
            "{remote} is this project itself, and backups need a repository of their own. Change remote_url"
        );
    }
    Ok(())
}

/// Whether the project is the backup repository, or somebody's look into it.
pub fn is_backup_clone(project: &Project, remote: &Remote) -> bool {
    let holds_backups = || {
        let git = project.repository()?.git();
        let listed = git
            .args([
                "for-each-ref",
                "--format=%(refname) %(authorname)",
                "refs/remotes/origin",
            ])
            .read()
            .ok()?;
        Some(bstr::ByteSlice::contains_str(
            &listed[..],
            " claude-backup\n",
        ))
    };
    let is_inside = remote
        .path
        .as_ref()
        .is_some_and(|path| project.root.starts_with(path));
    is_inside || (is_origin(project, remote) && holds_backups() == Some(true))
}

/// Adds the remote to the project's git config: our one write there. Somebody else's entry is left alone.
pub fn add_remote_entry(store: &Store, settings: &Settings, remote: &Remote) -> Result<()> {
    let name = &settings.remote_name;
    let Some(repository) = store
        .project
        .repository()
        .filter(|_| !name.is_empty() && !remote.holds_secret())
    else {
        return Ok(());
    };
    let Some(branch) = PushStatus::lax_read(store, remote).branch() else {
        return Ok(());
    };
    let values = |key: &str| {
        repository
            .config
            .strings(format!("remote.{name}.{key}").as_str())
            .unwrap_or_default()
    };
    if !values("url").is_empty() && !repository.is_our_remote(name) {
        return Ok(());
    }
    let refspec = format!("+refs/heads/{branch}:refs/remotes/{name}/{branch}");
    let wanted = [
        ("claudeBackup", "true"),
        ("tagOpt", "--no-tags"),
        ("skipFetchAll", "true"),
        // Linked worktrees share the config, and each adds its own branch.
        ("fetch", &refspec),
        ("url", &remote.url),
    ];
    for (key, value) in wanted
        .into_iter()
        .filter(|(key, value)| !values(key).iter().any(|known| *known == *value))
    {
        let git = Git::anywhere()
            .args(["config", "--file"])
            .arg(repository.common_dir.join("config"));
        let mode = if key == "fetch" {
            "--add"
        } else {
            "--replace-all"
        };
        git.args([mode, "--", &format!("remote.{name}.{key}"), value])
            .read()?;
    }
    Ok(())
}

/// Checks that the remote answers and, with `round_trip`, that a commit can be pushed, fetched and removed.
pub fn check_writable(
    project: Option<&Project>,
    remote: &Remote,
    round_trip: bool,
) -> Result<(), Failure> {
    project.map_or(Ok(()), |project| refuse_origin(project, remote))?;
    let scratch = platform::temp_dir(&std::env::temp_dir()).map_err(anyhow::Error::from)?;
    Git::init_bare(scratch.path())?;
    let connection = Connection {
        git_dir: scratch.path(),
        remote,
        patience: Duration::from_secs(20),
        progress: &|_| {},
    };
    let branches = connection.branches()?;
    if !round_trip {
        return Ok(());
    }
    let writer = Writer::new(scratch.path());
    let branch = format!(
        "backup-check/{}",
        text::digest(fastrand::u64(..).to_le_bytes())
    );
    let message = super::message("check that the remote is writable", &[]);
    let commit = writer.commit(&Commit {
        tree: writer.tree([])?,
        parents: Vec::new(),
        time: text::now(),
        message,
    })?;
    writer.finish()?;
    // The first branch pushed becomes a host's default, which then cannot be removed.
    if branches.is_empty() && remote.path.is_none() {
        super::survey::push_readme(&connection)?;
    }
    let require = |reply| match reply {
        Reply::Refused(failure) => Err(failure),
        _ => Ok(()),
    };
    require(connection.push(&[&Update {
        branch: branch.clone(),
        commit,
        expected: None,
    }])?)?;
    let arrived = connection.fetch(&[&branch], crate::git::transfer::Extent::Whole);
    require(connection.delete(&branch)?)?;
    arrived?
        .then_some(())
        .ok_or(anyhow::anyhow!("the remote accepted a branch and then did not have it").into())
}
