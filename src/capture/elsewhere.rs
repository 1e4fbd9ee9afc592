//! Keeps private what we write to a place whose own rules may not know that it is.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::once_private::{OncePrivate, PrivateUntil};
use super::rules::read_rule_file;
use crate::config::Settings;
use crate::git::{self, RuleFileSetting};
use crate::platform;
use crate::project::{self, Project};
use crate::store::{Lock, Note, PathList, Reason, Store, StoreFile, join};

/// For files that are about to be written under `folder`, with the notes that their snapshot has of them.
/// Every project that will see them is told, and the folder itself if it is in none.
pub fn keep_private_under(folder: &Path, notes: &[&Note], settings: &Settings) -> Result<()> {
    if !notes
        .iter()
        .any(|note| until_for(note).is_some() && !note.omitted)
    {
        return Ok(());
    }
    let mut projects = projects_around(folder)?;
    if projects.is_empty() && project::can_be_project(folder) {
        projects.push(Project::at(folder.into()));
    }
    for project in projects {
        let prefix = project.relative(folder).unwrap_or_default();
        keep_private_in(&Store::create(&project)?, &prefix, notes, settings)?;
    }
    Ok(())
}

/// For one file that holds private ones, such as an archive.
pub fn keep_file_private(file: &Path) -> Result<()> {
    for project in projects_around(file)? {
        let note = Note {
            path: project.relative(file).unwrap_or_default(),
            omitted: false,
            reason: Reason::Ignored,
        };
        let store = Store::create(&project)?;
        keep_private_in(&store, b"", &[&note], &Settings::default())?;
    }
    Ok(())
}

/// An outer project's snapshots hold the inner ones too.
fn projects_around(path: &Path) -> Result<Vec<Project>> {
    let mut projects = Vec::new();
    for root in path
        .ancestors()
        .take_while(|root| project::can_be_project(root))
    {
        let project = Project::at(root.into());
        if project.is_repository() || project.store_exists()? {
            projects.push(project);
        }
    }
    Ok(projects)
}

fn keep_private_in(
    store: &Store,
    prefix: &[u8],
    notes: &[&Note],
    settings: &Settings,
) -> Result<()> {
    let _lock = store.lock(Lock::patience())?;
    keep_private_locked(store, prefix, notes, settings)
}

/// For the files of `notes` under `prefix`. The caller holds the store's lock.
pub(super) fn keep_private_locked(
    store: &Store,
    prefix: &[u8],
    notes: &[&Note],
    settings: &Settings,
) -> Result<()> {
    let once_private = OncePrivate::load(store)?;
    let mut by_setting = Vec::new();
    for note in notes {
        let path = join(prefix, &note.path);
        if note.reason == Reason::Setting {
            // A commit would release it from the other list, and a setting holds for committed files too.
            by_setting.extend((!settings.local_only.covers_file(&path)).then_some(path));
        } else if let Some(until) = until_for(note) {
            once_private.add(&path, until);
        }
    }
    PathList::Inherited.add(store, by_setting)?;
    once_private.save()
}

fn until_for(note: &Note) -> Option<PrivateUntil> {
    match note.reason {
        Reason::Setting | Reason::Refused | Reason::Pruned => Some(PrivateUntil::Committed),
        _ => PrivateUntil::from_note(note),
    }
}

/// The ignore rules that hold for the project and are in none of its own files.
pub fn outer_ignore_lines(store: &Store) -> Result<Vec<BString>> {
    let root = &store.project.root;
    let config = match store.project.repository()? {
        Some(repository) => repository.config,
        None => git::user_config(),
    };
    let users = git::user_rule_file(&config, RuleFileSetting::Excludes, root);
    let mut lines = Vec::new();
    for file in users
        .into_iter()
        .chain([store.path(StoreFile::InheritedIgnores)])
    {
        let content = read_rule_file(&file).with_context(|| platform::cannot_read(&file))?;
        lines.extend(content.unwrap_or_default().lines().map(BString::from));
    }
    lines.retain(|line| !line.trim().is_empty() && !line.starts_with(b"#"));
    Ok(lines)
}
