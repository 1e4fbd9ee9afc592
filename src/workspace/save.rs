//! Taking a snapshot by hand.

use anyhow::Result;
use serde::Serialize;

use super::open::Workspace;
use crate::capture::{self, CaptureRequest, IfUnchanged};
use crate::git::Progress;
use crate::publish::{self, PushOptions};
use crate::store::Store;
use crate::{background, timeline};

#[derive(Default)]
pub struct SaveRequest<'a> {
    pub message: Option<&'a str>,
    pub name: Option<&'a str>,
    /// Take one even if nothing has changed.
    pub force: bool,
    pub no_push: bool,
}

#[derive(Serialize)]
pub struct SaveReport {
    pub seq: u64,
    pub id: String,
    pub created: bool,
    pub files: u64,
    pub bytes: u64,
    pub pushed: bool,
    /// Why the push failed, if one was tried.
    pub error: Option<String>,
    pub warnings: Vec<String>,
}

impl Workspace {
    pub fn save(&self, request: &SaveRequest, progress: Progress) -> Result<SaveReport> {
        if let Some(name) = request.name {
            timeline::check_name(name)?;
        }
        let store = self.store_for_saving()?;
        if store.record.git {
            publish::opt_in(&store)?;
        }
        let subject = match request.message {
            Some(message) if !message.trim().is_empty() => message,
            _ => "manual save",
        };
        let if_unchanged = if request.force {
            IfUnchanged::SaveAgain
        } else {
            IfUnchanged::Reuse
        };
        let scan = CaptureRequest {
            if_unchanged,
            progress,
            ..CaptureRequest::new(subject)
        };
        let capture = capture::snapshot_tree(&store, &self.settings, &scan)?;
        background::note_vanished(&store, &capture);
        let created = capture.is_new();
        let snapshot = capture.snapshot;
        if let Some(name) = request.name {
            store.set_name(snapshot.seq, name)?;
        }
        let push_failure = if request.no_push {
            None
        } else {
            self.push_if_set_up(&store, progress)?
        };
        background::request_upkeep(&store, &self.settings)?;

        let mut warnings = capture.warnings;
        let pushes = self.push_status_or_warn(&store, &mut warnings);
        warnings.extend(store.take_notices());
        Ok(SaveReport {
            seq: snapshot.seq,
            id: snapshot.id.to_string(),
            created,
            files: snapshot.files,
            bytes: snapshot.bytes,
            pushed: pushes.is_some_and(|pushes| pushes.is_pushed(snapshot.seq)),
            error: push_failure,
            warnings,
        })
    }

    /// Returns why the push failed, if it did.
    fn push_if_set_up(&self, store: &Store, progress: Progress) -> Result<Option<String>> {
        if self.remote()?.is_none() || !publish::is_opted_in(store)? {
            return Ok(None);
        }
        let options = PushOptions {
            progress,
            ..PushOptions::default()
        };
        let pushed = background::push(store, &self.settings, &options);
        Ok(pushed.err().map(|failure| failure.to_string()))
    }
}
