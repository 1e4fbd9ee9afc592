//! Tells which file times are too recent to prove that a file has not changed.

use std::time::Duration;

use crate::platform::Stat;

const SECOND: i64 = 1_000_000_000;
const FINE_TICK: i64 = SECOND / 50;

/// When the scan began. A file stamped about then could change again without its stamp changing.
pub struct ScanClock {
    /// In nanoseconds.
    pub start: i64,
}

impl ScanClock {
    pub fn now() -> Self {
        Self {
            start: jiff::Timestamp::now().as_nanosecond() as i64,
        }
    }

    /// Waits until what happened just before the scan no longer looks recent, on most file systems.
    pub fn wait_a_little(&self) {
        let passed = Self::now().start - self.start;
        let left = (FINE_TICK - passed).clamp(0, FINE_TICK);
        std::thread::sleep(Duration::from_nanos(left as u64));
    }

    /// Whether the stat has changed during the scan, going by a clock that agrees with ours.
    pub fn is_concurrent(&self, stat: &Stat) -> bool {
        let scan = self.start - FINE_TICK..Self::now().start + FINE_TICK;
        scan.contains(&stat.mtime)
    }

    /// The same, but with no doubt. A change in the scan's first moment may have an earlier stamp.
    pub fn is_during_scan(&self, stat: &Stat) -> bool {
        self.is_concurrent(stat) && stat.mtime >= self.start
    }

    pub fn is_racy(&self, stat: &Stat) -> bool {
        // File systems stamp with a clock that ticks every few milliseconds or, like FAT, every
        // two seconds. A round time is the sign of the second kind.
        let tick = if stat.ctime % (SECOND / 100) == 0 {
            2 * SECOND + FINE_TICK
        } else {
            FINE_TICK
        };
        let is_recent = |time: i64| time > self.start - tick;
        // On FAT the change time is the creation time, so a recent mtime counts too, unless it is
        // so far ahead that it was set on purpose.
        let is_far_ahead = stat.mtime >= self.start + 3600 * SECOND;
        is_recent(stat.ctime) || (is_recent(stat.mtime) && !is_far_ahead)
    }

    /// The stat as it may be cached: unchanged, or made to match nothing if it is too recent.
    pub fn for_cache(&self, stat: Stat) -> Stat {
        if self.is_racy(&stat) {
            never_matching(stat)
        } else {
            stat
        }
    }
}

/// The stat with a change time that no file has, so that the next scan looks at the path again.
pub fn never_matching(stat: Stat) -> Stat {
    Stat {
        ctime: i64::MIN,
        ..stat
    }
}
