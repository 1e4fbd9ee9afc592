//! Finds the snapshots that hold the last copy of a deleted file.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use bstr::BString;

use crate::store::{Entry, Id, Kind, Objects, Parts, Snapshot, join};

#[derive(Default)]
pub struct LastCopies {
    /// The snapshots that hold the last copy of a file deleted within the past week.
    pub recent: BTreeSet<u64>,
    /// Those that came just after these, without which the deletion cannot be undone.
    pub after_recent: BTreeSet<u64>,
    /// Those that hold the last copy of any deleted file.
    pub any: BTreeSet<u64>,
    /// The files for which the `recent` ones are kept, each with its content.
    pub recent_files: HashSet<(BString, Id)>,
}

struct Deletion {
    content: Id,
    before: u64,
    after: u64,
}

impl LastCopies {
    /// `snapshots` are oldest first. Those up to `week_old_through` are more than a week old. A file that
    /// differs after one of `before_destruction` counts as deleted, since a stand-in may have its name.
    pub fn find(
        objects: &Objects,
        snapshots: &[&Snapshot],
        week_old_through: u64,
        before_destruction: &HashSet<u64>,
    ) -> Result<Self> {
        let mut by_path = HashMap::<BString, Vec<Deletion>>::new();
        for pair in snapshots.windows(2) {
            let mut change =
                Turnover::between(objects, pair[0].parts(objects)?, pair[1].parts(objects)?)?;
            for file in &change.added {
                if let Some(deletions) = by_path.get_mut(&file.name) {
                    deletions.retain(|deletion| deletion.content != file.id);
                }
            }
            let mut lost = std::mem::take(&mut change.replaced);
            if !before_destruction.contains(&pair[0].seq) {
                lost.clear();
            }
            lost.extend(change.deleted());
            for file in lost {
                by_path.entry(file.name).or_default().push(Deletion {
                    content: file.id,
                    before: pair[0].seq,
                    after: pair[1].seq,
                });
            }
        }
        let mut copies = Self::default();
        for (path, mut deletions) in by_path {
            copies.any.extend(deletions.iter().map(|one| one.before));
            deletions.retain(|deletion| deletion.after > week_old_through);
            // What a build deletes and makes again is superseded, and would soon fill any limit. The
            // first is kept too, in case the later ones only stood in for it.
            for deletion in deletions.first().into_iter().chain(deletions.last()) {
                copies.recent.insert(deletion.before);
                copies.recent_files.insert((path.clone(), deletion.content));
                copies.after_recent.insert(deletion.after);
            }
        }
        Ok(copies)
    }
}

/// The files that one snapshot has and its neighbour has not.
#[derive(Default)]
struct Turnover {
    removed: Vec<Entry>,
    added: Vec<Entry>,
    /// The older versions of those that both have.
    replaced: Vec<Entry>,
}

impl Turnover {
    fn between(objects: &Objects, old: Parts, new: Parts) -> Result<Self> {
        let mut turnover = Self::default();
        let mut note = |old: Option<Entry>, new: Option<Entry>| match (old, new) {
            (Some(old), None) => turnover.removed.push(old),
            (None, Some(new)) => turnover.added.push(new),
            (Some(old), Some(new)) if old.id != new.id => turnover.replaced.push(old),
            _ => {}
        };
        for (old, new) in old.file_trees().into_iter().zip(new.file_trees()) {
            objects.diff(old, new, &mut note)?;
        }
        // A dump is the last copy of what its command destroyed.
        for dump in objects.files(old.dumps)? {
            turnover.removed.push(Entry {
                name: join(b"/dumps", &dump.name),
                ..dump
            });
        }
        Ok(turnover)
    }

    /// A file that was renamed, or only became private or shared, is not deleted.
    fn deleted(mut self) -> Vec<Entry> {
        let contents: HashSet<Id> = self.added.iter().map(|file| file.id).collect();
        let paths: HashMap<&BString, Kind> = self
            .added
            .iter()
            .map(|file| (&file.name, file.kind))
            .collect();
        // One that has left the bulk data because it was cut short is as good as deleted.
        let lives_on = |file: &Entry| {
            paths
                .get(&file.name)
                .is_some_and(|now| now.is_chunked() || !file.kind.is_chunked())
        };
        self.removed
            .retain(|file| !contents.contains(&file.id) && !lives_on(file));
        self.removed
    }
}
