//! A snapshot as one tree of files and folders, whatever part each is kept in.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use serde::Serialize;

use crate::store::{
    Entry, HASH, Id, Kind, Modes, Note, Objects, Parts, Snapshot, is_within, join, prefixes,
};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    pub kind: Kind,
    /// Null for a folder.
    pub id: Id,
    pub mode: u32,
}

impl Item {
    pub fn folder(mode: u32) -> Self {
        Self {
            kind: Kind::Dir,
            id: HASH.null(),
            mode,
        }
    }

    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Dir
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: BString,
    pub old: Option<Item>,
    pub new: Option<Item>,
}

impl Change {
    /// Its two sides, with a folder counting as nothing.
    pub fn files(&self) -> [Option<Item>; 2] {
        [self.old, self.new].map(|side| side.filter(|item| !item.is_dir()))
    }

    pub fn is_of_file(&self) -> bool {
        self.files() != [None, None]
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Difference {
    #[serde(serialize_with = "text::serialize_paths")]
    pub added: Vec<BString>,
    #[serde(serialize_with = "text::serialize_paths")]
    pub removed: Vec<BString>,
    #[serde(serialize_with = "text::serialize_paths")]
    pub modified: Vec<BString>,
}

impl Difference {
    pub fn of(changes: &[Change]) -> Self {
        let mut difference = Self::default();
        for change in changes {
            match change.files() {
                [None, None] => continue,
                [None, _] => &mut difference.added,
                [_, None] => &mut difference.removed,
                _ => &mut difference.modified,
            }
            .push(change.path.clone());
        }
        difference
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.modified.is_empty()
    }
}

type Listing = HashMap<BString, (Kind, Id)>;

pub struct View<'a> {
    pub objects: &'a Objects,
    pub parts: Parts,
    /// By path.
    pub notes: BTreeMap<BString, Note>,
    modes: Modes,
    trees: RefCell<HashMap<Id, Listing>>,
}

impl<'a> View<'a> {
    pub fn new(objects: &'a Objects, parts: Parts) -> Result<Self> {
        let notes = parts
            .read_notes(objects)?
            .into_iter()
            .map(|note| (note.path.clone(), note))
            .collect();
        Ok(Self {
            objects,
            parts,
            notes,
            modes: parts.all_modes(objects)?,
            trees: RefCell::default(),
        })
    }

    pub fn of(objects: &'a Objects, snapshot: &Snapshot) -> Result<Self> {
        Self::new(objects, snapshot.parts(objects)?)
    }

    /// With no snapshot, a view of nothing.
    pub fn of_any(objects: &'a Objects, snapshot: Option<&Snapshot>) -> Result<Self> {
        snapshot.map_or_else(
            || Self::new(objects, Parts::default()),
            |snapshot| Self::of(objects, snapshot),
        )
    }

    fn lookup(&self, root: Id, path: &[u8]) -> Result<Option<(Kind, Id)>> {
        let (mut found, mut trees) = ((Kind::Dir, root), self.trees.borrow_mut());
        for name in path.split_str("/") {
            if found.0 != Kind::Dir {
                return Ok(None);
            }
            let entries = match trees.entry(found.1) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(new) => new.insert(
                    self.objects
                        .tree(found.1)?
                        .into_iter()
                        .map(|entry| (entry.name, (entry.kind, entry.id)))
                        .collect(),
                ),
            };
            let Some(entry) = entries.get(name.as_bstr()) else {
                return Ok(None);
            };
            found = *entry;
        }
        Ok(Some(found))
    }

    fn item_of(&self, path: &[u8], kind: Kind, id: Id) -> Item {
        let listed = || self.modes.listed.get(&Modes::key(path, kind)).copied();
        let mode = Modes::slot(kind).map_or(0, |slot| listed().unwrap_or(self.modes.usual[slot]));
        if kind == Kind::Dir {
            Item::folder(mode)
        } else {
            Item { kind, id, mode }
        }
    }

    pub fn item(&self, path: &[u8]) -> Result<Option<Item>> {
        let is_listed_folder =
            || path.is_empty() || self.modes.listed.contains_key(&Modes::key(path, Kind::Dir));
        let found = match self.lookup(self.parts.shared, path)? {
            None => self
                .lookup(self.parts.local, path)?
                .or_else(|| is_listed_folder().then_some((Kind::Dir, HASH.null()))),
            shared => shared,
        };
        Ok(found.map(|(kind, id)| self.item_of(path, kind, id)))
    }

