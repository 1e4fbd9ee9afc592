//! Copies the bulk data that scans had no time for, without holding them up, and gives it to the snapshots
//! that were taken while it was as it is.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::BString;

use super::budget::DataBudget;
use super::cache::CopiedFile;
use super::copy::{BulkCopier, CopyOutcome, Leave, SLICE_BYTES};
use super::fill_in::fill_in;
use super::progress::{BehindMark, CopyProgress, is_behind};
use super::shelf::ShelvedClone;
use super::survey::{BulkUnit, RootSurvey, Surveyor};
use super::wait::CopiedUnits;
use crate::capture::policy::PathPolicy;
use crate::config::Settings;
use crate::git::Progress;
use crate::store::{Entry, Kind, Lock, LockName, Note, Objects, Parts, Reason, Stamp, Store, join};
use crate::text;

const BATCH_FILES: usize = 4000;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyPriority {
    /// Somebody is waiting for it.
    Foreground,
    /// It stops reading while a scan runs, which may be reading the same file.
    Background,
}

pub struct CatchUp<'a> {
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub priority: CopyPriority,
    pub progress: Progress<'a>,
}

/// What has been copied that the newest snapshot still lacks. The lock keeps it from being freed.
pub struct CaughtUp {
    pub copied: CopiedUnits,
    _lock: Lock,
}

impl CatchUp<'_> {
    /// `None` if the newest snapshot needs nothing more, or another process is at it in the background.
    pub fn run(&self) -> Result<Option<CaughtUp>> {
        let Some(lock) = self.take_turn()? else {
            return Ok(None);
        };
        let mark = BehindMark::read(self.store)?;
        let objects = self.store.objects()?;
        let latest = self.store.latest_readable(&objects)?;
        let parts = latest
            .map(|latest| latest.parts(&objects))
            .transpose()?
            .unwrap_or_default();
        let mut copier = BulkCopier::new(self.store, &objects, parts);
        let mut by_stamp = HashMap::new();
        let clones = ShelvedClone::all(self.store)?;
        for clone in &clones {
            let copy = |copier: &mut BulkCopier, leave: Leave| {
                Ok(vec![copier.copy_from(
                    &clone.content(),
                    &clone.path,
                    leave,
                )?])
            };
            if let Some(Ok(files)) = self.patiently(&mut copier, copy)?.pop() {
                by_stamp.insert(clone.stamp, files);
            }
        }
        let copied = self.copy_working_tree(&mut copier, &objects, parts, &mut by_stamp)?;
        copier.flush()?;
        CopyProgress::clear(self.store);

        let write = self.store.lock(Lock::patience())?;
        let is_still_behind = fill_in(self.store, &write, &by_stamp)?;
        mark.clear(self.store, &write)?;
        clones.into_iter().try_for_each(ShelvedClone::remove)?;
        Ok(is_still_behind.then_some(CaughtUp {
            copied,
            _lock: lock,
        }))
    }

    /// `None` if there is nothing to do.
    fn take_turn(&self) -> Result<Option<Lock>> {
        // A scan that asks whether anybody is copying holds the lock for an instant.
        let briefly = || Lock::acquire(LockName::Bulk, &self.store.dir, Instant::now() + 4 * PAUSE);
        while is_behind(self.store)? {
            if let Some(lock) = briefly()? {
                return Ok(is_behind(self.store)?.then_some(lock));
            }
            if self.priority == CopyPriority::Background {
                break;
            }
            (self.progress)("Waiting for the copy of bulk data");
        }
        Ok(None)
    }

    /// Adds to `by_stamp` the units that were copied just as they were surveyed.
    fn copy_working_tree(
        &self,
        copier: &mut BulkCopier,
        objects: &Objects,
        parts: Parts,
        by_stamp: &mut HashMap<Stamp, Vec<CopiedFile>>,
    ) -> Result<CopiedUnits> {
        let policy = PathPolicy::new(self.store, self.settings)?;
        let notes = parts.read_notes(objects)?;
        let surveyor = Surveyor {
            policy: &policy,
            taken: &taken_in(objects, parts, &notes)?,
            deadline: Lock::patience(),
        };
        let surveys = surveyor.survey(&notes)?;
        let units = surveyor.units(&surveys);
        let mut pending = Vec::new();
        for unit in &units[..DataBudget::of(self.store, self.settings).count_fitting(&units)] {
            match copier.current(unit) {
                Some(files) => _ = by_stamp.insert(unit.stamp, files),
                None => pending.push(unit),
            }
        }
        let mut copied = CopiedUnits::new();
        let mut rest = &pending[..];
        while let Some(batch) = next_batch(&mut rest) {
            let left: u64 = batch.iter().chain(rest).map(|unit| unit.size()).sum();
            (self.progress)(&format!("Copying bulk data: {} to go", text::size(left)));
            let outcomes = self.patiently(copier, |copier, leave| copier.copy_all(batch, leave))?;
            copier.flush()?;
            for (unit, files) in batch
                .iter()
                .zip(outcomes)
                .filter_map(|(unit, outcome)| Some((unit, outcome.ok()?)))
            {
                if surveyor.is_unchanged(unit, &files) {
                    by_stamp.insert(unit.stamp, files.clone());
                }
                copied.insert(unit.first().path.clone(), files);
            }
        }
        add_whole_roots(&surveys, &units, by_stamp);
        Ok(copied)
    }

    /// Begins `copy` again after each scan that has interrupted it. It keeps what it had stored.
    fn patiently(
        &self,
        copier: &mut BulkCopier,
        copy: impl Fn(&mut BulkCopier, Leave) -> Result<Vec<CopyOutcome>>,
    ) -> Result<Vec<CopyOutcome>> {
        let was_interrupted = AtomicBool::new(false);
        let Self {
            store, priority, ..
        } = *self;
        let leave = || {
            let must_yield = priority == CopyPriority::Background
                && matches!(store.try_lock(LockName::Write), Ok(None));
            was_interrupted.fetch_or(must_yield, Ordering::Relaxed);
            !must_yield
        };
        loop {
            let outcomes = copy(copier, &leave)?;
            if !was_interrupted.swap(false, Ordering::Relaxed) {
                return Ok(outcomes);
            }
            copier.flush()?;
            drop(store.lock(Lock::patience())?);
            copier.refresh()?;
        }
    }
}

