//! Finds out what a prune, on any machine, has left of this store's commits.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;

use crate::publish::context::{FetchedTip, PushContext};
use crate::publish::message::{self, CHAIN_ID, PRUNED_BEFORE, REPLACES, SNAPSHOT_ID, STORE_ID};
use crate::publish::read::TreeGauge;
use crate::store::{Commit, Id};

pub struct PruneRemains {
    /// What stands in the place of our last commit.
    pub commit: Id,
    pub tree: Id,
    /// The snapshots before this one are gone.
    pub kept_from: u64,
}

/// `None` unless the fetched commits show a prune since `ours`, and that it kept `ours` in some form.
pub fn remains_of(
    context: &PushContext,
    tip: &FetchedTip,
    ours: Id,
) -> Result<Option<PruneRemains>> {
    let store_id = context.store.record.id.as_str();
    let last = context.objects.commit(ours)?;
    if last.trailer(STORE_ID) != Some(store_id) {
        return Ok(None);
    }
    let is_twin = |commit: &Commit| {
        [SNAPSHOT_ID, CHAIN_ID]
            .iter()
            .all(|key| commit.trailer(key) == last.trailer(key))
    };
    let mut newest_prune = None;
    let mut pending = VecDeque::from([tip.id]);
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop_front() {
        // Fetches are shallow.
        if !seen.insert(id) || !context.objects.has(id) {
            continue;
        }
        let commit = context.objects.commit(id)?;
        if newest_prune.is_none() && commit.trailer(REPLACES).is_some() {
            newest_prune = Some(commit.clone());
        }
        if !is_twin(&commit) {
            pending.extend(commit.parents);
            continue;
        }
        let Some(prune) = newest_prune else {
            return Ok(None);
        };
        let kept_from = match message::kept_from(&prune, store_id) {
            Some(number) => number,
            None if message::replaces(&prune, ours) => kept_by_time(context, &prune)?,
            None => return Ok(None),
        };
        TreeGauge::new(&context.objects).require_within_limits(&[commit.tree])?;
        return Ok(Some(PruneRemains {
            commit: id,
            tree: commit.tree,
            kept_from,
        }));
    }
    Ok(None)
}

/// The first release drops each commit by its own time, so only those after the last old one surely stayed.
fn kept_by_time(context: &PushContext, prune: &Commit) -> Result<u64> {
    let Some(cutoff) = prune.trailer(PRUNED_BEFORE) else {
        return Ok(0);
    };
    // With a garbled time, none is known to have stayed.
    let cutoff = cutoff.parse().unwrap_or(i64::MAX);
    let snapshots = context.snapshots_after(0)?.snapshots;
    let recent = snapshots
        .iter()
        .rev()
        .take_while(|snapshot| snapshot.time >= cutoff);
    Ok(recent.last().map_or(u64::MAX, |snapshot| snapshot.seq))
}
