//! The one exit: the only code that writes a commit for a remote, or pushes one.

use anyhow::{Result, bail};

use super::packs::StateFile;
use super::privacy::{Cleared, PlainTree};
use super::sealed::SealedFile;
use crate::git::transfer::{Connection, Failure, PushLoad, PushReply, RefUpdate};
use crate::store::{Commit, Id, Writer};

/// All of a commit but its tree. Each parent is on the remote already, or an [`OutgoingCommit`].
#[derive(Clone)]
pub struct CommitHeader {
    pub parents: Vec<Id>,
    pub time: i64,
    pub message: String,
}

/// A commit whose tree has passed the privacy check.
#[derive(Clone, Copy)]
pub struct OutgoingCommit {
    id: Id,
    /// Whether it is ciphertext alone. Nothing else may go to a remote under `encrypt_all`.
    is_opaque: bool,
}

impl OutgoingCommit {
    pub fn of_tree(
        writer: &Writer,
        tree: Cleared<PlainTree>,
        header: CommitHeader,
    ) -> Result<Self> {
        Self::write(writer, tree.id(), header)
    }

    /// Each state commit holds only its own chunks, so the store never needs the older ones.
    pub fn of_state(writer: &Writer, files: &[StateFile], header: CommitHeader) -> Result<Self> {
        let entries = files.iter().map(|file| file.entry().clone());
        Self::write(writer, writer.nested_tree(entries.collect())?, header)
    }

    pub fn of_sealed(writer: &Writer, files: &[SealedFile], header: CommitHeader) -> Result<Self> {
        let entries = files.iter().map(|file| file.entry().clone());
        Ok(Self {
            is_opaque: true,
            ..Self::write(writer, writer.nested_tree(entries.collect())?, header)?
        })
    }

    pub fn id(self) -> Id {
        self.id
    }

    fn write(writer: &Writer, tree: Id, header: CommitHeader) -> Result<Self> {
        let commit = Commit {
            tree,
            parents: header.parents,
            time: header.time,
            message: header.message,
        };
        Ok(Self {
            id: writer.commit(&commit)?,
            is_opaque: false,
        })
    }
}

pub struct BranchUpdate {
    pub branch: String,
    pub commit: OutgoingCommit,
    /// Where the branch was last seen; `None` if it did not exist.
    pub expected: Option<Id>,
    pub load: PushLoad,
}

/// Fast-forwards all of the branches or none.
pub fn push<'a>(
    connection: &Connection,
    updates: impl IntoIterator<Item = &'a BranchUpdate>,
) -> Result<PushReply, Failure> {
    connection.push(&ref_updates(connection, updates)?)
}

/// Rewrites the branches, if each is still where it is expected.
pub fn replace(connection: &Connection, updates: &[BranchUpdate]) -> Result<PushReply, Failure> {
    connection.replace(&ref_updates(connection, updates)?)
}

fn ref_updates<'a>(
    connection: &Connection,
    updates: impl IntoIterator<Item = &'a BranchUpdate>,
) -> Result<Vec<RefUpdate<'a>>> {
    let mut converted = Vec::new();
    for update in updates {
        if connection.remote.is_sealed() && !update.commit.is_opaque {
            bail!("a commit that is not encrypted was about to be pushed under encrypt_all");
        }
        converted.push(RefUpdate {
            branch: &update.branch,
            commit: update.commit.id,
            expected: update.expected,
            load: update.load,
        });
    }
    Ok(converted)
}
