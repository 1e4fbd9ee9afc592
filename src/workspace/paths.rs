//! Turns the paths that a user types into paths in the project, and back.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;

use super::open::Workspace;
use crate::config::locations;
use crate::error::{not_found, usage};
use crate::project::Project;
use crate::timeline::{PathPattern, View};
use crate::{platform, text};

impl Workspace {
    /// Where an argument points. A link at its end is not followed.
    pub fn absolute(&self, argument: &Path) -> PathBuf {
        platform::resolve_parent(&self.cwd.join(locations::expand_home(argument)))
    }

    /// An argument as a path in the project. It is first taken as written, because a folder on the way may
    /// have been replaced by a link since it was saved.
    pub fn relative(&self, argument: &Path) -> Option<BString> {
        let written = platform::normalize(&self.cwd.join(locations::expand_home(argument)));
        self.project
            .relative(&written)
            .or_else(|| self.project.relative(&self.absolute(argument)))
    }

    /// The paths in the project that an argument may mean: from the current folder, else from the root.
    pub(super) fn readings(&self, argument: &Path) -> Vec<BString> {
        let from_root = platform::normalize(&self.project.root.join(argument));
        let mut readings = Vec::from_iter(self.relative(argument));
        readings.extend(self.project.relative(&from_root));
        readings.dedup();
        // A keyboard gives one Unicode form of a name, and a Mac's programs often write the other.
        Vec::from_iter(
            readings
                .iter()
                .flat_map(|path| platform::unicode_forms(path)),
        )
    }

    /// The first reading of an argument that one of the views has.
    pub(super) fn locate(&self, argument: &Path, views: &[&View]) -> Result<Option<BString>> {
        if self.relative(argument).is_none() {
            return Err(usage(format!(
                "{} is outside the project {}",
                text::show_path(argument),
                text::show_path(&self.project.root)
            )));
        }
        for path in self.readings(argument) {
            for view in views {
                if path == ".git" || view.item(&path)?.is_some() {
                    return Ok(Some(path));
                }
            }
        }
        Ok(None)
    }

    /// The path of each argument, all of which must be in one of the views. No arguments mean everything.
    /// `views_name` is what an error calls the views.
    pub fn scopes(
        &self,
        arguments: &[PathBuf],
        views: &[&View],
        views_name: &str,
    ) -> Result<Vec<BString>> {
        if arguments.is_empty() {
            return Ok(vec![BString::default()]);
        }
        arguments
            .iter()
            .map(|argument| self.scope(argument, views, views_name))
            .collect()
    }

    pub(super) fn scope(
        &self,
        argument: &Path,
        views: &[&View],
        views_name: &str,
    ) -> Result<BString> {
        if let Some(path) = self.locate(argument, views)? {
            return Ok(path);
        }
        let word = text::shell_word(&platform::path_bytes(argument));
        let omission = self
            .relative(argument)
            .and_then(|path| views[0].omission(&path));
        Err(not_found(match omission {
            Some(note) => format!(
                "{word} is not in {views_name}: {}",
                note.reason.explanation()
            ),
            None => format!(
                "{word} is not in {views_name}. `claude-backup recover {word}` takes it from the newest \
                 snapshot that has it"
            ),
        }))
    }

    pub fn pattern(&self, argument: &Path) -> PathPattern {
        PathPattern::new(&platform::path_bytes(argument), self.relative(argument))
    }

    /// The command that, typed here, restores a path from a snapshot of `owner`.
    pub(super) fn restore_command(&self, owner: &Project, reference: &str, path: &[u8]) -> String {
        if *owner == self.project {
            return format!("claude-backup restore {reference} {}", self.typed(path));
        }
        let word = |path: &Path| text::shell_word(&platform::path_bytes(path));
        let folder = if owner.is_outside() {
            "~".into()
        } else {
            word(&owner.root)
        };
        let path = word(&owner.path_of(path));
        format!("claude-backup -C {folder} restore {reference} {path}")
    }

    /// A path in the project as the user would type it here.
    pub(super) fn typed(&self, path: &[u8]) -> String {
        let full = self.project.path_of(path);
        let from_here = full.strip_prefix(&self.cwd).unwrap_or(&full);
        text::shell_word(&platform::path_bytes(from_here))
    }
}
