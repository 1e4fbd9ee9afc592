//! A store's snapshots by number: `refs/snapshots/<number>`. A number is never given out twice.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Result, anyhow, bail};
use bstr::ByteSlice;

use super::handle::Store;
use super::id::Id;
use super::json::Stored;
use super::layout::{SNAPSHOT_REFS, StoreFile};
use super::lock::Lock;
use super::objects::Objects;
use super::snapshot::{Draft, Snapshot};
use super::space;
use super::writer::Writer;
use crate::platform::{self, DiskJob};
use crate::text;

/// Up to this many snapshots are looked up one by one, which is quicker than listing all refs.
const FEW: u64 = 32;
/// A higher number in the sequence file can only be damage.
const MAX_NUMBER: u64 = 1 << 48;

/// The snapshots that can be read, oldest first, and the numbers of those that are damaged.
#[derive(Debug, Default)]
pub struct Readable {
    pub snapshots: Vec<Snapshot>,
    pub damaged: Vec<u64>,
}

/// What the refs say of the snapshots, before any of them is read.
pub struct SnapshotRefs {
    pub ids: BTreeMap<u64, Id>,
    /// The numbers of the refs that hold no id.
    pub damaged: BTreeSet<u64>,
    /// Whether some packed ref is so garbled that not even its number is known.
    pub has_garbled_line: bool,
}

impl Store {
    pub fn snapshot_ref(seq: u64) -> String {
        format!("{SNAPSHOT_REFS}/{seq}")
    }

    pub fn snapshot_refs(&self) -> Result<SnapshotRefs> {
        let list = self.refs_in(SNAPSHOT_REFS)?;
        let number = |name: &String| name.parse::<u64>().ok();
        let ids = list.ids.iter();
        Ok(SnapshotRefs {
            ids: ids
                .filter_map(|(name, id)| Some((number(name)?, *id)))
                .collect(),
            damaged: list.damaged.iter().filter_map(number).collect(),
            has_garbled_line: list.has_garbled_line,
        })
    }

    /// The id of every snapshot whose ref is sound, by number.
    pub fn snapshot_ids(&self) -> Result<BTreeMap<u64, Id>> {
        Ok(self.snapshot_refs()?.ids)
    }

    /// The id of every snapshot, by number. It fails if any ref is damaged.
    pub fn all_snapshot_ids(&self) -> Result<BTreeMap<u64, Id>> {
        let refs = self.snapshot_refs()?;
        if let Some(seq) = refs.damaged.first() {
            return Err(self.damage(&format!("snapshot {seq}")));
        }
        if refs.has_garbled_line {
            return Err(self.damage("the list of snapshots"));
        }
        Ok(refs.ids)
    }

    pub fn snapshot(&self, objects: &Objects, seq: u64) -> Result<Option<Snapshot>> {
        match self.read_ref(&Self::snapshot_ref(seq))? {
            Some(id) => Snapshot::read(objects, seq, id).map(Some),
            None => Ok(None),
        }
    }

    /// Those with a higher number than `seq`, oldest first. It fails if one of them is damaged.
    pub fn snapshots_after(&self, objects: &Objects, seq: u64) -> Result<Vec<Snapshot>> {
        let readable = self.readable_after(objects, seq)?;
        match readable.damaged.first() {
            Some(seq) => Err(self.damage(&format!("snapshot {seq}"))),
            None => Ok(readable.snapshots),
        }
    }

    /// The same, for a caller that goes on without the damaged ones, and answers for that.
    /// Refs that cannot be read at all are still an error.
    pub fn readable_after(&self, objects: &Objects, seq: u64) -> Result<Readable> {
        let mut readable = Readable::default();
        for (seq, reference) in self.refs_after(seq)? {
            match self.read_through(objects, seq, reference)? {
                Stored::Whole(snapshot) => readable.snapshots.push(snapshot),
                Stored::Damaged => readable.damaged.push(seq),
                Stored::Absent => {}
            }
        }
        Ok(readable)
    }

    /// The newest snapshot. It fails if that one is damaged.
    pub fn latest(&self, objects: &Objects) -> Result<Option<Snapshot>> {
        let newest = self.newest_readable(objects)?;
        match newest.damaged.first() {
            Some(seq) => Err(self.damage(&format!("the newest snapshot, {seq},"))),
            None => Ok(newest.snapshots.into_iter().next()),
        }
    }

