//! A scan from start to end: walk the files, read the git state, assemble a tree, and number it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bstr::BString;

use super::assemble::SnapshotAssembly;
use super::baseline::ScanBaseline;
use super::bulk::BulkStatus;
use super::cache::{CacheDamage, CacheUpdate, ScanCache};
use super::context::ScanContext;
use super::git_state::CapturedGitState;
use super::request::{
    CaptureOutcome, CaptureRequest, Coverage, Glance, Novelty, Preview, StoreLimits,
};
use super::second_opinion::SecondOpinion;
use super::sight::ScanPlan;
use super::sightings::SightingNews;
use super::walked::WalkedTree;
use super::{copies, databases, git_state, moves, originals, walk};
use crate::config::Settings;
use crate::store::{HASH, Lock, Store, Unwritten, Writer, space};
use crate::{platform, text};

/// A walk that may have missed something on the move is made again, this often or for this long at most.
const MOST_WALKS: usize = 30;
const WALKING_AGAIN: Duration = Duration::from_secs(2);

/// Makes sure that the newest snapshot is the working tree.
pub fn snapshot_tree(
    store: &Store,
    settings: &Settings,
    request: &CaptureRequest,
) -> Result<CaptureOutcome> {
    let lock = store.lock(request.deadline)?;
    snapshot_tree_locked(store, settings, request, &lock)
}

/// The same, for a caller that holds the store's lock.
pub fn snapshot_tree_locked(
    store: &Store,
    settings: &Settings,
    request: &CaptureRequest,
    lock: &Lock,
) -> Result<CaptureOutcome> {
    let baseline = ScanBaseline::open_to_write(store)?;
    let writer = match baseline.latest {
        Some(_) => store.writer(),
        None => Writer::for_first_snapshot(&store.dir),
    };
    let scanned = scan(store, settings, request, &baseline, &writer)?;
    let outcome = |snapshot, novelty| CaptureOutcome {
        snapshot,
        coverage: scanned.coverage,
        novelty,
        warnings: [scanned.warnings, scanned.shortfalls].concat(),
        repositories: scanned.repositories,
        on_the_move: scanned.on_the_move,
    };
    let (snapshot, novelty) = match scanned.tree {
        Preview::Saved(snapshot) => {
            scanned.sightings.save(store)?;
            (snapshot, Novelty::Unchanged)
        }
        Preview::Unsaved(draft) => {
            if request.limits == StoreLimits::Respect {
                space::require_room(&store.dir)?;
                space::require_under_limit(settings)?;
            }
            let sightings = scanned.sightings.into_job(store);
            let snapshot = store.add_snapshot_with(lock, &writer, draft, sightings)?;
            if let Some(update) = scanned.cache_update {
                update.save(&baseline.cache_image, &snapshot);
            }
            let previous = baseline.latest.clone().map(Box::new);
            (snapshot, Novelty::New { previous })
        }
    };
    if scanned.coverage != Coverage::TargetsOnly {
        store.forget_sightings()?;
    }
    Ok(outcome(snapshot, novelty))
}

/// Looks at the working tree without adding a snapshot.
pub fn preview(store: &Store, settings: &Settings, lock: &Lock) -> Result<Preview> {
    preview_with(store, settings, &CaptureRequest::new("working tree"), lock)
}

pub fn preview_with(
    store: &Store,
    settings: &Settings,
    request: &CaptureRequest,
    _lock: &Lock,
) -> Result<Preview> {
    let baseline = ScanBaseline::open_to_write(store)?;
    let writer = store.writer();
    let scanned = scan(store, settings, request, &baseline, &writer)?;
    if let Preview::Unsaved(_) = scanned.tree {
        writer.finish()?;
    }
    Ok(scanned.tree)
}

/// The same for a full disk: what the store lacks is returned in memory.
pub fn preview_in_memory(
    store: &Store,
    settings: &Settings,
    _lock: &Lock,
) -> Result<(Preview, Unwritten)> {
    let baseline = ScanBaseline::open(store)?;
    let writer = Writer::in_memory(&store.dir);
    let request = CaptureRequest::new("working tree");
    let scanned = scan(store, settings, &request, &baseline, &writer)?;
    Ok((scanned.tree, writer.into_unwritten()))
}

/// A look that writes nothing to the store, and so needs no room there and waits for nobody.
pub fn glance(store: &Store, settings: &Settings) -> Result<Glance> {
    let baseline = ScanBaseline::open(store)?;
    let writer = Writer::dry();
    let request = CaptureRequest::new("working tree");
    let scanned = scan(store, settings, &request, &baseline, &writer)?;
    Ok(Glance {
        preview: scanned.tree,
        objects: baseline.objects.with_unwritten(writer.into_unwritten()),
        shortfalls: scanned.shortfalls,
        warnings: scanned.warnings,
        bulk: scanned.bulk,
    })
}

struct ScannedTree {
    tree: Preview,
    coverage: Coverage,
    sightings: SightingNews,
    /// For an unsaved tree: what to write to the cache once a snapshot holds it.
    cache_update: Option<CacheUpdate>,
    /// Of rule files that could not be read.
    warnings: Vec<String>,
    /// Of git state that could not be read, and of what kept moving.
    shortfalls: Vec<String>,
    repositories: Vec<BString>,
    on_the_move: Option<BString>,
    bulk: BulkStatus,
    /// Keeps upkeep from freeing the git history that the coming snapshot needs.
    _history_locks: Vec<Lock>,
}

