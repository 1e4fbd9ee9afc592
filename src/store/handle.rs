//! An open store, and the way to its files, locks and objects.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::id::HASH;
use super::layout::StoreFile;
use super::lock::{Lock, LockName};
use super::objects::Objects;
use super::writer::Writer;
use crate::config::locations;
use crate::error::busy;
use crate::project::{Project, StoreRecord};
use crate::{platform, text};

/// How long upkeep waits for an upload to end.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Store {
    pub dir: PathBuf,
    pub project: Project,
    pub record: StoreRecord,
}

/// While this is held, nothing else writes objects to the store.
#[must_use]
pub struct SoleWriter {
    pub write: Lock,
    _state: Lock,
    _push: Lock,
    _bulk: Lock,
}

impl Store {
    pub fn path(&self, file: StoreFile) -> PathBuf {
        file.within(&self.dir)
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(&self.dir, HASH)
    }

    pub fn writer(&self) -> Writer {
        Writer::new(&self.dir)
    }

    /// The lock under which snapshots are added and dropped.
    pub fn lock(&self, deadline: Instant) -> Result<Lock> {
        self.wait_for(LockName::Write, deadline)
    }

    pub fn wait_for(&self, name: LockName, deadline: Instant) -> Result<Lock> {
        Lock::acquire(name, &self.dir, deadline)?.ok_or_else(|| {
            busy("another claude-backup is still busy with this project. Try again in a moment")
        })
    }

    /// Where the process that holds this lock listens. `None` if there is no fit place.
    pub fn socket_of(&self, holder: LockName) -> Option<PathBuf> {
        let name = text::digest(platform::path_bytes(&holder.within(&self.dir)));
        locations::sockets_named(&name).next()
    }

    /// `None` if somebody else holds it.
    pub fn try_lock(&self, name: LockName) -> Result<Option<Lock>> {
        Lock::try_acquire(name, &self.dir)
    }

    /// `None` while a long upload, or a long copy of bulk data, is under way.
    pub fn exclude_writers(&self) -> Result<Option<SoleWriter>> {
        let deadline = Instant::now() + UPLOAD_PATIENCE;
        let wait = |name| Lock::acquire(name, &self.dir, deadline);
        let Some(bulk) = wait(LockName::Bulk)? else {
            return Ok(None);
        };
        while let Some(push) = wait(LockName::Push)? {
            if let Some(state) = self.try_lock(LockName::State)? {
                return Ok(wait(LockName::Write)?.map(|write| SoleWriter {
                    write,
                    _state: state,
                    _push: push,
                    _bulk: bulk,
                }));
            }
            // Hooks have to be able to push while we wait for the upload.
            drop(push);
            let has_upload_ended = wait(LockName::State)?.is_some();
            if !has_upload_ended || Instant::now() > deadline {
                break;
            }
        }
        Ok(None)
    }
}
