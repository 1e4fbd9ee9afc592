//! Writes a repository's index from a saved state.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::index::entry::{Flags, Mode, Stage};

use super::plan::is_safe_path;
use crate::platform;
use crate::store::repo_state::Staged;
use crate::store::{Id, Objects, join};

/// By path and stage: the mode, the id and the flags.
pub type Entries = BTreeMap<(BString, u8), (u32, Id, u32)>;

/// The index that `differences` describe against the tree `base`.
pub fn expand(objects: &Objects, base: Option<Id>, differences: &[Staged]) -> Result<Entries> {
    let mut entries = Entries::new();
    base.map_or(Ok(()), |base| add_tree(objects, &mut entries, b"", base, 0))?;
    overlay(objects, &mut entries, differences)?;
    Ok(entries)
}

pub fn overlay(objects: &Objects, entries: &mut Entries, differences: &[Staged]) -> Result<()> {
    for entry in differences {
        (0..4).for_each(|stage| _ = entries.remove(&(entry.path.clone(), stage)));
    }
    for Staged {
        path,
        stage,
        mode,
        id,
        flags,
    } in differences.iter().filter(|entry| entry.mode != 0)
    {
        match path.strip_suffix(b"/") {
            // A sparse index's one entry for a whole folder.
            Some(folder) => add_tree(objects, entries, folder, *id, *flags)?,
            None => _ = entries.insert((path.clone(), *stage), (*mode, *id, *flags)),
        }
    }
    Ok(())
}

fn add_tree(
    objects: &Objects,
    entries: &mut Entries,
    folder: &[u8],
    tree: Id,
    flags: u32,
) -> Result<()> {
    for file in objects.files(tree)? {
        entries.insert(
            (join(folder, &file.name), 0),
            (
                u32::from_str_radix(file.kind.git_mode(), 8)?,
                file.id,
                flags,
            ),
        );
    }
    Ok(())
}

pub fn entries_of(objects: &Objects, index: &gix::index::File) -> Result<Entries> {
    expand(
        objects,
        None,
        &index
            .entries()
            .iter()
            .map(|entry| Staged::of(index, entry))
            .collect::<Vec<_>>(),
    )
}

/// Takes git's own lock. Entries that `old` has as well keep their cached stat.
pub fn write(
    git_dir: &Path,
    hash: gix::hash::Kind,
    entries: &Entries,
    old: Option<&gix::index::File>,
) -> Result<()> {
    let mut state = gix::index::State::new(hash);
    for ((path, stage), (mode, id, flags)) in entries
        .iter()
        .filter(|((path, _), _)| is_safe_path(path, true))
    {
        let stage =
            [Stage::Unconflicted, Stage::Base, Stage::Ours, Stage::Theirs][usize::from(*stage & 3)];
        let cached = old
            .and_then(|old| old.entry_by_path_and_stage(path.as_bstr(), stage))
            .filter(|old| old.id == *id);
        // A stat that was racy under the old index's date would pass for clean under the new one's.
        let settled = old.map_or(0, |old| old.timestamp().unix_seconds());
        let stat = cached
            .map(|old| old.stat)
            .filter(|stat| i64::from(stat.mtime.secs) < settled)
            .unwrap_or_default();
        let mut flags =
            (Flags::from_bits_truncate(*flags) & Staged::FLAGS) | Flags::from_stage(stage);
        flags.set(
            Flags::EXTENDED,
            flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE),
        );
        state.dangerously_push_entry(
            stat,
            *id,
            flags,
            Mode::from_bits_truncate(*mode),
            path.as_bstr(),
        );
    }
    state.sort_entries();
    let (path, lock) = (git_dir.join("index"), git_dir.join("index.lock"));
    let mut content = Vec::new();
    gix::index::File::from_state(state, &path).write_to(&mut content, Default::default())?;
    let mut file = std::fs::File::create_new(&lock)
        .context("git holds index.lock. Try again once it has finished")?;
    let written =
        std::io::Write::write_all(&mut file, &content).and_then(|()| platform::flush(&file));
    drop(file);
    Ok(written
        .and_then(|()| std::fs::rename(&lock, &path))
        .inspect_err(|_| _ = std::fs::remove_file(&lock))?)
}
