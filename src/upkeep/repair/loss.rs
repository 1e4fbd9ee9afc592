//! What a repair could not bring back.

use bstr::BString;
use serde::Serialize;

use crate::text;
use crate::upkeep::inspect::Damage;

#[derive(Default)]
pub struct Losses {
    pub lost: Vec<Loss>,
    /// The snapshots of which nothing was left.
    pub dropped: Vec<Damage>,
    pub found: Option<Found>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Loss {
    /// `None` for something that belongs to no snapshot.
    pub seq: Option<u64>,
    /// The file or folder in the project, if it is one.
    pub path: Option<String>,
    pub what: String,
}

/// Content that is intact, but whose name was lost.
#[derive(Serialize)]
pub struct Found {
    /// The snapshot that keeps it.
    pub seq: u64,
    /// Writes it out as `found.tar`.
    pub command: String,
}

impl Loss {
    pub fn of_file(seq: u64, path: &BString) -> Self {
        Self {
            seq: Some(seq),
            path: Some(text::json_path(path)),
            what: text::printable(path),
        }
    }

    pub fn of_folder(seq: u64, path: &BString) -> Self {
        Self {
            what: format!("{}/ (the list of its files)", text::printable(path)),
            ..Self::of_file(seq, path)
        }
    }

    pub fn of_snapshot(seq: u64, what: impl Into<String>) -> Self {
        Self {
            seq: Some(seq),
            ..Self::of_store(what.into())
        }
    }

    pub fn of_store(what: String) -> Self {
        Self {
            seq: None,
            path: None,
            what,
        }
    }
}

impl Losses {
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.dropped.is_empty()
    }

    pub fn touch(&self, seq: u64) -> bool {
        self.lost.iter().any(|loss| loss.seq == Some(seq))
            || self.dropped.iter().any(|damage| damage.seq == seq)
    }
}
