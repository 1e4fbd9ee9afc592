//! What every step of one scan shares.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, anyhow};
use bstr::BString;

use super::cache::ScanCache;
use super::clock::ScanClock;
use super::focus::Focus;
use super::once_private::OncePrivate;
use super::policy::PathPolicy;
use super::request::{CaptureRequest, Coverage};
use super::second_opinion::SecondOpinion;
use super::sight::ScanPlan;
use crate::config::Settings;
use crate::git::Progress;
use crate::store::{ChunkGuide, Id, Parts, Store, Writer};

pub struct ScanContext<'a> {
    pub store: &'a Store,
    pub policy: PathPolicy<'a>,
    pub cache: &'a ScanCache<'a>,
    pub writer: &'a Writer,
    /// The parts of the newest snapshot.
    pub previous: Option<Parts>,
    pub focus: Option<&'a Focus>,
    pub coverage: Coverage,
    pub reread: Option<&'a HashSet<BString>>,
    pub clock: ScanClock,
    pub second_opinion: SecondOpinion,
    progress: Progress<'a>,
    /// Read at its first use, since a scan that finds nothing new may not need it.
    once_private: OnceLock<Result<OncePrivate, String>>,
    files_read: AtomicU64,
}

impl<'a> ScanContext<'a> {
    pub fn new(
        store: &'a Store,
        settings: &'a Settings,
        request: &CaptureRequest<'a>,
        plan: &'a ScanPlan,
        cache: &'a ScanCache<'a>,
        writer: &'a Writer,
        previous: Option<Parts>,
    ) -> Result<Self> {
        Ok(Self {
            store,
            policy: PathPolicy::new(store, settings)?,
            cache,
            writer,
            previous,
            focus: plan.focus.as_ref(),
            coverage: plan.coverage,
            reread: request.reread.filter(|paths| !paths.is_empty()),
            clock: ScanClock::now(),
            second_opinion: SecondOpinion::default(),
            progress: request.progress,
            once_private: OnceLock::new(),
            files_read: AtomicU64::new(0),
        })
    }

    pub fn once_private(&self) -> Result<&OncePrivate> {
        let load = || OncePrivate::load(self.store).map_err(|error| format!("{error:#}"));
        match self.once_private.get_or_init(load) {
            Ok(once_private) => Ok(once_private),
            Err(message) => Err(anyhow!("{message}")),
        }
    }

    /// Writes down what this scan found to be private, if it looked at all.
    pub fn save_once_private(&self) -> Result<()> {
        if self.once_private.get().is_none() || self.writer.is_dry() {
            return Ok(());
        }
        self.once_private()?.save()
    }

    /// Whether the newest snapshot shares this content at this path. If that cannot be read the
    /// answer is no, which holds the file back.
    pub fn was_shared(&self, path: &[u8], id: Id) -> bool {
        let Some(previous) = self.previous else {
            return false;
        };
        let objects = self.store.objects();
        let entry = objects.and_then(|objects| objects.lookup(previous.shared, path));
        matches!(entry, Ok(Some(entry)) if entry.id == id)
    }

    /// The chunks that the newest snapshot has at this path, if it has any and they can be read.
    pub fn guide_for(&self, path: &[u8]) -> ChunkGuide {
        let find = || {
            let objects = self.store.objects().ok()?;
            let mut trees = self.previous?.file_trees().into_iter();
            let earlier = trees.find_map(|tree| objects.lookup(tree, path).ok()?)?;
            Some(ChunkGuide::of(&objects, earlier.id))
        };
        find().unwrap_or_default()
    }

    /// Counts one more file read, reports progress, and returns the count.
    pub fn count_file_read(&self) -> u64 {
        let count = self.files_read.fetch_add(1, Ordering::Relaxed) + 1;
        if count.is_multiple_of(500) {
            (self.progress)(&format!("Reading: {count} files"));
        }
        count
    }
}
