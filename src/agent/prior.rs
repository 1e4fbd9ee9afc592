//! What an agent's settings file was before `install`, so that `uninstall` can leave it so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::json_file::JsonObject;
use crate::config::locations::DataFile;
use crate::store::{self, Stored};
use crate::{platform, text};

/// The file's keys and events by name, and [`Self::FILE`] if it existed at all. With these even an empty
/// list of the user's stays.
#[derive(Default)]
pub(super) struct PriorContents(BTreeSet<String>);

impl PriorContents {
    pub const FILE: &str = "file";

    /// Without a record, the file and its `version` are taken for the user's.
    pub fn load(file: &Path) -> Result<Self> {
        let names = match store::read_json(&DataFile::Installed(&key_of(file)).path()?)? {
            Stored::Whole(names) => names,
            Stored::Absent | Stored::Damaged => [Self::FILE, "version"].map(String::from).into(),
        };
        Ok(Self(names))
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        store::write_json(&DataFile::Installed(&key_of(file)).path()?, &self.0)
    }

    pub fn note(&mut self, name: &str) {
        self.0.insert(name.into());
    }

    pub fn note_keys(&mut self, object: &JsonObject) {
        self.0
            .extend(object.keys().filter(|key| *key != Self::FILE).cloned());
    }

    pub fn had(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

/// Putting an entry into a line changes the spaces around it, which taking it out cannot know.
#[derive(Serialize, Deserialize)]
pub(super) struct EditedFile {
    pub agent: String,
    pub path: PathBuf,
    /// Its text without our hooks, where that is known.
    pub original: Option<String>,
    /// Of its text as we left it.
    pub digest: String,
    /// The folders that were made for it, innermost first.
    pub made_folders: Vec<PathBuf>,
}

impl EditedFile {
    pub fn load(file: &Path) -> Result<Option<Self>> {
        Self::read(&DataFile::Edited(&key_of(file)).path()?)
    }

    fn read(record: &Path) -> Result<Option<Self>> {
        Ok(match store::read_json(record)? {
            Stored::Whole(edited) => Some(edited),
            Stored::Absent | Stored::Damaged => None,
        })
    }

    pub fn save(&self) -> Result<()> {
        store::write_json(&DataFile::Edited(&key_of(&self.path)).path()?, self)
    }

    /// The text to go back to, if nobody has changed the file since we did.
    pub fn original_of(&self, present: &str) -> Option<&str> {
        let original = self.original.as_deref();
        original.filter(|_| text::digest(present) == self.digest)
    }
}

pub(super) fn forget(file: &Path) -> Result<()> {
    platform::remove_if_present(&DataFile::Installed(&key_of(file)).path()?)?;
    platform::remove_if_present(&DataFile::Edited(&key_of(file)).path()?)
}

fn all_edited() -> Result<Vec<EditedFile>> {
    let mut all = Vec::new();
    for record in platform::children(&DataFile::AllEdited.path()?)? {
        all.extend(EditedFile::read(&record)?);
    }
    Ok(all)
}

/// Each file that `install` has edited, with its agent's name.
pub fn edited_files() -> Result<Vec<(String, PathBuf)>> {
    let all = all_edited()?.into_iter();
    Ok(all.map(|edited| (edited.agent, edited.path)).collect())
}

/// The folders above a file that are missing, or that we have made. Two agents may share one.
pub(super) fn folders_made_for(file: &Path) -> Result<Vec<PathBuf>> {
    let earlier = all_edited()?.into_iter();
    let made = Vec::from_iter(earlier.flat_map(|edited| edited.made_folders));
    let above = file.ancestors().skip(1).map(PathBuf::from);
    let is_ours = |folder: &PathBuf| !folder.exists() || made.contains(folder);
    Ok(above.take_while(is_ours).collect())
}

fn key_of(file: &Path) -> String {
    text::digest(platform::path_bytes(file))
}
