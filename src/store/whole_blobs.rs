//! Reads the blobs that a folder of packs holds whole, not as deltas, in constant memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix::odb::pack::{data, index};
use sirocco::inflate::Decoder;

use super::{Id, pack_indexes};
use crate::platform;

const WINDOW: u64 = 256 * 1024;

pub struct WholeBlobs {
    folder: PathBuf,
    hash: gix::hash::Kind,
    packs: OnceLock<Vec<(index::File, OnceLock<Option<File>>)>>,
}

impl WholeBlobs {
    /// Nothing is opened before the first lookup.
    pub fn new(git_dir: &Path, hash: gix::hash::Kind) -> Self {
        Self { folder: git_dir.join("objects/pack"), hash, packs: OnceLock::new() }
    }

    /// `None` unless a pack claims to hold `size` bytes under that id.
    pub(super) fn find(&self, id: Id, size: u64) -> Option<WholeBlob<'_>> {
        let packs = self.packs.get_or_init(|| {
            pack_indexes(&self.folder, self.hash).into_iter().map(|index| (index, OnceLock::new())).collect()
        });
        packs.iter().find_map(|(index, file)| {
            // gix panics on some damaged indexes.
            let locate = AssertUnwindSafe(|| index.lookup(id).map(|at| index.pack_offset_at_index(at)));
            let offset = std::panic::catch_unwind(locate).ok()??;
            let file = file.get_or_init(|| File::open(index.path().with_extension("pack")).ok()).as_ref()?;
            let capacity = (size / 2 + 256).min(WINDOW) as usize;
            let mut compressed = BufReader::with_capacity(capacity, Position { file, offset });
            let entry = data::Entry::from_read(&mut compressed, offset, self.hash.len_in_bytes()).ok()?;
            let is_match = entry.header == data::entry::Header::Blob && entry.decompressed_size == size;
            is_match.then_some(WholeBlob { compressed, size })
        })
    }
}

pub struct WholeBlob<'a> {
    compressed: BufReader<Position<'a>>,
    size: u64,
}

impl WholeBlob<'_> {
    /// Hands over each stretch of compressed bytes with the content that it gives, until `take` says no.
    /// The result says whether the stream was sound, of the right size and read to its end. An error is `take`'s.
    pub fn inflate(mut self, mut take: impl FnMut(&[u8], &[u8]) -> io::Result<bool>) -> io::Result<bool> {
        let mut decoder = Decoder::new(sirocco::Format::Zlib);
        let (mut window, mut left) = (vec![0; self.size.min(WINDOW) as usize + 1], self.size);
        loop {
            let Ok(input) = self.compressed.fill_buf() else { return Ok(false) };
            let Ok(step) = decoder.decompress(input, &mut window, input.is_empty()) else { return Ok(false) };
            let Some(rest) = left.checked_sub(step.output.len() as u64) else { return Ok(false) };
            if !take(&input[..step.consumed], step.output)? {
                return Ok(false);
            }
            if step.done {
                return Ok(rest == 0);
            }
            left = rest;
            self.compressed.consume(step.consumed);
            if step.full {
                decoder.make_room(&mut window);
            }
        }
    }
}

/// A place in a file that many threads read at once.
struct Position<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Position<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = platform::read_at(self.file, buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
