//! What a snapshot has at a path, and how that differs in another.

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use crate::store::{HASH, Id, Kind, Objects};
use crate::{sqlite, text};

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

    /// Whether it is a SQLite database. A damaged copy is not known to be one, and fails where it is used.
    pub fn is_database(&self, objects: &Objects) -> bool {
        let has_header = || {
            objects
                .file_start(self.id)
                .is_ok_and(|start| sqlite::has_header(&start))
        };
        self.kind.is_file() && has_header()
    }

    /// Whether both are the same on the disk. A file has another id when it is stored in chunks.
    pub fn are_alike(objects: &Objects, one: Option<Self>, other: Option<Self>) -> Result<bool> {
        let (Some(one), Some(other)) = (one, other) else {
            return Ok(one == other);
        };
        let may_differ_in_form = one.kind != other.kind
            && one.kind.whole() == other.kind.whole()
            && one.mode == other.mode;
        if !may_differ_in_form {
            return Ok(one == other);
        }
        // The files of a glance cannot be read, and are then not known to be alike.
        let size = |item: Self| objects.file_size(item.id).ok();
        Ok(size(one).is_some()
            && size(one) == size(other)
            && objects.blob_id_of(one.id)? == objects.blob_id_of(other.id)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
            let paths = match change.files() {
                [None, None] => continue,
                [None, _] => &mut difference.added,
                [_, None] => &mut difference.removed,
                _ => &mut difference.modified,
            };
            paths.push(change.path.clone());
        }
        difference
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.modified.is_empty()
    }
}
