//! Saves named paths that no project's snapshot holds. They stay on this machine.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};

use super::loose::store_loose;
use super::rebuildable::{MAX_DEPTH, is_disposable};
use crate::config::Settings;
use crate::platform::{self, Folder, Stat};
use crate::project::Project;
use crate::sqlite;
use crate::store::{
    Draft, Entry, HASH, Kind, Lock, Modes, Note, Origin, Parts, Reason, Snapshot, Store, Writer,
    encode_notes,
};
use crate::text::{self, MB};

const MAX_BYTES: u64 = 1024 * MB;
const MAX_FILES: usize = 50_000;

/// What is at some paths, found without reading any file.
#[derive(Default)]
pub struct OutsideFiles {
    entries: BTreeMap<PathBuf, Stat>,
    bytes: u64,
    /// Repositories, and folders with a store. They get snapshots of their own.
    pub projects: Vec<Project>,
    omitted: Vec<(PathBuf, Reason)>,
}

impl OutsideFiles {
    /// Adds all that is at `path`, or adds nothing and says why it cannot be saved.
    pub fn add(
        &mut self,
        path: &Path,
        settings: &Settings,
        deadline: Instant,
    ) -> Result<(), String> {
        let mut search = OutsideSearch {
            settings,
            deadline,
            found: Self {
                bytes: self.bytes,
                ..Self::default()
            },
        };
        search.visit(path, 0)?;
        // These count even if no database is there now, since one would come back beside them.
        for log in sqlite::LOGS.map(|suffix| sqlite::beside(path, suffix)) {
            if log.is_file() {
                search.visit(&log, 0)?;
            }
        }
        self.bytes = search.found.bytes;
        self.entries.extend(search.found.entries);
        self.projects.extend(search.found.projects);
        self.omitted.extend(search.found.omitted);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

/// Stops at the first reason why the path cannot be saved, which is its error.
struct OutsideSearch<'a> {
    settings: &'a Settings,
    deadline: Instant,
    found: OutsideFiles,
}

impl OutsideSearch<'_> {
    fn visit(&mut self, path: &Path, depth: usize) -> Result<(), String> {
        let stat = match platform::lstat(path) {
            Ok(stat) => stat,
            Err(error) if platform::is_absent(&error) => return Ok(()),
            Err(error) => return Err(unreadable(path)(error)),
        };
        if let Some(reason) = self.reason_to_omit(path, &stat)? {
            if reason == Reason::Ours {
                self.found.projects.push(Project::at(path.into()));
            }
            self.found.omitted.push((path.into(), reason));
            return Ok(());
        }
        if stat.is_dir() {
            self.visit_children(path, depth)?;
        } else if stat.is_file() {
            self.count_file(path, &stat)?;
        }
        self.found.entries.insert(path.into(), stat);
        self.require_within_limits()
    }

    /// A project is omitted as [`Reason::Ours`].
    fn reason_to_omit(&self, path: &Path, stat: &Stat) -> Result<Option<Reason>, String> {
        let name = platform::file_name(path);
        if self.settings.skips(path) || self.settings.exclude.matches(name, stat.is_dir()) {
            return Ok(Some(Reason::Excluded));
        }
        if stat.is_placeholder() {
            let why = Reason::Placeholder.explanation();
            return Err(format!("{} is {why}", text::show_path(path)));
        }
        if stat.is_file() || stat.is_symlink() {
            return Ok(None);
        }
        if !stat.is_dir() {
            return Ok(Some(Reason::Special));
        }
        let folder = Folder::open(path).map_err(unreadable(path))?;
        let project = Project::at(path.into());
        let describe = |error| format!("{error:#}");
        if project.is_repository() || project.store_exists().map_err(describe)? {
            return Ok(Some(Reason::Ours));
        }
        Ok(is_disposable(path, &folder).then_some(Reason::Rebuildable))
    }

    fn visit_children(&mut self, path: &Path, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is more than {MAX_DEPTH} folders deep"));
        }
        for child in platform::list(path).map_err(unreadable(path))? {
            self.visit(&child, depth + 1)?;
        }
        Ok(())
    }

    fn count_file(&mut self, path: &Path, stat: &Stat) -> Result<(), String> {
        self.found.bytes += stat.size;
        if self.found.bytes > MAX_BYTES {
            let size = text::size(self.found.bytes);
            return Err(format!("it holds {size} or more, past the limit of 1 GB"));
        }
        // Opening it shows that it can be saved.
        platform::open_to_read(path).map_err(unreadable(path))?;
        Ok(())
    }

    fn require_within_limits(&self) -> Result<(), String> {
        let count = self.found.entries.len();
        let excess = if count > MAX_FILES {
            "too many to save"
        } else if Instant::now() > self.deadline {
            "more than the deadline allows"
        } else {
            return Ok(());
        };
        let size = text::size(self.found.bytes);
        let files = text::count(count, "file");
        Err(format!("it holds over {size} in {files}, {excess}"))
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{} cannot be read: {error}", text::show_path(path))
}

