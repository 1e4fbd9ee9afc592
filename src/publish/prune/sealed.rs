//! Works out the prune of sealed branches. Old runs are deleted whole, which needs no key. Taking a path
//! out means opening a run, and sealing it again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::age::AgeVerdicts;
use super::clear::main_worktree;
use super::request::{PruneCounts, PruneRequest};
use super::rewrite::BranchRewriter;
use super::scope;
use crate::git::transfer::{Branches, FetchExtent, PushLoad};
use crate::publish::encryption::Encryption;
use crate::publish::names::{self, Cargo, SealedName};
use crate::publish::outgoing::{BranchUpdate, CommitHeader, OutgoingCommit};
use crate::publish::read::{Download, RemoteReader, SealedRun, ancestry, unseal};
use crate::publish::sealed::{SealLabel, SealedSpan, Sealer};
use crate::publish::status::PushStatus;
use crate::store::{Id, Objects, Writer};
use crate::text;

#[derive(Default)]
pub struct SealedPrune {
    pub removals: Branches,
    /// Their commits are in the reader's repository.
    pub updates: Vec<BranchUpdate>,
    /// Whether the newest snapshot has to start new runs first, since all of the store's are to go or change.
    pub starts_afresh: bool,
    /// The store's snapshots before this one are gone afterwards.
    pub gone_before: u64,
    pub left: Vec<String>,
}

/// What anybody can see of a run.
struct RunOutline {
    branch: String,
    tip: Id,
    cargo: Cargo,
    commits: usize,
    /// The numbers of its first and its highest snapshot. `None` if it has no whole one yet.
    numbers: Option<(u64, u64)>,
    /// The lowest number among those that were pushed after the cutoff.
    first_recent: Option<u64>,
}

/// Whose runs they are.
#[derive(Clone, Copy, PartialEq)]
enum RunOwner {
    /// This store, which goes on writing them.
    Current,
    /// This store before `encrypt_all` was turned off, or one that it was rescued from and that has
    /// pushed nothing since.
    Retired,
    Other,
}

pub fn plan(
    request: &PruneRequest,
    reader: &mut RemoteReader,
    counts: &mut PruneCounts,
) -> Result<SealedPrune> {
    let has_paths = !request.paths.is_empty();
    let branches = branches_of_project(request, reader)?;
    let extent = if has_paths {
        FetchExtent::Whole
    } else {
        FetchExtent::Messages
    };
    reader.download.fetch(&branches, extent)?;

    let mut prune = SealedPrune::default();
    let mut own_folders = Vec::new();
    for (folder, runs) in outlines(&reader.download, &branches, request.cutoff)? {
        let owner = owner_of(request, &folder, &runs)?;
        if request.cutoff.is_some() {
            prune.drop_old(request, &runs, owner == RunOwner::Current)?;
        }
        if has_paths && owner != RunOwner::Other {
            prune.starts_afresh |= owner == RunOwner::Current;
            prune.drop_paths(request, &reader.download, &runs, counts)?;
            own_folders.push(folder);
        }
        for run in &runs {
            match (run.cargo, prune.removals.contains_key(&run.branch)) {
                (Cargo::Files, true) => counts.commits_dropped += run.commits,
                (Cargo::Files, false) if !has_paths => counts.commits_kept += run.commits,
                (Cargo::State, true) if has_paths => counts.packs_dropped += run.commits,
                (Cargo::State, true) => counts.packs_freed += run.commits,
                (_, false) => {}
            }
        }
    }
    if has_paths {
        prune.left = others_that_may_hold(request, reader, &own_folders);
    } else if prune.starts_afresh {
        counts.commits_kept += 1;
    }
    Ok(prune)
}

