//! The places that may have what the store has lost: the working tree, git objects, and the remote.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::BString;

use super::strays::{StrayKind, Strays};
use crate::config::Settings;
use crate::config::keys::Identities;
use crate::git::{Progress, Repository};
use crate::publish::{self, KeyFit, PushStatus, RemoteAccess, RemoteReader, RestorePoint};
use crate::store::collector;
use crate::store::repo_state::RepoState;
use crate::store::{
    CHUNKED_ABOVE, ChunkGuide, Closure, HASH, HistoryCopy, Id, Lock, Parts, Store, WantedObjects,
    Writer,
};
use crate::upkeep::compare_remote::point_of;
use crate::upkeep::inspect::{inspect_objects, path_in_project};
use crate::{capture, platform};

const UNREACHABLE: &str = "the remote may have what is missing, so that was not given up. \
                           Try again once it can be reached";

/// What the remote has for damaged snapshots, by their numbers.
pub type PushedFiles = BTreeMap<u64, PushedParts>;

#[derive(Clone, Copy)]
#[allow(
    clippy::large_enum_variant,
    reason = "there is one for each damaged snapshot"
)]
pub enum PushedParts {
    Shared(Id),
    /// Only a key opens that.
    Whole(Parts),
}

impl PushedParts {
    pub fn parts(self) -> Parts {
        match self {
            Self::Whole(parts) => parts,
            Self::Shared(shared) => Parts {
                shared,
                ..Parts::default()
            },
        }
    }

    pub fn ids(self) -> [Id; 6] {
        let parts = self.parts();
        [
            parts.shared,
            parts.local,
            parts.git,
            parts.notes,
            parts.modes,
            parts.local_modes,
        ]
    }
}

pub struct Sources<'a> {
    store: &'a Store,
    settings: &'a Settings,
    identities: &'a Identities,
    progress: Progress<'a>,
    pushed: PushedFiles,
    /// Trees that no snapshot leads to, and that one may come to hold.
    stray_trees: Vec<Id>,
}

impl<'a> Sources<'a> {
    pub fn new(
        store: &'a Store,
        settings: &'a Settings,
        identities: &'a Identities,
        progress: Progress<'a>,
        strays: &Strays,
    ) -> Self {
        let kinds = [StrayKind::Root, StrayKind::Folder].into_iter();
        Self {
            store,
            settings,
            identities,
            progress,
            pushed: PushedFiles::new(),
            stray_trees: kinds.flat_map(|kind| strays.of_kind(kind)).collect(),
        }
    }

    /// Empty until the remote has been asked.
    pub fn pushed_files(&self) -> &PushedFiles {
        &self.pushed
    }

    pub fn take_from_project(&self, lock: &Lock) -> Result<()> {
        let project = &self.store.project;
        (self.progress)("Repairing from the working tree");
        let mut git_dirs = Vec::from_iter(self.objects_of(b"", HASH)?);
        for state in readable_states(self.store)? {
            let history = HistoryCopy::named(&state.about.history, state.hash())?;
            // The scan adds to it, and would take a damaged object there for a good one.
            collector::salvage_history(&history)?;
            if history.hash == HASH {
                git_dirs.extend(self.objects_of(&state.path(), HASH)?);
                git_dirs.push(history.dir);
            }
        }
        if project.root.is_dir() && !project.is_outside() {
            // With no cache, a scan stores every file that the store lacks.
            capture::preview(self.store, self.settings, lock)?;
        }
        self.take_from_files()?;
        git_dirs.sort();
        git_dirs.dedup();
        git_dirs
            .iter()
            .try_for_each(|from| self.take_wanted(from, &self.stray_trees))
    }

    /// Stores each file that has a lost file's path and content, also one that a scan leaves out by now.
    pub fn take_from_files(&self) -> Result<()> {
        let writer = self.store.writer();
        let mut chunked = HashSet::new();
        for (id, path) in inspect_objects(self.store)?.wanted {
            let Some(path) = path_in_project(&path) else {
                continue;
            };
            let path = self.store.project.path_of(path);
            // A file that cannot be read is one source less.
            let Ok(stat) = platform::lstat(&path) else {
                continue;
            };
            let hash = || Writer::hash(&mut File::open(&path)?, stat.size);
            if stat.is_file() && hash().is_ok_and(|own| own == id) {
                writer.stream(&mut File::open(&path)?, stat.size)??;
            } else if stat.is_file() && stat.size > CHUNKED_ABOVE && chunked.insert(path.clone()) {
                // Even a later version has most of the chunks. The others are freed as garbage.
                writer.chunked(
                    &mut File::open(&path)?,
                    stat.size,
                    &mut ChunkGuide::default(),
                )??;
            } else if stat.is_symlink() {
                writer.blob(&platform::link_bytes(&path)?)?;
            }
        }
        writer.finish()
    }

