//! What the store holds when a scan begins, and how much of that the scan can build on.

use anyhow::Result;

use super::cache::{CacheImage, ScanCache};
use super::originals;
use crate::platform;
use crate::store::{Id, Objects, Parts, Snapshot, Store, StoreFile};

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
    pub cache_image: CacheImage,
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
        let objects = store.objects()?;
        let latest = store.latest_readable(&objects)?;
        let latest_parts = latest
            .as_ref()
            .and_then(|latest| latest.parts(&objects).ok());
        Ok(Self {
            objects,
            latest,
            latest_parts,
            cache_image: CacheImage::open(&store.path(StoreFile::ScanCache)),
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
        let cache = ScanCache::of(&self.cache_image);
        if cache.snapshot().is_some_and(is_alive) {
            return cache;
        }
        ScanCache::default()
    }

    /// The newest snapshot and its parts, if it is the one that the cache describes.
    pub fn described_by(&self, cache: &ScanCache) -> Option<(&Snapshot, Parts)> {
        let latest = self.latest.as_ref()?;
        let is_described = cache.snapshot() == Some((latest.seq, latest.first_id));
        is_described.then_some((latest, self.latest_parts?))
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
}
