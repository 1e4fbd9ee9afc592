//! Puts a snapshot together again whose commit or outermost tree is lost, while its parts are not.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::loss::Loss;
use super::sources::PushedFiles;
use super::strays::{StrayKind, Strays};
use crate::store::{self, Draft, HASH, Id, Lock, Objects, Origin, Parts, Snapshot, Store, Writer};
use crate::text;

/// How many combinations of parts are tried for one snapshot.
const MOST_GUESSES: usize = 200_000;

/// For each snapshot whose commit is damaged, the objects in that commit's pack. Its tree is among them,
/// unless an earlier snapshot had the same. A tree that a `diff` left behind usually is not.
pub struct CommitNeighbours(BTreeMap<u64, BTreeSet<Id>>);

impl CommitNeighbours {
    /// This has to come before the packs are salvaged.
    pub fn read(store: &Store) -> Result<Self> {
        let objects = store.objects()?;
        let mut neighbours = BTreeMap::new();
        for (seq, id) in store.snapshot_ids()? {
            if !objects.is_sound(id) {
                neighbours.insert(seq, store::packed_with(&store.dir, HASH, id)?);
            }
        }
        Ok(Self(neighbours))
    }

    /// The stray tree that fits this snapshot, if no other does and it fits no other.
    fn tree_of(&self, seq: u64, strays: &Strays) -> Option<Id> {
        let own = self.0.get(&seq)?;
        let roots = strays.of_kind(StrayKind::Root);
        let [tree] = Vec::from_iter(roots.filter(|root| own.contains(root)))[..] else {
            return None;
        };
        let claims = self.0.values().filter(|ids| ids.contains(&tree));
        (claims.count() == 1).then_some(tree)
    }

    /// Gives the snapshots whose tree is found a new commit.
    pub fn rebuild(&self, store: &Store, lock: &Lock, strays: &Strays) -> Result<Vec<Loss>> {
        let readable = store.readable_after(&store.objects()?, 0)?;
        let mut drafts = BTreeMap::new();
        for seq in readable.damaged {
            let tree = self.tree_of(seq, strays);
            drafts.extend(tree.map(|tree| (seq, stand_in(&readable.snapshots, seq, tree))));
        }
        let loss = |seq: &u64| Loss::of_snapshot(*seq, "its time and description");
        let lost = drafts.keys().map(loss).collect();
        store.amend_snapshots(lock, &store.writer(), drafts)?;
        Ok(lost)
    }
}

/// What takes the place of a lost commit, with the time of the snapshot before it. It counts as imported,
/// since the rules that it was taken under are unknown.
pub fn stand_in(others: &[Snapshot], seq: u64, tree: Id) -> (Draft, i64) {
    let earlier = others.iter().rfind(|other| other.seq < seq);
    let draft = Draft {
        tree,
        subject: "rebuilt by a repair".into(),
        files: 0,
        bytes: 0,
        origin: Origin::Imported,
    };
    let neighbour = earlier.or(others.first());
    (draft, neighbour.map_or_else(text::now, |other| other.time))
}

/// A snapshot's commit gives the id of its tree, so the right combination of parts proves itself.
pub fn root_trees(store: &Store, strays: &Strays, pushed: &PushedFiles) -> Result<()> {
    let objects = store.objects()?;
    let snapshots = store.readable_after(&objects, 0)?.snapshots;
    let writer = store.writer();
    for (at, snapshot) in snapshots.iter().enumerate() {
        if objects.has(snapshot.tree) {
            continue;
        }
        let near = &snapshots[at.saturating_sub(2)..snapshots.len().min(at + 3)];
        let mut choices = PartChoices::around(&objects, near, strays);
        if let Some(pushed) = pushed.get(&snapshot.seq) {
            for (choice, (id, _)) in choices.0.iter_mut().zip(slots(&mut pushed.parts())) {
                choice.insert(*id);
            }
        }
        if let Some(parts) = choices.giving(snapshot.tree)? {
            parts.write(&writer)?;
        }
    }
    writer.finish()
}

/// What each part may have been, in the order of [`slots`].
#[derive(Default)]
struct PartChoices([BTreeSet<Id>; 7]);

fn slots(parts: &mut Parts) -> [(&mut Id, StrayKind); 7] {
    [
        (&mut parts.shared, StrayKind::Folder),
        (&mut parts.local, StrayKind::Folder),
        (&mut parts.git, StrayKind::GitState),
        (&mut parts.notes, StrayKind::Notes),
        (&mut parts.modes, StrayKind::Modes),
        (&mut parts.local_modes, StrayKind::Modes),
        (&mut parts.stand_ins, StrayKind::Folder),
    ]
}

impl PartChoices {
    /// Each part is new, and so a stray, or empty, or the same as in a snapshot nearby.
    fn around(objects: &Objects, near: &[Snapshot], strays: &Strays) -> Self {
        let mut choices = Self::default();
        let readable = near.iter().flat_map(|snapshot| snapshot.parts(objects));
        for mut parts in readable.chain([Parts::default()]) {
            for (choice, (id, kind)) in choices.0.iter_mut().zip(slots(&mut parts)) {
                choice.insert(*id);
                choice.extend(strays.of_kind(kind));
            }
        }
        choices
    }

    fn giving(self, tree: Id) -> Result<Option<Parts>> {
        let choices = self.0.map(Vec::from_iter);
        let count = choices.iter().map(Vec::len).fold(1, usize::saturating_mul);
        for mut number in 0..count.min(MOST_GUESSES) {
            let mut parts = Parts::default();
            for (choice, (id, _)) in choices.iter().zip(slots(&mut parts)) {
                *id = choice[number % choice.len()];
                number /= choice.len();
            }
            if parts.write(&Writer::dry())? == tree {
                return Ok(Some(parts));
            }
        }
        Ok(None)
    }
}
