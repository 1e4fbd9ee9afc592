//! How much of the work would come back after each kind of loss.

use serde::Serialize;

use super::evidence::ProjectEvidence;
use super::gap::{Gap, GapKind};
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
}

impl Survival {
    pub(super) fn of(evidence: &ProjectEvidence, gaps: &[Gap]) -> Self {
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
        let start = format!(
            "{} of your work would survive",
            amount(self.deleted_project)
        );
        if self.lost_machine == self.deleted_project {
            return format!("{start} a deleted file, a deleted project or a lost machine");
        }
        let rest = amount(self.lost_machine);
        format!("{start} a deleted file or a deleted project, and {rest} of it a lost machine")
    }
}
