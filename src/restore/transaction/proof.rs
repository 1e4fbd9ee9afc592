//! Proves that the store has the files that a plan takes away. A scan trusts a file's stat, which a write
//! through a memory map need not change, and it never reads the store back.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bstr::BString;
use rayon::prelude::*;

use crate::platform;
use crate::restore::disk::{OnDisk, under};
use crate::restore::report::Step;
use crate::store::Store;
use crate::timeline::Item;

/// Each batch opens the store anew.
const BATCH: usize = 200;

/// A file or link, as the scan has it.
pub struct ScannedFile {
    path: BString,
    item: Item,
}

impl ScannedFile {
    /// `None` for a folder.
    pub fn new(path: &BString, item: Item) -> Option<Self> {
        let path = path.clone();
        (!item.is_dir()).then_some(Self { path, item })
    }

    /// Those that the steps replace, remove or count on.
    pub fn touched_by(steps: &[Step]) -> Vec<Self> {
        let touched = |step: &Step| Self::new(&step.path, step.old?);
        steps.iter().filter_map(touched).collect()
    }
}

/// One that cannot be read counts as changed, and the next scan reports it.
pub fn stale_among(root: &Path, files: &[ScannedFile]) -> Result<HashSet<BString>> {
    let is_stale =
        |file: &&ScannedFile| !matches!(OnDisk::has(&under(root, &file.path), file.item), Ok(true));
    let stale = files.par_iter().filter(is_stale);
    Ok(platform::threads()?.install(|| stale.map(|file| file.path.clone()).collect()))
}

pub fn unsound_among(store: &Store, files: &[ScannedFile]) -> Result<HashSet<BString>> {
    let check = |batch: &[ScannedFile]| {
        let objects = store.objects()?;
        let unsound = batch
            .iter()
            .filter(|file| !objects.is_file_sound(file.item.id));
        Ok(Vec::from_iter(unsound.map(|file| file.path.clone())))
    };
    let batches = files.par_chunks(BATCH).map(check);
    let unsound: Vec<_> = platform::threads()?.install(|| batches.collect::<Result<_>>())?;
    Ok(unsound.into_iter().flatten().collect())
}
