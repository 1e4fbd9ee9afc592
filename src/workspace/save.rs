//! Taking a snapshot by hand.

use anyhow::Result;
use serde::Serialize;

use super::open::Workspace;
use crate::capture::{
    self, BulkWait, CaptureOutcome, CaptureRequest, CatchUp, CopyPriority, IfUnchanged,
};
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
        let capture = self.with_all_bulk(&store, capture, scan)?;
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
            id: snapshot.first_id.to_string(),
            created,
            files: snapshot.files,
            bytes: snapshot.bytes,
            pushed: pushes.is_some_and(|pushes| pushes.is_pushed(snapshot.seq)),
            error: push_failure,
            warnings,
        })
    }

    /// The copying is done outside the scan, so that hooks are not held up meanwhile.
    fn with_all_bulk(
        &self,
        store: &Store,
        first: CaptureOutcome,
        scan: CaptureRequest,
    ) -> Result<CaptureOutcome> {
        if !capture::is_behind(store)? {
            return Ok(first);
        }
        self.catch_up(store, scan.progress)?;
        let request = CaptureRequest {
            if_unchanged: IfUnchanged::Reuse,
            bulk: BulkWait::ForAll,
            ..scan
        };
        let last = capture::snapshot_tree(store, &self.settings, &request)?;
        Ok(CaptureOutcome {
            novelty: if last.is_new() {
                last.novelty
            } else {
                first.novelty
            },
            ..last
        })
    }

    fn catch_up(&self, store: &Store, progress: Progress) -> Result<()> {
        let catch_up = CatchUp {
            store,
            settings: &self.settings,
            priority: CopyPriority::Foreground,
            progress,
        };
        catch_up.run().map(drop)
    }

    /// For a command that is about to take from the snapshots, some of which may still be owed bulk data.
    /// A failure must not keep anybody from their files, so it is returned as a warning.
    pub fn wait_for_bulk(&self, progress: Progress) -> Option<String> {
        let wait =
            || Store::open(&self.project)?.map_or(Ok(()), |store| self.catch_up(&store, progress));
        wait()
            .err()
            .map(|error| format!("the copy of bulk data could not be finished: {error:#}"))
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
