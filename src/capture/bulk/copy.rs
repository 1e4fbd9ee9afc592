//! Reads bulk files into the store, for as long as it is allowed to. What it has stored by then stays, and
//! the next try writes none of that again.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::Result;
use bstr::BString;
use rayon::prelude::*;

use super::cache::{BulkCache, CopiedFile, stored_kind};
use super::progress::CopyProgress;
use super::shelf::FileClone;
use super::survey::BulkUnit;
use crate::capture::clock::{ScanClock, never_matching};
use crate::platform::{self, Stat};
use crate::sqlite::{self, DatabaseFile};
use crate::store::{CHUNKED_ABOVE, ChunkGuide, Id, Objects, Parts, Reason, Store, Writer, space};
use crate::text::MB;

/// So much is read between two flushes, and so is the most that a kill wastes.
pub const SLICE_BYTES: u64 = 32 * MB;
/// A smaller database is read so quickly that a clone would not shorten its lock.
const CLONED_ABOVE: u64 = 8 * MB;

/// Says whether to go on reading.
pub type Leave<'a> = &'a (dyn Fn() -> bool + Sync);

/// The files of a unit, or why it is not saved. One that has vanished has no files.
pub type CopyOutcome = Result<Vec<CopiedFile>, Reason>;

pub struct BulkCopier<'a> {
    store: &'a Store,
    objects: &'a Objects,
    previous: Parts,
    /// What the newest snapshot holds, by path.
    held: HashMap<BString, Id>,
    guides: HashMap<BString, ChunkGuide>,
    writer: Writer,
    cache: BulkCache,
}

impl<'a> BulkCopier<'a> {
    /// If `previous` is damaged, there is only more to read.
    pub fn new(store: &'a Store, objects: &'a Objects, previous: Parts) -> Self {
        let held = objects.files(previous.bulk.files).unwrap_or_default();
        Self {
            store,
            objects,
            previous,
            held: held.into_iter().map(|file| (file.name, file.id)).collect(),
            guides: HashMap::new(),
            writer: Writer::for_bulk(&store.dir),
            cache: BulkCache::load(store),
        }
    }

    /// The unit's copy, if it has one that is current.
    pub fn current(&self, unit: &BulkUnit) -> Option<Vec<CopiedFile>> {
        let mut files = Vec::new();
        for seen in unit.seen() {
            let copy = self.cache.files.get(&seen.path)?;
            let is_same = copy.stat == seen.stat && seen.stat != never_matching(seen.stat);
            if !is_same || !(self.is_held(copy) || self.objects.has_file(copy.id)) {
                return None;
            }
            files.push(copy.clone());
        }
        Some(files)
    }

    /// Whether the newest snapshot has just these.
    pub fn holds(&self, files: &[CopiedFile]) -> bool {
        files.iter().all(|copy| self.is_held(copy))
    }

    pub fn forget_all_but(&mut self, units: &[BulkUnit]) {
        let present = HashSet::<&[u8]>::from_iter(units.iter().map(|unit| &unit.first().path[..]));
        self.cache.files.retain(|path, _| {
            present.contains(&path[..])
                || sqlite::database_named_by(path)
                    .is_some_and(|database| present.contains(database))
        });
    }

    fn is_held(&self, copy: &CopiedFile) -> bool {
        self.held.get(&copy.path) == Some(&copy.id)
    }

    /// An earlier version, most of whose chunks it probably still has.
    pub fn earlier_version(&self, path: &BString) -> Option<Id> {
        let cached = self.cache.files.get(path).map(|copy| copy.id);
        let local = || Some(self.objects.lookup(self.previous.local, path).ok()??.id);
        let known = cached.filter(|id| self.objects.has(*id));
        known.or(self.held.get(path).copied()).or_else(local)
    }

