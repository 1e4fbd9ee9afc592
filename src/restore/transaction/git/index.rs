//! Writes a repository's index from a saved state.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode, Stage, Stat};

use crate::platform;
use crate::restore::disk::{NameCheck, is_safe_path};
use crate::store::repo_state::Staged;
use crate::store::{Id, Objects, join};

const STAGES: [Stage; 4] = [Stage::Unconflicted, Stage::Base, Stage::Ours, Stage::Theirs];

/// By path and stage.
pub type IndexEntries = BTreeMap<(BString, u8), IndexedBlob>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct IndexedBlob {
    mode: u32,
    id: Id,
    flags: u32,
}

/// The index that `differences` describe against the tree `base`.
pub fn expand(objects: &Objects, base: Option<Id>, differences: &[Staged]) -> Result<IndexEntries> {
    let mut entries = IndexEntries::new();
    if let Some(base) = base {
        add_tree(objects, &mut entries, b"", base, 0)?;
    }
    overlay(objects, &mut entries, differences)?;
    Ok(entries)
}

pub fn overlay(
    objects: &Objects,
    entries: &mut IndexEntries,
    differences: &[Staged],
) -> Result<()> {
    for entry in differences {
        for stage in 0..4 {
            entries.remove(&(entry.path.clone(), stage));
        }
    }
    // Mode 0 only removes the path.
    for entry in differences.iter().filter(|entry| entry.mode != 0) {
        // A sparse index has one entry for a whole folder.
        if let Some(folder) = entry.path.strip_suffix(b"/") {
            add_tree(objects, entries, folder, entry.id, entry.flags)?;
        } else {
            let blob = IndexedBlob {
                mode: entry.mode,
                id: entry.id,
                flags: entry.flags,
            };
            entries.insert((entry.path.clone(), entry.stage), blob);
        }
    }
    Ok(())
}

fn add_tree(
    objects: &Objects,
    entries: &mut IndexEntries,
    folder: &[u8],
    tree: Id,
    flags: u32,
) -> Result<()> {
    for file in objects.files(tree)? {
        let mode = u32::from_str_radix(file.kind.git_mode(), 8)?;
        let blob = IndexedBlob {
            mode,
            id: file.id,
            flags,
        };
        entries.insert((join(folder, &file.name), 0), blob);
    }
    Ok(())
}

pub fn entries_of(objects: &Objects, index: &gix::index::File) -> Result<IndexEntries> {
    let staged: Vec<_> = index
        .entries()
        .iter()
        .map(|entry| Staged::of(index, entry))
        .collect();
    expand(objects, None, &staged)
}

/// Entries that `old` has as well keep their cached stat.
pub fn write(
    git_dir: &Path,
    hash: gix::hash::Kind,
    entries: &IndexEntries,
    old: Option<&gix::index::File>,
) -> Result<()> {
    let mut state = gix::index::State::new(hash);
    for ((path, stage), blob) in entries {
        if !is_safe_path(path, NameCheck::AnySystem) {
            continue;
        }
        let stage = STAGES[usize::from(*stage & 3)];
        let stat = old.and_then(|old| cached_stat(old, path, stage, blob.id));
        let mut flags =
            (Flags::from_bits_truncate(blob.flags) & Staged::FLAGS) | Flags::from_stage(stage);
        flags.set(
            Flags::EXTENDED,
            flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE),
        );
        let mode = Mode::from_bits_truncate(blob.mode);
        state.dangerously_push_entry(
            stat.unwrap_or_default(),
            blob.id,
            flags,
            mode,
            path.as_bstr(),
        );
    }
    state.sort_entries();
    let path = git_dir.join("index");
    let mut content = Vec::new();
    gix::index::File::from_state(state, &path).write_to(&mut content, Default::default())?;
    replace_under_git_lock(&path, &content)
}

fn cached_stat(old: &gix::index::File, path: &[u8], stage: Stage, id: Id) -> Option<Stat> {
    let entry = old.entry_by_path_and_stage(path.as_bstr(), stage)?;
    // Git distrusts a stat that is as new as its index. Under the new index's date it would trust it.
    let is_settled = i64::from(entry.stat.mtime.secs) < old.timestamp().unix_seconds();
    (entry.id == id && is_settled).then_some(entry.stat)
}

fn replace_under_git_lock(index: &Path, content: &[u8]) -> Result<()> {
    let lock = index.with_extension("lock");
    let mut file = std::fs::File::create_new(&lock)
        .context("git holds index.lock. Try again once it has finished")?;
    let written = file
        .write_all(content)
        .and_then(|()| platform::flush(&file));
    drop(file);
    let replaced = written.and_then(|()| std::fs::rename(&lock, index));
    if replaced.is_err() {
        // The first error is the one to report.
        let _ = std::fs::remove_file(&lock);
    }
    Ok(replaced?)
}
