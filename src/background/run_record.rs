//! The ledger's one action for a whole `run`, which has to be closed even if `run` is killed.

use anyhow::Result;

use crate::config::Settings;
use crate::store::{Lock, LockName, Store, StoreFile};
use crate::timeline::{Action, Ledger};
use crate::{platform, restore};

/// The `agent` of that action.
pub(super) const RUN_AGENT: &str = "run";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunEnd {
    Succeeded,
    Failed,
}

pub(super) fn open(store: &Store, action: &Action) -> Result<()> {
    platform::write_disposable(&store.path(StoreFile::Running), b"")?;
    Ledger::with(store, |ledger| ledger.add(action))?;
    Ok(())
}

pub(super) fn close(store: &Store, settings: &Settings, end: RunEnd) -> Result<()> {
    let lock = store.lock(Lock::patience())?;
    let after = restore::snapshot_after(store, settings, &lock, &[], "after run")?;
    drop(lock);
    Ledger::with(store, |ledger| {
        for mut action in ledger.open_actions()? {
            if action.agent == RUN_AGENT {
                action.after = Some(after);
                action.failed = end == RunEnd::Failed;
                ledger.close(&action)?;
            }
        }
        Ok(())
    })?;
    platform::remove_if_present(&store.path(StoreFile::Running))
}

/// Closes the action of a `run` that was killed outright. If that fails, the next call tries again.
pub fn close_abandoned(store: &Store, settings: &Settings) {
    let close_if_abandoned = || -> Result<()> {
        if platform::exists(&store.path(StoreFile::Running))?
            && let Some(_watch) = store.try_lock(LockName::Watch)?
        {
            close(store, settings, RunEnd::Failed)?;
        }
        Ok(())
    };
    if let Err(error) = close_if_abandoned() {
        store.log(&format!(
            "could not close the record of a killed run: {error:#}"
        ));
    }
}
