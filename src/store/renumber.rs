//! Rebuilds lost snapshot refs. Each snapshot's commit holds its own number, so the refs are only an index.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::handle::Store;
use super::id::{HASH, Id};
use super::layout::SNAPSHOT_REFS;
use super::lock::Lock;
use super::objects::Objects;
use super::pack_folder::possible_commits;
use crate::platform;

impl Store {
    /// The numbers of the snapshots that have lost their ref without being dropped. While dropped ones
    /// wait to be freed, the two kinds cannot be told apart, and none is named.
    pub fn lost_refs(&self) -> Result<BTreeSet<u64>> {
        if self.has_unfreed()? {
            return Ok(BTreeSet::new());
        }
        // A commit with a higher number is still being added, or was by a process that got killed.
        let last = self.recorded_number()?;
        let mut unlisted = self.unlisted()?;
        // Another process may have dropped some meanwhile.
        let is_dropping = self.has_unfreed()?;
        let objects = self.objects()?;
        unlisted.retain(|seq, id| *seq <= last && !is_dropping && objects.has(*id));
        Ok(unlisted.into_keys().collect())
    }

    /// Writes the list of snapshots anew, and returns the numbers that got their ref back. If the list was
    /// garbled, those include any that was dropped and not freed yet.
    pub fn rebuild_refs(&self, lock: &Lock) -> Result<Vec<u64>> {
        let refs = self.snapshot_refs()?;
        let lost = self.lost_refs()?;
        let mut found = self.unlisted()?;
        found.retain(|seq, _| {
            let has_wrong_ref = refs.damaged.contains(seq) || refs.ids.contains_key(seq);
            refs.has_garbled_line || has_wrong_ref || lost.contains(seq)
        });
        for (seq, id) in &found {
            self.write_ref(&Self::snapshot_ref(*seq), *id)?;
        }
        let objects = self.objects()?;
        let mut right = self.snapshot_ids()?;
        right.retain(|seq, id| self.number_of(&objects, *id).is_none_or(|own| own == *seq));
        let named = right
            .iter()
            .map(|(seq, id)| (Self::snapshot_ref(*seq), *id));
        // A flipped bit can turn a line into a ref of another name, so no other line is kept.
        self.replace_packed(named.collect())?;
        platform::create_private_dir(&self.ref_path(SNAPSHOT_REFS))?;
        self.drop_snapshots(lock, &BTreeSet::new())?;
        Ok(found.into_keys().collect())
    }

    /// The snapshots in the packs whose number has no ref to a snapshot of that number.
    fn unlisted(&self) -> Result<BTreeMap<u64, Id>> {
        let listed = self.snapshot_ids()?;
        let objects = self.objects()?;
        let mut found = BTreeMap::new();
        for id in possible_commits(&self.dir, HASH)? {
            let Some(seq) = self.number_of(&objects, id) else {
                continue;
            };
            // A killed save leaves a commit whose number was then given to another. So a ref to a
            // commit that is there and damaged is not taken for a wrong one.
            let is_listed = listed.get(&seq).is_some_and(|named| {
                let number = self.number_of(&objects, *named);
                number.map_or(objects.has(*named), |number| number == seq)
            });
            if !is_listed {
                found.insert(seq, id);
            }
        }
        Ok(found)
    }

    /// `None` unless the object is a sound snapshot of this store.
    fn number_of(&self, objects: &Objects, id: Id) -> Option<u64> {
        if !objects.kind(id).is_ok_and(|kind| kind.is_commit()) || !objects.is_sound(id) {
            return None;
        }
        let commit = objects.commit(id).ok()?;
        // Pushed commits carry the same number, but only a snapshot says where it came from.
        commit.trailer("Policy").or(commit.trailer("Imported"))?;
        commit.trailer("Store").filter(|id| *id == self.record.id)?;
        commit.trailer("Number")?.parse().ok()
    }
}