    pub fn is_local_only(&self, path: &[u8]) -> bool {
        self.lookup(self.parts.local, path)
            .is_ok_and(|found| found.is_some_and(|(kind, _)| kind != Kind::Dir))
    }

    /// The note that says why the path, or a folder above it, is not held.
    pub fn omission(&self, path: &[u8]) -> Option<&Note> {
        prefixes(path)
            .find_map(|prefix| self.notes.get(prefix.as_bstr()).filter(|note| note.omitted))
    }

    /// The files at or under `scope`, in order.
    pub fn files(&self, scope: &[u8]) -> Result<Vec<(BString, Item)>> {
        let mut files = Vec::new();
        for root in [self.parts.shared, self.parts.local] {
            let found = match self.objects.lookup(root, scope)? {
                Some(folder) if folder.kind == Kind::Dir => self.objects.files(folder.id)?,
                file => file
                    .map(|file| Entry {
                        name: BString::default(),
                        ..file
                    })
                    .into_iter()
                    .collect(),
            };
            for Entry { name, kind, id } in found {
                let path = if name.is_empty() {
                    scope.into()
                } else {
                    join(scope, &name)
                };
                files.push((self.item_of(&path, kind, id), path));
            }
        }
        files.sort_by(|a, b| a.1.cmp(&b.1));
        Ok(files.into_iter().map(|(item, path)| (path, item)).collect())
    }

    /// The folders under `scope` that are listed by name, which all empty ones are.
    pub fn listed_folders(&self, scope: &[u8]) -> Vec<(BString, Item)> {
        let folders = self
            .modes
            .listed
            .iter()
            .filter_map(|(key, mode)| Some((key.strip_suffix(b"/")?, *mode)));
        let inside = folders.filter(|(path, _)| !path.is_empty() && is_within(path, scope));
        inside
            .map(|(path, mode)| (path.into(), Item::folder(mode)))
            .collect()
    }

    /// Every file and folder that differs in `new`, in order.
    pub fn changes(&self, new: &View) -> Result<Vec<Change>> {
        self.changes_where(new, &|_| true)
    }

    /// The same, but it may leave out what is in a folder that `enters` turns down.
    pub fn changes_where(&self, new: &View, enters: &dyn Fn(&[u8]) -> bool) -> Result<Vec<Change>> {
        let mut sides: BTreeMap<BString, [Option<Item>; 2]> = BTreeMap::new();
        for (old_root, new_root) in [
            (self.parts.shared, new.parts.shared),
            (self.parts.local, new.parts.local),
        ] {
            self.objects
                .diff_where(old_root, new_root, enters, &mut |before, after| {
                    for (side, view, entry) in [(0, self, before), (1, new, after)] {
                        if let Some(Entry { name, kind, id }) = entry {
                            let item = view.item_of(&name, kind, id);
                            sides.entry(name).or_default()[side] = Some(item);
                        }
                    }
                })?;
        }
        let mut others: BTreeSet<BString> = BTreeSet::new();
        let mut add = |path: &[u8]| {
            if !others.contains(path.as_bstr()) {
                others.extend(prefixes(path).map(BString::from));
            }
        };
        let folder_of =
            |path: &BString| path.rfind_byte(b'/').map(|end| BString::from(&path[..end]));
        sides
            .keys()
            .filter_map(folder_of)
            .for_each(|folder| add(&folder));
        for (one, other) in [(&self.modes, &new.modes), (&new.modes, &self.modes)] {
            let differing = one
                .listed
                .iter()
                .filter(|(key, mode)| other.listed.get(*key) != Some(mode));
            differing.for_each(|(key, _)| add(key.strip_suffix(b"/").unwrap_or(key)));
        }
        if self.modes.usual != new.modes.usual {
            self.files(b"")?.iter().for_each(|(path, _)| add(path));
        }
        for path in others {
            let items = [self.item(&path)?, new.item(&path)?];
            sides.insert(path, items);
        }
        let differing = sides.into_iter().filter(|(_, [old, new])| old != new);
        Ok(differing
            .map(|(path, [old, new])| Change { path, old, new })
            .collect())
    }
}
