//! The ways to name a snapshot.

use anyhow::{Context, Result, anyhow};

use super::damage::newest_first;
use crate::error::usage;
use crate::store::{Id, Objects, Snapshot, Store};
use crate::text;

const SHORTEST_PREFIX: usize = 4;

/// `None` if no snapshot on this machine goes by it. If the one that is meant may be a damaged one, that
/// is an error: an older snapshot never stands in for it.
pub fn resolve(store: &Store, objects: &Objects, reference: &str) -> Result<Option<Snapshot>> {
    if reference == "latest" {
        return store.latest(objects);
    }
    if let Some(steps) = reference
        .strip_prefix("latest~")
        .or(reference.strip_prefix('~'))
    {
        return by_steps_back(store, objects, steps);
    }
    if let Some(time) = reference.strip_prefix('@')
        && let Ok(time) = parse_time(time)
    {
        return by_time(store, objects, time);
    }
    let number = as_number(reference);
    let seq = match number {
        Some(seq) => Some(seq),
        None => store.marks()?.named(reference),
    };
    if let Some(seq) = seq
        && let Some(snapshot) = store.snapshot(objects, seq)?
    {
        return Ok(Some(snapshot));
    }
    // The number of a dropped snapshot must not come to mean another whose id starts with those digits.
    if let Some(seq) = number
        && seq <= store.last_number()?
    {
        return Ok(None);
    }
    by_id_prefix(store, objects, reference)
}

/// Only the plain form counts, so that `0123` can be the start of an id.
fn as_number(reference: &str) -> Option<u64> {
    let seq: u64 = reference.parse().ok()?;
    (seq.to_string() == reference).then_some(seq)
}

/// Every snapshot's number, newest first, with its id unless its ref is damaged.
fn all_numbers(store: &Store) -> Result<Vec<(u64, Option<Id>)>> {
    let ids = newest_first(store)?;
    let mut all: Vec<_> = ids
        .found
        .into_iter()
        .map(|(seq, id)| (seq, Some(id)))
        .collect();
    all.extend(ids.damaged.numbers().map(|seq| (seq, None)));
    all.sort_by_key(|(seq, _)| std::cmp::Reverse(*seq));
    all.dedup_by_key(|(seq, _)| *seq);
    Ok(all)
}

fn read(objects: &Objects, seq: u64, id: Option<Id>) -> Result<Snapshot> {
    let advice = format!(
        "snapshot {seq} is damaged. Name another by its number, or run `claude-backup verify --repair`"
    );
    match id {
        Some(id) => Snapshot::read(objects, seq, id).context(advice),
        None => Err(anyhow!(advice)),
    }
}

fn by_steps_back(store: &Store, objects: &Objects, steps: &str) -> Result<Option<Snapshot>> {
    let steps = if steps.is_empty() { "1" } else { steps };
    let Ok(steps) = steps.parse::<usize>() else {
        return Ok(None);
    };
    match all_numbers(store)?.get(steps) {
        Some((seq, id)) => read(objects, *seq, *id).map(Some),
        None => Ok(None),
    }
}

/// The newest snapshot taken at or before `time`.
fn by_time(store: &Store, objects: &Objects, time: i64) -> Result<Option<Snapshot>> {
    // A damaged snapshot is ruled out once an older one turns out to be too late as well.
    let mut damaged_candidate = None;
    for (seq, id) in all_numbers(store)? {
        match read(objects, seq, id) {
            Ok(snapshot) if snapshot.time > time => damaged_candidate = None,
            Ok(snapshot) => return damaged_candidate.map_or(Ok(Some(snapshot)), Err),
            Err(error) => damaged_candidate = damaged_candidate.or(Some(error)),
        }
    }
    damaged_candidate.map_or(Ok(None), Err)
}

fn by_id_prefix(store: &Store, objects: &Objects, reference: &str) -> Result<Option<Snapshot>> {
    let is_hex = reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_hex || reference.len() < SHORTEST_PREFIX {
        return Ok(None);
    }
    let prefix = reference.to_lowercase();
    let pushed = snapshot_in_pushed_commit(objects, &prefix);
    let mut meant = store.snapshot_ids()?;
    let is_meant = |id: Id| {
        let hex = id.to_string();
        hex.starts_with(&prefix) || Some(&hex) == pushed.as_ref()
    };
    meant.retain(|seq, id| {
        is_meant(*id)
            || Snapshot::read(objects, *seq, *id).is_ok_and(|read| is_meant(read.first_id))
    });
    if meant.len() > 1 {
        return Err(usage(format!(
            "several snapshots have an id that starts with {prefix}. Give more of it"
        )));
    }
    match meant.pop_first() {
        Some((seq, id)) => Snapshot::read(objects, seq, id).map(Some),
        None => Ok(None),
    }
}

/// The id of the snapshot that a pushed commit carries. Most prefixes name no commit at all.
fn snapshot_in_pushed_commit(objects: &Objects, prefix: &str) -> Option<String> {
    let commit = objects.commit(objects.complete(prefix)?).ok()?;
    commit.trailer("Snapshot-Id").map(String::from)
}

/// A length of time ago, such as `10m`, or a date and time in the local zone.
pub fn parse_time(written: &str) -> Result<i64> {
    if let Ok(time) = written.parse::<jiff::Timestamp>() {
        return Ok(time.as_second());
    }
    if let Ok(local) = written.parse::<jiff::civil::DateTime>()
        && let Ok(zoned) = local.to_zoned_datetime(jiff::tz::TimeZone::system())
    {
        return Ok(zoned.timestamp().as_second());
    }
    let ago = text::parse_duration(written)?;
    Ok(text::now().saturating_sub(ago.as_secs() as i64))
}

/// Refuses a name that would be read as another kind of REF.
pub fn check_name(name: &str) -> Result<()> {
    let objection = match name {
        "" => return Ok(()),
        _ if name.bytes().all(|byte| byte.is_ascii_digit()) => {
            "be all digits, which is a snapshot's number"
        }
        "latest" | "wt" => "be latest or wt, which mean something already",
        _ if name.starts_with(['~', '@']) || name.starts_with("latest~") => {
            "start with ~, @ or latest~"
        }
        _ if name.contains(char::is_control) => "hold control characters",
        _ if name.chars().count() > 200 => "be longer than 200 characters",
        _ => return Ok(()),
    };
    Err(usage(format!("a name cannot {objection}. Choose another")))
}
