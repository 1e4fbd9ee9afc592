//! Where a rescued project came from, and what the remote had of it then.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::handle::Store;
use super::json::{Stored, read_json, write_json};
use super::layout::StoreFile;
use super::lock::Lock;
use crate::text;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// The remote's address without any credentials, and the project's name and id there.
    pub remote: String,
    pub project: String,
    pub project_id: String,
    /// The stores whose work this one goes on with, each with its last snapshot at the time.
    pub predecessors: BTreeMap<String, u64>,
    pub had_identity: bool,
    /// Digests of the paths that had been pruned from it.
    #[serde(default)]
    pub pruned: BTreeSet<String>,
}

/// A snapshot of a predecessor. Its content is on the remote.
#[derive(Clone, Serialize, Deserialize)]
pub struct InheritedSnapshot {
    pub seq: u64,
    pub id: String,
    pub time: i64,
    pub subject: String,
    pub machine: String,
    /// Of its shared files.
    pub files: u64,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct InheritedList {
    snapshots: Vec<InheritedSnapshot>,
}

impl Store {
    /// `None` unless the project was rescued. A garbled record costs only the link to the old machine.
    pub fn lineage(&self) -> Result<Option<Lineage>> {
        Ok(match read_json(&self.path(StoreFile::Lineage))? {
            Stored::Whole(lineage) => Some(lineage),
            Stored::Absent | Stored::Damaged => None,
        })
    }

    /// Newest first.
    pub fn inherited_snapshots(&self) -> Result<Vec<InheritedSnapshot>> {
        let list: Option<InheritedList> = self.read_whole(StoreFile::InheritedSnapshots)?;
        Ok(list.map_or(Vec::new(), |list| list.snapshots))
    }

    fn read_whole<T: DeserializeOwned>(&self, file: StoreFile) -> Result<Option<T>> {
        let path = self.path(file);
        match read_json(&path)? {
            Stored::Whole(value) => Ok(Some(value)),
            Stored::Absent => Ok(None),
            Stored::Damaged => bail!(
                "{} is damaged. Delete it; `claude-backup rescue` lists the same snapshots",
                text::show_path(&path)
            ),
        }
    }

    /// The store's own snapshots are numbered after the inherited ones, so it must have none yet.
    pub fn inherit(&self, lock: &Lock, snapshots: Vec<InheritedSnapshot>) -> Result<()> {
        let last = snapshots.iter().map(|snapshot| snapshot.seq).max();
        self.skip_numbers_through(lock, last.unwrap_or(0))?;
        self.forget_inherited_content()?;
        let list = InheritedList { snapshots };
        write_json(&self.path(StoreFile::InheritedSnapshots), &list)
    }

    /// After a prune, which keeps the old machine's newest snapshot whatever its age.
    pub fn forget_inherited_before(&self, cutoff: i64) -> Result<()> {
        let mut snapshots = self.inherited_snapshots()?;
        let Some(newest) = snapshots.first().map(|snapshot| snapshot.seq) else {
            return Ok(());
        };
        snapshots.retain(|snapshot| snapshot.time >= cutoff || snapshot.seq == newest);
        self.forget_inherited_content()?;
        write_json(
            &self.path(StoreFile::InheritedSnapshots),
            &InheritedList { snapshots },
        )
    }

    pub fn set_lineage(&self, lineage: &Lineage) -> Result<()> {
        write_json(&self.path(StoreFile::Lineage), lineage)
    }

    /// Removes what has been fetched of the inherited snapshots. The remote still has it.
    pub fn forget_inherited_content(&self) -> Result<()> {
        match std::fs::remove_dir_all(self.path(StoreFile::InheritedStore)) {
            Err(error) if !crate::platform::is_absent(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
