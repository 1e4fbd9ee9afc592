//! Works out the prune of a project's branches that are not sealed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::age::AgeVerdicts;
use super::request::{PruneCounts, PruneRequest};
use super::rewrite::{BranchRewriter, DroppedPacks};
use super::runs::{HistoryPacks, StateRuns};
use super::search;
use crate::publish::names;
use crate::publish::outgoing::BranchUpdate;
use crate::publish::read::RemoteReader;
use crate::publish::runs::Afresh;
use crate::publish::status::{Confirmed, PushStatus};
use crate::store::Writer;

#[derive(Default)]
pub struct ClearPrune {
    /// Their commits are in the reader's repository.
    pub updates: Vec<BranchUpdate>,
    /// What the store should first send whole again, and the branch that this shortens.
    pub wanted_start: Option<Afresh>,
    pub branch_to_restart: Option<String>,
}

/// `reader` has no keys, and so sees no sealed branch. `name` is the project's.
pub fn plan(
    request: &PruneRequest,
    reader: &mut RemoteReader,
    name: &str,
    counts: &mut PruneCounts,
) -> Result<ClearPrune> {
    let PruneRequest { cutoff, paths, .. } = *request;
    let mut projects = worktrees_of(reader, name);
    let own_history = own_history_packs(request, projects.len())?;
    // Linked worktrees hold the same paths, and share history packs.
    projects.retain(|project| project == name || !paths.is_empty());
    let branches = projects
        .iter()
        .flat_map(|project| reader.branches_of(project));
    reader.fetch(&Vec::from_iter(branches))?;

    let holding = packs_holding_paths(request, reader, &projects, counts)?;
    let objects = reader.objects()?;
    let writer = Writer::new(reader.dir());
    let mut rewriter = BranchRewriter::new(&objects, &writer, request, counts);
    let own_branch = names::state_branch(name, &request.store.record.id);
    let mut prune = ClearPrune::default();
    for project in &projects {
        let ages = AgeVerdicts::new(&reader.fetched_points(project)?, cutoff);
        let branch = names::files_branch(project);
        prune
            .updates
            .extend(rewriter.files_branch(&branch, reader.tip(&branch), &ages)?);
        for branch in reader.state_branches(project) {
            let tip = reader.tip(&branch);
            let is_own = branch == own_branch && !request.remote.is_sealed();
            let history = if is_own {
                own_history
            } else {
                HistoryPacks::Stay
            };
            let mut spent = BTreeSet::new();
            if cutoff.is_some() {
                let runs = StateRuns::read(&objects, tip, &ages, history)?;
                spent = runs.spent_packs();
                // A prune of a path has the writer start afresh in any case.
                if is_own && paths.is_empty() {
                    prune.wanted_start = runs.wanted_start();
                    prune.branch_to_restart = prune.wanted_start.map(|_| branch.clone());
                }
            }
            let packs = DroppedPacks {
                holding: &holding,
                spent,
            };
            prune
                .updates
                .extend(rewriter.state_branch(&branch, tip, &ages, &packs)?);
        }
    }
    writer.finish()?;
    Ok(prune)
}

/// `worktrees` is how many of the repository's working trees have branches on the remote.
fn own_history_packs(request: &PruneRequest, worktrees: usize) -> Result<HistoryPacks> {
    let status = PushStatus::read(request.store, request.remote)?;
    let confirmed = status.confirmed(status.offered_through(), request.settings);
    if worktrees == 1 && confirmed == Confirmed::History {
        return Ok(HistoryPacks::MayGo);
    }
    Ok(HistoryPacks::Stay)
}

fn packs_holding_paths(
    request: &PruneRequest,
    reader: &RemoteReader,
    projects: &[String],
    counts: &mut PruneCounts,
) -> Result<BTreeSet<String>> {
    if request.paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    let branches = projects
        .iter()
        .flat_map(|project| reader.state_branches(project));
    let store_id = &request.store.record.id;
    let packs = search::affected_packs(reader, &Vec::from_iter(branches), store_id, request.paths)?;
    counts.packs_dropped += packs.dropped.len();
    counts.packs_unread += packs.unread;
    Ok(packs.dropped)
}

/// The project and the other working trees of its repository.
fn worktrees_of(reader: &RemoteReader, name: &str) -> Vec<String> {
    let is_relative = |project: &&str| main_worktree(project) == main_worktree(name);
    reader
        .clear_projects()
        .filter(is_relative)
        .map(String::from)
        .collect()
}

/// A linked worktree's name is `<main>@<its own>`.
pub fn main_worktree(project: &str) -> &str {
    project.split_once('@').map_or(project, |(main, _)| main)
}
