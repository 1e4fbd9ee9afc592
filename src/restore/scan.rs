//! Looks at a working tree, or saves it, around a change.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use crate::capture::{self, CaptureRequest, OutsideFiles, Preview, StoreLimits};
use crate::config::Settings;
use crate::store::{Draft, Lock, Snapshot, Store, Unwritten, space};
use crate::timeline::{Checkpoint, EffectFinder, Revision};

/// `None` if the project's folder is gone. For the outside store it covers `outside_paths`, and saves them.
pub(super) fn preview(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    outside_paths: &[PathBuf],
    reread: Option<&HashSet<BString>>,
) -> Result<Option<Preview>> {
    if store.project.is_outside() {
        let snapshot = save_outside(store, settings, lock, outside_paths)?;
        return Ok(Some(Preview::Saved(snapshot)));
    }
    if !store.project.is_present()? {
        return Ok(None);
    }
    let request = CaptureRequest {
        reread,
        ..CaptureRequest::new("working tree")
    };
    capture::preview_with(store, settings, &request, lock).map(Some)
}

/// The working tree as it is now, to compare with. `None` if the project's folder is gone.
pub fn working_tree(
    store: &Store,
    settings: &Settings,
    outside_paths: &[PathBuf],
) -> Result<Option<Revision>> {
    let lock = store.lock(Lock::patience())?;
    let written = preview(store, settings, &lock, outside_paths, None);
    let (preview, unwritten) = match written {
        Err(error) if space::is_full(&error) && !store.project.is_outside() => {
            capture::preview_in_memory(store, settings, &lock)?
        }
        written => match written? {
            Some(preview) => (preview, Unwritten::default()),
            None => return Ok(None),
        },
    };
    Ok(Some(match preview {
        Preview::Saved(snapshot) => Revision::Saved(snapshot),
        Preview::Unsaved(Draft { tree, .. }) => Revision::Unsaved { tree, unwritten },
    }))
}

pub fn effect_finder<'a>(store: &Store, settings: &'a Settings) -> Result<EffectFinder<'a>> {
    let scan = |store: &Store, paths: &[PathBuf]| working_tree(store, settings, paths);
    EffectFinder::new(store, Box::new(scan))
}

/// Saves how things are after an action.
pub fn snapshot_after(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    outside_paths: &[PathBuf],
    subject: &str,
) -> Result<Checkpoint> {
    let snapshot = if store.project.is_outside() {
        save_outside(store, settings, lock, outside_paths)?
    } else if !store.project.is_present()? {
        return Ok(Checkpoint::Gone);
    } else {
        save(store, settings, lock, CaptureRequest::new(subject))?
    };
    Ok(Checkpoint::Snapshot(snapshot.seq))
}

/// Ignores the limits on the store's size, since getting work back must not depend on them.
pub(super) fn save(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    request: CaptureRequest,
) -> Result<Snapshot> {
    let request = CaptureRequest {
        limits: StoreLimits::Ignore,
        ..request
    };
    Ok(capture::snapshot_tree_locked(store, settings, &request, lock)?.snapshot)
}

fn save_outside(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    paths: &[PathBuf],
) -> Result<Snapshot> {
    let mut files = OutsideFiles::default();
    for path in paths {
        // A path that cannot be saved stays out of the snapshot, and so no plan will overwrite it.
        let _ = files.add(path, settings, Lock::patience());
    }
    capture::capture_outside(store, lock, &files, paths, "outside any project")
}
