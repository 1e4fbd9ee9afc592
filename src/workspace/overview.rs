//! The protection of every project that has snapshots on this machine.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::capture;
use crate::config::Settings;
use crate::protection::{self, Gap, GapKind, HookLookup, ProjectEvidence, Protection, Share};
use crate::store::Store;
use crate::{platform, project, text};

#[derive(Serialize)]
pub struct Overview {
    /// Whether that is so of each project, and there is one.
    pub safe: bool,
    /// Those of the setup, which all projects share unless they have settings of their own.
    pub gaps: Vec<Gap>,
    /// The newest first.
    pub projects: Vec<ProjectRow>,
    /// Why each of the other stores is not listed.
    pub unreadable: Vec<String>,
}

#[derive(Serialize)]
pub struct ProjectRow {
    pub path: String,
    pub exists: bool,
    /// It holds the files that were saved from outside any project.
    pub outside: bool,
    pub snapshots: usize,
    /// Of the newest snapshot.
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    store: String,
    /// As in one project's status.
    safe: bool,
    /// The outside store has none. It never leaves the machine, and follows no working tree.
    #[serde(flatten)]
    pub protection: Option<Protection>,
}

impl Overview {
    /// Whether a question asked in this folder is about all projects, since it cannot be one itself.
    pub fn is_for(folder: &Path) -> bool {
        !project::can_be_project(&platform::resolve(folder))
    }

    /// Broken settings are a gap, and must not keep anybody from finding a deleted project.
    pub fn gather(hooks: HookLookup) -> Result<Self> {
        let (settings, gaps) = match Settings::load() {
            Ok(settings) => {
                let gaps = protection::setup_gaps(None, &settings, hooks);
                (settings, gaps)
            }
            Err(error) => {
                let message = format!("Nothing is being saved: {error:#}.");
                let gap = GapKind::BadSettings.gap(message, "Correct the settings file.");
                (Settings::default(), vec![gap])
            }
        };
        let stores = Store::all()?;
        let mut failures = stores.unreadable;
        let mut projects = Vec::new();
        for store in &stores.readable {
            let whose = || format!("the snapshots of {}", text::show_path(&store.project.root));
            let row = after_rename(store).and_then(|store| describe(&store, &settings, hooks));
            match row.with_context(whose) {
                Ok(row) => projects.extend(row),
                Err(error) => failures.push(error),
            }
        }
        projects.sort_by_key(|project| std::cmp::Reverse(project.time));
        let mut inside = projects.iter().filter(|row| !row.outside).peekable();
        Ok(Self {
            safe: failures.is_empty() && inside.peek().is_some() && inside.all(|row| row.safe),
            gaps,
            projects,
            unreadable: failures.iter().map(|error| format!("{error:#}")).collect(),
        })
    }

    pub fn protections(&self) -> impl Iterator<Item = &Protection> {
        self.projects
            .iter()
            .filter_map(|row| row.protection.as_ref())
    }

    /// The only ground for saying "safe" of all projects.
    pub fn is_whole(&self) -> bool {
        self.safe && self.gaps.is_empty() && self.protections().all(Protection::is_whole)
    }

    /// How many projects would come back whole after a deletion, and how many after a lost machine.
    pub fn survivors(&self) -> [usize; 2] {
        let all = || self.protections().map(Protection::survives);
        [
            all()
                .filter(|one| one.deleted_project == Share::All)
                .count(),
            all().filter(|one| one.lost_machine == Share::All).count(),
        ]
    }
}

/// A project that has only been renamed is not to be called deleted.
fn after_rename(store: &Store) -> Result<Store> {
    if !store.project.root.is_dir() && store.project.follow_rename()? {
        return store.reopened();
    }
    Ok(store.clone())
}

/// `None` for a store that has no snapshot.
fn describe(store: &Store, settings: &Settings, hooks: HookLookup) -> Result<Option<ProjectRow>> {
    let snapshots = store.all_snapshot_ids()?.len();
    if snapshots == 0 || has_only_home_settings(store)? {
        return Ok(None);
    }
    let latest = store.latest_readable(&store.objects()?)?;
    let latest =
        latest.context("all are damaged. Run `claude-backup -C PROJECT verify --repair`")?;
    let project = &store.project;
    let mut row = ProjectRow {
        path: text::json_path(&platform::path_bytes(&project.root)),
        exists: project.root.is_dir(),
        outside: project.is_outside(),
        snapshots,
        time: latest.time,
        store: text::json_path(&platform::path_bytes(&store.dir)),
        safe: false,
        protection: None,
    };
    if !project.is_outside() {
        let evidence = ProjectEvidence::of_store(store, settings, None)?;
        row.safe = evidence.are_files_pushed();
        row.protection = Some(Protection::of(&evidence, settings, hooks));
    }
    Ok(Some(row))
}

/// Every action saves those, so they are no sign that anything has happened outside a project.
fn has_only_home_settings(store: &Store) -> Result<bool> {
    if !store.project.is_outside() {
        return Ok(false);
    }
    let all = store.readable_after(&store.objects()?, 0)?;
    Ok(all.damaged.is_empty()
        && all
            .snapshots
            .iter()
            .all(|snapshot| snapshot.subject == capture::HOME_SUBJECT))
}
