//! One project's branches, clear and sealed alike, fetched and turned into a list of snapshots.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::catalog::{RemoteAccess, SealedCatalog, SealedRun};
use super::download::Download;
use super::points::{PointList, RestorePoint};
use super::unseal::unseal;
use crate::config::keys::Identities;
use crate::git::Progress;
use crate::git::transfer::{Branches, FetchExtent};
use crate::publish::message;
use crate::publish::names::{self, Cargo, FILES_PREFIX, SealedName};
use crate::store::{Id, Objects};
use crate::text;

pub struct RemoteReader<'a> {
    pub(in crate::publish) download: Download<'a>,
    access: &'a RemoteAccess<'a>,
    pub(in crate::publish) catalog: &'a SealedCatalog,
    /// The inner tips of the sealed branches that have been fetched.
    unsealed: Branches,
}

impl<'a> RemoteReader<'a> {
    /// The scratch repository lies in `folder` until this is dropped.
    pub fn connect(
        access: &'a RemoteAccess,
        folder: &Path,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let download = Download::connect(access.remote, folder, progress)?;
        Ok(Self {
            catalog: access.catalog(&download.listed, folder)?,
            download,
            access,
            unsealed: Branches::new(),
        })
    }

    pub fn dir(&self) -> &Path {
        self.download.dir()
    }

    /// Where [`Self::open`] puts the repositories' objects.
    pub fn histories(&self) -> PathBuf {
        self.dir().join("history")
    }

    pub fn objects(&self) -> Result<Objects> {
        self.download.objects()
    }

    pub(super) fn identities(&self) -> &'a Identities {
        self.access.identities
    }

    /// The names of the projects that have a files branch in the clear.
    pub(in crate::publish) fn clear_projects(&self) -> impl Iterator<Item = &str> {
        let branches = self.download.listed.keys();
        branches.filter_map(|branch| branch.strip_prefix(FILES_PREFIX))
    }

    /// Those too whose sealed branches the keys open.
    pub fn projects(&self) -> BTreeSet<&str> {
        let sealed = self.catalog.projects.keys().map(String::as_str);
        self.clear_projects().chain(sealed).collect()
    }

    /// What a store's project is called here. `recorded` is the name that it was pushed under, which a
    /// namesake may share if both are sealed.
    pub fn name_of(&self, store_id: &str, recorded: &str) -> String {
        let is_its = |runs: &[SealedRun]| runs.iter().any(|run| run.label.store == store_id);
        let mut projects = self.catalog.projects.iter();
        let own = projects.find(|(_, runs)| is_its(runs));
        own.map_or(recorded, |(name, _)| name).into()
    }

    fn sealed_branches(&self, project: &str, cargo: Cargo) -> impl Iterator<Item = String> {
        let runs = self.catalog.projects.get(project).into_iter().flatten();
        runs.filter(move |run| run.cargo == cargo)
            .map(|run| run.branch.clone())
    }

    fn files_branches(&self, project: &str) -> Vec<String> {
        let mut branches = vec![names::files_branch(project)];
        branches.retain(|branch| self.download.listed.contains_key(branch));
        branches.extend(self.sealed_branches(project, Cargo::Files));
        branches
    }

    /// A store's later branches come after its earlier ones.
    pub fn state_branches(&self, project: &str) -> Vec<String> {
        let folder = names::state_folder(project);
        let listed = self.download.listed.keys().rev();
        let clear = listed.filter(|branch| branch.starts_with(&folder)).cloned();
        clear
            .chain(self.sealed_branches(project, Cargo::State))
            .collect()
    }

    pub fn branches_of(&self, project: &str) -> Vec<String> {
        [self.files_branches(project), self.state_branches(project)].concat()
    }

    /// The sealed state branches that have been opened, of the same store as `branch`.
    pub(super) fn sibling_runs(&self, branch: &str) -> Vec<String> {
        let place = |name| SealedName::parse(name).map(|name| (name.folder, name.cargo));
        let opened = self.unsealed.keys();
        opened
            .filter(|other| place(other) == place(branch))
            .cloned()
            .collect()
    }

    pub fn fetch(&mut self, branches: &[String]) -> Result<()> {
        self.download.fetch(branches, FetchExtent::Whole)?;
        for branch in branches {
            if SealedName::parse(branch).is_some() && !self.unsealed.contains_key(branch) {
                let label = unseal(&self.download, branch, self.identities())?;
                self.unsealed.insert(branch.clone(), label.tip);
            }
        }
        Ok(())
    }

    /// The branch must have been fetched. Of a sealed one, this is the inner tip.
    pub(in crate::publish) fn tip(&self, branch: &str) -> Id {
        match self.unsealed.get(branch) {
            Some(inner) => *inner,
            None => self.download.tip(branch),
        }
    }

    /// Fetches the project, and lists its snapshots, newest first.
    pub fn points(&mut self, project: &str) -> Result<Vec<RestorePoint>> {
        let files_branches = self.files_branches(project);
        let Some(first) = files_branches.first() else {
            return Err(self.no_such_project(project));
        };
        self.fetch(&self.branches_of(project))?;
        let points = self.fetched_points(project)?;
        if points.is_empty() {
            bail!(
                "the first push of '{}' was never finished. Its commits on {first} hold some of the files",
                text::printable(project)
            );
        }
        Ok(points)
    }

    /// The project's branches must have been fetched.
    pub(in crate::publish) fn fetched_points(&self, project: &str) -> Result<Vec<RestorePoint>> {
        let objects = self.objects()?;
        let mut list = PointList::default();
        for branch in self.files_branches(project) {
            list.add_files_branch(&objects, &branch, self.tip(&branch))?;
        }
        for branch in self.state_branches(project) {
            list.add_state_branch(&objects, &branch, self.tip(&branch))?;
        }
        Ok(list.newest_first())
    }

    /// Whether the project's fetched branches have the state commit, or what a prune has put in its place.
    pub fn has_state(&self, project: &str, commit: Id) -> Result<bool> {
        let objects = self.objects()?;
        for branch in self.state_branches(project) {
            if message::replaces(&objects.commit(self.tip(&branch))?, commit) {
                return Ok(true);
            }
        }
        Ok(objects.has(commit))
    }

    fn no_such_project(&self, project: &str) -> anyhow::Error {
        let project = text::printable(project);
        let known = text::first_names(&Vec::from_iter(self.projects()), 20);
        let remote = self.access.remote;
        match self.access.advice_on_unopened() {
            Some(advice) if known.is_empty() => anyhow!(advice),
            Some(advice) => anyhow!("'{project}' is not among {known}. {advice}"),
            None if known.is_empty() => {
                anyhow!("{remote} has no project named '{project}'. Its projects: none")
            }
            None => anyhow!("{remote} has no project named '{project}'. Its projects: {known}"),
        }
    }
}
