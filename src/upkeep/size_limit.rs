//! Keeps all stores together within `max_store_gb`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::fates::fates;
use super::histories::tidy_histories;
use super::tidy::{Freeing, drop_and_free, tidy};
use crate::config::Settings;
use crate::platform;
use crate::store::{Store, space};

/// A store, with the snapshots that it could give up.
struct Donor {
    store: Store,
    size: u64,
    /// Those that hold only superseded versions, oldest first.
    superseded: Vec<u64>,
    /// Those that a deleted file's recovery or undo needs, though none is protected. Oldest first.
    valued: Vec<u64>,
}

/// Drops snapshots of whichever project is largest until all stores fit, and stops growth if they cannot.
/// A store that cannot be read gives up nothing.
pub fn enforce(asking: &Store, settings: &Settings) -> Result<()> {
    let excess = || anyhow::Ok(space::total_size()?.saturating_sub(settings.max_store_bytes()));
    if excess()? == 0 {
        return space::mark_under_limit();
    }
    let mut donors = Vec::new();
    for store in Store::all()?.readable {
        match Donor::of(&store, settings) {
            Ok(donor) => donors.push(donor),
            Err(error) => log_failure(&store, Err(error)),
        }
    }
    // Garbage may be all that has to go.
    log_failure(asking, tidy_histories(asking, Freeing::Now));
    while let Some(donor) = next_donor(&mut donors, excess()?) {
        donor.give_some()?;
        log_failure(asking, tidy_histories(asking, Freeing::IfGrown));
    }
    if excess()? > 0 {
        log_failure(asking, tidy_histories(asking, Freeing::Now));
    }
    if excess()? == 0 {
        return space::mark_under_limit();
    }
    space::mark_over_limit(space::total_size()?)?;
    if let Err(error) = space::require_under_limit(settings) {
        asking.notify(&format!("{error}."));
    }
    Ok(())
}

/// The largest that has anything left. Once the largest of all has not, the others are spared unless
/// they could make up for it.
fn next_donor(donors: &mut [Donor], excess: u64) -> Option<&mut Donor> {
    let largest = donors.iter().map(|donor| donor.size).max()?;
    let able = donors.iter().filter(|donor| donor.can_give());
    let at_most: u64 = able.map(|donor| donor.size).sum();
    let able = donors.iter_mut().filter(|donor| donor.can_give());
    let next = able.max_by_key(|donor| donor.size)?;
    let is_of_use = next.size == largest || at_most >= excess;
    (excess > 0 && is_of_use).then_some(next)
}

impl Donor {
    /// Also frees the store's garbage.
    fn of(store: &Store, settings: &Settings) -> Result<Self> {
        log_failure(store, tidy(store, Freeing::Now));
        let mut donor = Self {
            store: store.clone(),
            size: platform::tree_size(&store.dir)?,
            superseded: Vec::new(),
            valued: Vec::new(),
        };
        for judged in fates(store, settings)? {
            match judged.fate.is_protected() {
                true => {}
                false if judged.borders_deletion => donor.valued.push(judged.snapshot.seq),
                false => donor.superseded.push(judged.snapshot.seq),
            }
        }
        Ok(donor)
    }

    fn can_give(&self) -> bool {
        !self.superseded.is_empty() || !self.valued.is_empty()
    }

    /// A quarter at a time, since only freeing shows how much a snapshot took.
    fn give_some(&mut self) -> Result<()> {
        let least_valued = if self.superseded.is_empty() {
            &mut self.valued
        } else {
            &mut self.superseded
        };
        let quarter = least_valued.len().div_ceil(4);
        let numbers: BTreeSet<u64> = least_valued.drain(..quarter).collect();
        let dropped = drop_and_free(&self.store, &numbers);
        if dropped.is_err() || self.store.has_unfreed()? {
            // Its size says nothing until it is freed, so more would go for no reason.
            self.superseded.clear();
            self.valued.clear();
        }
        log_failure(&self.store, dropped);
        self.size = platform::tree_size(&self.store.dir)?;
        Ok(())
    }
}

/// For a step whose failure must not stop the upkeep of other stores.
pub fn log_failure(store: &Store, outcome: Result<()>) {
    if let Err(error) = outcome {
        store.log(&format!("upkeep failed: {error:#}"));
    }
}
