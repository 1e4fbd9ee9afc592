//! Gives a snapshot the bulk files that it lacks because they were not copied in time. Their stamps prove
//! that what has been copied since is what was there then.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::BString;

use super::cache::CopiedFile;
use crate::store::{
    BulkStamps, Lock, Note, Objects, Parts, Reason, Snapshot, Stamp, Store, Writer, decode_notes,
    encode_notes,
};

/// How many of the newest snapshots are filled in.
const FILLED_SNAPSHOTS: u64 = 500;

/// Returns whether the newest snapshot still lacks something that is due.
pub fn fill_in(
    store: &Store,
    lock: &Lock,
    by_stamp: &HashMap<Stamp, Vec<CopiedFile>>,
) -> Result<bool> {
    let oldest = store.last_number()?.saturating_sub(FILLED_SNAPSHOTS);
    let writer = store.writer();
    let objects = store.objects()?;
    let mut revised = Vec::new();
    let mut is_behind = false;
    for snapshot in store.readable_after(&objects, oldest)?.snapshots {
        let mut filling = SnapshotFilling::read(&objects, &snapshot)?;
        let files = filling.take_due(by_stamp);
        is_behind = filling
            .notes
            .iter()
            .any(|note| note.reason == Reason::Behind);
        if let Some(files) = files {
            revised.push(filling.write(&objects, &writer, snapshot, files)?);
        }
    }
    store.revise_bulk(lock, &writer, &revised)?;
    Ok(is_behind)
}

struct SnapshotFilling {
    parts: Parts,
    notes: Vec<Note>,
    stamps: BulkStamps,
}

impl SnapshotFilling {
    fn read(objects: &Objects, snapshot: &Snapshot) -> Result<Self> {
        let parts = snapshot.parts(objects)?;
        Ok(Self {
            parts,
            notes: decode_notes(&objects.blob(parts.bulk.notes)?)?,
            stamps: BulkStamps::read(objects, parts.bulk)?,
        })
    }

    /// Strikes from its lists what it lacks and has been copied since, and returns that. `None` if nothing has.
    fn take_due<'c>(
        &mut self,
        by_stamp: &'c HashMap<Stamp, Vec<CopiedFile>>,
    ) -> Option<Vec<&'c CopiedFile>> {
        let mut due = HashSet::new();
        let BulkStamps { unsaved, roots, .. } = &mut self.stamps;
        self.notes.retain(|note| {
            let stamp = unsaved.get(&note.path).or(roots.get(&note.path)).copied();
            let is_due = note.reason == Reason::Behind
                && stamp.is_some_and(|stamp| by_stamp.contains_key(&stamp));
            if is_due {
                unsaved.remove(&note.path);
                due.extend(stamp);
            }
            !is_due
        });
        (!due.is_empty()).then(|| due.iter().flat_map(|stamp| &by_stamp[stamp]).collect())
    }

    fn write(
        mut self,
        objects: &Objects,
        writer: &Writer,
        snapshot: Snapshot,
        mut files: Vec<&CopiedFile>,
    ) -> Result<Snapshot> {
        let mut entries = objects.files(self.parts.bulk.files)?;
        // It may have had time for some of a folder's files.
        let held = HashSet::<&BString>::from_iter(entries.iter().map(|entry| &entry.name));
        files.retain(|file| !held.contains(&file.path));
        entries.extend(files.iter().map(|file| file.entry()));
        self.parts.bulk.files = writer.nested_tree(entries)?;
        self.parts.bulk.notes = writer.blob(&encode_notes(&self.notes))?;
        self.parts.bulk.stamps = writer.blob(&self.stamps.encode())?;
        Ok(Snapshot {
            tree: self
                .parts
                .write_with_found(writer, Parts::found_in(objects, snapshot.tree)?)?,
            files: snapshot.files + files.len() as u64,
            bytes: snapshot.bytes + files.iter().map(|file| file.stat.size).sum::<u64>(),
            ..snapshot
        })
    }
}
