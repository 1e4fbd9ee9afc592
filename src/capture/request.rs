//! What a caller asks of a scan, and what it gets back.

use std::collections::HashSet;
use std::time::Instant;

use bstr::BString;

use super::bulk::{BulkStatus, BulkWait};
use crate::dump::TakenDump;
use crate::git::Progress;
use crate::store::{Draft, Id, Lock, Objects, Snapshot};

pub struct CaptureRequest<'a> {
    /// What triggered it. It is published, so it must hold no secret.
    pub subject: &'a str,
    /// Paths to add to the subject. Only shared ones are added, since a name can be private too.
    pub paths: &'a [BString],
    pub sight: Sight<'a>,
    /// Files to read again, whatever their stats say.
    pub reread: Option<&'a HashSet<BString>>,
    pub bulk: BulkWait<'a>,
    pub dumps: &'a [TakenDump],
    pub if_unchanged: IfUnchanged,
    pub limits: StoreLimits,
    /// When to stop waiting for another process's lock.
    pub deadline: Instant,
    pub progress: Progress<'a>,
}

/// How much of the tree a scan has to look at.
#[derive(Clone, Copy)]
pub enum Sight<'a> {
    Whole,
    /// What the project's watcher reports, and all of it where there is none or in any doubt.
    Watched,
    /// These folders, for a caller that has just scanned and knows what it changed.
    Changed(&'a [BString]),
    /// These paths alone. All else stays as the newest snapshot has it, git state included.
    Targets(&'a [BString]),
}

/// What a snapshot rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Scanned,
    /// A watcher has answered, if only to say that it cannot tell.
    Watched,
    /// A scan of the rest has to follow.
    TargetsOnly,
}

/// What to do when the newest snapshot already holds the working tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUnchanged {
    Reuse,
    SaveAgain,
}

/// Whether low disk space or `max_store_gb` may refuse a new snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreLimits {
    Respect,
    /// For the snapshots around a restore, which has to work even when the store is too large.
    Ignore,
}

impl<'a> CaptureRequest<'a> {
    pub fn new(subject: &'a str) -> Self {
        Self {
            subject,
            paths: &[],
            sight: Sight::Whole,
            reread: None,
            bulk: BulkWait::Briefly,
            dumps: &[],
            if_unchanged: IfUnchanged::Reuse,
            limits: StoreLimits::Respect,
            deadline: Lock::patience(),
            progress: &|_| {},
        }
    }
}

pub struct CaptureOutcome {
    /// The working tree as it is now, as far as `coverage` goes.
    pub snapshot: Snapshot,
    pub coverage: Coverage,
    pub novelty: Novelty,
    /// The rule files that could not be read, and the git state that could not be saved.
    pub warnings: Vec<String>,
    /// The working trees of the repositories in the project, whether or not their state was saved.
    pub repositories: Vec<BString>,
    /// A path that kept being moved during the scan, so that the snapshot may lack it.
    pub on_the_move: Option<BString>,
}

/// Whether a scan added its snapshot.
pub enum Novelty {
    Unchanged,
    /// `previous` is `None` for a project's first snapshot.
    New {
        previous: Option<Box<Snapshot>>,
    },
}

impl CaptureOutcome {
    pub fn is_new(&self) -> bool {
        matches!(self.novelty, Novelty::New { .. })
    }
}

/// The working tree, compared with the newest snapshot.
#[derive(Clone, Debug)]
pub enum Preview {
    /// Nothing has changed since this one.
    Saved(Snapshot),
    /// Unless it is a [`Glance`]'s, its objects are in the store, and are sure to stay there only
    /// while the store's lock is held.
    Unsaved(Draft),
}

impl Preview {
    pub fn to_draft(&self) -> Draft {
        match self {
            Self::Saved(snapshot) => snapshot.to_draft(),
            Self::Unsaved(draft) => draft.clone(),
        }
    }

    pub fn tree(&self) -> Id {
        match self {
            Self::Saved(snapshot) => snapshot.tree,
            Self::Unsaved(draft) => draft.tree,
        }
    }
}

/// The working tree, looked at without adding anything to the store.
pub struct Glance {
    pub preview: Preview,
    /// The store's objects, with an unsaved tree's own folders and lists. Its files cannot be read.
    pub objects: Objects,
    /// Why a snapshot taken now would lack something, apart from the paths that it would omit.
    pub shortfalls: Vec<String>,
    pub warnings: Vec<String>,
    pub bulk: BulkStatus,
}
