//! The error-swallowing reads, until their last callers have moved.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use super::*;
use anyhow::{Context, Result};

pub fn lax_read_json<T: serde::de::DeserializeOwned + Default>(path: &Path) -> T {
    match read_json(path) {
        Ok(Stored::Whole(value)) => value,
        _ => T::default(),
    }
}

impl Store {
    pub fn lax_wait_for(&self, name: &str, deadline: Instant) -> Result<Lock> {
        self.wait_for(lock_named(name), deadline).context("busy")
    }
    pub fn lax_try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.try_lock(lock_named(name))
    }
    pub fn lax_read_state<T: serde::de::DeserializeOwned + Default>(&self, name: &str) -> T {
        lax_read_json(&self.dir.join(name))
    }
    pub fn lax_write_state(&self, name: &str, state: &impl serde::Serialize) -> Result<()> {
        write_json(&self.dir.join(name), state)
    }
    pub fn lax_marks(&self) -> Marks {
        self.marks().unwrap_or_default()
    }
    pub fn lax_refused_paths(&self) -> BTreeSet<bstr::BString> {
        self.refused_paths().unwrap_or_default()
    }
    pub fn lax_withheld<'a>(&self, settings: &'a crate::config::Settings) -> Withheld<'a> {
        Withheld {
            settings,
            refused: self.lax_refused_paths(),
        }
    }
    pub fn lax_snapshots_after(&self, objects: &Objects, seq: u64) -> Result<Vec<Snapshot>> {
        Ok(self.readable_after(objects, seq)?.snapshots)
    }
    pub fn lax_latest(&self, objects: &Objects) -> Result<Option<Snapshot>> {
        self.latest_readable(objects)
    }
}

fn lock_named(name: &str) -> LockName {
    match name {
        "push" => LockName::Push,
        "state" => LockName::State,
        _ => LockName::Setup,
    }
}

impl Draft {
    pub fn lax_unnumbered(self) -> Snapshot {
        Snapshot {
            seq: 0,
            id: HASH.null(),
            tree: self.tree,
            time: crate::text::now(),
            subject: self.subject,
            files: self.files,
            bytes: self.bytes,
            store: String::new(),
            origin: self.origin,
        }
    }
}
