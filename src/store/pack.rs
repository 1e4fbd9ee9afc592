//! Writes one git pack and its index (both version 2).

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use gix::objs::Kind;
use gix::odb::pack::data::entry::Header;
use gix::zlib::Compression;
use gix::zlib::stream::deflate;
use tempfile::NamedTempFile;

use super::id::{HASH, Id, STREAM_ABOVE};
use super::objects::Objects;
use crate::{platform, text};

pub const HEADER_LENGTH: u64 = 12;

#[derive(Clone)]
pub struct IndexRow {
    pub id: Id,
    pub checksum: u32,
    pub offset: u64,
}

/// A bulk pack from this size on is not worth joining with others.
const SETTLED_BYTES: u64 = 8 * text::MB;
/// Nor is a first snapshot's with this many objects. A search for deltas among unrelated files takes minutes
/// in a large project, and saves little.
const SETTLED_OBJECTS: usize = 2000;
const BULK_PREFIX: &str = "bulk";
const FIRST_PREFIX: &str = "first";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PackFamily {
    Ordinary,
    Bulk,
    FirstSnapshot,
}

impl PackFamily {
    fn prefix(self, length: u64, objects: usize) -> &'static str {
        match self {
            Self::Bulk if length >= SETTLED_BYTES => BULK_PREFIX,
            Self::FirstSnapshot if objects >= SETTLED_OBJECTS => FIRST_PREFIX,
            _ => "pack",
        }
    }
}

/// Whether upkeep leaves it alone for as long as all in it is needed. Packing it again would gain little, and
/// need its room twice.
pub fn is_settled(pack: &Path) -> bool {
    is_bulk(pack) || platform::file_name(pack).starts_with(FIRST_PREFIX.as_bytes())
}

pub fn is_bulk(pack: &Path) -> bool {
    platform::file_name(pack).starts_with(BULK_PREFIX.as_bytes())
}

pub struct Pack {
    family: PackFamily,
    file: BufWriter<NamedTempFile>,
    /// Where the entry being written starts, and how far it has come.
    entry_start: u64,
    length: u64,
    checksum: crc32fast::Hasher,
    rows: Vec<IndexRow>,
}

impl Pack {
    pub fn create(folder: &Path, family: PackFamily) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(256 * 1024, platform::temp_file(folder)?);
        file.write_all(&[0; HEADER_LENGTH as usize])?;
        let checksum = crc32fast::Hasher::new();
        Ok(Self {
            family,
            file,
            entry_start: HEADER_LENGTH,
            length: HEADER_LENGTH,
            checksum,
            rows: Vec::new(),
        })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Makes what was written since the last entry an entry.
    pub fn keep_entry(&mut self, id: Id) {
        let checksum = std::mem::take(&mut self.checksum).finalize();
        self.rows.push(IndexRow {
            id,
            checksum,
            offset: self.entry_start,
        });
        self.entry_start = self.length;
    }

    pub fn discard_entry(&mut self) -> io::Result<()> {
        self.length = self.file.seek(SeekFrom::Start(self.entry_start))?;
        self.checksum.reset();
        self.file.get_ref().as_file().set_len(self.length)
    }

    /// Flushes both files and gives them their names, the index last, since it is what readers look for.
    pub fn finish(mut self, folder: &Path) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut pack = self
            .file
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?;
        pack.rewind()?;
        pack.write_all(&pack_header(self.rows.len())?)?;
        pack.rewind()?;
        let name = checksum_while_flushing(pack.as_file(), self.length)?;
        pack.write_all(name.as_slice())?;

        self.rows.sort_unstable_by_key(|entry| entry.id);
        let mut index = platform::temp_file(folder)?;
        index.write_all(&encode_index(&self.rows, name)?)?;
        platform::while_flushing(index.as_file(), || Ok(platform::flush(pack.as_file())?))?;
        let prefix = self.family.prefix(self.length, self.rows.len());
        platform::persist(pack, &folder.join(format!("{prefix}-{name}.pack")))?;
        platform::persist(index, &folder.join(format!("{prefix}-{name}.idx")))?;
        Ok(())
    }
}

