//! The file in each store that says whose it is.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Project;
use crate::{platform, text};

/// The version of everything in a store. A newer one is refused.
pub const FORMAT: u32 = 1;
pub const RECORD_FILE: &str = "project.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreRecord {
    pub format: u32,
    /// Random, and so different on every machine.
    pub id: String,
    /// In the form of [`text::quote`].
    pub root: String,
    /// Whether the project has been a git working tree.
    pub git: bool,
}

impl StoreRecord {
    pub fn new(project: &Project) -> Self {
        let seed = format!(
            "{:?} {} {}",
            std::time::SystemTime::now(),
            std::process::id(),
            fastrand::u64(..)
        );
        let root = text::quote(&platform::path_bytes(&project.root));
        Self {
            format: FORMAT,
            id: text::digest(format!("{seed} {root}")),
            root,
            git: project.is_repository(),
        }
    }

    /// `None` if it is missing or damaged.
    pub fn read(store_dir: &Path) -> Option<Self> {
        let value: serde_json::Value =
            serde_json::from_slice(&std::fs::read(store_dir.join(RECORD_FILE)).ok()?).ok()?;
        // A later format may change every other field.
        let format = u32::try_from(value["format"].as_u64()?).unwrap_or(u32::MAX);
        let record = serde_json::from_value(value).unwrap_or(Self {
            format,
            ..Self::default()
        });
        (format > FORMAT || !record.id.is_empty()).then_some(record)
    }

    pub fn write(&self, store_dir: &Path) -> Result<()> {
        Ok(platform::write_durably(
            &store_dir.join(RECORD_FILE),
            &serde_json::to_vec_pretty(self)?,
        )?)
    }

    pub fn project(&self) -> Option<Project> {
        Project::from_stored_name(&self.root).ok()
    }
}
