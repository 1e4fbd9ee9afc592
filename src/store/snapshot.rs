//! Snapshots: parentless commits under `refs/snapshots/<number>`. docs/formats.md has the layout.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context, Result};

use super::{Commit, HASH, Id, Kind, Lock, Modes, Note, Objects, Store, Writer, decode_notes};
use crate::{platform, text};

const FOLDER: &str = "refs/snapshots";
/// The highest number given out. It may lag behind the refs, never lead them, unless one was dropped.
const SEQUENCE: &str = "sequence";

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub seq: u64,
    pub id: Id,
    pub tree: Id,
    pub time: i64,
    pub subject: String,
    pub files: u64,
    pub bytes: u64,
    pub store: String,
    /// A digest of the settings that decided what is shared.
    pub policy: String,
    /// It did not come from the working tree, and is never published.
    pub imported: bool,
}

/// A snapshot that has no number yet.
pub struct Draft {
    pub tree: Id,
    pub subject: String,
    pub files: u64,
    pub bytes: u64,
    pub policy: String,
    pub imported: bool,
}

impl Draft {
    /// Stands in for a snapshot where the working tree is compared with one. Its number is 0.
    pub fn unnumbered(self) -> Snapshot {
        let Self {
            tree,
            subject,
            files,
            bytes,
            policy,
            imported,
        } = self;
        Snapshot {
            seq: 0,
            id: HASH.null(),
            tree,
            time: text::now(),
            subject,
            files,
            bytes,
            store: String::new(),
            policy,
            imported,
        }
    }
}

/// The entries of a snapshot's tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    pub shared: Id,
    pub local: Id,
    pub modes: Id,
    pub local_modes: Id,
    pub notes: Id,
    /// The state of the project's repositories.
    pub git: Id,
}

impl Default for Parts {
    fn default() -> Self {
        let (tree, blob) = (HASH.empty_tree(), HASH.empty_blob());
        Self {
            shared: tree,
            local: tree,
            modes: blob,
            local_modes: blob,
            notes: blob,
            git: tree,
        }
    }
}

impl Parts {
    fn slots(&mut self) -> [(&'static str, Kind, &mut Id); 6] {
        [
            ("files", Kind::Dir, &mut self.shared),
            ("local", Kind::Dir, &mut self.local),
            ("modes", Kind::File, &mut self.modes),
            ("local-modes", Kind::File, &mut self.local_modes),
            ("notes", Kind::File, &mut self.notes),
            ("git", Kind::Dir, &mut self.git),
        ]
    }

    pub fn read(objects: &Objects, tree: Id) -> Result<Self> {
        let (mut parts, entries) = (Self::default(), objects.tree(tree)?);
        for (name, kind, slot) in parts.slots() {
            *slot = entries
                .iter()
                .find(|entry| entry.name == name && entry.kind == kind)
                .map_or(*slot, |entry| entry.id);
        }
        Ok(parts)
    }

    /// Empty parts are left out.
    pub fn write(mut self, writer: &Writer) -> Result<Id> {
        let slots = self
            .slots()
            .map(|(name, kind, id)| (name.as_bytes(), kind, *id));
        writer.tree(
            slots
                .into_iter()
                .filter(|(.., id)| !id.is_empty_tree() && !id.is_empty_blob()),
        )
    }

    /// The permissions of shared and local-only paths together.
    pub fn all_modes(&self, objects: &Objects) -> Result<Modes> {
        let mut modes = Modes::decode(&objects.blob(self.modes)?)?;
        modes
            .listed
            .extend(Modes::decode(&objects.blob(self.local_modes)?)?.listed);
        Ok(modes)
    }

    pub fn read_notes(&self, objects: &Objects) -> Result<Vec<Note>> {
        decode_notes(&objects.blob(self.notes)?)
    }
}

impl Snapshot {
    pub fn read(objects: &Objects, seq: u64, id: Id) -> Result<Self> {
        let commit = objects
            .commit(id)
            .with_context(|| format!("snapshot {seq} cannot be read"))?;
        let field = |key| commit.trailer(key).unwrap_or_default().to_string();
        Ok(Self {
            seq,
            id,
            tree: commit.tree,
            time: commit.time,
            subject: commit.subject().into(),
            files: field("Files").parse().unwrap_or(0),
            bytes: field("Bytes").parse().unwrap_or(0),
            store: field("Store"),
            policy: field("Policy"),
            imported: field("Imported") == "yes",
        })
    }

    pub fn parts(&self, objects: &Objects) -> Result<Parts> {
        Parts::read(objects, self.tree)
    }
}

impl Store {
    pub fn snapshot_ref(seq: u64) -> String {
        format!("{FOLDER}/{seq}")
    }

    /// Every snapshot's id, by number.
    pub fn snapshot_ids(&self) -> Result<BTreeMap<u64, Id>> {
        Ok(self
            .refs_in(FOLDER)?
            .into_iter()
            .filter_map(|(name, id)| Some((name.parse().ok()?, id)))
            .collect())
    }

