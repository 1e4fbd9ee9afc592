//! Audits the watcher: scans the whole tree, and looks for a change that a hook would not have been told of.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use bstr::BString;

use super::baseline::ScanBaseline;
use super::cache::{EntryRecord, WatchToken};
use super::context::ScanContext;
use super::focus::{Focus, is_restless};
use super::request::CaptureRequest;
use super::sight::{ScanPlan, focus_of_report};
use super::walk;
use super::walked::WalkedTree;
use super::watcher::WatchReport;
use crate::config::Settings;
use crate::platform;
use crate::store::{Store, Writer, join};

/// A long write changes a file at its start, and is reported at its end.
const LONGEST_WRITE: Duration = Duration::from_secs(1);

/// The path of such a change. It writes nothing, and holds up no hook.
pub fn find_missed_change(
    store: &Store,
    settings: &Settings,
    report_since: &dyn Fn(WatchToken) -> WatchReport,
) -> Result<Option<BString>> {
    let baseline = ScanBaseline::open(store)?;
    let cache = baseline.usable_cache(store);
    let request = CaptureRequest::new("audit");
    let plan = ScanPlan::make(request.sight, store, settings, &baseline, &cache);
    let writer = Writer::dry();
    let previous = baseline.latest_parts;
    let context = ScanContext::new(store, settings, &request, &plan, &cache, &writer, previous)?;
    let walked = platform::threads()?.install(|| walk::walk(&context))?;
    let mut unreported = changes_in(&walked);
    for wait in [Duration::ZERO, LONGEST_WRITE] {
        if !unreported.is_empty() {
            std::thread::sleep(wait);
            let focus = focus_of_report(&report_since(cache.token()), store);
            unreported = beyond(&focus, unreported);
            // A folder that is entered for the first time, as under new rules, was never to be watched.
            unreported.retain(|change| cache.folder(&change.folder).is_some());
        }
    }
    Ok(unreported.first().map(|change| change.path.clone()))
}

struct ChangedEntry {
    folder: BString,
    path: BString,
    /// Its inode, if it is a file with several names.
    linked: Option<u64>,
}

/// A hook that sees a new name of a file scans the whole tree, and so finds its other names.
fn beyond(focus: &Focus, changes: Vec<ChangedEntry>) -> Vec<ChangedEntry> {
    let (seen, mut unseen): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| {
        focus.covers_entries_of(&change.folder) || focus.covers_entries_of(&change.path)
    });
    let seen_links = HashSet::<u64>::from_iter(seen.iter().filter_map(|change| change.linked));
    unseen.retain(|change| {
        change
            .linked
            .is_none_or(|inode| !seen_links.contains(&inode))
    });
    unseen
}

/// Each entry that has come, gone or changed, but for those that every hook looks at.
fn changes_in(walked: &WalkedTree) -> Vec<ChangedEntry> {
    let mut changes = Vec::new();
    for (folder, new) in &walked.changed {
        let old = walked.cache.folder(folder).unwrap_or_default();
        let is_news = |now: &&EntryRecord| match old.entry(&now.name) {
            Some(before) => !is_restless(before) && differs(before, now),
            None => true,
        };
        let is_gone =
            |before: &&EntryRecord| !is_restless(before) && new.entry(&before.name).is_none();
        for entry in new
            .entries
            .iter()
            .filter(is_news)
            .chain(old.entries.iter().filter(is_gone))
        {
            changes.push(ChangedEntry {
                folder: folder.clone(),
                path: join(folder, &entry.name),
                linked: entry.stat.has_other_names().then_some(entry.stat.inode),
            });
        }
    }
    changes
}

/// Another verdict on a file that is as it was is none of the watcher's business.
fn differs(before: &EntryRecord, now: &EntryRecord) -> bool {
    let has_other_content = before.blob.is_some() && now.blob.is_some() && before.blob != now.blob;
    has_other_content || (now.stat.mode != 0 && before.stat.permissions() != now.stat.permissions())
}
