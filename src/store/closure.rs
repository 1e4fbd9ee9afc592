//! Finds the objects that some ids need. Unlike git's own walk, it puts up with the holes of a shallow or
//! partial clone and with malformed old commits.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use gix::objs::Kind as ObjectKind;

use super::{Id, Kind, Objects, join};
use crate::git::Git;

/// Takes a path, and whether it is a folder.
type PathTest<'a> = &'a dyn Fn(&[u8], bool) -> bool;

pub struct Closure<'a> {
    objects: &'a Objects,
    /// Objects that the receiver has, with all that they need.
    pub is_known: &'a dyn Fn(Id) -> bool,
    /// Walks past known commits, whose parents the receiver may lack.
    pub rewalks_commits: bool,
    /// The walk ends at the first path that this accepts.
    pub is_private: Option<PathTest<'a>>,
    /// The walk ends once it has found this many objects.
    pub limit: usize,
    pub found: Vec<Id>,
    pub missing: Vec<Id>,
    pub private_path: Option<BString>,
    seen: HashSet<Id>,
    /// Where paths matter, a tree is looked at under each of its names.
    seen_at: HashSet<(Id, BString)>,
}

impl<'a> Closure<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            is_known: &|_| false,
            rewalks_commits: false,
            is_private: None,
            limit: usize::MAX,
            found: Vec::new(),
            missing: Vec::new(),
            private_path: None,
            seen: HashSet::new(),
            seen_at: HashSet::new(),
        }
    }

    pub fn is_cut_short(&self) -> bool {
        self.private_path.is_some() || self.found.len() >= self.limit
    }

    /// The parents of `shallow` commits are left out.
    pub fn add(
        &mut self,
        roots: impl IntoIterator<Item = Id>,
        shallow: &HashSet<Id>,
    ) -> Result<()> {
        let mut pending: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = pending.pop().filter(|_| !self.is_cut_short()) {
            let is_known = (self.is_known)(id);
            if id.is_empty_tree() || self.seen.contains(&id) || (is_known && !self.rewalks_commits)
            {
                continue;
            }
            let kind = self.objects.kind(id).ok();
            if kind == Some(ObjectKind::Tree) {
                self.add_tree(id)?;
                continue;
            }
            self.seen.insert(id);
            if !is_known {
                if kind.is_some() {
                    &mut self.found
                } else {
                    &mut self.missing
                }
                .push(id);
            }
            if matches!(kind, Some(ObjectKind::Commit | ObjectKind::Tag)) {
                let (_, content) = self.objects.raw(id)?;
                let headers = content.lines().map_while(|line| line.split_once_str(" "));
                for (key, value) in headers {
                    match (key, Id::from_hex(value)) {
                        (b"tree", Ok(tree)) => self.add_tree(tree)?,
                        (b"object", Ok(target)) => pending.push(target),
                        (b"parent", Ok(parent)) if !shallow.contains(&id) => pending.push(parent),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn add_tree(&mut self, root: Id) -> Result<()> {
        let mut pending = vec![(root, BString::default())];
        while let Some((tree, folder)) = pending.pop().filter(|_| !self.is_cut_short()) {
            if (self.is_known)(tree) {
                continue;
            }
            let is_new = self.seen.insert(tree);
            let is_new_here =
                self.is_private.is_some() && self.seen_at.insert((tree, folder.clone()));
            if !is_new && !is_new_here {
                continue;
            }
            if !self.objects.has(tree) {
                self.missing
                    .extend((is_new && !tree.is_empty_tree()).then_some(tree));
                continue;
            }
            self.found.extend(is_new.then_some(tree));
            for entry in self.objects.tree(tree)? {
                let is_dir = entry.kind == Kind::Dir;
                let path = self
                    .is_private
                    .map(|_| join(&folder, &entry.name))
                    .unwrap_or_default();
                if self
                    .is_private
                    .is_some_and(|is_private| is_private(&path, is_dir))
                {
                    self.private_path = Some(path);
                    return Ok(());
                }
                if is_dir {
                    pending.push((entry.id, path));
                } else if entry.kind != Kind::Gitlink
                    && self.seen.insert(entry.id)
                    && !(self.is_known)(entry.id)
                {
                    if self.objects.has(entry.id) {
                        &mut self.found
                    } else {
                        &mut self.missing
                    }
                    .push(entry.id);
                }
            }
        }
        Ok(())
    }
}

/// Adds objects of the repository `from` to `to` as one pack, and returns the pack's path without its
/// extension. `from` is only read. Data that is compressed already is copied as it is.
pub fn copy_objects(from: &Path, to: &Path, ids: &[Id]) -> Result<Option<std::path::PathBuf>> {
    if ids.is_empty() {
        return Ok(None);
    }
    let base = to.join("objects/pack/pack");
    let git = [
        "core.fsync=pack,pack-metadata",
        "pack.writeReverseIndex=false",
        "pack.packSizeLimit=0",
        "pack.compression=1",
    ];
    let name = git
        .into_iter()
        .fold(Git::at(to).borrowing(from), Git::config)
        .args([
            "pack-objects",
            "-q",
            "--delta-base-offset",
            "--window=1",
            "--threads=1",
        ])
        .arg(&base)
        .input(ids.iter().map(|id| format!("{id}\n")).collect::<String>())
        .read()?;
    crate::platform::sync_dir(&to.join("objects/pack"))?;
    Ok(Some(
        base.with_file_name(format!("pack-{}", name.trim().as_bstr())),
    ))
}
