//! Lists the bulk files, without reading any.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::cache::CopiedFile;
use crate::capture::clock::{ScanClock, never_matching};
use crate::capture::listing::sorted_names;
use crate::capture::policy::PathPolicy;
use crate::capture::rebuildable::{MAX_DEPTH, is_rebuildable};
use crate::platform::{self, Folder, Stat};
use crate::project::Project;
use crate::sqlite;
use crate::store::{Note, Reason, Stamp, join, split_name};

/// Every hook looks at each of them, which for more would take too long.
const MAX_FILES: usize = 100_000;
const FILES_PER_TASK: usize = 256;

/// A file that is too recent to be told by its stat has one that matches nothing.
#[derive(Clone, Hash)]
pub struct SeenFile {
    pub path: BString,
    pub stat: Stat,
}

/// What is at one path that a walk has omitted.
pub struct RootSurvey {
    pub path: BString,
    pub reason: Reason,
    pub found: FoundBulk,
    /// Why nothing is known of what is in it, if so.
    pub cut_short: Option<Reason>,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct FoundBulk {
    pub files: Vec<SeenFile>,
    pub folders: Vec<SeenFolder>,
    pub omitted: Vec<Note>,
}

#[derive(Hash)]
pub struct SeenFolder {
    pub path: BString,
    pub permissions: u32,
    pub is_empty: bool,
}

/// What is saved together or not at all: one file, or a database and its logs.
pub struct BulkUnit<'a> {
    /// Each with the place of its root among the surveys. A database comes before its logs.
    pub files: Vec<(usize, &'a SeenFile)>,
    pub reason: Reason,
    pub stamp: Stamp,
}

impl BulkUnit<'_> {
    pub fn first(&self) -> &SeenFile {
        self.files[0].1
    }

    pub fn seen(&self) -> impl Iterator<Item = &SeenFile> {
        self.files.iter().map(|(_, file)| *file)
    }

    pub fn size(&self) -> u64 {
        self.seen().map(|file| file.stat.size).sum()
    }
}

pub struct Surveyor<'a> {
    pub policy: &'a PathPolicy<'a>,
    /// The files among them that are shared or local-only.
    pub taken: &'a HashSet<BString>,
    pub deadline: Instant,
}

impl Surveyor<'_> {
    /// `notes` are a snapshot's own.
    pub fn survey(&self, notes: &[Note]) -> Result<Vec<RootSurvey>> {
        let roots = notes.par_iter().filter(|note| is_root(note));
        let clock = ScanClock::now();
        let mut surveys: Vec<_> =
            platform::threads()?.install(|| roots.map(|note| self.survey_root(note)).collect());
        self.settle_recent(&mut surveys, &clock);
        for root in &mut surveys {
            let omitted = Vec::from_iter(
                root.found
                    .omitted
                    .iter()
                    .map(|note| (&note.path, note.reason)),
            );
            root.stamp = match root.cut_short {
                // Anything may have changed in it, so it must not pass for another survey.
                Some(Reason::Behind) => Stamp(fastrand::u128(..)),
                cut_short => stamp_of(
                    root.found.files.iter(),
                    (&root.found.folders, omitted, cut_short),
                ),
            };
        }
        Ok(surveys)
    }

    /// A hook often comes right after a write. A short wait spares reading the whole file once more.
    fn settle_recent(&self, surveys: &mut [RootSurvey], began: &ScanClock) {
        let files = surveys.iter_mut().flat_map(|root| &mut root.found.files);
        let recent: Vec<_> = files.filter(|file| began.is_racy(&file.stat)).collect();
        if recent.is_empty() {
            return;
        }
        began.wait_a_little();
        let clock = ScanClock::now();
        for file in recent {
            file.stat = match platform::lstat(&self.policy.on_disk(&file.path)) {
                Ok(now) if now == file.stat => clock.for_cache(now),
                _ => never_matching(file.stat),
            };
        }
    }

    fn survey_root(&self, note: &Note) -> RootSurvey {
        let walk = RootWalk {
            surveyor: self,
            count: AtomicUsize::new(0),
        };
        let (above, name) = split_name(&note.path);
        let found = match Folder::open(&self.policy.on_disk(above)) {
            Ok(folder) => walk.entry(&folder, above, name),
            Err(error) => Ok(FoundBulk::unreadable(note.path.clone(), &error)),
        };
        RootSurvey {
            path: note.path.clone(),
            reason: note.reason,
            cut_short: found.as_ref().err().copied(),
            found: found.unwrap_or_default(),
            stamp: Stamp::default(),
        }
    }

    /// Smallest first.
    pub fn units<'s>(&self, surveys: &'s [RootSurvey]) -> Vec<BulkUnit<'s>> {
        let mut units: Vec<BulkUnit> = Vec::new();
        let mut places = HashMap::<&[u8], usize>::new();
        // The surveys and their files are in the order of their names, so a database comes before its logs.
        for (at, root) in surveys.iter().enumerate() {
            for file in &root.found.files {
                let database =
                    sqlite::database_named_by(&file.path).filter(|path| self.is_database(path));
                if let Some(place) = database.and_then(|path| places.get(path)) {
                    units[*place].files.push((at, file));
                    continue;
                }
                places.insert(&file.path, units.len());
                units.push(BulkUnit {
                    files: vec![(at, file)],
                    reason: root.reason,
                    stamp: Stamp::default(),
                });
            }
        }
        for unit in &mut units {
            unit.stamp = stamp_of(unit.seen(), ());
        }
        units.sort_by_cached_key(BulkUnit::size);
        units
    }

    /// Whether `files` are the unit just as it was surveyed, and it is still so.
    pub fn is_unchanged(&self, unit: &BulkUnit, files: &[CopiedFile]) -> bool {
        let is_same = |seen: &SeenFile| {
            files
                .iter()
                .any(|file| file.path == seen.path && file.stat == seen.stat)
                && platform::lstat(&self.policy.on_disk(&seen.path))
                    .is_ok_and(|now| now == seen.stat)
        };
        files.len() == unit.files.len() && unit.seen().all(is_same)
    }

    fn is_database(&self, path: &[u8]) -> bool {
        sqlite::is_database(&self.policy.on_disk(path))
    }
}

