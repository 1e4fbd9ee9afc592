//! Rewrites a project's branches on the remote, without old snapshots or without a path.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};
use serde::Serialize;

use super::archive::{Packs, RemoteReader, ancestry, packs_on};
use super::record::PushStatus;
use super::{PushOptions, packs, publish};
use crate::config::Settings;
use crate::git::transfer::{Extent, Reply, Update};
use crate::git::{Progress, Remote};
use crate::store::repo_state::RepoState;
use crate::store::{
    Closure, Commit, HASH, HistoryCopy, Id, Objects, Parts, Store, TreeFilter, Writer, is_within,
};
use crate::text;

/// A rewrite that is ready, and not yet pushed.
#[derive(Serialize)]
pub struct Pruning<'a> {
    #[serde(skip)]
    archive: RemoteReader<'a>,
    #[serde(skip)]
    updates: Vec<Update>,
    #[serde(skip)]
    paths: Vec<BString>,
    pub branches: Vec<String>,
    pub commits_dropped: usize,
    pub commits_kept: usize,
    /// Those that held one of the paths.
    pub commits_changed: usize,
    pub packs_dropped: usize,
    /// Other machines' encrypted packs, which cannot be searched for a path.
    pub packs_unread: usize,
}

pub fn plan_prune<'a>(
    store: &Store,
    remote: &'a Remote,
    cutoff: Option<i64>,
    paths: &[BString],
    progress: Progress<'a>,
) -> Result<Pruning<'a>> {
    let Some(name) = PushStatus::lax_read(store, remote).name().map(String::from) else {
        bail!("this project has not been pushed to {remote}, so there is nothing to prune");
    };
    let mut archive = RemoteReader::connect(remote, &store.dir, progress)?;
    // Linked worktrees hold the same paths, and share history packs.
    let family = |name: &str| name.split('@').next().unwrap_or_default().to_string();
    let names = archive
        .listed
        .keys()
        .filter_map(|branch| branch.strip_prefix("backup/"));
    let names = names
        .filter(|other| *other == name || (!paths.is_empty() && family(other) == family(&name)));
    let mut branches: Vec<String> = names.flat_map(|name| archive.branches_of(name)).collect();
    branches.sort_by_key(|branch| branch.starts_with("backup-state/"));
    archive.fetch(&branches, Extent::Whole)?;

    let (objects, writer) = (archive.objects()?, Writer::new(archive.dir()));
    let mut plan = Pruning {
        archive,
        updates: Vec::new(),
        paths: paths.to_vec(),
        branches: Vec::new(),
        commits_dropped: 0,
        commits_kept: 0,
        commits_changed: 0,
        packs_dropped: 0,
        packs_unread: 0,
    };
    let own_state = format!("/{}", store.record.id);
    let tainted = if paths.is_empty() {
        BTreeSet::new()
    } else {
        plan.tainted_packs(&objects, &own_state)?
    };
    let mut rewriter = Rewriter {
        objects: &objects,
        writer: &writer,
        cutoff,
        paths,
        tainted,
        trees: HashMap::new(),
    };
    plan.packs_dropped = rewriter.tainted.len();
    for branch in branches {
        let old = plan.archive.tips[&branch];
        let new = if branch.starts_with("backup/") {
            rewriter.files(old, &mut plan)?
        } else {
            rewriter.state(old)?
        };
        if let Some(commit) = new {
            plan.branches.push(branch.clone());
            plan.updates.push(Update {
                branch,
                commit,
                expected: Some(old),
            });
        }
    }
    writer.finish()?;
    Ok(plan)
}

