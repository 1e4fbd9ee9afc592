//! How a project stood before or after an action.

use serde::{Deserialize, Serialize};

/// The ledger and the JSON output write it as a number: the snapshot's, or 0 for [`Self::Gone`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub enum Checkpoint {
    /// The project's folder did not exist.
    Gone,
    Snapshot(u64),
}

impl Checkpoint {
    /// The snapshot's number, if there is a snapshot.
    pub fn seq(self) -> Option<u64> {
        match self {
            Self::Gone => None,
            Self::Snapshot(seq) => Some(seq),
        }
    }
}

impl From<u64> for Checkpoint {
    fn from(stored: u64) -> Self {
        match stored {
            0 => Self::Gone,
            seq => Self::Snapshot(seq),
        }
    }
}

impl From<Checkpoint> for u64 {
    fn from(checkpoint: Checkpoint) -> Self {
        checkpoint.seq().unwrap_or(0)
    }
}
