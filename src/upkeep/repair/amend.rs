//! Takes what is lost out of its snapshots. Each keeps its number, and so its pin, its name and its place
//! in the ledger, and notes the lost paths as omitted, so that no restore or undo takes them for deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use bstr::BString;

use super::loss::{Found, Loss, Losses};
use super::rebuild::stand_in;
use super::sources::{PushedFiles, PushedParts};
use super::strays::Strays;
use crate::store::{
    BulkParts, Draft, Entry, HASH, Id, Kind, Lock, Modes, Note, Objects, Parts, Reason, Snapshot,
    Store, Writer, encode_notes, join,
};
use crate::upkeep::inspect::{Damage, inspect_objects};
use crate::{platform, text};

pub fn take_out_the_lost(
    store: &Store,
    lock: &Lock,
    strays: &Strays,
    pushed: &PushedFiles,
    losses: &mut Losses,
) -> Result<()> {
    let objects = store.objects()?;
    let writer = store.writer();
    let snapshots = store.readable_after(&objects, 0)?.snapshots;
    let mut damaged = BTreeSet::from_iter(inspect_objects(store)?.broken.into_keys());
    // One that has just got a new commit still has to be counted.
    damaged.extend(losses.lost.iter().filter_map(|loss| loss.seq));
    let mut amender = Amender::new(&objects, &writer);
    let mut nameless = strays.remaining_work(store)?;
    nameless.retain(|entry| {
        pushed
            .values()
            .all(|parts| !parts.ids().contains(&entry.id))
    });
    let mut nameless = amender.what_is_left(nameless)?.kept;
    let mut drafts = BTreeMap::new();
    for seq in damaged.into_iter().rev() {
        let snapshot = snapshots.iter().find(|snapshot| snapshot.seq == seq);
        let amended = amender.amend(seq, snapshot, pushed.get(&seq).copied())?;
        let mut found = amended.found;
        if amender.has_lost_names && !nameless.is_empty() {
            nameless.extend(objects.tree(found)?);
            found = writer.nested_tree(std::mem::take(&mut nameless))?;
            losses.found = Some(found_in(store, seq));
        }
        if amended.is_void && found.is_empty_tree() {
            let what = "all of it".into();
            losses.dropped.push(Damage { seq, what });
            amender.lost.clear();
            continue;
        }
        let tree = amended.parts.write_with_found(&writer, found)?;
        let (draft, time) = match snapshot {
            Some(snapshot) => (snapshot.to_draft(), snapshot.time),
            None => stand_in(&snapshots, seq, tree),
        };
        let draft = Draft {
            tree,
            files: amended.files,
            bytes: amended.bytes,
            ..draft
        };
        drafts.insert(seq, (draft, time));
        losses.lost.append(&mut amender.lost);
    }
    store.amend_snapshots(lock, &writer, drafts)?;
    store.drop_snapshots(lock, &losses.dropped.iter().map(|one| one.seq).collect())
}

fn found_in(store: &Store, seq: u64) -> Found {
    let git_dir = text::shell_word(&platform::path_bytes(&store.dir));
    let tree = format!("{}:{}", Store::snapshot_ref(seq), Parts::FOUND);
    let command = format!("git --git-dir {git_dir} archive -o found.tar {tree}");
    Found { seq, command }
}

/// The entries of a tree that are left, with their account.
struct SiftedEntries {
    kept: Vec<Entry>,
    remains: Remains,
}

/// What is left of a tree.
#[derive(Clone)]
struct Remains {
    tree: Id,
    files: u64,
    bytes: u64,
    /// Named by their paths in the tree. The empty path is the tree itself.
    lost: Vec<Entry>,
}

struct AmendedSnapshot {
    parts: Parts,
    found: Id,
    files: u64,
    bytes: u64,
    /// Whether nothing at all is known of it.
    is_void: bool,
}

struct Amender<'a> {
    objects: &'a Objects,
    writer: &'a Writer,
    /// Neighbouring snapshots share nearly all of their trees.
    remains: HashMap<Id, Remains>,
    /// What the snapshot in hand has lost, and whether a list of files is among it.
    lost: Vec<Loss>,
    has_lost_names: bool,
}

impl<'a> Amender<'a> {
    fn new(objects: &'a Objects, writer: &'a Writer) -> Self {
        Self {
            objects,
            writer,
            remains: HashMap::new(),
            lost: Vec::new(),
            has_lost_names: false,
        }
    }

