//! Searches go on past a damaged snapshot, so that it does not hide the others. They say which they missed.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::store::{Id, Store};

const NAMED: usize = 10;

/// What a search found, and the snapshots that it could not look into.
pub struct Searched<T> {
    pub found: T,
    pub damaged: DamagedSnapshots,
}

#[derive(Clone, Debug, Default)]
pub struct DamagedSnapshots(BTreeSet<u64>);

impl DamagedSnapshots {
    pub fn add(&mut self, seq: u64) {
        self.0.insert(seq);
    }

    pub fn include(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    /// Keeps only those that are newer than the snapshot in which a search ended.
    pub fn keep_newer_than(&mut self, seq: u64) {
        self.0.retain(|damaged| *damaged > seq);
    }

    pub fn warning(&self) -> Option<String> {
        let named: Vec<String> = self.0.iter().take(NAMED).map(u64::to_string).collect();
        let named = named.join(", ");
        let subject = match self.0.len() {
            0 => return None,
            1 => format!("snapshot {named} is"),
            2..=NAMED => format!("snapshots {named} are"),
            count => format!("snapshots {named} and {} more are", count - NAMED),
        };
        Some(format!(
            "{subject} damaged, so this answer may be incomplete. Run `claude-backup verify --repair`"
        ))
    }
}

impl FromIterator<u64> for DamagedSnapshots {
    fn from_iter<T: IntoIterator<Item = u64>>(numbers: T) -> Self {
        Self(numbers.into_iter().collect())
    }
}

/// The number and id of every snapshot. A ref that holds no id counts as a damaged snapshot.
pub fn newest_first(store: &Store) -> Result<Searched<Vec<(u64, Id)>>> {
    let refs = store.snapshot_refs()?;
    Ok(Searched {
        found: refs.ids.into_iter().rev().collect(),
        damaged: refs.damaged.into_iter().collect(),
    })
}