    /// Makes all that has been copied durable, and has the cache know it.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.finish()?;
        self.cache.save();
        Ok(())
    }

    /// Has it see what others have stored meanwhile.
    pub fn refresh(&mut self) -> Result<()> {
        self.writer.finish()?;
        self.writer = Writer::for_bulk(&self.store.dir);
        Ok(())
    }

    /// The outcomes are in the order of `units`.
    pub fn copy_all(&mut self, units: &[&BulkUnit], leave: Leave) -> Result<Vec<CopyOutcome>> {
        let has_room = self.has_room_for(
            units
                .iter()
                .map(|unit| unit.size().min(CHUNKED_ABOVE))
                .sum(),
        );
        let Self { store, writer, .. } = &*self;
        let quickly = |unit: &&BulkUnit| match (has_room, leave()) {
            (false, _) => Ok(None),
            (true, false) => Ok(Some(Err(Reason::Behind))),
            (true, true) => copy_small(store, writer, unit),
        };
        let quick: Vec<_> = platform::threads()?
            .install(|| units.par_iter().map(quickly).collect::<Result<_>>())?;
        let mut outcomes = Vec::new();
        for (unit, outcome) in units.iter().zip(quick) {
            let outcome = match outcome {
                Some(outcome) => outcome,
                None => self.copy_unit(unit, leave)?,
            };
            for file in outcome.iter().flatten() {
                self.cache.files.insert(file.path.clone(), file.clone());
            }
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        space::has_room_beyond_reserve(&self.store.dir, bytes)
    }

    fn copy_unit(&mut self, unit: &BulkUnit, leave: Leave) -> Result<CopyOutcome> {
        let path = &unit.first().path;
        let is_new = self.earlier_version(path).is_none();
        if !self.has_room_for(if is_new { unit.size() } else { unit.size() / 4 }) {
            return Ok(Err(Reason::NoRoom));
        }
        if !leave() {
            return Ok(Err(Reason::Behind));
        }
        let mut outcome = self.copy_from(&self.store.project.path_of(path), path, leave)?;
        // Only the stats of the survey are known not to be too recent.
        for file in outcome.iter_mut().flatten() {
            if !unit
                .seen()
                .any(|seen| seen.path == file.path && seen.stat == file.stat)
            {
                file.stat = never_matching(file.stat);
            }
        }
        Ok(outcome)
    }

    /// Reads `source`, with its logs if it is a database, as the file at `path` in the project.
    pub fn copy_from(
        &mut self,
        source: &Path,
        path: &BString,
        leave: Leave,
    ) -> Result<CopyOutcome> {
        let read = if sqlite::is_database(source) {
            self.read_database(source, path, leave)?
        } else {
            self.read_file(source, path, leave)?
        };
        let copied = |file: DatabaseFile<Id>| CopiedFile {
            path: sqlite::with_suffix(path, file.suffix),
            stat: file.stat,
            id: file.taken,
        };
        Ok(match read {
            Ok(files) => Ok(files.into_iter().map(copied).collect()),
            Err(error) => outcome_of(&error),
        })
    }

    fn read_file(
        &mut self,
        source: &Path,
        path: &BString,
        leave: Leave,
    ) -> Result<io::Result<Vec<DatabaseFile<Id>>>> {
        let open = || Ok((platform::lstat(source)?, platform::open_to_read(source)?));
        let (stat, file) = match open() {
            Ok(opened) => opened,
            Err(error) => return Ok(Err(error)),
        };
        let stored = self.store_content(path.clone(), file, stat, leave)?;
        Ok(stored.map(|taken| {
            vec![DatabaseFile {
                suffix: "",
                stat,
                taken,
            }]
        }))
    }

    /// A lock may keep the user's program waiting, so it is taken only if the database is being written to,
    /// and only once most of its chunks are known.
    fn read_database(
        &mut self,
        source: &Path,
        path: &BString,
        leave: Leave,
    ) -> Result<io::Result<Vec<DatabaseFile<Id>>>> {
        let clock = ScanClock::now();
        let members = sqlite::MEMBERS.map(|suffix| sqlite::beside(source, suffix));
        let stats = Vec::from_iter(members.iter().filter_map(|path| platform::lstat(path).ok()));
        let is_quiet = !stats.iter().any(|stat| clock.is_racy(stat));
        let is_large = stats.iter().any(|stat| stat.size > CLONED_ABOVE);
        let clone = (!is_quiet && is_large)
            .then(|| FileClone::of(self.store, source))
            .flatten();
        let has_guide = !self.guide_for(path).is_empty();
        let mut take = |suffix, file, stat| {
            self.store_content(sqlite::with_suffix(path, suffix), file, stat, leave)
        };
        if let Some(clone) = clone {
            return sqlite::read_plainly(&clone.content(), &mut take);
        }
        if is_quiet || (is_large && !has_guide) {
            match sqlite::read_plainly(source, &mut take)? {
                Ok(files)
                    if is_quiet
                        && sqlite::are_as_read(source, &files)
                        && stats.first() == Some(&files[0].stat) =>
                {
                    return Ok(Ok(files));
                }
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Ok(Err(error)),
                Ok(_) | Err(_) => {}
            }
        }
        sqlite::read_steadily(source, &mut take)
    }

    fn guide_for(&mut self, path: &BString) -> &mut ChunkGuide {
        let earlier = self.earlier_version(path);
        let of_earlier =
            || earlier.map_or_else(ChunkGuide::default, |id| ChunkGuide::of(self.objects, id));
        self.guides.entry(path.clone()).or_insert_with(of_earlier)
    }

    fn store_content(
        &mut self,
        path: BString,
        mut file: File,
        stat: Stat,
        leave: Leave,
    ) -> Result<io::Result<Id>> {
        if !stored_kind(&stat).is_chunked() {
            return self.writer.stream(&mut file, stat.size);
        }
        let mut guide = std::mem::take(self.guide_for(&path));
        let mut source = PacedFile {
            file,
            copier: self,
            path: &path,
            leave,
            read: 0,
        };
        let stored = self.writer.chunked(&mut source, stat.size, &mut guide);
        self.guides.insert(path, guide);
        stored
    }
}

