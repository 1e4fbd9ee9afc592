//! What snapshots of an edit's targets alone have shared. Such a file may be a copy of a private one that no
//! scan has seen yet, so these snapshots are not pushed before a scan of the whole tree.

use anyhow::{Context, Result, bail};
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::handle::Store;
use super::id::Id;
use super::journal::Journal;
use super::json::hex;
use super::layout::StoreFile;
use crate::{platform, text};

/// A version of a file that was first shared by such a snapshot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sighting {
    pub seq: u64,
    /// When its scan began, in nanoseconds.
    pub time: i64,
    pub path: BString,
    #[serde(with = "hex")]
    pub id: Option<Id>,
}

/// A sighting that has turned out to be such a copy.
#[derive(Serialize, Deserialize)]
struct LateCopy {
    sighting: Sighting,
    /// The newest snapshot that was taken without knowing it.
    through: u64,
}

#[derive(Default)]
pub struct LateCopies(Vec<LateCopy>);

impl Store {
    /// Oldest first. One whose record was torn by a crash is in no snapshot.
    pub fn unchecked_sightings(&self) -> Result<Vec<Sighting>> {
        read_all(&Journal::read(&self.path(StoreFile::Unchecked))?)
    }

    /// Whether the last scan was of an edit's targets alone.
    pub fn is_scan_owed(&self) -> Result<bool> {
        platform::exists(&self.path(StoreFile::Unchecked))
    }

    /// The caller holds the store's lock, as for the next two.
    pub fn add_sightings(&self, sightings: &[Sighting]) -> Result<()> {
        if sightings.is_empty() && self.is_scan_owed()? {
            return Ok(());
        }
        self.append(StoreFile::Unchecked, sightings)
    }

    pub fn forget_sightings(&self) -> Result<()> {
        platform::remove_if_present(&self.path(StoreFile::Unchecked))
    }

    pub fn add_late_copies(&self, sightings: Vec<Sighting>) -> Result<()> {
        if sightings.is_empty() {
            return Ok(());
        }
        let through = self.last_number()?;
        let late = sightings
            .into_iter()
            .map(|sighting| LateCopy { sighting, through });
        self.append(StoreFile::LateCopies, &Vec::from_iter(late))
    }

    pub fn late_copies(&self) -> Result<LateCopies> {
        let Some(journal) = self.whole_late_copies()? else {
            bail!(
                "nothing is pushed, since this is damaged: {}",
                self.about_late_copies()
            );
        };
        read_all(&journal).map(LateCopies)
    }

    /// What is damaged, in words. No repair touches it: without the list, private copies would be pushed.
    pub fn late_copies_fault(&self) -> Result<Option<String>> {
        let is_damaged = self.whole_late_copies()?.is_none();
        Ok(is_damaged.then(|| self.about_late_copies()))
    }

    fn whole_late_copies(&self) -> Result<Option<Journal>> {
        let file = self.path(StoreFile::LateCopies);
        let journal = Journal::read(&file)?;
        let is_whole = journal.is_whole() || !platform::exists(&file)?;
        Ok(is_whole.then_some(journal))
    }

    fn about_late_copies(&self) -> String {
        format!(
            "the list of copies of private files in earlier snapshots (it cannot be repaired; delete {} \
             to push those snapshots as they are)",
            text::show_path(&self.path(StoreFile::LateCopies))
        )
    }

    fn append(&self, list: StoreFile, records: &[impl Serialize]) -> Result<()> {
        let file = self.path(list);
        let appended = Journal::read(&file)?.append(&serde_json::to_vec(records)?);
        // An empty list only says that a scan is owed, which is not worth waiting for the disk.
        let flushed = appended.and_then(|appended| match records {
            [] => Ok(()),
            _ => platform::flush(&appended),
        });
        flushed.with_context(|| format!("could not write {}", text::show_path(&file)))
    }
}

fn read_all<T: serde::de::DeserializeOwned>(journal: &Journal) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for segment in journal.segments() {
        all.extend(serde_json::from_slice::<Vec<T>>(segment)?);
    }
    Ok(all)
}

impl LateCopies {
    /// The paths at which snapshot `seq` may share such a copy, or what was made of one.
    pub fn paths_in(&self, seq: u64) -> impl Iterator<Item = BString> {
        let in_snapshot = self
            .0
            .iter()
            .filter(move |copy| (copy.sighting.seq..=copy.through).contains(&seq));
        in_snapshot.map(|copy| copy.sighting.path.clone())
    }
}
