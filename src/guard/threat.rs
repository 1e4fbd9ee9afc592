//! Holds a project's targets against its fresh snapshot: what of it do they threaten, and what do they
//! threaten that the snapshot leaves out?

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::cover::Cover;
use crate::config::HistoryExtent;
use crate::project::{self, Project};
use crate::shell::{Reach, Target};
use crate::store::repo_state::RepoState;
use crate::store::{Note, Reason, is_within};
use crate::timeline::View;
use crate::{capture, platform, publish};

/// What a command destroys of one project's snapshot, and so what the remote has to confirm first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threat {
    Nothing,
    Files,
    /// Also something that travels on the state branch: git state, or encrypted local-only files.
    FilesAndGitState,
}

/// Whatever the snapshot leaves out is added to `cover`.
pub fn threat_to(
    project: &Project,
    view: &View,
    targets: &[Target],
    cover: &mut Cover,
) -> Result<Threat> {
    let entries = view.objects.tree(view.parts.git)?;
    let mut finder = ThreatFinder {
        project,
        view,
        cover,
        saved_repositories: entries.into_iter().map(|entry| entry.name).collect(),
    };
    let mut threat = Threat::Nothing;
    for target in targets {
        threat = threat.max(finder.examine(target)?);
    }
    Ok(threat)
}

struct ThreatFinder<'a, 'cover> {
    project: &'a Project,
    view: &'a View<'a>,
    cover: &'a mut Cover<'cover>,
    /// The entry names of the repositories whose state the snapshot holds.
    saved_repositories: Vec<BString>,
}

/// How much of a git folder a target deletes.
#[derive(Clone, Copy, PartialEq)]
enum GitHit {
    None,
    State,
    History,
}

