//! Joins small packs into one with deltas. No object is dropped.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::sweep;
use crate::platform;
use crate::store::handle::Store;
use crate::store::history::HistoryCopy;
use crate::store::pack::is_settled;
use crate::store::pack_folder::{self, count_heavy_packs, pack_files, repack};
use crate::store::space;

/// So few packs cost nothing to search.
const FEW_PACKS: usize = 8;

pub fn merge_store_packs(store: &Store) -> Result<()> {
    sweep::remove_packs(&merge(&store.dir)?);
    Ok(())
}

pub fn merge_history_packs(history: &HistoryCopy) -> Result<()> {
    let redundant = merge(&history.dir)?;
    if redundant.is_empty() {
        return Ok(());
    }
    if let Some(_alone) = history.exclude_users()? {
        sweep::remove_packs(&redundant);
    }
    Ok(())
}

/// Returns the packs whose objects are now all in a new one.
fn merge(git_dir: &Path) -> Result<Vec<PathBuf>> {
    let mut packs = pack_files(git_dir)?;
    let settled = Vec::from_iter(packs.extract_if(.., |pack| is_settled(pack)));
    if packs.len() <= FEW_PACKS && count_heavy_packs(&packs)? < 2 {
        return Ok(Vec::new());
    }
    pack_folder::require_openable(&packs)?;
    let mut by_size = Vec::new();
    for pack in packs {
        by_size.push((platform::tree_size(&pack)?, pack));
    }
    by_size.sort();
    let (sizes, mut small): (Vec<u64>, Vec<PathBuf>) = by_size.into_iter().unzip();
    let count = count_to_merge(&sizes);
    let large = small.split_off(count);
    if small.is_empty() || !space::has_room_for(git_dir, sizes[..count].iter().sum()) {
        return Ok(Vec::new());
    }

    let name = |pack| platform::file_name(pack).as_bstr();
    let included = small.iter().map(|pack| format!("{}\n", name(pack)));
    let excluded = large
        .iter()
        .chain(&settled)
        .map(|pack| format!("^{}\n", name(pack)));
    let input = included.chain(excluded).collect();
    let merged = repack(git_dir, &["--stdin-packs".into()], input)?;
    small.retain(|pack| !merged.contains(pack));
    Ok(small)
}

/// How many of the smallest packs to join, so that each other one is at least twice the size of all
/// that are smaller. That keeps the packs few without rewriting the large ones every time.
fn count_to_merge(ascending_sizes: &[u64]) -> usize {
    let mut smaller = 0;
    let mut count = 0;
    for (at, size) in ascending_sizes.iter().enumerate() {
        if *size < 2 * smaller {
            count = at + 1;
        }
        smaller += size;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packs_of_like_size_are_joined() {
        assert_eq!(count_to_merge(&[]), 0);
        assert_eq!(count_to_merge(&[3, 6, 18, 54]), 0);
        assert_eq!(count_to_merge(&[3, 5, 16, 48]), 2);
        assert_eq!(count_to_merge(&[3, 6, 17, 52]), 3);
        assert_eq!(count_to_merge(&[9, 9, 9, 9]), 4);
    }
}
