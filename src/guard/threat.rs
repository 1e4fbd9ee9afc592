//! Holds a project's targets against its fresh snapshot: what of it do they threaten, and what do they
//! threaten that the snapshot leaves out?

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::cover::Cover;
use crate::config::HistoryExtent;
use crate::git::Repository;
use crate::platform::Stat;
use crate::project::{self, Project};
use crate::shell::{Reach, Target};
use crate::store::repo_state::RepoState;
use crate::store::{Note, Reason, is_within};
use crate::timeline::View;
use crate::{platform, publish};

/// What a command destroys of one project's snapshot, and so what the remote has to confirm first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threat {
    Nothing,
    Files,
    /// Also something that travels on the state branch: git state, or encrypted local-only files.
    FilesAndGitState,
}

/// `repositories` are those that the scan came across. Whatever the snapshot leaves out is added to `cover`.
pub fn threat_to(
    project: &Project,
    view: &View,
    repositories: &[BString],
    targets: &[Target],
    cover: &mut Cover,
) -> Result<Threat> {
    let entries = view.objects.tree(view.parts.git)?;
    let mut finder = ThreatFinder {
        project,
        view,
        cover,
        repositories,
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
    repositories: &'a [BString],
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
        if let Some(note) = omission.filter(|note| needs_no_copy(note)) {
            if note.reason == Reason::Rebuildable && self.may_be_handwritten(target)? {
                self.cover.add_outside(&target.path, target.reach);
            }
            return Ok(Threat::Nothing);
        }
        if let Some(inner) = self.separate_project_around(&target.path)? {
            self.cover.assign(inner, target.clone());
            return Ok(Threat::Nothing);
        }
        if let Some(note) = omission {
            let is_lost = match target.reach {
                Reach::Whole | Reach::Content | Reach::Part | Reach::UntrackedAndIgnored => true,
                Reach::Tracked if target.path.is_file() => true,
                reach => self.takes_omitted(reach, &path, note)?,
            };
            if is_lost {
                self.make_up_for(note, &target.path, target.reach);
            }
            return Ok(Threat::Nothing);
        }
        self.examine_saved(target, &path)
    }

    /// People do keep a file of their own in `target` or `.gradle`, and one small file is cheap to save.
    fn may_be_handwritten(&self, target: &Target) -> Result<bool> {
        let limit = self.cover.settings.max_ignored_bytes();
        let is_small_file = |stat: Stat| stat.is_file() && stat.size <= limit;
        Ok(matches!(target.reach, Reach::Whole | Reach::Content)
            && platform::stat_if_present(&target.path)?.is_some_and(is_small_file))
    }

    /// For a target that the snapshot holds, though perhaps not all that is under it.
    fn examine_saved(&mut self, target: &Target, path: &[u8]) -> Result<Threat> {
        let git_hit = git_hit(target, path);
        if git_hit == GitHit::History {
            self.cover_worktrees(target, path);
        }
        self.report_unsaved_repositories(target, path, git_hit);
        let notes = self.notes_under(path);
        for note in &notes {
            if self.takes_omitted(target.reach, path, note)? {
                self.make_up_for(note, &self.project.path_of(&note.path), target.reach);
            }
        }
        let takes_encrypted =
            publish::encrypts(self.cover.settings) && notes.iter().any(|note| note.is_local_only());
        let holds_repository = self.repositories.iter().any(|root| is_within(root, path));
        let takes_git_state = git_hit != GitHit::None
            || target.reach == Reach::GitState
            || (target.reach == Reach::Whole && holds_repository);
        Ok(
            if takes_encrypted || (takes_git_state && self.keeps_history()) {
                Threat::FilesAndGitState
            } else {
                Threat::Files
            },
        )
    }

    /// A project inside this one whose git state this snapshot does not hold.
    fn separate_project_around(&self, path: &Path) -> Result<Option<Project>> {
        let Some(inner) = Project::enclosing(path)? else {
            return Ok(None);
        };
        match self.project.relative(&inner.root) {
            Some(root) if !root.is_empty() && !self.has_state_of(&root) => Ok(Some(inner)),
            _ => Ok(None),
        }
    }

    fn has_state_of(&self, root: &[u8]) -> bool {
        let entry = BString::from(RepoState::entry_name(root));
        self.saved_repositories.contains(&entry)
    }

    fn keeps_history(&self) -> bool {
        self.cover.settings.history != HistoryExtent::Off
    }

    /// With the history setting off, the user has given up branches and stashes, but not whole histories.
    fn report_unsaved_repositories(&mut self, target: &Target, path: &[u8], git_hit: GitHit) {
        let around = self
            .repositories
            .iter()
            .filter(|root| is_within(path, root));
        let nearest = around.max_by_key(|root| root.len());
        for root in self.repositories {
            let is_nearest = Some(root) == nearest;
            let loses_history = (target.reach == Reach::Whole && is_within(root, path))
                || (is_nearest && is_in_git_folder(path) && git_hit == GitHit::History);
            let loses_state =
                is_nearest && (git_hit == GitHit::State || target.reach == Reach::GitState);
            let reason = if !self.keeps_history() && loses_history {
                "it holds git history, and the history setting is off"
            } else if self.keeps_history()
                && (loses_history || loses_state)
                && !self.has_state_of(root)
            {
                "its git state cannot be read"
            } else {
                continue;
            };
            self.cover.cannot_save(&self.project.path_of(root), reason);
        }
    }

    fn cover_worktrees(&mut self, target: &Target, path: &[u8]) {
        let git_dir = if is_in_git_folder(path) {
            target.path.clone()
        } else {
            target.path.join(".git")
        };
        if let Err(error) = self.assign_linked_worktrees(&git_dir) {
            self.cover.cannot_save(&target.path, &format!("{error:#}"));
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
    fn takes_omitted(&self, reach: Reach, folder: &[u8], note: &Note) -> Result<bool> {
        Ok(match reach {
            // A repository that is held as bulk data may also be a project, with a remote of its own.
            Reach::Whole | Reach::UntrackedAndIgnored => {
                note.omitted || note.reason == Reason::GitFolder
            }
            Reach::Part => {
                // Unpacking an archive at the root is no reason to copy every large file in the project.
                let is_narrow = self.cover.looks_for_names() || !folder.is_empty();
                is_narrow && note.omitted && note.reason != Reason::GitFolder
            }
            // Git cannot empty a folder that it cannot list, but it deletes a file unread.
            Reach::Untracked => match note.reason {
                Reason::Unreadable | Reason::Placeholder => {
                    self.project.path_of(&note.path).is_file()
                }
                reason if reason.leaves_out_bulk() => self.is_large_untracked(&note.path)?,
                reason => note.omitted && reason == Reason::LargeUntracked,
            },
            Reach::Tracked => note.omitted && self.is_tracked(note)?,
            Reach::Moved | Reach::Content | Reach::GitState => false,
        })
    }

    fn is_large_untracked(&self, path: &BString) -> Result<bool> {
        let own_notes = self.view.parts.read_notes(self.view.objects)?;
        Ok(own_notes
            .iter()
            .any(|note| note.path == *path && note.reason == Reason::LargeUntracked))
    }

    /// Whether git tracks an omitted path, or something under it. No size limit omits a tracked file.
    fn is_tracked(&self, omission: &Note) -> Result<bool> {
        if !matches!(
            omission.reason,
            Reason::Unreadable | Reason::Placeholder | Reason::TooDeep
        ) {
            return Ok(false);
        }
        let around = self
            .repositories
            .iter()
            .filter(|root| is_within(&omission.path, root));
        let Some(root) = around.max_by_key(|root| root.len()) else {
            return Ok(false);
        };
        let Some(repository) = Repository::open(&self.project.path_of(root))? else {
            return Ok(false);
        };
        let inside = omission.path[root.len()..].trim_start_with(|start| start == '/');
        // An index that cannot be read may track anything.
        Ok(repository.tracks(inside).unwrap_or(true)
            || repository.tracks_under(inside).unwrap_or(true))
    }

    /// Has a path that the snapshot leaves out saved in another way.
    fn make_up_for(&mut self, note: &Note, path: &Path, reach: Reach) {
        match note.reason {
            Reason::Rebuildable | Reason::Excluded | Reason::Special | Reason::Ours => {}
            Reason::GitFolder if let Some(inner) = self.inner_repository_of(note) => {
                self.cover.assign_whole(inner);
            }
            Reason::GitFolder if !note.omitted => {}
            Reason::Behind if reach != Reach::Part => {
                let reason = "its copy did not finish in time. `claude-backup save` waits for it";
                self.cover.cannot_save(path, reason);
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

fn needs_no_copy(omission: &Note) -> bool {
    matches!(
        omission.reason,
        Reason::Rebuildable | Reason::Excluded | Reason::Special
    )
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
