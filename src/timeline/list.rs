//! Lists snapshots, with what changed in each.

use std::collections::HashMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use crate::store::{Entry, Id, Objects, Parts, Snapshot, Store};
use crate::text;

#[derive(Default)]
pub struct Listing {
    pub since: Option<i64>,
    pub grep: Option<String>,
    pub only_pinned: bool,
    /// Only those with a lower number, for paging.
    pub before: Option<u64>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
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
    pub fn between(objects: &Objects, old: Parts, new: Parts) -> Result<Self> {
        let mut sides = HashMap::<_, [Option<_>; 2]>::new();
        for (before, after) in [(old.shared, new.shared), (old.local, new.local)] {
            objects.diff(before, after, &mut |before, after| {
                for (side, Entry { name, kind, id }) in
                    [before, after].into_iter().enumerate().filter_map(|(side, entry)| Some((side, entry?)))
                {
                    sides.entry(name).or_default()[side] = Some((kind, id));
                }
            })?;
        }
        let mut counts = Self { git: old.git != new.git, ..Self::default() };
        for [before, after] in sides.into_values().filter(|[before, after]| before != after) {
            *match (before, after) {
                (None, _) => &mut counts.added,
                (_, None) => &mut counts.removed,
                _ => &mut counts.modified,
            } += 1;
        }
        Ok(counts)
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [('+', self.added), ('-', self.removed), ('~', self.modified)];
        let words =
            counts.iter().filter(|(_, count)| *count > 0).map(|(sign, count)| format!("{sign}{count}"));
        formatter.write_str(&words.chain(self.git.then(|| "git".into())).collect::<Vec<_>>().join(" "))
    }
}

/// Newest first.
pub fn list(
    store: &Store,
    listing: &Listing,
    is_pushed: &(dyn Fn(u64) -> bool + Sync),
) -> Result<Vec<Listed>> {
    let (objects, marks) = (store.objects()?, store.marks());
    let ids: Vec<(u64, Id)> = store.snapshot_ids()?.into_iter().rev().collect();
    let grep = listing.grep.as_ref().map(|text| text.to_lowercase());
    let is_wanted = |snapshot: &Snapshot| {
        let texts = [snapshot.subject.as_str(), marks.name(snapshot.seq).unwrap_or_default()];
        listing.since.is_none_or(|since| snapshot.time >= since)
            && grep.as_ref().is_none_or(|grep| texts.iter().any(|text| text.to_lowercase().contains(grep)))
    };
    let chosen: Vec<(Snapshot, Option<(u64, Id)>)> = (ids.iter().enumerate())
        .filter(|(_, (seq, _))| {
            listing.before.is_none_or(|before| *seq < before)
                && (!listing.only_pinned || marks.pinned.contains(seq))
        })
        .filter_map(|(at, (seq, id))| {
            Some((Snapshot::read(&objects, *seq, *id).ok()?, ids.get(at + 1).copied()))
        })
        .filter(|(snapshot, _)| is_wanted(snapshot))
        .take(listing.limit.unwrap_or(usize::MAX))
        .collect();
    let describe = |objects: &Objects, (snapshot, previous): &(Snapshot, Option<(u64, Id)>)| {
        let changes = || match previous {
            Some((seq, id)) => Counts::between(
                objects,
                Snapshot::read(objects, *seq, *id)?.parts(objects)?,
                snapshot.parts(objects)?,
            ),
            None => Ok(Counts { added: snapshot.files as usize, ..Counts::default() }),
        };
        Listed {
            seq: snapshot.seq,
            id: snapshot.id.to_string(),
            time: snapshot.time,
            name: marks.name(snapshot.seq).map(String::from),
            message: snapshot.subject.clone(),
            files: snapshot.files,
            bytes: snapshot.bytes,
            pinned: marks.pinned.contains(&snapshot.seq),
            pushed: is_pushed(snapshot.seq) && !snapshot.imported,
            changes: changes().ok(),
        }
    };
    let describe_all = |chunk: &[_]| {
        store.objects().map(|objects| chunk.iter().map(|one| describe(&objects, one)).collect::<Vec<_>>())
    };
    Ok(chosen.par_chunks(1000).map(describe_all).collect::<Result<Vec<_>>>()?.concat())
}
