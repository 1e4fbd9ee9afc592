//! The upkeep that the user asks for.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::fates::{JudgedSnapshot, fates};
use super::histories::tidy_histories;
use super::size_limit;
use super::tidy::{self, Freeing};
use crate::config::{Settings, locations};
use crate::store::retention::Fate;
use crate::store::{Lock, LockName, Store, space};
use crate::text;

/// What `gc` is asked to drop. With nothing set, what retention would.
#[derive(Default)]
pub struct GcRequest {
    pub snapshots: Vec<u64>,
    pub keep: Option<usize>,
    pub before: Option<i64>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Collected {
    pub dropped: Vec<u64>,
    pub kept: usize,
    /// Those that were asked for, and wait for a push.
    pub spared: Vec<u64>,
    pub freed_bytes: u64,
    /// Whether the disk was too full for all that was dropped to be freed.
    pub cramped: bool,
    pub dry_run: bool,
}

/// What the choice needs to know of one snapshot.
struct GcCandidate {
    seq: u64,
    time: i64,
    fate: Fate,
}

#[derive(Debug, PartialEq)]
struct Choice {
    dropped: BTreeSet<u64>,
    spared: Vec<u64>,
}

pub fn gc(store: &Store, settings: &Settings, request: &GcRequest) -> Result<Collected> {
    tidy::require_sound(store)?;
    let mut candidates = Vec::new();
    for JudgedSnapshot { snapshot, fate, .. } in fates(store, settings)? {
        candidates.push(GcCandidate {
            seq: snapshot.seq,
            time: snapshot.time,
            fate,
        });
    }
    let mut choice = choose(&candidates, &store.marks()?.pinned, request)?;

    let mut freed_bytes = 0;
    if !request.dry_run {
        // Another store that cannot be read is no reason to leave this one as it is.
        let size_before = space::total_size();
        carry_out(store, settings, &choice.dropped)?;
        freed_bytes = size_before?.saturating_sub(space::total_size()?);
        // The size limit may have dropped more, and a new pin fewer.
        let left = store.snapshot_ids()?;
        choice.dropped = candidates.iter().map(|snapshot| snapshot.seq).collect();
        choice.dropped.retain(|seq| !left.contains_key(seq));
    }
    Ok(Collected {
        kept: candidates.len().saturating_sub(choice.dropped.len()),
        dropped: choice.dropped.into_iter().collect(),
        spared: choice.spared,
        freed_bytes,
        cramped: !request.dry_run && store.has_unfreed()?,
        dry_run: request.dry_run,
    })
}

/// A snapshot that is named by its number goes unless it is pinned. A rule also passes over the newest,
/// and those that wait for a push. `candidates` are oldest first.
fn choose(
    candidates: &[GcCandidate],
    pinned: &BTreeSet<u64>,
    request: &GcRequest,
) -> Result<Choice> {
    if let Some(seq) = request.snapshots.iter().find(|seq| pinned.contains(seq)) {
        bail!(
            "snapshot {seq} is pinned, so nothing was dropped. Run `claude-backup unpin {seq}` first"
        );
    }
    let mut choice = Choice {
        dropped: request.snapshots.iter().copied().collect(),
        spared: Vec::new(),
    };
    let newest_first = candidates.iter().rev();
    let unpinned = newest_first.filter(|snapshot| !pinned.contains(&snapshot.seq));
    for (newer, snapshot) in unpinned.enumerate() {
        if !request.rule_takes(snapshot, newer) {
            continue;
        }
        match snapshot.fate {
            Fate::Newest => {}
            Fate::AwaitsPush => choice.spared.push(snapshot.seq),
            _ => _ = choice.dropped.insert(snapshot.seq),
        }
    }
    Ok(choice)
}

impl GcRequest {
    /// `newer` counts the unpinned snapshots after this one.
    fn rule_takes(&self, snapshot: &GcCandidate, newer: usize) -> bool {
        if self.keep.is_none() && self.before.is_none() {
            return self.snapshots.is_empty() && !snapshot.fate.is_kept();
        }
        let is_beyond_count = self.keep.is_none_or(|keep| newer >= keep);
        let is_old_enough = self.before.is_none_or(|time| snapshot.time <= time);
        is_beyond_count && is_old_enough
    }
}

fn carry_out(store: &Store, settings: &Settings, dropped: &BTreeSet<u64>) -> Result<()> {
    tidy::drop_and_free(store, dropped)?;
    // The rest needs room, and can wait until there is some.
    space::unless_full(tidy::trim_ledger(store))?;
    let freeing = if dropped.is_empty() {
        Freeing::IfGrown
    } else {
        Freeing::Now
    };
    space::unless_full(tidy_histories(store, freeing))
        .with_context(|| format!("dropped {}, but", text::count(dropped.len(), "snapshot")))?;
    let _round = Lock::acquire(
        LockName::UpkeepRound,
        &locations::data_dir()?,
        Lock::patience(),
    )?;
    space::unless_full(size_limit::enforce(store, settings)).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Snapshot N was taken at time N, and 2 is pinned.
    fn choice_for(request: GcRequest) -> Result<(Vec<u64>, Vec<u64>)> {
        use Fate::*;
        let fates = [Expired, Pinned, Named, Thinned, Recent, AwaitsPush, Newest];
        let candidate = |(seq, fate)| GcCandidate {
            seq,
            time: seq as i64,
            fate,
        };
        let candidates: Vec<_> = (1..).zip(fates).map(candidate).collect();
        let choice = choose(&candidates, &[2].into(), &request)?;
        Ok((choice.dropped.into_iter().collect(), choice.spared))
    }

    #[test]
    fn with_no_rule_retention_decides() {
        assert_eq!(
            choice_for(GcRequest::default()).unwrap(),
            (vec![1, 4], vec![])
        );
    }

    #[test]
    fn rules_pass_over_the_newest_the_pinned_and_the_unpushed() {
        let cases = [
            (Some(0), None, vec![1, 3, 4, 5], vec![6]),
            (Some(3), None, vec![1, 3, 4], vec![]),
            (None, Some(3), vec![1, 3], vec![]),
            (None, Some(9), vec![1, 3, 4, 5], vec![6]),
            (Some(5), Some(4), vec![1], vec![]),
        ];
        for (keep, before, dropped, spared) in cases {
            let request = GcRequest {
                keep,
                before,
                ..GcRequest::default()
            };
            assert_eq!(
                choice_for(request).unwrap(),
                (dropped, spared),
                "{keep:?} {before:?}"
            );
        }
    }

    #[test]
    fn only_a_pin_saves_a_snapshot_that_is_named_by_number() {
        let naming = |snapshots| GcRequest {
            snapshots,
            ..GcRequest::default()
        };
        assert_eq!(
            choice_for(naming(vec![6, 7])).unwrap(),
            (vec![6, 7], vec![])
        );
        let refusal = choice_for(naming(vec![1, 2])).unwrap_err();
        assert!(refusal.to_string().contains("snapshot 2 is pinned"));
    }
}
