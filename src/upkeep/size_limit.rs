//! Keeps all stores together within `max_store_gb`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;

use super::fates::fates;
use super::histories::tidy_histories;
use super::shed::{BulkHoldings, bytes_in};
use super::tidy::{Freeing, drop_and_free, tidy};
use crate::config::Settings;
use crate::platform;
use crate::store::{BulkAllowance, Store, space};

/// A store, with the snapshots that it could give up.
struct Donor {
    store: Store,
    size: u64,
    /// Those that hold only superseded versions, oldest first.
    superseded: Vec<u64>,
    /// Those that a deleted file's recovery or undo needs, though none is protected. Oldest first.
    valued: Vec<u64>,
    bulk: BulkHoldings,
    /// What it gave up could not be freed. Its size then says nothing, so more would go for no reason.
    is_stuck: bool,
}

/// Gives up bulk data, and then snapshots of whichever project is largest, until all stores fit. It stops
/// growth if they cannot, but never for the last copies of bulk data.
/// A store that cannot be read gives up nothing.
pub fn enforce(asking: &Store, settings: &Settings) -> Result<()> {
    let excess = || anyhow::Ok(space::total_size()?.saturating_sub(settings.max_store_bytes()));
    if excess()? == 0 {
        widen_allowances(settings)?;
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
    let last_copies = shed_bulk(&mut donors, settings, &excess)?;
    let excess = || anyhow::Ok(excess()?.saturating_sub(last_copies));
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

/// Superseded versions go first, in all projects, and then what is still on the disk. Returns the size of the
/// last copies, which stay.
fn shed_bulk(
    donors: &mut [Donor],
    settings: &Settings,
    excess: &dyn Fn() -> Result<u64>,
) -> Result<u64> {
    donors.sort_by_key(|donor| Reverse(donor.size));
    for donor in donors.iter_mut() {
        while !donor.is_stuck && !donor.bulk.superseded.is_empty() && excess()? > 0 {
            let shed = donor.bulk.shed_superseded(&donor.store);
            donor.note(shed);
        }
    }
    for donor in donors.iter_mut() {
        while !donor.is_stuck && !donor.bulk.on_disk.is_empty() && excess()? > 0 {
            let shed = donor.bulk.shed_on_disk(&donor.store, settings, excess()?);
            donor.note(shed);
        }
    }
    let is_still_over = excess()? > 0;
    for donor in donors.iter_mut() {
        donor.size = platform::tree_size(&donor.store.dir)?;
        if is_still_over {
            donor.bulk.allowance(settings, 0).save(&donor.store);
        }
    }
    Ok(donors
        .iter()
        .map(|donor| bytes_in(&donor.bulk.last_copies))
        .sum())
}

/// Shares most of the room that there is again among the projects that had to give up bulk data.
fn widen_allowances(settings: &Settings) -> Result<()> {
    let mut limited = Store::all()?.readable;
    limited.retain(|store| BulkAllowance::in_force(store, settings).is_some());
    let room = settings
        .max_store_bytes()
        .saturating_sub(space::total_size()?);
    for store in &limited {
        let share = room * 3 / 4 / limited.len() as u64;
        let widened =
            BulkHoldings::of(store).map(|bulk| bulk.allowance(settings, share).save(store));
        log_failure(store, widened);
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
            bulk: BulkHoldings::of(store)?,
            is_stuck: false,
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
        !self.is_stuck && (!self.superseded.is_empty() || !self.valued.is_empty())
    }

    fn note(&mut self, freeing: Result<()>) {
        self.is_stuck |= freeing.is_err();
        log_failure(&self.store, freeing);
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
        self.note(dropped);
        self.is_stuck |= self.store.has_unfreed()?;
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
