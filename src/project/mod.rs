//! Finding a project's root, and where its store is.

mod identity;
mod record;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use identity::{legal_name, project_id};
pub use record::{FORMAT, RECORD_FILE, StoreRecord};

use crate::config::locations;
use crate::git::Repository;
use crate::{platform, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// Absolute, with symlinks resolved. It may no longer exist.
    pub root: PathBuf,
    scope: Coverage,
}

/// What a project's snapshots cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Coverage {
    /// One folder's whole tree.
    Folder,
    /// Single paths that belong to no project, written from the root of the file system.
    Outside,
}

impl Project {
    /// `root` is absolute, with symlinks resolved.
    pub fn at(root: PathBuf) -> Self {
        Self {
            root,
            scope: Coverage::Folder,
        }
    }

    /// Everything that is in no project.
    pub fn outside() -> Self {
        Self {
            root: "/".into(),
            scope: Coverage::Outside,
        }
    }

    pub fn is_outside(&self) -> bool {
        self.scope == Coverage::Outside
    }

    /// The project as a store's record or the ledger holds it.
    pub fn stored_name(&self) -> String {
        text::quote_path(&self.root)
    }

    /// The reverse of [`Self::stored_name`]. The stored name of [`Self::outside`] is `/`.
    pub fn from_stored_name(name: &str) -> Result<Self> {
        let root = text::unquote_path(name)?;
        if !root.has_root() {
            bail!("'{}' is not a project's path", text::printable(name));
        }
        if root.parent().is_none() {
            return Ok(Self::outside());
        }
        Ok(Self::at(root))
    }

    /// The project that a command given in `folder` is about, even if that has been deleted.
    pub fn find(folder: &Path) -> Result<Self> {
        let folder = platform::resolve(folder);
        match Self::known_around(&folder) {
            Some(project) => Ok(project),
            None if !folder.is_dir() => {
                bail!(
                    "{} is not a folder, and has no snapshots",
                    text::show_path(&folder)
                )
            }
            None => Self::plain(folder),
        }
    }

    /// The project of an agent that works in `folder` and was launched in `launch`.
    pub fn for_agent(folder: &Path, launch: Option<&Path>) -> Result<Self> {
        let folder = platform::resolve(folder);
        let launch = launch.map(platform::resolve);
        // Claude Code moves to a scratch folder of its own once its folder has been deleted.
        let is_parked = folder
            .iter()
            .any(|name| name.to_string_lossy().starts_with(".claude-empty-"));
        let folder = match (is_parked, &launch) {
            (false, _) => folder,
            (true, Some(launch)) => launch.clone(),
            (true, None) => bail!("the agent's folder has been deleted"),
        };
        let launch = launch.filter(|launch| folder.starts_with(launch));
        let project = match (Self::repository_around(&folder), launch) {
            (Some(project), _) => project,
            (None, Some(launch)) if can_be_project(&launch) => Self::at(launch),
            (None, launch) => match Self::known_around(&folder) {
                Some(project) => project,
                None => Self::plain(launch.unwrap_or(folder))?,
            },
        };
        project.require_present()?;
        Ok(project)
    }

    /// The nearest git working tree or folder with a store, at or above `resolved`.
    pub fn known_around(resolved: &Path) -> Option<Self> {
        Self::repository_around(resolved)
            .or_else(|| candidates(resolved).find(|project| project.record().is_some()))
    }

    /// One that has lost its `.git`, or is gone altogether, still counts: what is above it is another project.
    fn repository_around(resolved: &Path) -> Option<Self> {
        candidates(resolved).find(|project| {
            project.is_repository() || project.record().is_some_and(|record| record.git)
        })
    }

    fn plain(root: PathBuf) -> Result<Self> {
        if !can_be_project(&root) {
            bail!(
                "{} is not a project: the home folder, the folders above it and claude-backup's own are never \
                 saved. Work in a project's folder",
                text::show_path(&root)
            );
        }
        Ok(Self::at(root))
    }

    pub fn require_present(&self) -> Result<()> {
        if !self.root.is_dir() {
            bail!(
                "{} has been deleted. Its snapshots are kept",
                text::show_path(&self.root)
            );
        }
        Ok(())
    }

    pub fn is_repository(&self) -> bool {
        Repository::locate(&self.root).is_some()
    }

    pub fn repository(&self) -> Option<Repository> {
        Repository::open(&self.root)
    }

    pub fn folder_name(&self) -> String {
        text::printable(self.root.file_name().unwrap_or_default().as_encoded_bytes())
    }

    pub fn store_dir(&self) -> Result<PathBuf> {
        if self.is_outside() {
            return Ok(stores_dir()?.join("outside"));
        }
        let name: String = legal_name(&self.root).chars().take(40).collect();
        Ok(stores_dir()?.join(format!(
            "{name}-{}",
            text::digest(platform::path_bytes(&self.root))
        )))
    }

    fn record(&self) -> Option<StoreRecord> {
        let store = self.store_dir().ok().filter(|store| store.is_dir())?;
        Some(StoreRecord::read(&store).unwrap_or_else(|| StoreRecord::new(self)))
    }

    /// The path relative to the root, if it is inside.
    pub fn relative(&self, resolved: &Path) -> Option<bstr::BString> {
        // A Windows path keeps its drive, which joining it to the root restores.
        resolved
            .strip_prefix(&self.root)
            .ok()
            .or(self.is_outside().then_some(resolved))
            .map(platform::path_bytes)
    }

    pub fn path_of(&self, relative: &[u8]) -> PathBuf {
        self.root
            .join(platform::bytes_path(relative))
            .components()
            .collect()
    }

    /// A path as it is shown: relative if it is in the project, otherwise absolute.
    pub fn display(&self, path: &Path) -> bstr::BString {
        self.relative(path)
            .filter(|_| !self.is_outside())
            .unwrap_or_else(|| platform::path_bytes(path))
    }

    pub fn has_store(&self) -> bool {
        self.store_dir().is_ok_and(|store| store.is_dir())
    }
}

pub fn stores_dir() -> Result<PathBuf> {
    Ok(locations::data_dir()?.join("stores"))
}

fn candidates(resolved: &Path) -> impl Iterator<Item = Project> {
    resolved
        .ancestors()
        .take_while(|folder| can_be_project(folder))
        .map(|root| Project::at(root.into()))
}

pub fn can_be_project(resolved: &Path) -> bool {
    let holds_home =
        locations::home().is_some_and(|home| platform::resolve(&home).starts_with(resolved));
    let is_ours = locations::data_dir().is_ok_and(|data| resolved.starts_with(data));
    resolved.parent().is_some() && !holds_home && !is_ours
}
