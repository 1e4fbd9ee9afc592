//! What each remote has confirmed, as the store records it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::names;
use super::queue::Pusher;
use super::runs::RunMeter;
use crate::git::Remote;
use crate::git::transfer::Failure;
use crate::store::layout::PUBLISHED_REFS;
use crate::store::{
    HASH, HistoryCopy, Id, Lock, LockName, Store, StoreFile, Stored, hex, read_json, sealed_json,
};
use crate::text::MB;
use crate::{platform, text};

/// Counted before compression. GitHub takes 2 GB in one push.
const BATCH_BYTES: u64 = 512 * MB;
/// How long a refused state branch is left alone, after each refusal in a row.
const REFUSAL_SECONDS: [u64; 5] = [15, 60, 300, 900, 3600];

/// Which snapshots a branch has been offered, and which of them it holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SentSnapshots {
    /// Each one up to this is either held or was passed over.
    pub through: u64,
    ranges: Vec<(u64, u64)>,
}

impl SentSnapshots {
    /// Nothing is held, and `seq` is the first to send.
    pub fn starting_at(seq: u64) -> Self {
        Self {
            through: seq.saturating_sub(1),
            ranges: Vec::new(),
        }
    }

    pub fn contains(&self, seq: u64) -> bool {
        let mut ranges = self.ranges.iter();
        ranges.any(|(first, last)| (*first..=*last).contains(&seq))
    }

    pub fn add(&mut self, seq: u64) {
        self.through = self.through.max(seq);
        let mut ranges = self.ranges.iter_mut();
        match ranges.find(|(first, last)| (*first..=*last + 1).contains(&seq)) {
            Some((_, last)) => *last = seq.max(*last),
            None => self.ranges.push((seq, seq)),
        }
    }

    pub fn remove(&mut self, seq: u64) {
        for (first, last) in std::mem::take(&mut self.ranges) {
            if first < seq {
                self.ranges.push((first, last.min(seq - 1)));
            }
            if last > seq {
                self.ranges.push((first.max(seq + 1), last));
            }
        }
    }

    pub fn forget_before(&mut self, seq: u64) {
        self.ranges.retain(|(_, last)| *last >= seq);
        for (first, _) in &mut self.ranges {
            *first = seq.max(*first);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FilesRecord {
    /// The `<project>` of the branch names.
    pub name: String,
    pub project_id: String,
    /// Random, and new whenever the chain starts anew, so that no abandoned commit recurs.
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
    pub sent: SentSnapshots,
    pub last_push: Option<i64>,
    pub failure: Option<(i64, Failure)>,
    /// Set from when the remote could not hand the branch back, until it can.
    pub damage: Option<Failure>,
    /// Lowered when the host refuses a push for its size.
    pub batch_limit: Option<u64>,
    /// Digests of the paths that were pruned from the branch.
    pub pruned: BTreeSet<String>,
    /// Digests of those that the user has since allowed. They hold until the next prune.
    pub allowed: BTreeSet<String>,
    /// Under `encrypt_all`, the sealed branch that carries the chain.
    pub sealed: Option<String>,
    pub run: RunMeter,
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
    /// The files that it calls stale, as its trailer does.
    pub stale: String,
    pub run: RunMeter,
    /// Set from when the git history is to be sent whole again, until a commit says so.
    pub restarts_history: bool,
    /// Who can read what was sent. It is empty until something is.
    pub audience: String,
    pub sent: SentSnapshots,
    /// The last snapshot whose git objects have been dealt with, and its `git` tree.
    pub history_through: u64,
    #[serde(with = "hex")]
    pub history_of: Option<Id>,
    pub upload: Option<PendingUpload>,
    /// For each history that is withheld, a digest of the rules and the path that they object to.
    pub withheld: BTreeMap<String, (String, String)>,
    pub refusal: Option<(i64, Failure)>,
    /// How many there have been since the branch last took a push.
    pub refusals: usize,
    pub failure: Option<(i64, Failure)>,
}

/// Git history that is packed in the store, and not yet all on the remote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingUpload {
    /// A tree with the chunks under `packs`, and each history's ids under its key.
    #[serde(with = "hex")]
    pub held: Option<Id>,
    pub sent_chunks: usize,
    /// A digest of the privacy rules that it was packed under.
    #[serde(default)]
    pub rules: String,
    pub owed: Vec<HistoryLabel>,
    /// What `history_through` and `history_of` become once it is done.
    pub through: u64,
    #[serde(with = "hex")]
    pub git: Option<Id>,
}

/// Says which history some objects belong to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryLabel {
    pub key: String,
    pub sha256: bool,
    /// A digest of the commits at which the history is cut off. Empty if it is whole.
    pub shallow: String,
}

impl PendingUpload {
    pub fn held_tree(&self) -> Id {
        self.held.unwrap_or(HASH.empty_tree())
    }
}

impl HistoryLabel {
    pub fn copy(&self) -> Result<HistoryCopy> {
        let sha256 = gix::hash::Kind::Sha256;
        HistoryCopy::named(&self.key, if self.sha256 { sha256 } else { HASH })
    }
}

impl FilesRecord {
    pub fn read(store: &Store, remote: &Remote) -> Result<Self> {
        read(store, &remote.key())
    }

