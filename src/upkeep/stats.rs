//! Where a store's space goes.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use crate::store::{HistoryCopy, Store, retention};
use crate::timeline::{self, Pattern};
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

pub fn stats(store: &Store) -> Result<Stats> {
    let objects = store.objects()?;
    let snapshots = store.lax_snapshots_after(&objects, 0)?;
    let (mut by_path, mut by_content) = (HashMap::<BString, (usize, u64)>::new(), HashMap::new());
    for version in timeline::find(
        store,
        &Pattern::new(b"", Some("".into())),
        None,
        false,
        usize::MAX,
    )? {
        by_content.insert(version.blob, version.bytes);
        let (versions, bytes) = by_path.entry(version.path).or_default();
        (*versions, *bytes) = (*versions + 1, *bytes + version.bytes);
    }
    let mut largest: Vec<_> = by_path
        .into_iter()
        .map(|(path, (versions, bytes))| Contributor {
            path,
            versions,
            bytes,
        })
        .collect();
    largest.sort_by(|a, b| (b.bytes, &a.path).cmp(&(a.bytes, &b.path)));
    largest.truncate(10);
    let states = super::histories::states_in(store, &objects)?;
    let histories = states
        .iter()
        .map(|(state, _)| Ok(HistoryCopy::named(&state.about.history, state.hash())?.dir))
        .collect::<Result<BTreeSet<_>>>()?;
    let (logical_bytes, unique_bytes): (u64, u64) = (
        snapshots.iter().map(|snapshot| snapshot.bytes).sum(),
        by_content.values().sum(),
    );
    Ok(Stats {
        snapshots: snapshots.len(),
        disk_bytes: platform::lax_tree_size(&store.dir),
        history_bytes: histories
            .iter()
            .map(|folder| platform::lax_tree_size(folder))
            .sum(),
        logical_bytes,
        unique_bytes,
        deduplicated_bytes: logical_bytes.saturating_sub(unique_bytes),
        all_stores_bytes: retention::total_size()?,
        largest,
    })
}
