//! The paths and contents that have been private before. Without this list, deleting `.gitignore`
//! or renaming `.env` would publish the secret.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::fields::{FieldReader, put_field};
use super::rules::read_rule_file;
use crate::platform;
use crate::store::{HASH, Id, Journal, Lock, Note, Objects, Reason, Snapshot, Store, StoreFile};

/// What ends a path's privacy. The numbers are the tags of the journal's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrivateUntil {
    /// The last commit has the path.
    Committed = 1,
    /// The last commit has these very bytes there, in the clear.
    CommittedAsIs = 2,
    /// For a folder whose files were never listed. Each of them stays private until it is committed.
    EachFileCommitted = 3,
}

/// The other tags. The first release reads the last two as private paths, which match nothing
/// because they hold a NUL.
const RELEASED: u8 = 0;
const CONTENT: u8 = 4;
/// The value is an unreadable rule file, a NUL, and a path that was held back because of it.
const HELD: u8 = 5;
/// The value is a rule file and a NUL. It ends every [`HELD`] record for that file.
const HOLDS_ENDED: u8 = 6;

/// What the journal's records add up to.
#[derive(Default)]
pub struct Remembered {
    paths: HashMap<BString, PrivateUntil>,
    contents: HashSet<Id>,
    /// The paths that are held back, by the rule file that could not be read.
    held: HashMap<BString, HashSet<BString>>,
}

impl Remembered {
    /// Applies the records, as far as they are well formed.
    pub fn replay(&mut self, records: &[u8]) {
        let mut input = FieldReader::new(records);
        while let Some([tag]) = input.take()
            && let Some(value) = input.field()
        {
            self.apply(tag, value);
        }
    }

    fn apply(&mut self, tag: u8, value: &[u8]) {
        match (tag, value.split_once_str("\0")) {
            (RELEASED, _) => {
                self.paths.remove(value.as_bstr());
            }
            (CONTENT, _) => {
                if let Ok(bytes) = <[u8; 20]>::try_from(value) {
                    self.contents.insert(Id::from(bytes));
                }
            }
            (HELD, Some((rule_file, path))) => {
                let paths = self.held.entry(rule_file.into()).or_default();
                paths.insert(path.into());
            }
            (HOLDS_ENDED, Some((rule_file, _))) => {
                self.held.remove(rule_file.as_bstr());
            }
            _ => {
                self.paths.insert(value.into(), PrivateUntil::from_tag(tag));
            }
        }
    }
}

impl PrivateUntil {
    /// A tag from a later version still makes its path private.
    fn from_tag(tag: u8) -> Self {
        let known = [Self::CommittedAsIs, Self::EachFileCommitted];
        let found = known.into_iter().find(|until| *until as u8 == tag);
        found.unwrap_or(Self::Committed)
    }

    /// How long a path with this note in a snapshot stays private, if it does.
    fn from_note(note: &Note) -> Option<Self> {
        match note.reason {
            Reason::Ignored | Reason::WasIgnored | Reason::LargeIgnoredFile => {
                Some(Self::Committed)
            }
            Reason::Copy | Reason::Filtered | Reason::UnreadableRules => Some(Self::CommittedAsIs),
            Reason::Rebuildable | Reason::LargeIgnoredFolder => Some(Self::EachFileCommitted),
            _ => None,
        }
    }
}

pub struct OncePrivate {
    journal: Journal,
    remembered: Remembered,
    /// Records that are not on disk yet. They take effect in the next scan.
    unsaved: Mutex<Vec<u8>>,
}

impl OncePrivate {
    /// A journal that cannot be read is an error. A lost or garbled one is rebuilt.
    pub fn load(store: &Store) -> Result<Self> {
        let journal = Journal::read(&store.path(StoreFile::PrivatePaths))?;
        let mut remembered = Remembered::default();
        for segment in journal.segments() {
            remembered.replay(segment);
        }
        let mut list = Self {
            journal,
            remembered,
            unsaved: Mutex::default(),
        };
        if !list.journal.is_whole() {
            list.recall_from_snapshots(store)?;
        }
        list.end_holds();
        let unsaved = list.unsaved.get_mut().expect("nobody has held it yet");
        list.remembered.replay(unsaved);
        Ok(list)
    }