/// `None` for what is large or a database.
fn copy_small(store: &Store, writer: &Writer, unit: &BulkUnit) -> Result<Option<CopyOutcome>> {
    let seen = unit.first();
    if unit.files.len() > 1 || unit.size() > CHUNKED_ABOVE {
        return Ok(None);
    }
    let content = match read_small(&store.project.path_of(&seen.path), seen.stat) {
        Ok(content) if sqlite::has_header(&content) => return Ok(None),
        Ok(content) => content,
        Err(error) => return Ok(Some(outcome_of(&error))),
    };
    let stat = Stat {
        size: content.len() as u64,
        ..seen.stat
    };
    let id = writer.blob(&content)?;
    let path = seen.path.clone();
    Ok(Some(Ok(vec![CopiedFile { path, stat, id }])))
}

fn read_small(path: &Path, stat: Stat) -> io::Result<Vec<u8>> {
    if stat.is_symlink() {
        return Ok(platform::link_bytes(path)?.into());
    }
    let mut content = Vec::with_capacity(stat.size as usize);
    platform::open_to_read(path)?
        .take(stat.size)
        .read_to_end(&mut content)?;
    Ok(content)
}

fn outcome_of(error: &io::Error) -> CopyOutcome {
    match error.kind() {
        _ if platform::is_absent(error) => Ok(Vec::new()),
        ErrorKind::TimedOut | ErrorKind::UnexpectedEof => Err(Reason::Behind),
        ErrorKind::ResourceBusy => Err(Reason::Busy),
        ErrorKind::StorageFull => Err(Reason::NoRoom),
        _ => Err(Reason::Unreadable),
    }
}

/// Ends with [`ErrorKind::TimedOut`] when it may not go on, and flushes the store after each slice.
struct PacedFile<'a> {
    file: File,
    copier: &'a BulkCopier<'a>,
    path: &'a BString,
    leave: Leave<'a>,
    read: u64,
}

impl Read for PacedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let BulkCopier { store, writer, .. } = self.copier;
        if writer.unfinished_bytes() >= SLICE_BYTES {
            // The writer remembers a failure, and ends the scan with it.
            writer.finish().map_err(io::Error::other)?;
            CopyProgress::note(store, self.path, self.read);
            if !self.copier.has_room_for(SLICE_BYTES) {
                return Err(ErrorKind::StorageFull.into());
            }
        }
        if !(self.leave)() {
            return Err(ErrorKind::TimedOut.into());
        }
        let length = self.file.read(buffer)?;
        self.read += length as u64;
        Ok(length)
    }
}
