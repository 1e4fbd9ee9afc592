//! What one remote has of one git history, whichever worktree sent it.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::platform;
use crate::publish::context::PushContext;
use crate::publish::record::HistoryLabel;
use crate::store::repo_state::RepoState;
use crate::store::{HistoryCopy, HistoryFile, Id, Journal, Stored, read_json, write_json};

pub struct SentRegistry {
    objects_file: PathBuf,
    holders_file: PathBuf,
    pub holders: HoldingBranches,
}

#[derive(Default, Serialize, Deserialize)]
pub struct HoldingBranches {
    /// The state branches that carry the objects. With none, no object counts as sent.
    pub branches: BTreeSet<String>,
    /// A digest of the commits at which the history was cut off when it was last sent.
    pub shallow: String,
}

/// The ids that were sent, as sorted runs.
pub struct SentObjects(Journal);

impl SentRegistry {
    pub fn open(context: &PushContext, history: &HistoryCopy) -> Result<Self> {
        let mut name = format!("{}-{}", context.remote.key(), context.audience());
        // Each store drops its own sealed runs, so no other may lean on them.
        if context.remote.is_sealed() {
            name += &format!("-{}", context.store.record.id);
        }
        let holders_file = history.path(HistoryFile::SentHolders(&name));
        let holders = match read_json(&holders_file)? {
            Stored::Whole(holders) => holders,
            // Damage only has the history sent again.
            Stored::Absent | Stored::Damaged => HoldingBranches::default(),
        };
        Ok(Self {
            objects_file: history.path(HistoryFile::SentObjects(&name)),
            holders_file,
            holders,
        })
    }

    pub fn of_repository(context: &PushContext, state: &RepoState) -> Result<Self> {
        let history = HistoryCopy::named(&state.about.history, state.hash())?;
        Self::open(context, &history)
    }

    pub fn objects(&self) -> Result<SentObjects> {
        if self.holders.branches.is_empty() {
            return Ok(SentObjects(Journal::default()));
        }
        Journal::read(&self.objects_file).map(SentObjects)
    }

    /// Counts nothing as sent any more.
    pub fn forget(&self) -> Result<()> {
        platform::remove_if_present(&self.holders_file)
    }

    /// Records that the remote has accepted these objects on `branch`.
    pub fn register(
        context: &PushContext,
        branch: String,
        label: &HistoryLabel,
        mut ids: Vec<Id>,
    ) -> Result<()> {
        let history = label.copy()?;
        let _lock = history.lock()?;
        let mut registry = Self::open(context, &history)?;
        let holders = &mut registry.holders;
        platform::create_private_dir(&history.path(HistoryFile::Sent))?;

        ids.sort_unstable();
        let run: Vec<u8> = ids.iter().flat_map(|id| id.as_slice()).copied().collect();
        let journal = Journal::read(&registry.objects_file)?;
        if holders.branches.is_empty() {
            journal.replace(&run)?;
        } else {
            journal.append(&run)?;
        }
        let is_new_holder = holders.branches.insert(branch);
        if is_new_holder || holders.shallow != label.shallow {
            holders.shallow.clone_from(&label.shallow);
            write_json(&registry.holders_file, holders)?;
        }
        Ok(())
    }
}

impl SentObjects {
    pub fn contains(&self, id: Id) -> bool {
        self.0
            .segments()
            .any(|run| run_contains(run, id.as_slice()))
    }
}

fn run_contains(sorted: &[u8], id: &[u8]) -> bool {
    let mut low = 0;
    let mut high = sorted.len() / id.len();
    while low < high {
        let middle = (low + high) / 2;
        match sorted[middle * id.len()..][..id.len()].cmp(id) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return true,
        }
    }
    false
}
