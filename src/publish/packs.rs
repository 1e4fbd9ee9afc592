//! Turns what is cleared into the files of a state commit: packed, wrapped, and cut into chunks.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, Write};

use anyhow::Result;
use bstr::ByteSlice;

use super::digests;
use super::encryption::{Encryption, Wrapping};
use super::manifest::{MANIFEST_FILE, StateManifest};
use super::names::{PACKS_FOLDER, STATE_OWNER};
use super::privacy::{self, Cleared, HistoryObject, PrivacyCheck, StateTree};
use super::record::PendingUpload;
use crate::git::Git;
use crate::platform;
use crate::store::{self, Closure, Entry, HASH, HistoryCopy, Id, Kind, Objects, Writer};
use crate::text::MB;

const CHUNK_BYTES: u64 = 10 * MB;
const SMALLEST_CHUNK_BYTES: u64 = MB / 32;

/// A file that may be committed to a state branch. Only this module can make one.
#[derive(Clone)]
pub struct StateFile(Entry);

impl StateFile {
    /// The chunks that a [`Packer`] made for an upload, which may have been interrupted since.
    pub fn chunks_of(objects: &Objects, upload: &PendingUpload) -> Result<Vec<Self>> {
        let files = objects.files(upload.held_tree())?.into_iter().map(Self);
        Ok(files.filter(Self::is_chunk).collect())
    }

    /// A file of a fetched state commit, if a prune that drops these packs keeps it.
    pub fn kept(file: Entry, dropped_packs: &BTreeSet<String>) -> Option<Self> {
        let id = privacy::kept_file(&file, dropped_packs)?.id();
        Some(Self(Entry { id, ..file }))
    }

    pub fn entry(&self) -> &Entry {
        &self.0
    }

    pub fn is_chunk(&self) -> bool {
        self.0.name.starts_with_str(PACKS_FOLDER)
    }

    fn new(name: String, id: Id) -> Self {
        Self(Entry {
            name: name.into(),
            kind: Kind::File,
            id,
        })
    }
}

/// What the name of a pack's folder says: `<digest>.<owner>[.age]`.
pub struct PackName<'a> {
    /// [`STATE_OWNER`], or the key of a git history.
    pub owner: &'a str,
    pub wrapping: Wrapping,
}

impl<'a> PackName<'a> {
    pub fn parse(folder: &'a str) -> Option<Self> {
        let (stem, wrapping) = Wrapping::split(folder);
        let (_, owner) = stem.split_once('.')?;
        Some(Self { owner, wrapping })
    }
}

pub struct Packer<'a> {
    objects: &'a Objects,
    writer: &'a Writer,
    encryption: Encryption<'a>,
    packed_bytes: Cell<u64>,
}

impl<'a> Packer<'a> {
    /// It takes its encryption from the check, whose verdicts depend on that.
    pub fn new(check: &PrivacyCheck<'a>, writer: &'a Writer) -> Self {
        Self {
            objects: check.objects,
            writer,
            encryption: check.encryption(),
            packed_bytes: Cell::new(0),
        }
    }

    /// The size of the packs that it has made since this was last asked.
    pub fn take_packed_bytes(&self) -> u64 {
        self.packed_bytes.take()
    }

    /// Packs only what the `previous` state tree did not have.
    pub fn state(&self, previous: Option<Id>, tree: Cleared<StateTree>) -> Result<Vec<StateFile>> {
        self.writer.finish()?;
        let mut closure = Closure::new(self.objects);
        closure.add(previous, &HashSet::new())?;
        closure.found.clear();
        closure.missing.clear();
        closure.add([tree.id()], &HashSet::new())?;
        if let Some(id) = closure.missing.iter().find(|id| !id.is_empty_blob()) {
            anyhow::bail!("the object {id} is missing or damaged");
        }
        if closure.found.is_empty() {
            return Ok(Vec::new());
        }
        self.chunks(STATE_OWNER, CHUNK_BYTES, |output| {
            store::write_pack(self.objects, HASH, &closure.found, output)
        })
    }

    /// The chunks are small enough for two to fit in a push of `batch_limit` bytes.
    pub fn history(
        &self,
        history: &HistoryCopy,
        objects: &[Cleared<HistoryObject>],
        batch_limit: u64,
    ) -> Result<Vec<StateFile>> {
        let scratch = platform::temp_dir(&history.dir)?;
        let name = Git::at(&history.dir)
            .config("core.fsync=none")
            .config("pack.packSizeLimit=0")
            .args(["pack-objects", "-q"])
            .args(["--delta-base-offset", "--window-memory=32m"])
            .arg(scratch.path().join("out"))
            .input(id_lines(objects))
            .read()?;
        let file_name = format!("out-{}.pack", name.trim().as_bstr());
        let mut pack = File::open(scratch.path().join(file_name))?;
        let chunk_bytes = (batch_limit / 2).clamp(SMALLEST_CHUNK_BYTES, CHUNK_BYTES);
        self.chunks(&history.key, chunk_bytes, |output| {
            io::copy(&mut pack, output)?;
            Ok(())
        })
    }

    pub fn manifest(&self, manifest: &StateManifest) -> Result<StateFile> {
        let content = self.encryption.wrapped(manifest.encode().as_bytes())?;
        let name = format!("{MANIFEST_FILE}{}", self.encryption.suffix());
        Ok(StateFile::new(name, self.writer.blob(&content)?))
    }

    /// Stores one pack as `packs/<digest>.<owner>[.age]/<number>`.
    fn chunks(
        &self,
        owner: &str,
        chunk_bytes: u64,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Vec<StateFile>> {
        let mut chunker = Chunker {
            writer: self.writer,
            size: chunk_bytes as usize,
            buffer: Vec::new(),
            chunks: Vec::new(),
            total: &self.packed_bytes,
        };
        self.encryption.wrap(&mut chunker, fill)?;
        chunker.cut()?;
        let digest = digests::of_chunks(&chunker.chunks);
        let folder = format!("{PACKS_FOLDER}{digest}.{owner}{}", self.encryption.suffix());
        let file = |(at, id)| StateFile::new(format!("{folder}/{at:05}"), id);
        Ok(chunker.chunks.into_iter().enumerate().map(file).collect())
    }
}

pub fn id_lines(objects: &[Cleared<HistoryObject>]) -> String {
    let line = |object: &Cleared<_>| format!("{}\n", object.id());
    objects.iter().map(line).collect()
}

struct Chunker<'a> {
    writer: &'a Writer,
    size: usize,
    buffer: Vec<u8>,
    chunks: Vec<Id>,
    total: &'a Cell<u64>,
}

impl Chunker<'_> {
    fn cut(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.chunks.push(self.writer.blob(&self.buffer)?);
            self.total.update(|total| total + self.buffer.len() as u64);
            self.buffer.clear();
        }
        Ok(())
    }
}

impl Write for Chunker<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.size {
            self.cut().map_err(io::Error::other)?;
        }
        let taken = bytes.len().min(self.size - self.buffer.len());
        self.buffer.extend(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
