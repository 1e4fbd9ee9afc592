//! Which snapshots to keep.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use crate::config::{Settings, locations};
use crate::{platform, text};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const HOURLY_FOR: i64 = 7 * DAY;

#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    pub time: i64,
    pub pinned: bool,
    pub named: bool,
    pub awaits_push: bool,
    /// The last one before the project vanished.
    pub last_seen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Newest,
    Pinned,
    Named,
    AwaitsPush,
    LastSeen,
    Recent,
    Hourly,
    Daily,
    Thinned,
    Expired,
}

impl Fate {
    /// Not even the size limit drops it.
    pub fn is_protected(self) -> bool {
        self < Self::Recent
    }

    pub fn is_kept(self) -> bool {
        self < Self::Thinned
    }
}

/// The fate of each of a store's snapshots, which are given oldest first.
pub fn decide(snapshots: &[Candidate], now: i64, keep_seconds: i64) -> Vec<Fate> {
    let (mut hours, mut days) = (HashSet::new(), HashSet::new());
    let fate = |(from_end, snapshot): (usize, &Candidate)| {
        // One from the future, after the clock stepped back, is simply recent.
        let age = now.saturating_sub(snapshot.time);
        let (is_last_of_hour, is_last_of_day) = (
            hours.insert(snapshot.time / HOUR),
            days.insert(snapshot.time / DAY),
        );
        match snapshot {
            _ if from_end == 0 => Fate::Newest,
            Candidate { pinned: true, .. } => Fate::Pinned,
            Candidate { named: true, .. } => Fate::Named,
            Candidate {
                awaits_push: true, ..
            } => Fate::AwaitsPush,
            Candidate {
                last_seen: true, ..
            } => Fate::LastSeen,
            _ if age <= DAY => Fate::Recent,
            _ if age > keep_seconds => Fate::Expired,
            _ if age <= HOURLY_FOR && is_last_of_hour => Fate::Hourly,
            _ if is_last_of_day => Fate::Daily,
            _ => Fate::Thinned,
        }
    };
    let mut fates: Vec<Fate> = snapshots.iter().rev().enumerate().map(fate).collect();
    fates.reverse();
    fates
}

fn marker() -> Result<PathBuf> {
    Ok(locations::data_dir()?.join("over-limit"))
}

/// Records the stores' size if protected snapshots alone are past the limit, and `None` once they are not.
pub fn set_over_limit(size: Option<u64>) -> Result<()> {
    match size {
        Some(size) => platform::write_disposable(&marker()?, size.to_string().as_bytes())?,
        None => _ = std::fs::remove_file(marker()?),
    }
    Ok(())
}

pub fn require_under_limit(settings: &Settings) -> Result<()> {
    let recorded = std::fs::read_to_string(marker()?)
        .ok()
        .and_then(|size| size.parse::<u64>().ok());
    if recorded.is_none_or(|size| size <= settings.max_store_bytes()) {
        return Ok(());
    }
    // The user may have freed space since, in any way.
    let size = total_size()?;
    if size > settings.max_store_bytes() {
        bail!(
            "the stores hold {}, past max_store_gb, in snapshots that are newest, pinned, named or not pushed yet, \
             so no snapshot is added. Raise max_store_gb, or push or unpin them and run `claude-backup gc`",
            text::size(size)
        );
    }
    Ok(())
}

/// What `max_store_gb` limits.
pub fn total_size() -> Result<u64> {
    Ok(platform::lax_tree_size(&crate::project::stores_dir()?)
        + platform::lax_tree_size(&super::HistoryCopy::folder()?))
}

/// Refuses to add to a disk that is nearly full, where the user's own work would be next to fail.
pub fn require_room(folder: &Path) -> Result<()> {
    const RESERVE: u64 = 200 * text::MB;
    let Ok(disk) = fs4::statvfs(folder) else {
        return Ok(());
    };
    if disk.available_space() < RESERVE.min(disk.total_space() / 50) {
        bail!(
            "the disk that holds {} is nearly full ({} free), so no snapshot is added. Free some space, for \
                 example with `claude-backup gc --keep 20`",
            text::show_path(folder),
            text::size(disk.available_space())
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protected_and_recent_snapshots_stay_and_every_day_keeps_one() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let (now, keep) = (100 * DAY + random.i64(0..DAY), random.i64(0..40) * DAY);
            let mut rare = || random.u8(0..20) == 0;
            let flags: Vec<_> = (0..200).map(|_| [rare(), rare(), rare(), rare()]).collect();
            let mut times: Vec<_> = (0..200)
                .map(|_| now + HOUR - random.i64(0..50 * DAY))
                .collect();
            times.sort_unstable();
            let build =
                |(time, [pinned, named, awaits_push, last_seen]): (i64, [bool; 4])| Candidate {
                    time,
                    pinned,
                    named,
                    awaits_push,
                    last_seen,
                };
            let all: Vec<_> = times.into_iter().zip(flags.clone()).map(build).collect();
            let fates = decide(&all, now, keep);
            let kept: Vec<_> = all
                .iter()
                .zip(&fates)
                .filter(|(_, fate)| fate.is_kept())
                .map(|(one, _)| *one)
                .collect();
            assert_eq!(fates.last(), Some(&Fate::Newest));
            for ((snapshot, fate), flags) in all.iter().zip(&fates).zip(flags) {
                let age = now - snapshot.time;
                assert!(fate.is_protected() || !flags.contains(&true));
                assert!(fate.is_kept() || age > DAY);
                assert!(
                    age > keep
                        || kept
                            .iter()
                            .any(|other| other.time / DAY == snapshot.time / DAY)
                );
                assert!(age <= keep.max(DAY) || fate.is_protected() || !fate.is_kept());
            }
            assert!(
                decide(&kept, now, keep).iter().all(|fate| fate.is_kept()),
                "a second run drops nothing"
            );
        }
    }
}
