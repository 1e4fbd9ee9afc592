//! Records the user's own saves, so that they are not charged to a command that runs meanwhile.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::BString;

use super::bulk::request_bulk_copy;
use super::vanished::note_vanished;
use super::{launch, unclaimed};
use crate::capture::{self, CaptureOutcome, CaptureRequest, Novelty};
use crate::config::Settings;
use crate::shell::{Footprint, Touch};
use crate::store::{Lock, Objects, Snapshot, Store};
use crate::text;
use crate::timeline::{
    self, Action, ActionKind, Checkpoint, Claim, Counts, EDITOR_AGENT, Ledger, View,
};

/// How far the time of a file may be ahead of the time of a snapshot that saw it written, in seconds.
const CLOCK_SLACK: i64 = 3;

/// Takes a snapshot, and returns those of the paths that it has recorded.
pub fn record_saves(store: &Store, settings: &Settings, paths: &[BString]) -> Result<Vec<BString>> {
    let lock = store.lock(Lock::patience())?;
    let request = CaptureRequest {
        paths,
        ..CaptureRequest::new("saved in the editor")
    };
    let capture = capture::snapshot_tree_locked(store, settings, &request, &lock)?;
    let objects = store.objects()?;
    let mut by_step: BTreeMap<[u64; 2], Vec<BString>> = BTreeMap::new();
    for path in paths {
        if let Some(step) = step_that_wrote(store, &objects, &capture.snapshot, path)? {
            by_step.entry(step).or_default().push(path.clone());
        }
    }
    for (step, saved) in &by_step {
        let action = action_of(store, *step, saved);
        Ledger::with(store, |ledger| ledger.add(&action))?;
    }
    record_the_rest(store, &objects, &capture, &by_step)?;
    drop(lock);
    note_vanished(store, &capture);
    request_bulk_copy(store)?;
    launch::follow_capture(store, settings, &capture)?;
    Ok(by_step.into_values().flatten().collect())
}

/// The two snapshots between which the file became what `newest` has. A hook or a watch may have seen the
/// save before the editor told of it. `None` if the save changed nothing that snapshots hold.
fn step_that_wrote(
    store: &Store,
    objects: &Objects,
    newest: &Snapshot,
    path: &[u8],
) -> Result<Option<[u64; 2]>> {
    let saved = View::of(objects, newest)?.item(path)?;
    if saved.is_none_or(|item| item.is_dir()) {
        return Ok(None);
    }
    let modified = std::fs::symlink_metadata(store.project.path_of(path))?.modified()?;
    // The clock of a network drive may be ahead of ours.
    let written = jiff::Timestamp::try_from(modified)?
        .as_second()
        .min(newest.time);
    let mut later = newest.clone();
    for seq in (1..newest.seq).rev() {
        if later.time + CLOCK_SLACK < written {
            break;
        }
        let earlier = store.snapshot(objects, seq)?;
        let Some(earlier) = earlier.filter(|earlier| !earlier.is_imported()) else {
            continue;
        };
        if View::of(objects, &earlier)?.item(path)? != saved {
            return Ok(Some([earlier.seq, later.seq]));
        }
        later = earlier;
    }
    Ok(None)
}

fn action_of(store: &Store, [from, to]: [u64; 2], saved: &[BString]) -> Action {
    let mut footprint = Footprint::empty();
    for path in saved {
        footprint.add(store.project.path_of(path), Touch::Writes, None);
    }
    Action {
        started: Action::now(),
        ended: Some(Action::now()),
        session: EDITOR_AGENT.into(),
        agent: EDITOR_AGENT.into(),
        tool: EDITOR_AGENT.into(),
        kind: ActionKind::FileWrite,
        summary: timeline::summarize(&format!("saved {}", text::first_names(saved, 3))),
        before: Some(Checkpoint::Snapshot(from)),
        after: Some(Checkpoint::Snapshot(to)),
        claim: Some(Claim::new(&footprint, &store.project)),
        ..Action::default()
    }
}

/// The snapshot may also hold the work of an agent without hooks, which a watch would now never see as new.
fn record_the_rest(
    store: &Store,
    objects: &Objects,
    capture: &CaptureOutcome,
    by_step: &BTreeMap<[u64; 2], Vec<BString>>,
) -> Result<()> {
    let Novelty::New {
        previous: Some(previous),
    } = &capture.novelty
    else {
        return Ok(());
    };
    let step = [previous.seq, capture.snapshot.seq];
    let [old, new] = [previous.parts(objects)?, capture.snapshot.parts(objects)?];
    let counts = Counts::between(objects, old, new)?;
    let has_others = counts.total() > by_step.get(&step).map_or(0, Vec::len);
    if has_others
        && !previous.is_imported()
        && !unclaimed::is_some_calls_doing(store, objects, [old, new])?
    {
        unclaimed::record(store, EDITOR_AGENT, step, &counts)?;
    }
    Ok(())
}
