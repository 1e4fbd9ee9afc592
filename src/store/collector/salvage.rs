//! Replaces damaged packs with their sound objects alone, so that a good copy of the others can be added.

use std::path::Path;

use anyhow::{Context, Result};

use super::sweep;
use crate::platform;
use crate::store::handle::{SoleWriter, Store};
use crate::store::history::HistoryCopy;
use crate::store::id::HASH;
use crate::store::layout::GitFile;
use crate::store::objects::unsound;
use crate::store::pack_check::{PackMap, is_intact};
use crate::store::pack_folder::{self, held_ids};
use crate::store::sound_copy::copy_sound_part;

pub fn salvage_store(store: &Store, _sole_writer: &SoleWriter) -> Result<()> {
    salvage(&store.dir, HASH)
}

pub fn salvage_history(history: &HistoryCopy) -> Result<()> {
    history.lay_out()?;
    let _alone = history
        .exclude_users()?
        .context("the git history is in use. Try again in a moment")?;
    salvage(&history.dir, history.hash)?;
    history.forget_mirrored()
}

fn salvage(git_dir: &Path, hash: gix::hash::Kind) -> Result<()> {
    let mut packs = platform::children(&GitFile::Packs.within(git_dir))?;
    packs.retain(|path| pack_folder::is_pack(path));
    // A pack that merely cannot be opened is not damaged, and must not be treated as lost.
    pack_folder::require_openable(&packs)?;
    let bad = unsound(git_dir, hash, &held_ids(git_dir, hash)?)?;
    let holds_bad = |map: PackMap| map.rows.iter().any(|row| bad.contains(&row.id));
    for pack in packs {
        if !is_intact(&pack, hash)? || PackMap::read(&pack, hash)?.is_some_and(holds_bad) {
            copy_sound_part(&pack, git_dir, hash)?;
            sweep::remove_packs(&[pack]);
        }
    }
    Ok(())
}
