//! Sums up a walk into what a git tree cannot hold: counts, permissions, empty folders and notes.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::cache::{EntryRecord, FolderRecord};
use super::trees::SplitIds;
use super::walked::WalkedTree;
use crate::platform::{self, Stat};
use crate::store::{HASH, Id, Keep, Kind, Modes, Note, Parts, Writer, encode_notes, join};

/// Waking the threads pays only near the top of a large tree, for a folder with many subfolders.
const PARALLEL_TREE_FOLDERS: usize = 300;
const PARALLEL_SUBFOLDERS: usize = 12;
/// A mode needs this many paths to become the usual one in place of the default.
const COMMON_MODE_PATHS: u64 = 16;

/// The arrays are indexed by [`Modes::slot`].
#[derive(Default)]
pub struct TreeTotals {
    pub files: u64,
    pub bytes: u64,
    /// Every folder that has a record.
    pub folders: HashSet<BString>,
    pub notes: Vec<Note>,
    shared_modes: Modes,
    local_modes: Modes,
    /// How many shared paths have the usual mode, and how many have each other one.
    usual_counts: [u64; 3],
    unusual_counts: [BTreeMap<u32, u64>; 3],
}

/// Which of the two lists of permissions a path belongs in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ModeList {
    Shared,
    Local,
}

/// `guess` is at the most common modes. A good one saves a second pass, and the result is the same.
pub fn sum_up(walked: &WalkedTree, guess: [u32; 3]) -> Result<TreeTotals> {
    let of_root = |usual| TreeTotals::of(walked, BString::default(), Some(Keep::Shared), usual);
    let totals = of_root(guess)?;
    let most_common = totals.most_common_modes();
    if most_common == guess {
        return Ok(totals);
    }
    of_root(most_common)
}

impl TreeTotals {
    pub fn usual_modes(&self) -> [u32; 3] {
        self.shared_modes.usual
    }

    /// The parts of a snapshot that the walk alone decides.
    pub fn write_parts(&self, writer: &Writer, roots: SplitIds) -> Result<Parts> {
        let notes = if self.notes.is_empty() {
            HASH.empty_blob()
        } else {
            writer.blob(&encode_notes(&self.notes))?
        };
        Ok(Parts {
            shared: roots.shared.unwrap_or(HASH.empty_tree()),
            local: roots.local.unwrap_or(HASH.empty_tree()),
            modes: write_modes(writer, &self.shared_modes)?,
            local_modes: write_modes(writer, &self.local_modes)?,
            notes,
            ..Parts::default()
        })
    }

    fn of(walked: &WalkedTree, path: BString, keep: Option<Keep>, usual: [u32; 3]) -> Result<Self> {
        let mut totals = Self::default();
        totals.shared_modes.usual = usual;
        totals.add_folder(walked, path, keep)?;
        Ok(totals)
    }

    fn add_folder(&mut self, walked: &WalkedTree, path: BString, keep: Option<Keep>) -> Result<()> {
        let folder = walked.folder(&path)?;
        self.add_folder_mode(&path, &folder, keep);
        let mut summed_ahead = self.sum_in_parallel(walked, &path, &folder)?.into_iter();
        for entry in &folder.entries {
            self.add_note(&path, entry);
            if !entry.entered {
                self.add_file(&path, entry);
            } else if let Some(inner) = summed_ahead.next() {
                self.absorb(inner);
            } else {
                self.add_folder(walked, join(&path, &entry.name), entry.keep)?;
            }
        }
        self.folders.insert(path);
        Ok(())
    }

    /// The totals of each subfolder, or none if that is not worth the threads.
    fn sum_in_parallel(
        &self,
        walked: &WalkedTree,
        path: &[u8],
        folder: &FolderRecord,
    ) -> Result<Vec<Self>> {
        let subfolders = || folder.entries.iter().filter(|entry| entry.entered);
        let is_deep = path.find_iter("/").nth(1).is_some();
        if is_deep
            || walked.cache.folder_count() < PARALLEL_TREE_FOLDERS
            || subfolders().count() < PARALLEL_SUBFOLDERS
        {
            return Ok(Vec::new());
        }
        let subfolders: Vec<_> = subfolders().collect();
        let usual = self.shared_modes.usual;
        let sum =
            |entry: &EntryRecord| Self::of(walked, join(path, &entry.name), entry.keep, usual);
        platform::threads()?.install(|| subfolders.into_par_iter().map(sum).collect())
    }

