//! Whether a project is published, and under which name.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::platform;
use crate::project::project_id;
use crate::store::{Store, StoreFile, Stored, read_json, write_json};

/// Fixed at the first push, so that a later first commit or a new remote changes neither field.
#[derive(Serialize, Deserialize)]
pub struct PublishedIdentity {
    pub name: String,
    pub project_id: String,
}

impl PublishedIdentity {
    pub fn of(store: &Store) -> Result<Self> {
        match read_json::<Self>(&store.path(StoreFile::Identity))? {
            Stored::Whole(fixed) if !fixed.name.is_empty() => Ok(fixed),
            // A garbled file does little harm: a remote that has this store's state branch goes on
            // under that branch's name, whatever is worked out here.
            Stored::Whole(_) | Stored::Damaged | Stored::Absent => {
                // A rescued folder with nothing to know it by stays the project that it was.
                let inherited = store.lineage()?.map(|lineage| lineage.project_id);
                let fallback = inherited.filter(|id| !id.is_empty());
                Ok(Self {
                    name: store.project.branch_name(),
                    project_id: project_id(
                        &store.project,
                        fallback.as_ref().unwrap_or(&store.record.id),
                    ),
                })
            }
        }
    }

    /// Does nothing after the first time.
    pub fn fix(&self, store: &Store) -> Result<()> {
        if was_published(store)? {
            return Ok(());
        }
        write_json(&store.path(StoreFile::Identity), self)
    }
}

pub fn was_published(store: &Store) -> Result<bool> {
    platform::exists(&store.path(StoreFile::Identity))
}

/// Hooks publish a plain folder only once the user has asked for it.
pub fn is_opted_in(store: &Store) -> Result<bool> {
    if store.project.is_outside() {
        return Ok(false);
    }
    if store.record.git || was_published(store)? {
        return Ok(true);
    }
    platform::exists(&store.path(StoreFile::OptedIn))
}

/// Whether anybody has asked for a push of the project. Somebody else's clone gets a store too, when a
/// command reaches into it.
pub fn is_meant_for_remote(store: &Store) -> Result<bool> {
    let has = |file| platform::exists(&store.path(file));
    Ok(is_opted_in(store)? && (has(StoreFile::Remotes)? || has(StoreFile::OptedIn)?))
}

pub fn opt_in(store: &Store) -> Result<()> {
    if !is_meant_for_remote(store)? {
        platform::write_durably(&store.path(StoreFile::OptedIn), b"")?;
    }
    Ok(())
}