    /// The newest snapshot that is not damaged, for a caller that needs only something to build on.
    pub fn latest_readable(&self, objects: &Objects) -> Result<Option<Snapshot>> {
        Ok(self.newest_readable(objects)?.snapshots.pop())
    }

    /// At most one snapshot, with the damaged ones that are newer than it, newest first.
    fn newest_readable(&self, objects: &Objects) -> Result<Readable> {
        let mut found = Readable::default();
        let last = self.last_number()?;
        let reference = self.stored_ref(&Self::snapshot_ref(last))?;
        if let Stored::Whole(snapshot) = self.read_through(objects, last, reference)? {
            found.snapshots.push(snapshot);
            return Ok(found);
        }
        for (seq, reference) in self.refs_after(0)?.into_iter().rev() {
            match self.read_through(objects, seq, reference)? {
                Stored::Whole(snapshot) => {
                    found.snapshots.push(snapshot);
                    break;
                }
                Stored::Damaged => found.damaged.push(seq),
                Stored::Absent => {}
            }
        }
        Ok(found)
    }

    fn refs_after(&self, seq: u64) -> Result<BTreeMap<u64, Stored<Id>>> {
        let last = self.last_number()?;
        let mut refs = BTreeMap::new();
        if last.saturating_sub(seq) < FEW {
            for later in seq.saturating_add(1)..=last {
                refs.insert(later, self.stored_ref(&Self::snapshot_ref(later))?);
            }
            return Ok(refs);
        }
        let all = self.snapshot_refs()?;
        refs.extend(
            all.ids
                .into_iter()
                .map(|(seq, id)| (seq, Stored::Whole(id))),
        );
        refs.extend(all.damaged.into_iter().map(|seq| (seq, Stored::Damaged)));
        Ok(refs.split_off(&(seq + 1)))
    }

    fn read_through(
        &self,
        objects: &Objects,
        seq: u64,
        reference: Stored<Id>,
    ) -> Result<Stored<Snapshot>> {
        let id = match reference {
            Stored::Whole(id) => id,
            Stored::Damaged => return Ok(Stored::Damaged),
            Stored::Absent => return Ok(Stored::Absent),
        };
        if let Ok(snapshot) = Snapshot::read(objects, seq, id) {
            return Ok(Stored::Whole(snapshot));
        }
        // Another process may have dropped and freed it since its ref was read.
        Ok(match self.stored_ref(&Self::snapshot_ref(seq))? {
            Stored::Absent => Stored::Absent,
            Stored::Whole(_) | Stored::Damaged => Stored::Damaged,
        })
    }

    fn damage(&self, what: &str) -> anyhow::Error {
        let root = text::shell_word(&platform::path_bytes(&self.project.root));
        anyhow!("{what} is damaged. Run `claude-backup -C {root} verify --repair`")
    }

    /// The highest number ever given out, usually found without listing the refs.
    pub fn last_number(&self) -> Result<u64> {
        let is_loose = |seq| platform::exists(&self.ref_path(&Self::snapshot_ref(seq)));
        let mut last = self.recorded_number()?;
        if !is_loose(last)? {
            let refs = self.snapshot_refs()?;
            let numbers = refs.ids.into_keys().chain(refs.damaged);
            last = numbers.fold(last, u64::max);
        }
        while is_loose(last + 1)? {
            last += 1;
        }
        Ok(last)
    }

    /// What the sequence file says. It may lag behind the refs, and leads them only once the newest
    /// snapshot has been dropped. Without it, the refs decide.
    pub(super) fn recorded_number(&self) -> Result<u64> {
        let content = platform::read_file(&self.path(StoreFile::Sequence))?.unwrap_or_default();
        Ok(match content.to_str_lossy().trim().parse() {
            Ok(seq) if seq < MAX_NUMBER => seq,
            _ => 0,
        })
    }

    /// Has the next snapshot get a higher number than `seq`.
    pub(super) fn skip_numbers_through(&self, _lock: &Lock, seq: u64) -> Result<()> {
        if seq >= MAX_NUMBER / 2 {
            bail!("{seq} is too high for a snapshot's number");
        }
        let line = sequence_line(self.last_number()?.max(seq));
        Ok(platform::write_durably(
            &self.path(StoreFile::Sequence),
            line.as_bytes(),
        )?)
    }

    /// Makes the writer's objects durable, then names them.
    pub fn add_snapshot(&self, lock: &Lock, writer: &Writer, draft: Draft) -> Result<Snapshot> {
        self.add_snapshot_with(lock, writer, draft, None)
    }

