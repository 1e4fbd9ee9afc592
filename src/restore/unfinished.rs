//! The restores that have begun and not succeeded. After one of those the newest snapshot is of the damage,
//! or of half of the result, so the next try has to be told where the first took its files from.

use anyhow::{Context, Result, bail};
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::report::RestoreReport;
use super::request::{Excerpt, RestoreOptions};
use crate::store::{Lock, Objects, Store, StoreFile, Stored, is_within, read_json, write_json};
use crate::timeline::{Item, Revision, View};
use crate::{platform, text};

/// After this many more snapshots the user has moved on, and `restore` means the newest one again.
const LIFE_IN_SNAPSHOTS: u64 = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct UnfinishedRestore {
    pub snapshot: u64,
    /// The empty path is everything.
    pub paths: Vec<BString>,
    pub clean: bool,
    pub git: bool,
    /// Whether the project's folder was gone when it began.
    pub was_gone: bool,
    /// The last number that a snapshot had been given when it began.
    began_after: u64,
}

impl UnfinishedRestore {
    /// Oldest first.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let path = store.path(StoreFile::UnfinishedRestores);
        match read_json(&path)? {
            Stored::Absent => Ok(Vec::new()),
            Stored::Whole(all) => Self::still_current(store, all),
            Stored::Damaged => bail!(
                "a restore was left unfinished, and {} no longer says from which snapshot. Restore one by its \
                 number; `claude-backup list` shows them",
                text::show_path(&path)
            ),
        }
    }

    fn still_current(store: &Store, mut all: Vec<Self>) -> Result<Vec<Self>> {
        let last = store.last_number()?;
        all.retain(|earlier| last.saturating_sub(earlier.began_after) <= LIFE_IN_SNAPSHOTS);
        Ok(all)
    }

    /// The unfinished restore of a deleted project that the excerpt asks for again.
    pub fn repeated_by(store: &Store, excerpt: &Excerpt) -> Result<Option<Self>> {
        let Revision::Saved(snapshot) = &excerpt.revision else {
            return Ok(None);
        };
        // Naming a snapshot is the way out of a garbled list.
        let Stored::Whole(all) = read_json(&store.path(StoreFile::UnfinishedRestores))? else {
            return Ok(None);
        };
        let mut current = Self::still_current(store, all)?.into_iter();
        Ok(current.find(|earlier| {
            earlier.was_gone && earlier.snapshot == snapshot.seq && earlier.paths == excerpt.paths
        }))
    }

    /// Changes the list. A garbled one is started afresh.
    fn edit<T>(store: &Store, change: impl FnOnce(&mut Vec<Self>) -> T) -> Result<T> {
        let _lock = store.lock(Lock::patience())?;
        let path = store.path(StoreFile::UnfinishedRestores);
        let mut all = match read_json(&path)? {
            Stored::Whole(all) => Self::still_current(store, all)?,
            Stored::Absent | Stored::Damaged => Vec::new(),
        };
        let outcome = change(&mut all);
        if all.is_empty() {
            platform::remove_if_present(&path)?;
        } else {
            write_json(&path, &all)?;
        }
        Ok(outcome)
    }

    pub fn abandon(&self, store: &Store) -> Result<()> {
        Self::edit(store, |all| {
            all.retain(|other| !other.is_same_request(self))
        })
    }

    pub(super) fn abandon_all(store: &Store) -> Result<()> {
        Self::edit(store, Vec::clear)
    }

    fn is_same_request(&self, other: &Self) -> bool {
        self.snapshot == other.snapshot && self.paths == other.paths
    }

    fn lies_within(&self, scopes: &[&BString]) -> bool {
        // The first test spares a search for each of thousands of paths.
        self.paths.iter().eq(scopes.iter().copied())
            || self
                .paths
                .iter()
                .all(|path| scopes.iter().any(|scope| is_within(path, scope)))
    }

    pub fn earlier_versions<'a>(
        &self,
        store: &Store,
        objects: &'a Objects,
    ) -> Result<EarlierVersions<'a>> {
        let mut views = Vec::new();
        // The restore's own first snapshot is the next one, unless the tree was as the last had it.
        for seq in [self.snapshot, self.began_after, self.began_after + 1] {
            if let Some(snapshot) = store.snapshot(objects, seq)? {
                views.push(View::of(objects, &snapshot)?);
            }
        }
        Ok(EarlierVersions(views))
    }
}

/// What an unfinished restore found, and what it was to write.
pub struct EarlierVersions<'a>(Vec<View<'a>>);

impl EarlierVersions<'_> {
    /// Whether the item is a file that somebody has written since.
    pub fn is_later_work(&self, path: &[u8], item: Item) -> Result<bool> {
        for view in &self.0 {
            if view.item(path)?.is_some_and(|known| known.id == item.id) {
                return Ok(false);
            }
        }
        Ok(!item.is_dir())
    }
}

/// Has the restore on record as unfinished, from before `run` takes its first snapshot until it has succeeded.
pub(super) fn as_unfinished(
    store: &Store,
    excerpts: &[Excerpt],
    options: &RestoreOptions,
    run: impl FnOnce() -> Result<RestoreReport>,
) -> Result<RestoreReport> {
    let begun = match record_start(store, excerpts, options) {
        // No snapshot is taken then, so the newest one stays what it is.
        Err(_) if options.no_backup => return run(),
        begun => begun.context(
            "could not write to the store, so nothing was changed. --no-backup goes on without that",
        )?,
    };
    let mut report = match run() {
        Ok(report) if !report.skipped.is_empty() => return Ok(report),
        Ok(report) => report,
        Err(error) => {
            // Nothing was changed, so there is nothing to finish. The first error is the one to report.
            let _ = begun.iter().try_for_each(|request| request.abandon(store));
            return Err(error);
        }
    };
    let scopes = Vec::from_iter(excerpts.iter().flat_map(|excerpt| &excerpt.paths));
    let remaining = UnfinishedRestore::edit(store, |all| {
        all.retain(|other| {
            !begun.iter().any(|own| own.is_same_request(other)) && !other.lies_within(&scopes)
        });
        all.first().map(|other| other.snapshot)
    });
    match remaining {
        Ok(None) => {}
        Ok(Some(seq)) => report.notes.push(format!(
            "An earlier restore from snapshot {seq} is unfinished. `claude-backup restore` finishes it."
        )),
        Err(error) => report.unrecorded.push(format!("the end of the restore could not be recorded: {error:#}")),
    }
    Ok(report)
}

/// Returns the requests that were not on record yet.
fn record_start(
    store: &Store,
    excerpts: &[Excerpt],
    options: &RestoreOptions,
) -> Result<Vec<UnfinishedRestore>> {
    let mut requests = Vec::new();
    for excerpt in excerpts {
        if let Revision::Saved(snapshot) = &excerpt.revision {
            requests.push(UnfinishedRestore {
                snapshot: snapshot.seq,
                paths: excerpt.paths.clone(),
                clean: options.clean,
                git: options.git,
                was_gone: !store.project.is_outside() && !store.project.is_present()?,
                began_after: store.last_number()?,
            });
        }
    }
    UnfinishedRestore::edit(store, |all| {
        requests.retain(|request| !all.iter().any(|known| known.is_same_request(request)));
        all.extend(requests.iter().cloned());
    })?;
    Ok(requests)
}
