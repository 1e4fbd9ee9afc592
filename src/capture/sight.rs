//! Decides how much of the tree a scan looks at. On any doubt that is all of it.

use bstr::BString;

use super::baseline::ScanBaseline;
use super::cache::{EntryRecord, ScanCache, WatchToken};
use super::focus::{Focus, FocusExtent};
use super::judge::original_of_spare_copy;
use super::request::{Coverage, Sight};
use super::walked::WalkedTree;
use super::watcher::{self, WatchReport};
use crate::config::Settings;
use crate::platform;
use crate::store::{Store, prefixes};

/// Looking at so few takes no longer than asking the worker to.
const FEW_FILES: u64 = 250;

pub struct ScanPlan {
    /// `None` for the whole tree.
    pub focus: Option<Focus>,
    pub coverage: Coverage,
    /// What the cache is to say once it has taken in the scan.
    pub token: WatchToken,
}

impl ScanPlan {
    pub fn make(
        sight: Sight,
        store: &Store,
        settings: &Settings,
        baseline: &ScanBaseline,
        cache: &ScanCache,
    ) -> Self {
        let whole = Self {
            focus: None,
            coverage: Coverage::Scanned,
            token: cache.token(),
        };
        match sight {
            Sight::Whole => whole,
            Sight::Changed(folders) => Self {
                focus: Some(focus_on(folders, FocusExtent::Entries)),
                ..whole
            },
            Sight::Targets(paths) if are_enough(paths, baseline, cache) => Self {
                focus: Some(focus_on(paths, FocusExtent::Tree)),
                coverage: Coverage::TargetsOnly,
                ..whole
            },
            Sight::Targets(_) | Sight::Watched => {
                let is_wanted = watcher::is_wanted_for(store, settings, cache);
                match is_wanted
                    .then(|| watcher::ask(store, cache.token()))
                    .flatten()
                {
                    Some(report) => Self::from_report(&report, store, cache),
                    None => whole,
                }
            }
        }
    }

    fn from_report(report: &WatchReport, store: &Store, cache: &ScanCache) -> Self {
        let is_empty = report.altered.is_empty() && report.replaced.is_empty();
        let focus = focus_of_report(report, store);
        Self {
            focus: (focus.extent != FocusExtent::Tree).then_some(focus),
            coverage: Coverage::Watched,
            // That spares the cache a write.
            token: if is_empty {
                cache.token()
            } else {
                report.token
            },
        }
    }

    /// The plan for a second try.
    pub fn widened(self) -> Self {
        let coverage = match self.coverage {
            Coverage::TargetsOnly => Coverage::Scanned,
            other => other,
        };
        Self {
            focus: None,
            coverage,
            ..self
        }
    }

    /// Whether a walk of a part of the tree may have missed something.
    pub fn is_in_doubt(&self, store: &Store, walked: &WalkedTree) -> bool {
        if self.focus.is_none() {
            return false;
        }
        let has_moves = || watcher::ask(store, self.token).is_none_or(|report| report.has_moves);
        let may_lack_moved = self.coverage == Coverage::Watched && walked.is_disturbed;
        has_new_hard_link(walked) || (may_lack_moved && has_moves())
    }
}

/// Whether a scan of these targets alone will do. One that is named like `.env.bak` is private if its original
/// is, which a scan has to have seen by then.
fn are_enough(targets: &[BString], baseline: &ScanBaseline, cache: &ScanCache) -> bool {
    let mut paths = targets.iter().flat_map(|target| prefixes(target));
    let described = baseline.described_by(cache);
    described.is_some_and(|(latest, _)| latest.files > FEW_FILES)
        && !paths.any(|path| original_of_spare_copy(path).is_some())
}

fn focus_on(paths: &[BString], extent: FocusExtent) -> Focus {
    let mut focus = Focus::default();
    for path in paths {
        focus.add(path, extent);
    }
    focus
}

/// What is mounted in the project can be written to from elsewhere, so it is always looked at.
pub fn focus_of_report(report: &WatchReport, store: &Store) -> Focus {
    let mut focus = focus_on(&report.altered, FocusExtent::Entries);
    let mounts = platform::mounts_within(&store.project.root);
    let mounts = Vec::from_iter(mounts.filter_map(|mount| store.project.relative(&mount.place)));
    for path in report.replaced.iter().chain(&mounts) {
        focus.add(path, FocusExtent::Tree);
    }
    focus
}

/// No event tells the folder of the file's first name that it has got another.
fn has_new_hard_link(walked: &WalkedTree) -> bool {
    walked.changed.iter().any(|(path, folder)| {
        let entries = folder.entries.iter();
        let mut linked = entries
            .filter(|entry| entry.stat.has_other_names())
            .peekable();
        if linked.peek().is_none() {
            return false;
        }
        let old = walked.cache.folder(path).unwrap_or_default();
        let was_linked = |entry: &EntryRecord| {
            old.entry(&entry.name)
                .is_some_and(|old| old.stat.has_other_names() && old.stat.inode == entry.stat.inode)
        };
        !linked.all(was_linked)
    })
}
