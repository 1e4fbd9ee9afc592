//! Recognises a copy of a bulk file, such as the spare database that an agent makes before a migration.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::cache::{BulkCache, stored_kind};
use crate::platform::{self, Stat};
use crate::store::{Id, Store, Writer};

/// The ids of the bulk files that have been copied, by their sizes.
pub struct BulkContents(HashMap<u64, HashSet<Id>>);

impl BulkContents {
    pub fn load(store: &Store) -> Self {
        let mut by_size = HashMap::<_, HashSet<_>>::new();
        for file in BulkCache::load(store).files.into_values() {
            by_size.entry(file.stat.size).or_default().insert(file.id);
        }
        Self(by_size)
    }

    /// `blob` is the id of the file's content. One of the right size that cannot be read again may be a copy.
    pub fn include(&self, file: &Path, stat: &Stat, blob: Id) -> bool {
        let Some(ids) = self.0.get(&stat.size) else {
            return false;
        };
        let kind = stored_kind(stat);
        if !kind.is_chunked() {
            return ids.contains(&blob);
        }
        let hashed = platform::open_to_read(file)
            .and_then(|mut file| Writer::hash_as(kind, &mut file, stat.size));
        hashed.map_or(true, |id| ids.contains(&id))
    }
}
