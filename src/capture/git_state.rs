//! Captures the state of each repository in the project. One that has not changed costs only some stats.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::git_files::{self, Files, GitFolder};
use super::git_index;
use super::privacy::Privacy;
use super::walk::Scan;
use crate::config::HistoryExtent;
use crate::git::{Repository, mask_urls};
use crate::platform::{self, Stat};
use crate::store::repo_state::{About, Promisor, RefValue, RepoState};
use crate::store::{self, Closure, Entry, HASH, HistoryCopy, Id, Kind, Objects};
use crate::text;

pub const CACHE: &str = "git-cache.json";

pub struct Captured {
    pub tree: Id,
    pub warnings: Vec<String>,
    /// Keeps upkeep from freeing what the coming snapshot needs.
    pub histories: Vec<store::Lock>,
}

/// What the last scan could not save.
pub fn standing_warnings(store: &store::Store) -> Vec<String> {
    store
        .lax_read_state::<BTreeMap<String, Cached>>(CACHE)
        .into_values()
        .filter_map(|cached| cached.warning)
        .collect()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cached {
    watched: Vec<String>,
    /// `None` if a watched path was too fresh to trust.
    stamp: Option<u64>,
    #[serde(with = "store::hex")]
    tree: Option<Id>,
    warning: Option<String>,
}

pub fn capture(
    scan: &Scan,
    objects: &Objects,
    repositories: &[(BString, Arc<Repository>)],
    previous: Option<Id>,
) -> Result<Captured> {
    if repositories.is_empty() || scan.policy.settings.history == HistoryExtent::Off {
        return Ok(Captured {
            tree: HASH.empty_tree(),
            warnings: Vec::new(),
            histories: Vec::new(),
        });
    }
    let before: BTreeMap<String, Cached> = scan.store.lax_read_state(CACHE);
    let earlier = previous
        .and_then(|tree| objects.tree(tree).ok())
        .unwrap_or_default();
    let (mut after, mut histories) = (BTreeMap::new(), Vec::new());
    for (path, repository) in repositories {
        let name = RepoState::entry_name(path);
        let earlier = earlier
            .iter()
            .find(|entry| entry.name == name)
            .map(|entry| entry.id);
        let stat = |path: &String| platform::lstat(&text::unquote_path(path).ok()?).ok();
        let is_current = |cached: &&Cached| {
            cached.tree == earlier
                && cached.stamp == Some(stamp(scan, repository, cached.watched.iter().map(stat)))
        };
        let cached = match before.get(&name).filter(is_current) {
            Some(cached) => cached.clone(),
            None => {
                histories.push(HistoryCopy::of(repository)?.share()?);
                let earlier = earlier.and_then(|tree| RepoState::read(objects, tree).ok());
                Reading {
                    scan,
                    path,
                    repository,
                    earlier,
                }
                .run()?
            }
        };
        after.insert(name, cached);
    }
    if after != before {
        let _ =
            platform::write_disposable(&scan.store.dir.join(CACHE), &serde_json::to_vec(&after)?);
    }
    let entries: Vec<_> = after
        .iter()
        .filter_map(|(name, cached)| Some((name.as_bytes(), Kind::Dir, cached.tree?)))
        .collect();
    let is_same = entries.iter().map(|entry| entry.2).collect::<HashSet<_>>()
        == earlier.iter().map(|entry| entry.id).collect();
    let tree = match previous {
        _ if entries.is_empty() => HASH.empty_tree(),
        Some(previous) if is_same => previous,
        _ => scan.writer.tree(entries)?,
    };
    Ok(Captured {
        tree,
        histories,
        warnings: after
            .into_values()
            .filter_map(|cached| cached.warning)
            .collect(),
    })
}

fn stamp(scan: &Scan, repository: &Repository, stats: impl Iterator<Item = Option<Stat>>) -> u64 {
    let (mut hasher, settings) = (DefaultHasher::new(), scan.policy.settings);
    (
        scan.policy.fingerprint(),
        settings.history,
        settings.max_history_bytes(),
        &repository.git_dir,
    )
        .hash(&mut hasher);
    stats.for_each(|stat| stat.hash(&mut hasher));
    hasher.finish()
}

struct Reading<'a> {
    scan: &'a Scan<'a>,
    path: &'a [u8],
    repository: &'a Repository,
    earlier: Option<RepoState>,
}

