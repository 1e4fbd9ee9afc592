//! Reads the blobs that a folder of packs holds whole, not as deltas, in constant memory.
//! It is only a shortcut: for a blob that is not found here, callers take the ordinary way.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gix::odb::pack::{data, index};
use gix::zlib::{Decompress, FlushDecompress, Status};

use super::id::Id;
use super::layout::GitFile;
use super::pack_folder::usable_indexes;
use crate::platform;

const WINDOW: u64 = 256 * 1024;
/// How many packs stay open. A project may have more than a process may open.
const KEPT_OPEN: usize = 4;

pub struct WholeBlobs {
    folder: PathBuf,
    hash: gix::hash::Kind,
    /// Largest first.
    indexes: OnceLock<Vec<index::File>>,
    files: [OnceLock<Option<Arc<File>>>; KEPT_OPEN],
}

impl WholeBlobs {
    /// Nothing is opened before the first lookup.
    pub fn new(git_dir: &Path, hash: gix::hash::Kind) -> Self {
        Self {
            folder: GitFile::Packs.within(git_dir),
            hash,
            indexes: OnceLock::new(),
            files: Default::default(),
        }
    }

    /// `None` unless a pack claims to hold `size` bytes under that id.
    pub(super) fn find(&self, id: Id, size: u64) -> Option<WholeBlob> {
        let indexes = self.indexes.get_or_init(|| {
            let mut indexes = usable_indexes(&self.folder, self.hash);
            indexes.sort_by_key(|index| std::cmp::Reverse(index.num_objects()));
            indexes
        });
        indexes.iter().enumerate().find_map(|(rank, index)| {
            // gix panics on some damaged indexes.
            let locate =
                AssertUnwindSafe(|| index.lookup(id).map(|at| index.pack_offset_at_index(at)));
            let offset = std::panic::catch_unwind(locate).ok()??;
            let file = self.pack_file(rank, index)?;
            let capacity = (size / 2 + 256).min(WINDOW) as usize;
            let mut compressed = BufReader::with_capacity(capacity, SharedCursor { file, offset });
            let entry =
                data::Entry::from_read(&mut compressed, offset, self.hash.len_in_bytes()).ok()?;
            let is_match =
                entry.header == data::entry::Header::Blob && entry.decompressed_size == size;
            is_match.then_some(WholeBlob { compressed, size })
        })
    }

    fn pack_file(&self, rank: usize, index: &index::File) -> Option<Arc<File>> {
        let open = || {
            File::open(index.path().with_extension("pack"))
                .ok()
                .map(Arc::new)
        };
        match self.files.get(rank) {
            Some(kept) => kept.get_or_init(open).clone(),
            None => open(),
        }
    }
}

pub struct WholeBlob {
    compressed: BufReader<SharedCursor>,
    size: u64,
}

impl WholeBlob {
    /// Hands over each stretch of compressed bytes with the content that it gives, until `take` says no.
    /// The result says whether the stream was sound, of the right size and read to its end. An error is `take`'s.
    pub fn inflate(
        mut self,
        mut take: impl FnMut(&[u8], &[u8]) -> io::Result<bool>,
    ) -> io::Result<bool> {
        let mut decoder = Decompress::new();
        let mut window = vec![0; self.size.min(WINDOW) as usize + 1];
        loop {
            let Ok(input) = self.compressed.fill_buf() else {
                return Ok(false);
            };
            let read_before = decoder.total_in();
            let written_before = decoder.total_out();
            let Ok(status) = decoder.decompress(input, &mut window, FlushDecompress::None) else {
                return Ok(false);
            };
            let consumed = (decoder.total_in() - read_before) as usize;
            let content = &window[..(decoder.total_out() - written_before) as usize];
            if decoder.total_out() > self.size || !take(&input[..consumed], content)? {
                return Ok(false);
            }
            if status == Status::StreamEnd {
                return Ok(decoder.total_out() == self.size);
            }
            // The pack ends before the stream does.
            if consumed == 0 && content.is_empty() {
                return Ok(false);
            }
            self.compressed.consume(consumed);
        }
    }
}

/// A place in a file that many threads read at once.
struct SharedCursor {
    file: Arc<File>,
    offset: u64,
}

impl Read for SharedCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = platform::read_at(&self.file, buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
