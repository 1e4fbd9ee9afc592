//! Takes bulk files out of snapshots, to make room under `max_store_gb`. The snapshots stay, and note what
//! they have given up.

use std::collections::HashSet;

use anyhow::Result;
use bstr::BString;

use super::fates::last_copies;
use super::tidy::drop_and_free;
use crate::config::Settings;
use crate::store::{
    BulkAllowance, BulkParts, BulkStamps, Entry, HASH, Id, Lock, Note, Objects, Parts, Reason,
    Snapshot, Stamp, Store, Writer, decode_notes, encode_notes,
};
use crate::timeline::Ledger;
use crate::{platform, sqlite, text};

/// One version of one bulk file.
#[derive(Clone)]
pub struct BulkVersion {
    path: BString,
    id: Id,
    pub bytes: u64,
}

/// A store's bulk data, by how much it is worth.
#[derive(Default)]
pub struct BulkHoldings {
    /// Oldest first.
    pub superseded: Vec<BulkVersion>,
    /// The newest versions of files that are still there. Largest first.
    pub on_disk: Vec<BulkVersion>,
    /// What was deleted within the past week, and what the project has lost since its newest snapshot.
    pub last_copies: Vec<BulkVersion>,
}

impl BulkHoldings {
    /// What a pinned snapshot has is in none of the lists.
    pub fn of(store: &Store) -> Result<Self> {
        let objects = store.objects()?;
        let snapshots = store.snapshots_after(&objects, 0)?;
        let pinned = store.marks()?.pinned;
        let mut holdings = Self::default();
        let mut versions = Vec::new();
        let mut seen = HashSet::new();
        let mut newest = HASH.empty_tree();
        for snapshot in snapshots.iter().filter(|snapshot| !snapshot.is_imported()) {
            let files = snapshot.parts(&objects)?.bulk.files;
            objects.diff(newest, files, &mut |_, file| versions.extend(file))?;
            newest = files;
            if pinned.contains(&snapshot.seq) {
                seen.extend(objects.files(files)?.into_iter().map(key_of));
            }
        }
        if versions.is_empty() {
            return Ok(holdings);
        }
        let actions = Ledger::with(store, |ledger| ledger.all())?;
        let deleted = last_copies(store, &snapshots, &actions)?.recent_files;
        let newest = HashSet::<_>::from_iter(objects.files(newest)?.into_iter().map(key_of));
        for (path, id) in versions
            .into_iter()
            .map(key_of)
            .filter(|key| seen.insert(key.clone()))
        {
            let key = (path.clone(), id);
            let version = BulkVersion {
                bytes: objects.file_size(id)?,
                path,
                id,
            };
            let list = if deleted.contains(&key)
                || (newest.contains(&key) && !is_on_disk(store, &version))
            {
                &mut holdings.last_copies
            } else if newest.contains(&key) {
                &mut holdings.on_disk
            } else {
                &mut holdings.superseded
            };
            list.push(version);
        }
        holdings
            .on_disk
            .sort_by_key(|version| std::cmp::Reverse(version.bytes));
        Ok(holdings)
    }

    /// Gives up the older half of the superseded versions, since only freeing shows how much they took.
    pub fn shed_superseded(&mut self, store: &Store) -> Result<()> {
        let half = self.superseded.len().div_ceil(2);
        shed(store, &Vec::from_iter(self.superseded.drain(..half)))
    }

    /// Gives up about `excess` bytes, and keeps the scans that follow from copying them again.
    pub fn shed_on_disk(&mut self, store: &Store, settings: &Settings, excess: u64) -> Result<()> {
        let mut total = 0;
        let is_needed = |version: &&BulkVersion| {
            let is_short = total < excess;
            total += version.bytes;
            is_short
        };
        let count = self.on_disk.iter().take_while(is_needed).count();
        let given_up = Vec::from_iter(self.on_disk.drain(..count));
        self.allowance(settings, 0).save(store);
        shed(store, &given_up)
    }

    /// For what is on the disk and held now, and `room` bytes more.
    pub fn allowance(&self, settings: &Settings, room: u64) -> BulkAllowance {
        BulkAllowance {
            store_limit: settings.max_store_bytes(),
            bytes: room + bytes_in(&self.on_disk),
            last_copies: self
                .last_copies
                .iter()
                .map(|version| text::printable(&version.path))
                .collect(),
        }
    }
}

pub fn bytes_in(versions: &[BulkVersion]) -> u64 {
    versions.iter().map(|version| version.bytes).sum()
}

fn key_of(file: Entry) -> (BString, Id) {
    (file.name, file.id)
}

/// A file that has been cut short since is not the one that was saved.
fn is_on_disk(store: &Store, version: &BulkVersion) -> bool {
    platform::lstat(&store.project.path_of(&version.path))
        .is_ok_and(|stat| stat.size >= version.bytes / 2)
}

fn shed(store: &Store, versions: &[BulkVersion]) -> Result<()> {
    let given_up = HashSet::from_iter(
        versions
            .iter()
            .map(|version| (version.path.clone(), version.id)),
    );
    let lock = store.lock(Lock::patience())?;
    let objects = store.objects()?;
    let writer = store.writer();
    let pinned = store.marks()?.pinned;
    let mut revised = Vec::new();
    for snapshot in store.snapshots_after(&objects, 0)? {
        if !pinned.contains(&snapshot.seq) {
            revised.extend(without(&objects, &writer, snapshot, &given_up)?);
        }
    }
    store.revise_bulk(&lock, &writer, &revised)?;
    drop(lock);
    // Windows removes no pack that is mapped.
    drop((objects, writer));
    drop_and_free(store, &Default::default())
}

/// `None` if the snapshot has none of them. A database and its logs go together.
fn without(
    objects: &Objects,
    writer: &Writer,
    snapshot: Snapshot,
    given_up: &HashSet<(BString, Id)>,
) -> Result<Option<Snapshot>> {
    let mut parts = snapshot.parts(objects)?;
    let mut kept = objects.files(parts.bulk.files)?;
    let unit_of =
        |file: &Entry| BString::from(sqlite::database_named_by(&file.name).unwrap_or(&file.name));
    let units = HashSet::<_>::from_iter(
        kept.iter()
            .filter(|file| given_up.contains(&key_of((*file).clone())))
            .map(unit_of),
    );
    let gone = Vec::from_iter(kept.extract_if(.., |file| units.contains(&unit_of(file))));
    if gone.is_empty() {
        return Ok(None);
    }
    let mut notes = decode_notes(&objects.blob(parts.bulk.notes)?)?;
    let mut stamps = BulkStamps::read(objects, parts.bulk)?;
    let mut revised = snapshot.clone();
    for file in gone {
        revised.files = revised.files.saturating_sub(1);
        revised.bytes = revised.bytes.saturating_sub(objects.file_size(file.id)?);
        stamps
            .unsaved
            .insert(file.name.clone(), Stamp::of_content(file.id));
        notes.push(Note::omission(file.name, Reason::NoRoom));
    }
    parts.bulk = BulkParts {
        files: if kept.is_empty() {
            HASH.empty_tree()
        } else {
            writer.nested_tree(kept)?
        },
        notes: writer.blob(&encode_notes(&notes))?,
        stamps: writer.blob(&stamps.encode())?,
        ..parts.bulk
    };
    revised.tree = parts.write_with_found(writer, Parts::found_in(objects, snapshot.tree)?)?;
    Ok(Some(revised))
}
