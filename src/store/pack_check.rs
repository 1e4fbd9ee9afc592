//! Holds a pack against its index. That finds any damage to either, much faster than rehashing the objects.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::odb::pack::index;

use super::pack::{HEADER_LENGTH, IndexRow, pack_header};
use super::pack_folder::pack_files;
use crate::platform;

/// Where a pack's entries lie, by an index whose own checksum is right.
pub(super) struct PackMap {
    /// In the order of the pack.
    pub rows: Vec<IndexRow>,
    /// Where the last entry ends.
    end: u64,
    trailer: gix::ObjectId,
}

impl PackMap {
    /// `None` if the index is missing or damaged, or the pack is too short for it.
    pub fn read(pack: &Path, hash: gix::hash::Kind) -> Result<Option<Self>> {
        let path = pack.with_extension("idx");
        let Some(bytes) = platform::read_file(&path)? else {
            return Ok(None);
        };
        let (content, stated) = bytes.split_at(bytes.len().saturating_sub(hash.len_in_bytes()));
        let mut hasher = gix::hash::hasher(hash);
        hasher.update(content);
        if hasher.try_finalize()?.as_slice() != stated {
            return Ok(None);
        }
        let Ok(index) = index::File::at(&path, hash) else {
            return Ok(None);
        };
        let row = |entry: index::Entry| IndexRow {
            id: entry.oid,
            // An index of version 1 has none, so its pack is read object by object.
            checksum: entry.crc32.unwrap_or(0),
            offset: entry.pack_offset,
        };
        let mut rows: Vec<_> = index.iter().map(row).collect();
        rows.sort_unstable_by_key(|row| row.offset);
        let length = std::fs::metadata(pack).with_context(|| platform::cannot_read(pack))?;
        let end = length.len().saturating_sub(hash.len_in_bytes() as u64);
        let is_long_enough = end >= rows.last().map_or(HEADER_LENGTH, |row| row.offset);
        Ok(is_long_enough.then(|| Self {
            rows,
            end,
            trailer: index.pack_checksum(),
        }))
    }

    /// How many bytes the entry at this position takes.
    pub fn length_of(&self, at: usize) -> u64 {
        let next = self.rows.get(at + 1).map_or(self.end, |row| row.offset);
        next - self.rows[at].offset
    }

    fn matches(&self, pack: &Path, header: &[u8]) -> io::Result<bool> {
        let mut input = BufReader::with_capacity(256 * 1024, File::open(pack)?);
        if checksum_of_next(&mut input, HEADER_LENGTH)? != crc32fast::hash(header) {
            return Ok(false);
        }
        for (at, row) in self.rows.iter().enumerate() {
            if checksum_of_next(&mut input, self.length_of(at))? != row.checksum {
                return Ok(false);
            }
        }
        let mut trailer = Vec::new();
        input.read_to_end(&mut trailer)?;
        Ok(trailer == self.trailer.as_slice())
    }
}

fn checksum_of_next(input: &mut impl BufRead, length: u64) -> io::Result<u32> {
    let mut entry = input.take(length);
    let mut checksum = crc32fast::Hasher::new();
    while let bytes @ [_, ..] = entry.fill_buf()? {
        checksum.update(bytes);
        let count = bytes.len();
        entry.consume(count);
    }
    Ok(checksum.finalize())
}

/// Whether the pack and its index are as they were written. One that cannot be read is an error.
pub(super) fn is_intact(pack: &Path, hash: gix::hash::Kind) -> Result<bool> {
    let Some(map) = PackMap::read(pack, hash)? else {
        return Ok(false);
    };
    map.matches(pack, &pack_header(map.rows.len())?)
        .with_context(|| platform::cannot_read(pack))
}

/// The repository's packs that are not intact. Git refuses all of such a pack for some kinds of damage
/// that leave every object readable.
pub fn damaged_packs(git_dir: &Path, hash: gix::hash::Kind) -> Result<Vec<PathBuf>> {
    let mut damaged = Vec::new();
    for pack in pack_files(git_dir)? {
        if !is_intact(&pack, hash)? {
            damaged.push(pack);
        }
    }
    Ok(damaged)
}
