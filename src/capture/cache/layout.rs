//! The parts of the cache's file that have a fixed size: the header, and the row of each folder.

use xxhash_rust::xxh3::xxh3_64;

use crate::capture::fields::FieldReader;
use crate::store::{HASH, Id};

/// Changes with the file's layout, and with any change to how paths are judged.
pub const VERSION: &[u8] = b"cache-5";
const ID_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 4;
pub const ROW_BYTES: usize = 8 * 8 + 2 * ID_BYTES + 3 + CHECKSUM_BYTES;
pub const HEADER_BYTES: usize = VERSION.len() + 7 * 8 + ID_BYTES + ROW_BYTES + CHECKSUM_BYTES;

/// A moment in the life of one watcher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WatchToken {
    /// Zero is no watcher's.
    pub watcher: u64,
    pub tick: u64,
}

/// What gives a scan reason to go into a folder in which nothing is known to have changed.
#[derive(Clone, Copy, Default)]
pub struct Holdings {
    /// Paths that a snapshot's notes or lists of permissions name.
    pub listed: bool,
    /// Paths that can change with no event, or whose verdict is not final.
    pub restless: bool,
    /// Verdicts that depend on what git tracks.
    pub asking_git: bool,
}

/// A folder with all that is under it.
#[derive(Clone, Copy, Default)]
pub struct FolderSummary {
    pub shared_tree: Option<Id>,
    pub local_tree: Option<Id>,
    pub files: u64,
    pub bytes: u64,
    /// How many shared paths have each of the usual modes.
    pub usual_counts: [u64; 3],
    pub holds: Holdings,
}

impl FolderSummary {
    pub fn add(&mut self, inner: &Self) {
        self.files += inner.files;
        self.bytes += inner.bytes;
        for (count, more) in self.usual_counts.iter_mut().zip(inner.usual_counts) {
            *count += more;
        }
        self.holds.listed |= inner.holds.listed;
        self.holds.restless |= inner.holds.restless;
        self.holds.asking_git |= inner.holds.asking_git;
    }
}

#[derive(Clone, Copy, Default)]
pub struct FolderRow {
    /// Where its block starts.
    pub offset: u64,
    /// The size of that block and of all under it.
    pub stored: u64,
    pub summary: FolderSummary,
}

/// What the rows of a block are sorted by.
pub fn row_key(path: &[u8]) -> [u8; 8] {
    xxh3_64(path).to_be_bytes()
}

/// The path is part of it, so that no part can pass for another folder's.
pub fn checksum(path: &[u8], content: &[u8]) -> [u8; CHECKSUM_BYTES] {
    (xxhash_rust::xxh3::xxh3_64_with_seed(content, xxh3_64(path)) as u32).to_le_bytes()
}

fn sealed(path: &[u8], mut content: Vec<u8>) -> Vec<u8> {
    content.extend(checksum(path, &content));
    content
}

fn unsealed<'a>(path: &[u8], sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (content, stated) = sealed.split_last_chunk()?;
    (checksum(path, content) == *stated).then_some(content)
}

impl FolderRow {
    pub fn encode(&self, path: &[u8]) -> Vec<u8> {
        let summary = &self.summary;
        let mut output = Vec::with_capacity(ROW_BYTES);
        output.extend(row_key(path));
        let numbers = [self.offset, self.stored, summary.files, summary.bytes];
        let numbers = numbers.into_iter().chain(summary.usual_counts);
        output.extend(numbers.flat_map(u64::to_le_bytes));
        for tree in [summary.shared_tree, summary.local_tree] {
            output.extend(tree.unwrap_or(HASH.null()).as_slice());
        }
        let holds = summary.holds;
        output.extend([holds.listed, holds.restless, holds.asking_git].map(u8::from));
        sealed(path, output)
    }

    /// For a row on the way to another, whose own checksum is enough.
    pub fn unchecked_offset(row: &[u8]) -> Option<u64> {
        FieldReader::new(row.get(8..)?).number()
    }

    pub fn decode(path: &[u8], row: &[u8]) -> Option<Self> {
        let mut input = FieldReader::new(unsealed(path, row)?.get(8..)?);
        let mut number = || input.number();
        let [offset, stored, files, bytes] = [number()?, number()?, number()?, number()?];
        let usual_counts = [number()?, number()?, number()?];
        let trees = [input.id()?, input.id()?];
        let [shared_tree, local_tree] = trees.map(|id| (!id.is_null()).then_some(id));
        let [listed, restless, asking_git] = input.take()?.map(|byte| byte != 0);
        let holds = Holdings {
            listed,
            restless,
            asking_git,
        };
        let summary = FolderSummary {
            shared_tree,
            local_tree,
            files,
            bytes,
            usual_counts,
            holds,
        };
        Some(Self {
            offset,
            stored,
            summary,
        })
    }
}

#[derive(Clone, Copy)]
pub struct CacheHeader {
    /// The snapshot that the records describe, and which keeps their objects alive.
    pub snapshot: (u64, Id),
    /// Differs each time that the file is written anew, which moves every block.
    pub generation: u64,
    /// A watcher knows of each folder whose record has been out of date since this.
    pub token: WatchToken,
    /// The modes that the summaries count.
    pub usual_modes: [u32; 3],
    pub root: FolderRow,
}

impl CacheHeader {
    pub fn encode(&self) -> Vec<u8> {
        let (seq, id) = self.snapshot;
        let numbers = [seq, self.generation, self.token.watcher, self.token.tick];
        let numbers = numbers.into_iter().chain(self.usual_modes.map(u64::from));
        let mut output = VERSION.to_vec();
        output.extend(numbers.flat_map(u64::to_le_bytes));
        output.extend(id.as_slice());
        output.extend(self.root.encode(b""));
        sealed(b"", output)
    }

    /// `None` if it is damaged, or of another version.
    pub fn decode(file: &[u8]) -> Option<Self> {
        // A scan may be writing it, so the bytes that are checked have to be the ones that are used.
        let copy: [u8; HEADER_BYTES] = *file.first_chunk()?;
        let mut input = FieldReader::new(unsealed(b"", &copy)?.strip_prefix(VERSION)?);
        let mut number = || input.number();
        let [seq, generation, watcher, tick] = [number()?, number()?, number()?, number()?];
        let usual_modes = [number()?, number()?, number()?].map(|mode| mode as u32);
        Some(Self {
            snapshot: (seq, input.id()?),
            generation,
            token: WatchToken { watcher, tick },
            usual_modes,
            root: FolderRow::decode(b"", &input.take::<ROW_BYTES>()?)?,
        })
    }
}
