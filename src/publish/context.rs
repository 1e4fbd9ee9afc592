//! What every branch needs during one push.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;

use super::encryption::Encryption;
use super::message::{CommitMessages, Sender};
use super::names::Cargo;
use super::privacy::PrivacyCheck;
use super::record::{FilesRecord, StateRecord};
use super::rules::TravellingRules;
use super::runs::Haste;
use super::sealed::SealedTips;
use super::{names, traffic};
use crate::config::Settings;
use crate::git::transfer::{Branches, Connection, Failure, FetchExtent, Fetched};
use crate::git::{Progress, Remote};
use crate::store::layout::FETCHED_REFS;
use crate::store::{self, Closure, Commit, HASH, Id, Objects, Readable, Snapshot, Store, Withheld};

const LEAST_PATIENCE: Duration = Duration::from_secs(20);

pub struct PushContext<'a> {
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub remote: &'a Remote,
    pub connection: Connection<'a>,
    pub objects: Objects,
    pub withheld: Withheld<'a>,
    pub sealed_tips: SealedTips<'a>,
    pub haste: Haste,
    /// The encoded rules that go with an encrypted state. Empty without encryption.
    rules: Vec<u8>,
    /// The trailers that say who is pushing.
    sender: Sender,
    /// The snapshots whose commit can be read, but whose content has turned out to be damaged.
    damaged: BTreeSet<u64>,
}

pub struct FetchedTip {
    pub id: Id,
    pub commit: Commit,
}

#[derive(PartialEq, Eq)]
pub enum Descent {
    Descends,
    Unrelated,
    /// The commits that we have do not reach far enough to tell.
    Unknown,
}

impl<'a> PushContext<'a> {
    pub fn new(
        store: &'a Store,
        settings: &'a Settings,
        remote: &'a Remote,
        is_in_the_way: &'a (dyn Fn() -> bool + Sync),
        progress: Progress<'a>,
    ) -> Result<Self> {
        let connection = Connection {
            git_dir: &store.dir,
            remote,
            patience: settings.deadline().max(LEAST_PATIENCE),
            is_in_the_way,
            progress,
        };
        let mut rules = Vec::new();
        if Encryption::of(settings).is_on() {
            rules = TravellingRules::of(store, settings).encode()?;
        }
        Ok(Self {
            sealed_tips: SealedTips::new(store, remote),
            haste: Haste::None,
            rules,
            sender: Sender::of(store)?,
            store,
            settings,
            remote,
            connection,
            objects: store.objects()?,
            withheld: store.withheld(settings)?,
            damaged: BTreeSet::new(),
        })
    }

    pub fn privacy<'s>(&'s self, files: &'s FilesRecord) -> PrivacyCheck<'s> {
        PrivacyCheck {
            objects: &self.objects,
            withheld: &self.withheld,
            pruned: &files.pruned,
            rules: &self.rules,
        }
    }

    pub fn messages<'s>(&'s self, files: &'s FilesRecord) -> CommitMessages<'s> {
        CommitMessages {
            sender: &self.sender,
            files,
        }
    }

    pub fn audience(&self) -> String {
        Encryption::of(self.settings).audience()
    }

    pub fn state_branch(&self, files: &FilesRecord, state: &StateRecord) -> String {
        let store_id = &self.store.record.id;
        if self.remote.is_sealed() {
            return names::sealed_branch(store_id, &state.chain, Cargo::State);
        }
        names::state_branch(&files.name, store_id)
    }

    /// A name for a chain that follows `previous`. Under `encrypt_all` it names the branch too.
    pub fn next_chain(&self, previous: &str, branches: &Branches) -> String {
        if self.remote.is_sealed() {
            return names::next_sealed_chain(&self.store.record.id, previous, branches.keys());
        }
        names::random_name()
    }

    /// The remote's branches. A sealed one has its inner tip.
    pub fn branches(&self) -> Result<Branches, Failure> {
        let listed = self.connection.branches()?;
        Ok(self.sealed_tips.see_through(&self.objects, listed))
    }

    pub fn count_sent(&self, bytes: u64) {
        traffic::count_sent(self.store, self.remote, bytes);
    }

    /// Damaged snapshots are listed apart. They are never sent, and never recorded as held.
    pub fn snapshots_after(&self, seq: u64) -> Result<Readable> {
        let mut readable = self.store.readable_after(&self.objects, seq)?;
        let snapshots = &mut readable.snapshots;
        snapshots.retain(|snapshot| !self.damaged.contains(&snapshot.seq));
        readable.damaged.extend(self.damaged.range(seq + 1..));
        // This is read after the snapshots, since it is written before them.
        if let Some(unchecked) = self.store.unchecked_sightings()?.first() {
            snapshots.retain(|snapshot| snapshot.seq < unchecked.seq);
        }
        Ok(readable)
    }

    /// After a failure, looks for damaged content in the snapshots after `seq`. Returns whether it
    /// found some that another try can go round, which is so only if the newest snapshot is sound.
    pub fn find_damage(&mut self, seq: u64) -> Result<bool> {
        // A pack that is only out of reach would look like damage.
        store::require_readable_packs(&self.store.dir)?;
        let mut older = self.snapshots_after(seq)?.snapshots;
        let Some(newest) = older.pop() else {
            return Ok(false);
        };
        let mut sound = HashSet::new();
        if older.is_empty() || !self.is_sound(&newest, &mut sound)? {
            return Ok(false);
        }
        let known = self.damaged.len();
        for snapshot in older {
            if !self.is_sound(&snapshot, &mut sound)? {
                self.damaged.insert(snapshot.seq);
            }
        }
        Ok(self.damaged.len() > known)
    }

    /// `sound` collects the objects that need no second look.
    fn is_sound(&self, snapshot: &Snapshot, sound: &mut HashSet<Id>) -> Result<bool> {
        let is_known = |id: Id| id.is_empty_blob() || sound.contains(&id);
        let mut closure = Closure::new(&self.objects);
        closure.is_known = &is_known;
        let is_walkable = closure.add([snapshot.tree], &HashSet::new()).is_ok();
        if !is_walkable || !closure.missing.is_empty() {
            return Ok(false);
        }
        let found = closure.found;
        if !store::unsound(&self.store.dir, HASH, &found)?.is_empty() {
            return Ok(false);
        }
        sound.extend(found);
        Ok(true)
    }

    /// `None` if the branch does not exist.
    pub fn fetch_tip(&self, branch: &str, depth: u32) -> Result<Option<FetchedTip>, Failure> {
        let extent = FetchExtent::Depth(depth);
        if self.connection.fetch(&[branch], extent)? == Fetched::BranchMissing {
            return Ok(None);
        }
        let Some(id) = self.store.read_ref(&format!("{FETCHED_REFS}/0"))? else {
            return Ok(None);
        };
        let commit = self.objects.commit(id)?;
        Ok(Some(FetchedTip { id, commit }))
    }

    pub fn descent(&self, tip: Id, ancestor: Id) -> Descent {
        let mut pending = vec![tip];
        let mut seen = HashSet::new();
        let mut otherwise = Descent::Unrelated;
        while let Some(id) = pending.pop() {
            if id == ancestor {
                return Descent::Descends;
            }
            // Fetches are shallow, so a commit that cannot be read is usually one not fetched yet.
            let Ok(commit) = self.objects.commit(id) else {
                otherwise = Descent::Unknown;
                continue;
            };
            let parents = commit.parents.into_iter();
            pending.extend(parents.filter(|parent| seen.insert(*parent)));
        }
        otherwise
    }
}
