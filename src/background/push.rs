//! A push as every front end makes it, and whether a project is pushed without being asked.

use anyhow::{Context, Result};

use crate::config::Settings;
use crate::git::transfer::Failure;
use crate::publish::{self, PushOptions, PushStatus};
use crate::store::Store;

pub fn push(store: &Store, settings: &Settings, options: &PushOptions) -> Result<(), Failure> {
    let remote = publish::remote_for(&store.project, settings)?
        .context("no remote is set up. Run `claude-backup init`")?;
    publish::publish(store, settings, &remote, options)?;
    if let Err(error) = publish::add_remote_entry(store, settings, &remote) {
        store.log(&format!(
            "could not add the remote to the project's git config: {error:#}"
        ));
    }
    Ok(())
}

/// `None` for a project that is not pushed in the background.
pub(super) fn background_status(store: &Store, settings: &Settings) -> Result<Option<PushStatus>> {
    let Some(remote) = publish::remote_for(&store.project, settings)? else {
        return Ok(None);
    };
    let is_wanted = settings.is_enabled() && !settings.skips(&store.project.root);
    if !is_wanted || !publish::is_opted_in(store)? {
        return Ok(None);
    }
    PushStatus::read(store, &remote).map(Some)
}
