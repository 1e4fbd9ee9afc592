//! Finding stores, and setting up what is missing from one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::handle::Store;
use super::layout::{self, GIT_CONFIG, GitFile, HEAD_CONTENT, SNAPSHOT_REFS, StoreFile};
use super::lock::{Lock, LockName};
use super::space;
use crate::config::locations::DataFile;
use crate::platform;
use crate::project::{FORMAT, Project, StoreRecord};
use crate::text::show_path;

/// Every store on this machine.
#[derive(Default)]
pub struct AllStores {
    pub readable: Vec<Store>,
    /// Why each of the others cannot be opened.
    pub unreadable: Vec<anyhow::Error>,
}

impl Store {
    /// `None` if the project has never been saved. A full disk leaves what is missing for a later time.
    pub fn open(project: &Project) -> Result<Option<Self>> {
        let dir = project.store_dir()?;
        if !platform::exists(&dir)? {
            return Ok(None);
        }
        if let Some(store) = space::unless_full(Self::create(project))? {
            return Ok(Some(store));
        }
        Self::as_found(dir, project).map(Some)
    }

    /// Opens the store, making whatever is missing from it.
    pub fn create(project: &Project) -> Result<Self> {
        let mut store = Self::as_found(project.store_dir()?, project)?;
        if store.settle_move()? {
            store = Self::as_found(project.store_dir()?, project)?;
        }
        let became_repository = !store.record.git && project.is_repository();
        if store.record.id.is_empty() || became_repository || !store.still_exists()? {
            store
                .lay_out()
                .with_context(|| format!("could not set up the store {}", show_path(&store.dir)))?;
        }
        Ok(store)
    }

    /// Returns whether the project's path has another store now: that of a folder which has moved to it, or
    /// a new one, because its own has followed a folder that was renamed to make way.
    fn settle_move(&self) -> Result<bool> {
        if self.record.id.is_empty() {
            return self.project.claim_store_if_moved();
        }
        let folders = self.record.folder.zip(self.project.folder_id());
        let is_replaced = folders.is_some_and(|(recorded, present)| recorded != present);
        // A restore makes the folder anew, and is to end in the store that it began in.
        Ok(is_replaced
            && !platform::exists(&self.path(StoreFile::UnfinishedRestores))?
            && self.project.follow_rename()?)
    }

    /// The store for what no project's snapshots hold. Its paths start at the root of the file system.
    pub fn outside() -> Result<Self> {
        Self::create(&Project::outside())
    }

    /// A store that lasts as long as the folder returned with it.
    pub fn temporary(project: &Project) -> Result<(tempfile::TempDir, Self)> {
        let folder = platform::temp_dir(&std::env::temp_dir())?;
        let mut store = Self::as_found(folder.path().into(), project)?;
        // A glance at a project needs only the folders.
        space::unless_full(store.lay_out())?;
        Ok((folder, store))
    }

    pub fn is_temporary(&self) -> Result<bool> {
        Ok(!self.dir.starts_with(DataFile::Stores.path()?))
    }

    pub fn all() -> Result<AllStores> {
        let mut all = AllStores::default();
        for dir in platform::children(&DataFile::Stores.path()?)? {
            match Self::found_in(dir) {
                Ok(store) => all.readable.extend(store),
                Err(error) => all.unreadable.push(error),
            }
        }
        Ok(all)
    }

    /// The store as its record stands now, for a process that has run for a while. Its project may have moved.
    pub fn reopened(&self) -> Result<Self> {
        let project = read_record(&self.dir)?.and_then(|record| record.project());
        Self::as_found(self.dir.clone(), project.as_ref().unwrap_or(&self.project))
    }

    /// Whether the store is still there. The user may delete it under a running worker.
    pub fn still_exists(&self) -> Result<bool> {
        platform::exists(&GitFile::Head.within(&self.dir))
    }

