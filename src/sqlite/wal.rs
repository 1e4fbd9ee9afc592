//! What a database is once its write-ahead log has been moved into it. SQLite does that whenever the last
//! connection closes, which changes both files and no row.

use std::collections::HashMap;
use std::io::{self, Write};

use xxhash_rust::xxh3::Xxh3;

const LOG_HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// Its last bit is set if the checksums read their words as big-endian.
const MAGIC: u32 = 0x377f_0682;

/// Is written the database's bytes, and digests them with the log's committed pages in their places.
pub struct CommittedPages<'a> {
    pages: HashMap<u64, &'a [u8]>,
    page_bytes: u64,
    /// The database's size after the last commit. `None` if the log has no commit.
    size: Option<u64>,
    position: u64,
    hasher: Xxh3,
}

impl<'a> CommittedPages<'a> {
    /// As for SQLite, the log ends at the first frame that does not belong to it.
    pub fn of(log: &'a [u8]) -> Self {
        let mut committed = Self {
            pages: HashMap::new(),
            page_bytes: 1 << 16,
            size: None,
            position: 0,
            hasher: Xxh3::new(),
        };
        if let Some((header, frames)) = log.split_at_checked(LOG_HEADER_BYTES)
            && word(header, 0) & !1 == MAGIC
            && (512..=1 << 16).contains(&word(header, 8))
        {
            committed.page_bytes = word(header, 8).into();
            committed.read_frames(header, frames);
        }
        committed
    }

    fn read_frames(&mut self, header: &[u8], frames: &'a [u8]) {
        let decode = match word(header, 0) & 1 {
            1 => u32::from_be_bytes,
            _ => u32::from_le_bytes,
        };
        let mut sums = [word(header, 24), word(header, 28)];
        let mut pending = Vec::new();
        for frame in frames.chunks_exact(FRAME_HEADER_BYTES + self.page_bytes as usize) {
            let page = &frame[FRAME_HEADER_BYTES..];
            sums = checksum(checksum(sums, &frame[..8], decode), page, decode);
            if frame[8..16] != header[16..24] || sums != [word(frame, 16), word(frame, 20)] {
                return;
            }
            pending.push((u64::from(word(frame, 0)), page));
            if let pages @ 1.. = word(frame, 4) {
                self.size = Some(u64::from(pages) * self.page_bytes);
                self.pages.extend(pending.drain(..));
            }
        }
    }

    pub fn digest(mut self) -> u128 {
        // The log may have pages past the end of the database.
        let past_the_end =
            self.position / self.page_bytes + 1..=self.size.unwrap_or(0) / self.page_bytes;
        for page in past_the_end.map_while(|number| self.pages.get(&number)) {
            self.hasher.update(page);
        }
        self.hasher.digest128()
    }
}

impl Write for CommittedPages<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let offset = (self.position % self.page_bytes) as usize;
        let length = bytes.len().min(self.page_bytes as usize - offset);
        if self.size.is_none_or(|size| self.position < size) {
            let newer = self.pages.get(&(self.position / self.page_bytes + 1));
            self.hasher
                .update(&newer.map_or(bytes, |page| &page[offset..])[..length]);
        }
        self.position += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn checksum(
    [mut first, mut second]: [u32; 2],
    bytes: &[u8],
    decode: fn([u8; 4]) -> u32,
) -> [u32; 2] {
    for [one, other] in bytes.as_chunks().0.as_chunks().0 {
        first = first.wrapping_add(decode(*one)).wrapping_add(second);
        second = second.wrapping_add(decode(*other)).wrapping_add(first);
    }
    [first, second]
}
