//! Sorts a command's targets by the project that saves them, before any snapshot is taken.

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cover::Cover;
use super::hook_run::HookRun;
use super::places::{holds_home, is_scratch};
use super::targets::targets_of;
use crate::platform::{self, Stat};
use crate::project::{self, Project};
use crate::shell::{Reach, Target};
use crate::store::{AllStores, Store};
use crate::text;

pub fn sort_targets<'a>(hook: &HookRun<'a>, own: Option<&Project>) -> Cover<'a> {
    let risk = hook.risk;
    // Half of the time is left for saving what is found.
    let deadline = hook.deadline - hook.settings.deadline() / 2;
    let mut sorter = TargetSorter {
        cover: Cover::new(risk, own, hook.settings, deadline),
        own,
        stores: OnceCell::new(),
    };
    if let Some(path) = risk.if_unset.iter().find(|path| holds_home(path)) {
        let path = text::show_path(path);
        sorter.cover.may_be_forbidden(format!(
            "if a variable in it is empty, it deletes everything in {path}, which cannot be saved"
        ));
    }
    for target in targets_of(risk) {
        if !hook.settings.skips(&target.path)
            && let Err(error) = sorter.place(&target)
        {
            sorter
                .cover
                .cannot_save(&target.path, &format!("{error:#}"));
        }
    }
    sorter.cover
}

struct TargetSorter<'a, 'own> {
    cover: Cover<'a>,
    own: Option<&'own Project>,
    /// Listed only for a command that deletes a folder.
    stores: OnceCell<Result<AllStores>>,
}

impl TargetSorter<'_, '_> {
    fn place(&mut self, target: &Target) -> Result<()> {
        let Some(stat) = stat_target(&target.path)? else {
            return Ok(());
        };
        if target.reach == Reach::GitState
            && let Some(git_folder) = git_folder_of_no_project(&target.path)
        {
            self.cover.add_outside(&git_folder, Reach::Whole);
            return Ok(());
        }
        let is_scratch = is_scratch(&target.path);
        match self.project_around(&target.path)? {
            // A repository that a tool has just cloned into a temporary folder is scratch too.
            Some(project)
                if !is_scratch || Some(&project) == self.own || project.store_exists()? =>
            {
                self.cover.assign(project, target.clone());
            }
            _ if is_scratch => {}
            _ => self.place_outside(target, stat),
        }
        if stat.is_dir() && target.reach == Reach::Whole {
            self.assign_projects_inside(&target.path);
        }
        Ok(())
    }

    fn project_around(&self, path: &Path) -> Result<Option<Project>> {
        match self.own {
            Some(own) if path.starts_with(&own.root) => Ok(Some(own.clone())),
            _ => Project::enclosing(path),
        }
    }

    fn place_outside(&mut self, target: &Target, stat: Stat) {
        let can_be_stored = stat.is_dir() || stat.is_file() || stat.is_symlink();
        let loses_content = !matches!(target.reach, Reach::Moved | Reach::GitState);
        if can_be_stored && loses_content {
            self.cover.add_outside(&target.path, target.reach);
        }
    }

    fn assign_projects_inside(&mut self, folder: &Path) {
        let (stores, trouble) = match self.stores.get_or_init(Store::all) {
            Ok(all) => (&all.readable[..], all.unreadable.first()),
            Err(error) => (&[][..], Some(error)),
        };
        let known = stores.iter().map(|store| &store.project);
        for project in known.chain(self.own) {
            if project.root.starts_with(folder) && project.root.is_dir() {
                self.cover.assign_whole(project.clone());
            }
        }
        // Any other folder is saved whole, whichever projects are in it.
        let is_in_own = self.own.is_some_and(|own| folder.starts_with(&own.root));
        if let Some(error) = trouble
            && !is_in_own
            && is_scratch(folder)
        {
            self.cover
                .cannot_save(folder, &format!("a project may be in it, and {error:#}"));
        }
    }
}

/// People keep their dotfiles in a repository in the home folder. That is never a project, so its git
/// folder is saved as plain files.
fn git_folder_of_no_project(path: &Path) -> Option<PathBuf> {
    let root = path.ancestors().find(|root| root.join(".git").exists())?;
    (!project::can_be_project(root)).then(|| root.join(".git"))
}

/// `None` if nothing is there, or the name is one that nothing can have.
fn stat_target(path: &Path) -> Result<Option<Stat>> {
    let error = match platform::lstat(path) {
        Ok(stat) => return Ok(Some(stat)),
        Err(error) => error,
    };
    let is_impossible = matches!(
        error.kind(),
        ErrorKind::InvalidFilename | ErrorKind::InvalidInput
    );
    if is_impossible || platform::is_absent(&error) {
        return Ok(None);
    }
    Err(anyhow::Error::new(error).context("it cannot be read"))
}