/// Makes a snapshot of `found` in the store for outside paths. `targets` are the paths asked for.
pub fn capture_outside(
    store: &Store,
    lock: &Lock,
    found: &OutsideFiles,
    targets: &[PathBuf],
    subject: &str,
) -> Result<Snapshot> {
    let writer = store.writer();
    let files = store_files(&writer, &store.project, found)?;
    let count = files.len() as u64;
    let local = if files.is_empty() {
        HASH.empty_tree()
    } else {
        writer.nested_tree(files)?
    };
    let parts = Parts {
        local,
        local_modes: writer.blob(&modes(&store.project, found, targets).encode())?,
        notes: writer.blob(&encode_notes(&notes(&store.project, found)))?,
        ..Parts::default()
    };
    let tree = parts.write(&writer)?;
    if let Some(latest) = store.latest_readable(&store.objects()?)?
        && latest.tree == tree
    {
        return Ok(latest);
    }
    let draft = Draft {
        tree,
        subject: subject.into(),
        files: count,
        bytes: found.bytes,
        origin: Origin::Imported,
    };
    store.add_snapshot(lock, &writer, draft)
}

/// Every path has a name in the store for outside paths.
fn name_in_store(outside: &Project, path: &Path) -> bstr::BString {
    outside.relative(path).unwrap_or_default()
}

fn store_files(writer: &Writer, outside: &Project, found: &OutsideFiles) -> Result<Vec<Entry>> {
    let mut files = Vec::new();
    for (path, stat) in found.entries.iter().filter(|(_, stat)| !stat.is_dir()) {
        let database =
            sqlite::database_named_by(&platform::path_bytes(path)).map(platform::bytes_path);
        if database.is_some_and(|database| {
            found.entries.contains_key(&database) && sqlite::is_database(&database)
        }) {
            continue;
        }
        let stored = store_content(writer, outside, path, stat);
        files.extend(stored.with_context(|| format!("could not save {}", text::show_path(path)))?);
    }
    Ok(files)
}

/// A database comes with its logs.
fn store_content(
    writer: &Writer,
    outside: &Project,
    path: &Path,
    stat: &Stat,
) -> Result<Vec<Entry>> {
    let store = |path: &Path, source: &mut dyn Read, stat: &Stat| {
        store_loose(
            writer,
            name_in_store(outside, path),
            Kind::of(stat),
            source,
            stat.size,
        )
    };
    if stat.is_symlink() {
        return Ok(vec![Entry {
            name: name_in_store(outside, path),
            kind: Kind::Link,
            id: writer.blob(&platform::link_bytes(path)?)?,
        }]);
    }
    if !sqlite::is_database(path) {
        return Ok(vec![store(path, &mut platform::open_to_read(path)?, stat)?]);
    }
    let files = sqlite::read_steadily(path, &mut |suffix, mut file, stat| {
        store(&sqlite::beside(path, suffix), &mut file, &stat).map(Ok)
    })??;
    Ok(files.into_iter().map(|file| file.taken).collect())
}

fn modes(outside: &Project, found: &OutsideFiles, targets: &[PathBuf]) -> Modes {
    let mut modes = Modes::default();
    let above = folders_above(targets);
    for (path, stat) in found.entries.iter().chain(&above) {
        let kind = Kind::of(stat);
        let Some(slot) = Modes::slot(kind) else {
            continue;
        };
        if kind == Kind::Dir || modes.usual[slot] != stat.permissions() {
            let key = Modes::key(&name_in_store(outside, path), kind);
            modes.listed.insert(key, stat.permissions());
        }
    }
    modes
}

/// They are recorded as they are, so that an undo finds nothing to do to them. One that cannot be
/// looked at is left out: nothing under it was found either.
fn folders_above(targets: &[PathBuf]) -> BTreeMap<PathBuf, Stat> {
    let mut folders = BTreeMap::new();
    for folder in targets.iter().flat_map(|target| target.ancestors().skip(1)) {
        if let Ok(stat) = platform::lstat(folder)
            && stat.is_dir()
        {
            folders.insert(folder.into(), stat);
        }
    }
    folders
}

fn notes(outside: &Project, found: &OutsideFiles) -> Vec<Note> {
    let note = |(path, reason): &(PathBuf, Reason)| Note {
        path: name_in_store(outside, path),
        omitted: true,
        reason: *reason,
    };
    found.omitted.iter().map(note).collect()
}