    pub fn snapshot(&self, objects: &Objects, seq: u64) -> Result<Option<Snapshot>> {
        self.read_ref(&Self::snapshot_ref(seq))?
            .map(|id| Snapshot::read(objects, seq, id))
            .transpose()
    }

    /// Those with a higher number than `seq`, oldest first. A damaged one must not hide the others.
    pub fn snapshots_after(&self, objects: &Objects, seq: u64) -> Result<Vec<Snapshot>> {
        let last = self.last_number()?;
        if last.saturating_sub(seq) < 32 {
            return Ok((seq + 1..=last)
                .filter_map(|seq| self.snapshot(objects, seq).ok()?)
                .collect());
        }
        let ids = self.snapshot_ids()?;
        Ok(ids
            .range(seq + 1..)
            .filter_map(|(seq, id)| Snapshot::read(objects, *seq, *id).ok())
            .collect())
    }

    /// The newest snapshot that can be read.
    pub fn latest(&self, objects: &Objects) -> Result<Option<Snapshot>> {
        if let Ok(Some(snapshot)) = self.snapshot(objects, self.last_number()?) {
            return Ok(Some(snapshot));
        }
        Ok(self
            .snapshot_ids()?
            .into_iter()
            .rev()
            .find_map(|(seq, id)| Snapshot::read(objects, seq, id).ok()))
    }

    /// The highest number ever given out, found without listing the refs.
    pub fn last_number(&self) -> Result<u64> {
        let is_loose = |seq: u64| self.dir.join(Self::snapshot_ref(seq)).exists();
        let hint = std::fs::read_to_string(self.dir.join(SEQUENCE))
            .ok()
            .and_then(|line| line.trim().parse().ok());
        let mut last = match hint.filter(|seq| *seq < 1 << 48) {
            Some(seq) if is_loose(seq) => seq,
            hint => self
                .snapshot_ids()?
                .into_keys()
                .next_back()
                .max(hint)
                .unwrap_or(0),
        };
        while is_loose(last + 1) {
            last += 1;
        }
        Ok(last)
    }

    /// Deletes the snapshots' refs, and packs all others but the newest, which hooks read.
    pub fn drop_snapshots(&self, _lock: &Lock, dropped: &BTreeSet<u64>) -> Result<()> {
        let last = self.last_number()?;
        platform::write_durably(&self.dir.join(SEQUENCE), format!("{last:20}\n").as_bytes())?;
        let all = self.snapshot_ids()?;
        let kept = all.iter().filter(|(seq, _)| !dropped.contains(seq));
        self.write_packed(
            FOLDER,
            kept.map(|(seq, id)| (Self::snapshot_ref(*seq), *id)),
        )?;
        for seq in all.keys().filter(|seq| **seq != last).chain(dropped) {
            self.delete_loose_ref(&Self::snapshot_ref(*seq))?;
        }
        dropped
            .iter()
            .try_for_each(|seq| self.set_pinned(*seq, false).and(self.set_name(*seq, "")))?;
        Ok(platform::sync_dir(&self.dir.join(FOLDER))?)
    }

    /// The numbers of the refs that hold no id.
    pub fn damaged_refs(&self) -> Vec<u64> {
        let numbers = platform::children(&self.dir.join(FOLDER)).into_iter();
        let numbers = numbers.filter_map(|path| path.file_name()?.to_str()?.parse().ok());
        numbers
            .filter(|seq| self.read_ref(&Self::snapshot_ref(*seq)).is_err())
            .collect()
    }

    /// Makes the writer's objects durable, then names them.
    pub fn add_snapshot(&self, _lock: &Lock, writer: &Writer, draft: Draft) -> Result<Snapshot> {
        let Draft {
            tree,
            subject,
            files,
            bytes,
            policy,
            imported,
        } = draft;
        let (seq, time, store) = (self.last_number()? + 1, text::now(), self.record.id.clone());
        let subject = text::shorten(
            &text::printable(subject.split_whitespace().collect::<Vec<_>>().join(" ")),
            500,
        );
        let origin = if imported {
            "Imported: yes".into()
        } else {
            format!("Policy: {policy}")
        };
        let message = format!(
            "{subject}\n\nNumber: {seq}\nStore: {store}\nFiles: {files}\nBytes: {bytes}\n{origin}\n"
        );
        let id = writer.commit(&Commit {
            tree,
            parents: Vec::new(),
            time,
            message,
        })?;
        writer.finish()?;
        self.write_ref(&Self::snapshot_ref(seq), id)?;
        // Only a hint, of fixed width so that it is overwritten in place.
        let hint = platform::private_file().open(self.dir.join(SEQUENCE));
        let _ = hint.and_then(|mut file| file.write_all(format!("{seq:20}\n").as_bytes()));
        Ok(Snapshot {
            seq,
            id,
            tree,
            time,
            subject,
            files,
            bytes,
            store,
            policy,
            imported,
        })
    }
}