    /// `None` for a stray file, and for a store that is still being set up.
    fn found_in(dir: PathBuf) -> Result<Option<Self>> {
        let Some(record) = read_record(&dir)? else {
            if !has_snapshot_refs(&dir)? {
                return Ok(None);
            }
            bail!(
                "the store {} does not say whose it is. Run `claude-backup -C PROJECT verify` for its project",
                show_path(&dir)
            );
        };
        let project = record
            .project()
            .with_context(|| format!("the store {} names no project", show_path(&dir)))?;
        Ok(Some(Self {
            dir,
            project,
            record,
        }))
    }

    /// Writes nothing. Without a record, its id is empty.
    fn as_found(dir: PathBuf, project: &Project) -> Result<Self> {
        Ok(Self {
            record: read_record(&dir)?.unwrap_or_default(),
            dir,
            project: project.clone(),
        })
    }

    /// Whether git accepts the store, and its record names its project.
    pub fn has_sound_layout(&self) -> Result<bool> {
        let names_project = self.record.root == self.project.stored_name();
        Ok(names_project && layout::is_laid_out(&self.dir, GIT_CONFIG)?)
    }

    /// The store with its layout and its record written anew.
    pub fn with_mended_layout(&self) -> Result<Self> {
        let mut store = self.clone();
        store.lay_out()?;
        store.record.root = self.project.stored_name();
        if let Some(id) = store.id_in_snapshots()? {
            store.record.id = id;
        }
        store.record.write(&store.dir)?;
        Ok(store)
    }

    fn id_in_snapshots(&self) -> Result<Option<String>> {
        let latest = self.latest_readable(&self.objects()?)?;
        Ok(latest.map(|snapshot| snapshot.store))
    }

    fn lay_out(&mut self) -> Result<()> {
        let folders = [
            GitFile::Packs,
            GitFile::Ref("refs/heads"),
            GitFile::Ref(SNAPSHOT_REFS),
        ];
        for folder in folders {
            platform::create_private_dir(&folder.within(&self.dir))?;
        }
        let _setup = self.wait_for(LockName::Setup, Lock::patience())?;
        platform::write_durably(&GitFile::Config.within(&self.dir), GIT_CONFIG.as_bytes())?;
        platform::write_durably(&GitFile::Head.within(&self.dir), HEAD_CONTENT)?;
        // Another process may have written it while we waited for the lock.
        self.record = match read_record(&self.dir)? {
            Some(record) => record,
            None => self.new_record()?,
        };
        self.record.git |= self.project.is_repository();
        self.record.write(&self.dir)?;
        platform::sync_dir(&GitFile::Objects.within(&self.dir))?;
        platform::sync_dir(&GitFile::Refs.within(&self.dir))?;
        Ok(platform::sync_dir(&self.dir.with_file_name(""))?)
    }

    /// A store that lost its record keeps its id, which its snapshots remember and remotes know it by.
    fn new_record(&self) -> Result<StoreRecord> {
        let mut record = StoreRecord::new(&self.project);
        if let Some(id) = self.id_in_snapshots()? {
            record.id = id;
        }
        Ok(record)
    }
}

/// `None` if it is missing or garbled. A store of a later format is refused.
fn read_record(dir: &Path) -> Result<Option<StoreRecord>> {
    let Some(record) = StoreRecord::load(dir)? else {
        return Ok(None);
    };
    if record.format > FORMAT {
        bail!(
            "the store {} has format {}, and this claude-backup knows only up to {FORMAT}. Upgrade claude-backup",
            show_path(dir),
            record.format
        );
    }
    Ok(Some(record))
}

fn has_snapshot_refs(dir: &Path) -> Result<bool> {
    if platform::exists(&GitFile::PackedRefs.within(dir))? {
        return Ok(true);
    }
    let loose = GitFile::Ref(SNAPSHOT_REFS).within(dir);
    Ok(platform::exists(&loose)? && !platform::children(&loose)?.is_empty())
}
