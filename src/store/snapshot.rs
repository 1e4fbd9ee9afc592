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
    pub origin: Origin,
}

/// Where a snapshot's files came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// `policy` is a digest of the settings that decided what is shared.
    WorkingTree { policy: String },
    /// An archive, a remote, or paths outside any project. Such a snapshot is never published.
    Imported,
}

/// The snapshots that can be read, oldest first, and the numbers of those that cannot.
#[derive(Debug, Default)]
pub struct Readable {
    pub snapshots: Vec<Snapshot>,
    pub damaged: Vec<u64>,
}

/// A snapshot that has no number yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub tree: Id,
    pub subject: String,
    pub files: u64,
    pub bytes: u64,
    pub origin: Origin,
}

impl Draft {
    /// Stands in for a snapshot where the working tree is compared with one. Its number is 0.
    pub fn lax_unnumbered(self) -> Snapshot {
        let Self {
            tree,
            subject,
            files,
            bytes,
            origin,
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
            origin,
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
            origin: if field("Imported") == "yes" {
                Origin::Imported
            } else {
                Origin::WorkingTree {
                    policy: field("Policy"),
                }
            },
        })
    }

    pub fn is_imported(&self) -> bool {
        self.origin == Origin::Imported
    }

    /// Whether the privacy rules with this digest are the ones that decided what it shares.
    pub fn was_taken_under(&self, digest: &str) -> bool {
        matches!(&self.origin, Origin::WorkingTree { policy } if policy == digest)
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

    /// Those with a higher number than `seq`, oldest first. It fails if one of them is damaged.
    pub fn snapshots_after(&self, objects: &Objects, seq: u64) -> Result<Vec<Snapshot>> {
        let readable = self.readable_after(objects, seq)?;
        match readable.damaged.first() {
            Some(damaged) => Err(damage(*damaged)),
            None => Ok(readable.snapshots),
        }
    }

    /// The same, for a caller that goes on without the damaged ones, and answers for that.
    /// Refs that cannot be read at all are still an error.
    pub fn readable_after(&self, objects: &Objects, seq: u64) -> Result<Readable> {
        let mut readable = Readable::default();
        readable.snapshots = self.lax_snapshots_after(objects, seq)?;
        readable.damaged = self.damaged_refs();
        Ok(readable)
    }

    /// The newest snapshot. It fails if that one is damaged.
    pub fn latest(&self, objects: &Objects) -> Result<Option<Snapshot>> {
        self.lax_latest(objects)
    }

    /// The newest snapshot that is not damaged, for a caller that needs only something to build on.
    pub fn latest_readable(&self, objects: &Objects) -> Result<Option<Snapshot>> {
        self.lax_latest(objects)
    }

    /// Those with a higher number than `seq`, oldest first. A damaged one must not hide the others.
    pub fn lax_snapshots_after(&self, objects: &Objects, seq: u64) -> Result<Vec<Snapshot>> {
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
    pub fn lax_latest(&self, objects: &Objects) -> Result<Option<Snapshot>> {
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
        let numbers = platform::lax_children(&self.dir.join(FOLDER)).into_iter();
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
            origin,
        } = draft;
        let (seq, time, store) = (self.last_number()? + 1, text::now(), self.record.id.clone());
        let subject = text::shorten(
            &text::printable(subject.split_whitespace().collect::<Vec<_>>().join(" ")),
            500,
        );
        let trailer = match &origin {
            Origin::Imported => "Imported: yes".into(),
            Origin::WorkingTree { policy } => format!("Policy: {policy}"),
        };
        let message = format!(
            "{subject}\n\nNumber: {seq}\nStore: {store}\nFiles: {files}\nBytes: {bytes}\n{trailer}\n"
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
            origin,
        })
    }
}

fn damage(seq: u64) -> anyhow::Error {
    anyhow::anyhow!("snapshot {seq} is damaged. Run `claude-backup verify --repair`")
}
