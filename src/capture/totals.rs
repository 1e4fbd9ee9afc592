//! Sums up a walk into what a git tree cannot hold: counts, permissions, empty folders and notes.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::cache::{EntryRecord, FolderRecord, FolderSummary};
use super::focus::is_restless;
use super::trees::SplitIds;
use super::walked::WalkedTree;
use crate::platform::Stat;
use crate::store::{HASH, Id, Keep, Kind, Modes, Note, Parts, Writer, encode_notes, join};

/// A mode needs this many paths to become the usual one in place of the default.
const COMMON_MODE_PATHS: u64 = 16;

/// The arrays are indexed by [`Modes::slot`].
#[derive(Default)]
pub struct TreeTotals {
    pub root: FolderSummary,
    /// Of the folders whose cached summary was not enough.
    pub summaries: HashMap<BString, FolderSummary>,
    pub notes: Vec<Note>,
    shared_modes: Modes,
    local_modes: Modes,
    /// How many shared paths have each mode that is not the usual one.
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
    let of_root = |usual| TreeTotals::of(walked, usual);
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

    fn of(walked: &WalkedTree, usual: [u32; 3]) -> Result<Self> {
        let mut totals = Self::default();
        totals.shared_modes.usual = usual;
        totals.root = totals.add_folder(walked, BString::default(), Some(Keep::Shared))?;
        Ok(totals)
    }

    fn add_folder(
        &mut self,
        walked: &WalkedTree,
        path: BString,
        keep: Option<Keep>,
    ) -> Result<FolderSummary> {
        if let Some(summary) = self.sufficient_summary(walked, &path) {
            return Ok(summary);
        }
        let folder = walked.folder(&path)?;
        let listed_before = self.count_listed();
        let mut summary = FolderSummary {
            shared_tree: folder.shared_tree,
            local_tree: folder.local_tree,
            ..FolderSummary::default()
        };
        summary.holds.restless = folder.rules.is_none();
        self.add_folder_mode(&mut summary, &path, &folder, keep);
        for entry in &folder.entries {
            self.add_note(&path, entry);
            summary.holds.restless |= is_restless(entry);
            summary.holds.asking_git |= entry.depends_on_repository();
            if entry.entered {
                summary.add(&self.add_folder(walked, join(&path, &entry.name), entry.keep)?);
            } else {
                self.add_file(&mut summary, &path, entry);
            }
        }
        summary.holds.listed = self.count_listed() > listed_before;
        self.summaries.insert(path, summary);
        Ok(summary)
    }

    /// The cached summary, if the folder is unchanged and adds to no list.
    fn sufficient_summary(&self, walked: &WalkedTree, path: &[u8]) -> Option<FolderSummary> {
        let counts_same_modes = walked.cache.usual_modes() == Some(self.usual_modes());
        if !counts_same_modes || walked.changed.contains_key(path.as_bstr()) {
            return None;
        }
        walked
            .cache
            .summary(path)
            .filter(|summary| !summary.holds.listed)
    }

    fn count_listed(&self) -> usize {
        self.notes.len() + self.shared_modes.listed.len() + self.local_modes.listed.len()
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

    fn add_file(&mut self, summary: &mut FolderSummary, folder: &[u8], entry: &EntryRecord) {
        if entry.blob.is_none() {
            return;
        }
        summary.files += 1;
        summary.bytes += entry.stat.size;
        let list = match entry.keep {
            Some(Keep::Shared) => ModeList::Shared,
            _ => ModeList::Local,
        };
        self.count_mode(summary, &entry.stat, list);
        if self.is_unusual(&entry.stat) {
            self.list_mode(&join(folder, &entry.name), &entry.stat, list);
        }
    }

    /// A folder that is in neither tree is always listed, since nothing else records that it exists.
    fn add_folder_mode(
        &mut self,
        summary: &mut FolderSummary,
        path: &[u8],
        folder: &FolderRecord,
        keep: Option<Keep>,
    ) {
        let is_in_shared_tree = folder.shared_tree.is_some() || path.is_empty();
        let is_in_a_tree = is_in_shared_tree || folder.local_tree.is_some();
        let list = match keep {
            _ if is_in_shared_tree => ModeList::Shared,
            _ if is_in_a_tree => ModeList::Local,
            Some(Keep::Shared) => ModeList::Shared,
            Some(Keep::LocalOnly(_)) => ModeList::Local,
            Some(Keep::Omitted(_)) | None => return,
        };
        self.count_mode(summary, &folder.stat, list);
        if !is_in_a_tree || self.is_unusual(&folder.stat) {
            self.list_mode(path, &folder.stat, list);
        }
    }

    fn is_unusual(&self, stat: &Stat) -> bool {
        let slot = Modes::slot(Kind::of(stat));
        slot.is_some_and(|slot| stat.permissions() != self.shared_modes.usual[slot])
    }

    /// Only shared paths are counted, since the usual modes are published.
    fn count_mode(&mut self, summary: &mut FolderSummary, stat: &Stat, list: ModeList) {
        if list == ModeList::Shared
            && let Some(slot) = Modes::slot(Kind::of(stat))
        {
            let mode = stat.permissions();
            if mode == self.shared_modes.usual[slot] {
                summary.usual_counts[slot] += 1;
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

    fn most_common_modes(&self) -> [u32; 3] {
        std::array::from_fn(|slot| {
            let mut counts = self.unusual_counts[slot].clone();
            counts.insert(self.shared_modes.usual[slot], self.root.usual_counts[slot]);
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
