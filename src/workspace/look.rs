//! Reading snapshots.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::BString;
use serde::Serialize;

use super::answer::Answer;
use super::open::Workspace;
use super::viewer::{ContentScreen, PrivateToday, Viewer};
use crate::store::{Id, Kind, Store, is_within};
use crate::timeline::{
    self, ContentSearch, Difference, Disclosure, ListFilter, PathPattern, Revision, SnapshotRow,
    Version, VersionQuery, VersionScope, View,
};
use crate::{sqlite, text};

#[derive(Serialize)]
pub struct FileRow {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub bytes: u64,
    /// In octal, or `link`.
    pub mode: String,
    pub local_only: bool,
}

/// One version of a file.
pub struct SavedFile {
    pub store: Store,
    pub revision: Revision,
    pub blob: Id,
    /// Whether it is local-only in that snapshot, or today.
    pub is_private: bool,
}

#[derive(Default)]
pub struct FindRequest<'a> {
    /// As the user typed it.
    pub pattern: Option<&'a Path>,
    pub content: Option<&'a [u8]>,
    pub scope: VersionScope,
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DiffDetail {
    Paths,
    Patches,
}

#[derive(Serialize)]
pub struct TreeComparison {
    #[serde(flatten)]
    pub difference: Difference,
    /// Unified diffs, where they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

impl Workspace {
    pub fn list(&self, filter: &ListFilter) -> Result<Answer<Vec<SnapshotRow>>> {
        let Some(store) = Store::open(&self.project)? else {
            return Ok(Answer::certain(Vec::new()));
        };
        let mut warnings = Vec::new();
        let pushes = self.push_status_or_warn(&store, &mut warnings);
        let is_pushed = |seq| pushes.as_ref().is_some_and(|pushes| pushes.is_pushed(seq));
        let mut answer = Answer::from(timeline::list(&store, filter, &is_pushed)?);
        answer.warnings.extend(warnings);
        let inherited = store.inherited_snapshots()?.into_iter();
        answer
            .value
            .extend(inherited.filter_map(|old| SnapshotRow::inherited(old, filter)));
        answer.value.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(answer)
    }

    pub fn files(&self, reference: &str, paths: &[PathBuf]) -> Result<Vec<FileRow>> {
        let store = self.store()?;
        let revision = self.revision(&store, reference)?;
        let objects = store.objects()?;
        let view = View::of_revision(&objects, &revision)?;
        let mut files = Vec::new();
        for scope in self.scopes(paths, &[&view], "that snapshot")? {
            for (path, item) in view.files(&scope)? {
                let mode = if item.kind == Kind::Link {
                    "link".into()
                } else {
                    format!("{:o}", item.mode)
                };
                files.push(FileRow {
                    bytes: objects.file_size(item.id)?,
                    mode,
                    local_only: view.is_local_only(&path)?,
                    path,
                });
            }
        }
        Ok(files)
    }

    /// A file in the snapshot or, with no REF, in the newest one that has it.
    pub fn file(
        &self,
        reference: Option<&str>,
        argument: &Path,
        viewer: Viewer,
    ) -> Result<Answer<SavedFile>> {
        if let Some(reference) = reference {
            let store = self.store()?;
            let revision = self.revision(&store, reference)?;
            let objects = store.objects()?;
            let path = self.scope(
                argument,
                &[&View::of_revision(&objects, &revision)?],
                "that snapshot",
            )?;
            return self.file_at(store, revision, &path, argument, viewer);
        }
        let searched = self.newest_with(argument)?;
        let Some(saved) = searched.found else {
            let rest = format!(
                "has {}. `claude-backup find` searches by part of a name",
                text::show_path(argument)
            );
            return Err(self.in_no_snapshot(&rest, &searched.damaged));
        };
        let revision = Revision::Saved(saved.snapshot);
        let mut answer = self.file_at(saved.store, revision, &saved.path, argument, viewer)?;
        answer.warnings.extend(searched.damaged.warning());
        Ok(answer)
    }

