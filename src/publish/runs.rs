//! When to start afresh from a full pack. Packs build on each other, so a prune can free only whole runs.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::text::MB;

const WEEK: i64 = 7 * 86_400;
/// A run below this size is not worth replacing.
const LEAST_BYTES: u64 = MB / 4;
/// The most that is sent again only because a run is old.
const CHEAP_BYTES: u64 = 32 * MB;
/// The most that is sent again while a hook waits.
const QUICK_BYTES: u64 = 2 * MB;

/// How much is sent whole again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Afresh {
    State,
    /// The git history too.
    All,
}

impl Afresh {
    /// As a commit's trailer says it.
    pub fn word(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::All => "all",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    HookWaits,
    None,
}

/// What a run has cost so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunMeter {
    pub started: i64,
    pub bytes: u64,
    /// Git history that a new run would have to send again.
    pub history_bytes: u64,
    /// The size of what it holds now, before compression, when that was last measured.
    live_bytes: u64,
}

impl RunMeter {
    pub fn starting(time: i64) -> Self {
        Self {
            started: time,
            ..Self::default()
        }
    }

    /// Whether at least half of it is superseded, or it is old and cheap to replace. A project that
    /// only grows is never sent again for its size.
    pub fn is_spent(
        &mut self,
        time: i64,
        haste: Haste,
        measure_live: impl FnOnce() -> Result<u64>,
    ) -> Result<bool> {
        if !self.seems_spent(time, haste) {
            return Ok(false);
        }
        self.live_bytes = measure_live()?;
        Ok(self.seems_spent(time, haste))
    }

    fn seems_spent(&self, time: i64, haste: Haste) -> bool {
        let cost = self.live_bytes + self.history_bytes;
        let is_wasteful = self.bytes >= LEAST_BYTES.max(self.live_bytes + cost);
        let is_old = time.saturating_sub(self.started) >= WEEK && cost <= CHEAP_BYTES;
        (is_wasteful || is_old) && (haste == Haste::None || cost <= QUICK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_when_it_is_wasteful_or_old_and_never_at_a_hooks_expense() {
        for (sent, live, days, haste, is_spent) in [
            (10 * MB, 10 * MB, 0, Haste::None, false),
            (20 * MB, 10 * MB, 0, Haste::None, true),
            (20 * MB, 10 * MB, 0, Haste::HookWaits, false),
            (2 * MB, MB, 0, Haste::HookWaits, true),
            (90_000, 100, 6, Haste::None, false),
            (90_000, 100, 7, Haste::None, true),
            (99 * MB, 99 * MB, 70, Haste::None, false),
        ] {
            let mut meter = RunMeter::starting(0);
            meter.bytes = sent;
            let found = meter.is_spent(days * 86_400, haste, || Ok(live));
            assert_eq!(found.unwrap(), is_spent, "{sent} {live} {days}");
        }
    }
}
