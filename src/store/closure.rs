//! Finds the objects that some ids need. Unlike git's own walk, it puts up with the holes of a shallow or
//! partial clone and with malformed old commits.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use gix::objs::Kind as ObjectKind;

use super::entry::{Entry, Kind};
use super::id::Id;
use super::objects::Objects;
use super::paths::join;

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
    /// Those that the repository does not have. One that it has and cannot read is an error.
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
        while !self.is_cut_short()
            && let Some(id) = pending.pop()
        {
            pending.extend(self.add_object(id, shallow)?);
        }
        Ok(())
    }

    /// Returns the commits and tagged objects that it leads to.
    fn add_object(&mut self, id: Id, shallow: &HashSet<Id>) -> Result<Vec<Id>> {
        let is_known = (self.is_known)(id);
        if id.is_empty_tree() || self.seen.contains(&id) || (is_known && !self.rewalks_commits) {
            return Ok(Vec::new());
        }
        let kind = self.objects.kind_if_present(id)?;
        if kind == Some(ObjectKind::Tree) {
            self.add_tree(id)?;
            return Ok(Vec::new());
        }
        self.seen.insert(id);
        match kind {
            _ if is_known => {}
            Some(_) => self.found.push(id),
            None => self.missing.push(id),
        }
        match kind {
            Some(ObjectKind::Commit | ObjectKind::Tag) => self.follow_headers(id, shallow),
            _ => Ok(Vec::new()),
        }
    }

    /// Reads the header lines itself, since a strict parser refuses some old commits.
    fn follow_headers(&mut self, id: Id, shallow: &HashSet<Id>) -> Result<Vec<Id>> {
        let (_, content) = self.objects.raw(id)?;
        let mut next = Vec::new();
        for (key, value) in content.lines().map_while(|line| line.split_once_str(" ")) {
            match (key, Id::from_hex(value)) {
                (b"tree", Ok(tree)) => self.add_tree(tree)?,
                (b"object", Ok(target)) => next.push(target),
                (b"parent", Ok(parent)) if !shallow.contains(&id) => next.push(parent),
                _ => {}
            }
        }
        Ok(next)
    }

    fn add_tree(&mut self, root: Id) -> Result<()> {
        let mut pending = vec![(root, BString::default())];
        while !self.is_cut_short()
            && let Some((tree, folder)) = pending.pop()
        {
            if !self.enter(tree, &folder) {
                continue;
            }
            for entry in self.objects.tree(tree)? {
                let path = self.checked_path(&folder, &entry);
                if self.private_path.is_some() {
                    return Ok(());
                }
                match entry.kind {
                    Kind::Dir | Kind::ChunkedFile | Kind::ChunkedExecutable => {
                        pending.push((entry.id, path))
                    }
                    Kind::Gitlink => {}
                    Kind::File | Kind::Executable | Kind::Link => self.add_blob(entry.id),
                }
            }
        }
        Ok(())
    }

    /// Counts the tree, and says whether its entries have to be looked at.
    fn enter(&mut self, tree: Id, folder: &BString) -> bool {
        if (self.is_known)(tree) {
            return false;
        }
        let is_new = self.seen.insert(tree);
        let is_new_here = self.is_private.is_some() && self.seen_at.insert((tree, folder.clone()));
        if !is_new && !is_new_here {
            return false;
        }
        let is_present = self.objects.has(tree);
        if is_new && is_present {
            self.found.push(tree);
        } else if is_new && !tree.is_empty_tree() {
            self.missing.push(tree);
        }
        is_present
    }

    /// The entry's path, which is noted if it is private. A walk that checks no paths builds none.
    fn checked_path(&mut self, folder: &[u8], entry: &Entry) -> BString {
        let Some(is_private) = self.is_private else {
            return BString::default();
        };
        let path = join(folder, &entry.name);
        if is_private(&path, entry.kind == Kind::Dir) {
            self.private_path = Some(path.clone());
        }
        path
    }

    fn add_blob(&mut self, id: Id) {
        if !self.seen.insert(id) || (self.is_known)(id) {
            return;
        }
        if self.objects.has(id) {
            self.found.push(id);
        } else {
            self.missing.push(id);
        }
    }
}
