//! A repository's index, as its differences from a tree. Git's cache of tree ids lets whole folders be skipped.

use anyhow::Result;
use bstr::{BString, ByteSlice};
use gix::index::extension::Tree as CachedTree;
use gix::index::{Entry, File};

use crate::store::repo_state::Staged;
use crate::store::{Id, Kind, Objects, join};

pub fn differences(index: &File, objects: &Objects, base: Id) -> Result<Vec<Staged>> {
    let mut comparison = Comparison {
        index,
        objects,
        found: Vec::new(),
    };
    comparison.folder(b"", index.entries(), base, index.tree())?;
    let flagged = index
        .entries()
        .iter()
        .filter(|entry| entry.flags.intersects(Staged::FLAGS));
    let mut found = comparison.found;
    found.extend(flagged.map(|entry| Staged::of(index, entry)));
    found.sort();
    found.dedup();
    Ok(found)
}

struct Comparison<'a> {
    index: &'a File,
    objects: &'a Objects,
    found: Vec<Staged>,
}

impl Comparison<'_> {
    fn folder(
        &mut self,
        folder: &[u8],
        entries: &[Entry],
        base: Id,
        cached: Option<&CachedTree>,
    ) -> Result<()> {
        if cached.is_some_and(|cached| {
            cached.id == base && cached.num_entries == Some(entries.len() as u32)
        }) {
            return Ok(());
        }
        let skip = if folder.is_empty() {
            0
        } else {
            folder.len() + 1
        };
        // A sparse index has one entry, ending in a slash, for a whole folder. Its flag gets it listed.
        if let [only] = entries
            && only.path(self.index).len() == skip
        {
            return if only.id == base {
                Ok(())
            } else {
                self.remove_all(folder, base)
            };
        }
        let index = self.index;
        let first_component = |entry: &Entry| {
            let rest = &entry.path(index).as_bytes()[skip..];
            rest.find_byte(b'/')
                .map_or((rest, false), |end| (&rest[..end], true))
        };
        let mut committed: std::collections::HashMap<(BString, bool), (Kind, Id)> =
            (self.objects.tree(base)?.into_iter())
                .map(|entry| {
                    (
                        (entry.name, entry.kind == Kind::Dir),
                        (entry.kind, entry.id),
                    )
                })
                .collect();
        let mut rest = entries;
        while let Some(first) = rest.first() {
            let (name, is_dir) = first_component(first);
            let group;
            (group, rest) = rest.split_at(
                rest.partition_point(|entry| first_component(entry) == (name, is_dir))
                    .max(1),
            );
            let old = committed.remove(&(name.into(), is_dir));
            if is_dir {
                let cached = cached.and_then(|cached| {
                    cached
                        .children
                        .iter()
                        .find(|child| child.name.as_slice() == name)
                });
                self.folder(
                    &join(folder, name),
                    group,
                    old.map_or(base.kind().empty_tree(), |(_, id)| id),
                    cached,
                )?;
                continue;
            }
            let is_same = |(kind, id): (Kind, Id)| {
                id == first.id && kind.git_mode() == format!("{:o}", first.mode.bits())
            };
            if first.stage_raw() != 0 || !old.is_some_and(is_same) {
                if first.stage_raw() != 0 && old.is_some() {
                    self.remove(join(folder, name), base);
                }
                self.found
                    .extend(group.iter().map(|entry| Staged::of(index, entry)));
            }
        }
        for ((name, is_dir), (_, id)) in committed {
            if is_dir {
                self.remove_all(&join(folder, &name), id)?
            } else {
                self.remove(join(folder, &name), base)
            }
        }
        Ok(())
    }

    fn remove_all(&mut self, folder: &[u8], tree: Id) -> Result<()> {
        self.objects
            .files(tree)?
            .iter()
            .for_each(|file| self.remove(join(folder, &file.name), tree));
        Ok(())
    }

    fn remove(&mut self, path: BString, like: Id) {
        self.found.push(Staged {
            path,
            stage: 0,
            mode: 0,
            id: like.kind().null(),
            flags: 0,
        });
    }
}
