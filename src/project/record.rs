//! The file in each store that says whose it is.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::root::Project;
use crate::platform::{self, FolderId};
use crate::text;

/// The version of everything in a store. A newer one is refused.
pub const FORMAT: u32 = 2;
/// A store stays in this one until it holds a file in chunks, so that the first release can share it.
const FIRST_FORMAT: u32 = 1;
pub const RECORD_FILE: &str = "project.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreRecord {
    pub format: u32,
    /// Random, and so different on every machine.
    pub id: String,
    /// In the form of [`Project::stored_name`].
    pub root: String,
    /// Whether the project has been a git working tree.
    pub git: bool,
    /// Which folder was at the root when it was last saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<FolderId>,
    /// The last few that were there before it. Each may live on elsewhere.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_folders: Vec<FormerFolder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormerFolder {
    pub folder: FolderId,
    /// The number of its last snapshot.
    pub snapshot: u64,
}

impl StoreRecord {
    pub fn new(project: &Project) -> Self {
        let root = project.stored_name();
        // The id is never worked out again, so the form of what goes into it does not matter.
        let seed = (SystemTime::now(), std::process::id(), fastrand::u64(..));
        Self {
            format: FIRST_FORMAT,
            id: text::digest(format!("{seed:?} {root}")),
            root,
            git: project.is_repository(),
            folder: project.folder_id(),
            former_folders: Vec::new(),
        }
    }

    /// `None` if it is missing or garbled, and so may be written again. One that cannot be read is
    /// an error, since it may be whole, and of a later format.
    pub fn load(store_dir: &Path) -> Result<Option<Self>> {
        let bytes = platform::read_file(&store_dir.join(RECORD_FILE))?;
        Ok(bytes.and_then(|bytes| Self::parse(&bytes)))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let value: serde_json::Value = serde_json::from_slice(bytes).ok()?;
        // A later format may change every other field.
        let format = u32::try_from(value["format"].as_u64()?).unwrap_or(u32::MAX);
        let record = serde_json::from_value(value).unwrap_or(Self {
            format,
            ..Self::default()
        });
        (format > FORMAT || !record.id.is_empty()).then_some(record)
    }

    /// Has earlier releases refuse the store. A repository that is no store is left as it is.
    pub fn raise_format(store_dir: &Path) -> Result<()> {
        match Self::load(store_dir)? {
            Some(record) if record.format < FORMAT => Self {
                format: FORMAT,
                ..record
            }
            .write(store_dir),
            _ => Ok(()),
        }
    }

    pub fn write(&self, store_dir: &Path) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(self)?;
        platform::write_durably(&store_dir.join(RECORD_FILE), &bytes)?;
        Ok(())
    }

    /// `None` if the recorded root is no path.
    pub fn project(&self) -> Option<Project> {
        Project::from_stored_name(&self.root).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_or_garbled_record_is_none() {
        let store = tempfile::tempdir().unwrap();
        let file = store.path().join(RECORD_FILE);
        assert_eq!(StoreRecord::load(store.path()).unwrap(), None);

        std::fs::write(&file, "{").unwrap();
        assert_eq!(StoreRecord::load(store.path()).unwrap(), None);

        std::fs::write(&file, r#"{"format": 3, "id": []}"#).unwrap();
        assert_eq!(StoreRecord::load(store.path()).unwrap().unwrap().format, 3);

        std::fs::remove_file(&file).unwrap();
        std::fs::create_dir(&file).unwrap();
        let error = StoreRecord::load(store.path()).unwrap_err();
        assert!(error.to_string().contains(RECORD_FILE));
    }
}
