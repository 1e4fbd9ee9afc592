//! The private index: for each folder, what its entries looked like and what was decided about them.
//! It only saves time, and any doubt about it means scanning from scratch.

use std::borrow::Cow;
use std::collections::HashMap;

use bstr::BString;

use crate::platform::Stat;
use crate::store::{HASH, Id, Journal, Keep, Reason, Store};

pub const FILE: &str = "cache";
/// Changes with this file's layout, and with any change to how paths are judged.
pub const VERSION: &[u8] = b"cache-1";

#[derive(Clone, Debug, PartialEq)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub stat: Stat,
    /// What the ignore rules, attributes and settings say of the name.
    pub matches: u8,
    /// What the repository said of the path. Zero if the verdict does not depend on it.
    pub answers: u8,
    /// `None` for what is neither kept nor worth a note: `.git`, and the inside of an omitted folder.
    pub keep: Option<Keep>,
    pub blob: Option<Id>,
    /// A folder that has a record of its own.
    pub entered: bool,
    /// Read in this scan. Not stored.
    pub fresh: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Folder<'a> {
    pub stat: Stat,
    /// Fingerprints of what the verdicts were based on.
    pub rules: u64,
    pub repository: u64,
    pub shared_tree: Option<Id>,
    pub local_tree: Option<Id>,
    /// Sorted by name.
    pub entries: Vec<Entry<'a>>,
}

#[derive(Default)]
pub struct Cache<'a> {
    records: HashMap<&'a [u8], &'a [u8]>,
    /// The snapshot that the records describe, and which keeps their objects alive.
    pub snapshot: Option<(u64, Id)>,
}

pub fn open_journal(store: &Store) -> Journal {
    Journal::lax_read(&store.dir.join(FILE))
}

impl<'a> Cache<'a> {
    pub fn load(journal: &'a Journal) -> Option<Self> {
        let mut cache = Self::default();
        for segment in journal.segments() {
            let mut input = Reader(segment.strip_prefix(VERSION)?);
            cache.snapshot = Some((input.number()?, input.id()?));
            while !input.0.is_empty() {
                match (input.field()?, input.field()?) {
                    (path, []) => cache.records.remove(path),
                    (path, record) => cache.records.insert(path, record),
                };
            }
        }
        Some(cache)
    }

    pub fn folder(&self, path: &[u8]) -> Option<Folder<'a>> {
        decode(self.records.get(path)?)
    }

    pub fn folder_count(&self) -> usize {
        self.records.len()
    }

    /// Records the changed folders and forgets those not in `present`, since their objects may be collected.
    pub fn save(
        &self,
        journal: &Journal,
        snapshot: (u64, Id),
        changed: &HashMap<BString, Folder>,
        present: &std::collections::HashSet<BString>,
    ) -> std::io::Result<()> {
        let live: usize = self
            .records
            .iter()
            .map(|(path, record)| path.len() + record.len())
            .sum();
        let rewrite =
            self.records.is_empty() || journal.sound_length() > live + live / 4 + 64 * 1024;
        let mut segment = [VERSION, &snapshot.0.to_le_bytes(), snapshot.1.as_slice()].concat();
        let mut add = |path: &[u8], record: &[u8]| {
            [path, record]
                .iter()
                .for_each(|part| put_field(&mut segment, part))
        };
        for (path, record) in &self.records {
            let path = bstr::BStr::new(path);
            match present.contains(path) {
                true if rewrite && !changed.contains_key(path) => add(path, record),
                false if !rewrite => add(path, b""),
                _ => {}
            }
        }
        changed
            .iter()
            .for_each(|(path, folder)| add(path, &encode(folder)));
        if rewrite {
            journal.replace(&segment)
        } else {
            journal.append(&segment)
        }
        .map(drop)
    }
}

const HAS_BLOB: u8 = 0x40;
const ENTERED: u8 = 0x80;

fn encode(folder: &Folder) -> Vec<u8> {
    let mut output = Vec::with_capacity(folder.entries.len() * 80 + 128);
    put_stat(&mut output, &folder.stat);
    output.extend(
        [folder.rules, folder.repository, folder.entries.len() as u64]
            .map(u64::to_le_bytes)
            .as_flattened(),
    );
    for tree in [folder.shared_tree, folder.local_tree] {
        output.extend(tree.unwrap_or(HASH.null()).as_slice());
    }
    for entry in &folder.entries {
        put_field(&mut output, &entry.name);
        put_stat(&mut output, &entry.stat);
        let flags = entry.answers
            | (u8::from(entry.blob.is_some()) * HAS_BLOB)
            | (u8::from(entry.entered) * ENTERED);
        let keep = match entry.keep {
            None => 0,
            Some(Keep::Shared) => 0x40,
            Some(Keep::LocalOnly(reason)) => 0x80 | reason as u8,
            Some(Keep::Omitted(reason)) => 0xc0 | reason as u8,
        };
        output.extend([flags, entry.matches, keep]);
        entry
            .blob
            .iter()
            .for_each(|id| output.extend(id.as_slice()));
    }
    output
}

pub fn decode(record: &[u8]) -> Option<Folder<'_>> {
    let mut input = Reader(record);
    let (stat, rules, repository, count) = (
        input.stat()?,
        input.number()?,
        input.number()?,
        input.number()?,
    );
    let [shared_tree, local_tree] =
        [input.id()?, input.id()?].map(|id| (!id.is_null()).then_some(id));
    let mut entries = Vec::with_capacity((count as usize).min(record.len()));
    for _ in 0..count {
        let (name, stat, [flags, matches, keep]) = (input.field()?, input.stat()?, input.take()?);
        let keep = match keep >> 6 {
            0 => None,
            1 => Some(Keep::Shared),
            2 => Some(Keep::LocalOnly(Reason::from_number(keep & 0x3f)?)),
            _ => Some(Keep::Omitted(Reason::from_number(keep & 0x3f)?)),
        };
        entries.push(Entry {
            name: Cow::Borrowed(name),
            stat,
            matches,
            answers: flags & !(HAS_BLOB | ENTERED),
            keep,
            blob: if flags & HAS_BLOB != 0 {
                Some(input.id()?)
            } else {
                None
            },
            entered: flags & ENTERED != 0,
            fresh: false,
        });
    }
    Some(Folder {
        stat,
        rules,
        repository,
        shared_tree,
        local_tree,
        entries,
    })
}

pub(super) fn put_field(output: &mut Vec<u8>, bytes: &[u8]) {
    output.extend((bytes.len() as u32).to_le_bytes());
    output.extend(bytes);
}

fn put_stat(output: &mut Vec<u8>, stat: &Stat) {
    output.extend(stat.mode.to_le_bytes());
    output.extend(
        [stat.size, stat.mtime as u64, stat.ctime as u64, stat.inode]
            .map(u64::to_le_bytes)
            .as_flattened(),
    );
}

pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    pub fn field(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_le_bytes(self.take()?) as usize;
        self.0.split_off(..length)
    }

    fn number(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn id(&mut self) -> Option<Id> {
        self.take::<20>().map(Id::from)
    }

    fn stat(&mut self) -> Option<Stat> {
        let (mode, size) = (u32::from_le_bytes(self.take()?), self.number()?);
        Some(Stat {
            mode,
            size,
            mtime: self.number()? as i64,
            ctime: self.number()? as i64,
            inode: self.number()?,
        })
    }
}
