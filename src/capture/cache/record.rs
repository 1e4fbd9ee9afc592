//! One folder in the scan cache: what its entries looked like, and what was decided about them.

use std::borrow::Cow;

use crate::capture::fields::{FieldReader, put_field, put_stat};
use crate::platform::Stat;
use crate::store::{HASH, Id, Keep, Kind, Reason};

/// The two high bits of an entry's flags. The six below them are its `answers`.
const HAS_BLOB: u8 = 0x40;
const ENTERED: u8 = 0x80;

/// The two high bits of an encoded [`Keep`]. The six below them are its reason.
const SHARED: u8 = 0x40;
const LOCAL_ONLY: u8 = 0x80;
const OMITTED: u8 = 0xc0;
const REASON_BITS: u8 = 0x3f;

/// The bits of the byte that follows a blob's id.
const HAS_CHUNKS: u8 = 1;
const IS_DATABASE: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct EntryRecord<'a> {
    pub name: Cow<'a, [u8]>,
    pub stat: Stat,
    /// What the ignore rules, attributes and settings say of the name, as bits.
    pub matches: u8,
    /// What the repository said of the path, as bits. Zero if it was not asked.
    pub answers: u8,
    /// `None` for what is neither kept nor worth a note: `.git`, and the inside of an omitted folder.
    pub keep: Option<Keep>,
    /// The id of its content as one blob. That blob is stored unless it has `chunks`.
    pub blob: Option<Id>,
    pub chunks: Option<Id>,
    /// Whether it is a folder that has a record of its own.
    pub entered: bool,
    /// Whether it was read, or changed its verdict, in this scan. Not stored.
    pub fresh: bool,
    /// Whether its content has SQLite's header.
    pub is_database: bool,
}

impl<'a> EntryRecord<'a> {
    /// A record with nothing but a name. Its stat matches no file.
    pub fn blank(name: Cow<'a, [u8]>) -> Self {
        Self {
            name,
            stat: Stat::default(),
            matches: 0,
            answers: 0,
            keep: None,
            blob: None,
            chunks: None,
            entered: false,
            fresh: false,
            is_database: false,
        }
    }

    /// What a tree has for it, if it is a file or link that is kept.
    pub fn stored(&self) -> Option<(Kind, Id)> {
        let kind = Kind::of(&self.stat);
        match self.chunks {
            Some(chunks) => Some((kind.in_chunks(), chunks)),
            None => Some((kind, self.blob?)),
        }
    }

    pub fn depends_on_repository(&self) -> bool {
        self.answers != 0
    }
}

#[derive(Clone, Debug, Default)]
pub struct FolderRecord<'a> {
    pub stat: Stat,
    /// A fingerprint of the rules behind the verdicts. `None` if a rule file could not be read, so
    /// that every scan tries it again.
    pub rules: Option<u64>,
    /// The repository's stamp, if any verdict depends on the repository or this is its top folder.
    pub repository: Option<u64>,
    pub shared_tree: Option<Id>,
    pub local_tree: Option<Id>,
    /// Sorted by name.
    pub entries: Vec<EntryRecord<'a>>,
}

impl<'a> FolderRecord<'a> {
    pub fn entry(&self, name: &[u8]) -> Option<&EntryRecord<'a>> {
        let found = self
            .entries
            .binary_search_by(|entry| (*entry.name).cmp(name));
        Some(&self.entries[found.ok()?])
    }
}

/// A missing fingerprint is written as zero, and a missing tree as the null id.
pub(super) fn encode(folder: &FolderRecord) -> Vec<u8> {
    let mut output = Vec::with_capacity(folder.entries.len() * 80 + 128);
    put_stat(&mut output, &folder.stat);
    for fingerprint in [folder.rules, folder.repository] {
        output.extend(fingerprint.unwrap_or(0).to_le_bytes());
    }
    output.extend((folder.entries.len() as u64).to_le_bytes());
    for tree in [folder.shared_tree, folder.local_tree] {
        output.extend(tree.unwrap_or(HASH.null()).as_slice());
    }
    for entry in &folder.entries {
        encode_entry(&mut output, entry);
    }
    output
}

fn encode_entry(output: &mut Vec<u8>, entry: &EntryRecord) {
    let mut flags = entry.answers;
    if entry.blob.is_some() {
        flags |= HAS_BLOB;
    }
    if entry.entered {
        flags |= ENTERED;
    }
    let keep = match entry.keep {
        None => 0,
        Some(Keep::Shared) => SHARED,
        Some(Keep::LocalOnly(reason)) => LOCAL_ONLY | reason as u8,
        Some(Keep::Omitted(reason)) => OMITTED | reason as u8,
    };
    put_field(output, &entry.name);
    put_stat(output, &entry.stat);
    output.extend([flags, entry.matches, keep]);
    if let Some(id) = entry.blob {
        output.extend(id.as_slice());
        let chunked = if entry.chunks.is_some() {
            HAS_CHUNKS
        } else {
            0
        };
        output.push(chunked | if entry.is_database { IS_DATABASE } else { 0 });
        output.extend(entry.chunks.iter().flat_map(|chunks| chunks.as_slice()));
    }
}

pub fn decode(record: &[u8]) -> Option<FolderRecord<'_>> {
    let mut input = FieldReader::new(record);
    let stat = input.stat()?;
    let rules = input.number()?;
    let repository = input.number()?;
    let count = input.number()?;
    let shared_tree = input.id()?;
    let local_tree = input.id()?;
    let mut entries = Vec::with_capacity((count as usize).min(record.len()));
    for _ in 0..count {
        entries.push(decode_entry(&mut input)?);
    }
    Some(FolderRecord {
        stat,
        rules: (rules != 0).then_some(rules),
        repository: (repository != 0).then_some(repository),
        shared_tree: (!shared_tree.is_null()).then_some(shared_tree),
        local_tree: (!local_tree.is_null()).then_some(local_tree),
        entries,
    })
}

fn decode_entry<'a>(input: &mut FieldReader<'a>) -> Option<EntryRecord<'a>> {
    let name = input.field()?;
    let stat = input.stat()?;
    let [flags, matches, keep] = input.take()?;
    let reason = || Reason::from_number(keep & REASON_BITS);
    let keep = match keep & !REASON_BITS {
        SHARED => Some(Keep::Shared),
        LOCAL_ONLY => Some(Keep::LocalOnly(reason()?)),
        OMITTED => Some(Keep::Omitted(reason()?)),
        _ => None,
    };
    let blob = if flags & HAS_BLOB != 0 {
        Some(input.id()?)
    } else {
        None
    };
    let [form] = if blob.is_some() { input.take()? } else { [0] };
    let chunks = if form & HAS_CHUNKS != 0 {
        Some(input.id()?)
    } else {
        None
    };
    Some(EntryRecord {
        chunks,
        name: Cow::Borrowed(name),
        stat,
        matches,
        answers: flags & !(HAS_BLOB | ENTERED),
        keep,
        blob,
        entered: flags & ENTERED != 0,
        fresh: false,
        is_database: form & IS_DATABASE != 0,
    })
}
