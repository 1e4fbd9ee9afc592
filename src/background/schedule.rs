//! When the worker makes its next push, and its next scan.

use std::time::{Duration, Instant};

/// The waits after each failure in a row. After the last, the worker leaves further tries to a hook.
const RETRY_SECONDS: [u64; 5] = [15, 60, 180, 600, 1800];
/// While the agent is at work, a failed push is tried again after this at the latest.
const BUSY_RETRY_SECONDS: i64 = 30;

/// What the store records of earlier pushes, by any process. Times are seconds since the Unix epoch.
#[derive(Clone, Copy, Default)]
pub struct PastPushes {
    pub succeeded_at: Option<i64>,
    /// Set if the newest attempt failed.
    pub failed_at: Option<i64>,
    pub is_history_pending: bool,
}

/// What one worker remembers of its own attempts.
#[derive(Default)]
pub struct PushSchedule {
    failures: usize,
    retry_at: Option<Instant>,
    is_agent_busy: bool,
}

impl PushSchedule {
    pub fn note_agent_at_work(&mut self) {
        self.is_agent_busy = true;
    }

    pub fn note_success(&mut self) {
        *self = Self::default();
    }

    pub fn note_failure(&mut self) {
        let wait = RETRY_SECONDS.get(self.failures);
        self.retry_at = wait.map(|seconds| Instant::now() + Duration::from_secs(*seconds));
        self.failures += 1;
        self.is_agent_busy = false;
    }

    pub fn has_given_up(&self) -> bool {
        self.failures > RETRY_SECONDS.len()
    }

    /// Zero once a push is due.
    pub fn time_left(&self, past: PastPushes, throttle: Duration, now: i64) -> Duration {
        let throttle = throttle.as_secs_f64().ceil() as i64;
        // Times are whole seconds, and one ahead of the clock must not hold a push up.
        let until_passed = |time: i64, gap: i64| match now - time {
            passed if gap > 0 && (0..=gap).contains(&passed) => {
                Duration::from_secs((gap - passed) as u64 + 1)
            }
            _ => Duration::ZERO,
        };
        if self.is_agent_busy
            && let Some(time) = past.failed_at
        {
            return until_passed(time, throttle.min(BUSY_RETRY_SECONDS));
        }
        if let Some(retry_at) = self.retry_at {
            return retry_at.saturating_duration_since(Instant::now());
        }
        let throttled = past.succeeded_at.filter(|_| !past.is_history_pending);
        throttled.map_or(Duration::ZERO, |time| until_passed(time, throttle))
    }
}

/// When to look at the rest of the tree after edits. A scan among them would hold the next one up.
#[derive(Clone, Copy)]
pub struct EditPause {
    first_edit: Instant,
    last_edit: Instant,
}

impl EditPause {
    const QUIET: Duration = Duration::from_secs(1);
    const LONGEST: Duration = Duration::from_secs(30);

    pub fn after_edit(earlier: Option<Self>) -> Self {
        let last_edit = Instant::now();
        let first_edit = earlier.map_or(last_edit, |earlier| earlier.first_edit);
        Self {
            first_edit,
            last_edit,
        }
    }

    pub fn time_left(self) -> Duration {
        let due = (self.last_edit + Self::QUIET).min(self.first_edit + Self::LONGEST);
        due.saturating_duration_since(Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THROTTLE: Duration = Duration::from_secs(60);

    impl PushSchedule {
        fn is_due(&self, past: PastPushes, throttle: Duration, now: i64) -> bool {
            self.time_left(past, throttle, now).is_zero()
        }
    }

    #[test]
    fn the_throttle_holds_back_only_what_follows_a_recent_push() {
        let schedule = PushSchedule::default();
        let mut past = PastPushes::default();
        assert!(schedule.is_due(past, THROTTLE, 1000));

        past.succeeded_at = Some(1000);
        for (now, is_due) in [(999, true), (1000, false), (1060, false), (1061, true)] {
            assert_eq!(schedule.is_due(past, THROTTLE, now), is_due, "at {now}");
        }
        assert!(schedule.is_due(past, Duration::ZERO, 1000));

        past.is_history_pending = true;
        assert!(schedule.is_due(past, THROTTLE, 1000));
    }

    #[test]
    fn failures_back_off_unless_the_agent_is_at_work() {
        let past = PastPushes {
            failed_at: Some(1000),
            ..PastPushes::default()
        };
        let mut schedule = PushSchedule::default();
        for _ in RETRY_SECONDS {
            schedule.note_failure();
        }
        assert!(!schedule.has_given_up());
        assert!(!schedule.is_due(past, THROTTLE, 1031));

        schedule.note_agent_at_work();
        assert!(!schedule.is_due(past, THROTTLE, 1030));
        assert!(schedule.is_due(past, THROTTLE, 1031));

        schedule.note_failure();
        assert!(schedule.has_given_up());
        schedule.note_success();
        assert!(!schedule.has_given_up());
    }
}
