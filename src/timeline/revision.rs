//! The trees that a REF can name. Only some of them are snapshots in the store.

use std::fmt;

use anyhow::Result;
use serde::{Serialize, Serializer};

use crate::store::{Id, Objects, Snapshot, Store, Unwritten};
use crate::text;

/// A tree in a snapshot's layout, whose objects are in the store.
#[derive(Clone, Debug)]
pub enum Revision {
    Saved(Snapshot),
    /// The working tree, where it differs from the newest snapshot.
    Unsaved {
        tree: Id,
        /// Those of its objects that a full disk kept out of the store.
        unwritten: Unwritten,
    },
    /// A snapshot that only the remote still has. A commit that we did not write has no number.
    Fetched {
        tree: Id,
        number: Option<u64>,
        time: i64,
    },
}

impl Revision {
    /// The objects with which these two can be compared.
    pub fn objects(store: &Store, sides: [Option<&Self>; 2]) -> Result<Objects> {
        let mut objects = store.objects()?;
        for side in sides {
            if let Some(Self::Unsaved { unwritten, .. }) = side {
                objects = objects.with_unwritten(unwritten.clone());
            }
        }
        Ok(objects)
    }

    pub fn tree(&self) -> Id {
        match self {
            Self::Saved(snapshot) => snapshot.tree,
            Self::Unsaved { tree, .. } | Self::Fetched { tree, .. } => *tree,
        }
    }

    pub fn seq(&self) -> Option<u64> {
        match self {
            Self::Saved(snapshot) => Some(snapshot.seq),
            Self::Unsaved { .. } => None,
            Self::Fetched { number, .. } => *number,
        }
    }

    pub fn number(&self) -> RevisionNumber {
        RevisionNumber(self.seq())
    }

    pub fn time(&self) -> i64 {
        match self {
            Self::Saved(snapshot) => snapshot.time,
            Self::Unsaved { .. } => text::now(),
            Self::Fetched { time, .. } => *time,
        }
    }

    /// Whether it came from anywhere but this project's working tree.
    pub fn is_foreign(&self) -> bool {
        match self {
            Self::Saved(snapshot) => snapshot.is_imported(),
            Self::Unsaved { .. } => false,
            Self::Fetched { .. } => true,
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.seq(), self) {
            (Some(seq), _) => write!(formatter, "snapshot {seq}"),
            (None, Self::Unsaved { .. }) => formatter.write_str("the working tree"),
            (None, _) => formatter.write_str("the pushed commit"),
        }
    }
}

/// A revision's number, if it has one. JSON and the ledger write 0 where it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RevisionNumber(pub Option<u64>);

impl Serialize for RevisionNumber {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_u64(self.0.unwrap_or(0))
    }
}

impl fmt::Display for RevisionNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.unwrap_or(0).fmt(formatter)
    }
}
