//! The packs in a repository's `objects/pack`: listing them, and having git write new ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use gix::odb::pack::index;

use super::id::Id;
use super::layout::GitFile;
use super::pack::{is_bulk, is_settled};
use crate::git::Git;
use crate::platform;
use crate::text::MB;

/// The repository's complete packs, by the path of their `.pack` file.
pub fn pack_files(git_dir: &Path) -> Result<Vec<PathBuf>> {
    packs_in(&GitFile::Packs.within(git_dir))
}

pub(super) fn packs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = platform::children(folder)?;
    let has_index = |pack: &Path| files.binary_search(&pack.with_extension("idx")).is_ok();
    let complete = files.iter().filter(|file| is_pack(file) && has_index(file));
    Ok(complete.cloned().collect())
}

pub(super) fn is_pack(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "pack")
}

/// How many packs are mostly large files. Those may be versions of each other, stored whole.
pub fn count_heavy_packs(packs: &[PathBuf]) -> Result<usize> {
    const LEAST_BYTES: u64 = 4 * MB;
    /// An index takes some 30 bytes for each object, so this is about 64 KB an object.
    const LEAST_RATIO: u64 = 2000;
    let mut count = 0;
    for pack in packs.iter().filter(|pack| !is_settled(pack)) {
        let size = platform::tree_size(pack)?;
        let is_heavy = size >= LEAST_BYTES
            && size >= LEAST_RATIO * platform::tree_size(&pack.with_extension("idx"))?;
        count += usize::from(is_heavy);
    }
    Ok(count)
}

/// Fails if a pack or its index is there and cannot be opened. Git and gix pass over such a pack,
/// so that its objects would look as if they had never existed.
pub(super) fn require_openable(packs: &[PathBuf]) -> Result<()> {
    for pack in packs {
        platform::require_openable(pack)?;
        platform::require_openable(&pack.with_extension("idx"))?;
    }
    Ok(())
}

/// The same for all of a repository's packs.
pub fn require_readable_packs(git_dir: &Path) -> Result<()> {
    require_openable(&pack_files(git_dir)?)
}

/// The indexes in a `pack` folder. One that cannot be opened is an error; a garbled one is left out,
/// as git leaves it out.
fn pack_indexes(folder: &Path, hash: gix::hash::Kind) -> Result<Vec<index::File>> {
    let packs = packs_in(folder)?;
    require_openable(&packs)?;
    Ok(open_indexes(&packs, hash))
}

/// The indexes that can be read, for a caller to whom a missing one only means more work.
pub(super) fn usable_indexes(folder: &Path, hash: gix::hash::Kind) -> Vec<index::File> {
    open_indexes(&packs_in(folder).unwrap_or_default(), hash)
}

fn open_indexes(packs: &[PathBuf], hash: gix::hash::Kind) -> Vec<index::File> {
    let open = |pack: &PathBuf| index::File::at(pack.with_extension("idx"), hash).ok();
    // Opening a FIFO would hang.
    let is_regular = |pack: &&PathBuf| pack.is_file() && pack.with_extension("idx").is_file();
    packs.iter().filter(is_regular).filter_map(open).collect()
}

pub(super) fn ids_in(index: &index::File) -> impl Iterator<Item = Id> {
    (0..index.num_objects()).map(|at| index.oid_at_index(at).to_owned())
}

/// Every id that the repository's indexes list, once.
pub fn held_ids(git_dir: &Path, hash: gix::hash::Kind) -> Result<Vec<Id>> {
    let indexes = pack_indexes(&GitFile::Packs.within(git_dir), hash)?;
    let distinct: BTreeSet<Id> = indexes.iter().flat_map(ids_in).collect();
    Ok(distinct.into_iter().collect())
}

/// Those outside the settled packs of bulk data, which hold no commit. Asking what each of their objects
/// is would page all of them in.
pub(super) fn possible_commits(git_dir: &Path, hash: gix::hash::Kind) -> Result<Vec<Id>> {
    let mut indexes = pack_indexes(&GitFile::Packs.within(git_dir), hash)?;
    indexes.retain(|index| !is_bulk(index.path()));
    let distinct: BTreeSet<Id> = indexes.iter().flat_map(ids_in).collect();
    Ok(distinct.into_iter().collect())
}

/// The ids that share a pack with `id`.
pub fn packed_with(git_dir: &Path, hash: gix::hash::Kind, id: Id) -> Result<BTreeSet<Id>> {
    let mut indexes = pack_indexes(&GitFile::Packs.within(git_dir), hash)?;
    indexes.retain(|index| ids_in(index).any(|own| own == id));
    Ok(indexes.iter().flat_map(ids_in).collect())
}

/// How many entries the repository's packs have. An object that is in two counts twice.
pub(super) fn count_objects(git_dir: &Path, hash: gix::hash::Kind) -> Result<usize> {
    let indexes = pack_indexes(&GitFile::Packs.within(git_dir), hash)?;
    Ok(indexes
        .iter()
        .map(|index| index.num_objects() as usize)
        .sum())
}

/// Adds objects of the repository `from` to `to` as one pack, and returns the pack's path without its
/// extension. `from` is only read. Data that is compressed already is copied as it is.
pub fn copy_objects(from: &Path, to: &Path, ids: &[Id]) -> Result<Option<PathBuf>> {
    if ids.is_empty() {
        return Ok(None);
    }
    let git = Git::at(to).borrowing(from).config("pack.compression=1");
    let list = ids.iter().map(|id| format!("{id}\n")).collect();
    let packs = run_pack_objects(git, to, &["--window=1".into()], list)?;
    let pack = packs.first().context("git wrote no pack")?;
    Ok(Some(pack.with_extension("")))
}

/// Has git pack objects that the repository already holds, with deltas. Returns the new packs.
pub(super) fn repack(git_dir: &Path, options: &[String], input: String) -> Result<Vec<PathBuf>> {
    let git = Git::at(git_dir)
        .config("pack.useSparse=false")
        .with_large_deltas()
        // Otherwise git maps every pack whole, and keeps all of its deltas in memory.
        .config("core.packedGitWindowSize=8m")
        .config("core.packedGitLimit=32m")
        .config("pack.deltaCacheSize=16m");
    let mut options = options.to_vec();
    options.extend(["--non-empty".into(), "--window-memory=64m".into()]);
    run_pack_objects(git, git_dir, &options, input)
}

fn run_pack_objects(
    git: Git,
    git_dir: &Path,
    options: &[String],
    input: String,
) -> Result<Vec<PathBuf>> {
    let folder = GitFile::Packs.within(git_dir);
    let names = git
        .config("core.fsync=pack,pack-metadata")
        .config("pack.writeReverseIndex=false")
        .config("pack.packSizeLimit=0")
        .args(["pack-objects", "-q", "--delta-base-offset", "--threads=1"])
        .args(options)
        .arg(folder.join("pack"))
        .input(input)
        .read()?;
    platform::sync_dir(&folder)?;
    let path = |name: &[u8]| folder.join(format!("pack-{}.pack", name.as_bstr()));
    Ok(names.lines().map(path).collect())
}