impl Write for Pack {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.checksum.update(&bytes[..written]);
        self.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes a pack of a store end at `length`, after the entries `kept`. This is the one change that is made
/// to a pack in place. If it is interrupted, those entries are still whole, and a repair finds them.
pub fn cut_pack(path: &Path, kept: &[IndexRow], length: u64) -> Result<()> {
    platform::set_permissions(path, 0o600)?;
    let mut pack = File::options().read(true).write(true).open(path)?;
    pack.set_len(length)?;
    pack.write_all(&pack_header(kept.len())?)?;
    pack.rewind()?;
    let name = checksum(&pack, length)?;
    pack.write_all(name.as_slice())?;
    platform::flush(&pack)?;
    drop(pack);

    let mut rows = kept.to_vec();
    rows.sort_unstable_by_key(|row| row.id);
    let renamed = path.with_file_name(format!("pack-{name}.pack"));
    platform::write_durably(&renamed.with_extension("idx"), &encode_index(&rows, name)?)?;
    std::fs::rename(path, renamed)?;
    platform::remove_if_present(&path.with_extension("idx"))?;
    Ok(platform::sync_dir(&path.with_file_name(""))?)
}

pub fn pack_header(count: usize) -> Result<Vec<u8>> {
    let mut header = b"PACK\0\0\0\x02".to_vec();
    header.extend(u32::try_from(count)?.to_be_bytes());
    Ok(header)
}

/// The disk takes about as long over a large pack as the hash does, so both run at once.
fn checksum_while_flushing(pack: &File, length: u64) -> Result<Id> {
    if length <= 16 * text::MB {
        return checksum(pack, length);
    }
    platform::while_flushing(pack, || checksum(pack, length))
}

fn checksum(mut pack: &File, length: u64) -> Result<Id> {
    let mut hasher = gix::hash::hasher(HASH);
    let mut buffer = vec![0; length.min(256 * 1024) as usize];
    while let length @ 1.. = pack.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(hasher.try_finalize()?)
}

fn encode_index(sorted: &[IndexRow], pack_name: Id) -> Result<Vec<u8>> {
    const IS_LARGE: u32 = 1 << 31;
    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for byte in 0..=u8::MAX {
        let count = sorted.partition_point(|entry| entry.id.as_slice()[0] <= byte);
        index.extend((count as u32).to_be_bytes());
    }
    for entry in sorted {
        index.extend(entry.id.as_slice());
    }
    for entry in sorted {
        index.extend(entry.checksum.to_be_bytes());
    }
    let mut large_offsets = Vec::new();
    for entry in sorted {
        if entry.offset < u64::from(IS_LARGE) {
            index.extend((entry.offset as u32).to_be_bytes());
        } else {
            index.extend((IS_LARGE | (large_offsets.len() / 8) as u32).to_be_bytes());
            large_offsets.extend(entry.offset.to_be_bytes());
        }
    }
    index.extend(large_offsets);
    index.extend(pack_name.as_slice());
    let mut hasher = gix::hash::hasher(HASH);
    hasher.update(&index);
    index.extend(hasher.try_finalize()?.as_slice());
    Ok(index)
}

/// Writes the objects as a pack with no index, to be sent.
pub fn write_pack(
    objects: &Objects,
    hash: gix::hash::Kind,
    ids: &[Id],
    output: &mut dyn Write,
) -> Result<()> {
    let mut hashed = gix::hash::io::Write::new(output, hash);
    hashed.write_all(&pack_header(ids.len())?)?;
    for &id in ids {
        match objects.kind(id)? {
            Kind::Blob if objects.size(id)? > STREAM_ABOVE => {
                let mut entry = start_entry(&mut hashed, Kind::Blob, objects.size(id)?)?;
                objects.copy_blob(id, &mut entry)?;
                entry.flush()?;
            }
            kind => hashed.write_all(&encode_entry(kind, &objects.raw(id)?.1)?)?,
        }
    }
    let checksum = hashed.hash.try_finalize()?;
    Ok(hashed.inner.write_all(checksum.as_slice())?)
}

/// Writes an entry's header and returns the stream for its content, which `flush` ends.
pub fn start_entry<W: Write>(
    mut output: W,
    kind: Kind,
    size: u64,
) -> io::Result<deflate::Write<W>> {
    write_header(&mut output, kind, size)?;
    Ok(deflate::Write::new(output, Compression::BEST_SPEED))
}

/// A whole entry, for content that is in memory.
pub fn encode_entry(kind: Kind, content: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        // Setting a compressor up costs more than compressing a typical source file.
        static COMPRESSOR: (SharedBuffer, RefCell<deflate::Write<SharedBuffer>>) = {
            let buffer = SharedBuffer::default();
            (buffer.clone(), RefCell::new(deflate::Write::new(buffer, Compression::BEST_SPEED)))
        };
    }
    COMPRESSOR.with(|(buffer, compressor)| {
        buffer.0.replace(Vec::with_capacity(content.len() / 2 + 64));
        write_header(&mut buffer.clone(), kind, content.len() as u64)?;
        let mut compressor = compressor.borrow_mut();
        compressor.reset();
        compressor.write_all(content)?;
        compressor.flush()?;
        Ok(buffer.0.take())
    })
}

pub fn write_header(output: &mut dyn Write, kind: Kind, size: u64) -> io::Result<()> {
    let header = match kind {
        Kind::Blob => Header::Blob,
        Kind::Tree => Header::Tree,
        Kind::Commit => Header::Commit,
        Kind::Tag => Header::Tag,
    };
    header.write_to(size, output).map(drop)
}

#[derive(Clone, Default)]
struct SharedBuffer(Rc<RefCell<Vec<u8>>>);

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
