//! Names and pins. Each is a small file of its own, so that damage to one costs no other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Store;
use crate::platform;

#[derive(Default)]
pub struct Marks {
    pub pinned: BTreeSet<u64>,
    /// Each name with its place in the order in which names were given.
    names: BTreeMap<u64, (u64, String)>,
}

impl Marks {
    pub fn name(&self, seq: u64) -> Option<&str> {
        self.names.get(&seq).map(|(_, name)| name.as_str())
    }

    /// The snapshot that was given this name last.
    pub fn named(&self, name: &str) -> Option<u64> {
        let uses = self.names.iter().filter(|(_, (_, given))| given == name);
        uses.max_by_key(|(_, (order, _))| order)
            .map(|(seq, _)| *seq)
    }
}

impl Store {
    pub fn marks(&self) -> Result<Marks> {
        Ok(self.lax_marks())
    }

    pub fn lax_marks(&self) -> Marks {
        let mut marks = Marks::default();
        for path in platform::lax_children(&self.dir.join("marks")) {
            let Some(seq) = path
                .file_stem()
                .and_then(|stem| stem.to_str()?.parse().ok())
            else {
                continue;
            };
            if path.extension().is_some_and(|extension| extension == "pin") {
                marks.pinned.insert(seq);
            } else {
                let content = std::fs::read_to_string(&path).unwrap_or_default();
                let (order, name) = content.split_once(' ').unwrap_or(("0", "?"));
                marks
                    .names
                    .insert(seq, (order.parse().unwrap_or(0), name.into()));
            }
        }
        marks
    }

    pub fn set_pinned(&self, seq: u64, is_pinned: bool) -> Result<()> {
        set(
            self.dir.join(format!("marks/{seq}.pin")),
            is_pinned.then(String::new),
        )
    }

    /// An empty name clears it.
    pub fn set_name(&self, seq: u64, name: &str) -> Result<()> {
        let order = || {
            self.lax_marks()
                .names
                .values()
                .map(|(order, _)| order.saturating_add(1))
                .max()
                .unwrap_or(1)
        };
        set(
            self.dir.join(format!("marks/{seq}.name")),
            (!name.is_empty()).then(|| format!("{} {name}", order())),
        )
    }
}

fn set(path: PathBuf, content: Option<String>) -> Result<()> {
    match content {
        Some(content) => platform::create_private_dir(&path.with_file_name(""))
            .and_then(|()| platform::write_durably(&path, content.as_bytes())),
        None => std::fs::remove_file(&path).or_else(|error| {
            if platform::is_absent(&error) {
                Ok(())
            } else {
                Err(error)
            }
        }),
    }
    .with_context(|| format!("could not write {}", crate::text::show_path(&path)))
}
