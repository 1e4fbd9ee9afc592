//! Tells which snapshots are surely more than a week old. Their times cannot: a clock that steps forward
//! ages them all at once. So days are counted as upkeep sees them pass, and a step counts as one at most.

use serde::{Deserialize, Serialize};

use crate::store::{CacheFile, Snapshot, Store, StoreFile};
use crate::text;

const DAY: i64 = 86_400;
const WEEK_DAYS: usize = 7;

/// The last few moments, each at least a day after the one before.
#[derive(Default, Serialize, Deserialize)]
pub struct SeenDays {
    moments: Vec<SeenMoment>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SeenMoment {
    time: i64,
    /// The newest snapshot at that time.
    seq: u64,
}

impl SeenDays {
    /// Counts the present too. Where there is no count yet, the snapshots show which days have passed.
    pub fn until_now(store: &Store, snapshots: &[Snapshot]) -> Self {
        let mut days = Self::file(store).load();
        if days.moments.is_empty() {
            for snapshot in snapshots {
                days.see(snapshot.time, snapshot.seq);
            }
        }
        days.see(text::now(), snapshots.last().map_or(0, |last| last.seq));
        days
    }

    pub fn save(&self, store: &Store) {
        Self::file(store).save(self);
    }

    fn file(store: &Store) -> CacheFile<Self> {
        CacheFile::at(store.path(StoreFile::Days))
    }

    fn see(&mut self, time: i64, seq: u64) {
        // After a step back, the days that were counted ahead of the clock have not passed after all.
        self.moments.retain(|moment| moment.time <= time);
        let last = self.moments.last();
        if last.is_none_or(|last| time.saturating_sub(last.time) >= DAY) {
            self.moments.push(SeenMoment { time, seq });
        }
        let surplus = self.moments.len().saturating_sub(WEEK_DAYS + 1);
        self.moments.drain(..surplus);
    }

    /// The snapshots up to this number were taken more than a week ago.
    pub fn week_old_through(&self) -> u64 {
        let week_ago = self.moments.iter().rev().nth(WEEK_DAYS);
        week_ago.map_or(0, |moment| moment.seq)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Snapshot N is the newest at the Nth of the times, which are in hours.
    fn week_old_after(hours: impl IntoIterator<Item = i64>) -> u64 {
        let mut days = SeenDays::default();
        for (seq, hour) in (1..).zip(hours) {
            days.see(hour * 3600, seq);
        }
        days.week_old_through()
    }

    #[test]
    fn only_days_that_are_seen_to_pass_make_a_week() {
        assert_eq!(week_old_after(0..7 * 24), 0);
        assert_eq!(week_old_after(0..=7 * 24), 1);
        assert_eq!(week_old_after(0..=9 * 24), 49);
        assert_eq!(week_old_after([0, 9000, 9001]), 0);
        assert_eq!(week_old_after([0, 900].into_iter().cycle().take(99)), 0);
    }
}
