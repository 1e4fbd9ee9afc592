//! How a repository's state is written into a snapshot, and read back. docs/formats.md has the layout.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::entry::Kind;
use super::id::{HASH, Id};
use super::objects::Objects;
use super::repo_state::{About, RefValue, RepoState, Staged, Stash};
use super::writer::Writer;
use crate::text::{quote, unquote};

/// The text files of a state, in the order in which `encode` and `decode` have them.
const LISTS: [&str; 5] = ["about", "refs", "stashes", "index", "needs"];

impl RepoState {
    /// Every repository in a snapshot's `git` tree, outer ones first.
    pub fn read_all(objects: &Objects, git: Id) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for entry in objects.tree(git)? {
            all.push(Self::read(objects, entry.id)?);
        }
        all.sort_by_key(Self::path);
        Ok(all)
    }

    pub fn read(objects: &Objects, tree: Id) -> Result<Self> {
        let entries = objects.tree(tree)?;
        let find = |name: &str| Some(entries.iter().find(|entry| entry.name == name)?.id);
        let mut lists: [Vec<u8>; 5] = Default::default();
        for (list, name) in lists.iter_mut().zip(LISTS) {
            *list = objects.blob(find(name).unwrap_or(HASH.empty_blob()))?;
        }
        let state = Self::decode(lists.each_ref().map(Vec::as_slice))
            .context("a repository's state is damaged")?;
        Ok(Self {
            files: find("files").unwrap_or(HASH.empty_tree()),
            private: find("private").unwrap_or(HASH.empty_tree()),
            ..state
        })
    }

    /// `None` if any line is damaged.
    pub fn decode([about, refs, stashes, index, needs]: [&[u8]; 5]) -> Option<Self> {
        let about: About = serde_json::from_slice(about).ok()?;
        let reader = LineReader { hash: about.hash() };
        if about.index_base.is_some_and(|id| id.kind() != reader.hash) {
            return None;
        }
        Some(Self {
            refs: each_line(refs, |line| reader.reference(line))?,
            stashes: each_line(stashes, |line| reader.stash(line))?,
            index: each_line(index, |line| reader.staged(line))?,
            needs: each_line(needs, |line| reader.id(line))?,
            about,
            files: HASH.empty_tree(),
            private: HASH.empty_tree(),
        })
    }

    /// Empty lists and folders are left out.
    pub fn write(&self, writer: &Writer) -> Result<Id> {
        let mut entries = Vec::new();
        for (name, tree) in [("files", self.files), ("private", self.private)] {
            if !tree.is_empty_tree() {
                entries.push((name.as_bytes(), Kind::Dir, tree));
            }
        }
        for (name, content) in LISTS.iter().zip(self.encode()?) {
            if !content.is_empty() {
                entries.push((name.as_bytes(), Kind::File, writer.blob(&content)?));
            }
        }
        writer.tree(entries)
    }

    fn encode(&self) -> Result<[Vec<u8>; 5]> {
        let id_line = |id: &Id| format!("{id}\n").into_bytes();
        Ok([
            serde_json::to_vec_pretty(&self.about)?,
            self.refs.iter().flat_map(ref_line).collect(),
            self.stashes.iter().flat_map(stash_line).collect(),
            self.index.iter().flat_map(staged_line).collect(),
            self.needs.iter().flat_map(id_line).collect(),
        ])
    }
}

fn ref_line((name, value): (&BString, &RefValue)) -> Vec<u8> {
    match value {
        RefValue::Object(id) => [format!("{id} ").as_bytes(), name, b"\n"].concat(),
        RefValue::Symbolic(target) => [b"ref:", target.as_slice(), b" ", name, b"\n"].concat(),
    }
}

fn stash_line(stash: &Stash) -> Vec<u8> {
    let start = format!("{} {} ", stash.id, stash.time);
    [start.as_bytes(), &stash.message, b"\n"].concat()
}

fn staged_line(entry: &Staged) -> Vec<u8> {
    let mut line = format!("{:o} {} {}", entry.mode, entry.id, entry.stage);
    if entry.flags != 0 {
        line += &format!(" {:x}", entry.flags);
    }
    line += &format!("\t{}\n", quote(&entry.path));
    line.into_bytes()
}

fn each_line<T, All: FromIterator<T>>(
    content: &[u8],
    read: impl Fn(&[u8]) -> Option<T>,
) -> Option<All> {
    content.lines().map(read).collect()
}

/// Reads the lines of a repository with this kind of id.
struct LineReader {
    hash: gix::hash::Kind,
}

impl LineReader {
    fn id(&self, hex: &[u8]) -> Option<Id> {
        Id::from_hex(hex).ok().filter(|id| id.kind() == self.hash)
    }

    fn reference(&self, line: &[u8]) -> Option<(BString, RefValue)> {
        let (value, name) = line.split_once_str(" ")?;
        let value = match value.strip_prefix(b"ref:") {
            Some(target) => RefValue::Symbolic(target.into()),
            None => RefValue::Object(self.id(value)?),
        };
        Some((name.into(), value))
    }

    fn stash(&self, line: &[u8]) -> Option<Stash> {
        let (hex, rest) = line.split_once_str(" ")?;
        let (time, message) = rest.split_once_str(" ")?;
        Some(Stash {
            id: self.id(hex)?,
            time: time.to_str().ok()?.parse().ok()?,
            message: message.into(),
        })
    }

    fn staged(&self, line: &[u8]) -> Option<Staged> {
        let (fields, path) = line.split_once_str("\t")?;
        let fields: Vec<_> = fields.fields().collect();
        let (&[mode, hex, stage], rest) = fields.split_first_chunk()?;
        let flags = match rest.first() {
            Some(flags) => number(flags, 16)?,
            None => 0,
        };
        Some(Staged {
            path: unquote(path).ok()?,
            stage: number(stage, 4).filter(|stage| *stage < 4)? as u8,
            mode: number(mode, 8)?,
            id: self.id(hex)?,
            flags,
        })
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(digits.to_str().ok()?, radix).ok()
}