    fn recall_from_snapshots(&self, store: &Store) -> Result<()> {
        let objects = store.objects()?;
        let mut recalled = RecalledSoFar {
            local_tree: HASH.empty_tree(),
            notes: HashSet::new(),
        };
        for snapshot in store.readable_after(&objects, 0)?.snapshots {
            // A damaged snapshot is passed over. It must not hide what the others say, nor block
            // the scan that `verify --repair` needs.
            let _ = self.recall(&objects, &snapshot, &mut recalled);
        }
        Ok(())
    }

    fn recall(
        &self,
        objects: &Objects,
        snapshot: &Snapshot,
        recalled: &mut RecalledSoFar,
    ) -> Result<()> {
        let parts = snapshot.parts(objects)?;
        if recalled.notes.insert(parts.notes) {
            for note in parts.read_notes(objects)? {
                if let Some(until) = PrivateUntil::from_note(&note) {
                    self.add(&note.path, until);
                }
            }
        }
        objects.diff(recalled.local_tree, parts.local, &mut |_, new| {
            if let Some(file) = new {
                self.add_content(file.id);
            }
        })?;
        recalled.local_tree = parts.local;
        Ok(())
    }

    /// Lets go of the paths whose rule file can be read again, since its rules now decide. If it
    /// was deleted unread, nobody will learn what it said, so they stay private until committed.
    fn end_holds(&self) {
        for (rule_file, paths) in &self.remembered.held {
            match read_rule_file(&platform::bytes_path(rule_file)) {
                Err(_still_unreadable) => continue,
                Ok(Some(_)) => {}
                Ok(None) => {
                    for path in paths.iter().filter(|path| self.until(path).is_none()) {
                        self.add(path, PrivateUntil::CommittedAsIs);
                    }
                }
            }
            self.record(HOLDS_ENDED, &[rule_file.as_slice(), b"\0"].concat());
        }
    }

    pub fn until(&self, path: &[u8]) -> Option<PrivateUntil> {
        self.remembered.paths.get(path.as_bstr()).copied()
    }

    pub fn has_content(&self, id: Id) -> bool {
        self.remembered.contents.contains(&id)
    }

    pub fn add(&self, path: &[u8], until: PrivateUntil) {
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

    /// Notes that `path` is local-only for as long as `rule_file` cannot be read.
    pub fn hold(&self, path: &[u8], rule_file: &Path) {
        let rule_file = platform::path_bytes(rule_file);
        let held = self.remembered.held.get(&rule_file);
        if !held.is_some_and(|paths| paths.contains(path.as_bstr())) {
            self.record(HELD, &[rule_file.as_slice(), b"\0", path].concat());
        }
    }

    fn record(&self, tag: u8, value: &[u8]) {
        let mut unsaved = self.unsaved();
        unsaved.push(tag);
        put_field(&mut unsaved, value);
    }

    fn unsaved(&self) -> MutexGuard<'_, Vec<u8>> {
        self.unsaved.lock().expect("no holder panics")
    }

    /// The caller holds the store's lock.
    pub fn save(&self) -> Result<()> {
        if self.journal.segments().next().is_none() {
            // An empty journal is taken for a lost one, so it always gets at least one record.
            self.release(b"");
        }
        let unsaved = std::mem::take(&mut *self.unsaved());
        if unsaved.is_empty() {
            return Ok(());
        }
        self.journal
            .append(&unsaved)
            .and_then(|file| platform::flush(&file))
            .context("could not record what is private")
    }
}

/// Neighbouring snapshots are nearly the same, so only their differences are read.
struct RecalledSoFar {
    local_tree: Id,
    notes: HashSet<Id>,
}

/// Keeps a file that we wrote from private ones local-only, until it is committed.
pub fn keep_private(store: &Store, path: &[u8]) -> Result<()> {
    let _lock = store.lock(Lock::patience())?;
    let once_private = OncePrivate::load(store)?;
    once_private.add(path, PrivateUntil::Committed);
    once_private.save()
}