impl Pruning<'_> {
    pub fn apply(&self, store: &Store, settings: &Settings, remote: &Remote) -> Result<()> {
        store.refuse(self.paths.iter().cloned())?;
        if self.updates.is_empty() {
            return Ok(());
        }
        match self
            .archive
            .connection()
            .replace(&self.updates.iter().collect::<Vec<_>>())?
        {
            Reply::Accepted(_) => {}
            Reply::Moved => bail!(
                "something was pushed while the plan was being made, so nothing was pruned. Run prune again"
            ),
            Reply::Refused(failure) => bail!(
                "nothing was pruned: the host has to allow a forced push. {}",
                text::printable(failure.detail)
            ),
        }
        Ok(publish(
            store,
            settings,
            remote,
            &PushOptions {
                check: true,
                ..PushOptions::default()
            },
        )?)
    }

    /// The packs that hold content which was at one of the paths.
    fn tainted_packs(&mut self, objects: &Objects, own_state: &str) -> Result<BTreeSet<String>> {
        let (mut tainted, mut clear, mut states) = (BTreeSet::new(), Packs::new(), Vec::new());
        for (branch, tip) in self
            .archive
            .tips
            .iter()
            .filter(|(branch, _)| branch.starts_with("backup-state/"))
        {
            for (name, chunks) in packs_on(objects, *tip)? {
                match packs::parse_name(&name) {
                    Some((_, true)) if branch.ends_with(own_state) => _ = tainted.insert(name),
                    Some((_, true)) => self.packs_unread += 1,
                    _ => _ = clear.insert(name, chunks),
                }
            }
            for (_, commit) in ancestry(objects, *tip)? {
                let manifest = objects
                    .lookup(commit.tree, b"manifest")?
                    .map(|entry| objects.blob(entry.id))
                    .transpose()?;
                states.extend(manifest.and_then(|lines| {
                    Id::from_hex(lines.lines().next()?.strip_prefix(b"state ")?).ok()
                }));
            }
        }
        self.archive
            .unpack(&clear, packs::STATE, self.archive.dir(), HASH, &Vec::new())?;
        let read = |state| RepoState::read_all(objects, Parts::read(objects, state)?.git);
        let states: Vec<RepoState> = states
            .into_iter()
            .collect::<HashSet<_>>()
            .into_iter()
            .flat_map(read)
            .flatten()
            .collect();
        let repositories: HashSet<_> = states
            .iter()
            .map(|state| (state.about.history.clone(), state.hash(), state.path()))
            .collect();
        for (key, hash, base) in repositories {
            let history = HistoryCopy::within(&self.archive.histories(), &key, hash);
            history.create()?;
            let mut contents = Vec::new();
            for (name, chunks) in clear
                .iter()
                .filter(|(name, _)| packs::parse_name(name).is_some_and(|(owner, _)| owner == key))
            {
                let index = self.archive.unpack(
                    &Packs::from([(name.clone(), chunks.clone())]),
                    &key,
                    &history.dir,
                    hash,
                    &Vec::new(),
                )?;
                contents.push((
                    name,
                    gix::odb::pack::index::File::at(index, hash)?
                        .iter()
                        .map(|entry| entry.oid)
                        .collect::<Vec<_>>(),
                ));
            }
            let inside = |path: &BString| match () {
                () if is_within(&base, path) => Some(BString::default()),
                () => is_within(path, &base).then(|| {
                    path[base.len()..]
                        .trim_start_with(|start| start == '/')
                        .into()
                }),
            };
            let (paths, held) = (
                self.paths.iter().filter_map(inside).collect::<Vec<_>>(),
                history.objects()?,
            );
            let staged = states
                .iter()
                .filter(|state| state.about.history == key)
                .flat_map(|state| &state.index);
            let mut secrets: Vec<Id> = staged
                .filter(|entry| paths.iter().any(|path| is_within(&entry.path, path)))
                .map(|entry| entry.id)
                .collect();
            for id in contents
                .iter()
                .flat_map(|(_, ids)| ids)
                .filter(|id| held.kind(**id).is_ok_and(|kind| kind.is_commit()))
            {
                let tree = held
                    .raw(*id)?
                    .1
                    .lines()
                    .next()
                    .and_then(|line| Id::from_hex(line.strip_prefix(b"tree ")?).ok());
                secrets.extend(
                    paths
                        .iter()
                        .filter_map(|path| Some(held.lookup(tree?, path).ok()??.id)),
                );
            }
            let mut closure = Closure::new(&held);
            closure.add(secrets, &HashSet::new())?;
            let secrets: HashSet<Id> = closure.found.into_iter().collect();
            let holding = contents
                .iter()
                .filter(|(_, ids)| ids.iter().any(|id| secrets.contains(id)));
            tainted.extend(holding.map(|(name, _)| name.to_string()));
        }
        Ok(tainted)
    }
}

struct Rewriter<'a> {
    objects: &'a Objects,
    writer: &'a Writer,
    cutoff: Option<i64>,
    paths: &'a [BString],
    tainted: BTreeSet<String>,
    /// Each files tree, and what it becomes.
    trees: HashMap<String, Id>,
}

