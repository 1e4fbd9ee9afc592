//! Stores content that no walk has come across: dumps, and files outside any project.

use std::io::{Read, Seek};

use anyhow::{Context, Result};
use bstr::BString;

use crate::dump::TakenDump;
use crate::store::{CHUNKED_ABOVE, ChunkGuide, Entry, HASH, Id, Kind, Writer};

/// It is never shared, so it is in chunks if it is large.
pub fn store_loose(
    writer: &Writer,
    name: BString,
    kind: Kind,
    source: &mut dyn Read,
    size: u64,
) -> Result<Entry> {
    if size <= CHUNKED_ABOVE {
        let id = writer.stream(source, size)??;
        return Ok(Entry { name, kind, id });
    }
    let id = writer.chunked(source, size, &mut ChunkGuide::default())??;
    Ok(Entry {
        name,
        kind: kind.in_chunks(),
        id,
    })
}

/// Returns a snapshot's `dumps` part.
pub fn store_dumps(writer: &Writer, dumps: &[TakenDump]) -> Result<Id> {
    if dumps.is_empty() {
        return Ok(HASH.empty_tree());
    }
    let mut entries = Vec::new();
    for TakenDump {
        name,
        content,
        size,
    } in dumps
    {
        let mut content = content;
        content.rewind()?;
        let stored = store_loose(
            writer,
            name.as_str().into(),
            Kind::File,
            &mut content,
            *size,
        );
        entries.push(stored.with_context(|| format!("could not save the dump {name}"))?);
    }
    writer.nested_tree(entries)
}
