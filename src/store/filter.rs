//! Rewrites trees without some of their paths.

use std::collections::HashMap;

use anyhow::{Result, bail};
use bstr::BString;

use super::objects::MAX_DEPTH;
use super::{Id, Kind, Objects, Writer, join};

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
        let (entries, mut kept) = (self.objects.tree(tree)?, Vec::new());
        for entry in &entries {
            let (path, is_dir) = (join(&folder, &entry.name), entry.kind == Kind::Dir);
            if !(self.is_dropped)(&path, is_dir) {
                let id = if is_dir {
                    self.under(path, entry.id, depth + 1)?
                } else {
                    entry.id
                };
                kept.extend((!id.is_empty_tree()).then_some((
                    entry.name.as_slice(),
                    entry.kind,
                    id,
                )));
            }
        }
        let is_same = kept.len() == entries.len()
            && kept.iter().zip(&entries).all(|(new, old)| new.2 == old.id);
        let filtered = if is_same {
            tree
        } else {
            self.writer.tree(kept)?
        };
        self.done.insert((folder, tree), filtered);
        Ok(filtered)
    }
}