impl Reading<'_> {
    /// A repository that cannot be read gets a warning, and the files are saved all the same.
    fn run(&self) -> Result<Cached> {
        let (mut folder, history) = (
            GitFolder::new(self.repository),
            HistoryCopy::of(self.repository)?,
        );
        let place = text::show_path(&self.repository.work_dir);
        history
            .create()
            .context("could not keep a copy of the git history")?;
        folder.watch(&history.dir.join("HEAD"));
        folder.watch(&history.stamp_file());
        let (tree, warning) = match self.read(&mut folder, &history) {
            Ok((mut state, mut files, private, mut warning)) => {
                // A second try, since a `git gc` at work moves objects from under the first.
                let mut keep = || self.keep_objects(&history, &mut state, &mut files);
                keep()
                    .or_else(|_| keep())
                    .context("could not keep a copy of the git history")?;
                (state.files, state.private) = (self.write(files)?, self.write(private)?);
                warning =
                    warning.map(|cause| format!("the index of {place} is not saved: {cause}"));
                (Some(state.write(self.scan.writer)?), warning)
            }
            Err(error) => (
                None,
                Some(format!("the git state of {place} is not saved: {error:#}")),
            ),
        };
        let stats = || folder.watched.iter().map(|(_, stat)| *stat);
        let is_racy = stats().flatten().any(|stat| self.scan.clock.is_racy(&stat));
        Ok(Cached {
            watched: folder
                .watched
                .iter()
                .map(|(path, _)| text::quote_path(path))
                .collect(),
            stamp: (!is_racy).then(|| stamp(self.scan, self.repository, stats())),
            tree,
            warning,
        })
    }

    fn read(
        &self,
        folder: &mut GitFolder,
        history: &HistoryCopy,
    ) -> Result<(RepoState, Files, Files, Option<String>)> {
        let (repository, settings) = (self.repository, self.scan.policy.settings);
        let mut refs = folder.refs()?;
        let stashes = folder.stashes(
            refs.remove(b"refs/stash".as_bstr())
                .and_then(|value| value.object()),
        )?;
        if repository.is_our_remote(&settings.remote_name) {
            refs.retain(|name, _| {
                !name.starts_with(format!("refs/remotes/{}/", settings.remote_name).as_bytes())
            });
        }
        let (files, private) = (
            folder.files()?,
            folder.private_files(&settings.remote_name)?,
        );
        let objects = Objects::open(&repository.common_dir, repository.hash)?;
        let needs = [&files, &private]
            .into_iter()
            .flat_map(|files| git_files::mentioned(files, &objects))
            .collect();
        let inside = self.scan.store.project.relative(&repository.git_dir);
        let is_submodule = repository.git_dir == repository.common_dir
            && repository.git_dir != repository.work_dir.join(".git");
        let about = About {
            path: text::quote(self.path),
            sha256: repository.hash != HASH,
            reftable: repository.uses_reftable(),
            history: history.key.clone(),
            git_dir: inside
                .filter(|_| is_submodule)
                .map(|path| text::quote(&path)),
            promisor: promisor(repository),
            ..About::default()
        };
        let empty = HASH.empty_tree();
        let mut state = RepoState {
            about,
            refs,
            stashes,
            index: Vec::new(),
            needs,
            files: empty,
            private: empty,
        };
        state.about.index_base = state
            .head()
            .and_then(|head| Some(objects.commit(head).ok()?.tree));
        let base = state
            .about
            .index_base
            .unwrap_or(repository.hash.empty_tree());
        let index = repository
            .index()
            .and_then(|index| git_index::differences(index, &objects, base));
        let warning = index.as_ref().err().map(|error| format!("{error:#}"));
        state.index = index.unwrap_or_default();
        self.mark_private(&mut state, &objects);
        Ok((state, files, private, warning))
    }

    fn mark_private(&self, state: &mut RepoState, objects: &Objects) {
        let privacy = Privacy {
            scan: self.scan,
            repository: self.repository,
            objects,
            base: self.path,
        };
        let was_private = |id: &String| {
            self.earlier
                .as_ref()
                .is_some_and(|old| old.about.private_stashes.contains(id))
        };
        for stash in &state.stashes {
            if was_private(&stash.id.to_string())
                || privacy.is_private_stash(stash.id).unwrap_or(true)
            {
                state.about.private_stashes.insert(stash.id.to_string());
            }
        }
        let staged = state
            .index
            .iter()
            .filter(|entry| entry.mode != 0 && privacy.is_private(&entry.path, entry.id));
        state.about.private_staged = staged.map(|entry| text::quote(&entry.path)).collect();
    }

    fn write(&self, files: Files) -> Result<Id> {
        let entry = |(name, (kind, content)): (BString, (Kind, Vec<u8>))| {
            Ok(Entry {
                name,
                kind,
                id: self.scan.writer.blob(&content)?,
            })
        };
        match files.is_empty() {
            true => Ok(HASH.empty_tree()),
            false => self
                .scan
                .writer
                .nested_tree(files.into_iter().map(entry).collect::<Result<_>>()?),
        }
    }

    fn keep_objects(
        &self,
        history: &HistoryCopy,
        state: &mut RepoState,
        files: &mut Files,
    ) -> Result<()> {
        let (repository, settings) = (self.repository, self.scan.policy.settings);
        let _lock = history.lock()?;
        let limit = settings.max_history_bytes();
        // Loose objects are slow to add up, and git packs them long before they near a usual limit.
        let size = || match limit < 100 * text::MB {
            true => HistoryCopy::size_of(repository).max(platform::lax_tree_size(
                &repository.common_dir.join("objects"),
            )),
            false => HistoryCopy::size_of(repository),
        };
        let has_remotes = state
            .refs
            .keys()
            .any(|name| name.starts_with(b"refs/remotes/"));
        if !has_remotes || (settings.history == HistoryExtent::All && size() <= limit) {
            return history.mirror(repository);
        }
        let objects = Objects::open(&repository.common_dir, repository.hash)?.frozen();
        let shallow = self.cut_at_pushed(state, files, &objects)?;
        let held = history.objects()?;
        let is_held = |id| held.has(id);
        let mut closure = Closure::new(&objects);
        (closure.is_known, closure.rewalks_commits) = (&is_held, true);
        closure.add(state.roots(), &shallow)?;
        store::copy_objects(&repository.common_dir, &history.dir, &closure.found).map(drop)
    }

    /// Makes the state that of a shallow clone which ends at the commits that the repository's remotes have.
    fn cut_at_pushed(
        &self,
        state: &mut RepoState,
        files: &mut Files,
        objects: &Objects,
    ) -> Result<HashSet<Id>> {
        let commit_of = |mut id: Id| loop {
            match objects.raw(id).ok()? {
                (gix::objs::Kind::Commit, _) => return Some(id),
                (gix::objs::Kind::Tag, tag) => {
                    id = Id::from_hex(tag.lines().next()?.strip_prefix(b"object ")?).ok()?
                }
                _ => return None,
            }
        };
        let commits = |is_wanted: &dyn Fn(&BString) -> bool| -> Vec<Id> {
            state
                .refs
                .iter()
                .filter(|(name, _)| is_wanted(name))
                .filter_map(|(_, value)| commit_of(value.object()?))
                .collect()
        };
        let extra = state
            .stashes
            .iter()
            .map(|stash| stash.id)
            .chain(state.needs.iter().copied())
            .filter_map(commit_of);
        let mut own =
            commits(&|name| name.starts_with(b"refs/heads/") || !name.starts_with(b"refs/"));
        own.extend(extra);
        let tips = own
            .iter()
            .copied()
            .chain(commits(&|name| !name.starts_with(b"refs/remotes/")))
            .map(|id| format!("{id}\n"));
        let pushed = commits(&|name| name.starts_with(b"refs/remotes/"))
            .into_iter()
            .map(|id| format!("^{id}\n"));
        let input: String = tips.chain(pushed).collect();
        let listed = self
            .repository
            .git()
            .args(["rev-list", "--boundary", "--stdin"])
            .input(input)
            .read()?;
        let ids = |is_edge: bool| {
            let lines = listed
                .lines()
                .filter(move |line| line.starts_with(b"-") == is_edge);
            lines.filter_map(move |line| Id::from_hex(&line[usize::from(is_edge)..]).ok())
        };
        let unpushed: HashSet<Id> = ids(false).collect();
        let mut edge: BTreeSet<Id> = ids(true)
            .chain(own)
            .filter(|id| !unpushed.contains(id))
            .collect();
        let is_kept = |id: Id| {
            commit_of(id).is_none_or(|commit| unpushed.contains(&commit) || edge.contains(&commit))
        };
        state
            .refs
            .retain(|_, value| value.object().is_none_or(is_kept));
        let names: BTreeSet<BString> = state.refs.keys().cloned().collect();
        state.refs.retain(|name, value| {
            name == "HEAD" || !matches!(value, RefValue::Symbolic(to) if !names.contains(to))
        });
        let own_cut = files
            .get(b"shallow".as_bstr())
            .map(|(_, lines)| lines.clone())
            .unwrap_or_default();
        edge.extend(
            own_cut
                .lines()
                .filter_map(|line| Id::from_hex(line).ok())
                .filter(|id| unpushed.contains(id)),
        );
        files.insert(
            "shallow".into(),
            (
                Kind::File,
                edge.iter()
                    .flat_map(|id| format!("{id}\n").into_bytes())
                    .collect(),
            ),
        );
        files.retain(|name, (_, content)| name != "shallow" || !content.is_empty());
        state.about.unpushed_only = true;
        Ok(edge.into_iter().collect())
    }
}

fn promisor(repository: &Repository) -> Option<Promisor> {
    let sections = repository
        .config
        .sections_by_name("remote")
        .into_iter()
        .flatten();
    let mut names =
        sections.filter_map(|section| Some(section.header().subsection_name()?.to_string()));
    let name = names.find(|name| repository.flag(&format!("remote.{name}.promisor")))?;
    let value = |key| {
        repository
            .config
            .string(format!("remote.{name}.{key}").as_str())
            .map(|value| value.to_string())
    };
    let url = mask_urls(&value("url")?).replace("://***@", "://");
    Some(Promisor {
        url,
        filter: value("partialCloneFilter").unwrap_or_default(),
        name,
    })
}
