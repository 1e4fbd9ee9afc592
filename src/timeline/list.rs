//! Lists snapshots, with what changed in each.

use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::damage::{DamagedSnapshots, Searched, newest_first};
use crate::store::{Entry, Id, InheritedSnapshot, Marks, Objects, Parts, Snapshot, Store};
use crate::text;

#[derive(Default)]
pub struct ListFilter {
    pub since: Option<i64>,
    pub grep: Option<String>,
    pub only_pinned: bool,
    pub only_named: bool,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SnapshotRow {
    pub seq: u64,
    pub id: String,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub name: Option<String>,
    pub message: String,
    pub files: u64,
    pub bytes: u64,
    pub pinned: bool,
    pub pushed: bool,
    /// Against the snapshot before it. `None` if either is damaged.
    pub changes: Option<Counts>,
    /// For a snapshot from before a rescue, which only the remote has: the machine that took it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

impl SnapshotRow {
    /// `None` if the filter leaves it out.
    pub fn inherited(old: InheritedSnapshot, filter: &ListFilter) -> Option<Self> {
        let is_wanted = !filter.only_pinned
            && !filter.only_named
            && filter.takes(old.time, [old.subject.as_str()]);
        is_wanted.then_some(Self {
            seq: old.seq,
            id: old.id,
            time: old.time,
            name: None,
            message: old.subject,
            files: old.files,
            bytes: old.bytes,
            pinned: false,
            pushed: true,
            changes: None,
            machine: Some(old.machine),
        })
    }
}

impl ListFilter {
    /// `texts` are a snapshot's subject and name.
    fn takes<'t>(&self, time: i64, texts: impl IntoIterator<Item = &'t str>) -> bool {
        let holds = |grep: &String| {
            let mut texts = texts.into_iter();
            texts.any(|text| text.to_lowercase().contains(&grep.to_lowercase()))
        };
        self.since.is_none_or(|since| time >= since) && self.grep.as_ref().is_none_or(holds)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub added: usize,
    pub removed: usize,
    pub modified: usize,
    /// Whether the git state changed.
    pub git: bool,
}

impl Counts {
    /// How many files differ.
    pub fn total(&self) -> usize {
        self.added + self.removed + self.modified
    }

    pub fn between(objects: &Objects, old: Parts, new: Parts) -> Result<Self> {
        // A file may move between the shared and the local part, so both are compared before counting.
        let mut sides = HashMap::<_, [Option<_>; 2]>::new();
        let mut note = |before: Option<Entry>, after: Option<Entry>| {
            for (side, entry) in [before, after].into_iter().enumerate() {
                if let Some(Entry { name, kind, id }) = entry {
                    sides.entry(name).or_default()[side] = Some((kind, id));
                }
            }
        };
        for (old, new) in old.file_trees().into_iter().zip(new.file_trees()) {
            objects.diff(old, new, &mut note)?;
        }
        let mut counts = Self {
            git: old.git != new.git,
            ..Self::default()
        };
        for pair in sides.into_values() {
            match pair {
                [before, after] if before == after => {}
                [None, _] => counts.added += 1,
                [_, None] => counts.removed += 1,
                _ => counts.modified += 1,
            }
        }
        Ok(counts)
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        for (sign, count) in [('+', self.added), ('-', self.removed), ('~', self.modified)] {
            if count > 0 {
                words.push(format!("{sign}{count}"));
            }
        }
        if self.git {
            words.push("git".into());
        }
        formatter.write_str(&words.join(" "))
    }
}

/// Newest first.
pub fn list(
    store: &Store,
    filter: &ListFilter,
    is_pushed: &(dyn Fn(u64) -> bool + Sync),
) -> Result<Searched<Vec<SnapshotRow>>> {
    let Searched {
        found: ids,
        mut damaged,
    } = newest_first(store)?;
    let marks = store.marks()?;
    let mut positions: Vec<usize> = (0..ids.len()).collect();
    if filter.only_pinned {
        positions.retain(|at| marks.pinned.contains(&ids[*at].0));
    }
    if filter.only_named {
        positions.retain(|at| marks.name(ids[*at].0).is_some());
    }
    let lister = SnapshotLister {
        store,
        filter,
        marks,
        ids,
        is_pushed,
    };
    if filter.limit.is_some() {
        let mut rows = lister.rows(&positions)?;
        rows.damaged.include(damaged);
        return Ok(rows);
    }
    let stretches: Vec<_> = positions
        .par_chunks(500)
        .with_max_len(1)
        .map(|stretch| lister.rows(stretch))
        .collect::<Result<_>>()?;
    let mut found = Vec::new();
    for stretch in stretches {
        found.extend(stretch.found);
        damaged.include(stretch.damaged);
    }
    Ok(Searched { found, damaged })
}

struct SnapshotLister<'a> {
    store: &'a Store,
    filter: &'a ListFilter,
    marks: Marks,
    /// Newest first.
    ids: Vec<(u64, Id)>,
    is_pushed: &'a (dyn Fn(u64) -> bool + Sync),
}

struct ListedSnapshot {
    snapshot: Snapshot,
    /// `None` if its tree is damaged.
    parts: Option<Parts>,
}

impl SnapshotLister<'_> {
    /// The rows for these positions in `ids`, up to the limit.
    fn rows(&self, positions: &[usize]) -> Result<Searched<Vec<SnapshotRow>>> {
        let objects = self.store.objects()?;
        let mut found = Vec::new();
        let mut damaged = DamagedSnapshots::default();
        // The snapshot that one row is compared with is mostly the next row, so it is read only once.
        let mut older: Option<ListedSnapshot> = None;
        for &at in positions {
            if Some(found.len()) == self.filter.limit {
                break;
            }
            let current = match older.take() {
                Some(known) if known.snapshot.seq == self.ids[at].0 => Some(known),
                _ => self.read(&objects, at, &mut damaged),
            };
            let Some(current) = current.filter(|current| self.is_wanted(&current.snapshot)) else {
                continue;
            };
            let changes = if at + 1 == self.ids.len() {
                Some(Counts {
                    added: current.snapshot.files as usize,
                    ..Counts::default()
                })
            } else {
                older = self.read(&objects, at + 1, &mut damaged);
                older
                    .as_ref()
                    .and_then(|older| compare(&objects, older, &current, &mut damaged))
            };
            found.push(self.row(current.snapshot, changes));
        }
        Ok(Searched { found, damaged })
    }

