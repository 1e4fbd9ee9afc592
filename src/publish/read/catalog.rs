//! Which project each sealed branch belongs to, as far as the user's keys can tell.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::download::Download;
use super::unseal::read_label;
use crate::config::keys::Identities;
use crate::git::Remote;
use crate::git::transfer::{Branches, FetchExtent};
use crate::publish::encryption::is_undecryptable;
use crate::publish::message::PROJECT_ID;
use crate::publish::names::{self, Cargo, SealedName};
use crate::publish::sealed::SealLabel;
use crate::text;

/// A remote, and the keys with which to read it. Its labels are read once, for any number of projects.
pub struct RemoteAccess<'a> {
    pub remote: &'a Remote,
    pub identities: &'a Identities,
    catalog: OnceCell<SealedCatalog>,
}

#[derive(Default)]
pub struct SealedCatalog {
    /// By the project's name, and in the order of the branches' names.
    pub projects: BTreeMap<String, Vec<SealedRun>>,
    /// How many sealed branches none of the keys opens, apart from those that an opened one follows.
    pub unopened: usize,
}

pub struct SealedRun {
    pub branch: String,
    pub cargo: Cargo,
    pub label: SealLabel,
    /// Of its last push.
    pub time: i64,
}

impl<'a> RemoteAccess<'a> {
    pub fn new(remote: &'a Remote, identities: &'a Identities) -> Self {
        Self {
            remote,
            identities,
            catalog: OnceCell::new(),
        }
    }

    /// `listed` are the remote's branches. Any download goes into `folder`.
    pub(in crate::publish) fn catalog(
        &self,
        listed: &Branches,
        folder: &Path,
    ) -> Result<&SealedCatalog> {
        if let Some(known) = self.catalog.get() {
            return Ok(known);
        }
        let mut catalog = SealedCatalog {
            unopened: sealed_among(listed).len(),
            ..SealedCatalog::default()
        };
        if catalog.unopened > 0 && !self.identities.is_empty() {
            catalog = self.read_catalog(folder)?;
        }
        Ok(self.catalog.get_or_init(|| catalog))
    }

    /// For a user who has not found what they were looking for. `None` if all could be opened.
    pub fn advice_on_unopened(&self) -> Option<String> {
        let unopened = self.catalog.get()?.unopened;
        let remedy = if self.identities.is_empty() {
            "Pass --identity FILE, with the key that `keygen` or `init` printed"
        } else {
            "This identity cannot decrypt them. Pass the one that `keygen` or `init` printed"
        };
        (unopened > 0).then(|| {
            format!(
                "{} has backups that are encrypted whole. {remedy}",
                self.remote
            )
        })
    }

    /// It has a download of its own, because a repository that has fetched only tips cannot simply
    /// fetch the rest.
    fn read_catalog(&self, folder: &Path) -> Result<SealedCatalog> {
        let mut download = Download::connect(self.remote, folder, &|_| {})?;
        let branches = sealed_among(&download.listed);
        download.fetch(&branches, FetchExtent::TipLabels)?;
        let objects = download.objects()?;
        let mut catalog = SealedCatalog::default();
        let mut runs = Vec::new();
        let mut closed = Vec::new();
        for branch in branches {
            let commit = objects.commit(download.tip(&branch))?;
            match (
                read_label(&objects, &commit, self.identities),
                SealedName::parse(&branch),
            ) {
                (Ok(Some(label)), Some(name)) => runs.push(SealedRun {
                    cargo: name.cargo,
                    branch,
                    label,
                    time: commit.time,
                }),
                (Err(error), _) if !is_undecryptable(&error) => return Err(error),
                _ => closed.push(branch),
            }
        }
        // A run that was for an earlier key is no reason to doubt this one.
        closed.retain(|branch| !runs.iter().any(|run| follows(&run.branch, branch)));
        catalog.unopened = closed.len();
        let owners = owners_of_names(&mut download, &runs)?;
        for run in runs {
            let SealLabel {
                project,
                project_id,
                ..
            } = &run.label;
            let mut name = project.clone();
            if owners[project] != *project_id {
                name += &format!("-{}", &text::digest(project_id)[..6]);
            }
            catalog.projects.entry(name).or_default().push(run);
        }
        Ok(catalog)
    }
}

/// Whether `branch` is a later run of the store that wrote `earlier`.
fn follows(branch: &str, earlier: &str) -> bool {
    let folder = |name| SealedName::parse(name).map(|name| name.folder);
    folder(branch) == folder(earlier) && branch > earlier
}

fn sealed_among(listed: &Branches) -> Vec<String> {
    let sealed = listed
        .keys()
        .filter(|name| SealedName::parse(name).is_some());
    sealed.cloned().collect()
}

/// The id of the project that has each name without a suffix: the one that has it in the clear, or else
/// the first.
fn owners_of_names(
    download: &mut Download,
    runs: &[SealedRun],
) -> Result<BTreeMap<String, String>> {
    let mut owners = BTreeMap::new();
    for SealedRun { label, .. } in runs.iter().rev() {
        owners.insert(label.project.clone(), label.project_id.clone());
    }
    let mut clear = Vec::from_iter(owners.keys().map(|name| names::files_branch(name)));
    clear.retain(|branch| download.listed.contains_key(branch));
    download.fetch(&clear, FetchExtent::TipMessages)?;
    let objects = download.objects()?;
    for (name, owner) in &mut owners {
        let branch = names::files_branch(name);
        if clear.contains(&branch)
            && let Some(id) = objects.commit(download.tip(&branch))?.trailer(PROJECT_ID)
        {
            *owner = id.into();
        }
    }
    Ok(owners)
}
