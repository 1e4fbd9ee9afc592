//! Compares trees.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use bstr::ByteSlice;

use super::entry::{Entry, Kind};
use super::id::Id;
use super::objects::{BorrowedEntry, MAX_DEPTH, Objects};
use super::paths::join;

/// Takes the old and the new entry of a path.
type OnDifference<'a> = &'a mut dyn FnMut(Option<Entry>, Option<Entry>);
/// What one name is in the old and in the new tree.
type Sides = [Option<(Kind, Id)>; 2];

impl Objects {
    /// Everything under `tree` but the folders, named by whole paths.
    pub fn files(&self, tree: Id) -> Result<Vec<Entry>> {
        let mut files = Vec::new();
        self.diff(self.empty_tree(), tree, &mut |_, new| files.extend(new))?;
        Ok(files)
    }

    /// Calls `report` for every path that differs, folders aside.
    pub fn diff(&self, old: Id, new: Id, report: OnDifference) -> Result<()> {
        self.diff_where(old, new, &|_| true, report)
    }

    /// The same, in only those folders that `enters` accepts.
    pub fn diff_where(
        &self,
        old: Id,
        new: Id,
        enters: &dyn Fn(&[u8]) -> bool,
        report: OnDifference,
    ) -> Result<()> {
        let mut walk = DiffWalk {
            objects: self,
            enters,
            report,
        };
        walk.compare(b"", [old, new], 0)
    }
}

struct DiffWalk<'a> {
    objects: &'a Objects,
    enters: &'a dyn Fn(&[u8]) -> bool,
    report: OnDifference<'a>,
}

impl DiffWalk<'_> {
    fn compare(&mut self, folder: &[u8], [old, new]: [Id; 2], depth: usize) -> Result<()> {
        if old == new || (depth > 0 && !(self.enters)(folder)) {
            return Ok(());
        }
        if depth > MAX_DEPTH {
            bail!("the tree {new} is nested more than {MAX_DEPTH} deep");
        }
        let mut old_buffer = Vec::new();
        let mut new_buffer = Vec::new();
        let old_bytes = self.objects.tree_bytes(old, &mut old_buffer)?;
        let new_bytes = self.objects.tree_bytes(new, &mut new_buffer)?;
        let [old_bytes, new_bytes] =
            without_common_ends(old_bytes, new_bytes, old.as_slice().len());
        let old = self.objects.parse_entries(old, old_bytes)?;
        let new = self.objects.parse_entries(new, new_bytes)?;
        for (name, sides) in differing(&old, &new) {
            let path = join(folder, name);
            let [old_file, new_file] = sides.map(|side| as_file(side, &path));
            if old_file.is_some() || new_file.is_some() {
                (self.report)(old_file, new_file);
            }
            let subtrees = sides.map(|side| match side {
                Some((Kind::Dir, id)) => id,
                _ => self.objects.empty_tree(),
            });
            self.compare(&path, subtrees, depth + 1)?;
        }
        Ok(())
    }
}

fn as_file(side: Option<(Kind, Id)>, path: &[u8]) -> Option<Entry> {
    match side? {
        (Kind::Dir, _) => None,
        (kind, id) => Some(Entry {
            name: path.into(),
            kind,
            id,
        }),
    }
}

fn differing<'a>(
    old: &[BorrowedEntry<'a>],
    new: &[BorrowedEntry<'a>],
) -> BTreeMap<&'a [u8], Sides> {
    let mut names = BTreeMap::<_, Sides>::new();
    for (side, entries) in [old, new].into_iter().enumerate() {
        for &(name, kind, id) in entries {
            names.entry(name).or_default()[side] = Some((kind, id.into()));
        }
    }
    names.retain(|_, [old, new]| old != new);
    names
}

/// Trees are sorted, so what an edit leaves alone is mostly a common start and end. Parsing those entries
/// would be most of the cost of a comparison. What is malformed is left in, for the parser to refuse.
fn without_common_ends<'a>(
    mut old: &'a [u8],
    mut new: &'a [u8],
    id_length: usize,
) -> [&'a [u8]; 2] {
    let first_entry = |tree: &'a [u8]| tree.get(..tree.find_byte(0)? + 1 + id_length);
    while let Some(entry) = first_entry(old)
        && let Some(rest) = new.strip_prefix(entry)
    {
        old = &old[entry.len()..];
        new = rest;
    }
    let mut rests = [old, new];
    while rests[0] != rests[1] {
        let longer = &mut rests[usize::from(rests[1].len() > rests[0].len())];
        let Some(entry) = first_entry(longer) else {
            return [old, new];
        };
        *longer = &longer[entry.len()..];
    }
    let end = rests[0].len();
    [&old[..old.len() - end], &new[..new.len() - end]]
}
