//! The page on a remote's `main` branch that tells a visitor how to get the files back.

use super::outgoing::{self, BranchUpdate, CommitHeader, OutgoingCommit};
use super::privacy::Cleared;
use crate::git::transfer::{Branches, Connection, Failure, FetchExtent, Fetched, PushLoad};
use crate::store::{Id, Writer};

const BRANCH: &str = "main";
/// Fixed, so that two machines that race push the same commit.
const TIME: i64 = 1_767_225_600;
/// The commits with which earlier releases start a remote. Any other `main` is current, or the user's.
const OUTDATED: [&str; 1] = ["77723627fda87bef45ea564de8cd20d4ae06355e"];

/// Gives an empty remote the page, and brings one that we wrote up to date.
pub fn provide(connection: &Connection, branches: &Branches) -> Result<(), Failure> {
    // The page is the same for everybody, and so is no secret.
    let connection = &Connection {
        remote: &connection.remote.unsealed(),
        ..*connection
    };
    if branches.is_empty() {
        return push(connection, None);
    }
    if let Some(tip) = branches.get(BRANCH)
        && OUTDATED.contains(&tip.to_string().as_str())
        && connection.fetch(&[BRANCH], FetchExtent::Whole)? == Fetched::All
    {
        return push(connection, Some(*tip));
    }
    Ok(())
}

fn push(connection: &Connection, parent: Option<Id>) -> Result<(), Failure> {
    let writer = Writer::new(connection.git_dir);
    let header = CommitHeader {
        parents: Vec::from_iter(parent),
        time: TIME,
        message: "How to get your files back\n\n[skip ci]\n".into(),
    };
    let update = BranchUpdate {
        branch: BRANCH.into(),
        commit: OutgoingCommit::of_tree(&writer, Cleared::readme(&writer)?, header)?,
        expected: parent,
        load: PushLoad::Ordinary,
    };
    writer.finish()?;
    // Any reply will do: a host that protects `main` may refuse it, and the backups matter more.
    outgoing::push(connection, [&update])?;
    Ok(())
}
