//! A repository's index, as its differences from a tree. Git's cache of tree ids lets whole folders
//! be skipped.

use std::collections::HashMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use gix::index::extension::Tree as CachedTree;
use gix::index::{Entry, File};

use super::rules::prefix_length;
use crate::store::repo_state::Staged;
use crate::store::{Id, Kind, Objects, join};

pub fn differences(index: &File, objects: &Objects, base: Id) -> Result<Vec<Staged>> {
    let mut comparison = IndexComparison {
        index,
        objects,
        hash: base.kind(),
        differences: Vec::new(),
    };
    comparison.compare_folder(b"", index.entries(), base, index.tree())?;
    let mut differences = comparison.differences;
    for entry in index.entries() {
        if entry.flags.intersects(Staged::FLAGS) {
            differences.push(Staged::of(index, entry));
        }
    }
    differences.sort();
    differences.dedup();
    Ok(differences)
}

struct IndexComparison<'a> {
    index: &'a File,
    objects: &'a Objects,
    hash: gix::hash::Kind,
    differences: Vec<Staged>,
}

/// A name in a folder. A file and a folder of the same name are different children.
#[derive(PartialEq, Eq, Hash)]
struct ChildName<'a> {
    name: &'a [u8],
    is_dir: bool,
}

impl<'a> IndexComparison<'a> {
    /// `entries` are those of the index under `folder`, and `base` is the folder's committed tree.
    fn compare_folder(
        &mut self,
        folder: &[u8],
        entries: &[Entry],
        base: Id,
        cached: Option<&CachedTree>,
    ) -> Result<()> {
        let count = Some(entries.len() as u32);
        if cached.is_some_and(|cached| cached.id == base && cached.num_entries == count) {
            return Ok(());
        }
        // A sparse index has one entry, ending in a slash, for a whole folder. That entry is
        // listed in any case, because of its flag.
        if let [only] = entries
            && only.path(self.index).len() == prefix_length(folder)
        {
            if only.id != base {
                self.remove_all(folder, base)?;
            }
            return Ok(());
        }
        self.compare_children(folder, entries, base, cached)
    }

    fn compare_children(
        &mut self,
        folder: &[u8],
        entries: &[Entry],
        base: Id,
        cached: Option<&CachedTree>,
    ) -> Result<()> {
        let tree = self.objects.tree(base)?;
        let mut committed = HashMap::new();
        for entry in &tree {
            let name = entry.name.as_slice();
            let is_dir = entry.kind == Kind::Dir;
            committed.insert(ChildName { name, is_dir }, (entry.kind, entry.id));
        }
        let mut rest = entries;
        while let Some(first) = rest.first() {
            let child = self.child_name(folder, first);
            let length = rest.partition_point(|entry| self.child_name(folder, entry) == child);
            let (group, after) = rest.split_at(length.max(1));
            rest = after;
            let old = committed.remove(&child);
            if child.is_dir {
                let base = old.map_or(self.hash.empty_tree(), |(_, id)| id);
                let cached = cached.and_then(|cached| cached_child(cached, child.name));
                self.compare_folder(&join(folder, child.name), group, base, cached)?;
            } else {
                self.compare_file(group, old);
            }
        }
        for (child, (_, id)) in committed {
            let path = join(folder, child.name);
            if child.is_dir {
                self.remove_all(&path, id)?;
            } else {
                self.remove(path);
            }
        }
        Ok(())
    }

    /// `stages` has one entry, or one for each side of a conflict.
    fn compare_file(&mut self, stages: &[Entry], committed: Option<(Kind, Id)>) {
        let first = &stages[0];
        let is_conflict = first.stage_raw() != 0;
        if let Some((kind, id)) = committed {
            if is_conflict {
                self.remove(first.path(self.index).into());
            } else if id == first.id && kind.git_mode() == format!("{:o}", first.mode.bits()) {
                return;
            }
        }
        let staged = stages.iter().map(|entry| Staged::of(self.index, entry));
        self.differences.extend(staged);
    }

    /// The child of `folder` that the entry is, or lies in.
    fn child_name(&self, folder: &[u8], entry: &Entry) -> ChildName<'a> {
        let inside = &entry.path(self.index).as_bytes()[prefix_length(folder)..];
        let slash = inside.find_byte(b'/');
        ChildName {
            name: &inside[..slash.unwrap_or(inside.len())],
            is_dir: slash.is_some(),
        }
    }

    fn remove_all(&mut self, folder: &[u8], tree: Id) -> Result<()> {
        for file in self.objects.files(tree)? {
            self.remove(join(folder, &file.name));
        }
        Ok(())
    }

    fn remove(&mut self, path: BString) {
        self.differences.push(Staged {
            path,
            stage: 0,
            mode: 0,
            id: self.hash.null(),
            flags: 0,
        });
    }
}

fn cached_child<'t>(cached: &'t CachedTree, name: &[u8]) -> Option<&'t CachedTree> {
    let mut children = cached.children.iter();
    children.find(|child| child.name.as_slice() == name)
}