    /// The git folder that holds the objects of the repository at `path`, if there is one to read.
    pub fn objects_of(&self, path: &[u8], hash: gix::hash::Kind) -> Result<Option<PathBuf>> {
        if self.store.project.is_outside() {
            return Ok(None);
        }
        let repository = Repository::open(&self.store.project.path_of(path))?;
        let is_of_use =
            |own: &Repository| own.hash == hash && own.require_regular_objects().is_ok();
        Ok(repository.filter(is_of_use).map(|own| own.common_dir))
    }

    pub fn take_from_remote(&mut self) -> Result<()> {
        let found = inspect_objects(self.store)?;
        if found.wanted.is_empty() && found.broken.is_empty() {
            return Ok(());
        }
        let mut pushed = PushedFiles::new();
        let taken = self.with_remote(|reader, points, status| {
            let seqs = found.broken.keys().filter(|seq| status.is_pushed(**seq));
            let with_point = |seq: &u64| Some((*seq, point_of(points, self.store, *seq)?.clone()));
            let (seqs, points): (Vec<_>, Vec<_>) = seqs.filter_map(with_point).unzip();
            for (seq, point) in seqs.iter().zip(&points) {
                let shared = reader.without(point.files, &point.stale)?;
                pushed.insert(*seq, PushedParts::Shared(shared));
            }
            if !self.identities.is_empty() {
                for (at, fetched) in reader.open_files(&points)?.into_iter().enumerate() {
                    if fetched.key == KeyFit::Opens && points[at].number == Some(seqs[at]) {
                        pushed.insert(seqs[at], PushedParts::Whole(fetched.parts));
                    }
                }
            }
            let mut roots = self.stray_trees.clone();
            roots.extend(pushed.values().flat_map(|parts| parts.ids()));
            self.take_wanted(reader.dir(), &roots)
        });
        self.pushed = pushed;
        // The next push can do without its last commits, and what is local-only is there only for a key.
        let is_local = |path: &BString| {
            ["local", "notes", "bulk", "dumps"]
                .iter()
                .any(|part| path.starts_with(part.as_bytes()))
        };
        let is_all_local = !found.wanted.is_empty() && found.wanted.values().all(is_local);
        let may_have_local = self.settings.encrypt_all || !self.identities.is_empty();
        if found.broken.is_empty() || (is_all_local && !may_have_local) {
            return Ok(());
        }
        taken
    }

    /// Runs `work` on all that the remote has of this store. It is not run if that is nothing.
    pub fn with_remote(
        &self,
        work: impl FnOnce(&mut RemoteReader, &[RestorePoint], &PushStatus) -> Result<()>,
    ) -> Result<()> {
        let store = self.store;
        let Some(remote) = publish::remote_for(&store.project, self.settings)? else {
            return Ok(());
        };
        let status = PushStatus::read(store, &remote)?;
        let Some(name) = status.name() else {
            return Ok(());
        };
        publish::require_key(store, self.settings, self.identities)
            .context("the remote may have what is missing, so that was not given up")?;
        let access = RemoteAccess::new(&remote, self.identities);
        let connected = RemoteReader::connect(&access, &store.dir, self.progress);
        let mut reader = connected.context(UNREACHABLE)?;
        let name = &reader.name_of(&store.record.id, name);
        if reader.branches_of(name).is_empty() {
            return Ok(());
        }
        let points = reader.points(name).context(UNREACHABLE)?;
        let is_own = |point: &RestorePoint| point.store == store.record.id;
        if let Some(own) = points.iter().position(is_own) {
            reader.open(&points, own)?;
        }
        work(&mut reader, &points, &status)
    }

    /// Copies what the store, or one of `trees`, lacks. A tree that comes back may reveal more.
    fn take_wanted(&self, from: &Path, trees: &[Id]) -> Result<()> {
        loop {
            let objects = self.store.objects()?.frozen();
            let mut closure = Closure::new(&objects);
            closure.add(trees.iter().copied(), &HashSet::new())?;
            let mut roots = closure.missing;
            roots.extend(inspect_objects(self.store)?.wanted.into_keys());
            let wanted = WantedObjects {
                shallow: &HashSet::from_iter(roots.iter().copied()),
                roots,
                hash: HASH,
            };
            if !wanted.copy(from, &self.store.dir)? {
                return Ok(());
            }
        }
    }
}

/// One state for each history copy that the store uses, as far as damage lets that be read.
fn readable_states(store: &Store) -> Result<Vec<RepoState>> {
    let objects = store.objects()?;
    let snapshots = store.readable_after(&objects, 0)?.snapshots;
    let readable = snapshots
        .iter()
        .flat_map(|snapshot| snapshot.parts(&objects));
    let git_trees: HashSet<Id> = readable.map(|parts| parts.git).collect();
    let mut by_history = BTreeMap::new();
    for git in git_trees {
        for state in RepoState::read_all(&objects, git).into_iter().flatten() {
            by_history.insert(state.about.history.clone(), state);
        }
    }
    Ok(by_history.into_values().collect())
}
