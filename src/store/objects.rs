//! Reads objects, and walks and compares trees.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};
use gix::objs::tree::EntryKind;
use gix::objs::{Exists, FindExt};
use gix::odb::HeaderExt;
use gix::odb::pack::index;

use super::writer::{STREAM_ABOVE, blob_hasher};
use super::{Id, WholeBlobs};

/// Git's own limit, which also keeps a hostile tree from exhausting the stack.
pub const MAX_DEPTH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    File,
    Executable,
    Link,
    Dir,
    /// A submodule's commit. We never write one, but a project's or a stranger's tree may have it.
    Gitlink,
}

impl Kind {
    pub fn git_mode(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Dir => "40000",
            Self::Gitlink => "160000",
        }
    }

    pub fn of(stat: &crate::platform::Stat) -> Self {
        match stat {
            _ if stat.is_dir() => Self::Dir,
            _ if stat.is_symlink() => Self::Link,
            _ if stat.mode & 0o100 != 0 => Self::Executable,
            _ => Self::File,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: BString,
    pub kind: Kind,
    pub id: Id,
}

/// An [`Entry`] that borrows from its tree. Comparing long histories is mostly allocation otherwise.
type Listed<'a> = (&'a [u8], Kind, &'a gix::oid);
type Report<'a> = &'a mut dyn FnMut(Option<Entry>, Option<Entry>);

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Id,
    pub parents: Vec<Id>,
    pub time: i64,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// Only the last paragraph counts, so that a subject cannot pose as a trailer.
    pub fn trailer(&self, key: &str) -> Option<&str> {
        let (_, block) = self.message.trim_end().rsplit_once("\n\n")?;
        block
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
    }
}

/// One thread's view of a repository's objects.
pub struct Objects {
    handle: gix::odb::Handle,
    hash: gix::hash::Kind,
    whole: WholeBlobs,
    _lock: Option<super::Lock>,
}

impl Objects {
    pub fn open(git_dir: &Path, hash: gix::hash::Kind) -> Result<Self> {
        use gix::odb::store::init::{Options, Slots};
        // Packs are added while this is open, and each needs a slot.
        let slots = Slots::AsNeededByDiskState {
            multiplier: 2.0,
            minimum: 256,
        };
        let options = Options {
            slots,
            current_dir: Some(git_dir.into()),
            ..Options::default()
        };
        let mut handle = gix::odb::at_opts(git_dir.join("objects"), hash, None, options)
            .with_context(|| format!("could not open {}", crate::text::show_path(git_dir)))?;
        handle.set_pack_cache(|| {
            Box::new(gix::odb::pack::cache::lru::MemoryCappedHashmap::new(
                16 << 20,
            ))
        });
        Ok(Self {
            handle,
            hash,
            whole: WholeBlobs::new(git_dir, hash),
            _lock: None,
        })
    }

    /// For a reader that expects many misses, each of which would list the packs again.
    pub fn frozen(mut self) -> Self {
        self.handle.refresh_never();
        self
    }

    pub(super) fn holding(self, lock: Option<super::Lock>) -> Self {
        Self {
            _lock: lock,
            ..self
        }
    }

    /// The object whose id starts with `hex`, if there is exactly one.
    pub fn complete(&self, hex: &str) -> Option<Id> {
        self.handle
            .lookup_prefix(gix::hash::Prefix::from_hex(hex).ok()?, None)
            .ok()??
            .ok()
    }

    pub fn kind(&self, id: Id) -> Result<gix::objs::Kind> {
        Ok(self
            .handle
            .header(id)
            .with_context(|| unreadable(id))?
            .kind())
    }

    pub fn raw(&self, id: Id) -> Result<(gix::objs::Kind, Vec<u8>)> {
        let mut buffer = Vec::new();
        let object = self
            .handle
            .find(&id, &mut buffer)
            .with_context(|| unreadable(id))?;
        Ok((object.kind, object.data.to_vec()))
    }

