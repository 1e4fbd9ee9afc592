//! The copy of a repository's objects. Snapshots name commits in it, and linked worktrees share it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Id, Lock, Objects, copy_objects, lax_read_json, pack_indexes};
use crate::config::locations;
use crate::git::Repository;
use crate::{platform, text};

const MIRRORED: &str = "mirrored.json";

pub struct HistoryCopy {
    pub key: String,
    pub dir: PathBuf,
    pub hash: gix::hash::Kind,
}

/// What has been copied already.
#[derive(Default, Serialize, Deserialize)]
struct Mirrored {
    packs: BTreeSet<String>,
    /// Each folder of loose objects, as a digest of its stat.
    folders: BTreeSet<String>,
}

impl HistoryCopy {
    pub fn folder() -> Result<PathBuf> {
        Ok(locations::data_dir()?.join("history"))
    }

    pub fn of(repository: &Repository) -> Result<Self> {
        let place = platform::path_bytes(&repository.common_dir);
        Self::named(
            &text::digest([place.as_slice(), repository.hash.to_string().as_bytes()].concat()),
            repository.hash,
        )
    }

    pub fn named(key: &str, hash: gix::hash::Kind) -> Result<Self> {
        Ok(Self::within(&Self::folder()?, key, hash))
    }

    /// `key` may come from a remote, so it is cut down to what a digest holds.
    pub fn within(folder: &Path, key: &str, hash: gix::hash::Kind) -> Self {
        let key: String = key
            .chars()
            .filter(char::is_ascii_hexdigit)
            .take(64)
            .collect();
        Self {
            dir: folder.join(format!("{key}.git")),
            key,
            hash,
        }
    }

    pub fn create(&self) -> Result<()> {
        if self.dir.join("HEAD").exists() {
            return Ok(());
        }
        for folder in ["objects/pack", "refs"] {
            platform::create_private_dir(&self.dir.join(folder))?;
        }
        let format = match self.hash {
            super::HASH => String::new(),
            other => {
                format!(
                    "\n[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectFormat = {other}\n"
                )
            }
        };
        platform::write_durably(
            &self.dir.join("config"),
            format!("{}{format}", super::GIT_CONFIG).as_bytes(),
        )?;
        platform::write_durably(&self.dir.join("HEAD"), b"ref: refs/heads/main\n")?;
        [self.dir.join("objects"), self.dir.with_file_name("")]
            .iter()
            .try_for_each(|folder| platform::sync_dir(folder))?;
        Ok(())
    }

    pub fn lock(&self) -> Result<Lock> {
        Lock::acquire(&self.dir.join("lock"), Lock::patience())?
            .context("the copy of the git history is busy")
    }

    /// No pack is removed while this is held.
    pub fn share(&self) -> Result<Lock> {
        Lock::share(&self.dir.join("users.lock"), Lock::patience())?
            .context("the copy of the git history is busy")
    }

    pub fn exclude_users(&self) -> Result<Option<Lock>> {
        Lock::acquire(
            &self.dir.join("users.lock"),
            std::time::Instant::now() + std::time::Duration::from_secs(10),
        )
    }

    pub fn objects(&self) -> Result<Objects> {
        let lock = self.dir.is_dir().then(|| self.share()).transpose()?;
        Ok(Objects::open(&self.dir, self.hash)?.frozen().holding(lock))
    }

    /// Makes the next mirroring look at everything again. Its file is part of every repository's stamp.
    pub fn forget_mirrored(&self) -> Result<()> {
        Ok(
            platform::write_durably(&self.stamp_file(), text::now().to_string().as_bytes())
                .and_then(|()| platform::write_durably(&self.dir.join(MIRRORED), b"{}"))?,
        )
    }

    pub fn stamp_file(&self) -> PathBuf {
        self.dir.join("collected")
    }

