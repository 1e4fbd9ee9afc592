//! Captures the state of each repository in the project. One that has not changed costs only stats.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::context::ScanContext;
use super::git_privacy::{CredentialSearch, UnknownFilters};
use super::git_reading::RepositoryReader;
use super::walked::WalkedTree;
use crate::config::HistoryExtent;
use crate::git::Repository;
use crate::platform::{self, Stat};
use crate::store::repo_state::RepoState;
use crate::store::{self, CacheFile, HASH, HistoryCopy, Id, Kind, Lock, Objects, StoreFile};
use crate::text;

pub struct CapturedGitState {
    pub tree: Id,
    pub warnings: Vec<String>,
    /// Keeps upkeep from freeing what the coming snapshot needs.
    pub history_locks: Vec<Lock>,
}

/// By the name of the repository's entry in a snapshot.
type GitStateCache = BTreeMap<String, CachedRepository>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct CachedRepository {
    /// The paths that the state was read from.
    watched: Vec<String>,
    /// `None` if the next scan has to read the repository again in any case. It comes from
    /// `DefaultHasher`, which may change between Rust releases, at the cost of one more reading.
    stamp: Option<u64>,
    #[serde(with = "store::hex")]
    tree: Option<Id>,
    warning: Option<String>,
    /// Whether that tree's stashes and staged versions were searched for credentials.
    #[serde(default)]
    is_searched: bool,
}

fn warnings(cache: &GitStateCache) -> Vec<String> {
    let repositories = cache.values();
    repositories
        .filter_map(|cached| cached.warning.clone())
        .collect()
}

pub fn capture(
    context: &ScanContext,
    objects: &Objects,
    walked: &WalkedTree,
) -> Result<CapturedGitState> {
    let mut captured = CapturedGitState {
        tree: HASH.empty_tree(),
        warnings: Vec::new(),
        history_locks: Vec::new(),
    };
    if walked.repositories.is_empty() || context.policy.settings.history == HistoryExtent::Off {
        return Ok(captured);
    }
    let cache_file = CacheFile::<GitStateCache>::at(context.store.path(StoreFile::GitStateCache));
    let before = cache_file.load();
    let earlier_trees = earlier_trees(context, objects);
    let unknown_filters = UnknownFilters::of(walked);
    let mut after = GitStateCache::new();
    for (path, repository) in &walked.repositories {
        let name = RepoState::entry_name(path);
        let earlier = earlier_trees.get(name.as_bytes()).copied();
        let cached = before.get(&name).filter(|cached| cached.tree == earlier);
        if let Some(cached) = cached
            && is_current(cached, context, repository, &unknown_filters)
        {
            after.insert(name, cached.clone());
            continue;
        }
        let history = HistoryCopy::of(repository)?;
        captured.history_locks.push(history.share()?);
        let reader = RepositoryReader {
            context,
            path,
            repository,
            history,
            unknown_filters: &unknown_filters,
            newly_private: &walked.newly_private,
            earlier: earlier.and_then(|tree| RepoState::read(objects, tree).ok()),
            earlier_search: match cached {
                Some(cached) if cached.is_searched => CredentialSearch::Done,
                _ => CredentialSearch::Due,
            },
        };
        after.insert(name, read_afresh(&reader)?);
    }
    if after != before {
        cache_file.save(&after);
    }
    captured.tree = write_tree(context, &after, &earlier_trees)?;
    captured.warnings = warnings(&after);
    Ok(captured)
}

/// Each repository's state in the newest snapshot. If that is damaged, all are read again.
fn earlier_trees(context: &ScanContext, objects: &Objects) -> BTreeMap<Vec<u8>, Id> {
    let Some(Ok(entries)) = context.previous.map(|parts| objects.tree(parts.git)) else {
        return BTreeMap::new();
    };
    let entries = entries.into_iter();
    entries.map(|entry| (entry.name.into(), entry.id)).collect()
}

/// Whether none of the paths that the cached state was read from has changed.
fn is_current(
    cached: &CachedRepository,
    context: &ScanContext,
    repository: &Repository,
    unknown_filters: &UnknownFilters,
) -> bool {
    let stat = |quoted: &String| platform::stat_if_present(&text::unquote_path(quoted)?);
    // A path that cannot be looked at leads to a new reading, which reports it.
    let Ok(stats) = cached.watched.iter().map(stat).collect::<Result<Vec<_>>>() else {
        return false;
    };
    cached.stamp == Some(stamp(context, repository, unknown_filters, &stats))
}

fn read_afresh(reader: &RepositoryReader) -> Result<CachedRepository> {
    let context = reader.context;
    let reading = reader.read()?;
    let (paths, stats): (Vec<_>, Vec<_>) = reading.watched.into_iter().unzip();
    let is_racy = stats
        .iter()
        .flatten()
        .any(|stat| context.clock.is_racy(stat));
    // What could not be read may become readable without any watched path changing.
    let stamp = if is_racy || reading.tree.is_none() {
        None
    } else {
        let unknown_filters = reader.unknown_filters;
        Some(stamp(context, reader.repository, unknown_filters, &stats))
    };
    Ok(CachedRepository {
        watched: paths.iter().map(|path| text::quote_path(path)).collect(),
        stamp,
        tree: reading.tree,
        warning: reading.warning,
        is_searched: context.policy.holds_secrets(),
    })
}

fn stamp(
    context: &ScanContext,
    repository: &Repository,
    unknown_filters: &UnknownFilters,
    stats: &[Option<Stat>],
) -> u64 {
    let settings = context.policy.settings;
    let mut hasher = DefaultHasher::new();
    context.policy.fingerprint().hash(&mut hasher);
    settings.history.hash(&mut hasher);
    settings.max_history_bytes().hash(&mut hasher);
    repository.git_dir.hash(&mut hasher);
    unknown_filters.hash(&mut hasher);
    stats.hash(&mut hasher);
    hasher.finish()
}

/// The tree that holds every repository's state.
fn write_tree(
    context: &ScanContext,
    repositories: &GitStateCache,
    earlier_trees: &BTreeMap<Vec<u8>, Id>,
) -> Result<Id> {
    let entries: Vec<_> = repositories
        .iter()
        .filter_map(|(name, cached)| Some((name.as_bytes(), Kind::Dir, cached.tree?)))
        .collect();
    if entries.is_empty() {
        return Ok(HASH.empty_tree());
    }
    let now: HashSet<Id> = entries.iter().map(|(_, _, id)| *id).collect();
    let earlier: HashSet<Id> = earlier_trees.values().copied().collect();
    match context.previous {
        Some(previous) if now == earlier => Ok(previous.git),
        _ => context.writer.tree(entries),
    }
}
