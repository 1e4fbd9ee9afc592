//! What each remote has confirmed. A record that is lost or stale only costs a look at the remote.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::history::Upload;
use crate::config::{Settings, locations};
use crate::git::Remote;
use crate::git::transfer::Failure;
use crate::store::{Id, Store, hex, lax_read_json};
use crate::{platform, text};

/// Which snapshots a branch has been offered, and which of them it holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sent {
    pub through: u64,
    ranges: Vec<(u64, u64)>,
}

impl Sent {
    pub fn contains(&self, seq: u64) -> bool {
        self.ranges
            .iter()
            .any(|(first, last)| (*first..=*last).contains(&seq))
    }

    pub fn add(&mut self, seq: u64) {
        self.through = self.through.max(seq);
        match self
            .ranges
            .iter_mut()
            .find(|(first, last)| (*first..=*last + 1).contains(&seq))
        {
            Some((_, last)) => *last = seq.max(*last),
            None => self.ranges.push((seq, seq)),
        }
    }

    pub fn forget_before(&mut self, seq: u64) {
        self.ranges.retain(|(_, last)| *last >= seq);
        self.ranges
            .iter_mut()
            .for_each(|(first, _)| *first = seq.max(*first));
    }

    /// Nothing is held, and `seq` is the first to send.
    pub fn starting_at(seq: u64) -> Self {
        Self {
            through: seq.saturating_sub(1),
            ranges: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FilesRecord {
    /// The `<project>` of the branch names.
    pub name: String,
    pub project_id: String,
    /// Random, and new whenever the chain starts anew, so that no commit of an abandoned chain recurs.
    pub chain: String,
    /// The commit that the next one builds on.
    #[serde(with = "hex")]
    pub tip: Option<Id>,
    /// Where the branch was last seen. It differs from `tip` once another machine has pushed.
    #[serde(with = "hex")]
    pub seen: Option<Id>,
    /// The files that we published last.
    #[serde(with = "hex")]
    pub tree: Option<Id>,
    pub sent: Sent,
    pub last_push: Option<i64>,
    pub failure: Option<(i64, Failure)>,
    /// Lowered when the host refuses a push for its size.
    pub batch_limit: Option<u64>,
    /// Digests of the paths that were pruned from the branch.
    pub pruned: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateRecord {
    pub chain: String,
    #[serde(with = "hex")]
    pub tip: Option<Id>,
    /// The state and files that the last commit describes.
    #[serde(with = "hex")]
    pub tree: Option<Id>,
    #[serde(with = "hex")]
    pub files: Option<Id>,
    /// A digest of `encrypt_to`.
    pub audience: String,
    pub sent: Sent,
    /// The last snapshot whose git objects have been dealt with, and its `git` tree.
    pub history_through: u64,
    #[serde(with = "hex")]
    pub history_of: Option<Id>,
    pub upload: Option<Upload>,
    /// For each history that is withheld, a digest of the rules and the path that they object to.
    pub withheld: BTreeMap<String, (String, String)>,
    pub refusal: Option<(i64, Failure)>,
    pub failure: Option<(i64, Failure)>,
}

impl FilesRecord {
    pub fn save(&self, store: &Store, remote: &Remote) -> Result<()> {
        let seen = self.seen.filter(|_| self.seen != self.tip);
        save(
            store,
            &remote.key(),
            self,
            &[("", self.tip), ("-seen", seen)],
        )
    }
}

impl StateRecord {
    pub fn save(&self, store: &Store, remote: &Remote) -> Result<()> {
        let held = [
            ("", self.tip),
            ("-tree", self.tree),
            (
                "-upload",
                self.upload.as_ref().and_then(|upload| upload.held),
            ),
        ];
        save(store, &format!("{}-state", remote.key()), self, &held)
    }
}

fn save(
    store: &Store,
    name: &str,
    record: &impl Serialize,
    held: &[(&str, Option<Id>)],
) -> Result<()> {
    for (suffix, id) in held {
        let name = format!("refs/published/{name}{suffix}");
        if store.read_ref(&name).ok() != Some(*id) {
            store.hold(&name, *id)?;
        }
    }
    let (path, content) = (
        store.dir.join(format!("remotes/{name}.json")),
        serde_json::to_vec_pretty(record)?,
    );
    if std::fs::read(&path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    platform::write_disposable(&path, &content)
        .with_context(|| format!("could not write {}", text::show_path(&path)))
}

pub fn audience(settings: &Settings) -> String {
    if settings.encrypt_to.is_empty() {
        "clear".into()
    } else {
        text::digest(settings.encrypt_to.join(" "))
    }
}

/// Adds to the total for all projects on this remote, and gives it before and after.
pub fn add_sent_bytes(remote: &Remote, bytes: u64) -> Result<(u64, u64)> {
    use std::io::{Read, Seek, Write};
    let mut file = platform::private_file()
        .open(locations::data_dir()?.join(format!("sent-{}", remote.key())))?;
    file.lock()?;
    let mut digits = String::new();
    let before = file
        .read_to_string(&mut digits)
        .ok()
        .and_then(|_| digits.trim().parse().ok())
        .unwrap_or(0u64);
    file.rewind()?;
    file.write_all(format!("{:20}\n", before.saturating_add(bytes)).as_bytes())?;
    Ok((before, before.saturating_add(bytes)))
}

/// How a store stands with one remote. Reading it needs no network.
pub struct PushStatus {
    pub(super) files: FilesRecord,
    pub(super) state: StateRecord,
}

impl PushStatus {
    pub fn read(store: &Store, remote: &Remote) -> Result<Self> {
        Ok(Self::lax_read(store, remote))
    }

    pub fn lax_read(store: &Store, remote: &Remote) -> Self {
        let file = |suffix| {
            store
                .dir
                .join(format!("remotes/{}{suffix}.json", remote.key()))
        };
        Self {
            files: lax_read_json(&file("")),
            state: lax_read_json(&file("-state")),
        }
    }

    pub fn is_pushed(&self, seq: u64) -> bool {
        self.files.sent.contains(seq)
    }

    /// Whether the state branch has the snapshot, encrypted as the settings now ask.
    pub fn has_state(&self, seq: u64, settings: &Settings) -> bool {
        self.state.sent.contains(seq) && self.state.audience == audience(settings)
    }

    /// Whether a push would have nothing to do for the snapshots up to `seq`.
    pub fn is_settled(&self, seq: u64, settings: &Settings, with_history: bool) -> bool {
        let state = &self.state;
        let has_state = state.sent.through >= seq
            && state.audience == audience(settings)
            && (!with_history || state.history_through >= seq);
        let was_just_refused = state
            .refusal
            .as_ref()
            .is_some_and(|(time, _)| text::now().abs_diff(*time) <= 3600);
        self.files.sent.through >= seq
            && self.files.tip.is_some()
            && (has_state || was_just_refused)
    }

    /// The snapshots after this one are waiting for a push.
    pub fn offered_through(&self) -> u64 {
        self.files.sent.through
    }

    /// The snapshots after this one are still needed, for either branch.
    pub fn needed_after(&self) -> u64 {
        let state = self.state.sent.through.min(self.state.history_through);
        if self.state.refusal.is_some() {
            self.offered_through()
        } else {
            self.offered_through().min(state)
        }
    }

    pub fn is_history_pending(&self) -> bool {
        self.state.history_through < self.state.sent.through && self.state.refusal.is_none()
    }

    pub fn name(&self) -> Option<&str> {
        self.files.tip.map(|_| self.files.name.as_str())
    }

    pub fn branch(&self) -> Option<String> {
        self.name().map(super::files_branch)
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
        let refusal = self
            .state
            .refusal
            .iter()
            .map(|(_, failure)| super::refusal::state_refused(failure));
        refusal
            .chain(
                self.state
                    .withheld
                    .values()
                    .map(|(_, path)| super::history::withheld_because(path)),
            )
            .collect()
    }

    pub fn bytes_sent(remote: &Remote) -> u64 {
        let file = locations::data_dir().map(|data| data.join(format!("sent-{}", remote.key())));
        file.ok()
            .and_then(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
            .unwrap_or(0)
    }

    pub fn state_tip(&self) -> Option<Id> {
        self.state.tip
    }
}
