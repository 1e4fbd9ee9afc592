//! What a snapshot holds of its bulk data. The snapshot's own notes call all of that omitted, and these
//! parts overrule them, so a copy of the snapshot without them still tells the truth.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::handle::Store;
use super::id::{HASH, Id};
use super::json::CacheFile;
use super::layout::StoreFile;
use super::objects::Objects;
use crate::config::Settings;
use crate::text::{quote, unquote};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkParts {
    pub files: Id,
    pub modes: Id,
    /// Each file or folder that is bulk, and then what is omitted of that after all.
    pub notes: Id,
    pub stamps: Id,
}

impl Default for BulkParts {
    fn default() -> Self {
        Self {
            files: HASH.empty_tree(),
            modes: HASH.empty_blob(),
            notes: HASH.empty_blob(),
            stamps: HASH.empty_blob(),
        }
    }
}

/// A digest of sizes and times. It shows that something has changed even if it is not saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp(pub u128);

impl Stamp {
    /// For a file whose content was held once, and whose times are not known.
    pub fn of_content(id: Id) -> Self {
        Self(xxh3_128(id.as_slice()))
    }

    pub fn parse(hex: &[u8]) -> Option<Self> {
        u128::from_str_radix(hex.to_str().ok()?, 16).ok().map(Self)
    }
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BulkStamps {
    /// Of the settings that decided what is held.
    pub rules: Stamp,
    /// Of all that is at each path that the snapshot's own notes name.
    pub roots: BTreeMap<BString, Stamp>,
    /// Of each file that is not held.
    pub unsaved: BTreeMap<BString, Stamp>,
}

impl BulkStamps {
    pub fn read(objects: &Objects, parts: BulkParts) -> Result<Self> {
        Self::decode(&objects.blob(parts.stamps)?)
    }

    pub fn decode(content: &[u8]) -> Result<Self> {
        let mut stamps = Self::default();
        for line in content.lines() {
            stamps
                .read_line(line)
                .context("a list of bulk data is damaged")?;
        }
        Ok(stamps)
    }

    /// `None` if the line is damaged.
    fn read_line(&mut self, line: &[u8]) -> Option<()> {
        let mut fields = line.splitn_str(3, " ");
        let role = fields.next()?;
        let stamp = Stamp::parse(fields.next()?)?;
        let list = match role {
            b"root" => &mut self.roots,
            b"unsaved" => &mut self.unsaved,
            _ => {
                self.rules = stamp;
                return Some(());
            }
        };
        list.insert(unquote(fields.next()?).ok()?, stamp);
        Some(())
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut lines = format!("rules {}\n", self.rules);
        for (role, list) in [("root", &self.roots), ("unsaved", &self.unsaved)] {
            for (path, stamp) in list {
                lines += &format!("{role} {stamp} {}\n", quote(path));
            }
        }
        lines.into_bytes()
    }
}

/// How much bulk data a project may keep while the stores are at `max_store_gb`. If this is lost, the
/// data is copied again, and the next upkeep takes it out again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BulkAllowance {
    /// The value of that setting, in bytes. Under any other, the rest of this does not apply.
    pub store_limit: u64,
    pub bytes: u64,
    /// The deleted files whose last copies keep the stores past the limit.
    pub last_copies: Vec<String>,
}

impl BulkAllowance {
    fn file(store: &Store) -> CacheFile<Self> {
        CacheFile::at(store.path(StoreFile::BulkAllowance))
    }

    /// `None` while only `max_data_gb` limits the project.
    pub fn in_force(store: &Store, settings: &Settings) -> Option<Self> {
        let allowance = Self::file(store).load();
        (allowance.store_limit == settings.max_store_bytes()).then_some(allowance)
    }

    pub fn save(&self, store: &Store) {
        Self::file(store).save(self);
    }
}
