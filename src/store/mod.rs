//! A project's store: a bare git repository that we write ourselves, so that every step is durable.

mod closure;
mod compact;
mod filter;
mod history;
mod inbox;
mod journal;
mod json;
pub mod layout;
mod lock;
mod manifest;
mod marks;
mod objects;
mod pack;
mod refs;
pub mod repo_state;
pub mod retention;
mod snapshot;
mod whole_blobs;
mod withheld;
mod writer;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use closure::{Closure, copy_objects};
pub use compact::{merge_small_packs, pack_files, remove_leftovers, remove_packs};
pub use filter::TreeFilter;
pub use gix::ObjectId as Id;
pub use history::HistoryCopy;
pub use journal::Journal;
pub use json::{CacheFile, Stored, hex, read_json, write_json};
pub use layout::{GitFile, HistoryFile, StoreFile};
pub use lock::{Lock, LockName};
pub use manifest::{Keep, Modes, Note, Reason, decode_notes, encode_notes};
pub use marks::Marks;
pub use objects::{Commit, Entry, Kind, Objects, is_within, join, pack_indexes, prefixes};
pub use pack::write_pack;
pub use snapshot::{Draft, Origin, Parts, Readable, Snapshot};
pub use whole_blobs::WholeBlobs;
pub use withheld::Withheld;
pub use writer::Writer;

use crate::platform;
use crate::project::{FORMAT, Project, StoreRecord};
use crate::text::show_path;

pub const HASH: gix::hash::Kind = gix::hash::Kind::Sha1;

const GIT_CONFIG: &str = "\
[core]
\trepositoryformatversion = 0
\tbare = true
\tsharedRepository = 0600
\tlogAllRefUpdates = false
\tbigFileThreshold = 8m
[gc]
\tauto = 0
";

#[derive(Clone)]
pub struct Store {
    pub dir: PathBuf,
    pub project: Project,
    pub record: StoreRecord,
}

impl Store {
    /// `None` if the project has never been saved.
    pub fn open(project: &Project) -> Result<Option<Self>> {
        project
            .store_dir()?
            .is_dir()
            .then(|| Self::create(project))
            .transpose()
    }

    /// Opens the store, making whatever is missing from it.
    pub fn create(project: &Project) -> Result<Self> {
        Self::at(project.store_dir()?, project)
    }

    /// A store that lasts as long as the folder returned with it.
    pub fn temporary(project: &Project) -> Result<(tempfile::TempDir, Self)> {
        let folder = platform::temp_dir(&std::env::temp_dir())?;
        Self::at(folder.path().join("store"), project).map(|store| (folder, store))
    }

    fn at(dir: PathBuf, project: &Project) -> Result<Self> {
        let mut store = Self {
            record: StoreRecord::read(&dir).unwrap_or_default(),
            dir,
            project: project.clone(),
        };
        if store.record.format > FORMAT {
            bail!(
                "the store {} has format {}, and this claude-backup knows only up to {FORMAT}. Upgrade claude-backup",
                show_path(&store.dir),
                store.record.format
            );
        }
        let became_repository = !store.record.git && project.is_repository();
        if store.record.id.is_empty() || became_repository || !store.dir.join("HEAD").exists() {
            store
                .lay_out()
                .with_context(|| format!("could not set up the store {}", show_path(&store.dir)))?;
        }
        Ok(store)
    }

    /// Every store on this machine that this version can open.
    pub fn all() -> Result<Vec<Self>> {
        let open = |dir: PathBuf| {
            let record = StoreRecord::read(&dir).filter(|record| record.format <= FORMAT)?;
            Some(Self {
                project: record.project()?,
                record,
                dir,
            })
        };
        Ok(platform::lax_children(&crate::project::stores_dir()?)
            .into_iter()
            .filter_map(open)
            .collect())
    }

    /// The store for what no project's snapshots hold. Its paths start at the root of the file system.
    pub fn outside() -> Result<Self> {
        Self::create(&Project::outside())
    }

    fn lay_out(&mut self) -> Result<()> {
        for folder in ["objects/pack", "refs/heads", "refs/snapshots", "locks"] {
            platform::create_private_dir(&self.dir.join(folder))?;
        }
        let _lock = self.lax_wait_for("setup", Lock::patience())?;
        platform::write_durably(&self.dir.join("config"), GIT_CONFIG.as_bytes())?;
        platform::write_durably(&self.dir.join("HEAD"), b"ref: refs/heads/main\n")?;
        self.record = StoreRecord::read(&self.dir).unwrap_or_else(|| {
            let fresh = StoreRecord::new(&self.project);
            let remembered = self
                .objects()
                .and_then(|objects| self.lax_latest(&objects))
                .ok()
                .flatten();
            StoreRecord {
                id: remembered.map_or(fresh.id.clone(), |snapshot| snapshot.store),
                ..fresh
            }
        });
        self.record.git |= self.project.is_repository();
        self.record.write(&self.dir)?;
        for folder in [
            self.dir.join("objects"),
            self.dir.join("refs"),
            self.dir.with_file_name(""),
        ] {
            platform::sync_dir(&folder)?;
        }
        Ok(())
    }

    /// The lock under which snapshots are added and dropped.
    pub fn lock(&self, deadline: Instant) -> Result<Lock> {
        self.lax_wait_for("write", deadline)
    }

    pub fn path(&self, file: StoreFile) -> PathBuf {
        file.within(&self.dir)
    }

    pub fn wait_for(&self, name: LockName, deadline: Instant) -> Result<Lock> {
        Lock::acquire(&name.within(&self.dir), deadline)?
            .context("another claude-backup is still busy with this project. Try again in a moment")
    }

    /// `None` if somebody else holds it.
    pub fn try_lock(&self, name: LockName) -> Result<Option<Lock>> {
        Lock::acquire(&name.within(&self.dir), Instant::now())
    }

    pub fn lax_wait_for(&self, name: &str, deadline: Instant) -> Result<Lock> {
        Lock::acquire(&self.dir.join("locks").join(name), deadline)?
            .context("another claude-backup is still busy with this project. Try again in a moment")
    }

    pub fn lax_try_lock(&self, name: &str) -> Result<Option<Lock>> {
        Lock::acquire(&self.dir.join("locks").join(name), Instant::now())
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(&self.dir, HASH)
    }

    pub fn writer(&self) -> Writer {
        Writer::new(&self.dir)
    }

    /// A small state file. One that is missing or damaged reads as the default.
    pub fn lax_read_state<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        lax_read_json(&self.dir.join(name))
    }

    pub fn lax_write_state(&self, name: &str, state: &impl Serialize) -> Result<()> {
        write_json(&self.dir.join(name), state)
    }
}

pub fn lax_read_json<T: DeserializeOwned + Default>(path: &Path) -> T {
    std::fs::read(path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}
