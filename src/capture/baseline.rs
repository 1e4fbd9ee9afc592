//! What the store holds when a scan begins, and how much of that the scan can build on.

use anyhow::Result;

use super::cache::ScanCache;
use super::originals;
use crate::platform;
use crate::store::{Id, Journal, Objects, Parts, Snapshot, Store, StoreFile};

/// Makes the next scan read everything again.
pub fn forget_cache(store: &Store) {
    for cache in [
        StoreFile::ScanCache,
        StoreFile::GitStateCache,
        StoreFile::BulkCache,
        StoreFile::HomeCache,
    ] {
        // This fails only in a store that cannot be written, and the next scan reports that.
        let _ = platform::remove_if_present(&store.path(cache));
    }
}

pub struct ScanBaseline {
    pub objects: Objects,
    /// A damaged snapshot is passed over, so that it does not block new ones.
    pub latest: Option<Snapshot>,
    /// `None` also if they are damaged. The scan then only has more to work out.
    pub latest_parts: Option<Parts>,
    pub cache_journal: Journal,
}

impl ScanBaseline {
    /// The caller holds the store's lock.
    pub fn open_to_write(store: &Store) -> Result<Self> {
        let baseline = Self::open(store)?;
        if !originals::inherit_if_new_folder(store, baseline.latest.as_ref())? {
            return Ok(baseline);
        }
        forget_cache(store);
        Self::open(store)
    }

    pub fn open(store: &Store) -> Result<Self> {
        store.project.require_present()?;
        platform::raise_open_file_limit();
        let mut cache_journal = Journal::default();
        // Another thread reads the cache while the store's packs are opened.
        let (objects, latest) = platform::threads()?.in_place_scope(|threads| {
            threads.spawn(|_| {
                cache_journal = Journal::read_cache(&store.path(StoreFile::ScanCache));
            });
            let objects = store.objects()?;
            let latest = store.latest_readable(&objects)?;
            anyhow::Ok((objects, latest))
        })?;
        let latest_parts = latest
            .as_ref()
            .and_then(|latest| latest.parts(&objects).ok());
        Ok(Self {
            objects,
            latest,
            latest_parts,
            cache_journal,
        })
    }

    /// The cache names objects, so it is used only while its snapshot is there to keep them alive.
    pub fn usable_cache(&self, store: &Store) -> ScanCache<'_> {
        let is_alive = |(seq, id): (u64, Id)| {
            let named = match &self.latest {
                Some(latest) if latest.seq == seq => Some(latest.clone()),
                _ => store.snapshot(&self.objects, seq).unwrap_or(None),
            };
            named.is_some_and(|named| named.first_id == id)
        };
        match ScanCache::load(&self.cache_journal) {
            Some(cache) if cache.snapshot.is_some_and(is_alive) => cache,
            _ => ScanCache::default(),
        }
    }

    /// The newest snapshot, if it is the one that the cache describes and it has this git state.
    pub fn described_by(&self, cache: &ScanCache, git_tree: Id) -> Option<&Snapshot> {
        let latest = self.latest.as_ref()?;
        let is_described = cache.snapshot == Some((latest.seq, latest.first_id));
        (is_described && self.latest_parts?.git == git_tree).then_some(latest)
    }

    /// The newest snapshot, if it was taken of the working tree and has these parts. A dump of its own
    /// does not count against it.
    pub fn holding(&self, parts: Parts) -> Option<&Snapshot> {
        let mut own = self.latest_parts?;
        if parts.dumps.is_empty_tree() {
            own.dumps = parts.dumps;
        }
        self.latest
            .as_ref()
            .filter(|latest| own == parts && !latest.is_imported())
    }

    /// A guess at the most common permissions. A wrong one costs a second pass over the records.
    pub fn likely_modes(&self) -> [u32; 3] {
        let latest = self.latest_parts;
        let modes = latest.and_then(|parts| parts.all_modes(&self.objects).ok());
        modes.unwrap_or_default().usual
    }
}
