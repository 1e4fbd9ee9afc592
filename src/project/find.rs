//! Which project a folder belongs to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::moves::{claim_for_any, present_path};
use super::record::StoreRecord;
use super::root::{Project, is_folder};
use crate::config::locations;
use crate::{platform, text};

impl Project {
    /// The project that a command given in `folder` is about, even if that has been deleted.
    pub fn find(folder: &Path) -> Result<Self> {
        let folder = present_path(folder)?;
        if let Some(project) = Self::enclosing(&folder)? {
            project.claim_store_if_moved()?;
            return Ok(project);
        }
        if let Some(project) = moved_plain_folder(&folder)? {
            return Ok(project);
        }
        if !is_folder(&folder)? {
            let name = text::show_path(&folder);
            bail!("{name} is not a folder, and has no snapshots");
        }
        plain_folder(folder)
    }

    /// The project of an agent that works in `folder` and was launched in `launch`.
    pub fn for_agent(folder: &Path, launch: Option<&Path>) -> Result<Self> {
        let launch = launch.map(platform::resolve);
        let mut folder = platform::resolve(folder);
        if is_parking_folder(&folder) {
            folder = launch
                .clone()
                .context("the agent's folder has been deleted")?;
        }
        let launch = launch.filter(|launch| folder.starts_with(launch));
        let project = agents_project(folder, launch)?;
        project.require_present()?;
        Ok(project)
    }

    /// The nearest git working tree at or above `resolved`, or else the nearest folder with a store.
    pub fn enclosing(resolved: &Path) -> Result<Option<Self>> {
        match repository_around(resolved)? {
            Some(project) => Ok(Some(project)),
            None => nearest(resolved, Self::store_exists),
        }
    }
}

/// Claude Code moves to a scratch folder of its own once its folder has been deleted.
fn is_parking_folder(folder: &Path) -> bool {
    let mut names = folder.iter();
    names.any(|name| name.as_encoded_bytes().starts_with(b".claude-empty-"))
}

/// `launch` is at or above `folder`.
fn agents_project(folder: PathBuf, launch: Option<PathBuf>) -> Result<Project> {
    if let Some(project) = repository_around(&folder)? {
        return Ok(project);
    }
    if let Some(launch) = &launch
        && can_be_project(launch)
    {
        return Ok(Project::at(launch.clone()));
    }
    match nearest(&folder, Project::store_exists)? {
        Some(project) => Ok(project),
        None => match moved_plain_folder(&folder)? {
            Some(project) => Ok(project),
            None => plain_folder(launch.unwrap_or(folder)),
        },
    }
}

/// Only its store marks a plain folder as a project, so one that has moved looks like any other folder.
fn moved_plain_folder(resolved: &Path) -> Result<Option<Project>> {
    let roots = resolved.ancestors().take_while(|root| can_be_project(root));
    let candidates: Vec<_> = roots.map(|root| Project::at(root.into())).collect();
    if !claim_for_any(&candidates)? {
        return Ok(None);
    }
    nearest(resolved, Project::store_exists)
}

/// One that has lost its `.git`, or is gone altogether, still counts. Otherwise its files would be
/// taken for those of the project above it.
fn repository_around(resolved: &Path) -> Result<Option<Project>> {
    nearest(resolved, |project| {
        if project.is_repository() {
            return Ok(true);
        }
        let record = StoreRecord::load(&project.store_dir()?)?;
        Ok(record.is_some_and(|record| record.git))
    })
}

fn nearest(
    resolved: &Path,
    is_wanted: impl Fn(&Project) -> Result<bool>,
) -> Result<Option<Project>> {
    for root in resolved.ancestors().take_while(|root| can_be_project(root)) {
        let project = Project::at(root.into());
        if is_wanted(&project)? {
            return Ok(Some(project));
        }
    }
    Ok(None)
}

fn plain_folder(root: PathBuf) -> Result<Project> {
    if !can_be_project(&root) {
        bail!(
            "{} is not a project: the home folder, the folders above it and claude-backup's own \
             are never saved. Work in a project's folder",
            text::show_path(&root)
        );
    }
    Ok(Project::at(root))
}

pub fn can_be_project(resolved: &Path) -> bool {
    let home = locations::home();
    let holds_home = home.is_some_and(|home| platform::resolve(&home).starts_with(resolved));
    // Where there is no data folder, nothing is inside it.
    let is_ours = locations::data_dir().is_ok_and(|data| resolved.starts_with(data));
    resolved.parent().is_some() && !holds_home && !is_ours
}
