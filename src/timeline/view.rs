//! A snapshot as one tree of files and folders, whatever part each is kept in.

use std::cell::RefCell;
use std::collections::hash_map;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::change::{Change, Item};
use super::revision::Revision;
use crate::store::{
    Entry, Id, Kind, Modes, Note, Objects, Parts, Reason, Snapshot, is_within, join, prefixes,
};
use crate::text;

const NAMED_LOSSES: usize = 20;

type TreeEntries = HashMap<BString, (Kind, Id)>;

pub struct View<'a> {
    pub objects: &'a Objects,
    pub parts: Parts,
    /// By path.
    pub notes: Arc<BTreeMap<BString, Note>>,
    modes: Arc<Modes>,
    trees: RefCell<HashMap<Id, TreeEntries>>,
}

/// The lists of the view that was made last. Neighbouring snapshots mostly have the same.
#[derive(Default)]
pub struct ViewLists {
    parts: Parts,
    notes: Arc<BTreeMap<BString, Note>>,
    modes: Arc<Modes>,
}

impl<'a> View<'a> {
    pub fn new(objects: &'a Objects, parts: Parts) -> Result<Self> {
        Self::reusing(objects, parts, &mut ViewLists::default())
    }

    /// For a caller that makes many views.
    pub fn reusing(objects: &'a Objects, parts: Parts, last: &mut ViewLists) -> Result<Self> {
        let mut notes = last.notes.clone();
        if [parts.notes, parts.bulk.notes] != [last.parts.notes, last.parts.bulk.notes] {
            notes = Arc::new(parts.all_notes(objects)?);
        }
        let mut modes = last.modes.clone();
        let lists = |parts: Parts| [parts.modes, parts.local_modes, parts.bulk.modes];
        if lists(parts) != lists(last.parts) {
            modes = Arc::new(parts.all_modes(objects)?);
        }
        *last = ViewLists {
            parts,
            notes: notes.clone(),
            modes: modes.clone(),
        };
        Ok(Self {
            objects,
            parts,
            notes,
            modes,
            trees: RefCell::default(),
        })
    }

    pub fn of(objects: &'a Objects, snapshot: &Snapshot) -> Result<Self> {
        Self::new(objects, snapshot.parts(objects)?)
    }

    pub fn of_revision(objects: &'a Objects, revision: &Revision) -> Result<Self> {
        Self::of_tree(objects, Some(revision.tree()))
    }

    /// With no revision, a view of nothing.
    pub fn of_any(objects: &'a Objects, revision: Option<&Revision>) -> Result<Self> {
        Self::of_tree(objects, revision.map(Revision::tree))
    }

    /// `tree` is a snapshot's root. With none, a view of nothing.
    pub fn of_tree(objects: &'a Objects, tree: Option<Id>) -> Result<Self> {
        let parts = match tree {
            Some(tree) => Parts::read(objects, tree)?,
            None => Parts::default(),
        };
        Self::new(objects, parts)
    }

    /// What to tell somebody who takes these `scopes` from it, if damage has cost it something there.
    pub fn loss_warning(&self, scopes: &[BString]) -> Option<String> {
        let mut lost = Vec::new();
        for Note { path, reason, .. } in self.notes.values() {
            let overlaps = |scope: &BString| is_within(path, scope) || is_within(scope, path);
            if *reason != Reason::Lost || !scopes.iter().any(overlaps) {
                continue;
            }
            if path.is_empty() {
                lost.push(BString::from("a list of its files"));
            } else {
                lost.push(path.clone());
            }
        }
        if lost.is_empty() {
            return None;
        }
        Some(format!(
            "the snapshot is incomplete. Lost to damage in the store: {}. \
             `claude-backup find NAME` looks for other versions",
            text::first_names(&lost, NAMED_LOSSES)
        ))
    }