    /// Copies every object that is new in the repository. Listing is far cheaper than walking history.
    pub fn mirror(&self, repository: &Repository) -> Result<()> {
        let before: Mirrored = lax_read_json(&self.dir.join(MIRRORED));
        let (mut after, mut wanted) = (Mirrored::default(), Vec::new());
        let held = std::cell::OnceCell::new();
        let lacks = |id: &Id| {
            let held = held.get_or_init(|| pack_indexes(&self.dir.join("objects/pack"), self.hash));
            !held.iter().any(|index| index.lookup(id).is_some())
        };
        // Loose objects first: a concurrent `git gc` packs them before it removes them.
        for source in object_folders(repository) {
            for folder in platform::lax_children(&source)
                .iter()
                .filter(|path| platform::file_name(path).len() == 2)
            {
                let stat = platform::lstat(folder).unwrap_or_default();
                let stamp = text::digest(format!("{folder:?} {stat:?}"));
                if !before.folders.contains(&stamp) {
                    let id = |file: PathBuf| {
                        Id::from_hex(
                            &[platform::file_name(folder), platform::file_name(&file)].concat(),
                        )
                        .ok()
                    };
                    wanted.extend(
                        platform::lax_children(folder)
                            .into_iter()
                            .filter_map(id)
                            .filter(lacks),
                    );
                }
                // One that changed just now could change again under the same stamp.
                after
                    .folders
                    .extend((stat.ctime / 1_000_000_000 < text::now() - 2).then_some(stamp));
            }
            for index in pack_indexes(&source.join("pack"), self.hash) {
                let name = format!("pack-{}", index.pack_checksum());
                if !before.packs.contains(&name) {
                    let new: Vec<Id> = (0..index.num_objects())
                        .map(|at| index.oid_at_index(at).into())
                        .filter(lacks)
                        .collect();
                    if new.len() > index.num_objects() as usize / 2 {
                        self.copy_pack(index.path(), &name)?;
                    } else {
                        wanted.extend(new);
                    }
                }
                after.packs.insert(name);
            }
        }
        if let Err(error) = copy_objects(&repository.common_dir, &self.dir, &wanted) {
            // A crash of git's leaves empty loose objects, which must not keep the others from being saved.
            let (objects, all) = (
                Objects::open(&repository.common_dir, self.hash)?,
                wanted.len(),
            );
            wanted.retain(|id| objects.is_sound(*id));
            if wanted.len() == all {
                return Err(error);
            }
            copy_objects(&repository.common_dir, &self.dir, &wanted)?;
        }
        // Without the record, the next mirroring only has more to look at.
        let _ = platform::write_disposable(&self.dir.join(MIRRORED), &serde_json::to_vec(&after)?);
        Ok(())
    }

    /// Never a hard link, which would share the original's fate if something wrote to it.
    fn copy_pack(&self, index: &Path, name: &str) -> Result<()> {
        let folder = self.dir.join("objects/pack");
        let scratch = platform::temp_dir(&folder)?;
        for extension in ["pack", "idx"] {
            let copy = scratch.path().join(extension);
            reflink_copy::reflink_or_copy(index.with_extension(extension), &copy)?;
            platform::set_permissions(&copy, 0o600)?;
            platform::flush(&platform::private_file().open(&copy)?)?;
            std::fs::rename(copy, folder.join(format!("{name}.{extension}")))?;
        }
        Ok(platform::sync_dir(&folder)?)
    }

    /// The size of the repository's packs, which is nearly all of a history large enough to matter.
    pub fn size_of(repository: &Repository) -> u64 {
        object_folders(repository)
            .iter()
            .map(|folder| platform::lax_tree_size(&folder.join("pack")))
            .sum()
    }
}

fn object_folders(repository: &Repository) -> Vec<PathBuf> {
    let own = repository.common_dir.join("objects");
    let borrowed =
        gix::odb::alternate::resolve(own.clone(), &repository.common_dir).unwrap_or_default();
    [vec![own], borrowed].concat()
}
