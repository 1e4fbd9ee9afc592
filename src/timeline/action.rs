//! One tool call or restore, with the snapshots before and after it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;
use super::claim::Claim;
use crate::project::Project;
use crate::text;

/// Two installations of the hook report one event within this time.
pub const SAME_MOMENT_MS: i64 = 3000;

/// The `agent` of the user's own saves.
pub const EDITOR_AGENT: &str = "editor";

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
    /// The id of its store, which another project at the same path does not share. The first release has none.
    #[serde(default)]
    pub store: Option<String>,
    pub before: Checkpoint,
    pub after: Option<Checkpoint>,
    /// What the snapshots of outside paths cover, in the form of [`crate::text::quote_path`].
    pub paths: Vec<String>,
    /// Whether those are the home folder's settings, which every action gets and keeps only if they change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_routine: bool,
}

impl Touched {
    /// Where it is today.
    pub fn project(&self) -> Result<Project> {
        Project::from_stored_name(&self.root)?.followed_to_store(self.store.as_deref())
    }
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
    /// For an undo, the ids of the actions of which it reverted only the paths in its claim.
    pub undoes_in_part: Vec<i64>,
    pub touched: Vec<Touched>,
    /// The ledger fills it in.
    pub turn: Option<i64>,
    /// `None` if it is read-only, or the first release recorded it.
    pub claim: Option<Claim>,
    /// The agent stopped without reporting its end, as it does when the user has declined it.
    pub unreported: bool,
}

impl Action {
    /// The time, in the unit of `started` and `ended`.
    pub fn now() -> i64 {
        jiff::Timestamp::now().as_millisecond()
    }

    /// Whether an agent asked for it. The others are our own restores, and what `run`, `watch` or an editor saw.
    pub fn is_tool_call(&self) -> bool {
        !self.key.is_empty()
    }

    pub fn is_editor_save(&self) -> bool {
        self.agent == EDITOR_AGENT
    }

    /// Whether it is a call of an agent's tool for editing files, which has reported success.
    pub fn is_finished_edit(&self) -> bool {
        let has_succeeded = self.ended.is_some() && !self.failed && !self.unreported;
        self.is_edit() && has_succeeded
    }

    /// Whether it is an edit tool's call that only writes, to paths that are all known.
    pub fn is_plain_edit(&self) -> bool {
        self.is_edit() && !self.destructive
    }

    fn is_edit(&self) -> bool {
        let has_edits_claim = |claim: &Claim| claim.is_complete && !claim.is_shell;
        self.is_tool_call() && self.claim.as_ref().is_some_and(has_edits_claim)
    }

    pub fn is_background(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.is_background)
    }

    pub fn has_known_effects(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.is_complete)
    }

    pub fn out_of_reach(&self) -> &[String] {
        self.claim.as_ref().map_or(&[], |claim| &claim.out_of_reach)
    }

    pub fn dumps(&self) -> &[String] {
        self.claim.as_ref().map_or(&[], |claim| &claim.dumps)
    }

    pub fn may_change_files(&self) -> bool {
        self.before.is_some() || !self.touched.is_empty()
    }

    /// Such as "action 4 (`rm -rf src`)".
    pub fn title(&self) -> String {
        let summary = text::shorten(&text::printable(&self.summary), 60);
        format!("action {} (`{summary}`)", self.id)
    }
}
