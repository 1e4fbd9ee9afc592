//! One tool call or restore, with the snapshots before and after it.

use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum ActionKind {
    FileWrite,
    FileCreate,
    FileDelete,
    #[default]
    Command,
    Network,
    Restore,
    Undo,
}

impl ActionKind {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }
}

/// Another project, or the store for outside paths, that an action reached into.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Touched {
    /// In the form of [`crate::project::Project::stored_name`].
    pub root: String,
    pub before: Checkpoint,
    pub after: Option<Checkpoint>,
    /// What the snapshots of outside paths cover, in the form of [`crate::text::quote_path`].
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Action {
    pub id: i64,
    /// The same for the hooks before and after one tool call.
    pub key: String,
    /// In milliseconds.
    pub started: i64,
    pub ended: Option<i64>,
    pub session: String,
    pub agent: String,
    pub kind: ActionKind,
    pub tool: String,
    pub summary: String,
    /// `None` for an action that cannot change files.
    pub before: Option<Checkpoint>,
    pub after: Option<Checkpoint>,
    pub destructive: bool,
    /// Some target could not be known, so only the current project was saved.
    pub unresolved: bool,
    pub failed: bool,
    /// For an undo, the ids of the actions that it reverted.
    pub undoes: Vec<i64>,
    pub touched: Vec<Touched>,
}

impl Action {
    /// The time, in the unit of `started` and `ended`.
    pub fn now() -> i64 {
        jiff::Timestamp::now().as_millisecond()
    }
}
