//! A loss that no snapshot of files covers: a database server, a volume, a bucket, a remote branch.

use std::path::PathBuf;

use serde::Serialize;

use super::engine::DatabaseEngine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LossKind {
    Database,
    Volume,
    Bucket,
    Infrastructure,
    RemoteBranch,
    RemoteRepository,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutOfReach {
    pub kind: LossKind,
    /// A noun phrase that finishes "it would destroy ...". It is printable, and holds no credential.
    pub what: String,
    /// The simple command that destroys, first bare and then inside each of its wrappers in turn.
    /// Variables are filled in, so these may hold a password.
    pub spellings: Vec<String>,
    pub aim: Aim,
    /// The files of settings, schemas and environments that its options choose in place of the usual ones.
    pub chosen_settings: Vec<String>,
    /// `None` unless its program works with only one.
    pub engine: Option<DatabaseEngine>,
}

impl OutOfReach {
    /// Whether the two differ at most in how their commands are spelled.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.what == other.what
            && self.aim == other.aim
            && self.chosen_settings == other.chosen_settings
    }
}

/// What a command points at, which decides whether a dump can stand for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aim {
    /// It names these databases, and no host, URL, linked project or unresolved variable.
    Databases(Vec<String>),
    /// It names no database or place, and so takes the project's own.
    Default,
    /// It may hit another server, project or environment. No dump covers it.
    Elsewhere,
    /// It hits only these database files, which are among the command's targets.
    SqliteFiles(Vec<PathBuf>),
}
