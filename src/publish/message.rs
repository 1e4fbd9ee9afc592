//! The messages of the commits that we push. docs/formats.md explains their trailers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::BString;

use super::machine::machine_name;
use super::record::FilesRecord;
use super::runs::Afresh;
use crate::store::{Commit, Id, Snapshot, Store};
use crate::text;

pub const AFRESH: &str = "Afresh";
pub const CHAIN_ID: &str = "Chain-Id";
pub const CONTINUES: &str = "Continues";
pub const FILES_TREE: &str = "Files-Tree";
pub const KEPT_FROM: &str = "Kept-From";
pub const MACHINE: &str = "Machine";
pub const PART: &str = "Part";
pub const PROJECT_ID: &str = "Project-Id";
pub const PRUNED_BEFORE: &str = "Pruned-Before";
pub const REPLACES: &str = "Replaces";
pub const SNAPSHOT_ID: &str = "Snapshot-Id";
pub const SNAPSHOT_NUMBER: &str = "Snapshot-Number";
pub const STALE: &str = "Stale";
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

/// Who pushes.
pub struct Sender {
    store_id: String,
    machine: String,
    /// `<store>:<number>` for each store whose work this one goes on with.
    continues: String,
}

impl Sender {
    pub fn of(store: &Store) -> Result<Self> {
        let predecessors = store.lineage()?.unwrap_or_default().predecessors;
        let pairs = predecessors.iter().map(|(id, last)| format!("{id}:{last}"));
        Ok(Self {
            store_id: store.record.id.clone(),
            machine: machine_name(),
            continues: Vec::from_iter(pairs).join(" "),
        })
    }
}

/// The stores that a commit's writer goes on from, each with its last snapshot at the time.
pub fn predecessors(commit: &Commit) -> BTreeMap<String, u64> {
    let parse = |pair: &str| {
        let (id, last) = pair.split_once(':')?;
        Some((id.into(), last.parse().ok()?))
    };
    let pairs = commit.trailer(CONTINUES).unwrap_or("").split(' ');
    pairs.filter_map(parse).collect()
}

/// The value of [`STALE`]: a JSON list of quoted paths, or nothing.
pub fn join_stale(paths: &[BString]) -> String {
    if paths.is_empty() {
        return String::new();
    }
    serde_json::Value::from_iter(paths.iter().map(|path| text::quote(path))).to_string()
}

/// The files of which the commit's tree has an older version than its snapshot had.
pub fn stale_paths(commit: &Commit) -> Vec<BString> {
    let listed = commit
        .trailer(STALE)
        .map(serde_json::from_str::<Vec<String>>);
    let unquote = |path: String| text::unquote(path.as_bytes()).unwrap_or(path.into());
    listed
        .into_iter()
        .flatten()
        .flatten()
        .map(unquote)
        .collect()
}

/// What the message of a state commit says beyond its snapshot.
pub struct StateTrailers<'a> {
    pub chain: &'a str,
    pub files: Id,
    pub stale: &'a str,
    pub afresh: Option<Afresh>,
}

/// Writes the messages of one store's commits.
pub struct CommitMessages<'a> {
    pub sender: &'a Sender,
    pub files: &'a FilesRecord,
}

impl CommitMessages<'_> {
    pub fn for_files(&self, snapshot: &Snapshot, stale: &[BString]) -> String {
        let mut trailers = self.chain_trailers();
        trailers.push((STALE, join_stale(stale)));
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

    pub fn for_state(&self, subject: &str, snapshot: &Snapshot, own: &StateTrailers) -> String {
        let mut trailers = vec![
            (CHAIN_ID, own.chain.into()),
            (FILES_TREE, own.files.to_string()),
            (STALE, own.stale.into()),
            (AFRESH, own.afresh.map_or("", Afresh::word).into()),
        ];
        trailers.extend(self.snapshot_trailers(snapshot));
        compose(subject, &trailers)
    }

    fn chain_trailers(&self) -> Vec<(&'static str, String)> {
        vec![
            (CHAIN_ID, self.files.chain.clone()),
            (WITHHELD, join_digests(&self.files.pruned)),
        ]
    }

    fn snapshot_trailers(&self, snapshot: &Snapshot) -> [(&'static str, String); 6] {
        [
            (MACHINE, self.sender.machine.clone()),
            (CONTINUES, self.sender.continues.clone()),
            (STORE_ID, self.sender.store_id.clone()),
            (SNAPSHOT_NUMBER, snapshot.seq.to_string()),
            (SNAPSHOT_ID, snapshot.first_id.to_string()),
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
