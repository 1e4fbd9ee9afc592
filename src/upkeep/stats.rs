//! Where a store's space goes.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};
use bstr::BString;
use serde::Serialize;

use crate::store::collector::states_of;
use crate::store::{HistoryCopy, Store, space};
use crate::timeline::{self, PathPattern, VersionQuery};
use crate::{platform, text};

#[derive(Serialize)]
pub struct Stats {
    pub snapshots: usize,
    pub disk_bytes: u64,
    /// The copy of the git history, which linked worktrees share.
    pub history_bytes: u64,
    /// What the snapshots would take as plain copies.
    pub logical_bytes: u64,
    /// What is left of that with each distinct content counted once.
    pub unique_bytes: u64,
    pub deduplicated_bytes: u64,
    pub all_stores_bytes: u64,
    pub largest: Vec<Contributor>,
}

#[derive(Serialize)]
pub struct Contributor {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub versions: usize,
    pub bytes: u64,
}

/// How many of the largest files are listed.
const LARGEST: usize = 10;

pub fn stats(store: &Store) -> Result<Stats> {
    let objects = store.objects()?;
    let snapshots = store.snapshots_after(&objects, 0)?;
    let contents = Contents::of(store)?;
    let mut histories = BTreeSet::new();
    for (state, _) in states_of(&objects, &snapshots)? {
        histories.insert(HistoryCopy::named(&state.about.history, state.hash())?.dir);
    }
    let history_sizes = histories.iter().map(|folder| platform::tree_size(folder));
    let logical_bytes: u64 = snapshots.iter().map(|snapshot| snapshot.bytes).sum();
    Ok(Stats {
        snapshots: snapshots.len(),
        disk_bytes: platform::tree_size(&store.dir)?,
        history_bytes: history_sizes.sum::<Result<u64>>()?,
        logical_bytes,
        unique_bytes: contents.unique_bytes,
        deduplicated_bytes: logical_bytes.saturating_sub(contents.unique_bytes),
        all_stores_bytes: space::total_size()?,
        largest: contents.largest,
    })
}

/// What all versions of all files add up to.
struct Contents {
    unique_bytes: u64,
    largest: Vec<Contributor>,
}

impl Contents {
    fn of(store: &Store) -> Result<Self> {
        let mut by_path = HashMap::new();
        let mut by_content = HashMap::new();
        let everything = PathPattern::everything();
        let versions = timeline::find_versions(store, &VersionQuery::all(&everything))?;
        if let Some(damage) = versions.damaged.warning() {
            bail!(damage);
        }
        for version in versions.found {
            by_content.insert(version.blob, version.bytes);
            let file = by_path.entry(version.path.clone()).or_insert(Contributor {
                path: version.path,
                versions: 0,
                bytes: 0,
            });
            file.versions += 1;
            file.bytes += version.bytes;
        }
        let mut largest: Vec<Contributor> = by_path.into_values().collect();
        largest.sort_by(|a, b| b.bytes.cmp(&a.bytes).then(a.path.cmp(&b.path)));
        largest.truncate(LARGEST);
        Ok(Self {
            unique_bytes: by_content.values().sum(),
            largest,
        })
    }
}
