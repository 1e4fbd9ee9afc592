//! Turns what was surveyed and copied into a snapshot's parts.

use anyhow::Result;
use bstr::BString;

use super::copy::CopyOutcome;
use super::progress::{BulkStatus, CopyProgress};
use super::survey::{BulkUnit, RootSurvey, SeenFile};
use crate::store::{
    BulkParts, BulkStamps, Entry, HASH, Kind, Modes, Note, Objects, Reason, Stamp, Store, Writer,
    decode_notes, encode_notes,
};

/// Past this many unsaved files, their folder gets one note in the place of theirs.
const MOST_NAMED: usize = 1000;

#[derive(Clone, Copy, Default)]
pub struct CapturedBulk {
    pub parts: BulkParts,
    /// Of what is held.
    pub files: u64,
    pub bytes: u64,
    pub status: BulkStatus,
    pub is_behind: bool,
}

struct UnsavedFile {
    path: BString,
    reason: Reason,
    stamp: Stamp,
}

pub struct BulkAssembly<'a> {
    surveys: &'a [RootSurvey],
    stamps: BulkStamps,
    modes: Modes,
    held: Vec<Entry>,
    /// For each root.
    unsaved: Vec<Vec<UnsavedFile>>,
    captured: CapturedBulk,
}

impl<'a> BulkAssembly<'a> {
    pub fn new(surveys: &'a [RootSurvey], rules: Stamp, usual_modes: [u32; 3]) -> Self {
        let files = || surveys.iter().flat_map(|root| &root.found.files);
        let mut captured = CapturedBulk::default();
        captured.status.files = files().count() as u64;
        captured.status.bytes = files().map(|file| file.stat.size).sum();
        Self {
            surveys,
            stamps: BulkStamps {
                rules,
                roots: surveys
                    .iter()
                    .map(|root| (root.path.clone(), root.stamp))
                    .collect(),
                ..BulkStamps::default()
            },
            modes: Modes {
                usual: usual_modes,
                ..Modes::default()
            },
            held: Vec::new(),
            unsaved: surveys.iter().map(|_| Vec::new()).collect(),
            captured,
        }
    }

    /// The newest snapshot's parts, if they hold every file, and none has changed.
    pub fn as_before(
        &self,
        objects: &Objects,
        parts: BulkParts,
        stamps: &BulkStamps,
    ) -> Option<CapturedBulk> {
        if *stamps != self.stamps {
            return None;
        }
        let notes = decode_notes(&objects.blob(parts.notes).ok()?).ok()?;
        let BulkStatus { files, bytes, .. } = self.captured.status;
        (notes == self.notes()).then_some(CapturedBulk {
            parts,
            files,
            bytes,
            status: BulkStatus {
                saved_bytes: bytes,
                ..self.captured.status
            },
            is_behind: false,
        })
    }

    /// `outcomes` are in the order of `units`.
    pub fn write(
        mut self,
        store: &Store,
        writer: &Writer,
        units: &[BulkUnit],
        outcomes: Vec<CopyOutcome>,
    ) -> Result<CapturedBulk> {
        let progress = CopyProgress::load(store);
        for (unit, outcome) in units.iter().zip(outcomes) {
            self.count(unit, &outcome, &progress);
            self.add(unit, outcome);
        }
        self.add_folders();
        for unsaved in &mut self.unsaved {
            unsaved.sort_by(|a, b| a.path.cmp(&b.path));
            if unsaved.len() <= MOST_NAMED {
                self.stamps
                    .unsaved
                    .extend(unsaved.iter().map(|file| (file.path.clone(), file.stamp)));
            }
        }
        let notes = self.notes();
        let mut parts = BulkParts {
            notes: writer.blob(&encode_notes(&notes))?,
            stamps: writer.blob(&self.stamps.encode())?,
            ..BulkParts::default()
        };
        if !self.modes.listed.is_empty() {
            parts.modes = writer.blob(&self.modes.encode())?;
        }
        parts.files = if self.held.is_empty() {
            HASH.empty_tree()
        } else {
            writer.nested_tree(self.held)?
        };
        Ok(CapturedBulk {
            parts,
            is_behind: notes.iter().any(|note| note.reason == Reason::Behind),
            ..self.captured
        })
    }

