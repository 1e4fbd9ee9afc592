//! Adds a scan's changed folders to the cache's file, or writes that anew when much of it is dead.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{self, Seek, Write};

use bstr::{BString, ByteSlice};

use super::layout::{CacheHeader, FolderRow, FolderSummary, HEADER_BYTES, WatchToken, checksum};
use super::reading::{CacheDamage, CacheImage, ScanCache};
use super::record::{self, FolderRecord};
use crate::capture::fields::put_field;
use crate::platform;
use crate::store::{HASH, Snapshot, join};

/// Dead blocks may take half as much as the live ones, and this much more.
const SLACK_BYTES: u64 = 256 * 1024;

pub struct CacheUpdate {
    header: CacheHeader,
    blocks: Vec<u8>,
    /// Where in the file they go.
    start: u64,
}

impl CacheUpdate {
    /// `changed` has all folders above a changed one too. `summaries` has those, and under other
    /// `usual_modes` than the cache's all folders.
    pub fn new(
        cache: &ScanCache,
        changed: &HashMap<BString, FolderRecord>,
        summaries: &HashMap<BString, FolderSummary>,
        usual_modes: [u32; 3],
    ) -> Result<Self, CacheDamage> {
        let length = cache.bytes.len() as u64;
        let kept = cache.header.filter(|header| {
            let live = header.root.stored;
            header.usual_modes == usual_modes && length <= live + live / 2 + SLACK_BYTES
        });
        let mut writer = BlockWriter {
            cache,
            changed,
            summaries,
            replaces_all: kept.is_none(),
            start: kept.map_or(HEADER_BYTES as u64, |_| length),
            blocks: Vec::new(),
        };
        let header = CacheHeader {
            snapshot: (0, HASH.null()),
            generation: kept.map_or_else(|| fastrand::u64(..), |kept| kept.generation),
            token: cache.token(),
            usual_modes,
            root: writer.write(b"")?,
        };
        Ok(Self {
            header,
            blocks: writer.blocks,
            start: writer.start,
        })
    }

    /// For a scan that has found nothing to change. `None` if there is no cache.
    pub fn of_nothing(cache: &ScanCache) -> Option<Self> {
        Some(Self {
            header: cache.header?,
            blocks: Vec::new(),
            start: cache.bytes.len() as u64,
        })
    }

    pub fn with_token(mut self, token: WatchToken) -> Self {
        self.header.token = token;
        self
    }

    /// The caller holds the store's lock.
    pub fn save(mut self, image: &CacheImage, snapshot: &Snapshot) {
        self.header.snapshot = (snapshot.seq, snapshot.first_id);
        // The snapshot is safe already. A cache that cannot be written only slows the next scan.
        let _ = if self.start == HEADER_BYTES as u64 {
            self.replace(image)
        } else {
            self.append(image)
        };
    }

    fn replace(&self, image: &CacheImage) -> io::Result<()> {
        let mut file = platform::temp_file(&image.path.with_file_name(""))?;
        file.write_all(&self.header.encode())?;
        file.write_all(&self.blocks)?;
        platform::persist(file, &image.path).map(drop)
    }

    /// Until the header is written, the file says what it said before.
    fn append(&self, image: &CacheImage) -> io::Result<()> {
        let mut file = OpenOptions::new().write(true).open(&image.path)?;
        if file.seek(io::SeekFrom::End(0))? == self.start {
            file.write_all(&self.blocks)?;
            file.rewind()?;
            file.write_all(&self.header.encode())?;
        }
        Ok(())
    }
}

struct BlockWriter<'w, 'a, 'r> {
    cache: &'w ScanCache<'a>,
    changed: &'w HashMap<BString, FolderRecord<'r>>,
    summaries: &'w HashMap<BString, FolderSummary>,
    replaces_all: bool,
    start: u64,
    blocks: Vec<u8>,
}

impl BlockWriter<'_, '_, '_> {
    fn write(&mut self, path: &[u8]) -> Result<FolderRow, CacheDamage> {
        let (cache, changed) = (self.cache, self.changed);
        match changed.get(path.as_bstr()) {
            Some(folder) => self.write_block(path, folder),
            None if self.replaces_all => {
                self.write_block(path, &cache.folder(path).ok_or(CacheDamage)?)
            }
            None => cache.row(path).ok_or(CacheDamage),
        }
    }

    fn write_block(
        &mut self,
        path: &[u8],
        folder: &FolderRecord,
    ) -> Result<FolderRow, CacheDamage> {
        let mut rows = Vec::new();
        let mut stored = 0;
        for entry in folder.entries.iter().filter(|entry| entry.entered) {
            let inner = join(path, &entry.name);
            let row = self.write(&inner)?;
            stored += row.stored;
            rows.push(row.encode(&inner));
        }
        rows.sort_unstable();
        let at = self.blocks.len();
        let record = record::encode(folder);
        put_field(&mut self.blocks, &rows.concat());
        self.blocks.extend(checksum(path, &record));
        put_field(&mut self.blocks, &record);

        let summary = self.summaries.get(path.as_bstr()).copied();
        Ok(FolderRow {
            offset: self.start + at as u64,
            stored: stored + (self.blocks.len() - at) as u64,
            summary: summary
                .or_else(|| self.cache.summary(path))
                .ok_or(CacheDamage)?,
        })
    }
}
