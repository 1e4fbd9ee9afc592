//! Audits the watcher: scans the whole tree, and looks for a change that a hook would not have been told of.

use std::time::Duration;

use anyhow::Result;
use bstr::BString;

use super::baseline::ScanBaseline;
use super::cache::{EntryRecord, WatchToken};
use super::context::ScanContext;
use super::focus::is_restless;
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
    let mut changes = changes_in(&platform::threads()?.install(|| walk::walk(&context))?);
    for wait in [Duration::ZERO, LONGEST_WRITE] {
        if !changes.is_empty() {
            std::thread::sleep(wait);
            let focus = focus_of_report(&report_since(cache.token()), store);
            changes.retain(|(folder, name)| {
                !focus.covers_entries_of(folder) && !focus.covers_entries_of(&join(folder, name))
            });
        }
    }
    Ok(changes.first().map(|(folder, name)| join(folder, name)))
}

/// The folder and the name of each entry that has come, gone or changed, but for those that every hook looks at.
fn changes_in(walked: &WalkedTree) -> Vec<(BString, BString)> {
    let mut changes = Vec::new();
    for (path, new) in &walked.changed {
        let Some(old) = walked.cache.folder(path) else {
            continue;
        };
        let has_changed = |before: &&EntryRecord| {
            !is_restless(before)
                && new
                    .entry(&before.name)
                    .is_none_or(|now| differs(before, now))
        };
        let came = new
            .entries
            .iter()
            .filter(|now| old.entry(&now.name).is_none());
        let all = old.entries.iter().filter(has_changed).chain(came);
        changes.extend(all.map(|entry| (path.clone(), entry.name[..].into())));
    }
    changes
}

/// Another verdict on a file that is as it was is none of the watcher's business.
fn differs(before: &EntryRecord, now: &EntryRecord) -> bool {
    let has_other_content = before.blob.is_some() && now.blob.is_some() && before.blob != now.blob;
    has_other_content || (now.stat.mode != 0 && before.stat.permissions() != now.stat.permissions())
}
