//! What a restore or an undo did, or would do.

use std::collections::HashSet;

use bstr::BString;
use serde::Serialize;

use super::disk::folder_of;
use crate::text;
use crate::timeline::{Item, RevisionNumber};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunMode {
    #[default]
    Write,
    /// Only report what would be done.
    DryRun,
}

impl RunMode {
    /// The mode that a `--dry-run` flag asks for.
    pub fn from_flag(dry_run: bool) -> Self {
        if dry_run { Self::DryRun } else { Self::Write }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Delete,
    RemoveFolder,
    CreateFolder,
    Create,
    Replace,
    SetMode,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Delete | Self::RemoveFolder => "delete",
            Self::Create | Self::CreateFolder => "create",
            Self::Replace => "replace",
            Self::SetMode => "chmod",
        }
    }

    fn makes_or_removes_folder(self) -> bool {
        matches!(self, Self::CreateFolder | Self::RemoveFolder)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    #[serde(rename = "action")]
    pub verb: Verb,
    /// What the snapshot holds at the path. A step that destroys it runs only if it is still there.
    #[serde(skip)]
    pub(super) old: Option<Item>,
    #[serde(skip)]
    pub(super) new: Option<Item>,
    /// The file is to look as if it was written before this time, in seconds.
    #[serde(skip)]
    pub(super) older_than: Option<i64>,
}

impl Step {
    pub fn shown_path(&self) -> String {
        let mut shown = text::printable(&self.path);
        if shown.is_empty() {
            shown.push('.');
        }
        if self.verb.makes_or_removes_folder() {
            shown.push('/');
        }
        shown
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub reason: String,
}

impl Skipped {
    pub(super) fn because(path: &[u8], error: &anyhow::Error) -> Self {
        Self {
            path: path.into(),
            reason: format!("{error:#}"),
        }
    }

    pub fn message(&self) -> String {
        format!(
            "{} was not restored: {}",
            text::printable(&self.path),
            self.reason
        )
    }
}

#[derive(Debug, Default, Serialize)]
pub struct RestoreReport {
    /// The snapshots that it took from.
    pub from: Vec<RevisionNumber>,
    pub dry_run: bool,
    /// The snapshot of how things were.
    pub safety: Option<u64>,
    /// Its id in the ledger.
    pub action: Option<i64>,
    pub changes: Vec<Step>,
    /// What it could not do. Any makes it a failure.
    pub skipped: Vec<Skipped>,
    /// What it did to repositories.
    pub git: Vec<String>,
    /// The dumps that it loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<String>,
    /// The bulk files that it neither replaced nor deleted.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "text::serialize_paths"
    )]
    pub left_bulk: Vec<BString>,
    /// The files that came back in an older version than their last. Any makes it a failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outdated: Vec<Skipped>,
    pub notes: Vec<String>,
    /// What the user must hear even when asking for quiet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The snapshots and ledger rows that could not be written. Any makes it a failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrecorded: Vec<String>,
}

impl RestoreReport {
    pub fn new(mode: RunMode) -> Self {
        Self {
            dry_run: mode == RunMode::DryRun,
            ..Self::default()
        }
    }

    /// The changes without the folders that only come or go along with their files.
    pub fn notable_changes(&self) -> Vec<&Step> {
        let below_root = self.changes.iter().filter(|step| !step.path.is_empty());
        let parents: HashSet<&[u8]> = below_root.map(|step| folder_of(&step.path)).collect();
        let is_implied = |step: &Step| {
            step.verb.makes_or_removes_folder() && parents.contains(step.path.as_slice())
        };
        self.changes
            .iter()
            .filter(|step| !is_implied(step))
            .collect()
    }

    /// Adds all of `other` but its safety snapshot and its action.
    pub fn absorb(&mut self, other: Self) {
        self.from.extend(other.from);
        self.changes.extend(other.changes);
        self.skipped.extend(other.skipped);
        self.git.extend(other.git);
        self.dumps.extend(other.dumps);
        self.left_bulk.extend(other.left_bulk);
        self.outdated.extend(other.outdated);
        self.notes.extend(other.notes);
        self.warnings.extend(other.warnings);
        self.unrecorded.extend(other.unrecorded);
    }

    /// Rewrites every path, for a report that is shown from another project.
    pub fn map_paths(&mut self, shown: impl Fn(&[u8]) -> BString) {
        for step in &mut self.changes {
            step.path = shown(&step.path);
        }
        for skipped in self.skipped.iter_mut().chain(&mut self.outdated) {
            skipped.path = shown(&skipped.path);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.skipped.is_empty()
            && self.git.is_empty()
            && self.dumps.is_empty()
    }

    pub fn is_success(&self) -> bool {
        self.skipped.is_empty() && self.unrecorded.is_empty() && self.outdated.is_empty()
    }
}
