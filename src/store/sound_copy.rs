//! Copies objects out of a repository that may be damaged. Nothing arrives that does not hash to its id.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::closure::Closure;
use super::history::HistoryCopy;
use super::id::Id;
use super::layout::GitFile;
use super::objects::{Objects, unsound};
use super::pack::{pack_header, write_pack};
use super::pack_folder::held_ids;
use super::space;
use crate::git::Git;
use crate::{platform, text};

/// A pack on its way into a repository. It waits in an empty one, because git would compare its objects
/// with their damaged copies.
struct IncomingPack<'a> {
    _scratch: tempfile::TempDir,
    repository: HistoryCopy,
    pack: PathBuf,
    destination: &'a Path,
}

impl<'a> IncomingPack<'a> {
    fn new(destination: &'a Path, hash: gix::hash::Kind) -> Result<Self> {
        let scratch = platform::temp_dir(destination)?;
        let repository = HistoryCopy::within(scratch.path(), "0", hash);
        repository.create()?;
        Ok(Self {
            _scratch: scratch,
            pack: GitFile::Packs.within(&repository.dir).join("pack-0.pack"),
            repository,
            destination,
        })
    }

    fn indexing(&self) -> Git<'static> {
        Git::at(&self.repository.dir)
            .config("pack.writeReverseIndex=false")
            .arg("index-pack")
            .arg(&self.pack)
    }

    fn copy_in(&self, pack: &Path, extension: &str) -> Result<()> {
        let copy = self.pack.with_extension(extension);
        reflink_copy::reflink_or_copy(pack.with_extension(extension), &copy)?;
        Ok(platform::set_permissions(&copy, 0o600)?)
    }

    fn deliver(self) -> Result<()> {
        let folder = GitFile::Packs.within(self.destination);
        let name = text::digest(fastrand::u64(..).to_le_bytes());
        for extension in ["pack", "idx"] {
            let file = self.pack.with_extension(extension);
            platform::set_permissions(&file, 0o600)?;
            platform::flush(&platform::private_file().open(&file)?)?;
            std::fs::rename(file, folder.join(format!("pack-{name}.{extension}")))?;
        }
        Ok(platform::sync_dir(&folder)?)
    }
}

/// Adds those of `ids` that are sound in `from` to `to`, and returns the others. We write the pack
/// ourselves, since git would stop at the first damage that it passes.
pub(super) fn copy_sound(
    from: &Path,
    to: &Path,
    hash: gix::hash::Kind,
    ids: &[Id],
) -> Result<HashSet<Id>> {
    let damaged = unsound(from, hash, ids)?;
    let mut sound = ids.to_vec();
    sound.retain(|id| !damaged.contains(id));
    if !sound.is_empty() {
        let incoming = IncomingPack::new(to, hash)?;
        let mut file = std::io::BufWriter::new(platform::private_file().open(&incoming.pack)?);
        write_pack(&Objects::open(from, hash)?, hash, &sound, &mut file)?;
        drop(file.into_inner()?);
        incoming.indexing().read()?;
        incoming.deliver()?;
    }
    Ok(damaged)
}

/// Adds all that is sound in one pack to the repository `to`. The pack is only read.
pub(super) fn copy_sound_part(pack: &Path, to: &Path, hash: gix::hash::Kind) -> Result<()> {
    let incoming = IncomingPack::new(to, hash)?;
    incoming.copy_in(pack, "pack")?;
    // A whole pack gives its index back, whatever happened to that.
    let indexed = incoming.indexing().run()?;
    if indexed.success {
        return incoming.deliver();
    }
    // Git also fails for lack of space, and the pack is then the only place that knows its objects.
    space::require_room(to)?;
    if !platform::exists(&pack.with_extension("idx"))? {
        return Ok(());
    }
    incoming.copy_in(pack, "idx")?;
    let from = &incoming.repository.dir;
    let ids = held_ids(from, hash)?;
    // Readers give up on a pack whose first bytes are wrong.
    let header = pack_header(ids.len())?;
    let mut file = platform::private_file().open(&incoming.pack)?;
    file.write_all(&header)?;
    // They also take its last bytes for the checksum, even if it was cut short.
    file.set_len(file.metadata()?.len() + hash.len_in_bytes() as u64)?;
    drop(file);
    copy_sound(from, to, hash, &ids).map(drop)
}

/// What to take from another repository.
pub struct WantedObjects<'a> {
    pub roots: Vec<Id>,
    /// The commits whose parents are not wanted.
    pub shallow: &'a HashSet<Id>,
    pub hash: gix::hash::Kind,
}

impl WantedObjects<'_> {
    /// Copies what the roots lead to, as far as `to` lacks it and it is sound in `from`. Returns
    /// whether there was any.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<bool> {
        let source = Objects::open(from, self.hash)?.frozen().wary();
        let held = Objects::open(to, self.hash)?.frozen();
        let is_held = |id| held.has(id);
        let mut closure = Closure::new(&source);
        closure.is_known = &is_held;
        closure.rewalks_commits = true;
        closure.add(self.roots.iter().copied(), self.shallow)?;
        let damaged = copy_sound(from, to, self.hash, &closure.found)?;
        Ok(damaged.len() < closure.found.len())
    }
}

impl HistoryCopy {
    /// Takes what `roots` lack from the repository `from`, and returns how many objects are still missing.
    /// The caller holds the copy's lock.
    pub fn fill_holes(&self, from: &Path, roots: &[Id], shallow: &HashSet<Id>) -> Result<usize> {
        loop {
            let wanted = WantedObjects {
                roots: self.missing(roots.to_vec(), shallow)?,
                shallow,
                hash: self.hash,
            };
            if !wanted.copy(from, &self.dir)? {
                return Ok(wanted.roots.len());
            }
        }
    }
}
