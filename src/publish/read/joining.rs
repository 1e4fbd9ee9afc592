//! Joins packs into one, so that git takes them in one go.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result};

use crate::store::Id;

/// A pack starts with these bytes, and then the number of its entries.
const SIGNATURE: &[u8] = b"PACK\0\0\0\x02";
const HEADER_BYTES: u64 = 12;

pub struct JoinedPack {
    file: File,
    hash: gix::hash::Kind,
    entry_count: u32,
}

impl JoinedPack {
    /// `file` is empty.
    pub fn new(mut file: File, hash: gix::hash::Kind) -> Result<Self> {
        file.write_all(&[0; HEADER_BYTES as usize])?;
        Ok(Self {
            file,
            hash,
            entry_count: 0,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entry_count == 0
    }

    /// Returns whether the pack is whole. If not, nothing is added.
    pub fn add(&mut self, mut pack: File) -> Result<bool> {
        let checksum_bytes = self.hash.len_in_bytes() as u64;
        let length = pack.metadata()?.len().saturating_sub(checksum_bytes);
        if length < HEADER_BYTES {
            return Ok(false);
        }
        let actual = checksum(&mut pack, length, self.hash)?;
        let mut stated = Vec::new();
        pack.read_to_end(&mut stated)?;
        if actual.as_slice() != stated {
            return Ok(false);
        }
        let mut entry_count = [0; 4];
        pack.seek(SeekFrom::Start(SIGNATURE.len() as u64))?;
        pack.read_exact(&mut entry_count)?;
        io::copy(&mut pack.take(length - HEADER_BYTES), &mut self.file)?;
        let sum = self
            .entry_count
            .checked_add(u32::from_be_bytes(entry_count));
        self.entry_count = sum.context("the packs are damaged")?;
        Ok(true)
    }

    pub fn finish(mut self) -> Result<File> {
        let length = self.file.stream_position()?;
        self.file.rewind()?;
        self.file.write_all(SIGNATURE)?;
        self.file.write_all(&self.entry_count.to_be_bytes())?;
        let checksum = checksum(&mut self.file, length, self.hash)?;
        self.file.write_all(checksum.as_slice())?;
        Ok(self.file)
    }
}

/// Hashes the first `length` bytes, and leaves the file's position after them.
fn checksum(file: &mut File, length: u64, hash: gix::hash::Kind) -> Result<Id> {
    let mut hashed = gix::hash::io::Write::new(io::sink(), hash);
    file.rewind()?;
    io::copy(&mut file.take(length), &mut hashed)?;
    Ok(hashed.hash.try_finalize()?)
}
