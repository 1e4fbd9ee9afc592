//! Adds objects to a store, from any number of threads. Nothing is visible until `finish`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow};
use bstr::ByteSlice;
use gix::objs::Kind as ObjectKind;
use gix::odb::pack::index;
use rayon::prelude::*;

use super::entry::{Entry, Kind, stored_name};
use super::id::{HASH, Id, STREAM_ABOVE, blob_hasher};
use super::layout::GitFile;
use super::objects::{Commit, ObjectsInMemory, Unwritten};
use super::pack::{self, Pack, PackFamily};
use super::pack_folder::usable_indexes;
use super::whole_blobs::WholeBlobs;
use crate::platform::{self, DiskJob};
use crate::project::StoreRecord;
use crate::text;

const IDENTITY: &str = "claude-backup <claude-backup@localhost>";

pub struct Writer {
    git_dir: PathBuf,
    folder: PathBuf,
    present: OnceLock<Vec<index::File>>,
    written: Mutex<HashSet<Id>>,
    /// Packs that no thread is writing to. There are only as many as were ever needed at once.
    idle: Mutex<Vec<Pack>>,
    /// Set once a write has failed, after which the packs cannot be trusted.
    failure: OnceLock<String>,
    /// What a dry writer has kept.
    memory: Option<Mutex<ObjectsInMemory>>,
    /// Whether the content of files is kept, on disk or in memory.
    keeps_content: bool,
    family: PackFamily,
    /// Set once a tree has a name that the first format would misread.
    needs_new_format: AtomicBool,
}

impl Writer {
    pub fn new(git_dir: &Path) -> Self {
        Self {
            git_dir: git_dir.into(),
            folder: GitFile::Packs.within(git_dir),
            present: OnceLock::new(),
            written: Mutex::default(),
            idle: Mutex::default(),
            failure: OnceLock::new(),
            memory: None,
            keeps_content: true,
            family: PackFamily::Ordinary,
            needs_new_format: AtomicBool::new(false),
        }
    }

    /// One whose larger packs upkeep leaves alone for as long as all in them is needed.
    pub fn for_bulk(git_dir: &Path) -> Self {
        Self {
            family: PackFamily::Bulk,
            ..Self::new(git_dir)
        }
    }

    /// The same for the files that a project has when it is first seen.
    pub fn for_first_snapshot(git_dir: &Path) -> Self {
        Self {
            family: PackFamily::FirstSnapshot,
            ..Self::new(git_dir)
        }
    }

    /// One that writes nothing. It only hashes the content of files, and keeps all else in memory.
    pub fn dry() -> Self {
        Self {
            memory: Some(Mutex::default()),
            keeps_content: false,
            ..Self::new(Path::new(""))
        }
    }

    /// A dry one that also keeps the content that the store lacks.
    pub fn in_memory(git_dir: &Path) -> Self {
        Self {
            memory: Some(Mutex::default()),
            ..Self::new(git_dir)
        }
    }

    pub fn is_dry(&self) -> bool {
        self.memory.is_some()
    }

    /// What a dry writer has kept.
    pub fn into_unwritten(self) -> Unwritten {
        let memory = self.memory.unwrap_or_default();
        Arc::new(std::mem::take(&mut *locked(&memory)))
    }

    pub fn blob(&self, content: &[u8]) -> Result<Id> {
        self.put(ObjectKind::Blob, content)
    }

    /// Stores pieces of a file's content. All threads share the hashing and the compression.
    pub(super) fn blobs(&self, contents: &[&[u8]]) -> Result<Vec<Id>> {
        if self.is_dry() {
            let store = |content: &&[u8]| self.blob_with(content, None);
            return platform::threads()?.install(|| contents.par_iter().map(store).collect());
        }
        let encode = |content: &&[u8]| {
            let id = gix::objs::compute_hash(HASH, ObjectKind::Blob, content)?;
            let entry = self
                .claim(id)
                .then(|| pack::encode_entry(ObjectKind::Blob, content));
            anyhow::Ok((id, entry))
        };
        let mut ids = Vec::new();
        for (id, entry) in platform::threads()?
            .install(|| contents.par_iter().map(encode).collect::<Result<Vec<_>>>())?
        {
            if let Some(entry) = entry {
                self.with_pack(|pack| pack.write_all(&entry?).map(|()| pack.keep_entry(id)))?;
            }
            ids.push(id);
        }
        Ok(ids)
    }

