//! Packs as the state branch carries them: encrypted if the settings ask, and cut into chunks.

use std::io::{self, Write};

use anyhow::{Context, Result};

use crate::config::{Settings, keys};
use crate::store::{Entry, Id, Kind, Writer};
use crate::text::{self, MB};

/// Just past the store's `bigFileThreshold`, so that git does not search chunks for deltas.
pub const CHUNK: u64 = 10 * MB;
pub const STATE: &str = "state";

/// Runs `fill` with a stream that encrypts to the recipients, if there are any.
pub fn seal(
    settings: &Settings,
    output: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    if settings.encrypt_to.is_empty() {
        return fill(output);
    }
    let recipients: Vec<_> = settings
        .encrypt_to
        .iter()
        .filter_map(|line| keys::recipient(line))
        .collect();
    let encryptor =
        age::Encryptor::with_recipients(recipients.iter().map(|recipient| recipient.as_ref()));
    let mut sealed = encryptor
        .context("the recipients in encrypt_to cannot be used together")?
        .wrap_output(output)?;
    fill(&mut sealed)?;
    Ok(sealed.finish().map(drop)?)
}

pub fn suffix(settings: &Settings) -> &'static str {
    if settings.encrypt_to.is_empty() {
        ""
    } else {
        ".age"
    }
}

/// Stores one pack, and returns its chunks as `packs/<name>.<owner>[.age]/<number>`.
pub fn store_chunks(
    writer: &Writer,
    settings: &Settings,
    owner: &str,
    size: u64,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<Vec<Entry>> {
    let mut chunker = Chunker {
        writer,
        size: size as usize,
        buffer: Vec::new(),
        chunks: Vec::new(),
    };
    seal(settings, &mut chunker, fill)?;
    chunker.cut()?;
    let name = text::digest(format!("{:?}", chunker.chunks));
    let entry = |(at, id)| Entry {
        name: format!("packs/{name}.{owner}{}/{at:05}", suffix(settings)).into(),
        kind: Kind::File,
        id,
    };
    Ok(chunker.chunks.into_iter().enumerate().map(entry).collect())
}

/// A pack folder's owner (`state`, or a history's key), and whether it is encrypted.
pub fn parse_name(folder: &str) -> Option<(&str, bool)> {
    let clear = folder.strip_suffix(".age");
    Some((clear.unwrap_or(folder).split_once('.')?.1, clear.is_some()))
}

struct Chunker<'a> {
    writer: &'a Writer,
    size: usize,
    buffer: Vec<u8>,
    chunks: Vec<Id>,
}

impl Chunker<'_> {
    fn cut(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.chunks.push(self.writer.blob(&self.buffer)?);
            self.buffer.clear();
        }
        Ok(())
    }
}

impl Write for Chunker<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.size {
            self.cut().map_err(io::Error::other)?;
        }
        let taken = bytes.len().min(self.size - self.buffer.len());
        self.buffer.extend(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
