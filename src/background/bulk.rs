//! The process that copies the bulk data which hooks had no time for.

use anyhow::Result;

use super::launch::follow_capture;
use super::spawn::{WorkerMode, spawn};
use crate::capture::{self, BulkWait, CaptureRequest, CatchUp, CopyPriority};
use crate::config::Settings;
use crate::store::{LockName, Store};
use crate::{platform, upkeep};

/// Data that changes faster than it is copied would keep the process going for ever. The next hook starts another.
const MOST_ROUNDS: usize = 3;

/// Starts that process, if a scan has left it anything to do.
pub fn request_bulk_copy(store: &Store) -> Result<()> {
    if capture::is_behind(store)? && store.try_lock(LockName::Bulk)?.is_some() {
        spawn(&store.project, WorkerMode::CopyBulk)?;
    }
    Ok(())
}

pub(super) fn copy_bulk(store: &Store) -> Result<()> {
    platform::lower_priority();
    let settings = &Settings::load()?;
    let catch_up = CatchUp {
        store,
        settings,
        priority: CopyPriority::Background,
        progress: &|_| {},
    };
    for _ in 0..MOST_ROUNDS {
        if let Some(caught_up) = catch_up.run()?
            && store.project.is_present()?
        {
            let request = CaptureRequest {
                bulk: BulkWait::Taking(&caught_up.copied),
                ..CaptureRequest::new("bulk data")
            };
            follow_capture(
                store,
                settings,
                &capture::snapshot_tree(store, settings, &request)?,
            )?;
        }
    }
    if upkeep::is_due(store, settings)? {
        upkeep::run(store, settings)?;
    }
    Ok(())
}
