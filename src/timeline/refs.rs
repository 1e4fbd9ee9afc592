//! The ways to name a snapshot.

use anyhow::Result;

use crate::error::usage;
use crate::store::{Objects, Snapshot, Store};
use crate::text;

const SHORTEST_PREFIX: usize = 4;

/// `None` if no snapshot on this machine goes by it.
pub fn resolve(store: &Store, objects: &Objects, reference: &str) -> Result<Option<Snapshot>> {
    let newest_first = || anyhow::Ok(store.snapshot_ids()?.into_iter().rev());
    let read = |(seq, id)| Snapshot::read(objects, seq, id);
    if reference == "latest" {
        return store.lax_latest(objects);
    }
    if let Some(steps) = reference
        .strip_prefix("latest~")
        .or(reference.strip_prefix('~'))
    {
        let steps = if steps.is_empty() {
            Ok(1)
        } else {
            steps.parse()
        };
        return steps.ok().map_or(Ok(None), |steps| {
            newest_first()?.nth(steps).map(read).transpose()
        });
    }
    if let Some(time) = reference
        .strip_prefix('@')
        .and_then(|time| parse_time(time).ok())
    {
        return Ok(newest_first()?
            .filter_map(|entry| read(entry).ok())
            .find(|snapshot| snapshot.time <= time));
    }
    let number = reference
        .parse::<u64>()
        .ok()
        .filter(|seq| seq.to_string() == reference);
    if let Some(seq) = number.or_else(|| store.lax_marks().named(reference))
        && let Some(snapshot) = store.snapshot(objects, seq)?
    {
        return Ok(Some(snapshot));
    }
    // A number that was given out is that snapshot's for good, even once it has been dropped.
    let is_prefix = reference.len() >= SHORTEST_PREFIX
        && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_prefix || number.is_some_and(|seq| store.last_number().is_ok_and(|last| seq <= last)) {
        return Ok(None);
    }
    let prefix = reference.to_lowercase();
    let pushed = objects
        .complete(&prefix)
        .and_then(|id| objects.commit(id).ok());
    let pushed = pushed
        .as_ref()
        .and_then(|commit| commit.trailer("Snapshot-Id"));
    let is_meant = |hex: String| hex.starts_with(&prefix) || Some(hex.as_str()) == pushed;
    match newest_first()?
        .filter(|(_, id)| is_meant(id.to_string()))
        .collect::<Vec<_>>()[..]
    {
        [] => Ok(None),
        [only] => read(only).map(Some),
        _ => Err(usage(format!(
            "several snapshots have an id that starts with {prefix}. Give more of it"
        ))),
    }
}

/// A length of time ago, such as `10m`, or a date and time in the local zone.
pub fn parse_time(text: &str) -> Result<i64> {
    let local = || {
        text.parse::<jiff::civil::DateTime>()
            .ok()?
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .ok()
    };
    match text
        .parse::<jiff::Timestamp>()
        .ok()
        .or_else(|| Some(local()?.timestamp()))
    {
        Some(time) => Ok(time.as_second()),
        None => Ok(text::now().saturating_sub(text::parse_duration(text)?.as_secs() as i64)),
    }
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
