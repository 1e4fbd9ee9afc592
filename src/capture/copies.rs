//! Records new private content, and holds back the copies of it that appeared in the same scan.
//! Content that a shared file had first, as when a build copies a source file, is not private.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::BString;

use super::bulk::BulkContents;
use super::cache::EntryRecord;
use super::clock;
use super::context::ScanContext;
use super::once_private::PrivateUntil;
use super::walked::WalkedTree;
use crate::store::{Id, Keep, Reason, Sighting, join, split_name};

/// Some file systems keep times to two seconds, so a smaller gap does not show which came first.
const CLEARLY_EARLIER_NANOSECONDS: i64 = 2_000_000_000;

struct PrivateFile {
    reason: Reason,
    mtime: i64,
    /// When it got its content or its name, whichever is later.
    changed: i64,
}

/// A shared file with the same content as a private one.
struct SharedTwin {
    path: BString,
    id: Id,
    came_first: bool,
}

pub fn hold_back_new_copies(context: &ScanContext, walked: &mut WalkedTree) -> Result<()> {
    let mut private = fresh_private_content(walked);
    if private.is_empty() {
        return Ok(());
    }
    let once_private = context.once_private()?;
    private.retain(|id, file| match file.reason {
        Reason::Secret => !once_private.has_credential_file(*id),
        _ => !once_private.has_content(*id),
    });
    if private.is_empty() {
        return Ok(());
    }

    let mut twins = Vec::new();
    find_twins(walked, b"", &private, &mut twins)?;
    let mut sightings = context.store.unchecked_sightings()?;
    sightings.retain(|sighting| sighting.id.is_some_and(|id| private.contains_key(&id)));
    let public = public_content(context, walked, &private, &twins, &sightings);

    for (id, file) in private.iter().filter(|(id, _)| !public.contains(*id)) {
        walked.newly_private.insert(*id);
        match file.reason {
            Reason::Secret => once_private.add_credential_file(*id),
            _ => once_private.add_content(*id),
        }
    }
    for twin in twins.iter().filter(|twin| !public.contains(&twin.id)) {
        once_private.add(&twin.path, PrivateUntil::Committed);
        hold_back(walked, &twin.path)?;
    }
    Ok(())
}

/// Those of the private contents that a shared file had first. A scan of an edit's targets cannot have
/// known that, so for what one of those has shared, the times decide.
fn public_content(
    context: &ScanContext,
    walked: &WalkedTree,
    private: &HashMap<Id, PrivateFile>,
    twins: &[SharedTwin],
    sightings: &[Sighting],
) -> HashSet<Id> {
    let is_public = |twin: &&SharedTwin| {
        let is_sighted =
            |sighting: &Sighting| sighting.path == twin.path && sighting.id == Some(twin.id);
        let was_first = || twin.came_first || context.was_shared(&twin.path, twin.id);
        is_committed(walked, &twin.path) || (!sightings.iter().any(is_sighted) && was_first())
    };
    let sighted_first = sightings
        .iter()
        .filter_map(|sighting| sighting.id.filter(|id| sighting.time < private[id].changed));
    let twins = twins.iter().filter(is_public).map(|twin| twin.id);
    twins.chain(sighted_first).collect()
}

/// Bulk data is not among the private content that is remembered, since none of it is read as one blob.
pub fn hold_back_copies_of_bulk(context: &ScanContext, walked: &mut WalkedTree) -> Result<()> {
    if context
        .previous
        .is_none_or(|parts| parts.bulk.files.is_empty_tree())
    {
        return Ok(());
    }
    let bulk = LazyCell::new(|| BulkContents::load(context.store));
    let mut copies = Vec::new();
    for (folder, record) in &walked.changed {
        let is_new_content = |entry: &&EntryRecord| {
            entry.fresh
                && entry.keep == Some(Keep::Shared)
                && entry.stat.is_file()
                && entry.stat.size > 0
        };
        for entry in record.entries.iter().filter(is_new_content) {
            let path = join(folder, &entry.name);
            if let Some(id) = entry.blob
                && bulk.include(&context.policy.on_disk(&path), &entry.stat, id)
                && !is_committed(walked, &path)
                && !context.was_shared(&path, id)
            {
                copies.push(path);
            }
        }
    }
    for path in &copies {
        context.once_private()?.add(path, PrivateUntil::Committed);
        hold_back(walked, path)?;
    }
    Ok(())
}