impl<'a> ThreatFinder<'a, '_> {
    fn examine(&mut self, target: &Target) -> Result<Threat> {
        let Some(path) = self.project.relative(&target.path) else {
            self.cover.add_outside(&target.path, target.reach);
            return Ok(Threat::Nothing);
        };
        let omission = match self.view.omission(&path) {
            Some(note) if self.view.item(&path)?.is_none() => Some(note),
            _ => None,
        };
        if omission.is_some_and(|note| needs_no_copy(note, &path)) {
            return Ok(Threat::Nothing);
        }
        if let Some(inner) = self.separate_project_around(&target.path)? {
            self.cover.assign(inner, target.clone());
            return Ok(Threat::Nothing);
        }
        if let Some(note) = omission {
            if matches!(target.reach, Reach::Whole | Reach::Content | Reach::Part) {
                self.make_up_for(note, &target.path, target.reach);
            }
            return Ok(Threat::Nothing);
        }
        self.examine_saved(target, &path)
    }

    /// For a target that the snapshot holds, though perhaps not all that is under it.
    fn examine_saved(&mut self, target: &Target, path: &[u8]) -> Result<Threat> {
        let git_hit = git_hit(target, path);
        if git_hit == GitHit::History {
            self.cover_history(target, path);
        }
        let notes = self.notes_under(path);
        for note in &notes {
            if self.takes_omitted(target.reach, path, note) {
                self.make_up_for(note, &self.project.path_of(&note.path), target.reach);
            }
        }
        let takes_encrypted =
            publish::encrypts(self.cover.settings) && notes.iter().any(|note| !note.omitted);
        let needs_state = git_hit != GitHit::None
            || takes_encrypted
            || target.reach == Reach::GitState
            || (target.reach == Reach::Whole && self.holds_repository(target, path)?);
        Ok(if needs_state {
            Threat::FilesAndGitState
        } else {
            Threat::Files
        })
    }

    /// A project inside this one whose git state this snapshot does not hold.
    fn separate_project_around(&self, path: &Path) -> Result<Option<Project>> {
        let Some(inner) = Project::enclosing(path)? else {
            return Ok(None);
        };
        match self.project.relative(&inner.root) {
            Some(root) if !root.is_empty() => {
                let entry = BString::from(RepoState::entry_name(&root));
                let is_saved_here = self.saved_repositories.contains(&entry);
                Ok(if is_saved_here { None } else { Some(inner) })
            }
            _ => Ok(None),
        }
    }

    fn holds_repository(&self, target: &Target, path: &[u8]) -> Result<bool> {
        if !target.path.is_dir() {
            return Ok(false);
        }
        let repositories = RepoState::read_all(self.view.objects, self.view.parts.git)?;
        Ok(repositories
            .iter()
            .any(|state| is_within(&state.path(), path)))
    }

    fn cover_history(&mut self, target: &Target, path: &[u8]) {
        let git_dir = if is_in_git_folder(path) {
            target.path.clone()
        } else {
            target.path.join(".git")
        };
        if let Err(error) = self.assign_linked_worktrees(&git_dir) {
            self.cover.cannot_save(&target.path, &format!("{error:#}"));
        }
        if self.cover.settings.history == HistoryExtent::Off {
            let reason = "it holds git history, and the history setting is off";
            self.cover.cannot_save(&target.path, reason);
        }
    }

    /// A linked worktree's index lies in the main git folder, wherever its files are.
    fn assign_linked_worktrees(&mut self, git_dir: &Path) -> Result<()> {
        let worktrees = git_dir.join("worktrees");
        if !platform::exists(&worktrees)? {
            return Ok(());
        }
        for worktree in platform::children(&worktrees)? {
            let Some(link) = platform::read_file(&worktree.join("gitdir"))? else {
                continue;
            };
            let dot_git = worktree.join(platform::bytes_path(link.trim_end()));
            let root = platform::resolve(&dot_git.with_file_name(""));
            if project::can_be_project(&root) && root.join(".git").is_file() {
                let target = Target {
                    path: root.clone(),
                    reach: Reach::GitState,
                };
                self.cover.assign(Project::at(root), target);
            }
        }
        Ok(())
    }

    fn notes_under(&self, path: &[u8]) -> Vec<&'a Note> {
        let from_path = self
            .view
            .notes
            .range(BString::from(path)..)
            .map(|(_, note)| note);
        from_path
            .take_while(|note| note.path.starts_with(path))
            .filter(|note| is_within(&note.path, path))
            .collect()
    }

    /// Whether a command with this reach over `folder` destroys what the note says was left out.
    fn takes_omitted(&self, reach: Reach, folder: &[u8], note: &Note) -> bool {
        match reach {
            Reach::Whole | Reach::UntrackedAndIgnored => note.omitted,
            Reach::Part => {
                // Unpacking an archive at the root is no reason to copy every large file in the project.
                let is_narrow = self.cover.looks_for_names() || !folder.is_empty();
                is_narrow && note.omitted && note.reason != Reason::GitFolder
            }
            // Git cannot empty a folder that it cannot list, but it deletes a file unread.
            Reach::Untracked => match note.reason {
                Reason::Unreadable => self.project.path_of(&note.path).is_file(),
                reason => reason == Reason::LargeUntracked,
            },
            Reach::Moved | Reach::Content | Reach::Tracked | Reach::GitState => false,
        }
    }

    /// Has a path that the snapshot leaves out saved in another way.
    fn make_up_for(&mut self, note: &Note, path: &Path, reach: Reach) {
        match note.reason {
            Reason::Rebuildable | Reason::Excluded | Reason::Special | Reason::Ours => {}
            Reason::GitFolder if let Some(inner) = self.inner_repository_of(note) => {
                self.cover.assign_whole(inner);
            }
            _ => self.cover.add_outside(path, reach),
        }
    }

    fn inner_repository_of(&self, git_folder: &Note) -> Option<Project> {
        let root = self
            .project
            .path_of(&git_folder.path)
            .parent()?
            .to_path_buf();
        Some(Project::at(root)).filter(|inner| inner != self.project && inner.is_repository())
    }
}

fn needs_no_copy(omission: &Note, path: &[u8]) -> bool {
    matches!(
        omission.reason,
        Reason::Rebuildable | Reason::Excluded | Reason::Special
    ) || capture::is_in_rebuildable(&platform::bytes_path(path))
}

fn is_in_git_folder(path: &[u8]) -> bool {
    path.split_str("/").any(|name| name == b".git")
}

fn git_hit(target: &Target, path: &[u8]) -> GitHit {
    if target.reach != Reach::Whole {
        return GitHit::None;
    }
    if is_in_git_folder(path) {
        let takes_objects = path.ends_with(b".git") || path.ends_with(b".git/objects");
        return if takes_objects {
            GitHit::History
        } else {
            GitHit::State
        };
    }
    if target.path.join(".git").exists() {
        GitHit::History
    } else {
        GitHit::None
    }
}
