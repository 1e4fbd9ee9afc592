//! A file that grows by checksummed segments, so that a torn or damaged tail is noticed and dropped.

use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::platform;

const HEADER: usize = 8;

#[derive(Default)]
pub struct Journal {
    path: PathBuf,
    bytes: Vec<u8>,
    segments: Vec<Range<usize>>,
}

impl Journal {
    /// A file that does not exist is an empty journal.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = platform::read_file(path)?.unwrap_or_default();
        Ok(Self {
            path: path.into(),
            ..Self::parse(bytes)
        })
    }

    /// For a journal that is only a cache: one that cannot be read is empty.
    pub fn read_cache(path: &Path) -> Self {
        Self::read(path).unwrap_or_else(|_| Self {
            path: path.into(),
            ..Self::default()
        })
    }

    pub fn parse(bytes: Vec<u8>) -> Self {
        let mut segments = Vec::new();
        let mut at = 0;
        while let Some(range) = sound_segment(&bytes, at) {
            at = range.end;
            segments.push(range);
        }
        Self {
            path: PathBuf::new(),
            bytes,
            segments,
        }
    }

    pub fn segments(&self) -> impl Iterator<Item = &[u8]> {
        self.segments.iter().map(|range| &self.bytes[range.clone()])
    }

    /// The length of the part that is sound.
    pub fn sound_length(&self) -> usize {
        self.segments.last().map_or(0, |range| range.end)
    }

    pub fn is_whole(&self) -> bool {
        !self.segments.is_empty() && self.sound_length() == self.bytes.len()
    }

    /// The caller holds the store's lock. The file is returned for those who need to flush it.
    pub fn append(&self, payload: &[u8]) -> io::Result<std::fs::File> {
        let mut file = platform::private_file().open(&self.path)?;
        file.set_len(self.sound_length() as u64)?;
        file.seek(io::SeekFrom::End(0))?;
        write_segment(&mut file, payload)?;
        Ok(file)
    }

    pub fn replace(&self, payload: &[u8]) -> io::Result<std::fs::File> {
        let mut file = platform::temp_file(&self.path.with_file_name(""))?;
        write_segment(&mut file, payload)?;
        platform::persist(file, &self.path)
    }
}

/// Where the payload of the segment that starts at `at` lies, if it is whole.
fn sound_segment(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let length = word(at)? as usize;
    let checksum = word(at + 4)?;
    let range = at + HEADER..at + HEADER + length;
    let payload = bytes.get(range.clone())?;
    let is_sound = length > 0 && crc32fast::hash(payload) == checksum;
    is_sound.then_some(range)
}

fn write_segment(file: &mut impl Write, payload: &[u8]) -> io::Result<()> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    file.write_all([length.to_le_bytes(), crc32fast::hash(payload).to_le_bytes()].as_flattened())?;
    file.write_all(payload)
}