    /// Whether the object is there and hashes to its id.
    pub fn is_sound(&self, id: Id) -> bool {
        let check = || match self.kind(id)? {
            gix::objs::Kind::Blob => self.copy_blob(id, &mut std::io::sink()).map(|()| true),
            kind => Ok(gix::objs::compute_hash(self.hash, kind, &self.raw(id)?.1)? == id),
        };
        // gix trusts a pack's offsets, and panics on some damaged ones.
        matches!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)),
            Ok(Ok(true))
        )
    }

    pub fn has(&self, id: Id) -> bool {
        self.handle.exists(&id)
    }

    pub fn size(&self, id: Id) -> Result<u64> {
        Ok(self
            .handle
            .header(id)
            .with_context(|| unreadable(id))?
            .size())
    }

    pub fn blob(&self, id: Id) -> Result<Vec<u8>> {
        if id.is_empty_blob() {
            return Ok(Vec::new());
        }
        Ok(self
            .handle
            .find_blob(&id, &mut Vec::new())
            .with_context(|| unreadable(id))?
            .data
            .to_vec())
    }

    /// Writes a blob out without holding a large one in memory, and fails if it is not what its id says.
    pub fn copy_blob(&self, id: Id, output: &mut dyn Write) -> Result<()> {
        let size = self.size(id)?;
        let mut hasher = blob_hasher(self.hash, size);
        let mut write = |content: &[u8]| {
            hasher.update(content);
            output.write_all(content)
        };
        let is_whole = match (size > STREAM_ABOVE)
            .then(|| self.whole.find(id, size))
            .flatten()
        {
            Some(blob) => blob.inflate(|_, content| write(content).map(|()| true))?,
            None if id.is_empty_blob() => true,
            None => {
                write(
                    self.handle
                        .find_blob(&id, &mut Vec::new())
                        .with_context(|| unreadable(id))?
                        .data,
                )?;
                true
            }
        };
        if !is_whole || hasher.try_finalize()? != id {
            bail!(unreadable(id));
        }
        Ok(())
    }

    pub fn commit(&self, id: Id) -> Result<Commit> {
        let mut buffer = Vec::new();
        let commit = self
            .handle
            .find_commit(&id, &mut buffer)
            .with_context(|| unreadable(id))?;
        Ok(Commit {
            tree: commit.tree(),
            parents: commit.parents().collect(),
            time: commit.time().map_or(0, |time| time.seconds),
            message: commit.message.to_string(),
        })
    }

    pub fn tree(&self, id: Id) -> Result<Vec<Entry>> {
        let own = |(name, kind, id): Listed| Entry {
            name: name.into(),
            kind,
            id: id.into(),
        };
        Ok(self
            .listing(id, &mut Vec::new())?
            .into_iter()
            .map(own)
            .collect())
    }

    fn listing<'a>(&self, id: Id, buffer: &'a mut Vec<u8>) -> Result<Vec<Listed<'a>>> {
        if id.is_empty_tree() {
            return Ok(Vec::new());
        }
        let entries = self
            .handle
            .find_tree_iter(&id, buffer)
            .with_context(|| unreadable(id))?;
        let mut listed = Vec::with_capacity(64);
        for entry in entries {
            let entry = entry.with_context(|| unreadable(id))?;
            let kind = match entry.mode.kind() {
                EntryKind::Tree => Kind::Dir,
                EntryKind::Blob => Kind::File,
                EntryKind::BlobExecutable => Kind::Executable,
                EntryKind::Link => Kind::Link,
                EntryKind::Commit => Kind::Gitlink,
            };
            listed.push((entry.filename.as_bytes(), kind, entry.oid));
        }
        Ok(listed)
    }

    /// The entry at `path` under `tree`; the empty path is the tree itself.
    pub fn lookup(&self, tree: Id, path: &[u8]) -> Result<Option<Entry>> {
        let mut found = Entry {
            name: path.into(),
            kind: Kind::Dir,
            id: tree,
        };
        for name in path.split_str("/").filter(|_| !path.is_empty()) {
            let entries = if found.kind == Kind::Dir {
                self.tree(found.id)?
            } else {
                Vec::new()
            };
            let Some(entry) = entries.into_iter().find(|entry| entry.name == name) else {
                return Ok(None);
            };
            (found.kind, found.id) = (entry.kind, entry.id);
        }
        Ok(Some(found))
    }

    /// Everything under `tree` but the folders, named by whole paths.
    pub fn files(&self, tree: Id) -> Result<Vec<Entry>> {
        let mut files = Vec::new();
        self.diff(self.hash.empty_tree(), tree, &mut |_, new| {
            files.extend(new)
        })?;
        Ok(files)
    }

    /// Calls `report` with the old and new entry of every path that differs, folders aside.
    pub fn diff(&self, old: Id, new: Id, report: Report) -> Result<()> {
        self.diff_where(old, new, &|_| true, report)
    }

    /// The same, in only those folders that `enters` accepts.
    pub fn diff_where(
        &self,
        old: Id,
        new: Id,
        enters: &dyn Fn(&[u8]) -> bool,
        report: Report,
    ) -> Result<()> {
        self.diff_under(b"", [old, new], 0, enters, report)
    }

    fn diff_under(
        &self,
        folder: &[u8],
        [old, new]: [Id; 2],
        depth: usize,
        enters: &dyn Fn(&[u8]) -> bool,
        report: Report,
    ) -> Result<()> {
        if old == new || (depth > 0 && !enters(folder)) {
            return Ok(());
        }
        if depth > MAX_DEPTH {
            bail!("the tree {new} is nested more than {MAX_DEPTH} deep");
        }
        let (mut old_buffer, mut new_buffer) = (Vec::new(), Vec::new());
        let (old, new) = (
            self.listing(old, &mut old_buffer)?,
            self.listing(new, &mut new_buffer)?,
        );
        // Trees are sorted, so what an edit leaves alone is mostly a common start and end.
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let end = old[start..]
            .iter()
            .rev()
            .zip(new[start..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        let mut pairs = BTreeMap::<_, [Option<(Kind, Id)>; 2]>::new();
        for (side, entries) in [&old, &new].into_iter().enumerate() {
            for &(name, kind, id) in &entries[start..entries.len() - end] {
                pairs.entry(name).or_default()[side] = Some((kind, id.into()));
            }
        }
        for (name, sides) in pairs.into_iter().filter(|(_, [old, new])| old != new) {
            let path = join(folder, name);
            let [old_file, new_file] = sides.map(|side| {
                side.filter(|(kind, _)| *kind != Kind::Dir)
                    .map(|(kind, id)| Entry {
                        name: path.clone(),
                        kind,
                        id,
                    })
            });
            if old_file.is_some() || new_file.is_some() {
                report(old_file, new_file);
            }
            let trees = sides.map(|side| {
                side.filter(|(kind, _)| *kind == Kind::Dir)
                    .map_or(self.hash.empty_tree(), |(_, id)| id)
            });
            self.diff_under(&path, trees, depth + 1, enters, report)?;
        }
        Ok(())
    }
}

pub fn join(folder: &[u8], name: &[u8]) -> BString {
    if folder.is_empty() {
        name.into()
    } else {
        [folder, b"/", name].concat().into()
    }
}

/// The indexes in a `pack` folder that can be read and whose pack is there.
pub fn pack_indexes(folder: &Path, hash: gix::hash::Kind) -> Vec<index::File> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let paths: std::collections::HashSet<PathBuf> = entries.map(|entry| entry.path()).collect();
    let is_index = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "idx");
    let complete = paths
        .iter()
        .filter(is_index)
        .filter(|path| paths.contains(&path.with_extension("pack")));
    complete
        .filter_map(|path| index::File::at(path, hash).ok())
        .collect()
}

fn unreadable(id: Id) -> String {
    format!("the object {id} is missing or damaged")
}

/// The folders above a path, outermost first, and then the path itself.
pub fn prefixes(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|end| &path[..end]).chain([path])
}

/// Whether `path` is `folder` or lies in it. The empty path holds everything.
pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty()
        || path
            .strip_prefix(folder)
            .is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
}
