//! The names of our branches on a remote, and of the packs on a state branch.

use crate::text;

pub const FILES_PREFIX: &str = "backup/";
pub const STATE_PREFIX: &str = "backup-state/";
/// The folder of a state commit that holds the chunks of packs.
pub const PACKS_FOLDER: &str = "packs/";
/// The owner of the packs that hold state trees. Any other owner is the key of a git history.
pub const STATE_OWNER: &str = "state";

pub fn files_branch(project: &str) -> String {
    format!("{FILES_PREFIX}{project}")
}

/// What the names of all of a project's state branches start with.
pub fn state_folder(project: &str) -> String {
    format!("{STATE_PREFIX}{project}/")
}

/// Each store has a state branch of its own, so it never has to merge there.
pub fn state_branch(project: &str, store_id: &str) -> String {
    state_folder(project) + store_id
}

pub fn random_name() -> String {
    text::digest(fastrand::u128(..).to_le_bytes())
}
