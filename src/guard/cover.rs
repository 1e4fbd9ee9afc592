//! The running account of a command's targets: which project saves each, which are saved as outside
//! files, and which cannot be saved.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use globset::GlobSet;

use super::decide::Facts;
use super::places::holds_home;
use super::targets::sought_names;
use crate::capture::{self, OutsideFiles};
use crate::config::Settings;
use crate::platform::Folder;
use crate::project::Project;
use crate::shell::{Reach, Risk, Target};
use crate::{platform, text};

/// More reasons than this would not be read.
const MOST_REASONS: usize = 5;
const MOST_FOUND_PATHS: usize = 50_000;

pub struct Cover<'a> {
    pub settings: &'a Settings,
    deadline: Instant,
    /// The names that a `find` looks for, if the command has one.
    sought: Option<GlobSet>,
    /// Projects that are yet to be looked at, each with its targets.
    pending: VecDeque<(Project, Vec<Target>)>,
    /// The targets that no project's snapshot holds, and all that is at them.
    pub outside_paths: Vec<PathBuf>,
    pub outside_files: OutsideFiles,
    uncovered: Vec<String>,
    maybe_forbidden: Option<String>,
}

impl<'a> Cover<'a> {
    /// `own` is looked at first, whether or not it has any targets.
    pub fn new(
        risk: &Risk,
        own: Option<&Project>,
        settings: &'a Settings,
        deadline: Instant,
    ) -> Self {
        Self {
            settings,
            deadline,
            sought: sought_names(risk),
            pending: own.iter().map(|own| ((*own).clone(), Vec::new())).collect(),
            outside_paths: Vec::new(),
            outside_files: OutsideFiles::default(),
            uncovered: Vec::new(),
            maybe_forbidden: None,
        }
    }

    pub fn has_targets(&self) -> bool {
        let is_any_in_project = self.pending.iter().any(|(_, targets)| !targets.is_empty());
        is_any_in_project || !self.outside_files.is_empty()
    }

    pub fn hand_findings_to(&mut self, facts: &mut Facts) {
        facts.uncovered.append(&mut self.uncovered);
        facts.maybe_forbidden = facts.maybe_forbidden.take().or(self.maybe_forbidden.take());
    }

    pub fn may_be_forbidden(&mut self, reason: String) {
        self.maybe_forbidden.get_or_insert(reason);
    }

    pub fn looks_for_names(&self) -> bool {
        self.sought.is_some()
    }

    pub fn next_project(&mut self) -> Option<(Project, Vec<Target>)> {
        self.pending.pop_front()
    }

    pub fn assign(&mut self, project: Project, target: Target) {
        if self.settings.skips(&project.root) {
            return;
        }
        match self.pending.iter_mut().find(|(known, _)| *known == project) {
            Some((_, targets)) => targets.push(target),
            None => self.pending.push_back((project, vec![target])),
        }
    }

    pub fn assign_whole(&mut self, project: Project) {
        let target = Target {
            path: project.root.clone(),
            reach: Reach::Whole,
        };
        self.assign(project, target);
    }

    pub fn cannot_save(&mut self, path: &Path, reason: &str) {
        let message = format!("{} cannot be saved: {reason}", text::show_path(path));
        if self.uncovered.len() < MOST_REASONS && !self.uncovered.contains(&message) {
            self.uncovered.push(message);
        }
    }

    /// Has the path saved as an outside file. Where a `find` hits a folder in part, only what has one of
    /// the names is saved.
    pub fn add_outside(&mut self, path: &Path, reach: Reach) {
        if holds_home(path) {
            let path = text::show_path(path);
            self.may_be_forbidden(format!(
                "{path} cannot be saved: it holds the whole home folder"
            ));
            return;
        }
        match self.sought.clone() {
            Some(sought) if reach == Reach::Part => {
                if let Err(error) = self.add_matches(path, &sought) {
                    self.cannot_save(path, &format!("{error:#}"));
                }
            }
            _ => self.add_whole(path),
        }
    }

    /// Has the path saved as an outside file if it can be. The command does not destroy it.
    pub fn add_unthreatened(&mut self, path: PathBuf) {
        if self
            .outside_files
            .add(&path, self.settings, self.deadline)
            .is_ok()
        {
            self.outside_paths.push(path);
        }
    }

    fn add_matches(&mut self, folder: &Path, sought: &GlobSet) -> Result<()> {
        let ours = capture::own_folders(self.settings);
        let mut pending = vec![folder.to_path_buf()];
        while let Some(path) = pending.pop() {
            ensure!(
                Instant::now() <= self.deadline && self.outside_paths.len() <= MOST_FOUND_PATHS,
                "it holds too many files to look through"
            );
            if path.file_name().is_some_and(|name| sought.is_match(name)) {
                let is_hit = |own: &&PathBuf| own.starts_with(&path) || path.starts_with(own);
                match ours.iter().filter(|own| own.exists()).find(is_hit) {
                    Some(own) => self.may_be_forbidden(format!(
                        "it may delete files in {}, where the backups themselves are kept",
                        text::show_path(own)
                    )),
                    None => self.add_whole(&path),
                }
                continue;
            }
            let is_folder = platform::stat_if_present(&path)?.is_some_and(|stat| stat.is_dir());
            if is_folder && !capture::is_disposable(&path, &Folder::open(&path)?) {
                pending.extend(platform::children(&path)?);
            }
        }
        Ok(())
    }

    fn add_whole(&mut self, path: &Path) {
        match self.outside_files.add(path, self.settings, self.deadline) {
            Ok(()) => self.outside_paths.push(path.into()),
            Err(reason) => self.cannot_save(path, &reason),
        }
        for project in std::mem::take(&mut self.outside_files.projects) {
            self.assign_whole(project);
        }
    }
}
