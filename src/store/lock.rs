//! Kernel locks. They die with their process, so none is ever stale; their files stay for good.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::{platform, text};

/// Every lock, in the order in which they are taken: a process that holds one waits only for later ones.
/// Trying a lock without waiting is allowed in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockName {
    /// In a store. Held by the one editor window that watches it.
    SharedWatch,
    /// In a store. Held by a `run` or `watch` for as long as it lasts.
    Watch,
    /// In a store. Held by the one watcher that feeds its hooks.
    Watcher,
    /// In a store. Held by its one background worker.
    Worker,
    /// In the data folder. Held during upkeep that spans all stores.
    UpkeepRound,
    /// In a store. Held while it is packed, collected or verified.
    Upkeep,
    /// In a history copy. Held while it is packed or collected.
    HistoryUpkeep,
    /// In the data folder. Held by the one process that tries other projects' failed pushes again.
    Retry,
    /// In a store. Held while bulk data is copied outside a scan.
    Bulk,
    /// In a store. Shared by the pushes that wait for their turn, so that one that has stalled gives way.
    PushQueue,
    /// In a store. Held during a push of its files.
    Push,
    /// In a store. Held during a push of its git state, which may be a long upload.
    State,
    /// In a store. Held while snapshots are added or dropped.
    Write,
    /// In a history copy. Shared by all who rely on its packs, and held alone to remove any.
    HistoryUsers,
    /// In a history copy. Held while objects or records are added.
    HistoryWrite,
    /// In a store. Held while the store or its ledger is first laid out.
    Setup,
}

impl LockName {
    pub const IN_DATA_FOLDER: [Self; 2] = [Self::UpkeepRound, Self::Retry];

    pub fn within(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::SharedWatch => "locks/window",
            Self::Watch => "locks/session",
            Self::Watcher => "locks/watcher",
            Self::Worker => "locks/worker",
            Self::UpkeepRound | Self::HistoryUpkeep => "upkeep.lock",
            Self::Upkeep => "locks/upkeep",
            Self::Retry => "retry.lock",
            Self::Bulk => "locks/bulk",
            Self::PushQueue => "locks/queue",
            Self::Push => "locks/push",
            Self::State => "locks/state",
            Self::Write => "locks/write",
            Self::HistoryUsers => "users.lock",
            Self::HistoryWrite => "lock",
            Self::Setup => "locks/setup",
        })
    }
}

#[must_use]
pub struct Lock {
    _file: File,
}

impl Lock {
    /// `None` if somebody else still holds it at the deadline.
    pub fn acquire(name: LockName, folder: &Path, deadline: Instant) -> Result<Option<Self>> {
        Self::take(&name.within(folder), deadline, File::try_lock)
    }

    /// `None` if somebody else holds it now.
    pub fn try_acquire(name: LockName, folder: &Path) -> Result<Option<Self>> {
        Self::acquire(name, folder, Instant::now())
    }

    /// Any number can hold it this way, while nobody holds it alone.
    pub fn share(name: LockName, folder: &Path, deadline: Instant) -> Result<Option<Self>> {
        Self::take(&name.within(folder), deadline, File::try_lock_shared)
    }

    /// The deadline of work that no agent is waiting for.
    pub fn patience() -> Instant {
        Instant::now() + Duration::from_secs(600)
    }

    fn take(
        path: &Path,
        deadline: Instant,
        attempt: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<Self>> {
        let failed = || format!("could not lock {}", text::show_path(path));
        let file = open_lock_file(path).with_context(failed)?;
        let mut pause = Duration::from_micros(500);
        loop {
            match attempt(&file) {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_millis(10));
        }
    }
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    let create = || platform::private_file().open(path);
    let created = create().or_else(|_| {
        platform::create_private_dir(&path.with_file_name(""))?;
        create()
    });
    // A store that has become read-only can still be locked, and so restored from.
    created.or_else(|error| File::open(path).map_err(|_| error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holders_never_overlap() {
        let folder = tempfile::tempdir().unwrap();
        let counter = folder.path().join("counter");
        std::fs::write(&counter, "0").unwrap();
        let add_one = || {
            let lock = Lock::acquire(LockName::Write, folder.path(), Lock::patience());
            let _held = lock.unwrap().unwrap();
            let seen: u32 = std::fs::read_to_string(&counter).unwrap().parse().unwrap();
            std::fs::write(&counter, (seen + 1).to_string()).unwrap();
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..20).for_each(|_| add_one()));
            }
        });
        assert_eq!(std::fs::read_to_string(counter).unwrap(), "160");
    }
}
