//! What an undo is asked to do, and what it answers.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::reversal::UndoConflict;
use crate::restore::report::{RestoreReport, RunMode};
use crate::store::Store;
use crate::text;
use crate::timeline::{Action, Disclosure, View};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum UndoSelection {
    /// The newest action that changed something and is neither an undo nor undone.
    #[default]
    Last,
    Action(i64),
    /// By the start of its id.
    Session(String),
    /// The newest that has something left to undo.
    LastTurn,
    Turn(i64),
    /// The newest undo that has not been taken back.
    LastUndo,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum OnConflict {
    #[default]
    Refuse,
    /// Leave those paths, and do the rest.
    Skip,
    /// What that loses is saved first, like everything else.
    Overwrite,
}

#[derive(Clone, Default)]
pub struct UndoRequest {
    pub selection: UndoSelection,
    /// If there are any, only what is at or under these paths is reverted.
    pub only: Vec<PathBuf>,
    pub mode: RunMode,
    pub on_conflict: OnConflict,
    /// Also load the dumps that were taken before the actions.
    pub load_dumps: bool,
    /// Who asks, for the ledger.
    pub agent: &'static str,
}

/// Is shown a plan that rests on a guess, and says whether to go on.
pub type Consent<'a> = &'a dyn Fn(&UndoReport) -> Result<bool>;
/// Says whether the lines of a file in a store may be shown, given the views that they come from.
pub type LineScreen<'a> = &'a dyn Fn(&Store, &[u8], &[&View]) -> Result<Disclosure>;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NamedAction {
    pub id: i64,
    pub summary: String,
}

impl From<&Action> for NamedAction {
    fn from(action: &Action) -> Self {
        Self {
            id: action.id,
            summary: action.summary.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct NamedTurn {
    pub id: i64,
    pub prompt: Option<String>,
}

/// A path that changed during an action, and is not the action's to take back.
#[derive(Clone, Debug, Serialize)]
pub struct LeftPath {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub action: i64,
    pub reason: String,
}

/// Paths outside the project are absolute.
#[derive(Debug, Default, Serialize)]
pub struct UndoReport {
    #[serde(flatten)]
    pub report: RestoreReport,
    /// What it reverts, newest first.
    pub actions: Vec<NamedAction>,
    pub turn: Option<NamedTurn>,
    /// The newer actions that changed no saved file.
    pub passed_over: Vec<NamedAction>,
    /// The paths that it reverts although they are only presumed to be the actions' doing.
    #[serde(serialize_with = "text::serialize_paths")]
    pub presumed: Vec<BString>,
    /// The files that keep later edits.
    #[serde(serialize_with = "text::serialize_paths")]
    pub merged: Vec<BString>,
    pub left: Vec<LeftPath>,
    /// What these and the newer actions changed, and cannot be taken back because it was not saved.
    pub unsaved: Vec<LeftPath>,
    /// Those that it was told to skip or to overwrite.
    pub conflicts: Vec<UndoConflict>,
}

impl UndoReport {
    pub fn rests_on_a_guess(&self) -> bool {
        !self.presumed.is_empty() || !self.passed_over.is_empty()
    }

    /// Whether somebody who has agreed to `other` has agreed to this.
    pub(super) fn is_same_plan(&self, other: &Self) -> bool {
        let steps = |plan: &Self| {
            let all = plan.report.changes.iter();
            Vec::from_iter(all.map(|step| (step.path.clone(), step.verb)))
        };
        self.actions == other.actions && steps(self) == steps(other)
    }
}
