//! The branches that hold no snapshot: the README, and the one that tests a remote.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;

use super::outgoing::{self, BranchUpdate, CommitHeader, OutgoingCommit};
use super::privacy::Cleared;
use super::{destination, message, names};
use crate::git::transfer::{Connection, Failure, FetchExtent, Fetched, PushReply};
use crate::git::{Git, Remote};
use crate::project::Project;
use crate::store::Writer;
use crate::{platform, text};

/// Fixed, so that two machines that race push the same commit.
const README_TIME: i64 = 1_767_225_600;

pub fn push_readme(connection: &Connection) -> Result<(), Failure> {
    let writer = Writer::new(connection.git_dir);
    let header = CommitHeader {
        parents: Vec::new(),
        time: README_TIME,
        message: "How to get your files back\n\n[skip ci]\n".into(),
    };
    let update = BranchUpdate {
        branch: "main".into(),
        commit: OutgoingCommit::of_tree(&writer, Cleared::readme(&writer)?, header)?,
        expected: None,
    };
    writer.finish()?;
    // Any reply will do: a host that protects `main` may refuse it, and the backups matter more.
    outgoing::push(connection, [&update])?;
    Ok(())
}

/// Checks that the remote answers, and is not the project's own.
pub fn check_reachable(project: Option<&Project>, remote: &Remote) -> Result<(), Failure> {
    let scratch = prepare(project, remote)?;
    connect(scratch.path(), remote).branches()?;
    Ok(())
}

/// Checks the same, and that a commit can be pushed, fetched and removed.
pub fn check_writable(project: Option<&Project>, remote: &Remote) -> Result<(), Failure> {
    let scratch = prepare(project, remote)?;
    let connection = connect(scratch.path(), remote);
    // The first branch pushed becomes a host's default, which then cannot be removed.
    if connection.branches()?.is_empty() && remote.path.is_none() {
        push_readme(&connection)?;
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
    })
}

fn require_unrefused(reply: PushReply) -> Result<(), Failure> {
    match reply {
        PushReply::Refused(failure) => Err(failure),
        PushReply::Accepted { .. } | PushReply::Moved => Ok(()),
    }
}
