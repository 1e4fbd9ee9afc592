//! Finds the project that a command is about, with its store and its remote.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};

use crate::config::Settings;
use crate::config::keys::Identities;
use crate::error::not_found;
use crate::git::Remote;
use crate::project::{self, Project};
use crate::publish::{self, PushStatus};
use crate::store::Store;
use crate::{background, platform, text};

/// A rebuilt container has lost its snapshots, and may know nothing of them.
pub const ONLY_HERE: &str = "If this machine is new or was rebuilt, the remote may have more: `claude-backup rescue URL` lists it";

pub struct Workspace {
    pub project: Project,
    /// Where the user is, which relative paths start from.
    pub cwd: PathBuf,
    pub settings: Settings,
    /// For what has to be read from the remote.
    pub identities: Arc<Identities>,
    /// Fetched at most once. The error says why they could not be.
    pub(super) inherited: OnceLock<Result<Option<Store>, String>>,
}

impl Workspace {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::with(folder, Project::find(folder)?, Settings::load()?)
    }

    /// For getting work back, which a broken settings file must not prevent. In the home folder it gives the
    /// files that were saved from outside any project.
    pub fn open_for_recovery(folder: &Path) -> Result<Self> {
        let settings = Settings::load().unwrap_or_else(|error| {
            let mut defaults = Settings::default();
            defaults.warnings.push(format!(
                "{error:#}. The default settings are used meanwhile"
            ));
            defaults
        });
        let is_outside = !project::can_be_project(&platform::resolve(folder))
            && Project::outside().store_exists()?;
        let project = if is_outside {
            Project::outside()
        } else {
            Project::find(folder)?
        };
        Self::with(folder, project, settings)
    }

    fn with(folder: &Path, project: Project, mut settings: Settings) -> Result<Self> {
        if let Some(store) = Store::open(&project)? {
            background::close_abandoned(&store, &settings);
        }
        let cwd = project::present_path(folder)?;
        if cwd != platform::resolve(folder) {
            let root = text::show_path(&project.root);
            settings
                .warnings
                .push(format!("that project has moved to {root}"));
        }
        Ok(Self::new(project, cwd, settings))
    }

    pub fn new(project: Project, cwd: PathBuf, settings: Settings) -> Self {
        Self {
            project,
            cwd,
            settings,
            identities: Arc::default(),
            inherited: OnceLock::new(),
        }
    }

    pub fn store(&self) -> Result<Store> {
        Store::open(&self.project)?.ok_or_else(|| {
            not_found(format!(
                "{} has no snapshots yet. `claude-backup save` takes one, and `claude-backup projects` \
                 lists the folders that have some. {ONLY_HERE}",
                text::show_path(&self.project.root)
            ))
        })
    }

    /// The store, made if need be, for a command that saves.
    pub fn store_for_saving(&self) -> Result<Store> {
        if self.settings.skips(&self.project.root) {
            bail!(
                "{} is under skip_paths, so it is not saved. Remove it there first",
                text::show_path(&self.project.root)
            );
        }
        self.project.require_present()?;
        Store::create(&self.project)
    }

    pub fn remote(&self) -> Result<Option<Remote>> {
        publish::remote_for(&self.project, &self.settings)
    }

    pub fn require_remote(&self) -> Result<Remote> {
        self.remote()?
            .context("no remote is set up. Run `claude-backup init --remote URL`")
    }

    /// `None` if no remote is set up.
    pub fn push_status(&self, store: &Store) -> Result<Option<PushStatus>> {
        match self.remote()? {
            Some(remote) => PushStatus::read(store, &remote).map(Some),
            None => Ok(None),
        }
    }

    /// For a command that can do without it. Nothing then counts as pushed, and a warning says why.
    pub(super) fn push_status_or_warn(
        &self,
        store: &Store,
        warnings: &mut Vec<String>,
    ) -> Option<PushStatus> {
        self.push_status(store).unwrap_or_else(|error| {
            warnings.push(format!("what has been pushed is not known: {error:#}"));
            None
        })
    }
}
