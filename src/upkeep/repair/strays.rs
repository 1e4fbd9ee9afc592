//! The sound objects that nothing leads to. Some were cut off from their snapshot by a damaged tree or commit.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use gix::objs::Kind as ObjectKind;

use crate::store::{self, Entry, HASH, Id, Kind, Modes, Objects, Parts, Store};
use crate::text::MB;

/// What a stray can have been, going by its content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StrayKind {
    /// A snapshot's whole tree.
    Root,
    /// The states of its repositories, or that of one.
    GitState,
    Modes,
    Notes,
    Folder,
    File,
}

/// Only the outermost: what a stray tree holds is not listed.
pub struct Strays(BTreeMap<Id, StrayKind>);

impl Strays {
    /// The store must have been salvaged, so that all it holds can be read.
    pub fn find(store: &Store) -> Result<Self> {
        let objects = store.objects()?;
        let mut candidates = Vec::new();
        let mut named = HashSet::from([HASH.empty_tree(), HASH.empty_blob()]);
        for id in store::held_ids(&store.dir, HASH)? {
            match objects.kind(id)? {
                ObjectKind::Commit => _ = named.insert(objects.commit(id)?.tree),
                ObjectKind::Tree if is_pushed_state(&objects, id)? => {}
                ObjectKind::Tree => {
                    named.extend(objects.tree(id)?.into_iter().map(|entry| entry.id));
                    candidates.push(id);
                }
                ObjectKind::Blob => candidates.push(id),
                ObjectKind::Tag => {}
            }
        }
        candidates.retain(|id| !named.contains(id));
        let classify = |id| Ok((id, kind_of(&objects, id)?));
        let strays: Result<_> = candidates.into_iter().map(classify).collect();
        strays.map(Self)
    }

    pub fn of_kind(&self, kind: StrayKind) -> impl Iterator<Item = Id> {
        let alike = self.0.iter().filter(move |(_, own)| **own == kind);
        alike.map(|(id, _)| *id)
    }

    /// Those that may hold the user's work and are strays still, each named by its id.
    pub fn remaining_work(&self, store: &Store) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (id, kind) in Self::find(store)?.0 {
            let kind = match kind {
                _ if !self.0.contains_key(&id) => continue,
                StrayKind::GitState | StrayKind::Modes | StrayKind::Notes => continue,
                StrayKind::Root | StrayKind::Folder => Kind::Dir,
                StrayKind::File => Kind::File,
            };
            let name = id.to_string().into();
            entries.push(Entry { name, kind, id });
        }
        Ok(entries)
    }
}

/// The parts that a tree has, if it has nothing else.
fn as_parts(objects: &Objects, tree: Id) -> Result<Option<Parts>> {
    let parts = Parts::read(objects, tree)?;
    let is_all = parts.write(&store::Writer::dry())? == tree;
    let has_modes = !parts.modes.is_empty_blob() || !parts.local_modes.is_empty_blob();
    Ok((has_modes && is_all).then_some(parts))
}

/// A push writes such a tree for each snapshot, and soon lets go of it.
fn is_pushed_state(objects: &Objects, tree: Id) -> Result<bool> {
    let parts = as_parts(objects, tree)?;
    Ok(parts.is_some_and(|parts| parts.shared.is_empty_tree() && parts.local.is_empty_tree()))
}

fn kind_of(objects: &Objects, id: Id) -> Result<StrayKind> {
    if objects.kind(id)?.is_blob() {
        return kind_of_blob(objects, id);
    }
    if as_parts(objects, id)?.is_some() {
        return Ok(StrayKind::Root);
    }
    let has = |path: &[u8]| matches!(objects.lookup(id, path), Ok(Some(_)));
    if has(b"root/about") || (has(b"about") && has(b"refs")) {
        return Ok(StrayKind::GitState);
    }
    Ok(StrayKind::Folder)
}

fn kind_of_blob(objects: &Objects, id: Id) -> Result<StrayKind> {
    const LARGEST_RECORD: u64 = 16 * MB;
    if objects.size(id)? > LARGEST_RECORD {
        return Ok(StrayKind::File);
    }
    let content = objects.blob(id)?;
    let starts_as_notes = content.starts_with(b"local ") || content.starts_with(b"omitted ");
    Ok(
        if content.starts_with(b"usual ") && Modes::decode(&content).is_ok() {
            StrayKind::Modes
        } else if starts_as_notes && store::decode_notes(&content).is_ok() {
            StrayKind::Notes
        } else {
            StrayKind::File
        },
    )
}
