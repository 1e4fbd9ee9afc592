//! Works out what has to be saved for a command's targets, and what cannot be.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::capture::{self, OutsideFiles};
use crate::config::{HistoryExtent, Settings, locations};
use crate::project::Project;
use crate::shell::{Reach, Risk, Target};
use crate::store::repo_state::RepoState;
use crate::store::{Note, Reason, Store, is_within};
use crate::timeline::View;
use crate::{platform, text};

fn holds_home(path: &Path) -> bool {
    path.parent().is_none()
        || locations::home().is_some_and(|home| platform::resolve(&home).starts_with(path))
}

/// Why the command may never run, if it takes the home folder or the backups themselves.
pub fn forbidden(risk: &Risk, settings: &Settings) -> Option<String> {
    if risk.targets.is_empty() && risk.emptied.is_empty() {
        return None;
    }
    let whole = risk
        .targets
        .iter()
        .filter(|target| matches!(target.reach, Reach::Whole | Reach::Moved))
        .map(|target| &target.path);
    if let Some(path) = whole.chain(&risk.emptied).find(|path| holds_home(path)) {
        return Some(format!(
            "it would delete everything in {}, which no backup of ours can make up for.",
            text::show_path(path)
        ));
    }
    let takes_all = |reach| {
        matches!(
            reach,
            Reach::Whole | Reach::Moved | Reach::UntrackedAndIgnored
        )
    };
    let own = capture::own_folders(settings);
    let is_hit = |folder: &&PathBuf| {
        let hits = |target: &Target| {
            (target.path.starts_with(folder) && target.path.exists())
                || (takes_all(target.reach) && folder.starts_with(&target.path))
        };
        folder.exists() && risk.targets.iter().any(hits)
    };
    own.iter().find(is_hit).map(|folder| {
        format!(
            "it would delete or change {}, where the backups themselves are kept.",
            text::show_path(folder)
        )
    })
}

/// A tool's scratch files. A home folder that lies in the temporary folder does not count, nor do its neighbours.
fn is_temporary(path: &Path) -> bool {
    let home = locations::home().map(|home| platform::resolve(&home));
    let own = platform::resolve(&std::env::temp_dir());
    let is_in_home = home
        .as_ref()
        .is_some_and(|home| path.starts_with(home) && !own.starts_with(home));
    let usual = ["/tmp", "/var/tmp"]
        .into_iter()
        .filter(|_| !platform::IS_WINDOWS)
        .map(|folder| platform::resolve(folder.as_ref()));
    (path.starts_with(&own) && !is_in_home && !holds_home(path))
        || usual
            .filter(|folder| !holds_home(folder))
            .any(|folder| path.starts_with(folder))
}

/// What a command does to one project.
#[derive(Default)]
pub struct Stake {
    /// It destroys something that the project's snapshot holds.
    pub is_hit: bool,
    /// That includes what travels on the state branch.
    pub needs_state: bool,
}

pub struct Cover<'a> {
    settings: &'a Settings,
    deadline: Instant,
    /// The names that a `find` looks for, if the command has one.
    sought: Option<globset::GlobSet>,
    /// Projects that are yet to be looked at, each with its targets.
    pub pending: Vec<(Project, Vec<Target>)>,
    pub outside: Vec<PathBuf>,
    pub survey: OutsideFiles,
    pub uncovered: Vec<String>,
}

