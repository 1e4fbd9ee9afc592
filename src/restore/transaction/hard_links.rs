//! Chooses the files that are written in place, because a rename would part them from their other names.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::platform;
use crate::restore::disk::under;
use crate::restore::report::Step;

/// Takes those steps out of `writes`. Names that are to get different contents have to be parted.
pub fn take_hard_links<'a>(root: &Path, writes: &mut Vec<&'a Step>) -> Vec<&'a Step> {
    let mut by_file = HashMap::<u64, Vec<&Step>>::new();
    for step in writes.iter() {
        if let Some(inode) = edited_through_links(root, step) {
            by_file.entry(inode).or_default().push(step);
        }
    }
    by_file.retain(|_, steps| steps.iter().all(|step| step.new == steps[0].new));
    let paths = HashSet::<_>::from_iter(by_file.values().flatten().map(|step| &step.path));
    Vec::from_iter(writes.extract_if(.., |step| paths.contains(&step.path)))
}

/// The file's inode, if the last thing that happened to it was a write. After `ln -f other file` it was not,
/// and writing in place would then destroy `other`.
fn edited_through_links(root: &Path, step: &Step) -> Option<u64> {
    let path = under(root, &step.path);
    let are_files = step.old?.kind.is_file() && step.new?.kind.is_file();
    if !are_files || !platform::may_lead_elsewhere(&path) {
        return None;
    }
    // Whatever keeps it from being read is reported when it is replaced.
    let stat = platform::lstat(&path).ok()?;
    (stat.is_file() && stat.ctime == stat.mtime).then_some(stat.inode)
}
