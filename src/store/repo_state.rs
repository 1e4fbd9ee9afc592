//! One repository's state, as a snapshot holds it under `git/`. docs/formats.md has the layout.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::index::entry::Flags;
use serde::{Deserialize, Serialize};

use super::{HASH, Id, Kind, Objects, Writer};
use crate::text::{self, quote, unquote};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// The working tree's path in the project, in the form of [`quote`].
    pub path: String,
    pub sha256: bool,
    pub reftable: bool,
    /// Names the copy of its objects.
    pub history: String,
    /// History ends at the commits that the repository's own remotes have.
    pub unpushed_only: bool,
    /// A submodule's git folder, as a path in the project.
    pub git_dir: Option<String>,
    /// The tree that the `index` entry lists differences from.
    #[serde(with = "super::hex")]
    pub index_base: Option<Id>,
    pub promisor: Option<Promisor>,
    /// The stashes and staged paths that hold local-only content.
    pub private_stashes: BTreeSet<String>,
    pub private_staged: BTreeSet<String>,
}

/// Where a partial clone gets the objects that it lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Promisor {
    pub name: String,
    pub url: String,
    pub filter: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RefValue {
    Object(Id),
    Symbolic(BString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stash {
    pub id: Id,
    pub time: i64,
    pub message: BString,
}

/// An index entry that the base tree does not imply. Mode 0 removes the path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Staged {
    pub path: BString,
    pub stage: u8,
    pub mode: u32,
    pub id: Id,
    /// Git's own bits for assume-unchanged, intent-to-add and skip-worktree.
    pub flags: u32,
}

impl Staged {
    pub const FLAGS: Flags = Flags::ASSUME_VALID
        .union(Flags::INTENT_TO_ADD)
        .union(Flags::SKIP_WORKTREE);

    pub fn of(index: &gix::index::File, entry: &gix::index::Entry) -> Self {
        let flags = (entry.flags & Self::FLAGS).bits();
        Self {
            path: entry.path(index).into(),
            stage: entry.stage_raw() as u8,
            mode: entry.mode.bits(),
            id: entry.id,
            flags,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepoState {
    pub about: About,
    /// `HEAD` is among them.
    pub refs: BTreeMap<BString, RefValue>,
    /// Oldest first.
    pub stashes: Vec<Stash>,
    pub index: Vec<Staged>,
    /// The objects that `files` mention.
    pub needs: BTreeSet<Id>,
    /// Files of the git folder: a merge or rebase in progress, `shallow`.
    pub files: Id,
    /// Those that never leave the machine in the clear: the config, hooks, git-crypt keys.
    pub private: Id,
}

impl RepoState {
    pub fn path(&self) -> BString {
        unquote(self.about.path.as_bytes()).unwrap_or_else(|_| self.about.path.as_str().into())
    }

    pub fn hash(&self) -> gix::hash::Kind {
        if self.about.sha256 {
            gix::hash::Kind::Sha256
        } else {
            HASH
        }
    }

    pub fn head(&self) -> Option<Id> {
        match self.refs.get(b"HEAD".as_bstr())? {
            RefValue::Object(id) => Some(*id),
            RefValue::Symbolic(name) => self.refs.get(name)?.object(),
        }
    }

    /// Every object that it names.
    pub fn roots(&self) -> Vec<Id> {
        let staged = self
            .index
            .iter()
            .filter(|entry| !matches!(entry.mode, 0 | 0o160_000));
        let tips = self
            .refs
            .values()
            .filter_map(RefValue::object)
            .chain(self.stashes.iter().map(|stash| stash.id));
        tips.chain(self.needs.iter().copied())
            .chain(self.about.index_base)
            .chain(staged.map(|entry| entry.id))
            .collect()
    }

    pub fn shallow(&self, objects: &Objects) -> Result<HashSet<Id>> {
        let Some(file) = objects.lookup(self.files, b"shallow")? else {
            return Ok(HashSet::new());
        };
        Ok(objects
            .blob(file.id)?
            .lines()
            .filter_map(|line| Id::from_hex(line).ok())
            .collect())
    }

    /// This state, cut down to the branches, tags, stashes and staged versions that `later` no longer has.
    /// A branch that only grew has lost nothing, and neither has a staged version that was committed.
    pub fn lost_in(&self, later: &Self) -> Result<Self> {
        let history = super::HistoryCopy::named(&later.about.history, later.hash())?
            .objects()
            .ok();
        let is_behind = |old: Id, tips: Vec<Id>| {
            let (mut pending, mut seen) = (std::collections::VecDeque::from(tips), HashSet::new());
            while let Some(id) = pending.pop_front().filter(|_| seen.len() < 20_000) {
                if id == old {
                    return true;
                }
                let parents = history
                    .as_ref()
                    .and_then(|objects| objects.commit(id).ok())
                    .map(|commit| commit.parents);
                pending.extend(
                    parents
                        .into_iter()
                        .flatten()
                        .filter(|parent| seen.insert(*parent)),
                );
            }
            false
        };
        let mut lost = self.clone();
        lost.refs
            .retain(|name, value| match (value.object(), later.refs.get(name)) {
                (Some(id), _) if name == "HEAD" => !is_behind(
                    id,
                    later.refs.values().filter_map(RefValue::object).collect(),
                ),
                _ if !name.starts_with(b"refs/heads/") && !name.starts_with(b"refs/tags/") => false,
                (Some(id), Some(now)) => !is_behind(id, now.object().into_iter().collect()),
                (id, _) => id.is_some(),
            });
        lost.stashes
            .retain(|stash| later.stashes.iter().all(|other| other.id != stash.id));
        let kept: HashSet<_> = later
            .index
            .iter()
            .map(|entry| (&entry.path, entry.stage, entry.id))
            .collect();
        let is_same_head = self.head() == later.head();
        let committed = |entry: &Staged| {
            history
                .as_ref()?
                .lookup(later.about.index_base?, &entry.path)
                .ok()?
        };
        let restaged: HashSet<_> = later.index.iter().map(|entry| &entry.path).collect();
        lost.index.retain(|entry| match entry {
            _ if kept.contains(&(&entry.path, entry.stage, entry.id)) || entry.flags != 0 => false,
            Staged { mode: 0, .. } => is_same_head && !restaged.contains(&entry.path),
            Staged { stage: 1.., .. } => is_same_head,
            _ => committed(entry).is_none_or(|file| file.id != entry.id),
        });
        lost.files = if lost.index.iter().any(|entry| entry.stage > 0) {
            self.files
        } else {
            HASH.empty_tree()
        };
        lost.private = if self.private == later.private {
            HASH.empty_tree()
        } else {
            self.private
        };
        Ok(lost)
    }

    /// Every repository in a snapshot's `git` tree, outer ones first.
    pub fn read_all(objects: &Objects, git: Id) -> Result<Vec<Self>> {
        let mut all = objects
            .tree(git)?
            .iter()
            .map(|entry| Self::read(objects, entry.id))
            .collect::<Result<Vec<_>>>()?;
        all.sort_by_key(Self::path);
        Ok(all)
    }

    pub fn read(objects: &Objects, tree: Id) -> Result<Self> {
        let entries = objects.tree(tree)?;
        let find = |name: &str| {
            entries
                .iter()
                .find(|entry| entry.name == name)
                .map(|entry| entry.id)
        };
        let blob = |name| objects.blob(find(name).unwrap_or(HASH.empty_blob()));
        let lists = [
            blob("about")?,
            blob("refs")?,
            blob("stashes")?,
            blob("index")?,
            blob("needs")?,
        ];
        let state = Self::decode(lists.each_ref().map(Vec::as_slice))
            .context("a repository's state is damaged")?;
        let [files, private] =
            ["files", "private"].map(|name| find(name).unwrap_or(HASH.empty_tree()));
        Ok(Self {
            files,
            private,
            ..state
        })
    }

    pub fn decode([about, refs, stashes, index, needs]: [&[u8]; 5]) -> Option<Self> {
        let about: About = serde_json::from_slice(about).ok()?;
        let hash = if about.sha256 {
            gix::hash::Kind::Sha256
        } else {
            HASH
        };
        let id = |hex: &[u8]| Id::from_hex(hex).ok().filter(|id| id.kind() == hash);
        let number = |word: &[u8], radix| u32::from_str_radix(word.to_str().ok()?, radix).ok();
        let read_ref = |line: &[u8]| {
            let (value, name) = line.split_once_str(" ")?;
            let value = match value.strip_prefix(b"ref:") {
                Some(target) => RefValue::Symbolic(target.into()),
                None => RefValue::Object(id(value)?),
            };
            Some((name.into(), value))
        };
        let read_stash = |line: &[u8]| {
            let [hex, time, message] = line
                .splitn_str(3, " ")
                .collect::<Vec<_>>()
                .try_into()
                .ok()?;
            Some(Stash {
                id: id(hex)?,
                time: time.to_str().ok()?.parse().ok()?,
                message: message.into(),
            })
        };
        let read_staged = |line: &[u8]| {
            let (fields, path) = line.split_once_str("\t")?;
            let fields: Vec<_> = fields.fields().collect();
            let (&[mode, hex, stage], flags) = fields.split_first_chunk()?;
            Some(Staged {
                path: unquote(path).ok()?,
                stage: number(stage, 4).filter(|stage| *stage < 4)? as u8,
                mode: number(mode, 8)?,
                id: id(hex)?,
                flags: flags.first().map_or(Some(0), |flags| number(flags, 16))?,
            })
        };
        if about.index_base.is_some_and(|base| base.kind() != hash) {
            return None;
        }
        Some(Self {
            refs: refs.lines().map(read_ref).collect::<Option<_>>()?,
            stashes: stashes.lines().map(read_stash).collect::<Option<_>>()?,
            index: index.lines().map(read_staged).collect::<Option<_>>()?,
            needs: needs.lines().map(id).collect::<Option<_>>()?,
            about,
            files: HASH.empty_tree(),
            private: HASH.empty_tree(),
        })
    }

    /// Its name in the `git` tree.
    pub fn entry_name(path: &[u8]) -> String {
        if path.is_empty() {
            "root".into()
        } else {
            text::digest(path)
        }
    }

    pub fn write(&self, writer: &Writer) -> Result<Id> {
        let ref_line = |(name, value): (&BString, &RefValue)| match value {
            RefValue::Object(id) => [format!("{id} ").as_bytes(), name, b"\n"].concat(),
            RefValue::Symbolic(target) => [b"ref:", target.as_slice(), b" ", name, b"\n"].concat(),
        };
        let stash_line = |stash: &Stash| {
            [
                format!("{} {} ", stash.id, stash.time).as_bytes(),
                &stash.message,
                b"\n",
            ]
            .concat()
        };
        let staged_line = |Staged {
                               path,
                               stage,
                               mode,
                               id,
                               flags,
                           }: &Staged| {
            let flags = if *flags == 0 {
                String::new()
            } else {
                format!(" {flags:x}")
            };
            format!("{mode:o} {id} {stage}{flags}\t{}\n", quote(path)).into_bytes()
        };
        let lists: [(&str, Vec<u8>); 5] = [
            ("about", serde_json::to_vec_pretty(&self.about)?),
            ("refs", self.refs.iter().flat_map(ref_line).collect()),
            (
                "stashes",
                self.stashes.iter().flat_map(stash_line).collect(),
            ),
            ("index", self.index.iter().flat_map(staged_line).collect()),
            (
                "needs",
                self.needs
                    .iter()
                    .flat_map(|id| format!("{id}\n").into_bytes())
                    .collect(),
            ),
        ];
        let mut entries = vec![
            (&b"files"[..], Kind::Dir, self.files),
            (b"private", Kind::Dir, self.private),
        ];
        entries.retain(|(.., id)| !id.is_empty_tree());
        for (name, content) in lists.iter().filter(|(_, content)| !content.is_empty()) {
            entries.push((name.as_bytes(), Kind::File, writer.blob(content)?));
        }
        writer.tree(entries)
    }
}

impl RefValue {
    pub fn object(&self) -> Option<Id> {
        match self {
            Self::Object(id) => Some(*id),
            Self::Symbolic(_) => None,
        }
    }
}

/// What marks an operation in progress. These belong to one working tree.
pub const PROGRESS_FILES: &[&str] = &[
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "MERGE_AUTOSTASH",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "ORIG_HEAD",
    "BISECT_START",
    "BISECT_LOG",
    "BISECT_TERMS",
    "BISECT_NAMES",
    "BISECT_EXPECTED_REV",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "info/sparse-checkout",
];
