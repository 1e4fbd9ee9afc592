//! The bulk files that have been copied, with the stats that they had. It only saves time, and what it names
//! may have been freed since.

use std::collections::HashMap;

use bstr::BString;

use crate::capture::fields::{FieldReader, put_field, put_stat};
use crate::platform::Stat;
use crate::store::{CHUNKED_ABOVE, Entry, Id, Journal, Kind, Store, StoreFile};

const VERSION: &[u8] = b"bulk-1";

#[derive(Clone)]
pub struct CopiedFile {
    pub path: BString,
    pub stat: Stat,
    pub id: Id,
}

impl CopiedFile {
    pub fn entry(&self) -> Entry {
        Entry {
            name: self.path.clone(),
            kind: stored_kind(&self.stat),
            id: self.id,
        }
    }
}

pub fn stored_kind(stat: &Stat) -> Kind {
    if stat.size > CHUNKED_ABOVE {
        Kind::of(stat).in_chunks()
    } else {
        Kind::of(stat)
    }
}

pub struct BulkCache {
    journal: Journal,
    pub files: HashMap<BString, CopiedFile>,
}

impl BulkCache {
    pub fn load(store: &Store) -> Self {
        let journal = Journal::read_cache(&store.path(StoreFile::BulkCache));
        let files = journal.segments().next().and_then(decode);
        Self {
            files: files.unwrap_or_default(),
            journal,
        }
    }

    /// The objects that it names must be in the store by now.
    pub fn save(&self) {
        let mut segment = VERSION.to_vec();
        for file in self.files.values() {
            put_field(&mut segment, &file.path);
            put_stat(&mut segment, &file.stat);
            segment.extend(file.id.as_slice());
        }
        // A cache that cannot be written only has the files read again.
        let _ = self.journal.replace(&segment);
    }
}

pub fn decode(segment: &[u8]) -> Option<HashMap<BString, CopiedFile>> {
    let mut input = FieldReader::new(segment.strip_prefix(VERSION)?);
    let mut files = HashMap::new();
    while !input.is_at_end() {
        let file = CopiedFile {
            path: input.field()?.into(),
            stat: input.stat()?,
            id: input.id()?,
        };
        files.insert(file.path.clone(), file);
    }
    Some(files)
}