    fn read(
        &self,
        objects: &Objects,
        at: usize,
        damaged: &mut DamagedSnapshots,
    ) -> Option<ListedSnapshot> {
        let (seq, id) = self.ids[at];
        let snapshot = Snapshot::read(objects, seq, id)
            .inspect_err(|_| damaged.add(seq))
            .ok()?;
        let parts = snapshot
            .parts(objects)
            .inspect_err(|_| damaged.add(seq))
            .ok();
        Some(ListedSnapshot { snapshot, parts })
    }

    fn is_wanted(&self, snapshot: &Snapshot) -> bool {
        let name = self.marks.name(snapshot.seq);
        self.filter.takes(
            snapshot.time,
            name.into_iter().chain([snapshot.subject.as_str()]),
        )
    }

    fn row(&self, snapshot: Snapshot, changes: Option<Counts>) -> SnapshotRow {
        SnapshotRow {
            seq: snapshot.seq,
            id: snapshot.first_id.to_string(),
            time: snapshot.time,
            name: self.marks.name(snapshot.seq).map(String::from),
            files: snapshot.files,
            bytes: snapshot.bytes,
            pinned: self.marks.pinned.contains(&snapshot.seq),
            pushed: (self.is_pushed)(snapshot.seq) && !snapshot.is_imported(),
            message: snapshot.subject,
            changes,
            machine: None,
        }
    }
}

/// `None` if either is damaged.
fn compare(
    objects: &Objects,
    old: &ListedSnapshot,
    new: &ListedSnapshot,
    damaged: &mut DamagedSnapshots,
) -> Option<Counts> {
    if let Ok(counts) = Counts::between(objects, old.parts?, new.parts?) {
        return Some(counts);
    }
    // The error does not say which side is damaged, so each is read by itself.
    for side in [old, new] {
        if Counts::between(objects, Parts::default(), side.parts?).is_err() {
            damaged.add(side.snapshot.seq);
        }
    }
    None
}
