//! The messages of the commits that we push. docs/formats.md explains their trailers.

use std::collections::{BTreeMap, BTreeSet};

use super::record::FilesRecord;
use crate::store::{Commit, Id, Snapshot};

pub const CHAIN_ID: &str = "Chain-Id";
pub const FILES_TREE: &str = "Files-Tree";
pub const KEPT_FROM: &str = "Kept-From";
pub const PART: &str = "Part";
pub const PROJECT_ID: &str = "Project-Id";
pub const PRUNED_BEFORE: &str = "Pruned-Before";
pub const REPLACES: &str = "Replaces";
pub const SNAPSHOT_ID: &str = "Snapshot-Id";
pub const SNAPSHOT_NUMBER: &str = "Snapshot-Number";
pub const STORE_ID: &str = "Store-Id";
pub const WITHHELD: &str = "Withheld";

/// Trailers with an empty value are left out.
pub fn compose(subject: &str, trailers: &[(&str, String)]) -> String {
    let mut message = format!("{subject}\n\n[skip ci]\n\n");
    for (key, value) in trailers {
        if !value.is_empty() {
            message += &format!("{key}: {value}\n");
        }
    }
    message
}

/// Writes the messages of one store's commits.
pub struct CommitMessages<'a> {
    pub store_id: &'a str,
    pub files: &'a FilesRecord,
}

impl CommitMessages<'_> {
    pub fn for_files(&self, snapshot: &Snapshot) -> String {
        let mut trailers = self.chain_trailers();
        trailers.extend(self.snapshot_trailers(snapshot));
        compose(&snapshot.subject, &trailers)
    }

    /// For a commit that carries a piece of something larger, and is no snapshot by itself.
    pub fn for_part(&self, subject: &str) -> String {
        let mut trailers = self.chain_trailers();
        trailers.push((PART, "yes".into()));
        trailers.push((PROJECT_ID, self.files.project_id.clone()));
        compose(subject, &trailers)
    }

    pub fn for_state(&self, subject: &str, chain: &str, snapshot: &Snapshot, files: Id) -> String {
        let mut trailers = vec![(CHAIN_ID, chain.into()), (FILES_TREE, files.to_string())];
        trailers.extend(self.snapshot_trailers(snapshot));
        compose(subject, &trailers)
    }

    fn chain_trailers(&self) -> Vec<(&'static str, String)> {
        vec![
            (CHAIN_ID, self.files.chain.clone()),
            (WITHHELD, join_digests(&self.files.pruned)),
        ]
    }

    fn snapshot_trailers(&self, snapshot: &Snapshot) -> [(&'static str, String); 4] {
        [
            (STORE_ID, self.store_id.into()),
            (SNAPSHOT_NUMBER, snapshot.seq.to_string()),
            (SNAPSHOT_ID, snapshot.id.to_string()),
            (PROJECT_ID, self.files.project_id.clone()),
        ]
    }
}

/// The digests of the paths that were pruned from the commit's branch.
pub fn pruned_digests(commit: &Commit) -> BTreeSet<String> {
    let listed = commit.trailer(WITHHELD).unwrap_or("");
    listed.split_whitespace().map(String::from).collect()
}

pub fn join_digests(digests: &BTreeSet<String>) -> String {
    Vec::from_iter(digests.iter().map(String::as_str)).join(" ")
}

/// Whether a prune put this commit in the place of `old_tip`.
pub fn replaces(commit: &Commit, old_tip: Id) -> bool {
    commit.trailer(REPLACES) == Some(&old_tip.to_string())
}

/// The value of [`KEPT_FROM`]: the replaced tip, then `<store>:<number>` for each store.
pub fn join_kept_from(old_tip: Id, numbers: &BTreeMap<String, u64>) -> String {
    let pairs = numbers
        .iter()
        .map(|(store, number)| format!(" {store}:{number}"));
    old_tip.to_string() + &pairs.collect::<String>()
}

/// The number from which the prune that wrote the commit kept all of a store's snapshots. The first
/// release does not say, and leaves what an earlier prune said standing, so that has to name the same tip.
pub fn kept_from(commit: &Commit, store_id: &str) -> Option<u64> {
    let mut words = commit.trailer(KEPT_FROM)?.split(' ');
    if words.next() != commit.trailer(REPLACES) {
        return None;
    }
    let number = words.find_map(|word| word.strip_prefix(store_id)?.strip_prefix(':'));
    number?.parse().ok()
}

/// `None` removes the trailer.
pub fn set_trailer(commit: &mut Commit, key: &str, value: Option<&str>) {
    if commit.trailer(key) == value {
        return;
    }
    let whole = commit.message.trim_end();
    let (body, block) = match whole.rsplit_once("\n\n") {
        Some((body, block)) if block.contains(": ") => (body, block),
        _ => (whole, ""),
    };
    let start = format!("{key}: ");
    let mut message = format!("{body}\n\n");
    if let Some(value) = value {
        message += &format!("{start}{value}\n");
    }
    for line in block.lines().filter(|line| !line.starts_with(&start)) {
        message += &format!("{line}\n");
    }
    commit.message = message;
}
