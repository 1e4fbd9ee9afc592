//! Finds a folder in the cache's file, without reading the others.

use std::fmt;
use std::path::{Path, PathBuf};

use super::layout::{
    CacheHeader, FolderRow, FolderSummary, ROW_BYTES, WatchToken, checksum, row_key,
};
use super::record::{self, FolderRecord};
use crate::capture::fields::FieldReader;
use crate::platform;
use crate::store::{Id, prefixes};

/// The file as it was when it was opened. One that cannot be read is empty.
pub struct CacheImage {
    pub(super) path: PathBuf,
    content: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl CacheImage {
    pub fn open(path: &Path) -> Self {
        let mapped = platform::open_to_read(path).and_then(|file| platform::map(&file));
        Self {
            path: path.into(),
            content: match mapped {
                Ok(mapped) => Box::new(mapped),
                Err(_) => Box::new([]),
            },
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        (*self.content).as_ref()
    }
}

/// A scan has relied on a record that turns out to be damaged. One that looks everywhere mends that.
#[derive(Debug)]
pub struct CacheDamage;

impl fmt::Display for CacheDamage {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        output.write_str("the cache lacks a folder")
    }
}

impl std::error::Error for CacheDamage {}

#[derive(Default)]
pub struct ScanCache<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: Option<CacheHeader>,
}

impl<'a> ScanCache<'a> {
    pub fn of(image: &'a CacheImage) -> Self {
        let bytes = image.bytes();
        let header = CacheHeader::decode(bytes);
        Self { bytes, header }
    }

    /// Takes the bytes for the root's block and those under it, as if a sound header led there.
    #[cfg(any(test, fuzzing))]
    pub fn of_blocks(bytes: &'a [u8]) -> Self {
        let header = CacheHeader::decode(bytes).or(Some(CacheHeader {
            snapshot: (0, crate::store::HASH.null()),
            generation: 0,
            token: WatchToken::default(),
            usual_modes: [0; 3],
            root: FolderRow::default(),
        }));
        Self { bytes, header }
    }

    pub fn snapshot(&self) -> Option<(u64, Id)> {
        Some(self.header?.snapshot)
    }

    pub fn token(&self) -> WatchToken {
        self.header.map(|header| header.token).unwrap_or_default()
    }

    pub fn usual_modes(&self) -> Option<[u32; 3]> {
        Some(self.header?.usual_modes)
    }

    pub fn folder(&self, path: &[u8]) -> Option<FolderRecord<'a>> {
        let mut block = self.block(self.row(path)?.offset)?;
        let _rows = block.field()?;
        let (stated, record) = (block.take()?, block.field()?);
        (checksum(path, record) == stated).then(|| record::decode(record))?
    }

    pub fn summary(&self, path: &[u8]) -> Option<FolderSummary> {
        Some(self.row(path)?.summary)
    }

    /// Differs whenever the record of the folder, or of one under it, has been written again.
    pub fn version(&self, path: &[u8]) -> Option<u64> {
        Some(self.row(path)?.offset ^ self.header?.generation)
    }

    pub(super) fn row(&self, path: &[u8]) -> Option<FolderRow> {
        let root = self.header.as_ref()?.root;
        if path.is_empty() {
            return Some(root);
        }
        let mut offset = root.offset;
        let mut row = &[0; ROW_BYTES];
        for folder in prefixes(path) {
            let (rows, _) = self.block(offset)?.field()?.as_chunks::<ROW_BYTES>();
            let key = row_key(folder);
            row = &rows[rows
                .binary_search_by(|row| row[..key.len()].cmp(&key))
                .ok()?];
            offset = FolderRow::unchecked_offset(row)?;
        }
        FolderRow::decode(path, row)
    }

    fn block(&self, offset: u64) -> Option<FieldReader<'a>> {
        let rest = self.bytes.get(usize::try_from(offset).ok()?..)?;
        Some(FieldReader::new(rest))
    }
}