    /// The same for a caller that has `more` to make durable before the snapshot is named.
    pub fn add_snapshot_with(
        &self,
        _lock: &Lock,
        writer: &Writer,
        draft: Draft,
        more: Option<DiskJob>,
    ) -> Result<Snapshot> {
        let seq = self.last_number()? + 1;
        let snapshot = draft.commit(writer, seq, &self.record.id, text::now(), None)?;
        let finish: DiskJob = Box::new(|| writer.finish());
        let jobs = [Some(finish), more].into_iter().flatten().collect();
        self.write_ref_after(jobs, &Self::snapshot_ref(seq), snapshot.id)?;
        // The file is allowed to lag, so this needs no flush and may fail.
        let sequence = platform::private_file().open(self.path(StoreFile::Sequence));
        let _ = sequence.and_then(|mut file| file.write_all(sequence_line(seq).as_bytes()));
        Ok(snapshot)
    }

    /// Gives snapshots other content under the numbers that they have. Each comes with its time.
    pub fn amend_snapshots(
        &self,
        lock: &Lock,
        writer: &Writer,
        drafts: BTreeMap<u64, (Draft, i64)>,
    ) -> Result<()> {
        let mut amended = Vec::new();
        for (seq, (draft, time)) in drafts {
            amended.push(draft.commit(writer, seq, &self.record.id, time, None)?);
        }
        writer.finish()?;
        for snapshot in amended {
            self.write_ref(&Self::snapshot_ref(snapshot.seq), snapshot.id)?;
        }
        self.drop_snapshots(lock, &BTreeSet::new())
    }

    /// Gives each snapshot the tree and the totals that it comes with. These may differ only in bulk data,
    /// which is never pushed, so it stays the same snapshot to users and remotes.
    pub fn revise_bulk(&self, _lock: &Lock, writer: &Writer, revised: &[Snapshot]) -> Result<()> {
        let mut written = Vec::new();
        for old in revised {
            let first_id = Some(old.first_id);
            written.push(
                old.to_draft()
                    .commit(writer, old.seq, &old.store, old.time, first_id)?,
            );
        }
        writer.finish()?;
        for snapshot in written {
            self.write_ref(&Self::snapshot_ref(snapshot.seq), snapshot.id)?;
        }
        Ok(())
    }

    /// Deletes the snapshots' refs, and packs all others but the newest, which hooks read.
    /// Packing forgets garbled lines, so the caller has checked for those or is repairing them.
    pub fn drop_snapshots(&self, _lock: &Lock, dropped: &BTreeSet<u64>) -> Result<()> {
        let last = self.last_number()?;
        if dropped.contains(&last) || self.recorded_number()? != last {
            let line = sequence_line(last);
            platform::write_durably(&self.path(StoreFile::Sequence), line.as_bytes())?;
        }
        if !dropped.is_empty() {
            platform::write_durably(&self.path(StoreFile::Unfreed), b"")?;
        }
        for seq in dropped {
            self.delete_loose_ref(&Self::snapshot_ref(*seq))?;
        }
        let mut kept = self.snapshot_ids()?;
        let is_any_packed = dropped.iter().any(|seq| kept.contains_key(seq));
        kept.retain(|seq, _| !dropped.contains(seq));
        let packed = self.pack_refs(kept, last);
        if is_any_packed {
            packed?;
        } else {
            // Packing only saves time, and a full disk must not keep us from making room.
            space::unless_full(packed)?;
        }
        for seq in dropped {
            self.clear_marks(*seq)?;
        }
        Ok(platform::sync_dir(&self.ref_path(SNAPSHOT_REFS))?)
    }

    fn pack_refs(&self, kept: BTreeMap<u64, Id>, last: u64) -> Result<()> {
        let packed = kept.iter().map(|(seq, id)| (Self::snapshot_ref(*seq), *id));
        self.write_packed(SNAPSHOT_REFS, packed.collect())?;
        for seq in kept.keys().filter(|seq| **seq != last) {
            self.delete_loose_ref(&Self::snapshot_ref(*seq))?;
        }
        Ok(())
    }

    /// Whether objects of dropped snapshots are still in the packs.
    pub fn has_unfreed(&self) -> Result<bool> {
        platform::exists(&self.path(StoreFile::Unfreed))
    }
}

/// Of fixed width, so that it can be overwritten in place.
fn sequence_line(seq: u64) -> String {
    format!("{seq:20}\n")
}