    /// Stores a file's content, ready compressed from `donor` if that has it.
    pub fn blob_with(&self, content: &[u8], donor: Option<&WholeBlobs>) -> Result<Id> {
        if self.is_dry() {
            let id = gix::objs::compute_hash(HASH, ObjectKind::Blob, content)?;
            let is_kept = self.keeps_content && self.claim(id);
            return if is_kept { self.blob(content) } else { Ok(id) };
        }
        let adopt = |id| {
            let size = content.len() as u64;
            let mut entry = Vec::new();
            let mut rest = content;
            let blob = donor?.find(id, size)?;
            pack::write_header(&mut entry, ObjectKind::Blob, size).ok()?;
            let is_same = blob.inflate(|compressed, theirs| {
                entry.extend(compressed);
                Ok(rest.split_off(..theirs.len()) == Some(theirs))
            });
            is_same.ok()?.then_some(entry)
        };
        self.put_with(ObjectKind::Blob, content, adopt)
    }

    /// Stores `source` by copying `donor`'s blob `guess`, if both hold the same bytes and those have that id.
    pub fn adopt(
        &self,
        source: &mut dyn Read,
        size: u64,
        donor: &WholeBlobs,
        guess: Id,
    ) -> Result<bool> {
        if self.is_dry() {
            return Ok(false);
        }
        let Some(blob) = donor.find(guess, size) else {
            return Ok(false);
        };
        let mut hasher = blob_hasher(HASH, size);
        let mut ours = Vec::new();
        self.with_pack(|pack| {
            pack::write_header(pack, ObjectKind::Blob, size)?;
            let has_same_bytes = blob.inflate(|compressed, theirs| {
                ours.resize(theirs.len(), 0);
                hasher.update(theirs);
                pack.write_all(compressed)?;
                Ok(source.read_exact(&mut ours).is_ok() && ours == theirs)
            })?;
            let is_same = has_same_bytes && hasher.try_finalize().is_ok_and(|id| id == guess);
            if is_same && self.claim(guess) {
                pack.keep_entry(guess);
            } else {
                pack.discard_entry()?;
            }
            Ok(is_same)
        })
    }

    /// The outer error is the store's. The inner one is `source`'s, which includes ending before `size`.
    pub fn stream(&self, source: &mut dyn Read, size: u64) -> Result<io::Result<Id>> {
        if !self.keeps_content {
            return Ok(Self::hash(source, size));
        }
        if size <= STREAM_ABOVE || self.is_dry() {
            let mut content = vec![0; size as usize];
            return match source.read_exact(&mut content) {
                Ok(()) => self.blob_with(&content, None).map(Ok),
                Err(error) => Ok(Err(error)),
            };
        }
        self.with_pack(|pack| {
            let mut entry = pack::start_entry(&mut *pack, ObjectKind::Blob, size)?;
            let hashed = hash_stream(source, size, &mut entry)?;
            entry.flush()?;
            match &hashed {
                Ok(id) if self.claim(*id) => pack.keep_entry(*id),
                _ => pack.discard_entry()?,
            }
            Ok(hashed)
        })
    }

    /// The id that [`Self::stream`] would give, without storing anything.
    pub fn hash(source: &mut dyn Read, size: u64) -> io::Result<Id> {
        hash_stream(source, size, &mut io::sink())?
    }

