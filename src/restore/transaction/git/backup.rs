//! Where saved git states and their objects are, and copying from there.

use std::path::Path;

use anyhow::{Result, bail};

use super::trust;
use super::write::write_file;
use crate::git::Repository;
use crate::publish::TreeGauge;
use crate::restore::disk::Trust;
use crate::store::repo_state::{PROGRESS_FILES, RepoState};
use crate::store::{self, Closure, HistoryCopy, Kind, Objects, is_within};
use crate::{platform, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// A repository goes back where it was, so its ties to other worktrees still hold.
    InPlace,
    Elsewhere,
}

pub struct GitBackup<'a> {
    pub objects: &'a Objects,
    /// The folder with the copies of history.
    pub histories: &'a Path,
    pub trust: Trust,
    pub placement: Placement,
}

/// No further try can bring the repository back.
#[derive(Debug)]
pub struct HistoryNotSaved;

impl std::fmt::Display for HistoryNotSaved {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(
            "its history is not in the backup: it was withheld or pruned, or its upload never finished",
        )
    }
}

impl GitBackup<'_> {
    fn history_of(&self, state: &RepoState) -> Result<HistoryCopy> {
        let history = HistoryCopy::within(self.histories, &state.about.history, state.hash());
        if !platform::exists(&history.dir)? {
            bail!(HistoryNotSaved);
        }
        Ok(history)
    }

    /// Whether the repository has each commit and staged file of the state that the backup has.
    pub fn is_held_by(&self, repository: &Repository, state: &RepoState) -> Result<bool> {
        if repository.hash != state.hash() {
            return Ok(false);
        }
        let saved = self.history_of(state)?.objects()?.frozen();
        let held = Objects::open(&repository.common_dir, state.hash())?.frozen();
        Ok(state
            .roots()
            .into_iter()
            .all(|id| held.has(id) || !saved.has(id)))
    }

    /// Copies what `wanted` needs and the repository lacks. `state` says where history is cut off.
    /// Returns notes on what the backup does not have.
    pub(super) fn copy_history(
        &self,
        common_dir: &Path,
        state: &RepoState,
        wanted: &RepoState,
    ) -> Result<Vec<String>> {
        std::fs::create_dir_all(common_dir.join("objects/pack"))?;
        let history = self.history_of(state)?;
        let saved = history.objects()?;
        if self.trust == Trust::Foreign {
            require_modest_index(&saved, state)?;
        }
        let held = Objects::open(common_dir, state.hash())?.frozen();
        let is_held = |id| held.has(id);
        let mut closure = Closure::new(&saved);
        closure.is_known = &is_held;
        closure.add(wanted.roots(), &state.shallow(self.objects)?)?;
        if wanted
            .head()
            .is_some_and(|head| closure.missing.contains(&head))
        {
            bail!(HistoryNotSaved);
        }
        let pack = store::copy_objects(&history.dir, common_dir, &closure.found)?;
        let mut notes = Vec::new();
        if state.about.unpushed_only {
            notes.push("older history was not saved: `git fetch --unshallow` gets it".into());
        }
        if let Some(pack) = pack
            && state.about.promisor.is_some()
        {
            // This tells git that a partial clone's remote has what the pack lacks.
            std::fs::write(pack.with_extension("promisor"), "")?;
        } else if closure.missing.iter().any(|id| !id.is_empty_blob()) {
            notes.push(format!(
                "{} not in the backup",
                text::count(closure.missing.len(), "git object")
            ));
        }
        Ok(notes)
    }

    /// Writes the files of a merge, rebase or bisect in progress.
    pub(super) fn write_progress(&self, git_dir: &Path, state: &RepoState) -> Result<()> {
        self.write_state_files(git_dir, state, |name| {
            PROGRESS_FILES
                .iter()
                .any(|known| is_within(name, known.as_bytes()))
        })
    }

    /// Writes the list of commits at which history is cut off, for a new repository.
    pub(super) fn write_shallow(&self, git_dir: &Path, state: &RepoState) -> Result<()> {
        self.write_state_files(git_dir, state, |name| name == b"shallow")
    }

    fn write_state_files(
        &self,
        git_dir: &Path,
        state: &RepoState,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        for file in self.objects.files(state.files)? {
            if !is_wanted(&file.name) {
                continue;
            }
            let content = self.objects.blob(file.id)?;
            let content = match self.trust {
                Trust::Own => Some(content),
                Trust::Foreign => trust::disarm(&file.name, content),
            };
            if let Some(content) = content {
                write_file(git_dir, &file.name, Kind::File, &content)?;
            }
        }
        Ok(())
    }
}

/// The index is made by listing these trees in full.
fn require_modest_index(history: &Objects, state: &RepoState) -> Result<()> {
    let folders = state
        .index
        .iter()
        .filter(|entry| entry.path.ends_with(b"/"));
    let mut trees = Vec::from_iter(folders.map(|entry| entry.id));
    trees.extend(state.about.index_base);
    TreeGauge::new(history).require_within_limits(&trees)
}