/// Those of this store and its predecessors are known by their names. Other machines' need the key.
fn branches_of_project(request: &PruneRequest, reader: &RemoteReader) -> Result<Vec<String>> {
    let own = &request.store.record.id;
    let predecessors = scope::predecessors(request)?;
    let stores = predecessors.keys().chain([own]);
    let folders = Vec::from_iter(stores.map(|store| names::sealed_folder(store)));
    let opened = reader.branches_of(&reader.name_of(own, ""));
    let is_its = |branch: &&String| {
        SealedName::parse(branch).is_some_and(|name| {
            folders.iter().any(|folder| folder == name.folder) || opened.contains(branch)
        })
    };
    Ok(reader
        .download
        .listed
        .keys()
        .filter(is_its)
        .cloned()
        .collect())
}

fn owner_of(request: &PruneRequest, folder: &str, runs: &[RunOutline]) -> Result<RunOwner> {
    let is_own = folder == names::sealed_folder(&request.store.record.id);
    let highest = runs.iter().filter_map(|run| Some(run.numbers?.1)).max();
    let has_handed_over = |(store, last): (String, u64)| {
        folder == names::sealed_folder(&store) && highest <= Some(last)
    };
    Ok(if is_own && request.remote.is_sealed() {
        RunOwner::Current
    } else if is_own
        || scope::predecessors(request)?
            .into_iter()
            .any(has_handed_over)
    {
        RunOwner::Retired
    } else {
        RunOwner::Other
    })
}

/// Other machines and linked worktrees would only send the path again, so their runs are left to them.
fn others_that_may_hold(
    request: &PruneRequest,
    reader: &RemoteReader,
    own_folders: &[String],
) -> Vec<String> {
    let name = reader.name_of(
        &request.store.record.id,
        &request.store.project.branch_name(),
    );
    let mut projects = Vec::from_iter(&reader.catalog.projects);
    projects.retain(|(project, _)| main_worktree(project) == main_worktree(&name));
    let mut others = BTreeSet::new();
    for (project, runs) in projects {
        let is_foreign =
            |run: &&SealedRun| !own_folders.iter().any(|own| run.branch.starts_with(own));
        let describe = |run: &SealedRun| format!("{project} from {}", run.label.machine);
        others.extend(runs.iter().filter(is_foreign).map(describe));
    }
    let advice = |other| {
        format!(
            "the encrypted backup of {} may still hold it. Run this prune there too",
            text::printable(other)
        )
    };
    others.into_iter().map(advice).collect()
}

/// Each store's runs, oldest first.
fn outlines(
    download: &Download,
    branches: &[String],
    cutoff: Option<i64>,
) -> Result<BTreeMap<String, Vec<RunOutline>>> {
    let objects = download.objects()?;
    let mut by_store = BTreeMap::<String, Vec<RunOutline>>::new();
    for branch in branches {
        let name = SealedName::parse(branch).context("the branch is not a sealed one")?;
        let tip = download.tip(branch);
        let commits = ancestry(&objects, tip)?;
        let mut spans = Vec::new();
        for (_, commit) in &commits {
            let span = SealedSpan::of(commit).and_then(|span| span.snapshots);
            spans.extend(span.map(|span| (commit.time, span)));
        }
        let highest = spans.iter().map(|(_, span)| *span.end()).max();
        let recent = spans.iter().filter(|(time, _)| Some(*time) >= cutoff);
        by_store
            .entry(name.folder.into())
            .or_default()
            .push(RunOutline {
                branch: branch.clone(),
                tip,
                cargo: name.cargo,
                commits: commits.len(),
                numbers: spans.first().map(|(_, span)| *span.start()).zip(highest),
                first_recent: recent.map(|(_, span)| *span.start()).min(),
            });
    }
    Ok(by_store)
}