    fn file_at(
        &self,
        store: Store,
        revision: Revision,
        path: &[u8],
        argument: &Path,
        viewer: Viewer,
    ) -> Result<Answer<SavedFile>> {
        let objects = store.objects()?;
        let view = View::of_revision(&objects, &revision)?;
        let Some(item) = view.item(path)?.filter(|item| !item.is_dir()) else {
            bail!(
                "{} is a folder. `claude-backup files` lists what is in one",
                text::show_path(argument)
            )
        };
        let is_private =
            PrivateToday::read(&store, &self.settings, viewer)?.covers(path, &[&view])?;
        let mut warnings = Vec::new();
        if let Some(log) = log_with_content(&view, path)? {
            let number = revision.number().to_string();
            warnings.push(format!(
                "this is not the whole database: the snapshot also has its log {}, without which rows may be \
                 missing or wrong. `{} --into DIR` writes both",
                text::printable(log),
                self.restore_command(&store.project, &number, path)
            ));
        }
        let value = SavedFile {
            store,
            revision,
            blob: item.id,
            is_private,
        };
        Ok(Answer { value, warnings })
    }

    /// `new` is `None` for a project whose folder is gone.
    pub fn diff(
        &self,
        old: &Revision,
        new: Option<&Revision>,
        paths: &[PathBuf],
        detail: DiffDetail,
        viewer: Viewer,
    ) -> Result<TreeComparison> {
        let store = self.store()?;
        let objects = Revision::objects(&store, [Some(old), new])?;
        let old = View::of_revision(&objects, old)?;
        let new = View::of_any(&objects, new)?;
        let scopes = self.scopes(paths, &[&old, &new], "either snapshot")?;
        let mut changes = old.changes(&new)?;
        changes.retain(|change| {
            change.is_of_file() && scopes.iter().any(|scope| is_within(&change.path, scope))
        });
        let mut comparison = TreeComparison {
            difference: Difference::of(&changes),
            patch: None,
        };
        if detail == DiffDetail::Patches {
            let screen = ContentScreen::new(&store, &self.settings, viewer)?;
            let patch = comparison.patch.insert(String::new());
            for change in &changes {
                let disclosure = screen.disclosure(&change.path, &[&old, &new])?;
                *patch += &timeline::patch(&objects, change, disclosure)?;
            }
        }
        Ok(comparison)
    }

    pub fn find(&self, request: &FindRequest, viewer: Viewer) -> Result<Answer<Vec<Version>>> {
        let store = self.store()?;
        let argument = request.pattern;
        let pattern = match argument {
            Some(argument) => self.pattern(argument),
            None => PathPattern::everything(),
        };
        let content = request.content.map(|needle| match viewer {
            Viewer::User => ContentSearch::InAnyFile(needle),
            Viewer::Agent => ContentSearch::InSharedFiles(needle),
        });
        let query = VersionQuery {
            pattern: &pattern,
            content,
            scope: request.scope,
            limit: request.limit,
        };
        let mut answer = Answer::from(self.versions(&store, &query)?);
        answer.warnings.extend(self.inherited_warning());
        if content.is_some() {
            // That a file matches says something about its content.
            let screen = ContentScreen::new(&store, &self.settings, viewer)?;
            answer.value.retain(|version| {
                matches!(
                    screen.disclosure(&version.path, &[]),
                    Ok(Disclosure::Content)
                )
            });
        }
        for version in &mut answer.value {
            version.restore =
                self.restore_command(&self.project, &version.seq.to_string(), &version.path);
        }
        if content.is_none() || viewer == Viewer::User {
            self.add_outside_versions(&mut answer, &query)?;
            if answer.value.is_empty() && (argument.is_some() || content.is_some()) {
                let outside = self.outside_matches(argument, &query)?;
                answer.value = outside.value;
                answer.warnings.extend(outside.warnings);
                answer.warnings.dedup();
            }
        }
        Ok(answer)
    }
}

/// A log that is not empty, if the path is a database that has one.
fn log_with_content(view: &View, path: &[u8]) -> Result<Option<BString>> {
    for suffix in sqlite::LOGS {
        let log = sqlite::with_suffix(path, suffix);
        if let Some(item) = view.item(&log)?
            && item.kind.is_file()
            && view.objects.file_size(item.id)? > 0
            && view.is_database(path)?
        {
            return Ok(Some(log));
        }
    }
    Ok(None)
}