/// The project's own `.git` is saved as its git state, or not at all.
pub fn is_root(note: &Note) -> bool {
    note.omitted && note.reason.makes_bulk() && note.path != ".git"
}

/// The stamp that a survey would give the file now, with its logs if it is a database.
pub fn present_stamp(project: &Project, path: &[u8]) -> Result<Stamp> {
    let is_database = |path: &&[u8]| sqlite::is_database(&project.path_of(path));
    let database = sqlite::database_named_by(path).or(Some(path));
    let mut paths = vec![BString::from(path)];
    if let Some(database) = database.filter(is_database) {
        paths = sqlite::members_of(database).into();
        paths.sort();
    }
    let mut files = Vec::new();
    for path in paths {
        let stat = platform::stat_if_present(&project.path_of(&path))?;
        files.extend(stat.map(|stat| SeenFile { path, stat }));
    }
    Ok(stamp_of(files.iter(), ()))
}

fn stamp_of<'a>(files: impl Iterator<Item = &'a SeenFile>, more: impl Hash) -> Stamp {
    let mut hasher = Xxh3::new();
    more.hash(&mut hasher);
    for file in files {
        file.hash(&mut hasher);
        if file.stat == never_matching(file.stat) {
            fastrand::u64(..).hash(&mut hasher);
        }
    }
    Stamp(hasher.digest128())
}

impl FoundBulk {
    fn omitting(path: BString, reason: Reason) -> Self {
        Self {
            omitted: vec![Note::omission(path, reason)],
            ..Self::default()
        }
    }

    fn unreadable(path: BString, error: &std::io::Error) -> Self {
        if platform::is_absent(error) {
            return Self::default();
        }
        Self::omitting(path, Reason::Unreadable)
    }

    fn joined(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.omitted.extend(other.omitted);
        self
    }
}

/// Its errors say why it gave up.
struct RootWalk<'a> {
    surveyor: &'a Surveyor<'a>,
    count: AtomicUsize,
}

impl RootWalk<'_> {
    fn entry(&self, folder: &Folder, above: &[u8], name: &[u8]) -> Result<FoundBulk, Reason> {
        let Surveyor { policy, taken, .. } = self.surveyor;
        let path = join(above, name);
        let stat = match folder.stat(name) {
            Ok(stat) => stat,
            Err(error) => return Ok(FoundBulk::unreadable(path, &error)),
        };
        if policy.is_ours(&path) {
            return Ok(FoundBulk::omitting(path, Reason::Ours));
        }
        if !is_in_git_folder(above) && policy.is_excluded(&path, stat.is_dir()) {
            return Ok(FoundBulk::omitting(path, Reason::Excluded));
        }
        if stat.is_dir() {
            return match folder.child(name) {
                Ok(inner) if !is_in_git_folder(above) && is_rebuildable(name, &inner) => {
                    Ok(FoundBulk::omitting(path, Reason::Rebuildable))
                }
                Ok(inner) => self.folder(&inner, path, stat),
                Err(error) => Ok(FoundBulk::unreadable(path, &error)),
            };
        }
        if !stat.is_file() && !stat.is_symlink() {
            return Ok(FoundBulk::omitting(path, Reason::Special));
        }
        if stat.is_placeholder() && !taken.contains(&path) {
            return Ok(FoundBulk::omitting(path, Reason::Placeholder));
        }
        let mut found = FoundBulk::default();
        let indexed = path.strip_suffix(sqlite::INDEX.as_bytes());
        if !taken.contains(&path) && !indexed.is_some_and(|path| self.surveyor.is_database(path)) {
            found.files.push(SeenFile { path, stat });
        }
        Ok(found)
    }

    fn folder(&self, folder: &Folder, path: BString, stat: Stat) -> Result<FoundBulk, Reason> {
        if path.find_iter("/").count() >= MAX_DEPTH {
            return Ok(FoundBulk::omitting(path, Reason::TooDeep));
        }
        let names = match sorted_names(folder) {
            Ok(names) => names,
            Err(error) => return Ok(FoundBulk::unreadable(path, &error)),
        };
        if self.count.fetch_add(names.len(), Ordering::Relaxed) + names.len() > MAX_FILES {
            return Err(Reason::TooManyFiles);
        }
        let look = |names: &[Vec<u8>]| {
            if Instant::now() > self.surveyor.deadline {
                return Err(Reason::Behind);
            }
            let add = |found: FoundBulk, name: &Vec<u8>| {
                Ok(found.joined(self.entry(folder, &path, name)?))
            };
            names.iter().try_fold(FoundBulk::default(), add)
        };
        // A short list is mostly of folders, each of which is worth a thread.
        let per_task = if names.len() > FILES_PER_TASK {
            FILES_PER_TASK
        } else {
            1
        };
        let mut found = names
            .par_chunks(per_task)
            .map(look)
            .try_reduce(FoundBulk::default, |one, other| Ok(one.joined(other)))?;
        found.folders.push(SeenFolder {
            permissions: stat.permissions(),
            is_empty: found.files.is_empty() && found.folders.is_empty(),
            path,
        });
        Ok(found)
    }
}

/// Nothing may be left out of one, and a branch may have any name.
fn is_in_git_folder(path: &[u8]) -> bool {
    path.split_str("/").any(|name| name == b".git")
}
