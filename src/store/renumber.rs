//! Rebuilds lost snapshot refs. Each snapshot's commit holds its own number, so the refs are only an index.

use anyhow::Result;

use super::handle::Store;
use super::id::HASH;
use super::lock::Lock;
use super::pack_folder::held_ids;

impl Store {
    /// Gives a ref back to every snapshot of this store that has none and is still in the packs, and
    /// returns their numbers. That includes any that was dropped and not freed yet.
    pub fn rebuild_refs(&self, lock: &Lock) -> Result<Vec<u64>> {
        let known = self.snapshot_ids()?;
        let objects = self.objects()?;
        let mut found = Vec::new();
        for id in held_ids(&self.dir, HASH)? {
            // Most objects are not commits, and a damaged one is for the rest of the repair to name.
            if !objects.kind(id).is_ok_and(|kind| kind.is_commit()) || !objects.is_sound(id) {
                continue;
            }
            let commit = objects.commit(id)?;
            // Pushed commits carry the same number, but only a snapshot says where it came from.
            let is_snapshot = commit
                .trailer("Policy")
                .or(commit.trailer("Imported"))
                .is_some()
                && commit.trailer("Store") == Some(&self.record.id);
            let number = commit
                .trailer("Number")
                .and_then(|digits| digits.parse().ok());
            if let Some(seq) = number
                && is_snapshot
                && !known.contains_key(&seq)
            {
                self.write_ref(&Self::snapshot_ref(seq), id)?;
                found.push(seq);
            }
        }
        // Packing the refs anew leaves the garbled lines behind.
        self.drop_snapshots(lock, &Default::default())?;
        found.sort_unstable();
        Ok(found)
    }
}
