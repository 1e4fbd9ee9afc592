//! Notices that workers do not outlive their hooks, as in a Windows job that forbids breakaway or in a sandbox.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::platform;
use crate::store::{Store, StoreFile};

/// A worker that was started longer ago than this has taken its lock, or is dead.
const STARTUP_SECONDS: u64 = 2;
/// One death may have been a restart of the machine.
const DEATHS_IN_A_ROW: usize = 2;
/// After this, workers are trusted again.
const MEMORY_SECONDS: u64 = 3600;

/// It has a byte for each worker that has been started since one last ended by itself.
fn tally(store: &Store) -> PathBuf {
    store.path(StoreFile::WorkerStarts)
}

fn starts(store: &Store) -> Result<usize> {
    if platform::is_older_than(&tally(store), MEMORY_SECONDS) {
        return Ok(0);
    }
    Ok(platform::read_file(&tally(store))?.map_or(0, |marks| marks.len()))
}

/// The last worker may only be slow to start.
fn is_starting(store: &Store) -> bool {
    platform::age(&tally(store)).is_some_and(|age| age <= STARTUP_SECONDS)
}

pub(super) fn note_start(store: &Store) -> Result<()> {
    if !is_starting(store) {
        platform::write_disposable(&tally(store), &vec![b'.'; starts(store)? + 1])?;
    }
    Ok(())
}

/// A worker that ends sooner than its hook has proved nothing, so after deaths it first stays for a while.
pub(super) fn note_end(store: &Store) -> Result<()> {
    if starts(store)? > DEATHS_IN_A_ROW && is_starting(store) {
        std::thread::sleep(Duration::from_secs(STARTUP_SECONDS));
    }
    platform::remove_if_present(&tally(store))
}

/// The answer holds only while no worker holds the store's lock.
pub(super) fn are_workers_killed(store: &Store) -> Result<bool> {
    let deaths = starts(store)?.saturating_sub(is_starting(store).into());
    Ok(deaths >= DEATHS_IN_A_ROW)
}
