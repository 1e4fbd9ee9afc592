//! Reads objects.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use gix::objs::tree::EntryKind;
use gix::objs::{Exists, FindExt};
use gix::odb::HeaderExt;
use gix::odb::pack::cache::lru::MemoryCappedHashmap;
use rayon::prelude::*;

use super::entry::{Entry, Kind, read_name};
use super::id::{Id, STREAM_ABOVE, blob_hasher};
use super::layout::GitFile;
use super::lock::Lock;
use super::whole_blobs::{WholeBlob, WholeBlobs};

/// Git's own limit, which also keeps a hostile tree from exhausting the stack.
pub const MAX_DEPTH: usize = 512;

/// An [`Entry`] that borrows from its tree. Comparing long histories is mostly allocation otherwise.
pub(super) type BorrowedEntry<'a> = (&'a [u8], Kind, &'a gix::oid);

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Id,
    pub parents: Vec<Id>,
    pub time: i64,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn trailer(&self, key: &str) -> Option<&str> {
        let found = self.trailers().find(|(own, _)| *own == key);
        found.map(|(_, value)| value)
    }

    /// Keys with their values. Only the last paragraph counts, so that a subject cannot pose as a trailer.
    pub fn trailers(&self) -> impl Iterator<Item = (&str, &str)> {
        let block = self.message.trim_end().rsplit_once("\n\n");
        let lines = block.into_iter().flat_map(|(_, block)| block.lines());
        lines.filter_map(|line| {
            let (key, rest) = line.split_once(':')?;
            Some((key, rest.strip_prefix(' ')?))
        })
    }
}

/// Trees and blobs that are only in memory.
pub type Unwritten = Arc<ObjectsInMemory>;
pub(super) type ObjectsInMemory = HashMap<Id, (gix::objs::Kind, Vec<u8>)>;

/// One thread's view of a repository's objects.
pub struct Objects {
    handle: gix::odb::Handle,
    hash: gix::hash::Kind,
    whole: WholeBlobs,
    unwritten: Unwritten,
    /// Whether a damaged object counts as one that is not there.
    is_wary: bool,
    _lock: Option<Lock>,
}

impl Objects {
    pub fn open(git_dir: &Path, hash: gix::hash::Kind) -> Result<Self> {
        use gix::odb::store::init::{Options, Slots};
        // Packs are added while this is open, and each needs a slot.
        let slots = Slots::AsNeededByDiskState {
            multiplier: 2.0,
            minimum: 256,
        };
        let options = Options {
            slots,
            current_dir: Some(git_dir.into()),
            ..Options::default()
        };
        let mut handle =
            gix::odb::at_opts(GitFile::Objects.within(git_dir), hash, None, options)
                .with_context(|| format!("could not open {}", crate::text::show_path(git_dir)))?;
        handle.set_pack_cache(|| Box::new(MemoryCappedHashmap::new(16 << 20)));
        Ok(Self {
            handle,
            hash,
            whole: WholeBlobs::new(git_dir, hash),
            unwritten: Unwritten::default(),
            is_wary: false,
            _lock: None,
        })
    }

    /// For a reader that expects many misses, each of which would list the packs again.
    pub fn frozen(mut self) -> Self {
        self.handle.refresh_never();
        self
    }

    /// For a reader that goes through neighbouring snapshots, and so reads most trees twice.
    pub fn remembering(mut self) -> Self {
        self.handle.set_object_cache(|| {
            Box::new(gix::odb::pack::cache::object::MemoryCappedHashmap::new(
                4 << 20,
            ))
        });
        self
    }

    /// For a repository that may be damaged: it has only the objects that hash to their id.
    pub(super) fn wary(self) -> Self {
        Self {
            is_wary: true,
            ..self
        }
    }

    pub fn with_unwritten(self, unwritten: Unwritten) -> Self {
        Self { unwritten, ..self }
    }

    pub(super) fn holding(self, lock: Option<Lock>) -> Self {
        Self {
            _lock: lock,
            ..self
        }
    }

    /// The object whose id starts with `hex`, if there is exactly one.
    pub fn complete(&self, hex: &str) -> Option<Id> {
        let prefix = gix::hash::Prefix::from_hex(hex).ok()?;
        match self.handle.lookup_prefix(prefix, None) {
            Ok(Some(Ok(id))) => Some(id),
            _ => None,
        }
    }

