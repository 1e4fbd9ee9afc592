//! Keeps all stores together within `max_store_gb`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::fates::fates;
use super::histories::tidy_histories;
use super::tidy::{Freeing, drop_and_free, tidy};
use crate::config::Settings;
use crate::store::{Store, space};

/// A snapshot that nothing protects. The oldest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Droppable {
    time: i64,
    seq: u64,
    /// Its store's position in the list of stores.
    owner: usize,
}

/// Drops the oldest snapshots of all stores until they fit, and stops growth if they cannot.
/// A store that cannot be read gives up nothing.
pub fn enforce(asking: &Store, settings: &Settings) -> Result<()> {
    let fits = || anyhow::Ok(space::total_size()? <= settings.max_store_bytes());
    if fits()? {
        return space::mark_under_limit();
    }
    let stores = Store::all()?.readable;
    let mut droppable = droppable_snapshots(&stores, settings);
    while !droppable.is_empty() && !fits()? {
        let quarter = droppable.len().div_ceil(4);
        let oldest: Vec<_> = droppable.drain(..quarter).collect();
        drop_from(&stores, &oldest);
        log_failure(asking, tidy_histories(asking, Freeing::IfGrown));
    }
    if !fits()? {
        log_failure(asking, tidy_histories(asking, Freeing::Now));
    }
    if fits()? {
        return space::mark_under_limit();
    }
    space::mark_over_limit(space::total_size()?)?;
    if let Err(error) = space::require_under_limit(settings) {
        asking.notify(&format!("{error}."));
    }
    Ok(())
}

/// Also frees each store's garbage, which may be enough.
fn droppable_snapshots(stores: &[Store], settings: &Settings) -> Vec<Droppable> {
    let mut droppable = Vec::new();
    for (owner, store) in stores.iter().enumerate() {
        let listed = fates(store, settings).map(|fates| {
            let unprotected = fates.into_iter().filter(|(_, fate)| !fate.is_protected());
            droppable.extend(unprotected.map(|(snapshot, _)| Droppable {
                time: snapshot.time,
                seq: snapshot.seq,
                owner,
            }));
        });
        log_failure(store, listed);
        log_failure(store, tidy(store, Freeing::Now));
    }
    droppable.sort_unstable();
    droppable
}

fn drop_from(stores: &[Store], chosen: &[Droppable]) {
    for (at, store) in stores.iter().enumerate() {
        let own = chosen.iter().filter(|snapshot| snapshot.owner == at);
        let numbers: BTreeSet<u64> = own.map(|snapshot| snapshot.seq).collect();
        if !numbers.is_empty() {
            log_failure(store, drop_and_free(store, &numbers));
        }
    }
}

/// For a step whose failure must not stop the upkeep of other stores.
pub fn log_failure(store: &Store, outcome: Result<()>) {
    if let Err(error) = outcome {
        store.log(&format!("upkeep failed: {error:#}"));
    }
}
