//! Copies a repository's new objects into its history copy. Listing them is far cheaper than walking history.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::odb::pack::index;
use serde::{Deserialize, Serialize};

use super::history::HistoryCopy;
use super::id::Id;
use super::json::CacheFile;
use super::layout::{GitFile, HistoryFile};
use super::objects::Objects;
use super::pack_folder::{copy_objects, ids_in, pack_indexes, usable_indexes};
use crate::git::Repository;
use crate::platform::{self, Stat};
use crate::text;

/// A folder that changed within this many seconds could change again without its stat changing.
const SETTLED_SECONDS: i64 = 2;

/// What has been copied already. An entry that is lost or no longer matches costs only a second look.
#[derive(Default, Serialize, Deserialize)]
struct Mirrored {
    packs: BTreeSet<String>,
    /// Each folder of loose objects, as a digest of its path and stat.
    folders: BTreeSet<String>,
}

/// One pass over a repository's objects.
struct Mirroring<'a> {
    history: &'a HistoryCopy,
    before: Mirrored,
    after: Mirrored,
    held: OnceCell<Vec<index::File>>,
    /// The objects to copy one by one.
    wanted: Vec<Id>,
}

impl HistoryCopy {
    pub fn mirror(&self, repository: &Repository) -> Result<()> {
        let record = CacheFile::at(self.path(HistoryFile::Mirrored));
        let mut pass = Mirroring {
            history: self,
            before: record.load(),
            after: Mirrored::default(),
            held: OnceCell::new(),
            wanted: Vec::new(),
        };
        for objects_folder in object_folders(repository)? {
            // Loose objects first: a concurrent `git gc` packs them before it removes them.
            pass.find_loose(&objects_folder)?;
            pass.find_packed(&objects_folder)?;
        }
        self.copy_wanted(repository, pass.wanted)?;
        record.save(&pass.after);
        Ok(())
    }

    /// The size of the repository's packs, which is nearly all of a history large enough to matter.
    pub fn packed_size(repository: &Repository) -> Result<u64> {
        let size = |folder: &PathBuf| platform::tree_size(&folder.join("pack"));
        object_folders(repository)?.iter().map(size).sum()
    }

    fn copy_wanted(&self, repository: &Repository, mut wanted: Vec<Id>) -> Result<()> {
        let Err(error) = copy_objects(&repository.common_dir, &self.dir, &wanted) else {
            return Ok(());
        };
        // A crash of git's leaves empty loose objects, which must not keep the others from being saved.
        let objects = Objects::open(&repository.common_dir, self.hash)?;
        let count = wanted.len();
        wanted.retain(|id| objects.is_sound(*id));
        if wanted.len() == count {
            return Err(error);
        }
        copy_objects(&repository.common_dir, &self.dir, &wanted)?;
        Ok(())
    }

    /// Never a hard link, which would share the original's fate if something wrote to it.
    fn copy_pack(&self, index: &Path, name: &str) -> Result<()> {
        let folder = GitFile::Packs.within(&self.dir);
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
}

impl Mirroring<'_> {
    fn lacks(&self, id: Id) -> bool {
        let held = self.held.get_or_init(|| {
            usable_indexes(&GitFile::Packs.within(&self.history.dir), self.history.hash)
        });
        !held.iter().any(|index| index.lookup(id).is_some())
    }

    fn find_loose(&mut self, objects_folder: &Path) -> Result<()> {
        for folder in platform::children(objects_folder)? {
            let is_fan_out = platform::file_name(&folder).len() == 2;
            if !is_fan_out {
                continue;
            }
            let Some(stat) = platform::stat_if_present(&folder)?.filter(Stat::is_dir) else {
                continue;
            };
            let stamp = folder_stamp(&folder, &stat);
            if !self.before.folders.contains(&stamp) {
                self.want_loose_in(&folder)?;
            }
            if stat.ctime / 1_000_000_000 < text::now() - SETTLED_SECONDS {
                self.after.folders.insert(stamp);
            }
        }
        Ok(())
    }

    fn want_loose_in(&mut self, folder: &Path) -> Result<()> {
        for file in platform::children(folder)? {
            let hex = [platform::file_name(folder), platform::file_name(&file)].concat();
            // Any other name is one of git's temporary files.
            if let Ok(id) = Id::from_hex(&hex)
                && self.lacks(id)
            {
                // Later, an object that cannot be opened would be taken for a damaged one and left out.
                platform::require_openable(&file)?;
                self.wanted.push(id);
            }
        }
        Ok(())
    }

    fn find_packed(&mut self, objects_folder: &Path) -> Result<()> {
        for index in pack_indexes(&objects_folder.join("pack"), self.history.hash)? {
            let name = format!("pack-{}", index.pack_checksum());
            if !self.before.packs.contains(&name) {
                let new: Vec<Id> = ids_in(&index).filter(|id| self.lacks(*id)).collect();
                let is_mostly_new = new.len() > index.num_objects() as usize / 2;
                if is_mostly_new {
                    self.history.copy_pack(index.path(), &name)?;
                } else {
                    self.wanted.extend(new);
                }
            }
            self.after.packs.insert(name);
        }
        Ok(())
    }
}

fn folder_stamp(folder: &Path, stat: &Stat) -> String {
    let Stat {
        mode,
        size,
        mtime,
        ctime,
        inode,
    } = stat;
    let path = text::quote_path(folder);
    text::digest(format!(
        "\"{path}\" Stat {{ mode: {mode}, size: {size}, mtime: {mtime}, ctime: {ctime}, inode: {inode} }}"
    ))
}

/// The repository's own `objects`, and those that it borrows from.
fn object_folders(repository: &Repository) -> Result<Vec<PathBuf>> {
    let own = GitFile::Objects.within(&repository.common_dir);
    let borrowed = gix::odb::alternate::resolve(own.clone(), &repository.common_dir)
        .with_context(|| platform::cannot_read(&own.join("info/alternates")))?;
    Ok([vec![own], borrowed].concat())
}
