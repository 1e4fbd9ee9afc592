//! Cuts a large file where its content says, so that a small change makes few new chunks.
//!
//! The file becomes a tree of groups, each a tree of chunks. Its id depends on its content alone, so the
//! sizes here and the version of FastCDC are part of the format.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use fastcdc::v2020::FastCDC;
use xxhash_rust::xxh3::xxh3_128;

use super::entry::Kind;
use super::id::Id;
use super::objects::Objects;
use super::writer::Writer;
use crate::text::MB;

/// A file that is not shared is cut into chunks if it is larger than this.
pub const CHUNKED_ABOVE: u64 = MB;

/// Small chunks make small changes cheap. Past this size their number would cost more than they save.
const COARSE_ABOVE: u64 = 64 * MB;
const FINE_AVERAGE: usize = 8 * 1024;
const COARSE_AVERAGE: usize = 64 * 1024;

/// A group ends after one chunk in so many, and when it is full.
const GROUP_AVERAGE: u128 = 32;
const GROUP_MOST: usize = 256;

const BLOCK_BYTES: u64 = 4 * MB;

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub length: usize,
    /// It tells an unchanged chunk many times faster than its id would.
    digest: u128,
    pub id: Id,
    /// How many bytes were looked at to find its end.
    window: usize,
}

/// The chunks of earlier versions of a file. They make it quicker to store, and change nothing else.
#[derive(Default)]
pub struct ChunkGuide {
    chunks: Vec<Chunk>,
    by_digest: HashMap<u128, usize>,
}

impl ChunkGuide {
    /// A version that cannot be read is no guide.
    pub fn of(objects: &Objects, earlier: Id) -> Self {
        let mut guide = Self::default();
        guide.learn(&read_chunks(objects, earlier).unwrap_or_default());
        guide
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    fn learn(&mut self, chunks: &[Chunk]) {
        for chunk in chunks {
            self.by_digest.insert(chunk.digest, self.chunks.len());
            self.chunks.push(*chunk);
        }
    }
}

fn average_for(size: u64) -> usize {
    if size > COARSE_ABOVE {
        COARSE_AVERAGE
    } else {
        FINE_AVERAGE
    }
}

/// How many bytes are looked at to find the end of a chunk, which is also the most that it has.
fn window_for(size: u64) -> usize {
    4 * average_for(size)
}

impl Writer {
    /// The outer error is the store's. The inner one is `source`'s, which includes ending before `size`.
    /// Even after that, `guide` knows the chunks that were stored.
    pub fn chunked(
        &self,
        source: &mut dyn Read,
        size: u64,
        guide: &mut ChunkGuide,
    ) -> Result<io::Result<Id>> {
        let mut cutter = ChunkCutter {
            writer: self,
            guide,
            size,
            chunks: Vec::new(),
            expected: 0,
        };
        let outcome = cutter.read_all(source)?;
        let chunks = cutter.chunks;
        match outcome {
            Ok(()) => {
                *guide = ChunkGuide::default();
                guide.learn(&chunks);
                write_groups(self, &chunks).map(Ok)
            }
            Err(error) => {
                let mut unknown = chunks;
                unknown.retain(|chunk| !guide.by_digest.contains_key(&chunk.digest));
                guide.learn(&unknown);
                Ok(Err(error))
            }
        }
    }

    /// The id that a file with this content has when it is stored as `kind`. Nothing is stored.
    pub fn hash_as(kind: Kind, source: &mut dyn Read, size: u64) -> io::Result<Id> {
        if !kind.is_chunked() {
            return Self::hash(source, size);
        }
        let hashed = Self::dry().chunked(source, size, &mut ChunkGuide::default());
        hashed.map_err(io::Error::other)?
    }
}

struct ChunkCutter<'a> {
    writer: &'a Writer,
    guide: &'a ChunkGuide,
    size: u64,
    chunks: Vec<Chunk>,
    /// The place in the guide of the chunk that most likely comes next.
    expected: usize,
}

