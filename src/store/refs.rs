//! The store's refs. Git's own lock files can outlive a killed process, so we write refs by rename instead.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use super::handle::Store;
use super::id::Id;
use super::json::Stored;
use super::layout::GitFile;
use crate::platform::{self, DiskJob};
use crate::text;

/// The refs in one folder, by their last component.
#[derive(Default)]
pub struct RefList {
    pub ids: BTreeMap<String, Id>,
    /// Those whose file holds no id.
    pub damaged: BTreeSet<String>,
    /// Whether `packed-refs` has a garbled line, which may have been any ref.
    pub has_garbled_line: bool,
}

impl Store {
    /// A damaged ref is an error.
    pub fn read_ref(&self, name: &str) -> Result<Option<Id>> {
        match self.stored_ref(name)? {
            Stored::Absent => Ok(None),
            Stored::Whole(id) => Ok(Some(id)),
            Stored::Damaged => bail!("the ref {name} is damaged"),
        }
    }

    pub(super) fn stored_ref(&self, name: &str) -> Result<Stored<Id>> {
        if let Some(line) = platform::read_file(&self.ref_path(name))? {
            return Ok(parse_id(&line));
        }
        // Searching is much quicker than parsing every line.
        let packed = self.packed_refs()?;
        let Some(end) = packed.find(format!(" {name}\n")) else {
            return Ok(Stored::Absent);
        };
        let start = packed[..end].rfind_byte(b'\n').map_or(0, |at| at + 1);
        Ok(parse_id(&packed[start..end]))
    }

    /// A folder or file that cannot be read is an error. Damage is listed, for the caller to weigh.
    pub fn refs_in(&self, folder: &str) -> Result<RefList> {
        // Loose refs first: packing writes the packed file before it removes them.
        let mut list = self.loose_refs_in(folder)?;
        let prefix = format!("{folder}/");
        for line in packed_lines(&self.packed_refs()?) {
            let Some((name, id)) = line else {
                list.has_garbled_line = true;
                continue;
            };
            if let Some(last) = name.strip_prefix(&prefix)
                && !list.damaged.contains(last)
            {
                list.ids.entry(last.into()).or_insert(id);
            }
        }
        Ok(list)
    }

    fn loose_refs_in(&self, folder: &str) -> Result<RefList> {
        let mut list = RefList::default();
        for path in platform::children(&self.ref_path(folder))? {
            let name = platform::file_name(&path).to_str_lossy().into_owned();
            let is_temporary = name.starts_with('.');
            if is_temporary {
                continue;
            }
            // One that has gone since the listing was packed or dropped just now.
            let Some(line) = platform::read_file(&path)? else {
                continue;
            };
            if let Stored::Whole(id) = parse_id(&line) {
                list.ids.insert(name, id);
            } else {
                list.damaged.insert(name);
            }
        }
        Ok(list)
    }

    /// For a ref that only keeps objects from being collected, and can be worked out again.
    pub fn hold(&self, name: &str, id: Option<Id>) -> Result<()> {
        let Some(id) = id else {
            return self.delete_loose_ref(name);
        };
        let path = self.ref_path(name);
        platform::write_disposable(&path, format!("{id}\n").as_bytes())
            .with_context(|| format!("could not write {}", text::show_path(&path)))
    }

    /// What the ref names must be durable already.
    pub(super) fn write_ref(&self, name: &str, id: Id) -> Result<()> {
        self.write_ref_after(Vec::new(), name, id)
    }

    /// The `jobs` run while the ref's own file is flushed, and the ref appears only if all succeed.
    pub(super) fn write_ref_after(&self, jobs: Vec<DiskJob>, name: &str, id: Id) -> Result<()> {
        let path = self.ref_path(name);
        let folder = path.with_file_name("");
        let failed = || format!("could not write {}", text::show_path(&path));
        // A recent `git fsck` takes a temporary file that a kill has left among the refs for damage.
        let mut file = platform::temp_file(&self.dir).with_context(failed)?;
        file.write_all(format!("{id}\n").as_bytes())
            .with_context(failed)?;
        let flush = || platform::flush(file.as_file()).with_context(failed);
        platform::all_at_once(
            jobs.into_iter()
                .chain([Box::new(flush) as DiskJob])
                .collect(),
        )?;
        platform::create_private_dir(&folder).with_context(failed)?;
        platform::persist(file, &path).with_context(failed)?;
        platform::sync_dir(&folder).with_context(failed)
    }

    /// Makes `refs` the only packed ones in `folder`. Garbled lines are not carried over.
    pub(super) fn write_packed(&self, folder: &str, mut refs: BTreeMap<String, Id>) -> Result<()> {
        for (name, id) in packed_lines(&self.packed_refs()?).flatten() {
            if !name.starts_with(folder) {
                refs.insert(name.into(), id);
            }
        }
        self.replace_packed(refs)
    }

    /// Makes `refs` the only packed ones.
    pub(super) fn replace_packed(&self, refs: BTreeMap<String, Id>) -> Result<()> {
        let mut content = String::from("# pack-refs with: sorted \n");
        for (name, id) in refs {
            content += &format!("{id} {name}\n");
        }
        platform::write_durably(&GitFile::PackedRefs.within(&self.dir), content.as_bytes())
            .context("could not pack the refs")
    }

    pub(super) fn delete_loose_ref(&self, name: &str) -> Result<()> {
        platform::remove_if_present(&self.ref_path(name))
    }

    pub(super) fn ref_path(&self, name: &str) -> PathBuf {
        GitFile::Ref(name).within(&self.dir)
    }

    fn packed_refs(&self) -> Result<Vec<u8>> {
        let content = platform::read_file(&GitFile::PackedRefs.within(&self.dir))?;
        Ok(content.unwrap_or_default())
    }
}

fn parse_id(hex: &[u8]) -> Stored<Id> {
    Id::from_hex(hex.trim_end()).map_or(Stored::Damaged, Stored::Whole)
}

/// Each ref in `packed-refs`, or `None` for a line that is garbled.
fn packed_lines(content: &[u8]) -> impl Iterator<Item = Option<(&str, Id)>> {
    let is_ref = |line: &&[u8]| !line.starts_with(b"# pack-refs") && !line.starts_with(b"^");
    content.lines().filter(is_ref).map(|line| {
        let (hex, name) = line.split_once_str(" ")?;
        let name = name.to_str().ok()?;
        let id = Id::from_hex(hex).ok()?;
        name.starts_with("refs/").then_some((name, id))
    })
}
