//! Notices files that went missing with no action to explain it.

use crate::capture::Capture;
use crate::store::Store;
use crate::store::repo_state::RepoState;
use crate::timeline::{Action, Checkpoint, Difference, Ledger, View};

/// Leaves a notice if many files have gone since the snapshot before, and nothing explains it.
pub fn note_vanished(store: &Store, capture: &Capture) {
    let Some(previous) = capture
        .previous
        .as_ref()
        .filter(|previous| !previous.is_imported())
    else {
        return;
    };
    let is_many = |gone: u64| gone >= 20 || (gone >= 5 && gone * 2 >= previous.files);
    if !is_many(previous.files.saturating_sub(capture.snapshot.files)) {
        return;
    }
    let count = || {
        let objects = store.objects()?;
        let (old, new) = (
            View::of(&objects, previous)?,
            View::of(&objects, &capture.snapshot)?,
        );
        let head = |view: &View| {
            RepoState::read_all(&objects, view.parts.git)
                .ok()?
                .first()?
                .head()
        };
        let is_recent = |action: &Action| {
            action.before.and_then(Checkpoint::seq) >= Some(previous.seq) && action.agent != "run"
        };
        let is_explained = head(&new).is_some_and(|now| head(&old) != Some(now))
            || Ledger::with(store, |ledger| ledger.open_actions())?
                .iter()
                .any(is_recent);
        let removed = Difference::of(&old.changes(&new)?).removed;
        anyhow::Ok(if is_explained {
            0
        } else {
            removed
                .iter()
                .filter(|path| new.omission(path).is_none())
                .count() as u64
        })
    };
    if let Some(gone) = count().ok().filter(|gone| is_many(*gone)) {
        store.notify(&format!(
            "{gone} files have vanished from {} since snapshot {seq}, and no recorded action explains it. If that was not \
             meant, `claude-backup restore {seq}` brings them back.",
            store.project.folder_name(),
            seq = previous.seq
        ));
    }
}