    pub fn kind(&self, id: Id) -> Result<gix::objs::Kind> {
        if let Some((kind, _)) = self.unwritten.get(&id) {
            return Ok(*kind);
        }
        let header = self.handle.header(id).with_context(|| unreadable(id))?;
        Ok(header.kind())
    }

    /// `None` if the repository does not have the object.
    pub fn kind_if_present(&self, id: Id) -> Result<Option<gix::objs::Kind>> {
        if self.is_wary && !self.has(id) {
            return Ok(None);
        }
        match self.kind(id) {
            Ok(kind) => Ok(Some(kind)),
            Err(error) if self.has(id) => Err(error),
            Err(_) => Ok(None),
        }
    }

    pub(super) fn empty_tree(&self) -> Id {
        self.hash.empty_tree()
    }

    pub fn raw(&self, id: Id) -> Result<(gix::objs::Kind, Vec<u8>)> {
        if let Some(object) = self.unwritten.get(&id) {
            return Ok(object.clone());
        }
        let mut buffer = Vec::new();
        let object = self
            .handle
            .find(&id, &mut buffer)
            .with_context(|| unreadable(id))?;
        Ok((object.kind, object.data.to_vec()))
    }

    /// Whether the object is there and hashes to its id.
    pub fn is_sound(&self, id: Id) -> bool {
        let check = || match self.kind(id)? {
            gix::objs::Kind::Blob => self.copy_blob(id, &mut std::io::sink()).map(|()| true),
            kind => Ok(gix::objs::compute_hash(self.hash, kind, &self.raw(id)?.1)? == id),
        };
        // gix trusts a pack's offsets, and panics on some damaged ones.
        matches!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)),
            Ok(Ok(true))
        )
    }

    pub fn has(&self, id: Id) -> bool {
        self.handle.exists(&id) && (!self.is_wary || self.is_sound(id))
    }

    pub fn size(&self, id: Id) -> Result<u64> {
        if let Some((_, content)) = self.unwritten.get(&id) {
            return Ok(content.len() as u64);
        }
        let header = self.handle.header(id).with_context(|| unreadable(id))?;
        Ok(header.size())
    }

    pub fn blob(&self, id: Id) -> Result<Vec<u8>> {
        if id.is_empty_blob() {
            return Ok(Vec::new());
        }
        if let Some((_, content)) = self.unwritten.get(&id) {
            return Ok(content.clone());
        }
        let mut buffer = Vec::new();
        let blob = self.handle.find_blob(&id, &mut buffer);
        Ok(blob.with_context(|| unreadable(id))?.data.to_vec())
    }

    /// A large one is not read to its end.
    pub(super) fn blob_start(&self, id: Id) -> Result<Vec<u8>> {
        let size = self.file_size(id)?;
        let Some(blob) = self.whole.find(id, size).filter(|_| size > STREAM_ABOVE) else {
            return self.blob(id);
        };
        let mut start = Vec::new();
        blob.inflate(|_, content| {
            start.extend(content);
            Ok(start.len() < 4096)
        })?;
        Ok(start)
    }

    /// Writes a blob out without holding a large one in memory, and fails if it is not what its id says.
    pub fn copy_blob(&self, id: Id, output: &mut dyn Write) -> Result<()> {
        if id.is_empty_blob() {
            return Ok(());
        }
        let size = self.size(id)?;
        let streamed = (size > STREAM_ABOVE).then(|| self.whole.find(id, size));
        self.copy_checked(id, size, streamed.flatten(), output)
    }

    /// The same for one of many whose sizes are known. Reading those through a map of their packs would
    /// count all of them as our memory.
    pub(super) fn copy_chunk(&self, id: Id, size: u64, output: &mut dyn Write) -> Result<()> {
        let streamed = self.whole.find(id, size);
        ensure!(streamed.is_some() || self.size(id)? == size, unreadable(id));
        self.copy_checked(id, size, streamed, output)
    }

    fn copy_checked(
        &self,
        id: Id,
        size: u64,
        streamed: Option<WholeBlob>,
        output: &mut dyn Write,
    ) -> Result<()> {
        let mut hasher = blob_hasher(self.hash, size);
        let mut write = |content: &[u8]| {
            hasher.update(content);
            output.write_all(content)
        };
        let is_whole = match streamed {
            Some(blob) => blob.inflate(|_, content| write(content).map(|()| true))?,
            None => {
                write(&self.blob(id)?)?;
                true
            }
        };
        if !is_whole || hasher.try_finalize()? != id {
            bail!(unreadable(id));
        }
        Ok(())
    }

    pub fn commit(&self, id: Id) -> Result<Commit> {
        let mut buffer = Vec::new();
        let commit = self
            .handle
            .find_commit(&id, &mut buffer)
            .with_context(|| unreadable(id))?;
        Ok(Commit {
            tree: commit.tree(),
            parents: commit.parents().collect(),
            time: commit.time().map_or(0, |time| time.seconds),
            message: commit.message.to_string(),
        })
    }

    pub fn tree(&self, id: Id) -> Result<Vec<Entry>> {
        let own = |(name, kind, id): BorrowedEntry| Entry {
            name: name.into(),
            kind,
            id: id.into(),
        };
        let mut buffer = Vec::new();
        let entries = self.borrowed_entries(id, &mut buffer)?;
        Ok(entries.into_iter().map(own).collect())
    }

    pub(super) fn borrowed_entries<'a>(
        &self,
        id: Id,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Vec<BorrowedEntry<'a>>> {
        self.parse_entries(id, self.tree_bytes(id, buffer)?)
    }

    pub(super) fn tree_bytes<'a>(&self, id: Id, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if id.is_empty_tree() {
            return Ok(&[]);
        }
        if let Some((_, content)) = self.unwritten.get(&id) {
            buffer.clone_from(content);
            return Ok(buffer);
        }
        let found = self
            .handle
            .find(&id, buffer)
            .with_context(|| unreadable(id))?;
        ensure!(found.kind == gix::objs::Kind::Tree, unreadable(id));
        Ok(found.data)
    }

    /// `bytes` are whole entries of the tree `id`.
    pub(super) fn parse_entries<'a>(
        &self,
        id: Id,
        bytes: &'a [u8],
    ) -> Result<Vec<BorrowedEntry<'a>>> {
        let mut listed = Vec::with_capacity(bytes.len() / 32);
        for entry in gix::objs::TreeRefIter::from_bytes(bytes, self.hash) {
            let entry = entry.with_context(|| unreadable(id))?;
            let kind = match entry.mode.kind() {
                EntryKind::Tree => Kind::Dir,
                EntryKind::Blob => Kind::File,
                EntryKind::BlobExecutable => Kind::Executable,
                EntryKind::Link => Kind::Link,
                EntryKind::Commit => Kind::Gitlink,
            };
            let (name, kind) = read_name(entry.filename.as_bytes(), kind);
            listed.push((name, kind, entry.oid));
        }
        Ok(listed)
    }

    /// The entry at `path` under `tree`; the empty path is the tree itself.
    pub fn lookup(&self, tree: Id, path: &[u8]) -> Result<Option<Entry>> {
        let mut found = Entry {
            name: path.into(),
            kind: Kind::Dir,
            id: tree,
        };
        if path.is_empty() {
            return Ok(Some(found));
        }
        for name in path.split_str("/") {
            if found.kind != Kind::Dir {
                return Ok(None);
            }
            let mut buffer = Vec::new();
            let entries = self.borrowed_entries(found.id, &mut buffer)?;
            let Some((_, kind, id)) = entries.into_iter().find(|(own, ..)| *own == name) else {
                return Ok(None);
            };
            found.kind = kind;
            found.id = id.into();
        }
        Ok(Some(found))
    }
}

/// Those of `ids` that are missing, or do not hash to their id.
pub fn unsound(git_dir: &Path, hash: gix::hash::Kind, ids: &[Id]) -> Result<HashSet<Id>> {
    const BATCH: usize = 4096;
    let check = |ids: &[Id]| -> Result<Vec<Id>> {
        let objects = Objects::open(git_dir, hash)?;
        let bad = ids.iter().filter(|id| !objects.is_sound(**id));
        Ok(bad.copied().collect())
    };
    // Starting threads would be most of the cost of the usual few.
    let chunks: Result<Vec<Vec<Id>>> = if ids.len() <= BATCH {
        ids.chunks(BATCH).map(check).collect()
    } else {
        ids.par_chunks(BATCH).map(check).collect()
    };
    Ok(chunks?.into_iter().flatten().collect())
}

fn unreadable(id: Id) -> String {
    format!("the object {id} is missing or damaged")
}
