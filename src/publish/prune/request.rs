//! What a prune is asked to remove, and the account of what it would.

use bstr::BString;
use serde::Serialize;

use crate::config::Settings;
use crate::config::keys::Identities;
use crate::git::Remote;
use crate::store::Store;

pub struct PruneRequest<'a> {
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub remote: &'a Remote,
    pub identities: &'a Identities,
    /// The snapshots from before this time.
    pub cutoff: Option<i64>,
    pub paths: &'a [BString],
    /// The project's branches from before `encrypt_all`.
    pub unencrypted: bool,
}

#[derive(Default, Serialize)]
pub struct PruneCounts {
    /// These three are of the files branches.
    pub commits_dropped: usize,
    pub commits_kept: usize,
    /// Those that held one of the paths.
    pub commits_changed: usize,
    /// The packs that may hold one of the paths.
    pub packs_dropped: usize,
    /// Other machines' encrypted packs, which cannot be searched for a path.
    pub packs_unread: usize,
    /// The packs that only the dropped snapshots needed.
    pub packs_freed: usize,
}
