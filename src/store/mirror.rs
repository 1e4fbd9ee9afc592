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
use super::objects::unsound;
use super::pack_check::is_intact;
use super::pack_folder::{copy_objects, ids_in, packs_in, require_openable, usable_indexes};
use super::sound_copy::{copy_sound, copy_sound_part};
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
    /// The damaged packs whose sound part has been copied, in the same form.
    #[serde(default)]
    salvaged: BTreeSet<String>,
}

/// One pass over a repository's objects.
struct Mirroring<'a> {
    history: &'a HistoryCopy,
    before: Mirrored,
    after: Mirrored,
    held: OnceCell<Vec<index::File>>,
    /// The objects to copy one by one, from packs that are intact.
    wanted: Vec<Id>,
    loose: Vec<LooseObject>,
    damaged: Vec<PathBuf>,
}

struct LooseObject {
    id: Id,
    file: PathBuf,
}

impl HistoryCopy {
    /// Returns the repository's files that are damaged. Only what is sound in them is copied.
    pub fn mirror(&self, repository: &Repository) -> Result<Vec<PathBuf>> {
        let record = CacheFile::at(self.path(HistoryFile::Mirrored));
        let mut pass = Mirroring {
            history: self,
            before: record.load(),
            after: Mirrored::default(),
            held: OnceCell::new(),
            wanted: Vec::new(),
            loose: Vec::new(),
            damaged: Vec::new(),
        };
        for objects_folder in repository.object_folders()? {
            // Loose objects first: a concurrent `git gc` packs them before it removes them.
            pass.find_loose(&objects_folder)?;
            pass.find_packed(&objects_folder)?;
        }
        pass.want_sound_loose(repository)?;
        self.copy_wanted(repository, &pass)?;
        record.save(&pass.after);
        Ok(pass.damaged)
    }

    /// A time by which the last pass had begun, unless that was a long one. The objects were checked
    /// for special files before it.
    pub fn last_mirrored(&self) -> Option<i64> {
        let record = platform::lstat(&self.path(HistoryFile::Mirrored)).ok()?;
        Some(record.ctime - SETTLED_SECONDS * 1_000_000_000)
    }

    /// The size of the repository's packs, which is nearly all of a history large enough to matter.
    pub fn packed_size(repository: &Repository) -> Result<u64> {
        let size = |folder: &PathBuf| platform::tree_size(&folder.join("pack"));
        repository.object_folders()?.iter().map(size).sum()
    }

    fn copy_wanted(&self, repository: &Repository, pass: &Mirroring) -> Result<()> {
        let from = &repository.common_dir;
        if pass.damaged.is_empty() {
            return copy_objects(from, &self.dir, &pass.wanted).map(drop);
        }
        // Git might take one of them from a damaged file.
        copy_sound(from, &self.dir, self.hash, &pass.wanted).map(drop)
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
            let stamp = stamp_of(&folder, &stat);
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
                self.loose.push(LooseObject { id, file });
            }
        }
        Ok(())
    }

    fn want_sound_loose(&mut self, repository: &Repository) -> Result<()> {
        let ids: Vec<Id> = self.loose.iter().map(|object| object.id).collect();
        let damaged = unsound(&repository.common_dir, self.history.hash, &ids)?;
        for LooseObject { id, file } in std::mem::take(&mut self.loose) {
            if damaged.contains(&id) {
                self.damaged.push(file);
                // A file can be mended without its folder changing.
                self.after.folders.clear();
            } else {
                self.wanted.push(id);
            }
        }
        Ok(())
    }

    fn find_packed(&mut self, objects_folder: &Path) -> Result<()> {
        let packs = packs_in(&objects_folder.join("pack"))?;
        require_openable(&packs)?;
        for pack in packs {
            let stamp = pack_stamp(&pack)?;
            let was_salvaged = self.before.salvaged.contains(&stamp);
            if !was_salvaged && self.take_if_intact(&pack)? {
                continue;
            }
            if !was_salvaged {
                copy_sound_part(&pack, &self.history.dir, self.history.hash)?;
                self.held.take();
            }
            self.after.salvaged.insert(stamp);
            self.damaged.push(pack);
        }
        Ok(())
    }

    /// Returns false for a pack that is damaged, unless all its objects were copied before.
    fn take_if_intact(&mut self, pack: &Path) -> Result<bool> {
        let hash = self.history.hash;
        let Ok(index) = index::File::at(pack.with_extension("idx"), hash) else {
            return Ok(false);
        };
        let name = format!("pack-{}", index.pack_checksum());
        if !self.before.packs.contains(&name) {
            let new: Vec<Id> = ids_in(&index).filter(|id| self.lacks(*id)).collect();
            if !new.is_empty() && !is_intact(pack, hash)? {
                return Ok(false);
            }
            let is_mostly_new = new.len() > index.num_objects() as usize / 2;
            if is_mostly_new {
                self.history.copy_pack(index.path(), &name)?;
            } else {
                self.wanted.extend(new);
            }
        }
        self.after.packs.insert(name);
        Ok(true)
    }
}

fn pack_stamp(pack: &Path) -> Result<String> {
    let mut stamp = String::new();
    for file in [pack, &pack.with_extension("idx")] {
        let stat = platform::lstat(file).with_context(|| platform::cannot_read(file))?;
        stamp += &stamp_of(file, &stat);
    }
    Ok(stamp)
}

fn stamp_of(path: &Path, stat: &Stat) -> String {
    let Stat {
        mode,
        size,
        mtime,
        ctime,
        inode,
    } = stat;
    let path = text::quote_path(path);
    text::digest(format!(
        "\"{path}\" Stat {{ mode: {mode}, size: {size}, mtime: {mtime}, ctime: {ctime}, inode: {inode} }}"
    ))
}
