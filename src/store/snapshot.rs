//! A snapshot: a parentless commit whose tree holds its parts. docs/formats.md has the layout.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::BString;

use super::bulk::BulkParts;
use super::entry::Kind;
use super::id::{HASH, Id};
use super::manifest::{Modes, Note, decode_notes};
use super::objects::{Commit, Objects};
use super::writer::Writer;
use crate::text;

const MAX_SUBJECT: usize = 500;

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub seq: u64,
    pub id: Id,
    /// The id that users and remotes know it by. It stays when its bulk data is filled in or taken out.
    pub first_id: Id,
    pub tree: Id,
    pub time: i64,
    pub subject: String,
    pub files: u64,
    pub bytes: u64,
    /// The id of the store that took it.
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
    /// Writes the commit that makes this snapshot number `seq` of the store with the id `store`.
    pub(super) fn commit(
        self,
        writer: &Writer,
        seq: u64,
        store: &str,
        time: i64,
        first_id: Option<Id>,
    ) -> Result<Snapshot> {
        let words: Vec<&str> = self.subject.split_whitespace().collect();
        let subject = text::shorten(&text::printable(words.join(" ")), MAX_SUBJECT);
        let mut origin = match &self.origin {
            Origin::Imported => "Imported: yes".into(),
            Origin::WorkingTree { policy } => format!("Policy: {policy}"),
        };
        if let Some(id) = first_id {
            origin += &format!("\nFirst-Id: {id}");
        }
        let Self { files, bytes, .. } = self;
        let commit = Commit {
            tree: self.tree,
            parents: Vec::new(),
            time,
            message: format!(
                "{subject}\n\nNumber: {seq}\nStore: {store}\nFiles: {files}\nBytes: {bytes}\n{origin}\n"
            ),
        };
        let id = writer.commit(&commit)?;
        Ok(Snapshot {
            seq,
            id,
            first_id: first_id.unwrap_or(id),
            tree: commit.tree,
            time: commit.time,
            subject,
            files,
            bytes,
            store: store.into(),
            origin: self.origin,
        })
    }
}

impl Snapshot {
    pub fn read(objects: &Objects, seq: u64, id: Id) -> Result<Self> {
        let commit = objects
            .commit(id)
            .with_context(|| format!("snapshot {seq} cannot be read"))?;
        let trailers = Vec::from_iter(commit.trailers());
        let field = |key| {
            let found = trailers.iter().find(|(own, _)| *own == key);
            found.map_or("", |(_, value)| *value)
        };
        let origin = if field("Imported") == "yes" {
            Origin::Imported
        } else {
            let policy = field("Policy").into();
            Origin::WorkingTree { policy }
        };
        Ok(Self {
            seq,
            id,
            first_id: Id::from_hex(field("First-Id").as_bytes()).unwrap_or(id),
            tree: commit.tree,
            time: commit.time,
            subject: commit.subject().into(),
            files: field("Files").parse().unwrap_or(0),
            bytes: field("Bytes").parse().unwrap_or(0),
            store: field("Store").into(),
            origin,
        })
    }

    pub fn to_draft(&self) -> Draft {
        Draft {
            tree: self.tree,
            subject: self.subject.clone(),
            files: self.files,
            bytes: self.bytes,
            origin: self.origin.clone(),
        }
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
    /// The last cleared versions of the files that are held for a credential. They are pushed in the
    /// place of those, and never restored.
    pub stand_ins: Id,
    pub bulk: BulkParts,
    /// What the commands of the `dumps` setting wrote, by their names. They are local-only.
    pub dumps: Id,
}

impl Default for Parts {
    fn default() -> Self {
        Self {
            shared: HASH.empty_tree(),
            local: HASH.empty_tree(),
            modes: HASH.empty_blob(),
            local_modes: HASH.empty_blob(),
            notes: HASH.empty_blob(),
            git: HASH.empty_tree(),
            stand_ins: HASH.empty_tree(),
            bulk: BulkParts::default(),
            dumps: HASH.empty_tree(),
        }
    }
}

impl Parts {
    pub const FOUND: &str = "found";

    fn slots(&mut self) -> [(&'static str, Kind, &mut Id); 12] {
        [
            ("files", Kind::Dir, &mut self.shared),
            ("local", Kind::Dir, &mut self.local),
            ("modes", Kind::File, &mut self.modes),
            ("local-modes", Kind::File, &mut self.local_modes),
            ("notes", Kind::File, &mut self.notes),
            ("git", Kind::Dir, &mut self.git),
            ("stand-ins", Kind::Dir, &mut self.stand_ins),
            ("bulk", Kind::Dir, &mut self.bulk.files),
            ("bulk-modes", Kind::File, &mut self.bulk.modes),
            ("bulk-notes", Kind::File, &mut self.bulk.notes),
            ("bulk-stamps", Kind::File, &mut self.bulk.stamps),
            ("dumps", Kind::Dir, &mut self.dumps),
        ]
    }

    /// The three trees that hold the project's files. No file is in more than one.
    pub fn file_trees(&self) -> [Id; 3] {
        [self.shared, self.local, self.bulk.files]
    }

    pub fn read(objects: &Objects, tree: Id) -> Result<Self> {
        let mut parts = Self::default();
        for entry in objects.tree(tree)? {
            for (name, kind, slot) in parts.slots() {
                if entry.name == name && entry.kind == kind {
                    *slot = entry.id;
                }
            }
        }
        Ok(parts)
    }

    /// Empty parts are left out.
    pub fn write(self, writer: &Writer) -> Result<Id> {
        self.write_with_found(writer, HASH.empty_tree())
    }

    /// `found` is what a repair has kept without knowing its name. No part holds it, so it is neither
    /// restored nor pushed.
    pub fn write_with_found(self, writer: &Writer, found: Id) -> Result<Id> {
        self.write_beside(writer, (Self::FOUND, Kind::Dir, found))
    }

    /// With one more entry, which is no part.
    pub fn write_beside(mut self, writer: &Writer, extra: (&str, Kind, Id)) -> Result<Id> {
        let mut entries = Vec::new();
        let parts = self.slots().map(|(name, kind, id)| (name, kind, *id));
        for (name, kind, id) in parts.into_iter().chain([extra]) {
            if !id.is_empty_tree() && !id.is_empty_blob() {
                entries.push((name.as_bytes(), kind, id));
            }
        }
        writer.tree(entries)
    }

    /// The `found` of the snapshot with this tree.
    pub fn found_in(objects: &Objects, tree: Id) -> Result<Id> {
        let found = objects.lookup(tree, Self::FOUND.as_bytes())?;
        Ok(found.map_or(HASH.empty_tree(), |entry| entry.id))
    }

    /// The permissions of all paths together.
    pub fn all_modes(&self, objects: &Objects) -> Result<Modes> {
        let mut modes = Modes::decode(&objects.blob(self.modes)?)?;
        for list in [self.local_modes, self.bulk.modes] {
            modes
                .listed
                .extend(Modes::decode(&objects.blob(list)?)?.listed);
        }
        Ok(modes)
    }

    /// By path, with what the notes on bulk data say in the place of what they overrule.
    pub fn all_notes(&self, objects: &Objects) -> Result<BTreeMap<BString, Note>> {
        let own = self.read_notes(objects)?.into_iter();
        let all = own.chain(decode_notes(&objects.blob(self.bulk.notes)?)?);
        Ok(all.map(|note| (note.path.clone(), note)).collect())
    }

    /// These call all bulk data omitted.
    pub fn read_notes(&self, objects: &Objects) -> Result<Vec<Note>> {
        decode_notes(&objects.blob(self.notes)?)
    }
}
