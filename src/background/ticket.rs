//! Has a push made with the environment and the mounts of the hook that last asked for one. A process cannot
//! take those over, so a hook that has others starts a new worker, and the old one gives way.

use std::collections::BTreeMap;
use std::hash::Hash;

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::config::locations;
use crate::store::{Store, StoreFile};
use crate::{platform, text};

/// Every detached process has this variable. It holds a ticket only in a worker that is to serve.
pub(super) const VARIABLE: &str = "CLAUDE_BACKUP_TICKET";
/// Shells change the first four as they go. The others are set for each detached process.
const IMMATERIAL: [&str; 7] = [
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "CLAUDE_BACKUP_HOME",
    "CLAUDE_BACKUP_CONFIG",
    VARIABLE,
];

fn surroundings() -> String {
    let mut variables = BTreeMap::from_iter(std::env::vars_os());
    variables.retain(|name, _| !IMMATERIAL.iter().any(|known| name == known));
    let mut hasher = Xxh3::new();
    (
        variables,
        locations::settings_file(),
        platform::surroundings(),
    )
        .hash(&mut hasher);
    (env!("CARGO_PKG_VERSION"), std::env::current_exe().ok()).hash(&mut hasher);
    format!("{:016x}", hasher.digest())
}

fn current(store: &Store) -> Result<Option<Vec<u8>>> {
    platform::read_file(&store.path(StoreFile::WorkerTicket))
}

/// Whose surroundings the newest worker was started in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TicketOwner {
    /// A worker of version 0.1 has no ticket.
    Nobody,
    We,
    Another,
}

pub(super) fn owner(store: &Store) -> Result<TicketOwner> {
    Ok(match current(store)? {
        None => TicketOwner::Nobody,
        Some(ticket) if ticket.starts_with(surroundings().as_bytes()) => TicketOwner::We,
        Some(_) => TicketOwner::Another,
    })
}

/// Makes every earlier ticket void.
pub(super) fn issue(store: &Store) -> Result<String> {
    let ticket = format!("{} {:016x}", surroundings(), fastrand::u64(..));
    let file = store.path(StoreFile::WorkerTicket);
    let written = platform::write_disposable(&file, ticket.as_bytes());
    written.with_context(|| format!("could not write {}", text::show_path(&file)))?;
    Ok(ticket)
}

/// Whether a later worker is to serve in our place.
pub(super) fn is_void(store: &Store) -> Result<bool> {
    let own = std::env::var_os(VARIABLE).unwrap_or_default();
    Ok(current(store)?.is_some_and(|ticket| ticket != own.as_encoded_bytes()))
}

/// Whether this is a detached process, whose surroundings are those of some earlier hook.
pub(super) fn are_we_detached() -> bool {
    std::env::var_os(VARIABLE).is_some()
}