impl ChunkCutter<'_> {
    fn read_all(&mut self, source: &mut dyn Read) -> Result<io::Result<()>> {
        let mut block = vec![0; self.size.min(BLOCK_BYTES) as usize];
        let mut unread = self.size;
        let mut filled = 0;
        while unread > 0 {
            let wanted = unread.min((block.len() - filled) as u64) as usize;
            if let Err(error) = source.read_exact(&mut block[filled..filled + wanted]) {
                return Ok(Err(error));
            }
            unread -= wanted as u64;
            filled += wanted;
            let least_left = if unread == 0 {
                1
            } else {
                window_for(self.size)
            };
            let used = self.store_block(&block[..filled], least_left)?;
            block.copy_within(used..filled, 0);
            filled -= used;
        }
        Ok(Ok(()))
    }

    /// Cuts chunks while `least_left` bytes remain, and returns how many bytes they took.
    fn store_block(&mut self, block: &[u8], least_left: usize) -> Result<usize> {
        let mut new: Vec<(usize, Range<usize>)> = Vec::new();
        let mut start = 0;
        while block.len() - start >= least_left {
            let end = block.len().min(start + window_for(self.size));
            let chunk = self.next_chunk(&block[start..end]);
            if chunk.id.is_null() || !self.writer.has(chunk.id) {
                new.push((self.chunks.len(), start..start + chunk.length));
            }
            self.chunks.push(chunk);
            start += chunk.length;
        }
        let contents = Vec::from_iter(new.iter().map(|(_, range)| &block[range.clone()]));
        for ((at, _), id) in new.iter().zip(self.writer.blobs(&contents)?) {
            self.chunks[*at].id = id;
        }
        Ok(start)
    }

    /// Its id is null unless the guide knows it.
    fn next_chunk(&mut self, window: &[u8]) -> Chunk {
        // The same bytes end in the same place, so a chunk that is as expected needs no search for its end.
        if let Some(expected) = self.guide.chunks.get(self.expected)
            && expected.window == window.len()
            && window.len() == window_for(self.size)
            && xxh3_128(&window[..expected.length]) == expected.digest
        {
            self.expected += 1;
            return *expected;
        }
        let average = average_for(self.size);
        let cutter = FastCDC::new(window, average / 4, average, window_for(self.size));
        // The byte after a cut has a say in it. It is taken in, so that a chunk alone decides its end.
        let length = window.len().min(cutter.cut(0, window.len()).1 + 1);
        let digest = xxh3_128(&window[..length]);
        let known = self.guide.by_digest.get(&digest).copied();
        self.expected = known.unwrap_or(self.expected) + 1;
        Chunk {
            length,
            digest,
            id: known.map_or(super::HASH.null(), |at| self.guide.chunks[at].id),
            window: window.len(),
        }
    }
}

fn write_groups(writer: &Writer, chunks: &[Chunk]) -> Result<Id> {
    let stretches = chunks.split_inclusive(|chunk| chunk.digest.is_multiple_of(GROUP_AVERAGE));
    let mut groups = Vec::new();
    for group in stretches.flat_map(|stretch| stretch.chunks(GROUP_MOST)) {
        let name = |(at, chunk): (usize, &Chunk)| {
            format!("{at:03}-{}-{:032x}", chunk.length, chunk.digest)
        };
        let names = Vec::from_iter(group.iter().enumerate().map(name));
        let entries = names.iter().zip(group);
        let id =
            writer.tree(entries.map(|(name, chunk)| (name.as_bytes(), Kind::File, chunk.id)))?;
        let bytes: usize = group.iter().map(|chunk| chunk.length).sum();
        groups.push((format!("{:07}-{bytes}", groups.len()), id));
    }
    writer.tree(
        groups
            .iter()
            .map(|(name, id)| (name.as_bytes(), Kind::Dir, *id)),
    )
}

fn damaged(file: Id) -> String {
    format!("the list of chunks {file} is damaged")
}

/// The number of bytes that the name of a group or a chunk states.
fn stated_length(name: &[u8]) -> Option<u64> {
    name.split_str("-").nth(1)?.to_str().ok()?.parse().ok()
}

pub(super) fn read_size(objects: &Objects, file: Id) -> Result<u64> {
    let groups = objects.tree(file)?;
    let add = |sum: u64, group: &super::Entry| sum.checked_add(stated_length(&group.name)?);
    groups
        .iter()
        .try_fold(0, add)
        .with_context(|| damaged(file))
}

pub(super) fn read_chunks(objects: &Objects, file: Id) -> Result<Vec<Chunk>> {
    let size = read_size(objects, file)?;
    let mut left = size;
    let mut chunks = Vec::new();
    for group in objects.tree(file)? {
        for entry in objects.tree(group.id)? {
            let window = left.min(window_for(size) as u64);
            let chunk = read_chunk(&entry.name, entry.id, window).with_context(|| damaged(file))?;
            left -= chunk.length as u64;
            chunks.push(chunk);
        }
    }
    anyhow::ensure!(left == 0, damaged(file));
    Ok(chunks)
}

fn read_chunk(name: &[u8], id: Id, window: u64) -> Option<Chunk> {
    let length = stated_length(name).filter(|length| (1..=window).contains(length))?;
    let digest = name.split_str("-").nth(2)?.to_str().ok()?;
    Some(Chunk {
        length: length as usize,
        digest: u128::from_str_radix(digest, 16).ok()?,
        id,
        window: window as usize,
    })
}
