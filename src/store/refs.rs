//! The store's refs. Git's own lock files can outlive a killed process, so we write refs by rename instead.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::{Id, Store};
use crate::platform;

impl Store {
    pub fn read_ref(&self, name: &str) -> Result<Option<Id>> {
        if let Some(line) = platform::read_regular(&self.dir.join(name))? {
            let damaged = || format!("the ref {name} is damaged");
            return Id::from_hex(line.trim_end())
                .map(Some)
                .with_context(damaged);
        }
        let packed = self.packed_refs()?;
        let found = packed
            .find(format!(" {name}\n"))
            .and_then(|end| packed.get(end.checked_sub(40)?..end));
        Ok(found.and_then(|hex| Id::from_hex(hex).ok()))
    }

    /// The refs directly in `folder`, by their last component. Damaged ones are left out.
    pub fn refs_in(&self, folder: &str) -> Result<BTreeMap<String, Id>> {
        // Loose refs first: packing writes the packed file before it removes them.
        let mut found = BTreeMap::new();
        for entry in std::fs::read_dir(self.dir.join(folder))
            .into_iter()
            .flatten()
        {
            let path = entry?.path();
            let id =
                platform::read_regular(&path)?.and_then(|line| Id::from_hex(line.trim_end()).ok());
            let name = path
                .file_name()
                .and_then(|name| name.to_str())
                .filter(|name| !name.starts_with('.'));
            found.extend(name.map(String::from).zip(id));
        }
        for (name, id) in parse_packed(&self.packed_refs()?) {
            if let Some(last) = name
                .strip_prefix(folder)
                .and_then(|rest| rest.strip_prefix('/'))
            {
                found.entry(last.into()).or_insert(id);
            }
        }
        Ok(found)
    }

    /// For a ref that only keeps objects from being collected, and can be worked out again.
    pub fn hold(&self, name: &str, id: Option<Id>) -> Result<()> {
        match id {
            Some(id) => Ok(platform::write_disposable(
                &self.dir.join(name),
                format!("{id}\n").as_bytes(),
            )?),
            None => self.delete_loose_ref(name),
        }
    }

    /// What the ref names must be durable already.
    pub fn write_ref(&self, name: &str, id: Id) -> Result<()> {
        let path = self.dir.join(name);
        platform::create_private_dir(&path.with_file_name(""))
            .and_then(|()| platform::write_durably(&path, format!("{id}\n").as_bytes()))
            .with_context(|| format!("could not write {}", crate::text::show_path(&path)))
    }

    /// Makes `refs` the only packed ones in `folder`.
    pub(super) fn write_packed(
        &self,
        folder: &str,
        refs: impl Iterator<Item = (String, Id)>,
    ) -> Result<()> {
        let old = self.packed_refs()?;
        let others = parse_packed(&old).filter(|(name, _)| !name.starts_with(folder));
        let all: BTreeMap<String, Id> = others
            .map(|(name, id)| (name.into(), id))
            .chain(refs)
            .collect();
        let lines: String = all
            .iter()
            .map(|(name, id)| format!("{id} {name}\n"))
            .collect();
        let content = format!("# pack-refs with: sorted \n{lines}");
        platform::write_durably(&self.dir.join("packed-refs"), content.as_bytes())
            .context("could not pack the refs")
    }

    pub fn delete_loose_ref(&self, name: &str) -> Result<()> {
        match std::fs::remove_file(self.dir.join(name)) {
            Err(error) if !platform::is_absent(&error) => {
                Err(error).with_context(|| format!("could not remove {name}"))
            }
            _ => Ok(()),
        }
    }

    fn packed_refs(&self) -> Result<Vec<u8>> {
        Ok(platform::read_regular(&self.dir.join("packed-refs"))?.unwrap_or_default())
    }
}

fn parse_packed(content: &[u8]) -> impl Iterator<Item = (&str, Id)> {
    content.lines().filter_map(|line| {
        let (hex, name) = line.split_once_str(" ")?;
        Some((name.to_str().ok()?, Id::from_hex(hex).ok()?))
    })
}
