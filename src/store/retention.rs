//! Which snapshots to keep.

use std::collections::HashSet;

use serde::Serialize;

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
    /// It holds the last copy of a file that was deleted within the past week.
    pub last_copy: bool,
    /// It is the first without such a file, and so is needed to undo the deletion.
    pub after_deletion: bool,
}

impl Candidate {
    /// The strongest reason to keep it whatever its age.
    fn protection(&self) -> Option<Fate> {
        let reasons = [
            (self.pinned, Fate::Pinned),
            (self.named, Fate::Named),
            (self.awaits_push, Fate::AwaitsPush),
            (self.last_seen, Fate::LastSeen),
            (self.last_copy, Fate::LastCopy),
        ];
        let (_, fate) = reasons.into_iter().find(|(applies, _)| *applies)?;
        Some(fate)
    }
}

/// Why a snapshot is kept or dropped, from the strongest claim to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Newest,
    Pinned,
    Named,
    AwaitsPush,
    LastSeen,
    LastCopy,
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
    let mut hours = HashSet::new();
    let mut days = HashSet::new();
    let mut fates = Vec::new();
    for snapshot in snapshots.iter().rev() {
        let is_last_of_hour = hours.insert(snapshot.time / HOUR);
        let is_last_of_day = days.insert(snapshot.time / DAY);
        // One from the future, after the clock stepped back, is simply recent.
        let age = now.saturating_sub(snapshot.time);
        let fate = if fates.is_empty() {
            Fate::Newest
        } else if let Some(protection) = snapshot.protection() {
            protection
        } else if age <= DAY || snapshot.after_deletion {
            Fate::Recent
        } else if age > keep_seconds {
            Fate::Expired
        } else if age <= HOURLY_FOR && is_last_of_hour {
            Fate::Hourly
        } else if is_last_of_day {
            Fate::Daily
        } else {
            Fate::Thinned
        };
        fates.push(fate);
    }
    fates.reverse();
    fates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_age_has_its_fate() {
        let now = 100 * DAY;
        let ages_and_fates = [
            (30 * DAY + 1, Fate::Expired),
            (30 * DAY, Fate::Daily),
            (8 * DAY + 2 * HOUR, Fate::Thinned),
            (8 * DAY + HOUR, Fate::Daily),
            (7 * DAY, Fate::Hourly),
            (6 * DAY + 20, Fate::Thinned),
            (6 * DAY + 10, Fate::Hourly),
            (DAY, Fate::Recent),
            (-HOUR, Fate::Recent),
            (-DAY, Fate::Newest),
        ];
        let snapshots = ages_and_fates.map(|(age, _)| Candidate {
            time: now - age,
            ..Candidate::default()
        });
        let expected = ages_and_fates.map(|(_, fate)| fate);
        assert_eq!(decide(&snapshots, now, 30 * DAY), expected);
    }

    #[test]
    fn protected_and_recent_snapshots_stay_and_every_day_keeps_one() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let now = 100 * DAY + random.i64(0..DAY);
            let keep = random.i64(0..40) * DAY;
            let mut rare = || random.u8(0..20) == 0;
            let flags: Vec<_> = (0..200).map(|_| [(); 5].map(|()| rare())).collect();
            let mut times: Vec<_> = (0..200)
                .map(|_| now + HOUR - random.i64(0..50 * DAY))
                .collect();
            times.sort_unstable();
            let build =
                |(time, [pinned, named, awaits_push, last_seen, last_copy]): (i64, [bool; 5])| {
                    Candidate {
                        time,
                        pinned,
                        named,
                        awaits_push,
                        last_seen,
                        last_copy,
                        after_deletion: false,
                    }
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