    fn amend(
        &mut self,
        seq: u64,
        snapshot: Option<&Snapshot>,
        pushed: Option<PushedParts>,
    ) -> Result<AmendedSnapshot> {
        let root = snapshot.map(|snapshot| snapshot.tree);
        let root = root.filter(|tree| tree.is_empty_tree() || self.objects.has(*tree));
        let mut parts = pushed.map(PushedParts::parts).unwrap_or_default();
        let mut found = HASH.empty_tree();
        let mut lost_paths = Vec::new();
        self.has_lost_names = root.is_none() && !matches!(pushed, Some(PushedParts::Whole(_)));
        if let Some(root) = root {
            parts = Parts::read(self.objects, root)?;
            found = self.remains_of(Parts::found_in(self.objects, root)?)?.tree;
        } else if self.has_lost_names {
            let what = match pushed {
                Some(_) => "its local-only files, permissions and git state",
                None => "the list of its files, and its git state",
            };
            self.lost.push(Loss::of_snapshot(seq, what));
            lost_paths.push(BString::default());
        }
        let shared = self.files_left(seq, parts.shared, "shared", &mut lost_paths)?;
        let local = self.files_left(seq, parts.local, "local-only", &mut lost_paths)?;
        let mut lost_bulk = Vec::new();
        let bulk = self.files_left(seq, parts.bulk.files, "bulk", &mut lost_bulk)?;
        self.amend_modes(seq, &mut parts)?;
        let parts = Parts {
            shared: shared.tree,
            local: local.tree,
            notes: self.notes_with(seq, parts.notes, lost_paths)?,
            git: self.git_state_left(seq, parts.git)?,
            bulk: self.bulk_left(seq, parts.bulk, bulk.tree, lost_bulk)?,
            dumps: self.dumps_left(seq, parts.dumps)?,
            stand_ins: self.remains_of(parts.stand_ins)?.tree,
            ..parts
        };
        Ok(AmendedSnapshot {
            parts,
            found,
            files: shared.files + local.files + bulk.files,
            bytes: shared.bytes + local.bytes + bulk.bytes,
            is_void: root.is_none() && pushed.is_none(),
        })
    }

    fn files_left(
        &mut self,
        seq: u64,
        tree: Id,
        adjective: &str,
        lost_paths: &mut Vec<BString>,
    ) -> Result<Remains> {
        let remains = self.remains_of(tree)?;
        for Entry { name, kind, .. } in &remains.lost {
            self.has_lost_names |= *kind == Kind::Dir;
            self.lost.push(match kind {
                Kind::Dir if name.is_empty() => {
                    Loss::of_snapshot(seq, format!("the list of its {adjective} files"))
                }
                Kind::Dir => Loss::of_folder(seq, name),
                _ => Loss::of_file(seq, name),
            });
            lost_paths.push(name.clone());
        }
        Ok(remains)
    }

    fn remains_of(&mut self, tree: Id) -> Result<Remains> {
        if let Some(known) = self.remains.get(&tree) {
            return Ok(known.clone());
        }
        let entries = if self.is_lost(tree) {
            let name = BString::default();
            let kind = Kind::Dir;
            vec![Entry {
                name,
                kind,
                id: tree,
            }]
        } else {
            self.objects.tree(tree)?
        };
        let SiftedEntries { kept, mut remains } = self.what_is_left(entries)?;
        if !kept.is_empty() {
            remains.tree = self.writer.nested_tree(kept)?;
        }
        self.remains.insert(tree, remains.clone());
        Ok(remains)
    }

    fn what_is_left(&mut self, entries: Vec<Entry>) -> Result<SiftedEntries> {
        let mut remains = Remains {
            tree: HASH.empty_tree(),
            files: 0,
            bytes: 0,
            lost: Vec::new(),
        };
        let mut kept = Vec::new();
        for entry in entries {
            kept.extend(self.add_entry(entry, &mut remains)?);
        }
        Ok(SiftedEntries { kept, remains })
    }

    /// Counts the entry in `remains`, and returns what is left of it.
    fn add_entry(&mut self, entry: Entry, remains: &mut Remains) -> Result<Option<Entry>> {
        if entry.kind == Kind::Gitlink {
            return Ok(Some(entry));
        }
        if self.is_lost(entry.id) || (entry.kind.is_chunked() && !self.objects.has_file(entry.id)) {
            remains.lost.push(entry);
            return Ok(None);
        }
        if entry.kind != Kind::Dir {
            remains.files += 1;
            remains.bytes += self.objects.file_size(entry.id)?;
            return Ok(Some(entry));
        }
        let below = self.remains_of(entry.id)?;
        remains.files += below.files;
        remains.bytes += below.bytes;
        for lost in below.lost {
            let name = join(&entry.name, &lost.name);
            remains.lost.push(Entry { name, ..lost });
        }
        let id = below.tree;
        Ok((!id.is_empty_tree()).then_some(Entry { id, ..entry }))
    }

