//! What a remote has confirmed of a store's snapshots. Asking needs no network.

use anyhow::Result;

use super::encryption::Encryption;
use super::record::{FilesRecord, StateRecord};
use super::refusal;
use crate::config::Settings;
use crate::git::Remote;
use crate::git::transfer::Failure;
use crate::store::{Id, Store};

/// What a push does about git history that is too large to go along with the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LargeHistory {
    Upload,
    /// Leaves it for a later push.
    Defer,
}

/// How much of one snapshot the remote has confirmed. Each step includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirmed {
    Nothing,
    Files,
    /// Refs, stashes, the index and modes; with encryption, local-only files too.
    State,
    /// The git objects that the state names, but for a history that holds a private file.
    HistoryInPart,
    History,
}

pub struct PushStatus {
    files: FilesRecord,
    state: StateRecord,
}

impl PushStatus {
    pub fn read(store: &Store, remote: &Remote) -> Result<Self> {
        Ok(Self {
            files: FilesRecord::read(store, remote)?,
            state: StateRecord::read(store, remote)?,
        })
    }

    /// The state counts only if it is encrypted as the settings now ask. Whether a history is
    /// withheld is recorded only for the latest push, so `History` is exact only for the snapshots
    /// that it sent. [`Self::state_warnings`] says why a step is missing for good.
    pub fn confirmed(&self, seq: u64, settings: &Settings) -> Confirmed {
        let state = &self.state;
        if !self.is_pushed(seq) || self.files.damage.is_some() {
            Confirmed::Nothing
        } else if !state.sent.contains(seq) || !self.has_audience(settings) {
            Confirmed::Files
        } else if state.history_through < seq {
            Confirmed::State
        } else if !state.withheld.is_empty() {
            Confirmed::HistoryInPart
        } else {
            Confirmed::History
        }
    }

    /// Whether the remote has the snapshot's shared files.
    pub fn is_pushed(&self, seq: u64) -> bool {
        self.files.sent.contains(seq)
    }

    pub fn has_state(&self, seq: u64, settings: &Settings) -> bool {
        self.confirmed(seq, settings) >= Confirmed::State
    }

    /// Whether a push would have nothing to do for the snapshots up to `seq`. That is also so if
    /// they were refused or passed over, so it is no proof that the remote has them.
    pub fn is_settled(&self, seq: u64, settings: &Settings, history: LargeHistory) -> bool {
        let state = &self.state;
        let files_are_settled = self.files.sent.through >= seq && self.files.tip.is_some();
        let history_is_settled = history == LargeHistory::Defer || state.history_through >= seq;
        let state_is_settled =
            state.sent.through >= seq && self.has_audience(settings) && history_is_settled;
        files_are_settled && (state_is_settled || state.was_just_refused())
    }

    /// Whether what was last sent is for the recipients that the settings have now.
    pub fn has_audience(&self, settings: &Settings) -> bool {
        self.state.audience == Encryption::of(settings).audience()
    }

    /// The snapshots after this one are waiting for a push.
    pub fn offered_through(&self) -> u64 {
        self.files.sent.through
    }

    /// The snapshots after this one are still needed, for either branch.
    pub fn needed_after(&self) -> u64 {
        if self.state.refusal.is_some() {
            return self.offered_through();
        }
        let state_through = self.state.sent.through.min(self.state.history_through);
        self.offered_through().min(state_through)
    }

    pub fn is_history_pending(&self) -> bool {
        self.state.owes_history()
    }

    /// The project's name on the remote, once it has a branch there.
    pub fn name(&self) -> Option<&str> {
        self.files.tip.map(|_| self.files.name.as_str())
    }

    pub fn branch(&self) -> Option<String> {
        self.name().map(|_| self.files.branch())
    }

    pub fn last_push(&self) -> Option<i64> {
        self.files.last_push
    }

    /// The last attempt and its time, if it failed.
    pub fn failure(&self) -> Option<&(i64, Failure)> {
        self.files.failure.as_ref().or(self.state.failure.as_ref())
    }

    /// Why the remote lacks some of the git state.
    pub fn state_warnings(&self) -> Vec<String> {
        let refused = self.state_refusal().map(refusal::state_refused);
        refused
            .into_iter()
            .chain(self.withheld_histories())
            .collect()
    }

    /// What the remote said when it last refused the state branch, if it has taken none since.
    pub fn state_refusal(&self) -> Option<&Failure> {
        self.state.refusal.as_ref().map(|(_, failure)| failure)
    }

    /// A sentence for each history that stays on this machine by design.
    pub fn withheld_histories(&self) -> Vec<String> {
        let withheld = self.state.withheld.values();
        withheld
            .map(|(_, path)| refusal::history_withheld(path, &self.files.pruned))
            .collect()
    }

    pub fn state_tip(&self) -> Option<Id> {
        self.state.tip
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_is_confirmed_only_when_the_remote_has_it() {
        let settings = Settings::default();
        let mut status = PushStatus {
            files: FilesRecord::default(),
            state: StateRecord::default(),
        };
        status.files.sent.add(2);
        status.state.audience = "clear".into();
        assert_eq!(status.confirmed(1, &settings), Confirmed::Nothing);
        assert_eq!(status.confirmed(2, &settings), Confirmed::Files);
        status.state.sent.add(2);
        assert_eq!(status.confirmed(2, &settings), Confirmed::State);
        status.state.history_through = 2;
        assert_eq!(status.confirmed(2, &settings), Confirmed::History);
        let reason = ("rules".into(), ".env".into());
        status.state.withheld.insert("key".into(), reason);
        assert_eq!(status.confirmed(2, &settings), Confirmed::HistoryInPart);
        status.state.audience = "earlier recipients".into();
        assert_eq!(status.confirmed(2, &settings), Confirmed::Files);
    }
}
