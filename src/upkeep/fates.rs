//! Gathers what retention needs to know about a store's snapshots.

use anyhow::Result;

use super::days::SeenDays;
use super::deletions::LastCopies;
use crate::config::Settings;
use crate::publish::{self, PushStatus};
use crate::store::retention::{self, Candidate, Fate};
use crate::store::{Snapshot, Store};
use crate::text;
use crate::timeline::{Action, Checkpoint, Ledger};

pub struct JudgedSnapshot {
    pub snapshot: Snapshot,
    pub fate: Fate,
    /// Whether getting some deleted file back, or undoing its deletion, needs it.
    pub borders_deletion: bool,
}

/// Each of the store's snapshots, oldest first, with what retention makes of it. It fails if anything
/// that could protect one cannot be read.
pub fn fates(store: &Store, settings: &Settings) -> Result<Vec<JudgedSnapshot>> {
    let snapshots = store.snapshots_after(&store.objects()?, 0)?;
    let actions = Ledger::with(store, |ledger| ledger.all())?;
    let copies = last_copies(store, &snapshots, &actions)?;
    let marks = store.marks()?;
    let pushed_through = pushed_through(store, settings)?;
    let before_deletion = last_before_deletion(&actions);
    let last_with_files = snapshots
        .iter()
        .rfind(|snapshot| snapshot.files > 0 && !snapshot.is_imported())
        .map(|snapshot| snapshot.seq);

    let candidate = |snapshot: &Snapshot| {
        let seq = snapshot.seq;
        Candidate {
            time: snapshot.time,
            pinned: marks.pinned.contains(&seq),
            named: marks.name(seq).is_some(),
            awaits_push: !snapshot.is_imported() && pushed_through.is_some_and(|last| seq > last),
            last_seen: [before_deletion, last_with_files].contains(&Some(seq)),
            last_copy: copies.recent.contains(&seq),
            after_deletion: copies.after_recent.contains(&seq),
        }
    };
    let candidates: Vec<_> = snapshots.iter().map(candidate).collect();
    let mut fates = retention::decide(&candidates, text::now(), settings.keep_seconds());
    if store.project.is_outside() {
        // Each of these snapshots holds other paths, so none can stand in for its neighbours.
        for fate in fates.iter_mut().filter(|fate| **fate == Fate::Thinned) {
            *fate = Fate::Daily;
        }
    }
    let valued = &copies.any | &copies.after_recent;
    let judge = |(snapshot, fate): (Snapshot, Fate)| JudgedSnapshot {
        borders_deletion: valued.contains(&snapshot.seq),
        snapshot,
        fate,
    };
    Ok(snapshots.into_iter().zip(fates).map(judge).collect())
}

pub fn last_copies(
    store: &Store,
    snapshots: &[Snapshot],
    actions: &[Action],
) -> Result<LastCopies> {
    let days = SeenDays::until_now(store, snapshots);
    days.save(store);
    // An archive that was imported says nothing of what the project has lost.
    let shows_disk = |snapshot: &&Snapshot| store.project.is_outside() || !snapshot.is_imported();
    let of_disk: Vec<_> = snapshots.iter().filter(shows_disk).collect();
    let destructive = actions.iter().filter(|action| action.destructive);
    let before = destructive.filter_map(|action| action.before?.seq());
    let objects = store.objects()?;
    LastCopies::find(
        &objects,
        &of_disk,
        days.week_old_through(),
        &before.collect(),
    )
}

/// The last snapshot that the remote no longer needs. `None` for a store that nobody has tried to
/// push, such as that of a stranger's clone, which waits for nothing.
fn pushed_through(store: &Store, settings: &Settings) -> Result<Option<u64>> {
    let Some(remote) = publish::remote_for(&store.project, settings)? else {
        return Ok(None);
    };
    let status = PushStatus::read(store, &remote)?;
    let was_tried = publish::was_published(store)? || status.failure().is_some();
    Ok(was_tried.then_some(status.needed_after()))
}

/// The snapshot from before the newest action that deleted the whole project.
fn last_before_deletion(actions: &[Action]) -> Option<u64> {
    let is_deletion = |action: &&Action| action.after == Some(Checkpoint::Gone);
    actions.iter().find(is_deletion)?.before?.seq()
}
