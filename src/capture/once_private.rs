//! The paths and contents that have been private before. Without this list, deleting `.gitignore`
//! or renaming `.env` would publish the secret.
//!
//! New records go into a journal, which a scan reads whole. Upkeep keeps that short, by moving what it
//! says into `older_private`. Nothing is ever forgotten.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::fields::{FieldReader, put_field};
use super::older_private::{DamagedPage, Fingerprint, OlderPrivate};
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

/// The other tags. The first release reads the last three as private paths, which match nothing
/// because they hold a NUL.
const RELEASED: u8 = 0;
const CONTENT: u8 = 4;
/// The value is an unreadable rule file, a NUL, and a path that was held back because of it.
const HELD: u8 = 5;
/// The value is a rule file and a NUL. It ends every [`HELD`] record for that file.
const HOLDS_ENDED: u8 = 6;
/// The value is the number of pages that the older part has, and a NUL. It shows when that is cut short.
const OLDER_PAGES: u8 = 7;

/// The tag of a content in the older part. That of a path is its [`PrivateUntil`].
const OLDER_CONTENT: u8 = 0;
/// A journal past this size is shortened.
const LONG_BYTES: u64 = 128 * 1024;

/// What the journal's records add up to.
#[derive(Default)]
pub struct Remembered {
    /// `None` for one that was released, which the older part may still have.
    paths: HashMap<BString, Option<PrivateUntil>>,
    older_pages: usize,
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
                self.paths.insert(value.into(), None);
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
            (OLDER_PAGES, Some((digits, _))) => {
                self.older_pages = digits.to_str_lossy().parse().unwrap_or(usize::MAX);
            }
            _ => {
                self.paths
                    .insert(value.into(), Some(PrivateUntil::from_tag(tag)));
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
    pub fn from_note(note: &Note) -> Option<Self> {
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
    older: OlderPrivate,
    /// Set when a look-up meets damage, after which no verdict of this scan can be trusted.
    has_met_damage: AtomicBool,
    /// Records that are not on disk yet. They take effect in the next scan.
    unsaved: Mutex<Vec<u8>>,
}

/// An id that stands for the content in that role, and is no object's.
fn as_credential_file(mut id: Id) -> Id {
    id.as_mut_slice().reverse();
    id
}

impl OncePrivate {
    /// A journal that cannot be read is an error. A lost or garbled one is rebuilt.
    pub fn load(store: &Store) -> Result<Self> {
        let mut list = Self::read(store)?;
        if !list.journal.is_whole() || !list.has_all_pages() {
            list.recall_from_snapshots(store)?;
            list.record_older_pages(list.older.page_count());
        }
        list.end_holds();
        list.apply_unsaved();
        Ok(list)
    }

    fn read(store: &Store) -> Result<Self> {
        let journal = Journal::read(&store.path(StoreFile::PrivatePaths))?;
        let mut remembered = Remembered::default();
        for segment in journal.segments() {
            remembered.replay(segment);
        }
        Ok(Self {
            journal,
            remembered,
            older: OlderPrivate::open(&store.path(StoreFile::OlderPrivatePaths))?,
            has_met_damage: AtomicBool::new(false),
            unsaved: Mutex::default(),
        })
    }

    fn apply_unsaved(&mut self) {
        let unsaved = self.unsaved.get_mut().expect("no holder panics");
        self.remembered.replay(unsaved);
    }

    fn has_all_pages(&self) -> bool {
        self.remembered.older_pages == self.older.page_count()
    }

    fn record_older_pages(&self, count: usize) {
        self.record(OLDER_PAGES, format!("{count}\0").as_bytes());
    }

    /// All that it says, but for the holds. What was on damaged pages is recalled.
    fn entries(&mut self, store: &Store) -> Result<BTreeMap<Fingerprint, u8>> {
        let pages = self.older.all_pages().flatten();
        let mut entries: BTreeMap<Fingerprint, u8> = pages.flatten().copied().collect();
        let is_damaged = self.older.all_pages().any(|page| page.is_err());
        self.older = OlderPrivate::default();
        if is_damaged {
            self.recall_from_snapshots(store)?;
            self.apply_unsaved();
        }
        for (path, until) in &self.remembered.paths {
            match until {
                Some(until) => entries.insert(Fingerprint::of_path(path), *until as u8),
                None => entries.remove(&Fingerprint::of_path(path)),
            };
        }
        for id in &self.remembered.contents {
            entries.insert(Fingerprint::of_content(id.as_slice()), OLDER_CONTENT);
        }
        Ok(entries)
    }

    /// Adds all that is private in the project of which this one is a copy.
    pub fn take_over(mut self, store: &Store, original: &Store) -> Result<()> {
        let own = self.entries(store)?;
        let mut all = Self::load(original)?.entries(original)?;
        all.extend(&own);
        if all.len() == own.len() {
            return Ok(());
        }
        self.replace_with(store, all)
    }

    /// Moves all that the journal says, but for the holds, to the older part.
    fn shorten(mut self, store: &Store) -> Result<()> {
        let entries = self.entries(store)?;
        self.replace_with(store, entries)
    }

    /// The older part is written first, so that a crash in between leaves everything in both.
    fn replace_with(self, store: &Store, entries: BTreeMap<Fingerprint, u8>) -> Result<()> {
        let file = store.path(StoreFile::OlderPrivatePaths);
        let pages = OlderPrivate::write(&file, &Vec::from_iter(entries))?;

        self.unsaved().clear();
        self.record_older_pages(pages);
        for (rule_file, paths) in &self.remembered.held {
            for path in paths {
                self.record(HELD, &[rule_file.as_slice(), b"\0", path].concat());
            }
        }
        let journal = self.journal.replace(&self.unsaved())?;
        Ok(platform::flush(&journal)?)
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
                // Content that cannot be read is known only by its path.
                let whole = file.kind.is_chunked().then(|| objects.blob_id_of(file.id));
                self.add_content(whole.and_then(Result::ok).unwrap_or(file.id));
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
        match self.remembered.paths.get(path.as_bstr()) {
            Some(until) => *until,
            None => self
                .older_tag(|| Fingerprint::of_path(path))
                .map(PrivateUntil::from_tag),
        }
    }

    pub fn has_content(&self, id: Id) -> bool {
        let fingerprint = || Fingerprint::of_content(id.as_slice());
        self.remembered.contents.contains(&id) || self.older_tag(fingerprint).is_some()
    }

    /// Whether a file with this content has been held for a credential. Its name may have been the only
    /// sign of that. Unlike other private content, it is free again under `secrets: "push"`.
    pub fn has_credential_file(&self, id: Id) -> bool {
        self.has_content(as_credential_file(id))
    }

    pub fn add_credential_file(&self, id: Id) {
        self.add_content(as_credential_file(id));
    }

    /// What may have been on a damaged page counts as private.
    fn older_tag(&self, fingerprint: impl Fn() -> Fingerprint) -> Option<u8> {
        self.older.find(fingerprint).unwrap_or_else(|DamagedPage| {
            self.has_met_damage.store(true, Ordering::Relaxed);
            Some(PrivateUntil::Committed as u8)
        })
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
        if self.has_met_damage.load(Ordering::Relaxed) {
            bail!("the list of private paths is damaged. Run `claude-backup verify --repair`");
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

pub fn is_private_list_long(store: &Store) -> Result<bool> {
    let journal = platform::stat_if_present(&store.path(StoreFile::PrivatePaths))?;
    Ok(journal.is_some_and(|stat| stat.size > LONG_BYTES))
}

/// Does nothing unless the journal is long.
pub fn shorten_private_list(store: &Store) -> Result<()> {
    if !is_private_list_long(store)? {
        return Ok(());
    }
    let _lock = store.lock(Lock::patience())?;
    OncePrivate::load(store)?.shorten(store)
}

/// Any other damage to the list is made good by the next scan.
pub fn is_private_list_sound(store: &Store) -> Result<bool> {
    let older = OlderPrivate::open(&store.path(StoreFile::OlderPrivatePaths))?;
    Ok(older.all_pages().all(|page| page.is_ok()))
}

pub fn mend_private_list(store: &Store, _lock: &Lock) -> Result<()> {
    if is_private_list_sound(store)? {
        return Ok(());
    }
    OncePrivate::read(store)?.shorten(store)
}
