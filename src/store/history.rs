//! The copy of a repository's objects. Snapshots name commits in it, and linked worktrees share it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::closure::Closure;
use super::id::{HASH, Id};
use super::layout::{self, GIT_CONFIG, GitFile, HEAD_CONTENT, HistoryFile};
use super::lock::{Lock, LockName};
use super::objects::Objects;
use super::pack_folder::require_readable_packs;
use crate::config::locations::DataFile;
use crate::git::Repository;
use crate::{platform, text};

const BUSY: &str = "the copy of the git history is busy";
/// How long upkeep waits for readers to finish before it leaves the packs for another time.
const USERS_PATIENCE: Duration = Duration::from_secs(10);

pub struct HistoryCopy {
    pub key: String,
    pub dir: PathBuf,
    pub hash: gix::hash::Kind,
}

impl HistoryCopy {
    /// The folder that holds every copy.
    pub fn folder() -> Result<PathBuf> {
        DataFile::Histories.path()
    }

    pub fn of(repository: &Repository) -> Result<Self> {
        let mut identity = platform::path_bytes(&repository.common_dir);
        identity.extend(repository.hash.to_string().as_bytes());
        Self::named(&text::digest(identity), repository.hash)
    }

    pub fn named(key: &str, hash: gix::hash::Kind) -> Result<Self> {
        Ok(Self::within(&Self::folder()?, key, hash))
    }

    /// `key` may come from a remote, so it is cut down to what a digest holds.
    pub fn within(folder: &Path, key: &str, hash: gix::hash::Kind) -> Self {
        let digits = key.chars().filter(char::is_ascii_hexdigit);
        let key: String = digits.take(64).collect();
        Self {
            dir: folder.join(format!("{key}.git")),
            key,
            hash,
        }
    }

    pub fn path(&self, file: HistoryFile) -> PathBuf {
        file.within(&self.dir)
    }

    pub fn create(&self) -> Result<()> {
        if platform::exists(&GitFile::Head.within(&self.dir))? {
            return Ok(());
        }
        self.lay_out()
    }

    /// Writes what makes the folder a repository, whatever is there.
    pub(super) fn lay_out(&self) -> Result<()> {
        platform::create_private_dir(&GitFile::Packs.within(&self.dir))?;
        platform::create_private_dir(&GitFile::Refs.within(&self.dir))?;
        platform::write_durably(&GitFile::Config.within(&self.dir), self.config().as_bytes())?;
        platform::write_durably(&GitFile::Head.within(&self.dir), HEAD_CONTENT)?;
        platform::sync_dir(&GitFile::Objects.within(&self.dir))?;
        Ok(platform::sync_dir(&self.dir.with_file_name(""))?)
    }

    pub fn has_sound_layout(&self) -> Result<bool> {
        layout::is_laid_out(&self.dir, &self.config())
    }

    fn config(&self) -> String {
        let mut config = String::from(GIT_CONFIG);
        if self.hash != HASH {
            config += "\n[core]\n\trepositoryformatversion = 1\n";
            config += &format!("[extensions]\n\tobjectFormat = {}\n", self.hash);
        }
        config
    }

    /// Makes the next push send all of it again. A push never looks below what it has sent already, so it
    /// would miss the objects that fill a hole.
    pub fn forget_sent(&self) -> Result<()> {
        for record in platform::children(&self.path(HistoryFile::Sent))? {
            platform::remove_if_present(&record)?;
        }
        Ok(())
    }

    /// The lock under which objects and records are added.
    pub fn lock(&self) -> Result<Lock> {
        Lock::acquire(LockName::HistoryWrite, &self.dir, Lock::patience())?.context(BUSY)
    }

    /// No pack is removed while this is held.
    pub fn share(&self) -> Result<Lock> {
        Lock::share(LockName::HistoryUsers, &self.dir, Lock::patience())?.context(BUSY)
    }

    /// `None` if somebody is still using the packs.
    pub(super) fn exclude_users(&self) -> Result<Option<Lock>> {
        let deadline = Instant::now() + USERS_PATIENCE;
        Lock::acquire(LockName::HistoryUsers, &self.dir, deadline)
    }

    /// Its objects, which stay for as long as the reader does.
    pub fn objects(&self) -> Result<Objects> {
        let mut lock = None;
        if platform::exists(&self.dir)? {
            lock = Some(self.share()?);
        }
        // Holes are normal in the history of a partial clone, so an unreadable pack would pass for one.
        require_readable_packs(&self.dir)?;
        Ok(Objects::open(&self.dir, self.hash)?.frozen().holding(lock))
    }

    /// The objects that `roots` lead to and the copy lacks.
    pub fn missing(&self, roots: Vec<Id>, shallow: &HashSet<Id>) -> Result<Vec<Id>> {
        let objects = self.objects()?;
        let mut closure = Closure::new(&objects);
        closure.add(roots, shallow)?;
        // Git knows the empty blob without storing it.
        closure.missing.retain(|id| !id.is_empty_blob());
        Ok(closure.missing)
    }

    /// Makes the next scan and its mirroring look at everything again.
    pub(super) fn forget_mirrored(&self) -> Result<()> {
        platform::write_durably(&self.stamp_file(), text::now().to_string().as_bytes())?;
        Ok(platform::write_durably(
            &self.path(HistoryFile::Mirrored),
            b"{}",
        )?)
    }

    /// A scan watches this file, which changes whenever objects are freed.
    pub fn stamp_file(&self) -> PathBuf {
        self.path(HistoryFile::Collected)
    }
}
