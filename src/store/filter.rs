//! Rewrites trees without some of their paths.

use std::collections::HashMap;

use anyhow::{Result, bail};
use bstr::BString;

use super::entry::Kind;
use super::id::Id;
use super::objects::{MAX_DEPTH, Objects};
use super::paths::join;
use super::writer::Writer;

/// Remembers its results, since neighbouring snapshots share nearly all of their trees.
pub struct TreeFilter<'a, F> {
    objects: &'a Objects,
    writer: &'a Writer,
    is_dropped: F,
    done: HashMap<(BString, Id), Id>,
}

impl<'a, F: Fn(&[u8], bool) -> bool> TreeFilter<'a, F> {
    /// `is_dropped` gets a path, and whether it is a folder.
    pub fn new(objects: &'a Objects, writer: &'a Writer, is_dropped: F) -> Self {
        Self {
            objects,
            writer,
            is_dropped,
            done: HashMap::new(),
        }
    }

    pub fn apply(&mut self, tree: Id) -> Result<Id> {
        let filtered = self.under(BString::default(), tree, 0)?;
        if filtered.is_empty_tree() {
            self.writer.tree([])
        } else {
            Ok(filtered)
        }
    }

    fn under(&mut self, folder: BString, tree: Id, depth: usize) -> Result<Id> {
        if let Some(done) = self.done.get(&(folder.clone(), tree)) {
            return Ok(*done);
        }
        if depth > MAX_DEPTH {
            bail!("the tree {tree} is nested more than {MAX_DEPTH} deep");
        }
        let entries = self.objects.tree(tree)?;
        let mut kept = Vec::new();
        let mut is_same = true;
        for entry in &entries {
            let path = join(&folder, &entry.name);
            let is_dir = entry.kind == Kind::Dir;
            if (self.is_dropped)(&path, is_dir) {
                is_same = false;
                continue;
            }
            let id = if is_dir {
                self.under(path, entry.id, depth + 1)?
            } else {
                entry.id
            };
            is_same &= id == entry.id && !id.is_empty_tree();
            if !id.is_empty_tree() {
                kept.push((entry.name.as_slice(), entry.kind, id));
            }
        }
        let filtered = if is_same {
            tree
        } else {
            self.writer.tree(kept)?
        };
        self.done.insert((folder, tree), filtered);
        Ok(filtered)
    }
}

/// The tree with all files of both. Where both have a path, `base` keeps its own.
pub fn overlay(objects: &Objects, writer: &Writer, base: Id, added: Id) -> Result<Id> {
    if added.is_empty_tree() {
        return Ok(base);
    }
    let mut entries = objects.tree(base)?;
    for entry in objects.tree(added)? {
        match entries.iter_mut().find(|own| own.name == entry.name) {
            Some(own) if own.kind == Kind::Dir && entry.kind == Kind::Dir => {
                own.id = overlay(objects, writer, own.id, entry.id)?;
            }
            Some(_) => {}
            None => entries.push(entry),
        }
    }
    writer.nested_tree(entries)
}