    fn lookup(&self, root: Id, path: &[u8]) -> Result<Option<(Kind, Id)>> {
        let mut trees = self.trees.borrow_mut();
        let mut found = (Kind::Dir, root);
        for name in path.split_str("/") {
            let (Kind::Dir, folder) = found else {
                return Ok(None);
            };
            let entries = match trees.entry(folder) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => new.insert(self.read_tree(folder)?),
            };
            let Some(entry) = entries.get(name.as_bstr()) else {
                return Ok(None);
            };
            found = *entry;
        }
        Ok(Some(found))
    }

    fn read_tree(&self, tree: Id) -> Result<TreeEntries> {
        let entries = self.objects.tree(tree)?.into_iter();
        Ok(entries
            .map(|entry| (entry.name, (entry.kind, entry.id)))
            .collect())
    }

    fn mode_of(&self, path: &[u8], kind: Kind) -> u32 {
        let Some(slot) = Modes::slot(kind) else {
            return 0;
        };
        let listed = self.modes.listed.get(&Modes::key(path, kind));
        listed.copied().unwrap_or(self.modes.usual[slot])
    }

    fn item_of(&self, path: &[u8], kind: Kind, id: Id) -> Item {
        let mode = self.mode_of(path, kind);
        if kind == Kind::Dir {
            Item::folder(mode)
        } else {
            Item { kind, id, mode }
        }
    }

    pub fn item(&self, path: &[u8]) -> Result<Option<Item>> {
        for root in self.parts.file_trees() {
            if let Some((kind, id)) = self.lookup(root, path)? {
                return Ok(Some(self.item_of(path, kind, id)));
            }
        }
        // A git tree cannot hold an empty folder, so those are only in the list of modes.
        if path.is_empty() || self.modes.listed.contains_key(&Modes::key(path, Kind::Dir)) {
            return Ok(Some(Item::folder(self.mode_of(path, Kind::Dir))));
        }
        Ok(None)
    }

    /// Whether it is a file that is never pushed in the clear. Bulk data is among those.
    pub fn is_local_only(&self, path: &[u8]) -> Result<bool> {
        Ok(self.has_file_in(self.parts.local, path)? || self.is_bulk(path)?)
    }

    pub fn is_bulk(&self, path: &[u8]) -> Result<bool> {
        self.has_file_in(self.parts.bulk.files, path)
    }

    fn has_file_in(&self, tree: Id, path: &[u8]) -> Result<bool> {
        Ok(self
            .lookup(tree, path)?
            .is_some_and(|(kind, _)| kind != Kind::Dir))
    }

    /// Whether the path is, or is in, something that is bulk.
    pub fn is_among_bulk(&self, path: &[u8]) -> bool {
        prefixes(path).any(|prefix| {
            self.notes
                .get(prefix.as_bstr())
                .is_some_and(Note::is_about_bulk)
        })
    }

    /// Whether it holds a SQLite database at the path.
    pub fn is_database(&self, path: &[u8]) -> Result<bool> {
        Ok(self
            .item(path)?
            .is_some_and(|item| item.is_database(self.objects)))
    }

    /// Whether git ignores the path, as it does a build's output and a server's log.
    pub fn is_ignored(&self, path: &[u8]) -> bool {
        let mut notes = prefixes(path).filter_map(|prefix| self.notes.get(prefix.as_bstr()));
        notes.any(|note| {
            matches!(
                note.reason,
                Reason::Ignored
                    | Reason::WasIgnored
                    | Reason::LargeIgnoredFile
                    | Reason::LargeIgnoredFolder
            )
        })
    }

    /// The note that says why the path, or a folder above it, is not held.
    pub fn omission(&self, path: &[u8]) -> Option<&Note> {
        // A repair notes the root when it cannot tell which files a snapshot has lost.
        let root: &[u8] = b"";
        prefixes(path)
            .chain([root])
            .find_map(|prefix| self.notes.get(prefix.as_bstr()).filter(|note| note.omitted))
    }

    /// The files at or under `scope`, in order.
    pub fn files(&self, scope: &[u8]) -> Result<Vec<(BString, Item)>> {
        let mut files = Vec::new();
        for root in self.parts.file_trees() {
            let Some(top) = self.objects.lookup(root, scope)? else {
                continue;
            };
            if top.kind != Kind::Dir {
                files.push((scope.into(), self.item_of(scope, top.kind, top.id)));
                continue;
            }
            for file in self.objects.files(top.id)? {
                let path = join(scope, &file.name);
                let item = self.item_of(&path, file.kind, file.id);
                files.push((path, item));
            }
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    /// The folders under `scope` that the list of modes names. Every empty folder is among them.
    pub fn listed_folders(&self, scope: &[u8]) -> Vec<(BString, Item)> {
        let mut folders = Vec::new();
        for (key, mode) in &self.modes.listed {
            if let Some(path) = key.strip_suffix(b"/")
                && !path.is_empty()
                && is_within(path, scope)
            {
                folders.push((path.into(), Item::folder(*mode)));
            }
        }
        folders
    }

    /// Every file and folder that differs in `new`, in order.
    pub fn changes(&self, new: &View) -> Result<Vec<Change>> {
        self.changes_where(new, &|_| true)
    }

    /// The same, but it may leave out what is in a folder that `enters` turns down.
    pub fn changes_where(&self, new: &View, enters: &dyn Fn(&[u8]) -> bool) -> Result<Vec<Change>> {
        let mut sides: BTreeMap<BString, [Option<Item>; 2]> = BTreeMap::new();
        let mut note = |before: Option<Entry>, after: Option<Entry>| {
            for (side, view, entry) in [(0, self, before), (1, new, after)] {
                if let Some(Entry { name, kind, id }) = entry {
                    let item = view.item_of(&name, kind, id);
                    sides.entry(name).or_default()[side] = Some(item);
                }
            }
        };
        for (old, new) in self
            .parts
            .file_trees()
            .into_iter()
            .zip(new.parts.file_trees())
        {
            self.objects.diff_where(old, new, enters, &mut note)?;
        }
        let come_or_gone = sides.iter().filter(|(_, both)| both.contains(&None));
        for path in self.unseen_by_tree_diff(new, come_or_gone.map(|(path, _)| path))? {
            let items = [self.item(&path)?, new.item(&path)?];
            sides.insert(path, items);
        }
        let mut changes = Vec::new();
        for (path, [old, new]) in sides {
            if !Item::are_alike(self.objects, old, new)? {
                changes.push(Change { path, old, new });
            }
        }
        Ok(changes)
    }

    /// The paths that may differ although a comparison of git trees does not report them: the folders
    /// above the files that have come or gone, and whatever may have another mode.
    fn unseen_by_tree_diff<'p>(
        &self,
        new: &View,
        come_or_gone: impl Iterator<Item = &'p BString>,
    ) -> Result<BTreeSet<BString>> {
        let mut paths: BTreeSet<BString> = BTreeSet::new();
        let mut add = |path: &[u8]| {
            if !paths.contains(path.as_bstr()) {
                paths.extend(prefixes(path).map(BString::from));
            }
        };
        for file in come_or_gone {
            if let Some(end) = file.rfind_byte(b'/') {
                add(&file[..end]);
            }
        }
        if Arc::ptr_eq(&self.modes, &new.modes) {
            return Ok(paths);
        }
        for (one, other) in [(&self.modes, &new.modes), (&new.modes, &self.modes)] {
            for (key, mode) in &one.listed {
                if other.listed.get(key) != Some(mode) {
                    add(key.strip_suffix(b"/").unwrap_or(key));
                }
            }
        }
        if self.modes.usual != new.modes.usual {
            for (path, _) in self.files(b"")? {
                add(&path);
            }
        }
        Ok(paths)
    }
}
