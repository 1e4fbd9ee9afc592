//! What has been private before. Without this, deleting `.gitignore` or renaming `.env` would publish it.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::cache::{Reader, put_field};
use crate::platform;
use crate::store::{Id, Journal, Reason, Store};

/// What ends a path's privacy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// The last commit has the path.
    Committed = 1,
    /// The last commit has these very bytes there, in the clear.
    CommittedAsIs = 2,
    /// Nothing: the folder's files were never listed, so each one has to be committed for itself.
    EachFileCommitted = 3,
}

const RELEASED: u8 = 0;
const CONTENT: u8 = 4;

#[derive(Default)]
pub struct Secrets {
    journal: Journal,
    paths: HashMap<BString, Until>,
    contents: HashSet<Id>,
    /// Records that are not on disk yet. They take effect in the next scan.
    unsaved: Mutex<Vec<u8>>,
}

impl Secrets {
    pub fn load(store: &Store) -> Self {
        let journal = Journal::lax_read(&store.dir.join("private"));
        let mut secrets = Self::default();
        journal
            .segments()
            .for_each(|segment| _ = secrets.replay(segment));
        if !journal.is_whole() {
            // What cannot be read from a damaged store cannot be published from it either.
            let _ = secrets.recall(store);
            let recalled = secrets.unsaved.lock().expect("not shared yet").clone();
            secrets.replay(&recalled);
        }
        Self { journal, ..secrets }
    }

    /// Rebuilds a lost or damaged file from the notes of the snapshots.
    fn recall(&self, store: &Store) -> Result<()> {
        let (objects, mut seen) = (store.objects()?, HashSet::new());
        let mut previous = crate::store::HASH.empty_tree();
        for snapshot in store.lax_snapshots_after(&objects, 0)? {
            let parts = snapshot.parts(&objects)?;
            objects.diff(previous, parts.local, &mut |_, new| {
                new.iter().for_each(|file| self.add_content(file.id))
            })?;
            previous = parts.local;
            for note in if seen.insert(parts.notes) {
                parts.read_notes(&objects)?
            } else {
                Vec::new()
            } {
                match note.reason {
                    Reason::Ignored | Reason::WasIgnored | Reason::LargeIgnoredFile => {
                        self.add(&note.path, Until::Committed)
                    }
                    Reason::Copy | Reason::Filtered => self.add(&note.path, Until::CommittedAsIs),
                    Reason::Rebuildable | Reason::LargeIgnoredFolder => {
                        self.add(&note.path, Until::EachFileCommitted)
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    pub fn replay(&mut self, records: &[u8]) -> Option<()> {
        let mut input = Reader(records);
        loop {
            let ([tag], value) = (input.take()?, input.field()?);
            match tag {
                RELEASED => _ = self.paths.remove(value.as_bstr()),
                CONTENT => {
                    _ = self
                        .contents
                        .insert(Id::from(<[u8; 20]>::try_from(value).ok()?))
                }
                2 => _ = self.paths.insert(value.into(), Until::CommittedAsIs),
                3 => _ = self.paths.insert(value.into(), Until::EachFileCommitted),
                _ => _ = self.paths.insert(value.into(), Until::Committed),
            }
        }
    }

    pub fn until(&self, path: &[u8]) -> Option<Until> {
        self.paths.get(path.as_bstr()).copied()
    }

    pub fn has_content(&self, id: Id) -> bool {
        self.contents.contains(&id)
    }

    pub fn add(&self, path: &[u8], until: Until) {
        if self.until(path) != Some(until) {
            self.record(until as u8, path);
        }
    }

    pub fn release(&self, path: &[u8]) {
        self.record(RELEASED, path);
    }

    pub fn add_content(&self, id: Id) {
        if !id.is_empty_blob() && !self.has_content(id) {
            self.record(CONTENT, id.as_slice());
        }
    }

    fn record(&self, tag: u8, value: &[u8]) {
        let mut unsaved = self.unsaved.lock().expect("no holder panics");
        unsaved.push(tag);
        put_field(&mut unsaved, value);
    }

    pub fn save(&self) -> Result<()> {
        if self.journal.segments().next().is_none() {
            // An empty journal means a lost one, so even having no secrets is written down.
            self.release(b"");
        }
        let unsaved = std::mem::take(&mut *self.unsaved.lock().expect("no holder panics"));
        if unsaved.is_empty() {
            return Ok(());
        }
        self.journal
            .append(&unsaved)
            .and_then(|file| platform::flush(&file))
            .context("could not record what is private")
    }
}
