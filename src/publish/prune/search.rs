//! Finds the packs on state branches that hold content which was at a pruned path.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::config::keys::Identities;
use crate::publish::encryption::Wrapping;
use crate::publish::manifest::{MANIFEST_FILE, StateManifest};
use crate::publish::names::STATE_OWNER;
use crate::publish::packs::PackName;
use crate::publish::read::{RemotePacks, RemoteReader, Unpacker, ancestry, packs_on, read_state};
use crate::store::repo_state::RepoState;
use crate::store::{Closure, HASH, HistoryCopy, Id, Kind, Objects, is_within};

#[derive(Default)]
pub struct AffectedPacks {
    pub dropped: BTreeSet<String>,
    /// How many encrypted packs of other machines stay unsearched.
    pub unread: usize,
}

/// This store's encrypted packs cannot be searched either. It can send them again, so they all go.
pub fn affected_packs(
    reader: &RemoteReader,
    state_branches: &[String],
    store_id: &str,
    paths: &[BString],
) -> Result<AffectedPacks> {
    let objects = reader.objects()?;
    let mut affected = AffectedPacks::default();
    let mut search = PackSearch {
        reader,
        objects: &objects,
        packs: RemotePacks::new(),
    };
    for branch in state_branches {
        for (name, chunks) in packs_on(&objects, reader.tip(branch))? {
            let wrapping = PackName::parse(&name).map(|name| name.wrapping);
            if wrapping != Some(Wrapping::Encrypted) {
                search.packs.insert(name, chunks);
            } else if branch.ends_with(&format!("/{store_id}")) {
                affected.dropped.insert(name);
            } else {
                affected.unread += 1;
            }
        }
    }
    let states = search.states(state_branches)?;
    let place = |state: &RepoState| (state.about.history.clone(), state.hash(), state.path());
    for (key, hash, base) in states.iter().map(place).collect::<HashSet<_>>() {
        let history = HistoryCopy::within(&reader.histories(), &key, hash);
        let inside = paths.iter().filter_map(|path| path_within(&base, path));
        let holding = search.packs_holding(&history, &states, &Vec::from_iter(inside))?;
        affected.dropped.extend(holding);
    }
    Ok(affected)
}

struct PackSearch<'a> {
    reader: &'a RemoteReader<'a>,
    objects: &'a Objects,
    /// The unencrypted ones.
    packs: RemotePacks,
}

struct PackContents {
    name: String,
    ids: Vec<Id>,
}

impl PackSearch<'_> {
    /// Every state of a repository that the branches hold unencrypted.
    fn states(&self, state_branches: &[String]) -> Result<Vec<RepoState>> {
        let objects = self.objects;
        let unpacker = Unpacker {
            fetched: objects,
            identities: &Identities::default(),
            git_dir: self.reader.dir(),
            hash: HASH,
        };
        unpacker.unpack(&self.packs, STATE_OWNER)?;
        let mut trees = HashSet::new();
        for branch in state_branches {
            for (_, commit) in ancestry(objects, self.reader.tip(branch))? {
                if let Some(file) = objects.lookup(commit.tree, MANIFEST_FILE.as_bytes())? {
                    let manifest = StateManifest::decode(&objects.blob(file.id)?);
                    trees.insert(manifest.with_context(|| cannot_search(branch))?.state);
                }
            }
        }
        let mut states = Vec::new();
        // A tree that the remote lacks holds nothing to prune.
        for tree in trees.into_iter().filter(|tree| objects.has(*tree)) {
            let read = read_state(objects, tree).with_context(|| cannot_search("a state branch"));
            states.extend(read?.1);
        }
        Ok(states)
    }

    /// `paths` are relative to the history's repository.
    fn packs_holding(
        &self,
        history: &HistoryCopy,
        states: &[RepoState],
        paths: &[BString],
    ) -> Result<Vec<String>> {
        let mut packs = self.unpack_each(history)?;
        let held = history.objects()?;
        let mut at_paths = Vec::new();
        let own_states = states
            .iter()
            .filter(|state| state.about.history == history.key);
        for staged in own_states.flat_map(|state| &state.index) {
            if paths.iter().any(|path| is_within(&staged.path, path)) {
                at_paths.push(staged.id);
            }
        }
        for id in packs.iter().flat_map(|pack| &pack.ids) {
            if let Some(tree) = tree_of_commit(&held, *id)? {
                for path in paths {
                    at_paths.extend(object_at(&held, tree, path)?);
                }
            }
        }
        let mut closure = Closure::new(&held);
        closure.add(at_paths, &HashSet::new())?;
        let pruned: HashSet<Id> = closure.found.into_iter().collect();
        packs.retain(|pack| pack.ids.iter().any(|id| pruned.contains(id)));
        Ok(packs.into_iter().map(|pack| pack.name).collect())
    }

    /// Unpacks a history's packs one by one, to learn what each of them holds.
    fn unpack_each(&self, history: &HistoryCopy) -> Result<Vec<PackContents>> {
        history.create()?;
        let unpacker = Unpacker {
            fetched: self.objects,
            identities: &Identities::default(),
            git_dir: &history.dir,
            hash: history.hash,
        };
        let mut contents = Vec::new();
        for (name, chunks) in &self.packs {
            if PackName::parse(name).is_none_or(|name| name.owner != history.key) {
                continue;
            }
            let single = RemotePacks::from([(name.clone(), chunks.clone())]);
            let index_path = unpacker.unpack(&single, &history.key)?;
            let index = gix::odb::pack::index::File::at(index_path, history.hash)?;
            contents.push(PackContents {
                name: name.clone(),
                ids: index.iter().map(|entry| entry.oid).collect(),
            });
        }
        Ok(contents)
    }
}

fn cannot_search(what: &str) -> String {
    format!("nothing was pruned, because {what} cannot be searched for the paths")
}

/// A pruned path as the repository at `base` sees it. It is empty if all of that is pruned.
fn path_within(base: &[u8], pruned: &[u8]) -> Option<BString> {
    if is_within(base, pruned) {
        return Some(BString::default());
    }
    if !is_within(pruned, base) {
        return None;
    }
    let rest = &pruned[base.len()..];
    Some(rest.strip_prefix(b"/").unwrap_or(rest).into())
}

/// `None` for any other kind of object. A strict parser would refuse some old commits.
fn tree_of_commit(objects: &Objects, id: Id) -> Result<Option<Id>> {
    if !objects.kind(id)?.is_commit() {
        return Ok(None);
    }
    let (_, content) = objects.raw(id)?;
    let first_line = content.lines().next();
    let hex = first_line.and_then(|line| line.strip_prefix(b"tree "));
    let hex = hex.with_context(|| format!("the commit {id} names no tree"))?;
    Ok(Some(Id::from_hex(hex)?))
}

/// Like `Objects::lookup`, in a history that has holes from a partial clone or an earlier prune.
fn object_at(objects: &Objects, tree: Id, path: &[u8]) -> Result<Option<Id>> {
    if path.is_empty() {
        return Ok(Some(tree));
    }
    let mut id = tree;
    let mut kind = Kind::Dir;
    for name in path.split_str("/") {
        if kind != Kind::Dir || !objects.has(id) {
            return Ok(None);
        }
        let Some(entry) = objects.lookup(id, name)? else {
            return Ok(None);
        };
        id = entry.id;
        kind = entry.kind;
    }
    Ok(Some(id))
}