impl<'a> Cover<'a> {
    /// Sorts the targets by project. `own` comes first, whether or not it has any.
    pub fn new(
        risk: &Risk,
        own: Option<&Project>,
        settings: &'a Settings,
        deadline: Instant,
    ) -> Self {
        let pending = Vec::from_iter(own.map(|own| (own.clone(), Vec::new())));
        let glob = |name: &String| {
            globset::GlobBuilder::new(name)
                .case_insensitive(true)
                .build()
                .or_else(|_| globset::Glob::new("*"))
                .ok()
        };
        let sought = globset::GlobSet::new(risk.sought.iter().filter_map(glob))
            .ok()
            .filter(|sought| !sought.is_empty());
        let mut cover = Self {
            settings,
            deadline,
            sought,
            pending,
            outside: Vec::new(),
            survey: OutsideFiles::default(),
            uncovered: Vec::new(),
        };
        let wide = risk.if_unset.iter().filter(|path| holds_home(path));
        cover.uncovered.extend(wide.take(1).map(|path| {
            format!(
                "if a variable in it is empty, it deletes everything in {}, which cannot be saved",
                text::show_path(path)
            )
        }));
        let stores = std::cell::LazyCell::new(|| Store::all().unwrap_or_default().readable);
        // What is moved lives on, unless the same command deletes something, which may be its new place.
        let also_deletes = risk.unresolved
            || risk
                .targets
                .iter()
                .any(|target| matches!(target.reach, Reach::Whole | Reach::Part));
        for target in risk
            .targets
            .iter()
            .filter(|target| !settings.skips(&target.path))
        {
            let target = &Target {
                reach: if target.reach == Reach::Moved && also_deletes {
                    Reach::Whole
                } else {
                    target.reach
                },
                ..target.clone()
            };
            let Ok(stat) = platform::lstat(&target.path)
                .map_err(|error| cover.unless_absent(&target.path, &error))
            else {
                continue;
            };
            let is_scratch = is_temporary(&target.path);
            let around = own
                .filter(|own| target.path.starts_with(&own.root))
                .cloned()
                .or_else(|| Project::known_around(&target.path));
            match around
                .filter(|project| !is_scratch || project.has_store() || Some(project) == own)
            {
                Some(project) => cover.assign(project, target.clone()),
                None if is_scratch || !(stat.is_dir() || stat.is_file() || stat.is_symlink()) => {}
                None if !matches!(target.reach, Reach::Whole | Reach::Content | Reach::Part) => {}
                None if capture::is_in_rebuildable(&target.path) => {}
                None if holds_home(&target.path) => {
                    cover.cannot_save(&target.path, "it holds the whole home folder")
                }
                None => cover.save_hit(&target.path, target.reach),
            }
            if stat.is_dir() && target.reach == Reach::Whole {
                let known = stores.iter().map(|store| &store.project).chain(own);
                let inside = known.filter(|project| {
                    project.root.starts_with(&target.path) && project.root.is_dir()
                });
                inside.for_each(|project| cover.assign_whole(project.clone()));
            }
        }
        cover
    }

    fn unless_absent(&mut self, path: &Path, error: &std::io::Error) {
        if error.kind() == std::io::ErrorKind::PermissionDenied {
            self.cannot_save(path, "it cannot be read");
        }
    }

    fn assign(&mut self, project: Project, target: Target) {
        match self.pending.iter_mut().find(|(known, _)| *known == project) {
            _ if self.settings.skips(&project.root) => {}
            Some((_, targets)) => targets.push(target),
            None => self.pending.push((project, vec![target])),
        }
    }

    fn assign_whole(&mut self, project: Project) {
        let path = project.root.clone();
        self.assign(
            project,
            Target {
                path,
                reach: Reach::Whole,
            },
        );
    }

    pub fn cannot_save(&mut self, path: &Path, reason: &str) {
        let message = format!("{} cannot be saved: {reason}", text::show_path(path));
        if self.uncovered.len() < 5 && !self.uncovered.contains(&message) {
            self.uncovered.push(message);
        }
    }

    /// Of a target that a `find` hits in part, only what has one of the names is saved.
    fn save_hit(&mut self, path: &Path, reach: Reach) {
        let Some(sought) = self.sought.clone().filter(|_| reach == Reach::Part) else {
            return self.save_outside(path);
        };
        let mut pending = vec![path.to_path_buf()];
        while let Some(next) = pending.pop() {
            if Instant::now() > self.deadline || self.outside.len() > 50_000 {
                return self.cannot_save(path, "it holds too many files to look through");
            } else if sought.is_match(next.file_name().unwrap_or_default()) {
                self.save_outside(&next);
            } else if platform::lstat(&next).is_ok_and(|stat| stat.is_dir())
                && !capture::is_in_rebuildable(&next)
            {
                pending.extend(platform::lax_children(&next));
            }
        }
    }

    fn save_outside(&mut self, path: &Path) {
        match self.survey.add(path, self.settings, self.deadline) {
            Ok(()) => self.outside.push(path.into()),
            Err(reason) => self.cannot_save(path, &reason),
        }
        std::mem::take(&mut self.survey.projects)
            .into_iter()
            .for_each(|project| self.assign_whole(project));
    }