/// The private content that this scan read. Where files share it, the stricter reason counts.
fn fresh_private_content(walked: &WalkedTree) -> HashMap<Id, PrivateFile> {
    let entries = walked.changed.values().flat_map(|folder| &folder.entries);
    let fresh = entries.filter(|entry| entry.fresh);
    let mut files =
        Vec::from_iter(fresh.filter_map(|entry| Some((entry.blob?, PrivateFile::of(entry)?))));
    files.sort_by_key(|(_, file)| file.reason != Reason::Secret);
    files.into_iter().collect()
}

impl PrivateFile {
    /// Content under unreadable rules does not count. It would stay private after they are readable.
    fn of(entry: &EntryRecord) -> Option<Self> {
        let Some(Keep::LocalOnly(reason)) = entry.keep else {
            return None;
        };
        let is_secret = matches!(
            reason,
            Reason::Ignored
                | Reason::WasIgnored
                | Reason::Filtered
                | Reason::Setting
                | Reason::Refused
                | Reason::Pruned
                | Reason::Copy
                | Reason::Secret
        );
        let mtime = entry.stat.mtime;
        (is_secret && entry.stat.size > 0 && !entry.stat.is_symlink()).then_some(Self {
            reason,
            mtime,
            changed: mtime.max(entry.stat.ctime),
        })
    }
}

fn find_twins(
    walked: &WalkedTree,
    folder: &[u8],
    private: &HashMap<Id, PrivateFile>,
    twins: &mut Vec<SharedTwin>,
) -> Result<()> {
    for entry in &walked.folder(folder)?.entries {
        if entry.entered {
            find_twins(walked, &join(folder, &entry.name), private, twins)?;
        } else if entry.keep == Some(Keep::Shared)
            && let Some(id) = entry.blob
            && let Some(original) = private.get(&id)
        {
            let clearly_after = entry.stat.mtime.saturating_add(CLEARLY_EARLIER_NANOSECONDS);
            twins.push(SharedTwin {
                path: join(folder, &entry.name),
                id,
                came_first: !entry.fresh || clearly_after < original.mtime,
            });
        }
    }
    Ok(())
}

pub fn is_committed(walked: &WalkedTree, path: &[u8]) -> bool {
    let around = walked.repository_of(path);
    around.is_some_and(|(repository, inside)| matches!(repository.committed(inside), Ok(Some(_))))
}

/// Makes the file at the path local-only as a copy, if there is one that is shared or has a stand-in.
pub fn hold_back(walked: &mut WalkedTree, path: &[u8]) -> Result<()> {
    let is_exposed = |entry: &EntryRecord| {
        entry.blob.is_some()
            && matches!(
                entry.keep,
                Some(Keep::Shared | Keep::LocalOnly(Reason::Secret))
            )
    };
    if !walked.entry(path).is_some_and(|entry| is_exposed(&entry)) {
        return Ok(());
    }
    let (above, name) = split_name(path);
    let mut folder = walked.take_folder(above)?;
    for entry in folder
        .entries
        .iter_mut()
        .filter(|entry| *entry.name == *name)
    {
        entry.keep = Some(Keep::LocalOnly(Reason::Copy));
        // The next scan judges it again, and then asks the repository whether it is committed.
        entry.stat = clock::never_matching(entry.stat);
    }
    walked.changed.insert(above.into(), folder);
    Ok(())
}
