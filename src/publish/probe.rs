//! Tests a remote, with a branch that holds nothing.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;

use super::outgoing::{self, BranchUpdate, CommitHeader, OutgoingCommit};
use super::privacy::Cleared;
use super::{destination, message, names, readme};
use crate::git::transfer::{
    Branches, Connection, Failure, FetchExtent, Fetched, PushLoad, PushReply,
};
use crate::git::{Git, Remote};
use crate::project::Project;
use crate::store::Writer;
use crate::{platform, text};

/// Checks that the remote answers, and is not the project's own. Returns its branches.
pub fn check_reachable(project: Option<&Project>, remote: &Remote) -> Result<Branches, Failure> {
    let scratch = prepare(project, remote)?;
    connect(scratch.path(), &as_reached(project, remote)).branches()
}

/// Checks the same, and that a commit can be pushed, fetched and removed.
pub fn check_writable(project: Option<&Project>, remote: &Remote) -> Result<(), Failure> {
    let scratch = prepare(project, remote)?;
    let remote = &as_reached(project, remote).unsealed();
    let connection = connect(scratch.path(), remote);
    // The first branch pushed becomes a host's default, which then cannot be removed.
    let branches = connection.branches()?;
    if remote.path.is_none() {
        readme::provide(&connection, &branches)?;
    }
    let update = test_branch(scratch.path())?;
    require_unrefused(outgoing::push(&connection, [&update])?)?;
    let fetched = connection.fetch(&[&update.branch], FetchExtent::Whole);
    require_unrefused(connection.delete(&update.branch)?)?;
    match fetched? {
        Fetched::All => Ok(()),
        Fetched::BranchMissing => {
            Err(anyhow!("the remote accepted a branch and then did not have it").into())
        }
    }
}

fn as_reached(project: Option<&Project>, remote: &Remote) -> Remote {
    match project {
        Some(project) => remote.clone().reached_from(&project.root),
        None => remote.clone(),
    }
}

/// Returns an empty repository to talk to the remote from.
fn prepare(project: Option<&Project>, remote: &Remote) -> anyhow::Result<tempfile::TempDir> {
    if let Some(project) = project {
        destination::require_separate(project, remote)?;
    }
    let scratch = platform::temp_dir(&std::env::temp_dir())?;
    Git::init_bare(scratch.path())?;
    Ok(scratch)
}

fn connect<'a>(git_dir: &'a Path, remote: &'a Remote) -> Connection<'a> {
    Connection {
        git_dir,
        remote,
        patience: Duration::from_secs(20),
        is_in_the_way: &|| false,
        progress: &|_| {},
    }
}

fn test_branch(git_dir: &Path) -> anyhow::Result<BranchUpdate> {
    let writer = Writer::new(git_dir);
    let header = CommitHeader {
        parents: Vec::new(),
        time: text::now(),
        message: message::compose("check that the remote is writable", &[]),
    };
    let commit = OutgoingCommit::of_tree(&writer, Cleared::empty(&writer)?, header)?;
    writer.finish()?;
    Ok(BranchUpdate {
        branch: format!("backup-check/{}", names::random_name()),
        commit,
        expected: None,
        load: PushLoad::Ordinary,
    })
}

fn require_unrefused(reply: PushReply) -> Result<(), Failure> {
    match reply {
        PushReply::Refused(failure) => Err(failure),
        PushReply::Accepted { .. } | PushReply::Moved => Ok(()),
    }
}
