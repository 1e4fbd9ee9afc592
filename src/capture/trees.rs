//! Writes the git trees for a walk, rebuilding only those at or above a changed folder.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::cache::CacheDamage;
use super::walked::WalkedTree;
use crate::store::{Id, Keep, Kind, Writer, join, prefixes};

/// What a folder adds to the shared tree and to the local-only tree, if anything.
#[derive(Clone, Copy, Default)]
pub struct SplitIds {
    pub shared: Option<Id>,
    pub local: Option<Id>,
}

/// Returns the root's trees. Every folder whose trees were rebuilt ends up in `walked.changed`.
pub fn write(writer: &Writer, walked: &mut WalkedTree) -> Result<SplitIds> {
    let mut stale = HashSet::new();
    for path in walked.changed.keys() {
        stale.insert(BString::default());
        stale.extend(prefixes(path).map(BString::from));
    }
    write_folder(writer, walked, &stale, b"")
}

fn write_folder(
    writer: &Writer,
    walked: &mut WalkedTree,
    stale: &HashSet<BString>,
    path: &[u8],
) -> Result<SplitIds> {
    if !stale.contains(path.as_bstr()) {
        let folder = walked.cache.summary(path).ok_or(CacheDamage)?;
        return Ok(SplitIds {
            shared: folder.shared_tree,
            local: folder.local_tree,
        });
    }
    let mut folder = walked.take_folder(path)?;
    let mut shared = Vec::new();
    let mut local = Vec::new();
    for entry in &folder.entries {
        if entry.entered {
            let ids = write_folder(writer, walked, stale, &join(path, &entry.name))?;
            let tree_entry = |id| (&*entry.name, Kind::Dir, id);
            shared.extend(ids.shared.map(tree_entry));
            local.extend(ids.local.map(tree_entry));
        } else if let Some((kind, id)) = entry.stored() {
            let part = if entry.keep == Some(Keep::Shared) {
                &mut shared
            } else {
                &mut local
            };
            part.push((&*entry.name, kind, id));
        }
    }
    let trees = SplitIds {
        shared: write_unless_empty(writer, shared)?,
        local: write_unless_empty(writer, local)?,
    };
    folder.shared_tree = trees.shared;
    folder.local_tree = trees.local;
    walked.changed.insert(path.into(), folder);
    Ok(trees)
}

fn write_unless_empty(writer: &Writer, entries: Vec<(&[u8], Kind, Id)>) -> Result<Option<Id>> {
    if entries.is_empty() {
        return Ok(None);
    }
    writer.tree(entries).map(Some)
}
