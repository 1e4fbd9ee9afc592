//! A scan of an edit's targets cannot tell that one is a copy of a private file that no scan has seen. So it
//! lists what it shares, and the next scan of the whole tree goes through that list.

use anyhow::Result;

use super::clock::never_matching;
use super::context::ScanContext;
use super::copies::{hold_back, is_committed};
use super::once_private::PrivateUntil;
use super::request::Coverage;
use super::walked::WalkedTree;
use crate::platform::DiskJob;
use crate::store::{Id, Keep, Sighting, Store, join};

/// What a scan has to write down before its snapshot is added.
pub enum SightingNews {
    New(Vec<Sighting>),
    /// All have been checked, and these were copies.
    Checked(Vec<Sighting>),
}

impl SightingNews {
    pub fn of(context: &ScanContext, walked: &mut WalkedTree) -> Result<Self> {
        match context.coverage {
            Coverage::TargetsOnly => new_sightings(context, walked).map(Self::New),
            Coverage::Scanned | Coverage::Watched => {
                late_copies(context, walked).map(Self::Checked)
            }
        }
    }

    pub fn save(self, store: &Store) -> Result<()> {
        match self {
            Self::New(sightings) => store.add_sightings(&sightings),
            Self::Checked(copies) => store.add_late_copies(copies),
        }
    }

    /// Saving them, unless that would write nothing.
    pub fn into_job(self, store: &Store) -> Option<DiskJob<'_>> {
        match &self {
            Self::Checked(copies) if copies.is_empty() => None,
            _ => Some(Box::new(|| self.save(store))),
        }
    }
}

fn new_sightings(context: &ScanContext, walked: &mut WalkedTree) -> Result<Vec<Sighting>> {
    let seq = context.store.last_number()? + 1;
    let time = context.clock.start;
    let mut sightings = Vec::new();
    for (folder, record) in &mut walked.changed {
        let fresh = record.entries.iter_mut().filter(|entry| entry.fresh);
        for entry in fresh.filter(|entry| entry.keep == Some(Keep::Shared)) {
            // The verdict is not final, so the next scan judges it again.
            entry.stat = never_matching(entry.stat);
            let (path, id) = (join(folder, &entry.name), entry.blob);
            if id.is_some_and(|id| !context.was_shared(&path, id)) {
                sightings.push(Sighting {
                    seq,
                    time,
                    path,
                    id,
                });
            }
        }
    }
    Ok(sightings)
}

/// Each one's path is private from here on, also where the copy has been edited since.
fn late_copies(context: &ScanContext, walked: &mut WalkedTree) -> Result<Vec<Sighting>> {
    let mut sightings = context.store.unchecked_sightings()?;
    if sightings.is_empty() {
        return Ok(sightings);
    }
    let once_private = context.once_private()?;
    let is_private = |id: Id| {
        walked.newly_private.contains(&id)
            || once_private.has_content(id)
            || (context.policy.holds_secrets() && once_private.has_credential_file(id))
    };
    let is_still_shared = |sighting: &Sighting| {
        let now = walked.entry(&sighting.path);
        now.is_some_and(|now| now.keep == Some(Keep::Shared) && now.blob == sighting.id)
    };
    sightings.retain(|sighting| {
        sighting.id.is_some_and(is_private)
            && !is_still_shared(sighting)
            && !is_committed(walked, &sighting.path)
    });
    for sighting in &sightings {
        once_private.add(&sighting.path, PrivateUntil::Committed);
        hold_back(walked, &sighting.path)?;
    }
    Ok(sightings)
}
