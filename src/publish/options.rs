//! What a caller asks of a push.

use super::queue::Pusher;
use super::runs::Afresh;
use super::status::LargeHistory;
use crate::git::Progress;

#[derive(Clone, Copy)]
pub struct PushOptions<'a> {
    /// Asks the remote whether it still holds what it confirmed.
    pub check: bool,
    /// Also sends the snapshots that were passed over.
    pub all: bool,
    /// Sends the newest snapshot whole again, so that a prune can drop what came before.
    pub afresh: Option<Afresh>,
    pub history: LargeHistory,
    pub pusher: Pusher<'a>,
    pub progress: Progress<'a>,
}

impl Default for PushOptions<'_> {
    fn default() -> Self {
        Self {
            check: false,
            all: false,
            afresh: None,
            history: LargeHistory::Upload,
            pusher: Pusher::User,
            progress: &|_| {},
        }
    }
}

/// Whether a push that succeeded had any reason to talk to the remote.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contact {
    None,
    Made,
}