    fn is_lost(&self, id: Id) -> bool {
        !id.is_empty_tree() && !self.objects.has(id)
    }

    fn is_record_lost(&self, id: Id) -> bool {
        !id.is_empty_blob() && self.is_lost(id)
    }

    /// Files whose permissions are unknown come back for their owner alone.
    fn amend_modes(&mut self, seq: u64, parts: &mut Parts) -> Result<()> {
        if !self.is_record_lost(parts.modes) && !self.is_record_lost(parts.local_modes) {
            return Ok(());
        }
        let mut modes = Modes::default();
        if self.is_record_lost(parts.modes) {
            modes.usual = [0o600, 0o700, 0o700];
            parts.modes = self.writer.blob(&modes.encode())?;
        }
        if self.is_record_lost(parts.local_modes) {
            let local = self.remains_of(parts.local)?.tree;
            self.writer.finish()?;
            for file in self.objects.files(local)? {
                let slot = Modes::slot(file.kind);
                modes
                    .listed
                    .extend(slot.map(|slot| (file.name, [0o600, 0o700][slot])));
            }
            parts.local_modes = self.writer.blob(&modes.encode())?;
        }
        let what = "some permissions and empty folders";
        self.lost.push(Loss::of_snapshot(seq, what));
        Ok(())
    }

    /// The notes that were there stay, since they tell what was private. Of two for a path, the last counts.
    fn notes_with(&mut self, seq: u64, notes: Id, lost_paths: Vec<BString>) -> Result<Id> {
        let mut lines = Vec::new();
        if self.is_record_lost(notes) {
            let what = "the list of what it left out";
            self.lost.push(Loss::of_snapshot(seq, what));
        } else {
            lines = self.objects.blob(notes)?;
        }
        let note = |path| Note {
            path,
            omitted: true,
            reason: Reason::Lost,
        };
        lines.extend(encode_notes(&Vec::from_iter(
            lost_paths.into_iter().map(note),
        )));
        self.writer.blob(&lines)
    }

    /// Without its notes, the snapshot's own say that whatever it lacks was omitted.
    fn bulk_left(
        &mut self,
        seq: u64,
        mut bulk: BulkParts,
        files: Id,
        lost_paths: Vec<BString>,
    ) -> Result<BulkParts> {
        bulk.files = files;
        for list in [&mut bulk.modes, &mut bulk.notes, &mut bulk.stamps] {
            if self.is_record_lost(*list) {
                self.lost
                    .push(Loss::of_snapshot(seq, "a list about its bulk data"));
                *list = HASH.empty_blob();
            }
        }
        if !lost_paths.is_empty() {
            bulk.notes = self.notes_with(seq, bulk.notes, lost_paths)?;
        }
        Ok(bulk)
    }

    fn dumps_left(&mut self, seq: u64, dumps: Id) -> Result<Id> {
        let remains = self.remains_of(dumps)?;
        for lost in &remains.lost {
            let what = format!("its dump {}", text::printable(&lost.name));
            self.lost.push(Loss::of_snapshot(seq, what.trim_end()));
        }
        Ok(remains.tree)
    }

    /// A repository's state is of no use without its `about` and its `refs`.
    fn git_state_left(&mut self, seq: u64, git: Id) -> Result<Id> {
        let remains = self.remains_of(git)?;
        if remains.lost.is_empty() {
            return Ok(git);
        }
        for lost in &remains.lost {
            let what = format!("its git state {}", text::printable(&lost.name));
            self.lost.push(Loss::of_snapshot(seq, what.trim_end()));
        }
        if self.is_lost(git) {
            return Ok(HASH.empty_tree());
        }
        let mut kept = Vec::new();
        for state in self.objects.tree(git)? {
            let essentials = [b"about".as_slice(), b"refs"].map(|list| join(&state.name, list));
            let is_essential = |lost: &Entry| essentials.contains(&lost.name);
            let id = self.remains_of(state.id)?.tree;
            if !id.is_empty_tree() && !remains.lost.iter().any(is_essential) {
                kept.push(Entry { id, ..state });
            }
        }
        self.writer.nested_tree(kept)
    }
}