    /// Holds a project's targets against its fresh snapshot, and sees to whatever that leaves out.
    pub fn examine(&mut self, project: &Project, view: &View, targets: &[Target]) -> Result<Stake> {
        let repositories: Vec<BString> = view
            .objects
            .tree(view.parts.git)?
            .into_iter()
            .map(|entry| entry.name)
            .collect();
        let has_state = |path: &[u8]| repositories.contains(&RepoState::entry_name(path).into());
        let mut stake = Stake::default();
        for target in targets {
            let path = project.relative(&target.path).unwrap_or_default();
            let inner = Project::known_around(&target.path).filter(|inner| {
                inner.root != project.root && inner.root.starts_with(&project.root)
            });
            let omission = view
                .omission(&path)
                .filter(|_| view.item(&path).is_ok_and(|item| item.is_none()));
            let needs_nothing = omission.is_some_and(|note| {
                matches!(
                    note.reason,
                    Reason::Rebuildable | Reason::Excluded | Reason::Special
                )
            });
            let is_in_git = path.split_str("/").any(|name| name == b".git");
            if needs_nothing
                || (omission.is_some() && capture::is_in_rebuildable(&platform::bytes_path(&path)))
            {
                continue;
            }
            if let Some(inner) =
                inner.filter(|inner| !has_state(&project.relative(&inner.root).unwrap_or_default()))
            {
                self.assign(inner, target.clone());
                continue;
            }
            if let Some(note) = omission {
                if matches!(target.reach, Reach::Whole | Reach::Content | Reach::Part) {
                    self.make_up_for(project, note, &target.path, target.reach);
                }
                continue;
            }
            let is_folder = target.path.is_dir();
            let takes_git = target.reach == Reach::Whole
                && (is_in_git || (is_folder && target.path.join(".git").exists()));
            let takes_history = takes_git
                && (!is_in_git || path.ends_with(b".git") || path.ends_with(b".git/objects"));
            // A linked worktree's index lies in this git folder, wherever its files are.
            let git_dir = if is_folder && !is_in_git {
                target.path.join(".git")
            } else {
                target.path.clone()
            };
            for worktree in platform::lax_children(&git_dir.join("worktrees"))
                .into_iter()
                .filter(|_| takes_history)
            {
                let link = std::fs::read(worktree.join("gitdir")).unwrap_or_default();
                let root = platform::resolve(
                    &worktree
                        .join(platform::bytes_path(link.trim_end()))
                        .with_file_name(""),
                );
                if crate::project::can_be_project(&root) && root.join(".git").is_file() {
                    self.assign(
                        Project::at(root.clone()),
                        Target {
                            path: root,
                            reach: Reach::GitState,
                        },
                    );
                }
            }
            if takes_history && self.settings.history == HistoryExtent::Off {
                self.cannot_save(
                    &target.path,
                    "it holds git history, and the history setting is off",
                );
            }
            let below = view
                .notes
                .range(path.clone()..)
                .map(|(_, note)| note)
                .take_while(|note| note.path.starts_with(&path))
                .filter(|note| is_within(&note.path, &path));
            let takes_private =
                !self.settings.encrypt_to.is_empty() && below.clone().any(|note| !note.omitted);
            let holds_repository = || {
                RepoState::read_all(view.objects, view.parts.git)
                    .is_ok_and(|all| all.iter().any(|state| is_within(&state.path(), &path)))
            };
            stake.is_hit = true;
            stake.needs_state |= takes_git
                || takes_private
                || target.reach == Reach::GitState
                || (is_folder && target.reach == Reach::Whole && holds_repository());
            let is_taken = |note: &&Note| match target.reach {
                Reach::Whole | Reach::UntrackedAndIgnored => note.omitted,
                // Unpacking an archive at the root is no reason to copy every large file in the project.
                Reach::Part => {
                    note.omitted
                        && note.reason != Reason::GitFolder
                        && (self.sought.is_some() || !path.is_empty())
                }
                // Git cannot empty a folder that it cannot list, but it deletes a file unread.
                Reach::Untracked => match note.reason {
                    Reason::Unreadable => project.path_of(&note.path).is_file(),
                    reason => reason == Reason::LargeUntracked,
                },
                _ => false,
            };
            for note in below.filter(is_taken).collect::<Vec<_>>() {
                self.make_up_for(project, note, &project.path_of(&note.path), target.reach);
            }
        }
        Ok(stake)
    }

    fn make_up_for(&mut self, project: &Project, note: &Note, path: &Path, reach: Reach) {
        let around = Project::at(
            project
                .path_of(&note.path)
                .with_file_name("")
                .components()
                .collect(),
        );
        match note.reason {
            Reason::Rebuildable | Reason::Excluded | Reason::Special | Reason::Ours => {}
            Reason::GitFolder if around != *project && around.is_repository() => {
                self.assign_whole(around)
            }
            _ => self.save_hit(path, reach),
        }
    }
}
