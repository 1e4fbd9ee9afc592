//! SHIM: the whole file. Use the items of `request` and `scan`.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use bstr::BString;

use super::{CaptureOutcome, CaptureRequest, IfUnchanged, Novelty, Preview, StoreLimits};
use crate::config::Settings;
use crate::git::Progress;
use crate::store::{Lock, Snapshot, Store};

// SHIM: use CaptureRequest
pub struct Request<'a> {
    pub subject: &'a str,
    pub paths: &'a [BString],
    pub focus: Option<&'a HashSet<BString>>,
    pub force: bool,
    pub respects_limits: bool,
    pub deadline: Instant,
    pub progress: Progress<'a>,
}

impl<'a> Request<'a> {
    pub fn new(subject: &'a str) -> Self {
        let usual = CaptureRequest::new(subject);
        Self {
            subject,
            paths: usual.paths,
            focus: usual.focus,
            force: false,
            respects_limits: true,
            deadline: usual.deadline,
            progress: usual.progress,
        }
    }

    fn typed(&self) -> CaptureRequest<'a> {
        CaptureRequest {
            subject: self.subject,
            paths: self.paths,
            focus: self.focus,
            if_unchanged: if self.force {
                IfUnchanged::SaveAgain
            } else {
                IfUnchanged::Reuse
            },
            limits: if self.respects_limits {
                StoreLimits::Respect
            } else {
                StoreLimits::Ignore
            },
            deadline: self.deadline,
            progress: self.progress,
        }
    }
}

// SHIM: use CaptureOutcome
pub struct Capture {
    pub snapshot: Snapshot,
    pub created: bool,
    pub previous: Option<Snapshot>,
    pub warnings: Vec<String>,
}

impl From<CaptureOutcome> for Capture {
    fn from(outcome: CaptureOutcome) -> Self {
        Self {
            created: outcome.is_new(),
            previous: match outcome.novelty {
                Novelty::New { previous } => previous,
                Novelty::Unchanged => None,
            },
            snapshot: outcome.snapshot,
            warnings: outcome.warnings,
        }
    }
}

// SHIM: use snapshot_tree
pub fn capture(store: &Store, settings: &Settings, request: &Request) -> Result<Capture> {
    super::snapshot_tree(store, settings, &request.typed()).map(Capture::from)
}
