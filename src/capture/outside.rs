//! Saves named paths that no project's snapshot holds. They stay on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::policy::{MAX_DEPTH, is_in_rebuildable, is_rebuildable};
use crate::config::Settings;
use crate::platform::{self, Folder, Stat};
use crate::project::Project;
use crate::store::{
    Draft, Entry, HASH, Kind, Lock, Modes, Note, Parts, Reason, Snapshot, Store, encode_notes,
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
    /// Adds what is at `path`, or says how large it is and why it cannot be saved. It stops once it knows.
    pub fn add(
        &mut self,
        path: &Path,
        settings: &Settings,
        deadline: Instant,
    ) -> Result<(), String> {
        let mut trial = Self {
            bytes: self.bytes,
            ..Self::default()
        };
        trial.visit(path, settings, deadline, 0)?;
        self.bytes = trial.bytes;
        self.entries.extend(trial.entries);
        self.projects.extend(trial.projects);
        self.omitted.extend(trial.omitted);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn visit(
        &mut self,
        path: &Path,
        settings: &Settings,
        deadline: Instant,
        depth: usize,
    ) -> Result<(), String> {
        let unreadable =
            |error: std::io::Error| format!("{} cannot be read: {error}", text::show_path(path));
        let stat = match platform::lstat(path) {
            Err(error) if platform::is_absent(&error) => return Ok(()),
            stat => stat.map_err(unreadable)?,
        };
        if settings.skips(path)
            || settings
                .exclude
                .matches(platform::file_name(path), stat.is_dir())
        {
            self.omitted.push((path.into(), Reason::Excluded));
            return Ok(());
        }
        if stat.is_dir() {
            let (folder, project) = (
                Folder::open(path).map_err(unreadable)?,
                Project::at(path.into()),
            );
            if project.is_repository() || project.has_store() {
                self.omitted.push((path.into(), Reason::Ours));
                self.projects.push(project);
                return Ok(());
            }
            // Out here no ignore rule vouches for a common name such as `target`.
            if is_rebuildable(b"", &folder)
                || is_in_rebuildable(platform::file_name(path).to_path_lossy().as_ref())
            {
                self.omitted.push((path.into(), Reason::Rebuildable));
                return Ok(());
            }
            if depth > MAX_DEPTH {
                return Err(format!("it is more than {MAX_DEPTH} folders deep"));
            }
            for entry in std::fs::read_dir(path).map_err(unreadable)? {
                self.visit(
                    &entry.map_err(unreadable)?.path(),
                    settings,
                    deadline,
                    depth + 1,
                )?;
            }
        } else if stat.is_file() {
            self.bytes += stat.size;
            if self.bytes > MAX_BYTES {
                return Err(format!(
                    "it holds {} or more, past the limit of 1 GB",
                    text::size(self.bytes)
                ));
            }
            std::fs::File::open(path).map_err(unreadable)?;
        } else if !stat.is_symlink() {
            self.omitted.push((path.into(), Reason::Special));
            return Ok(());
        }
        self.entries.insert(path.into(), stat);
        let so_far = || {
            format!(
                "{} in {}",
                text::size(self.bytes),
                text::count(self.entries.len(), "file")
            )
        };
        match () {
            () if self.entries.len() > MAX_FILES => {
                Err(format!("it holds over {}, too many to save", so_far()))
            }
            () if Instant::now() > deadline => Err(format!(
                "it holds over {}, more than the deadline allows",
                so_far()
            )),
            () => Ok(()),
        }
    }
}

/// Makes a snapshot of what was surveyed in the store for outside paths. `targets` are the paths asked for.
pub fn capture_outside(
    store: &Store,
    lock: &Lock,
    survey: &OutsideFiles,
    targets: &[PathBuf],
    subject: &str,
) -> Result<Snapshot> {
    let (writer, mut files, mut modes) = (store.writer(), Vec::new(), Modes::default());
    let relative = |path: &Path| store.project.relative(path).unwrap_or_default();
    // The folders above each target are recorded as they are, so that an undo finds nothing to do to them.
    let above = targets.iter().flat_map(|target| target.ancestors().skip(1));
    let around: BTreeMap<PathBuf, Stat> = above
        .filter_map(|folder| {
            Some((
                folder.into(),
                platform::lstat(folder).ok().filter(Stat::is_dir)?,
            ))
        })
        .collect();
    for (path, stat) in survey.entries.iter().chain(&around) {
        let (name, kind) = (relative(path), Kind::of(stat));
        if Modes::slot(kind)
            .is_some_and(|slot| kind == Kind::Dir || modes.usual[slot] != stat.permissions())
        {
            modes
                .listed
                .insert(Modes::key(&name, kind), stat.permissions());
        }
        let read = || match kind {
            Kind::Link => writer.blob(&platform::path_bytes(&std::fs::read_link(path)?)),
            _ => Ok(writer.stream(&mut std::fs::File::open(path)?, stat.size)??),
        };
        if kind != Kind::Dir {
            files.push(Entry {
                name,
                kind,
                id: read().with_context(|| format!("could not save {}", text::show_path(path)))?,
            });
        }
    }
    let notes: Vec<_> = survey
        .omitted
        .iter()
        .map(|(path, reason)| Note {
            path: relative(path),
            omitted: true,
            reason: *reason,
        })
        .collect();
    let count = files.len() as u64;
    let parts = Parts {
        local: if files.is_empty() {
            HASH.empty_tree()
        } else {
            writer.nested_tree(files)?
        },
        local_modes: writer.blob(&modes.encode())?,
        notes: writer.blob(&encode_notes(&notes))?,
        ..Parts::default()
    };
    let tree = parts.write(&writer)?;
    match store
        .lax_latest(&store.objects()?)?
        .filter(|latest| latest.tree == tree)
    {
        Some(latest) => Ok(latest),
        None => {
            let draft = Draft {
                tree,
                subject: subject.into(),
                files: count,
                bytes: survey.bytes,
                origin: crate::store::Origin::Imported,
            };
            store.add_snapshot(lock, &writer, draft)
        }
    }
}
