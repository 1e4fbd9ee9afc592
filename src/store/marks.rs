//! Names and pins. Each is a small file of its own, so that damage to one costs no other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::handle::Store;
use super::layout::StoreFile;
use crate::{platform, text};

#[derive(Default)]
pub struct Marks {
    pub pinned: BTreeSet<u64>,
    names: BTreeMap<u64, GivenName>,
}

struct GivenName {
    /// Its place in the order in which names were given.
    order: u64,
    name: String,
}

impl GivenName {
    /// A garbled name still protects its snapshot, and is shown as `?`.
    fn parse(content: &[u8]) -> Self {
        let parsed = content.to_str().ok().and_then(|line| line.split_once(' '));
        let (order, name) = parsed.unwrap_or(("0", "?"));
        Self {
            order: order.parse().unwrap_or(0),
            name: name.into(),
        }
    }
}

impl Marks {
    pub fn name(&self, seq: u64) -> Option<&str> {
        self.names.get(&seq).map(|given| given.name.as_str())
    }

    /// The snapshot that was given this name last.
    pub fn named(&self, name: &str) -> Option<u64> {
        let uses = self.names.iter().filter(|(_, given)| given.name == name);
        let (seq, _) = uses.max_by_key(|(_, given)| given.order)?;
        Some(*seq)
    }

    fn next_order(&self) -> u64 {
        let last = self.names.values().map(|given| given.order).max();
        last.unwrap_or(0).saturating_add(1)
    }
}

impl Store {
    pub fn marks(&self) -> Result<Marks> {
        let mut marks = Marks::default();
        for path in platform::children(&self.path(StoreFile::Marks))? {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let Ok(seq) = stem.parse() else {
                continue;
            };
            if path == self.path(StoreFile::Pin(seq)) {
                marks.pinned.insert(seq);
            } else if let Some(content) = platform::read_file(&path)? {
                marks.names.insert(seq, GivenName::parse(&content));
            }
        }
        Ok(marks)
    }

    pub fn pin(&self, seq: u64) -> Result<()> {
        self.write_mark(StoreFile::Pin(seq), "")
    }

    pub fn unpin(&self, seq: u64) -> Result<()> {
        platform::remove_if_present(&self.path(StoreFile::Pin(seq)))
    }

    /// An empty name clears it.
    pub fn set_name(&self, seq: u64, name: &str) -> Result<()> {
        if name.is_empty() {
            return platform::remove_if_present(&self.path(StoreFile::Name(seq)));
        }
        let order = self.marks()?.next_order();
        self.write_mark(StoreFile::Name(seq), &format!("{order} {name}"))
    }

    pub(super) fn clear_marks(&self, seq: u64) -> Result<()> {
        self.unpin(seq)?;
        self.set_name(seq, "")
    }

    fn write_mark(&self, file: StoreFile, content: &str) -> Result<()> {
        let path = self.path(file);
        let failed = || format!("could not write {}", text::show_path(&path));
        platform::create_private_dir(&self.path(StoreFile::Marks)).with_context(failed)?;
        platform::write_durably(&path, content.as_bytes()).with_context(failed)
    }
}