/// The objects of an unsaved tree are left in `writer`, for the caller to finish.
fn scan(
    store: &Store,
    settings: &Settings,
    request: &CaptureRequest,
    baseline: &ScanBaseline,
    writer: &Writer,
) -> Result<ScannedTree> {
    let cache = baseline.usable_cache(store);
    let scan = ProjectScan {
        store,
        settings,
        request,
        baseline,
        cache: &cache,
        writer,
    };
    let plan = ScanPlan::make(request.sight, store, settings, baseline, &cache);
    match scan.run(&plan) {
        Ok(Some(scanned)) => return Ok(scanned),
        Err(error) if plan.focus.is_none() || !error.is::<CacheDamage>() => return Err(error),
        Ok(None) | Err(_) => {}
    }
    let scanned = scan.run(&plan.widened())?;
    scanned.context("a scan of the whole tree ended in doubt")
}

struct ProjectScan<'a> {
    store: &'a Store,
    settings: &'a Settings,
    request: &'a CaptureRequest<'a>,
    baseline: &'a ScanBaseline,
    cache: &'a ScanCache<'a>,
    writer: &'a Writer,
}

impl ProjectScan<'_> {
    /// `None` if the plan turns out to be too narrow.
    fn run(&self, plan: &ScanPlan) -> Result<Option<ScannedTree>> {
        let Self {
            store,
            settings,
            request,
            cache,
            writer,
            ..
        } = *self;
        let previous = self.baseline.latest_parts;
        let new_context =
            || ScanContext::new(store, settings, request, plan, cache, writer, previous);
        let mut steady = walk_until_steady(new_context)?;
        if !writer.is_dry()
            && originals::inherit_from_inner_projects(store, &steady.walked, settings)?
        {
            steady = walk_until_steady(new_context)?;
        }
        if plan.is_in_doubt(store, &steady.walked) {
            return Ok(None);
        }
        self.assemble(steady, plan).map(Some)
    }

    fn assemble(&self, steady: SteadyWalk, plan: &ScanPlan) -> Result<ScannedTree> {
        let SteadyWalk {
            context,
            mut walked,
            on_the_move,
        } = steady;
        databases::keep_together(&context, &mut walked)?;
        copies::hold_back_new_copies(&context, &mut walked)?;
        copies::hold_back_copies_of_bulk(&context, &mut walked)?;
        let git = git_state_of(&context, self.baseline, &walked)?;
        let sightings = SightingNews::of(&context, &mut walked)?;

        let warnings = [walked.warnings(), context.second_opinion.warnings.clone()].concat();
        let mut shortfalls = git.warnings;
        shortfalls.extend(on_the_move.iter().map(|path| {
            let path = text::printable(path);
            format!("{path} kept moving while the snapshot was taken, so the snapshot may lack it")
        }));
        let roots = walked.repositories.iter().map(|(root, _)| root.clone());
        let repositories = roots.collect();
        let mut assembly = SnapshotAssembly {
            context: &context,
            request: self.request,
            baseline: self.baseline,
            git_tree: git.tree,
            token: plan.token,
            bulk: None,
        };
        let (tree, cache_update) = assembly.run(&mut walked)?;
        Ok(ScannedTree {
            tree,
            coverage: plan.coverage,
            sightings,
            cache_update,
            warnings,
            shortfalls,
            repositories,
            on_the_move,
            bulk: assembly.bulk.unwrap_or_default().status,
            _history_locks: git.history_locks,
        })
    }
}

struct SteadyWalk<'a> {
    context: ScanContext<'a>,
    walked: WalkedTree<'a>,
    /// What the last walk may still have missed.
    on_the_move: Option<BString>,
}

fn walk_until_steady<'a>(
    new_context: impl Fn() -> Result<ScanContext<'a>>,
) -> Result<SteadyWalk<'a>> {
    let mut give_up = None;
    let mut walks = 0;
    let mut objections = 0;
    let mut second_opinion = SecondOpinion::default();
    loop {
        let mut context = new_context()?;
        context.second_opinion = second_opinion.clone();
        let walked = platform::threads()?.install(|| walk::walk(&context))?;
        if second_opinion.ask(&walked) {
            objections += 1;
            ensure!(objections < MOST_WALKS, "git keeps objecting to new paths");
            continue;
        }
        let on_the_move = moves::find_missed(&context, &walked)?;
        walks += 1;
        let give_up = *give_up.get_or_insert_with(|| Instant::now() + WALKING_AGAIN);
        if on_the_move.is_none() || walks == MOST_WALKS || Instant::now() > give_up {
            return Ok(SteadyWalk {
                context,
                walked,
                on_the_move,
            });
        }
        // A folder that was deleted just before the scan looks like one on the move, for a moment.
        context.clock.wait_a_little();
    }
}

/// New git history is copied even for a glance, since that is how it is read. A glance gets by without.
fn git_state_of(
    context: &ScanContext,
    baseline: &ScanBaseline,
    walked: &WalkedTree,
) -> Result<CapturedGitState> {
    if let (Coverage::TargetsOnly, Some(previous)) = (context.coverage, context.previous) {
        return Ok(CapturedGitState {
            tree: previous.git,
            warnings: Vec::new(),
            history_locks: Vec::new(),
        });
    }
    match git_state::capture(context, &baseline.objects, walked) {
        Err(error) if context.writer.is_dry() => Ok(CapturedGitState {
            tree: HASH.empty_tree(),
            warnings: vec![format!("the git state cannot be saved: {error:#}")],
            history_locks: Vec::new(),
        }),
        captured => captured,
    }
}
