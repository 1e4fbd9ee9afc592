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
                for (side, Entry { name, kind, id }) in [before, after]
                    .into_iter()
                    .enumerate()
                    .filter_map(|(side, entry)| Some((side, entry?)))
                {
                    sides.entry(name).or_default()[side] = Some((kind, id));
                }
            })?;
        }
        let mut counts = Self {
            git: old.git != new.git,
            ..Self::default()
        };
        for [before, after] in sides
            .into_values()
            .filter(|[before, after]| before != after)
        {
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
        let words = counts
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(sign, count)| format!("{sign}{count}"));
        formatter.write_str(
            &words
                .chain(self.git.then(|| "git".into()))
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}

/// Newest first.
pub fn list(
    store: &Store,
    listing: &Listing,
    is_pushed: &(dyn Fn(u64) -> bool + Sync),
) -> Result<Vec<Listed>> {
    let marks = store.lax_marks();
    let ids: Vec<(u64, Id)> = store.snapshot_ids()?.into_iter().rev().collect();
    let grep = listing.grep.as_ref().map(|text| text.to_lowercase());
    let is_wanted = |snapshot: &Snapshot| {
        let texts = [
            snapshot.subject.as_str(),
            marks.name(snapshot.seq).unwrap_or_default(),
        ];
        listing.since.is_none_or(|since| snapshot.time >= since)
            && grep
                .as_ref()
                .is_none_or(|grep| texts.iter().any(|text| text.to_lowercase().contains(grep)))
    };
    let chosen: Vec<usize> = (0..ids.len())
        .filter(|at| {
            listing.before.is_none_or(|before| ids[*at].0 < before)
                && (!listing.only_pinned || marks.pinned.contains(&ids[*at].0))
        })
        .collect();
    let describe = |snapshot: Snapshot, changes| Listed {
        seq: snapshot.seq,
        id: snapshot.id.to_string(),
        time: snapshot.time,
        name: marks.name(snapshot.seq).map(String::from),
        message: snapshot.subject.clone(),
        files: snapshot.files,
        bytes: snapshot.bytes,
        pinned: marks.pinned.contains(&snapshot.seq),
        pushed: is_pushed(snapshot.seq) && !snapshot.is_imported(),
        changes,
    };
    let limit = listing.limit.unwrap_or(usize::MAX);
    let describe_stretch = |stretch: &[usize]| {
        let objects = store.objects()?;
        let read = |(seq, id): (u64, Id)| {
            Snapshot::read(&objects, seq, id)
                .ok()
                .map(|snapshot| (snapshot.parts(&objects).ok(), snapshot))
        };
        // The snapshot that one row is compared with is mostly the next row.
        let mut older: Option<(Option<Parts>, Snapshot)> = None;
        let row = |&at: &usize| {
            let known = older
                .take()
                .filter(|(_, snapshot)| snapshot.seq == ids[at].0);
            let (parts, snapshot) = known
                .or_else(|| read(ids[at]))
                .filter(|(_, snapshot)| is_wanted(snapshot))?;
            let changes = match ids.get(at + 1) {
                Some(previous) => {
                    older = read(*previous);
                    let both = older.as_ref().and_then(|(old, _)| old.zip(parts));
                    both.and_then(|(old, new)| Counts::between(&objects, old, new).ok())
                }
                None => Some(Counts {
                    added: snapshot.files as usize,
                    ..Counts::default()
                }),
            };
            Some(describe(snapshot, changes))
        };
        Ok(stretch
            .iter()
            .filter_map(row)
            .take(limit)
            .collect::<Vec<_>>())
    };
    if listing.limit.is_some() {
        return describe_stretch(&chosen);
    }
    Ok(chosen
        .par_chunks(500)
        .with_max_len(1)
        .map(describe_stretch)
        .collect::<Result<Vec<_>>>()?
        .concat())
}
