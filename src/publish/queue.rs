//! Whose turn it is to push. A push that somebody waits for is not held up by one that has stalled.

use std::time::{Duration, Instant};

use crate::git::transfer::{Cause, Failure};
use crate::store::{Lock, LockName, Store};

/// How often a waiting push looks whether it is still wanted.
const TICK: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub enum Pusher<'a> {
    /// Nobody waits for it.
    Background,
    User,
    /// The function says whether the hook still waits.
    Hook(&'a (dyn Fn() -> bool + Sync)),
}

impl Pusher<'_> {
    /// Waits for the `Push` or the `State` lock. A hook's push leaves the queue with its hook.
    pub(super) fn wait_for_turn(
        self,
        store: &Store,
        name: LockName,
        deadline: Instant,
    ) -> Result<Lock, Failure> {
        if let Some(lock) = store.try_lock(name)? {
            return Ok(lock);
        }
        let _place = match self {
            Self::Background => None,
            Self::User | Self::Hook(_) => Lock::share(LockName::PushQueue, &store.dir, deadline)?,
        };
        while Instant::now() < deadline && !self.is_abandoned() {
            if let Some(lock) = Lock::acquire(name, &store.dir, Instant::now() + TICK)? {
                return Ok(lock);
            }
        }
        let detail = "another push of this project is still under way";
        Err(Failure::new(Cause::Deadline, detail))
    }

    /// A push keeps its turn for as long as its own hook waits.
    pub(super) fn is_in_the_way(self, store: &Store) -> bool {
        let is_awaited = matches!(self, Self::Hook(is_waiting) if is_waiting());
        !is_awaited && matches!(store.try_lock(LockName::PushQueue), Ok(None))
    }

    fn is_abandoned(self) -> bool {
        matches!(self, Self::Hook(is_waiting) if !is_waiting())
    }
}
