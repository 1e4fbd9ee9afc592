//! A store is found by its project's path, and never moves. These records say which store a path has
//! instead, once a project has moved to it or away from it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::locations::DataFile;
use crate::{platform, text};

#[derive(Serialize, Deserialize)]
pub struct PlaceRecord {
    /// The name of the store's folder, which need not exist yet.
    pub store: String,
    /// Where the project that was here has gone, in the form of [`text::quote_path`].
    pub moved_to: Option<String>,
}

impl PlaceRecord {
    /// `None` if there is none, or it is garbled. A project that has moved is then found afresh.
    pub fn of(root: &Path) -> Result<Option<Self>> {
        let bytes = platform::read_file(&file_of(root)?)?;
        let record = bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let is_one_name =
            |record: &Self| Path::new(&record.store).file_name() == Some(record.store.as_ref());
        Ok(record.filter(is_one_name))
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        let file = file_of(root)?;
        let failed = || format!("could not write {}", text::show_path(&file));
        platform::create_private_dir(&file.with_file_name("")).with_context(failed)?;
        platform::write_durably(&file, &serde_json::to_vec_pretty(self)?).with_context(failed)
    }
}

fn file_of(root: &Path) -> Result<PathBuf> {
    DataFile::Place(&text::digest(platform::path_bytes(root))).path()
}
