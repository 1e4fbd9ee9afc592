//! The older part of the list of what was once private: eight bytes for each path or content, sorted, in
//! pages with a checksum each. A look-up reads only the few pages on its way.

use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::platform;
use crate::store::HASH;

const PER_PAGE: usize = 127;
/// The entries, and then their checksum in the room of one more.
const PAGE_BYTES: usize = (PER_PAGE + 1) * 8;
/// The low bits of an entry hold its tag, and the others its fingerprint.
const TAG_BITS: u64 = 3;

/// Stands for a path or a content. Two that shared one would both be private.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of_path(path: &[u8]) -> Self {
        Self::of(b"p", path)
    }

    pub fn of_content(id: &[u8]) -> Self {
        Self::of(b"c", id)
    }

    fn of(kind: &[u8], value: &[u8]) -> Self {
        let mut hasher = gix::hash::hasher(HASH);
        hasher.update(kind);
        hasher.update(value);
        // Only an input that was made to collide fails, and all of those may share a fingerprint.
        let digest = hasher.try_finalize().unwrap_or(HASH.null());
        let first = digest.as_slice().first_chunk().expect("an id has 20 bytes");
        Self(u64::from_le_bytes(*first) & !TAG_BITS)
    }
}

/// A fingerprint, with a tag from 0 to 3.
pub type TaggedFingerprint = (Fingerprint, u8);

#[derive(Debug, PartialEq, Eq)]
pub struct DamagedPage;

#[derive(Default)]
pub struct OlderPrivate {
    file: Option<File>,
    pages: Vec<OnceLock<Option<Vec<TaggedFingerprint>>>>,
}

impl OlderPrivate {
    /// A file that does not exist is an empty list.
    pub fn open(path: &Path) -> Result<Self> {
        let Some(stat) = platform::stat_if_present(path)? else {
            return Ok(Self::default());
        };
        let count = stat.size as usize / PAGE_BYTES;
        Ok(Self {
            file: Some(File::open(path).with_context(|| platform::cannot_read(path))?),
            pages: (0..count).map(|_| OnceLock::new()).collect(),
        })
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// The tag of the entry, if there is one. Nothing is hashed for an empty list.
    pub fn find(&self, fingerprint: impl Fn() -> Fingerprint) -> Result<Option<u8>, DamagedPage> {
        if self.pages.is_empty() {
            return Ok(None);
        }
        let wanted = fingerprint();
        let mut range = 0..self.pages.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let page = self.page(middle)?;
            match page.binary_search_by_key(&wanted, |(fingerprint, _)| *fingerprint) {
                Ok(at) => return Ok(Some(page[at].1)),
                Err(0) => range.end = middle,
                Err(PER_PAGE) => range.start = middle + 1,
                Err(_) => break,
            }
        }
        Ok(None)
    }

    pub fn all_pages(&self) -> impl Iterator<Item = Result<&[TaggedFingerprint], DamagedPage>> {
        (0..self.pages.len()).map(|at| self.page(at))
    }

    fn page(&self, at: usize) -> Result<&[TaggedFingerprint], DamagedPage> {
        let page = self.pages[at].get_or_init(|| self.read_page(at));
        page.as_deref().ok_or(DamagedPage)
    }

    fn read_page(&self, at: usize) -> Option<Vec<TaggedFingerprint>> {
        let mut bytes = [0; PAGE_BYTES];
        platform::read_at(self.file.as_ref()?, &mut bytes, (at * PAGE_BYTES) as u64).ok()?;
        let (entries, stated) = bytes.split_at(PER_PAGE * 8);
        let decode = |entry: &[u8; 8]| {
            let entry = u64::from_le_bytes(*entry);
            (Fingerprint(entry & !TAG_BITS), (entry & TAG_BITS) as u8)
        };
        (checksum(entries) == stated).then(|| entries.as_chunks().0.iter().map(decode).collect())
    }

    /// `sorted` has each fingerprint once. Returns the number of pages.
    pub fn write(path: &Path, sorted: &[TaggedFingerprint]) -> Result<usize> {
        let mut bytes = Vec::new();
        for page in sorted.chunks(PER_PAGE) {
            let start = bytes.len();
            // The last page is filled up with its last entry.
            for at in 0..PER_PAGE {
                let (Fingerprint(bits), tag) = page[at.min(page.len() - 1)];
                bytes.extend((bits | u64::from(tag)).to_le_bytes());
            }
            bytes.extend(checksum(&bytes[start..]));
        }
        platform::write_durably(path, &bytes)?;
        Ok(bytes.len() / PAGE_BYTES)
    }
}

fn checksum(entries: &[u8]) -> [u8; 8] {
    u64::from(crc32fast::hash(entries)).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_was_written_is_found_and_damage_never_reads_as_absent() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("older");
        let mut random = fastrand::Rng::with_seed(5);
        let print = |number: usize| Fingerprint::of_path(&number.to_le_bytes());
        for count in [1, 126, 127, 128, 254, 3000] {
            let mut entries: Vec<_> = (0..count).map(|at| (print(at), at as u8 % 4)).collect();
            entries.sort();
            OlderPrivate::write(&path, &entries).unwrap();
            let list = OlderPrivate::open(&path).unwrap();
            for at in 0..2 * count {
                let expected = (at < count).then_some(at as u8 % 4);
                assert_eq!(list.find(|| print(at)), Ok(expected));
            }
            drop(list);

            let mut bytes = std::fs::read(&path).unwrap();
            let flipped = random.usize(..bytes.len());
            bytes[flipped] ^= 1 << random.u8(..8);
            std::fs::write(&path, bytes).unwrap();
            let list = OlderPrivate::open(&path).unwrap();
            assert!((0..count).all(|at| list.find(|| print(at)) != Ok(None)));
            assert!(list.all_pages().any(|page| page.is_err()));
        }
    }
}