    pub fn tree<'a>(&self, entries: impl IntoIterator<Item = (&'a [u8], Kind, Id)>) -> Result<Id> {
        let stored = |(name, kind, id)| (stored_name(name, kind), kind, id);
        let mut entries: Vec<_> = entries.into_iter().map(stored).collect();
        entries
            .sort_by(|a, b| gix::objs::tree::name_order(&a.0, a.1.is_tree(), &b.0, b.1.is_tree()));
        if entries
            .iter()
            .any(|(name, ..)| matches!(name, Cow::Owned(_)))
        {
            self.needs_new_format.store(true, Ordering::Relaxed);
        }
        let mut content = Vec::with_capacity(entries.len() * 48);
        for (name, kind, id) in entries {
            for part in [
                kind.git_mode().as_bytes(),
                b" ",
                &name,
                b"\0",
                id.as_slice(),
            ] {
                content.extend(part);
            }
        }
        self.put(ObjectKind::Tree, &content)
    }

    /// A tree with the given entries, whose names are whole paths.
    pub fn nested_tree(&self, mut files: Vec<Entry>) -> Result<Id> {
        files.sort_by(|a, b| a.name.cmp(&b.name));
        self.nest(&files, 0)
    }

    /// The tree of one folder. All names start with that folder's path, which is `skip` bytes long.
    fn nest(&self, sorted: &[Entry], skip: usize) -> Result<Id> {
        let subfolder_end = |entry: &Entry| Some(skip + entry.name[skip..].find_byte(b'/')?);
        let share_subfolder = |a: &Entry, b: &Entry| {
            subfolder_end(a).is_some_and(|end| b.name.starts_with(&a.name[..=end]))
        };
        let mut entries = Vec::new();
        for group in sorted.chunk_by(share_subfolder) {
            let first = &group[0];
            let path = first.name.as_slice();
            entries.push(match subfolder_end(first) {
                Some(end) => (&path[skip..end], Kind::Dir, self.nest(group, end + 1)?),
                None => (&path[skip..], first.kind, first.id),
            });
        }
        self.tree(entries)
    }

    /// The same commit always gets the same id, whoever makes it and whenever.
    pub fn commit(&self, commit: &Commit) -> Result<Id> {
        let parents: String = commit
            .parents
            .iter()
            .map(|parent| format!("parent {parent}\n"))
            .collect();
        let signature = format!("{IDENTITY} {} +0000", commit.time.max(0));
        let Commit { tree, message, .. } = commit;
        let content =
            format!("tree {tree}\n{parents}author {signature}\ncommitter {signature}\n\n{message}");
        self.put(ObjectKind::Commit, content.as_bytes())
    }

    pub fn put(&self, kind: ObjectKind, content: &[u8]) -> Result<Id> {
        self.put_with(kind, content, |_| None)
    }

    fn put_with(
        &self,
        kind: ObjectKind,
        content: &[u8],
        ready_entry: impl FnOnce(Id) -> Option<Vec<u8>>,
    ) -> Result<Id> {
        let id = gix::objs::compute_hash(HASH, kind, content)?;
        if let Some(memory) = &self.memory {
            locked(memory).insert(id, (kind, content.into()));
        } else if self.claim(id) {
            let entry = ready_entry(id).map_or_else(|| pack::encode_entry(kind, content), Ok);
            self.with_pack(|pack| pack.write_all(&entry?).map(|()| pack.keep_entry(id)))?;
        }
        Ok(id)
    }

    /// Whether the object is new, and ours to write.
    fn claim(&self, id: Id) -> bool {
        !self.was_present(id) && locked(&self.written).insert(id)
    }

    /// Whether the store has the object, or will have it after [`Self::finish`].
    pub(super) fn has(&self, id: Id) -> bool {
        self.was_present(id) || locked(&self.written).contains(&id)
    }

    fn was_present(&self, id: Id) -> bool {
        let present = self
            .present
            .get_or_init(|| usable_indexes(&self.folder, HASH));
        present.iter().any(|index| index.lookup(id).is_some())
    }

    fn with_pack<T>(&self, write: impl FnOnce(&mut Pack) -> io::Result<T>) -> Result<T> {
        let idle = locked(&self.idle).pop();
        let attempt = || {
            let mut pack = match idle {
                Some(pack) => pack,
                None => Pack::create(&self.folder, self.family)?,
            };
            let value = write(&mut pack)?;
            locked(&self.idle).push(pack);
            Ok(value)
        };
        attempt().map_err(|error: io::Error| {
            let describe = || format!("{}: {error}", self.cannot_write());
            anyhow!("{}", self.failure.get_or_init(describe))
        })
    }

    fn cannot_write(&self) -> String {
        format!(
            "could not write to the store at {}",
            text::show_path(&self.folder)
        )
    }

    /// How much [`Self::finish`] would have to flush.
    pub fn unfinished_bytes(&self) -> u64 {
        locked(&self.idle).iter().map(Pack::length).sum()
    }

    /// Makes every object durable and visible.
    pub fn finish(&self) -> Result<()> {
        if let Some(failure) = self.failure.get() {
            return Err(anyhow!("{failure}"));
        }
        let packs = std::mem::take(&mut *locked(&self.idle));
        if packs.is_empty() {
            return Ok(());
        }
        let folder = &self.folder;
        if self.needs_new_format.swap(false, Ordering::Relaxed) {
            StoreRecord::raise_format(&self.git_dir).with_context(|| self.cannot_write())?;
        }
        let job = |pack: Pack| Box::new(move || pack.finish(folder)) as DiskJob;
        platform::all_at_once(packs.into_iter().map(job).collect())
            .and_then(|()| Ok(platform::sync_dir(folder)?))
            .with_context(|| self.cannot_write())
    }
}

/// Copies `size` bytes and hashes them as a blob. The outer error is `output`'s, the inner one `source`'s.
fn hash_stream(
    source: &mut dyn Read,
    size: u64,
    output: &mut dyn Write,
) -> io::Result<io::Result<Id>> {
    let mut hasher = blob_hasher(HASH, size);
    let mut buffer = vec![0; size.min(256 * 1024) as usize];
    let mut left = size;
    while left > 0 {
        let length = left.min(buffer.len() as u64) as usize;
        if let Err(error) = source.read_exact(&mut buffer[..length]) {
            return Ok(Err(error));
        }
        hasher.update(&buffer[..length]);
        output.write_all(&buffer[..length])?;
        left -= length as u64;
    }
    Ok(hasher.try_finalize().map_err(io::Error::other))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