impl SealedPrune {
    /// A run goes once a later one starts no later than the first snapshot that has to stay.
    fn drop_old(
        &mut self,
        request: &PruneRequest,
        runs: &[RunOutline],
        is_own: bool,
    ) -> Result<()> {
        let numbers = || runs.iter().filter_map(|run| run.numbers);
        let Some(newest) = numbers().map(|(_, highest)| highest).max() else {
            return Ok(());
        };
        let first_kept = runs
            .iter()
            .filter_map(|run| run.first_recent)
            .min()
            .unwrap_or(newest);
        let is_history_sent =
            is_own && !PushStatus::read(request.store, request.remote)?.is_history_pending();
        for cargo in [Cargo::Files, Cargo::State] {
            let own = Vec::from_iter(runs.iter().filter(|run| run.cargo == cargo));
            // Only its writer knows whether a state run has all of its history yet.
            let is_whole =
                |at: usize| cargo == Cargo::Files || is_history_sent || at + 1 < own.len();
            let covers = |at: &usize| {
                own[*at]
                    .numbers
                    .is_some_and(|(first, _)| first <= first_kept)
                    && is_whole(*at)
            };
            let first_needed = (0..own.len()).rfind(covers).unwrap_or(0);
            self.remove(own[..first_needed].iter().copied());
            if let Some((first, highest)) = own.get(first_needed).and_then(|run| run.numbers)
                && is_own
            {
                self.starts_afresh |= first_kept == newest && first < highest;
                self.gone_before = self.gone_before.max(first);
            }
        }
        if is_own && self.starts_afresh {
            self.remove(runs);
            self.gone_before = newest;
        }
        Ok(())
    }

    fn remove<'r>(&mut self, runs: impl IntoIterator<Item = &'r RunOutline>) {
        self.removals
            .extend(runs.into_iter().map(|run| (run.branch.clone(), run.tip)));
    }

    /// The state runs all go, as the encrypted packs of a branch in the clear do.
    fn drop_paths(
        &mut self,
        request: &PruneRequest,
        download: &Download,
        runs: &[RunOutline],
        counts: &mut PruneCounts,
    ) -> Result<()> {
        ensure!(
            Encryption::of(request.settings).is_on(),
            "nothing was pruned: the project has encrypted branches, and encrypt_to is empty. Put your key's \
             public part back there"
        );
        self.remove(runs.iter().filter(|run| run.cargo == Cargo::State));
        for run in runs {
            if self.removals.contains_key(&run.branch) {
                continue;
            }
            let label = unseal(download, &run.branch, request.identities).context(
                "nothing was pruned. Pass --identity FILE, with every key that the project has been encrypted for",
            )?;
            let objects = download.objects()?;
            let writer = Writer::new(download.dir());
            let changed_before = counts.commits_changed;
            let mut rewriter = BranchRewriter::new(&objects, &writer, request, counts);
            let all_stay = AgeVerdicts::new(&[], None);
            let rewritten = rewriter.files_branch(&run.branch, label.tip, &all_stay)?;
            writer.finish()?;
            if let Some(inner) = rewritten
                && counts.commits_changed > changed_before
            {
                let tip = inner.commit.id();
                self.updates.push(reseal(
                    request,
                    download,
                    &objects,
                    run,
                    SealLabel { tip, ..label },
                )?);
            }
        }
        Ok(())
    }
}

/// One sealed commit with all of the inner ones, in the place of the run.
fn reseal(
    request: &PruneRequest,
    download: &Download,
    objects: &Objects,
    run: &RunOutline,
    label: SealLabel,
) -> Result<BranchUpdate> {
    let writer = Writer::new(download.dir());
    let sealer = Sealer {
        git_dir: download.dir(),
        objects,
        writer: &writer,
        encryption: Encryption::of(request.settings),
    };
    let span = SealedSpan {
        inner: label.tip,
        snapshots: sealer.snapshots(label.tip, None)?,
    };
    let header = CommitHeader {
        parents: Vec::new(),
        time: objects.commit(run.tip)?.time,
        message: span.message(),
    };
    let commit =
        OutgoingCommit::of_sealed(&writer, &sealer.files(&label, run.cargo, None)?, header)?;
    writer.finish()?;
    Ok(BranchUpdate {
        branch: run.branch.clone(),
        commit,
        expected: Some(run.tip),
        load: PushLoad::Ordinary,
    })
}
