//! Turns the chunks on state branches back into packs that git can read.

use std::collections::{BTreeMap, btree_map};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::ancestry::ancestry;
use super::gauge::TreeGauge;
use crate::config::keys::Identities;
use crate::git::Git;
use crate::platform;
use crate::publish::encryption::{self, Wrapping};
use crate::publish::names::{self, PACKS_FOLDER};
use crate::publish::packs::PackName;
use crate::store::{Commit, GitFile, Id, Objects};

/// A pack starts with these bytes, and then the number of its entries.
const SIGNATURE: &[u8] = b"PACK\0\0\0\x02";
const HEADER_BYTES: u64 = 12;

/// One pack's chunks, by their names.
type PackChunks = BTreeMap<BString, Id>;
/// Packs, by the names of their folders.
pub type RemotePacks = BTreeMap<String, PackChunks>;

/// The commits of a state branch, each after its parents. Their trees are small enough to list.
pub fn state_commits(objects: &Objects, tip: Id) -> Result<Vec<(Id, Commit)>> {
    let commits = ancestry(objects, tip)?;
    let trees = Vec::from_iter(commits.iter().map(|(_, commit)| commit.tree));
    let mut gauge = TreeGauge::new(objects);
    gauge.require_within_limits(&trees)?;
    for tree in trees {
        for file in objects.files(tree)? {
            gauge.require_small(file.id)?;
        }
    }
    Ok(commits)
}

pub fn packs_on(objects: &Objects, tip: Id) -> Result<RemotePacks> {
    let mut packs = RemotePacks::new();
    for (_, commit) in state_commits(objects, tip)? {
        for file in objects.files(commit.tree)? {
            if let Some(rest) = file.name.strip_prefix(PACKS_FOLDER.as_bytes())
                && let Some((pack, number)) = rest.split_once_str("/")
            {
                let chunks = packs.entry(pack.to_str_lossy().into()).or_default();
                chunks.insert(number.into(), file.id);
            }
        }
    }
    Ok(packs)
}

pub struct Unpacker<'a> {
    /// Where the chunks are.
    pub fetched: &'a Objects,
    pub identities: &'a Identities,
    /// The repository to unpack into, and its kind of hash.
    pub git_dir: &'a Path,
    pub hash: gix::hash::Kind,
}

/// A pack whose checksum is right.
struct WholePack {
    entry_count: u32,
    /// What lies between its header and its checksum.
    entries: io::Take<File>,
}

impl Unpacker<'_> {
    /// Joins all of one owner's whole packs into one, so that git indexes them in one go. Returns
    /// the path of the index.
    pub fn unpack(&self, packs: &RemotePacks, owner: &str) -> Result<PathBuf> {
        let file_name = format!("pack-{}.pack", names::random_name());
        let path = GitFile::Packs.within(self.git_dir).join(file_name);
        let mut joined = platform::private_file().open(&path)?;
        joined.write_all(&[0; HEADER_BYTES as usize])?;
        let mut entry_count = 0u32;
        for (folder, chunks) in packs {
            if let Some(name) = PackName::parse(folder)
                && name.owner == owner
                && let Some(mut pack) = self.assemble(chunks, name.wrapping)?
            {
                io::copy(&mut pack.entries, &mut joined)?;
                let sum = entry_count.checked_add(pack.entry_count);
                entry_count = sum.context("the packs are damaged")?;
            }
        }
        let length = joined.stream_position()?;
        joined.rewind()?;
        joined.write_all(SIGNATURE)?;
        joined.write_all(&entry_count.to_be_bytes())?;
        let checksum = self.checksum(&mut joined, length)?;
        joined.write_all(checksum.as_slice())?;
        drop(joined);
        Git::at(self.git_dir).arg("index-pack").arg(&path).read()?;
        Ok(path.with_extension("idx"))
    }

    /// `None` for an upload that never finished, or one for other recipients.
    fn assemble(&self, chunks: &PackChunks, wrapping: Wrapping) -> Result<Option<WholePack>> {
        let mut file = tempfile::tempfile_in(self.git_dir)?;
        let source = ChunkReader {
            objects: self.fetched,
            ids: chunks.values(),
            current: io::Cursor::default(),
        };
        match wrapping.open(source, self.identities, &mut file) {
            Ok(()) => self.check(file),
            Err(error) if encryption::is_undecryptable(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn check(&self, mut file: File) -> Result<Option<WholePack>> {
        let checksum_bytes = self.hash.len_in_bytes() as u64;
        let length = file.metadata()?.len().saturating_sub(checksum_bytes);
        if length < HEADER_BYTES {
            return Ok(None);
        }
        let actual = self.checksum(&mut file, length)?;
        let mut stated = Vec::new();
        file.read_to_end(&mut stated)?;
        if actual.as_slice() != stated {
            return Ok(None);
        }
        let mut entry_count = [0; 4];
        file.seek(SeekFrom::Start(SIGNATURE.len() as u64))?;
        file.read_exact(&mut entry_count)?;
        Ok(Some(WholePack {
            entry_count: u32::from_be_bytes(entry_count),
            entries: file.take(length - HEADER_BYTES),
        }))
    }

    /// Hashes the first `length` bytes, and leaves the file's position after them.
    fn checksum(&self, file: &mut File, length: u64) -> Result<Id> {
        let mut hashed = gix::hash::io::Write::new(io::sink(), self.hash);
        file.rewind()?;
        io::copy(&mut file.take(length), &mut hashed)?;
        Ok(hashed.hash.try_finalize()?)
    }
}

/// Reads blobs one after another, as one stream.
struct ChunkReader<'a> {
    objects: &'a Objects,
    ids: btree_map::Values<'a, BString, Id>,
    current: io::Cursor<Vec<u8>>,
}

impl Read for ChunkReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(id) = self.ids.next() else {
                return Ok(0);
            };
            let chunk = self.objects.blob(*id).map_err(io::Error::other)?;
            self.current = io::Cursor::new(chunk);
        }
    }
}
