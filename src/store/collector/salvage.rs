//! Rewrites damaged packs with their sound objects alone, so that a good copy of the others can be added.

use std::path::Path;

use anyhow::{Context, Result};

use super::sweep;
use crate::git::Git;
use crate::store::handle::{SoleWriter, Store};
use crate::store::history::HistoryCopy;
use crate::store::id::{HASH, Id};
use crate::store::layout::GitFile;
use crate::store::objects::{Objects, unsound};
use crate::store::pack::write_pack;
use crate::store::pack_folder::{self, held_ids};
use crate::{platform, text};

pub fn salvage_store(store: &Store, _sole_writer: &SoleWriter) -> Result<()> {
    salvage(&store.dir, HASH)
}

pub fn salvage_history(history: &HistoryCopy) -> Result<()> {
    history.create()?;
    let _alone = history
        .exclude_users()?
        .context("the git history is in use. Try again in a moment")?;
    salvage(&history.dir, history.hash)?;
    history.forget_mirrored()
}

fn salvage(git_dir: &Path, hash: gix::hash::Kind) -> Result<()> {
    let mut old = platform::children(&GitFile::Packs.within(git_dir))?;
    old.retain(|path| pack_folder::is_pack(path));
    // A pack that merely cannot be opened is not damaged, and must not be treated as lost.
    pack_folder::require_openable(&old)?;
    for pack in &old {
        rebuild_index(git_dir, pack)?;
    }
    let mut ids = held_ids(git_dir, hash)?;
    let bad = unsound(git_dir, hash, &ids)?;
    ids.retain(|id| !bad.contains(id));
    add_pack_of(git_dir, hash, &ids)?;
    sweep::remove_packs(&old);
    Ok(())
}

/// A whole pack gives its index back, whatever happened to that. A damaged one keeps the index it has.
fn rebuild_index(git_dir: &Path, pack: &Path) -> Result<()> {
    let index = pack.with_file_name(format!("{}index.idx", platform::TEMP_PREFIX));
    let indexed = Git::at(git_dir)
        .config("pack.writeReverseIndex=false")
        .args(["index-pack", "-o"])
        .arg(&index)
        .arg(pack)
        .read();
    if indexed.is_ok() {
        std::fs::rename(&index, pack.with_extension("idx"))?;
    }
    Ok(())
}

/// We write the pack ourselves, since git would stop at the first damaged entry that it passes.
fn add_pack_of(git_dir: &Path, hash: gix::hash::Kind, ids: &[Id]) -> Result<()> {
    let scratch = platform::temp_dir(git_dir)?;
    let fresh = scratch.path().join("fresh.pack");
    let mut file = std::io::BufWriter::new(platform::private_file().open(&fresh)?);
    write_pack(&Objects::open(git_dir, hash)?, hash, ids, &mut file)?;
    platform::flush(&file.into_inner()?)?;
    Git::at(git_dir)
        .config("core.fsync=pack-metadata")
        .arg("index-pack")
        .arg(&fresh)
        .read()?;
    let folder = GitFile::Packs.within(git_dir);
    let name = text::digest(fastrand::u64(..).to_le_bytes());
    for extension in ["pack", "idx"] {
        let place = folder.join(format!("pack-{name}.{extension}"));
        std::fs::rename(fresh.with_extension(extension), place)?;
    }
    Ok(platform::sync_dir(&folder)?)
}
