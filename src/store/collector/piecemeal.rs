//! Frees a store on a disk that has no room for a second copy of what stays. It goes pack by pack, the
//! cheapest first, and each makes room for the next. No writer may be at work.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::sweep;
use crate::platform;
use crate::store::id::{HASH, Id};
use crate::store::pack::cut_pack;
use crate::store::pack_check::PackMap;
use crate::store::pack_folder::{copy_objects, pack_files};
use crate::store::space;

/// What an entry adds to an index, at most.
const INDEX_ROW_BYTES: u64 = 40;
/// A pack is not cut for less than this, beside the room for its new index.
const LEAST_GAIN: u64 = 32 * 1024;
/// The type of an entry that names its base by id. That base may lie further on in the pack.
const DELTA_BY_ID: u8 = 7;

/// A pack that holds something unneeded.
struct WastefulPack {
    path: PathBuf,
    map: PackMap,
}

/// The entries from some position to the end of a pack.
#[derive(Default)]
struct PackTail {
    first: usize,
    needed: Vec<Id>,
    needed_bytes: u64,
    unneeded_bytes: u64,
}

/// Returns whether only needed objects are left.
pub(super) fn free(git_dir: &Path, needed: &HashSet<Id>) -> Result<bool> {
    sweep::remove_temporary_packs(git_dir)?;
    loop {
        let packs = wasteful_packs(git_dir, needed)?;
        if packs.is_empty() {
            return Ok(true);
        }
        let mut has_gained = false;
        for pack in &packs {
            has_gained |= pack.replace(git_dir, needed)?;
        }
        for pack in &packs {
            has_gained = has_gained || pack.shorten(git_dir, needed)?;
        }
        if !has_gained {
            return Ok(false);
        }
    }
}

/// Those with the least to keep come first. A damaged one is left for a repair.
fn wasteful_packs(git_dir: &Path, needed: &HashSet<Id>) -> Result<Vec<WastefulPack>> {
    let mut packs = Vec::new();
    for path in pack_files(git_dir)? {
        if let Some(map) = PackMap::read(&path, HASH)?
            && map.rows.iter().any(|row| !needed.contains(&row.id))
        {
            packs.push(WastefulPack { path, map });
        }
    }
    packs.sort_by_cached_key(|pack| pack.tail_within(u64::MAX, needed).needed_bytes);
    Ok(packs)
}

impl WastefulPack {
    /// The longest tail whose needed entries can be copied into `room` bytes.
    fn tail_within(&self, room: u64, needed: &HashSet<Id>) -> PackTail {
        let mut tail = PackTail {
            first: self.map.rows.len(),
            ..PackTail::default()
        };
        for (at, row) in self.map.rows.iter().enumerate().rev() {
            let length = self.map.length_of(at);
            if !needed.contains(&row.id) {
                tail.unneeded_bytes += length;
            } else if tail.needed_bytes + length + INDEX_ROW_BYTES <= room {
                tail.needed_bytes += length + INDEX_ROW_BYTES;
                tail.needed.push(row.id);
            } else {
                break;
            }
            tail.first = at;
        }
        tail
    }

    /// Returns whether there was room to do so, and the pack is gone.
    fn replace(&self, git_dir: &Path, needed: &HashSet<Id>) -> Result<bool> {
        let tail = self.tail_within(space::available(git_dir), needed);
        if tail.first > 0 || !copy_if_it_fits(git_dir, &tail.needed)? {
            return Ok(false);
        }
        Ok(sweep::remove_packs(std::slice::from_ref(&self.path)))
    }

    /// The last resort, for a pack that is too large to be replaced: what is needed from its end is
    /// copied, and the end is cut off. Returns whether that was possible.
    fn shorten(&self, git_dir: &Path, needed: &HashSet<Id>) -> Result<bool> {
        let tail = self.tail_within(space::available(git_dir) / 2, needed);
        let is_worth_it = tail.unneeded_bytes > LEAST_GAIN + tail.first as u64 * INDEX_ROW_BYTES;
        if tail.first == 0 || !is_worth_it || self.has_delta_by_id()? {
            return Ok(false);
        }
        if !copy_if_it_fits(git_dir, &tail.needed)? {
            return Ok(false);
        }
        let (kept, dropped) = self.map.rows.split_at(tail.first);
        cut_pack(&self.path, kept, dropped[0].offset)?;
        Ok(true)
    }

    fn has_delta_by_id(&self) -> Result<bool> {
        let file = File::open(&self.path)?;
        for row in &self.map.rows {
            let mut first_byte = [0];
            platform::read_at(&file, &mut first_byte, row.offset)?;
            if (first_byte[0] >> 4) & 7 == DELTA_BY_ID {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A delta whose base is left behind is stored whole, so a copy can be larger than was reckoned.
fn copy_if_it_fits(git_dir: &Path, ids: &[Id]) -> Result<bool> {
    let copied = space::unless_full(copy_objects(git_dir, git_dir, ids));
    sweep::remove_temporary_packs(git_dir)?;
    Ok(copied?.is_some())
}
