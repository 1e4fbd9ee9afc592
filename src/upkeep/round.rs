//! The upkeep that the worker does unasked.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::fates::{JudgedSnapshot, fates};
use super::histories::tidy_histories;
use super::size_limit::{self, log_failure};
use super::tidy::{self, Freeing};
use crate::config::Settings;
use crate::config::locations::{self, DataFile};
use crate::platform;
use crate::store::{Lock, LockName, Store, space};

/// How often every store is looked at.
const ROUND_SECONDS: u64 = 6 * 3600;
/// How long a session's warnings and present turn are remembered.
const SESSION_SECONDS: u64 = 7 * 86_400;

const MOST_TIDIES: usize = 50;

fn round_marker() -> Result<PathBuf> {
    DataFile::UpkeepDone.path()
}

fn is_round_due() -> Result<bool> {
    let marker = round_marker()?;
    Ok(!platform::exists(&marker)? || platform::is_older_than(&marker, ROUND_SECONDS))
}

pub fn is_due(store: &Store, settings: &Settings) -> Result<bool> {
    Ok(is_round_due()? || tidy::has_piled_up(store, settings)?)
}

/// Packs this store and, now and then or past the size limit, applies retention to every store.
pub fn run(store: &Store, settings: &Settings) -> Result<()> {
    // Damage here must not keep the other stores from their upkeep.
    log_failure(store, tidy_until_settled(store, settings));
    let Some(_round) = Lock::try_acquire(LockName::UpkeepRound, &locations::data_dir()?)? else {
        return Ok(());
    };
    if !is_round_due()? && space::total_size()? <= settings.max_store_bytes() {
        return space::mark_under_limit();
    }
    platform::write_disposable(&round_marker()?, b"")?;
    for other in Store::all()?.readable {
        log_failure(&other, apply_retention(&other, settings));
    }
    log_failure(store, tidy_histories(store, Freeing::IfGrown));
    log_failure(store, forget_old_sessions());
    size_limit::enforce(store, settings)
}

/// What is added while this runs starts no other upkeep, so it looks again.
fn tidy_until_settled(store: &Store, settings: &Settings) -> Result<()> {
    for _ in 0..MOST_TIDIES {
        tidy::tidy(store, Freeing::IfGrown)?;
        if !tidy::has_piled_up(store, settings)? {
            break;
        }
    }
    Ok(())
}

fn apply_retention(store: &Store, settings: &Settings) -> Result<()> {
    let mut expired = BTreeSet::new();
    for JudgedSnapshot { snapshot, fate, .. } in fates(store, settings)? {
        if !fate.is_kept() {
            expired.insert(snapshot.seq);
        }
    }
    if expired.is_empty() {
        tidy::tidy(store, Freeing::IfGrown)?;
    } else {
        tidy::drop_and_free(store, &expired)?;
    }
    tidy::trim_ledger(store)
}

fn forget_old_sessions() -> Result<()> {
    for folder in [DataFile::Warned, DataFile::Turns] {
        for file in platform::children(&folder.path()?)? {
            if platform::is_older_than(&file, SESSION_SECONDS) {
                platform::remove_if_present(&file)?;
            }
        }
    }
    Ok(())
}
