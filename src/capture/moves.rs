//! Finds what a walk has missed because it was moved meanwhile, from a place that the walk had not reached
//! to one that it had passed. What was only made or deleted meanwhile does not count, or a build at work
//! would keep a scan going for ever.

use std::collections::HashSet;

use anyhow::Result;
use bstr::BString;

use super::cache::FolderRecord;
use super::context::ScanContext;
use super::listing::sorted_names;
use super::rebuildable::MAX_DEPTH;
use super::walked::WalkedTree;
use crate::platform::{self, Folder, Stat};
use crate::store::join;

/// How often the busy folders are searched while they go on changing. What is moved back and forth can
/// slip past one search just as it slipped past the walk.
const SEARCHES: usize = 10;

/// The path of something that the walk may have missed.
pub fn find_missed(context: &ScanContext, walked: &WalkedTree) -> Result<Option<BString>> {
    // A focused scan does not look everywhere, so it cannot tell.
    if !walked.is_disturbed || context.focus.is_some() {
        return Ok(None);
    }
    let mut search = MoveSearch {
        context,
        walked,
        inodes: HashSet::new(),
        busy: Vec::new(),
    };
    search.survey(b"".into())?;
    for _ in 0..SEARCHES {
        let missed = search.busy.iter().find_map(|(path, record)| {
            search
                .arrival(path, record)
                .or_else(|| search.departure(path, record))
        });
        if missed.is_some() || !search.is_still_changing() {
            return Ok(missed);
        }
    }
    Ok(None)
}

struct MoveSearch<'a, 's> {
    context: &'s ScanContext<'s>,
    walked: &'s WalkedTree<'a>,
    /// Of all that the walk saw. What is there under another name has not been missed.
    inodes: HashSet<u64>,
    /// The folders whose names have changed since about when the scan began.
    busy: Vec<(BString, FolderRecord<'a>)>,
}

impl MoveSearch<'_, '_> {
    fn survey(&mut self, path: BString) -> Result<()> {
        let record = self.walked.folder(&path)?;
        self.inodes.insert(record.stat.inode);
        for entry in &record.entries {
            if entry.entered {
                self.survey(join(&path, &entry.name))?;
            } else {
                self.inodes.insert(entry.stat.inode);
            }
        }
        // If this folder has been moved too, the one above it is busy.
        let now = platform::lstat(&self.context.policy.on_disk(&path));
        if now.is_ok_and(|now| self.context.clock.is_racy(&now)) {
            self.busy.push((path, record.into_owned()));
        }
        Ok(())
    }

    /// Something in the folder that is older than the scan, and that the walk saw nowhere.
    fn arrival(&self, path: &[u8], record: &FolderRecord) -> Option<BString> {
        let folder = Folder::open(&self.context.policy.on_disk(path)).ok()?;
        let mut names = sorted_names(&folder).ok()?.into_iter();
        let name = names
            .find(|name| record.entry(name).is_none() && self.holds_unseen(&folder, name, 0))?;
        Some(join(path, &name))
    }

    /// What cannot be read has most likely gone again, and the next search finds it where it went.
    fn holds_unseen(&self, folder: &Folder, name: &[u8], depth: usize) -> bool {
        let Ok(stat) = folder.stat(name) else {
            return false;
        };
        if self.inodes.contains(&stat.inode) {
            return false;
        }
        if self.is_old(&stat) || !stat.is_dir() || depth == MAX_DEPTH {
            return self.is_old(&stat);
        }
        let Ok(inner) = folder.child(name) else {
            return false;
        };
        let holds = |name: &Vec<u8>| self.holds_unseen(&inner, name, depth + 1);
        inner.names().is_ok_and(|names| names.iter().any(holds))
    }

    fn is_still_changing(&self) -> bool {
        self.busy.iter().any(|(path, _)| {
            let now = platform::lstat(&self.context.policy.on_disk(path));
            now.is_ok_and(|now| self.context.clock.is_during_scan(&now))
        })
    }

    /// A rename leaves the modification time as it was.
    fn is_old(&self, stat: &Stat) -> bool {
        stat.mtime < self.context.clock.start
    }

    /// A folder that the last scan had in this one, and that the walk saw nowhere. It may have moved on
    /// again, so that it is not found where it arrived.
    fn departure(&self, path: &[u8], record: &FolderRecord) -> Option<BString> {
        let now = platform::lstat(&self.context.policy.on_disk(path)).ok()?;
        if !self.context.clock.is_concurrent(&now) {
            return None;
        }
        let cache = self.walked.cache;
        let is_unseen = |inner: &BString| {
            let earlier = cache.folder(inner);
            earlier.is_some_and(|earlier| !self.inodes.contains(&earlier.stat.inode))
        };
        let earlier = cache.folder(path)?;
        let folders = earlier.entries.iter().filter(|entry| entry.entered);
        folders
            .filter(|entry| record.entry(&entry.name).is_none())
            .map(|entry| join(path, &entry.name))
            .find(is_unseen)
    }
}
