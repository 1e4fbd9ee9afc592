//! Works out a prune, and pushes it once the user has agreed.

use anyhow::{Result, bail};
use bstr::BString;
use serde::Serialize;

use super::age::AgeVerdicts;
use super::rewrite::{BranchRewriter, CommitCounts};
use super::search::{self, AffectedPacks};
use crate::config::Settings;
use crate::git::transfer::{FetchExtent, PushReply};
use crate::git::{Progress, Remote};
use crate::publish::names;
use crate::publish::outgoing::{self, BranchUpdate};
use crate::publish::push::{PushOptions, publish};
use crate::publish::read::RemoteReader;
use crate::publish::status::PushStatus;
use crate::store::{Store, Writer};
use crate::text;

/// A rewrite that is ready, and not yet pushed.
#[derive(Serialize)]
pub struct PrunePlan<'a> {
    #[serde(skip)]
    reader: RemoteReader<'a>,
    #[serde(skip)]
    updates: Vec<BranchUpdate>,
    #[serde(skip)]
    paths: Vec<BString>,
    pub branches: Vec<String>,
    #[serde(flatten)]
    pub commits: CommitCounts,
    pub packs_dropped: usize,
    /// Other machines' encrypted packs, which cannot be searched for a path.
    pub packs_unread: usize,
}

pub fn plan_prune<'a>(
    store: &Store,
    remote: &'a Remote,
    cutoff: Option<i64>,
    paths: &[BString],
    progress: Progress<'a>,
) -> Result<PrunePlan<'a>> {
    let status = PushStatus::read(store, remote)?;
    let Some(name) = status.name() else {
        bail!("this project has not been pushed to {remote}, so there is nothing to prune");
    };
    let mut reader = RemoteReader::connect(remote, &store.dir, progress)?;
    // Linked worktrees hold the same paths, and share history packs.
    let is_affected = |project: &&str| {
        *project == name || (!paths.is_empty() && main_worktree(project) == main_worktree(name))
    };
    let projects = Vec::from_iter(reader.projects().filter(is_affected).map(String::from));
    let branches = projects
        .iter()
        .flat_map(|project| reader.branches_of(project));
    reader.fetch(&Vec::from_iter(branches), FetchExtent::Whole)?;

    let objects = reader.objects()?;
    let mut packs = AffectedPacks::default();
    if !paths.is_empty() {
        let branches = Vec::from_iter(
            projects
                .iter()
                .flat_map(|project| reader.state_branches(project)),
        );
        packs = search::affected_packs(&reader, &branches, &store.record.id, paths)?;
    }
    let writer = Writer::new(reader.dir());
    let mut rewriter = BranchRewriter::new(&objects, &writer, cutoff, paths);
    let mut updates = Vec::new();
    for project in &projects {
        let ages = AgeVerdicts::new(&reader.fetched_points(project)?, cutoff);
        let branch = names::files_branch(project);
        updates.extend(rewriter.files_branch(&branch, reader.tip(&branch), &ages)?);
        for branch in reader.state_branches(project) {
            let tip = reader.tip(&branch);
            updates.extend(rewriter.state_branch(&branch, tip, &ages, &packs.dropped)?);
        }
    }
    writer.finish()?;
    Ok(PrunePlan {
        reader,
        paths: paths.to_vec(),
        branches: updates.iter().map(|update| update.branch.clone()).collect(),
        updates,
        commits: rewriter.counts,
        packs_dropped: packs.dropped.len(),
        packs_unread: packs.unread,
    })
}

/// A linked worktree's name is `<main>@<its own>`.
fn main_worktree(project: &str) -> &str {
    project.split_once('@').map_or(project, |(main, _)| main)
}

impl PrunePlan<'_> {
    pub fn apply(&self, store: &Store, settings: &Settings, remote: &Remote) -> Result<()> {
        store.refuse(self.paths.iter().cloned())?;
        if self.updates.is_empty() {
            return Ok(());
        }
        match outgoing::replace(&self.reader.connection(), &self.updates)? {
            PushReply::Accepted { .. } => {}
            PushReply::Moved => bail!(
                "something was pushed while the plan was being made, so nothing was pruned. \
                 Run prune again"
            ),
            PushReply::Refused(failure) => bail!(
                "nothing was pruned: the host has to allow a forced push. {}",
                text::printable(failure.detail)
            ),
        }
        let options = PushOptions {
            check: true,
            ..PushOptions::default()
        };
        publish(store, settings, remote, &options)?;
        Ok(())
    }
}