/// A snapshot that lacks very many files of a folder has a stamp for the folder alone.
fn add_whole_roots(
    surveys: &[RootSurvey],
    units: &[BulkUnit],
    by_stamp: &mut HashMap<Stamp, Vec<CopiedFile>>,
) {
    let mut copies = vec![Vec::new(); surveys.len()];
    for unit in units {
        let (root, _) = unit.files[0];
        copies[root].extend(by_stamp.get(&unit.stamp).into_iter().flatten().cloned());
    }
    for (root, copies) in surveys.iter().zip(copies) {
        if root.cut_short.is_none() && copies.len() == root.found.files.len() {
            by_stamp.insert(root.stamp, copies);
        }
    }
}

/// As many as make one slice, and at least one.
fn next_batch<'a, 'u>(rest: &mut &'a [&'u BulkUnit<'u>]) -> Option<&'a [&'u BulkUnit<'u>]> {
    let mut bytes = 0;
    let fits = |unit: &&&BulkUnit| {
        bytes += unit.size();
        bytes <= SLICE_BYTES
    };
    let count = rest.iter().take(BATCH_FILES).take_while(fits).count();
    rest.split_off(..count.max(1))
}

/// The shared and local-only files under the paths that are bulk.
fn taken_in(objects: &Objects, parts: Parts, notes: &[Note]) -> Result<HashSet<BString>> {
    let mut taken = HashSet::new();
    for root in notes
        .iter()
        .filter(|note| note.reason == Reason::LargeIgnoredFolder)
    {
        for tree in [parts.shared, parts.local] {
            if let Some(Entry {
                kind: Kind::Dir,
                id,
                ..
            }) = objects.lookup(tree, &root.path)?
            {
                taken.extend(
                    objects
                        .files(id)?
                        .iter()
                        .map(|file| join(&root.path, &file.name)),
                );
            }
        }
    }
    Ok(taken)
}