impl Rewriter<'_> {
    fn is_old(&self, commit: &Commit) -> bool {
        self.cutoff.is_some_and(|cutoff| commit.time < cutoff)
    }

    /// The new tip, if anything changes. The newest commit always stays.
    fn files(&mut self, tip: Id, plan: &mut Pruning) -> Result<Option<Id>> {
        let paths = self.paths;
        let mut filter = TreeFilter::new(self.objects, self.writer, |path: &[u8], _| {
            paths.iter().any(|pruned| pruned == path)
        });
        let mut replaced: HashMap<Id, Vec<Id>> = HashMap::new();
        for (id, mut commit) in ancestry(self.objects, tip)? {
            let mut parents: Vec<Id> = commit
                .parents
                .iter()
                .flat_map(|parent| replaced[parent].clone())
                .collect();
            let mut distinct = HashSet::new();
            parents.retain(|parent| distinct.insert(*parent));
            if self.is_old(&commit) && id != tip {
                plan.commits_dropped += 1;
                replaced.insert(id, parents);
                continue;
            }
            let tree = if paths.is_empty() {
                commit.tree
            } else {
                filter.apply(commit.tree)?
            };
            self.trees.insert(commit.tree.to_string(), tree);
            (plan.commits_kept, plan.commits_changed) = (
                plan.commits_kept + 1,
                plan.commits_changed + usize::from(tree != commit.tree),
            );
            let mut is_changed = (tree, &parents) != (commit.tree, &commit.parents);
            if id == tip {
                let known: BTreeSet<String> = commit
                    .trailer("Withheld")
                    .unwrap_or_default()
                    .split_whitespace()
                    .map(String::from)
                    .collect();
                let withheld: BTreeSet<String> = paths
                    .iter()
                    .map(text::digest)
                    .chain(known.clone())
                    .collect();
                is_changed |= withheld != known;
                set_trailer(
                    &mut commit,
                    "Withheld",
                    &withheld.into_iter().collect::<Vec<_>>().join(" "),
                );
                set_trailer(&mut commit, "Replaces", &tip.to_string());
                set_trailer(
                    &mut commit,
                    "Pruned-Before",
                    &self.cutoff.map(|time| time.to_string()).unwrap_or_default(),
                );
            }
            let new = if is_changed {
                self.writer.commit(&Commit {
                    tree,
                    parents,
                    ..commit
                })?
            } else {
                id
            };
            replaced.insert(id, vec![new]);
        }
        Ok(replaced[&tip].first().copied().filter(|new| *new != tip))
    }

    /// Packs build on each other, so those of a dropped commit move to the first one that stays.
    fn state(&self, tip: Id) -> Result<Option<Id>> {
        let commits = ancestry(self.objects, tip)?;
        let newest = commits
            .iter()
            .rposition(|(_, commit)| commit.trailer("Files-Tree").is_some())
            .unwrap_or(0);
        let (mut new_tip, mut carried, mut has_lost_packs) = (None, Vec::new(), false);
        for (at, (id, mut commit)) in commits.into_iter().enumerate() {
            let mut entries = self.objects.files(commit.tree)?;
            let count = entries.len();
            entries.retain(|entry| {
                !entry
                    .name
                    .split_str("/")
                    .nth(1)
                    .is_some_and(|pack| self.tainted.contains(&*pack.to_str_lossy()))
            });
            has_lost_packs |= entries.len() < count;
            if self.is_old(&commit) && at < newest {
                carried.extend(
                    entries
                        .into_iter()
                        .filter(|entry| entry.name.starts_with(b"packs/")),
                );
                continue;
            }
            entries.append(&mut carried);
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            entries.dedup_by(|a, b| a.name == b.name);
            if let Some(files) = commit
                .trailer("Files-Tree")
                .and_then(|old| self.trees.get(old))
            {
                set_trailer(&mut commit, "Files-Tree", &files.to_string());
            }
            let mut commit = Commit {
                tree: self.writer.nested_tree(entries)?,
                parents: new_tip.into_iter().collect(),
                ..commit
            };
            new_tip = Some(self.writer.commit(&commit)?);
            if id == tip && new_tip != Some(tip) {
                // It tells the branch's writer that all it has sent is still there.
                set_trailer(
                    &mut commit,
                    "Replaces",
                    &if has_lost_packs {
                        String::new()
                    } else {
                        tip.to_string()
                    },
                );
                new_tip = Some(self.writer.commit(&commit)?);
            }
        }
        Ok(new_tip.filter(|new| *new != tip))
    }
}

/// An empty value removes it.
fn set_trailer(commit: &mut Commit, key: &str, value: &str) {
    if commit.trailer(key).unwrap_or_default() == value {
        return;
    }
    let whole = commit.message.trim_end();
    let (body, block) = whole
        .rsplit_once("\n\n")
        .filter(|(_, block)| block.contains(": "))
        .unwrap_or((whole, ""));
    let others = block
        .lines()
        .filter(|line| !line.starts_with(&format!("{key}: ")))
        .map(|line| format!("{line}\n"));
    let own = (!value.is_empty()).then(|| format!("{key}: {value}\n"));
    commit.message = format!(
        "{body}\n\n{}",
        own.into_iter().chain(others).collect::<String>()
    );
}
