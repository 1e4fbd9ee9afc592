//! One repository's state, as a snapshot holds it under `git/`. docs/formats.md has the layout.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use gix::index::entry::Flags;
use serde::{Deserialize, Serialize};

use super::id::{HASH, Id};
use super::objects::Objects;
use crate::text::{self, unquote};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// The working tree's path in the project, in the form of [`text::quote`].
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
    #[serde(with = "super::json::hex")]
    pub index_base: Option<Id>,
    pub promisor: Option<Promisor>,
    /// The stashes and staged paths that hold local-only content.
    pub private_stashes: BTreeSet<String>,
    pub private_staged: BTreeSet<String>,
    /// Its history is known to lack objects, which were damaged before they were copied, or since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

impl About {
    pub fn may_have_holes(&self) -> bool {
        self.promisor.is_some() || self.incomplete
    }

    pub fn hash(&self) -> gix::hash::Kind {
        if self.sha256 {
            gix::hash::Kind::Sha256
        } else {
            HASH
        }
    }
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

    /// A removal names nothing, and a submodule's commit is in another repository.
    fn names_a_blob(&self) -> bool {
        !matches!(self.mode, 0 | 0o160_000)
    }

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
    /// Describes each stash and staged version that holds local-only content.
    pub fn private_parts(&self) -> Vec<String> {
        let is_private =
            |stash: &&Stash| self.about.private_stashes.contains(&stash.id.to_string());
        let stashes = self.stashes.iter().filter(is_private);
        let stashes = stashes.map(|stash| format!("the stash {}", stash.id.to_hex_with_len(8)));
        let staged = self.about.private_staged.iter();
        stashes
            .chain(staged.map(|path| format!("the staged {path}")))
            .collect()
    }

    pub fn path(&self) -> BString {
        unquote(self.about.path.as_bytes()).unwrap_or_else(|_| self.about.path.as_str().into())
    }

    pub fn hash(&self) -> gix::hash::Kind {
        self.about.hash()
    }

    pub fn head(&self) -> Option<Id> {
        match self.refs.get(b"HEAD".as_bstr())? {
            RefValue::Object(id) => Some(*id),
            RefValue::Symbolic(name) => self.refs.get(name)?.object(),
        }
    }

    /// Every object that it names.
    pub fn roots(&self) -> Vec<Id> {
        let mut roots: Vec<Id> = self.refs.values().filter_map(RefValue::object).collect();
        roots.extend(self.stashes.iter().map(|stash| stash.id));
        roots.extend(&self.needs);
        roots.extend(self.about.index_base);
        let blobs = self.index.iter().filter(|entry| entry.names_a_blob());
        roots.extend(blobs.map(|entry| entry.id));
        roots
    }

    /// The commits at which its history ends.
    pub fn shallow(&self, objects: &Objects) -> Result<HashSet<Id>> {
        let Some(file) = objects.lookup(self.files, b"shallow")? else {
            return Ok(HashSet::new());
        };
        let content = objects.blob(file.id)?;
        let commits: Result<_, _> = content.lines().map(Id::from_hex).collect();
        commits.context("a repository's list of shallow commits is damaged")
    }

    /// Its name in the `git` tree.
    pub fn entry_name(path: &[u8]) -> String {
        if path.is_empty() {
            "root".into()
        } else {
            text::digest(path)
        }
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
