//! Opens an archive for `import`, and makes sure that it is a tar archive, and all of one.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail};
use bstr::ByteSlice;

use crate::text;

const BLOCK: usize = 512;
pub const NOT_WHOLE: &str = "the archive is cut short or damaged, so nothing was imported. Get a whole copy, or make it again";
const GZIP: &[u8] = b"\x1f\x8b";

/// The first bytes of a kind of compression, its name, and the program that takes it off.
const COMPRESSIONS: &[(&[u8], &str, &str)] = &[
    (b"\xfd7zXZ\0", "xz", "xz"),
    (b"BZh", "bzip2", "bzip2"),
    (b"\x28\xb5\x2f\xfd", "zstd", "zstd"),
    (b"\x50\x2a\x4d\x18", "zstd", "zstd"),
    (b"\x04\x22\x4d\x18", "lz4", "lz4"),
    (b"LZIP", "lzip", "lzip"),
    (b"\x89LZO", "lzop", "lzop"),
    (b"\x5d\0\0", "lzma", "xz"),
    (b"\x1f\x9d", "compress", "gzip"),
];
const OTHER_ARCHIVES: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "zip"),
    (b"PK\x05\x06", "zip"),
    (b"PK\x07\x08", "zip"),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"Rar!\x1a\x07", "rar"),
    (b"0707", "cpio"),
];
/// The starts of the pax keys that describe a file with holes. Its stored bytes are not its content.
const SPARSE_KEYS: &[&str] = &["GNU.sparse.", "SCHILY.realsize", "SUN.holesdata"];

/// Returns the bytes of the tar archive, with any gzip taken off.
pub fn open<'a>(mut input: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut start = next_block(&mut input)?;
    let mut rest: Box<dyn Read> = Box::new(input);
    if start.is_empty() {
        bail!("the archive is empty");
    }
    if start.starts_with(GZIP) {
        rest = Box::new(flate2::read::MultiGzDecoder::new(
            io::Cursor::new(start).chain(rest),
        ));
        start = next_block(&mut rest).context(NOT_WHOLE)?;
    }
    if !starts_tar(&start) {
        bail!(what_to_do(&start));
    }
    Ok(Box::new(io::Cursor::new(start).chain(rest)))
}

fn next_block(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    input.take(BLOCK as u64).read_to_end(&mut block)?;
    Ok(block)
}

/// A tar archive starts with a file's name, which may look like any other format's first bytes.
fn starts_tar(block: &[u8]) -> bool {
    block.len() == BLOCK && (is_blank(block) || tar::Header::from_byte_slice(block).cksum().is_ok())
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

fn what_to_do(start: &[u8]) -> String {
    if let Some((_, name, program)) = COMPRESSIONS
        .iter()
        .find(|(magic, ..)| start.starts_with(magic))
    {
        return format!(
            "it is compressed with {name}, and import reads only tar and tar.gz. Run \
             `{program} -dc FILE | claude-backup import -`"
        );
    }
    match OTHER_ARCHIVES.iter().find(|(magic, _)| start.starts_with(magic)) {
        Some((_, name)) => format!(
            "it is a {name} archive, and import reads only tar and tar.gz. Unpack it into a new folder, then \
             run `tar -cf - -C FOLDER . | claude-backup import -`"
        ),
        None => "it is not a whole tar or tar.gz archive, so nothing was imported. `tar -cf FILE -C FOLDER .` makes one".into(),
    }
}

/// The library's own messages quote a damaged header's bytes after a colon.
pub fn unreadable_header(error: io::Error) -> anyhow::Error {
    let message = error.to_string();
    let cause = message.split(':').next().unwrap_or(&message);
    anyhow!("{NOT_WHOLE} ({})", text::printable(cause))
}

/// The library reads GNU's own sparse entries, and takes those in the pax format for plain files.
pub fn refuse_pax_sparse(entry: &mut tar::Entry<impl Read>) -> Result<()> {
    let mut name = entry.path_bytes().into_owned();
    let mut is_sparse = false;
    // A record that cannot be parsed is an attribute with a line break in its value.
    for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
        is_sparse |= SPARSE_KEYS
            .iter()
            .any(|key| record.key_bytes().starts_with_str(key));
        if record.key_bytes() == b"GNU.sparse.name" {
            name = record.value_bytes().into();
        }
    }
    if is_sparse {
        bail!(
            "{} is a sparse file in the pax format, which import cannot read, so nothing was imported. \
             Make the archive again without --sparse, or with --format=gnu",
            text::printable(name)
        );
    }
    Ok(())
}

/// An archive ends with two blank blocks, of which the library has taken one if there was one. Reading on
/// also reaches a gzip stream's checksum.
pub fn require_end(mut rest: impl Read) -> Result<()> {
    let mut blocks = 0;
    loop {
        let block = next_block(&mut rest).context(NOT_WHOLE)?;
        if !is_blank(&block) {
            bail!(
                "more follows the end of the archive, so nothing was imported. It is damaged, or several \
                 archives in one file: import each by itself"
            );
        }
        match block.len() {
            BLOCK => blocks += 1,
            0 if blocks > 0 => return Ok(()),
            _ => bail!(NOT_WHOLE),
        }
    }
}
