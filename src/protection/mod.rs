//! The one answer to "am I safe?": what would survive which loss, and each gap in that.
//!
//! `evidence` reads how things stand, `gaps` and `survival` judge it, and only [`Protection::of`] puts the
//! two together. What the remote holds is the same [`crate::publish::Confirmed`] that the gate waits for.

mod evidence;
mod gap;
mod gaps;
mod survival;

use std::path::Path;

use serde::Serialize;

pub use self::evidence::{HookCoverage, HookLookup, ProjectEvidence};
pub use self::gap::{Gap, GapKind};
pub use self::survival::{Share, Survival};
use crate::config::Settings;

#[derive(Serialize)]
pub struct Protection {
    survives: Survival,
    gaps: Vec<Gap>,
}

impl Protection {
    pub fn of(evidence: &ProjectEvidence, settings: &Settings, hooks: HookLookup) -> Self {
        let mut gaps = gaps::of_setup(Some(&evidence.project.root), settings, hooks);
        gaps.extend(gaps::of_project(evidence, settings));
        Self {
            survives: Survival::of(evidence, &gaps, settings),
            gaps,
        }
    }

    /// The only ground for the word "safe".
    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty() && self.survives.lost_machine == Share::All
    }

    pub fn survives(&self) -> Survival {
        self.survives
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }
}

/// The gaps that any project would have, or the one at `root`, whatever its snapshots hold.
pub fn setup_gaps(root: Option<&Path>, settings: &Settings, hooks: HookLookup) -> Vec<Gap> {
    gaps::of_setup(root, settings, hooks)
}