    pub fn save(&self, store: &Store, remote: &Remote) -> Result<()> {
        let name = remote.key();
        hold(store, &name, self.tip)?;
        hold(store, &format!("{name}-seen"), self.foreign_tip())?;
        write(store, &name, self)
    }

    /// Changes the record outside a push.
    pub fn amend(store: &Store, remote: &Remote, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _turn = Pusher::User.wait_for_turn(store, LockName::Push, Lock::patience())?;
        let mut record = Self::read(store, remote)?;
        change(&mut record);
        record.save(store, remote)
    }

    pub fn branch(&self) -> String {
        let clear = || names::files_branch(&self.name);
        self.sealed.clone().unwrap_or_else(clear)
    }

    /// Where another machine has moved the branch to, if one has.
    pub fn foreign_tip(&self) -> Option<Id> {
        self.seen.filter(|seen| Some(*seen) != self.tip)
    }

    pub fn published_tree(&self) -> Id {
        self.tree.unwrap_or(HASH.empty_tree())
    }

    /// The most bytes to offer in one push.
    pub fn batch_bytes(&self) -> u64 {
        self.batch_limit.unwrap_or(BATCH_BYTES)
    }
}

impl StateRecord {
    pub fn read(store: &Store, remote: &Remote) -> Result<Self> {
        read(store, &Self::name(remote))
    }

    pub fn save(&self, store: &Store, remote: &Remote) -> Result<()> {
        let name = Self::name(remote);
        let upload = self.upload.as_ref().and_then(|upload| upload.held);
        hold(store, &name, self.tip)?;
        hold(store, &format!("{name}-tree"), self.tree)?;
        hold(store, &format!("{name}-upload"), upload)?;
        write(store, &name, self)
    }

    pub fn owes_history(&self) -> bool {
        self.refusal.is_none() && self.history_through < self.sent.through
    }

    pub fn was_just_refused(&self) -> bool {
        let step = self.refusals.saturating_sub(1);
        let wait = REFUSAL_SECONDS[step.min(REFUSAL_SECONDS.len() - 1)];
        let is_recent = |time: i64| text::now().abs_diff(time) <= wait;
        matches!(self.refusal, Some((time, _)) if is_recent(time))
    }

    /// Has the newest snapshot's history looked at again.
    pub fn owe_history_again(&mut self) {
        let before_newest = self.sent.through.saturating_sub(1);
        self.history_through = self.history_through.min(before_newest);
        self.history_of = None;
        self.upload = None;
        self.withheld.clear();
    }

    fn name(remote: &Remote) -> String {
        format!("{}-state", remote.key())
    }
}

/// Records are not flushed, so a crash can garble one. It then counts as a remote that has
/// confirmed nothing, and the next push finds out the rest.
fn read<T: DeserializeOwned + Default>(store: &Store, name: &str) -> Result<T> {
    match read_json(&store.path(StoreFile::RemoteRecord(name)))? {
        Stored::Whole(record) => Ok(record),
        Stored::Absent | Stored::Damaged => Ok(T::default()),
    }
}

fn write(store: &Store, name: &str, record: &impl Serialize) -> Result<()> {
    let path = store.path(StoreFile::RemoteRecord(name));
    let content = sealed_json(record)?;
    if platform::read_file(&path)?.as_ref() == Some(&content) {
        return Ok(());
    }
    platform::write_disposable(&path, &content)
        .with_context(|| format!("could not write {}", text::show_path(&path)))
}

/// Keeps an object that a record names from being collected.
fn hold(store: &Store, name: &str, id: Option<Id>) -> Result<()> {
    let name = format!("{PUBLISHED_REFS}/{name}");
    // A ref that cannot be read is written anew.
    if store.read_ref(&name).is_ok_and(|held| held == id) {
        return Ok(());
    }
    store.hold(&name, id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_added_and_not_removed_is_held() {
        let mut sent = SentSnapshots::default();
        for seq in [1, 2, 3, 4, 6, 7, 9] {
            sent.add(seq);
        }
        for seq in [3, 5, 6, 9] {
            sent.remove(seq);
        }
        sent.forget_before(2);
        let held: Vec<u64> = (0..12).filter(|seq| sent.contains(*seq)).collect();
        assert_eq!(held, [2, 4, 7]);
        assert_eq!(sent.through, 9);
    }
}
