//! The verdict on a file that would be shared by its path, and may be a copy of something private.

use super::once_private::PrivateUntil;
use super::verdict::{FileVerdict, PrivacyChange, local_only_file};
use crate::store::{Keep, Reason};

/// Why a file that would be shared by its path is suspected of being private.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentSuspicion {
    /// The path was private until [`PrivateUntil::CommittedAsIs`], as under a filter since removed.
    ListedPath,
    /// A private file has had the same content.
    PrivateContent,
}

/// What the last commit has at a file's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InLastCommit {
    SameContent,
    OtherContent,
    Nothing,
}

/// The verdict on a suspected file, once it has been read. `was_shared` tells whether the previous
/// snapshot already shared this content at this path.
pub fn suspected_file(
    suspicion: ContentSuspicion,
    committed: InLastCommit,
    was_shared: impl FnOnce() -> bool,
) -> FileVerdict {
    let shared = |change| FileVerdict {
        keep: Some(Keep::Shared),
        change,
    };
    let held_until = |until| local_only_file(Reason::Copy, PrivacyChange::Remember(until));
    let is_listed = suspicion == ContentSuspicion::ListedPath;
    match committed {
        InLastCommit::SameContent => shared(is_listed.then_some(PrivacyChange::Release)),
        _ if !is_listed && was_shared() => shared(None),
        InLastCommit::OtherContent => held_until(PrivateUntil::CommittedAsIs),
        InLastCommit::Nothing => held_until(PrivateUntil::Committed),
    }
}
