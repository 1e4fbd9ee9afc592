//! Measures a remote's trees before anything walks them path by path. A tree may name another many
//! times, so ten small ones can hold ten billion files. docs/limits.md states these limits.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use crate::store::{Id, Kind, Objects};
use crate::text::MB;

/// A snapshot has 200 levels at most, and its state a few more.
const MAX_DEPTH: usize = 256;
/// For what is read into memory whole.
const MAX_OBJECT_BYTES: u64 = 256 * MB;
const MAX_LINK_BYTES: u64 = 64 * 1024;
const MAX_BYTES: u64 = 256 * 1024 * MB;
/// These count only repeats, so that no project is refused for being large.
const MAX_REPEATED_ENTRIES: u64 = 500_000;
const MAX_REPEATED_BYTES: u64 = 16 * 1024 * MB;
/// The paths may take this much together, and [`USUAL_PATH_BYTES`] more for each entry.
const MAX_PATH_BYTES: u64 = 256 * MB;
const USUAL_PATH_BYTES: u64 = 256;

/// The error for what is past a limit. It says what was found.
#[derive(Debug)]
pub struct PastLimit(&'static str);

impl std::fmt::Display for PastLimit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "the remote holds {}, which is past the limit, so it was not read. Choose another snapshot, \
             and check who can push to the remote",
            self.0
        )
    }
}

/// What a tree holds when it is written out. The sums stop at the largest number.
#[derive(Clone, Copy, Default)]
struct TreeExtent {
    files: u64,
    /// Files and folders.
    entries: u64,
    bytes: u64,
    path_bytes: u64,
    depth: usize,
}

impl TreeExtent {
    fn add(&mut self, other: Self) {
        self.files = self.files.saturating_add(other.files);
        self.entries = self.entries.saturating_add(other.entries);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.path_bytes = self.path_bytes.saturating_add(other.path_bytes);
        self.depth = self.depth.max(other.depth);
    }

    /// The same content as an entry of the tree above.
    fn named(mut self, name: &[u8]) -> Self {
        self.entries = self.entries.saturating_add(1);
        let names = self.entries.saturating_mul(name.len() as u64 + 1);
        self.path_bytes = self.path_bytes.saturating_add(names);
        self.depth += 1;
        self
    }
}

/// It looks at each object once, however many trees it is asked about. One that is missing counts as
/// empty, since reading it fails anyway.
pub struct TreeGauge<'a> {
    objects: &'a Objects,
    trees: HashMap<Id, TreeExtent>,
    sizes: HashMap<Id, u64>,
}

impl<'a> TreeGauge<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            trees: HashMap::new(),
            sizes: HashMap::new(),
        }
    }

    /// The limits apply to all of the trees together.
    pub fn require_within_limits(&mut self, trees: &[Id]) -> Result<()> {
        let mut whole = TreeExtent::default();
        for tree in trees {
            whole.add(self.measure(*tree, 0)?);
        }
        if whole.entries > MAX_REPEATED_ENTRIES || whole.bytes > MAX_REPEATED_BYTES {
            let distinct = self.without_repeats(trees)?;
            if whole.entries - distinct.entries > MAX_REPEATED_ENTRIES {
                bail!(PastLimit(
                    "a tree with over 500,000 entries in copies of its own folders"
                ));
            }
            if whole.bytes - distinct.bytes > MAX_REPEATED_BYTES {
                bail!(PastLimit(
                    "a tree with over 16 GB in copies of its own files"
                ));
            }
        }
        if whole.bytes > MAX_BYTES {
            bail!(PastLimit("a tree of over 256 GB"));
        }
        if whole.path_bytes > MAX_PATH_BYTES + whole.entries * USUAL_PATH_BYTES {
            bail!(PastLimit("a tree whose paths alone take over 256 MB"));
        }
        Ok(())
    }

    pub fn count_files(&mut self, tree: Id) -> Result<u64> {
        Ok(self.measure(tree, 0)?.files)
    }

    /// Roughly what the tree takes uncompressed, its own entries included.
    pub fn weigh(&mut self, tree: Id) -> Result<u64> {
        const ENTRY_BYTES: u64 = 64;
        let extent = self.measure(tree, 0)?;
        Ok(extent
            .bytes
            .saturating_add(extent.entries.saturating_mul(ENTRY_BYTES)))
    }

    pub fn count_bytes(&mut self, tree: Id) -> Result<u64> {
        Ok(self.measure(tree, 0)?.bytes)
    }

    /// For an object that is about to be read into memory.
    pub(super) fn require_small(&mut self, id: Id) -> Result<()> {
        if self.size(id)? > MAX_OBJECT_BYTES {
            bail!(PastLimit("a tree, list or chunk of over 256 MB"));
        }
        Ok(())
    }

    fn size(&mut self, id: Id) -> Result<u64> {
        if let Some(known) = self.sizes.get(&id) {
            return Ok(*known);
        }
        let size = if self.objects.has(id) {
            self.objects.size(id)?
        } else {
            0
        };
        self.sizes.insert(id, size);
        Ok(size)
    }

    fn measure(&mut self, tree: Id, depth: usize) -> Result<TreeExtent> {
        let known = self.trees.get(&tree).copied();
        require_shallow(depth + known.map_or(0, |extent| extent.depth))?;
        if let Some(extent) = known {
            return Ok(extent);
        }
        let mut extent = TreeExtent::default();
        if !self.objects.has(tree) {
            return Ok(extent);
        }
        self.require_small(tree)?;
        for entry in self.objects.tree(tree)? {
            // No tree of git's has a name with a slash, but a walk would take it for several levels.
            require_shallow(depth + levels(&entry.name))?;
            let content = match entry.kind {
                Kind::Dir => self.measure(entry.id, depth + levels(&entry.name))?,
                Kind::ChunkedFile | Kind::ChunkedExecutable => TreeExtent {
                    files: 1,
                    ..self.measure(entry.id, depth + levels(&entry.name))?
                },
                Kind::Link if self.size(entry.id)? > MAX_LINK_BYTES => {
                    bail!(PastLimit("a link whose target takes over 64 KB"))
                }
                _ => TreeExtent {
                    files: 1,
                    bytes: self.size(entry.id)?,
                    ..TreeExtent::default()
                },
            };
            extent.add(content.named(&entry.name));
        }
        self.trees.insert(tree, extent);
        Ok(extent)
    }

    /// The entries and bytes, with each tree and blob counted once. The trees have been measured.
    fn without_repeats(&mut self, trees: &[Id]) -> Result<TreeExtent> {
        let mut distinct = TreeExtent::default();
        let mut seen = HashSet::new();
        let mut pending = trees.to_vec();
        while let Some(tree) = pending.pop() {
            if !seen.insert(tree) || !self.objects.has(tree) {
                continue;
            }
            for entry in self.objects.tree(tree)? {
                distinct.entries += 1;
                if entry.kind.is_tree() {
                    pending.push(entry.id);
                } else if seen.insert(entry.id) {
                    distinct.bytes = distinct.bytes.saturating_add(self.size(entry.id)?);
                }
            }
        }
        Ok(distinct)
    }
}

/// For a path from a list, which no tree bounds.
pub(super) fn require_shallow_path(path: &[u8]) -> Result<()> {
    require_shallow(levels(path))
}

fn levels(path: &[u8]) -> usize {
    path.split(|byte| *byte == b'/').count()
}

fn require_shallow(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(PastLimit("a tree more than 256 folders deep"));
    }
    Ok(())
}
