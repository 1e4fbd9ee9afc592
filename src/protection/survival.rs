//! How much of the work would come back after each kind of loss.

use serde::Serialize;

use super::evidence::ProjectEvidence;
use super::gap::{Gap, GapKind};
use crate::config::{HistoryExtent, Settings};
use crate::publish::{Confirmed, PushStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Share {
    None,
    Part,
    All,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Survival {
    pub deleted_file: Share,
    pub deleted_project: Share,
    pub lost_machine: Share,
    /// The user has turned the saving of git history off, so it does not count as their work.
    #[serde(skip)]
    is_without_history: bool,
}

impl Survival {
    pub(super) fn of(evidence: &ProjectEvidence, gaps: &[Gap], settings: &Settings) -> Self {
        let has = |kinds: &[GapKind]| gaps.iter().any(|gap| kinds.contains(&gap.kind));
        let is_all_kept = evidence.is_saved() && !has(&[GapKind::NotSaved, GapKind::Damaged]);
        let here = match &evidence.latest {
            None => Share::None,
            Some(_) if is_all_kept => Share::All,
            Some(_) => Share::Part,
        };
        let was_pushed = evidence
            .pushes
            .as_ref()
            .and_then(PushStatus::name)
            .is_some();
        let elsewhere = if !was_pushed || has(&[GapKind::SameDisk, GapKind::RemoteMissing]) {
            Share::None
        } else if evidence.confirmed < Confirmed::History
            || has(&[GapKind::PrivateNotPushed, GapKind::Unpushed])
        {
            Share::Part
        } else {
            here
        };
        Self {
            deleted_file: here,
            deleted_project: here,
            lost_machine: elsewhere,
            is_without_history: settings.history == HistoryExtent::Off
                && evidence.project.is_repository(),
        }
    }

    /// Such as "all of your work would survive a deleted file or a deleted project, and none of it a lost
    /// machine".
    pub fn sentence(self) -> String {
        let amount = |share| match share {
            Share::None => "none",
            Share::Part => "part",
            Share::All => "all",
        };
        let work = if self.is_without_history {
            "your files, but no git history (that setting is off),"
        } else {
            "your work"
        };
        let start = format!("{} of {work} would survive", amount(self.deleted_project));
        if self.lost_machine == self.deleted_project {
            return format!("{start} a deleted file, a deleted project or a lost machine");
        }
        let rest = amount(self.lost_machine);
        format!("{start} a deleted file or a deleted project, and {rest} of it a lost machine")
    }
}
