//! Notices files that went missing with no action to explain it.

use anyhow::Result;

use super::run_record::RUN_AGENT;
use crate::capture::{CaptureOutcome, Novelty};
use crate::store::repo_state::RepoState;
use crate::store::{Id, Snapshot, Store};
use crate::timeline::{Action, Checkpoint, Difference, Ledger, View};

/// Leaves a notice if many files have gone since the snapshot before, and nothing explains it.
pub fn note_vanished(store: &Store, capture: &CaptureOutcome) {
    let Novelty::New {
        previous: Some(previous),
    } = &capture.novelty
    else {
        return;
    };
    let is_many = |gone: u64| gone >= 20 || (gone >= 5 && gone * 2 >= previous.files);
    let fewer_files = previous.files.saturating_sub(capture.snapshot.files);
    if previous.is_imported() || !is_many(fewer_files) {
        return;
    }
    // If the details cannot be read, the totals are reason enough to tell the user.
    let gone = unexplained_losses(store, previous, &capture.snapshot).unwrap_or(fewer_files);
    if is_many(gone) {
        let project = store.project.folder_name();
        let seq = previous.seq;
        store.notify(&format!(
            "{gone} files have vanished from {project} since snapshot {seq}, and no recorded action explains it. \
             If that was not meant, `claude-backup restore {seq}` brings them back."
        ));
    }
}

/// A checkout explains them, and so does an agent's action that is still running.
fn unexplained_losses(store: &Store, previous: &Snapshot, now: &Snapshot) -> Result<u64> {
    let objects = store.objects()?;
    let old = View::of(&objects, previous)?;
    let new = View::of(&objects, now)?;
    let new_head = head_of(&new)?;
    if new_head.is_some() && new_head != head_of(&old)? {
        return Ok(0);
    }
    let could_explain = |action: &Action| {
        !action.is_plain_edit()
            && action.agent != RUN_AGENT
            && action.before.and_then(Checkpoint::seq) >= Some(previous.seq)
    };
    let running = Ledger::with(store, |ledger| ledger.open_actions())?;
    if running.iter().any(could_explain) {
        return Ok(0);
    }
    let mut removed = Difference::of(&old.changes(&new)?).removed;
    removed.retain(|path| new.omission(path).is_none());
    Ok(removed.len() as u64)
}

fn head_of(view: &View) -> Result<Option<Id>> {
    let repositories = RepoState::read_all(view.objects, view.parts.git)?;
    Ok(repositories.first().and_then(RepoState::head))
}