    fn add_note(&mut self, folder: &[u8], entry: &EntryRecord) {
        let reason = match entry.keep {
            Some(Keep::Omitted(reason)) => reason,
            // The files in a local-only folder have notes of their own.
            Some(Keep::LocalOnly(reason)) if !entry.entered => reason,
            _ => return,
        };
        self.notes.push(Note {
            path: join(folder, &entry.name),
            omitted: matches!(entry.keep, Some(Keep::Omitted(_))),
            reason,
        });
    }

    fn add_file(&mut self, folder: &[u8], entry: &EntryRecord) {
        if entry.blob.is_none() {
            return;
        }
        self.files += 1;
        self.bytes += entry.stat.size;
        let list = match entry.keep {
            Some(Keep::Shared) => ModeList::Shared,
            _ => ModeList::Local,
        };
        self.count_mode(&entry.stat, list);
        if self.is_unusual(&entry.stat) {
            self.list_mode(&join(folder, &entry.name), &entry.stat, list);
        }
    }

    /// A folder that is in neither tree is always listed, since nothing else records that it exists.
    fn add_folder_mode(&mut self, path: &[u8], folder: &FolderRecord, keep: Option<Keep>) {
        let is_in_shared_tree = folder.shared_tree.is_some() || path.is_empty();
        let is_in_a_tree = is_in_shared_tree || folder.local_tree.is_some();
        let list = match keep {
            _ if is_in_shared_tree => ModeList::Shared,
            _ if is_in_a_tree => ModeList::Local,
            Some(Keep::Shared) => ModeList::Shared,
            Some(Keep::LocalOnly(_)) => ModeList::Local,
            Some(Keep::Omitted(_)) | None => return,
        };
        self.count_mode(&folder.stat, list);
        if !is_in_a_tree || self.is_unusual(&folder.stat) {
            self.list_mode(path, &folder.stat, list);
        }
    }

    fn is_unusual(&self, stat: &Stat) -> bool {
        let slot = Modes::slot(Kind::of(stat));
        slot.is_some_and(|slot| stat.permissions() != self.shared_modes.usual[slot])
    }

    /// Only shared paths are counted, since the usual modes are published.
    fn count_mode(&mut self, stat: &Stat, list: ModeList) {
        if list == ModeList::Shared
            && let Some(slot) = Modes::slot(Kind::of(stat))
        {
            let mode = stat.permissions();
            if mode == self.shared_modes.usual[slot] {
                self.usual_counts[slot] += 1;
            } else {
                *self.unusual_counts[slot].entry(mode).or_default() += 1;
            }
        }
    }

    fn list_mode(&mut self, path: &[u8], stat: &Stat, list: ModeList) {
        let modes = match list {
            ModeList::Shared => &mut self.shared_modes,
            ModeList::Local => &mut self.local_modes,
        };
        let key = Modes::key(path, Kind::of(stat));
        modes.listed.insert(key, stat.permissions());
    }

    fn absorb(&mut self, other: Self) {
        self.files += other.files;
        self.bytes += other.bytes;
        self.folders.extend(other.folders);
        self.notes.extend(other.notes);
        self.shared_modes.listed.extend(other.shared_modes.listed);
        self.local_modes.listed.extend(other.local_modes.listed);
        for (slot, counts) in other.unusual_counts.into_iter().enumerate() {
            self.usual_counts[slot] += other.usual_counts[slot];
            for (mode, count) in counts {
                *self.unusual_counts[slot].entry(mode).or_default() += count;
            }
        }
    }

    fn most_common_modes(&self) -> [u32; 3] {
        std::array::from_fn(|slot| {
            let mut counts = self.unusual_counts[slot].clone();
            counts.insert(self.shared_modes.usual[slot], self.usual_counts[slot]);
            let most_common = counts
                .into_iter()
                .max_by_key(|(mode, count)| (*count, *mode));
            match most_common {
                Some((mode, count)) if count >= COMMON_MODE_PATHS => mode,
                _ => Modes::default().usual[slot],
            }
        })
    }
}

fn write_modes(writer: &Writer, modes: &Modes) -> Result<Id> {
    if *modes == Modes::default() {
        return Ok(HASH.empty_blob());
    }
    writer.blob(&modes.encode())
}