    fn count(&mut self, unit: &BulkUnit, outcome: &CopyOutcome, progress: &CopyProgress) {
        let status = &mut self.captured.status;
        match outcome {
            Ok(_) => status.saved_bytes += unit.size(),
            Err(Reason::Behind) => {
                let copied = progress
                    .bytes_of(&unit.first().path)
                    .min(unit.size().saturating_sub(1));
                status.saved_bytes += copied;
                status.pending_bytes += unit.size() - copied;
            }
            Err(_) => status.unsaved_bytes += unit.size(),
        }
    }

    fn add(&mut self, unit: &BulkUnit, outcome: CopyOutcome) {
        match outcome {
            Ok(files) => {
                let is_held = |seen: &SeenFile| files.iter().any(|file| file.stat == seen.stat);
                if !unit.seen().all(is_held) {
                    // What is held is not what was surveyed, so no later survey may pass for this one.
                    let root = self.surveys[unit.files[0].0].path.clone();
                    self.stamps.roots.insert(root, Stamp(fastrand::u128(..)));
                }
                for file in files {
                    self.add_mode(&file.path, Kind::of(&file.stat), file.stat.permissions());
                    self.captured.files += 1;
                    self.captured.bytes += file.stat.size;
                    self.held.push(file.entry());
                }
            }
            Err(reason) => {
                for (root, file) in &unit.files {
                    // It may be filled in later.
                    if reason == Reason::Behind {
                        self.add_mode(&file.path, Kind::of(&file.stat), file.stat.permissions());
                    }
                    let path = file.path.clone();
                    self.unsaved[*root].push(UnsavedFile {
                        path,
                        reason,
                        stamp: unit.stamp,
                    });
                }
            }
        }
    }

    fn add_mode(&mut self, path: &[u8], kind: Kind, permissions: u32) {
        if Modes::slot(kind).is_some_and(|slot| self.modes.usual[slot] != permissions) {
            self.modes
                .listed
                .insert(Modes::key(path, kind), permissions);
        }
    }

    fn add_folders(&mut self) {
        for (at, root) in self.surveys.iter().enumerate() {
            let unsaved = &self.unsaved[at];
            let is_left_out = unsaved.iter().all(|file| file.reason != Reason::Behind)
                && unsaved.len() == root.found.files.len();
            if is_left_out && !unsaved.is_empty() {
                continue;
            }
            for folder in &root.found.folders {
                self.add_mode(&folder.path, Kind::Dir, folder.permissions);
                if folder.is_empty {
                    self.modes
                        .listed
                        .insert(Modes::key(&folder.path, Kind::Dir), folder.permissions);
                }
            }
        }
    }

    /// Of two notes for a path, the last counts.
    fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for (root, unsaved) in self.surveys.iter().zip(&self.unsaved) {
            notes.push(Note {
                path: root.path.clone(),
                omitted: false,
                reason: root.reason,
            });
            notes.extend(root.found.omitted.iter().cloned());
            match root.cut_short.or(reason_for_all(root, unsaved)) {
                Some(reason) => notes.push(Note::omission(root.path.clone(), reason)),
                None => notes.extend(
                    unsaved
                        .iter()
                        .map(|file| Note::omission(file.path.clone(), file.reason)),
                ),
            }
        }
        notes
    }
}

/// Why the root as a whole counts as omitted, if its unsaved files are not named one by one.
fn reason_for_all(root: &RootSurvey, unsaved: &[UnsavedFile]) -> Option<Reason> {
    let first = unsaved.first()?.reason;
    if unsaved.len() > MOST_NAMED {
        let is_behind = unsaved.iter().any(|file| file.reason == Reason::Behind);
        return Some(if is_behind { Reason::Behind } else { first });
    }
    let keeps_none = first == root.reason && unsaved.len() == root.found.files.len();
    keeps_none.then_some(first)
}
