//! A scan from start to end: walk the files, read the git state, assemble a tree, and number it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bstr::BString;

use super::cache::{CacheUpdate, ScanCache};
use super::context::ScanContext;
use super::git_state::CapturedGitState;
use super::request::{
    CaptureOutcome, CaptureRequest, Glance, IfUnchanged, Novelty, Preview, StoreLimits,
};
use super::second_opinion::SecondOpinion;
use super::walked::WalkedTree;
use super::{copies, git_state, moves, originals, stand_ins, totals, trees, walk};
use crate::config::Settings;
use crate::store::{
    Draft, HASH, Id, Journal, Keep, Lock, Objects, Origin, Parts, Snapshot, Store, StoreFile,
    Unwritten, Writer, space,
};
use crate::{platform, text};

/// How many of a request's paths are looked at for the subject, and how many are named in it.
const PATHS_CONSIDERED: usize = 20;
const PATHS_NAMED: usize = 3;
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
    let writer = store.writer();
    let scanned = scan(store, settings, request, &baseline, &writer)?;
    let outcome = |snapshot, novelty| CaptureOutcome {
        snapshot,
        novelty,
        warnings: [scanned.warnings, scanned.shortfalls].concat(),
        repositories: scanned.repositories,
        on_the_move: scanned.on_the_move,
    };
    let draft = match scanned.tree {
        Preview::Unsaved(draft) => draft,
        Preview::Saved(snapshot) => return Ok(outcome(snapshot, Novelty::Unchanged)),
    };
    if request.limits == StoreLimits::Respect {
        space::require_room(&store.dir)?;
        space::require_under_limit(settings)?;
    }
    let snapshot = store.add_snapshot(lock, &writer, draft)?;
    if let Some(update) = scanned.cache_update {
        update.save(&baseline.cache_journal, &snapshot);
    }
    let previous = baseline.latest.clone();
    Ok(outcome(snapshot, Novelty::New { previous }))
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
    })
}

/// Makes the next scan read everything again.
pub fn forget_cache(store: &Store) {
    for cache in [StoreFile::ScanCache, StoreFile::GitStateCache] {
        // This fails only in a store that cannot be written, and the next scan reports that.
        let _ = platform::remove_if_present(&store.path(cache));
    }
}

/// What the store held when the scan began.
struct ScanBaseline {
    objects: Objects,
    /// A damaged snapshot is passed over, so that it does not block new ones.
    latest: Option<Snapshot>,
    /// `None` also if they are damaged. The scan then only has more to work out.
    latest_parts: Option<Parts>,
    cache_journal: Journal,
}

impl ScanBaseline {
    /// The caller holds the store's lock.
    fn open_to_write(store: &Store) -> Result<Self> {
        let baseline = Self::open(store)?;
        if !originals::inherit_if_new_folder(store, baseline.latest.as_ref())? {
            return Ok(baseline);
        }
        forget_cache(store);
        Self::open(store)
    }

    fn open(store: &Store) -> Result<Self> {
        store.project.require_present()?;
        platform::raise_open_file_limit();
        let mut cache_journal = Journal::default();
        // Another thread reads the cache while the store's packs are opened.
        let (objects, latest) = platform::threads()?.in_place_scope(|threads| {
            threads.spawn(|_| {
                cache_journal = Journal::read_cache(&store.path(StoreFile::ScanCache));
            });
            let objects = store.objects()?;
            let latest = store.latest_readable(&objects)?;
            anyhow::Ok((objects, latest))
        })?;
        let latest_parts = latest
            .as_ref()
            .and_then(|latest| latest.parts(&objects).ok());
        Ok(Self {
            objects,
            latest,
            latest_parts,
            cache_journal,
        })
    }

    /// The cache names objects, so it is used only while its snapshot is there to keep them alive.
    fn usable_cache(&self, store: &Store) -> ScanCache<'_> {
        let is_alive = |(seq, id): (u64, Id)| {
            let named = store.read_ref(&Store::snapshot_ref(seq));
            named.is_ok_and(|named| named == Some(id)) && self.objects.has(id)
        };
        match ScanCache::load(&self.cache_journal) {
            Some(cache) if cache.snapshot.is_some_and(is_alive) => cache,
            _ => ScanCache::default(),
        }
    }

    /// The newest snapshot, if it is the one that the cache describes and it has this git state.
    fn described_by(&self, cache: &ScanCache, git_tree: Id) -> Option<&Snapshot> {
        let latest = self.latest.as_ref()?;
        let is_described = cache.snapshot == Some((latest.seq, latest.id));
        (is_described && self.latest_parts?.git == git_tree).then_some(latest)
    }

    /// The newest snapshot, if it was taken of the working tree and has this tree.
    fn holding(&self, tree: Id) -> Option<&Snapshot> {
        self.latest
            .as_ref()
            .filter(|latest| latest.tree == tree && !latest.is_imported())
    }

    /// A guess at the most common permissions. A wrong one costs a second pass over the records.
    fn likely_modes(&self) -> [u32; 3] {
        let latest = self.latest_parts;
        let modes = latest.and_then(|parts| parts.all_modes(&self.objects).ok());
        modes.unwrap_or_default().usual
    }
}

struct ScannedTree {
    tree: Preview,
    /// For an unsaved tree: what to write to the cache once a snapshot holds it.
    cache_update: Option<CacheUpdate>,
    /// Of rule files that could not be read.
    warnings: Vec<String>,
    /// Of git state that could not be read, and of what kept moving.
    shortfalls: Vec<String>,
    repositories: Vec<BString>,
    on_the_move: Option<BString>,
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
    let previous = baseline.latest_parts;
    let new_context = || ScanContext::new(store, settings, request, &cache, writer, previous);
    let mut steady = walk_until_steady(new_context)?;
    if !writer.is_dry() && originals::inherit_from_inner_projects(store, &steady.walked, settings)?
    {
        steady = walk_until_steady(new_context)?;
    }
    let SteadyWalk {
        context,
        mut walked,
        on_the_move,
    } = steady;
    copies::hold_back_new_copies(&context, &mut walked)?;
    let git = git_state_of(&context, baseline, &walked)?;

    let warnings = [walked.warnings(), context.second_opinion.warnings.clone()].concat();
    let mut shortfalls = git.warnings;
    shortfalls.extend(on_the_move.iter().map(|path| {
        let path = text::printable(path);
        format!("{path} kept moving while the snapshot was taken, so the snapshot may lack it")
    }));
    let roots = walked.repositories.iter().map(|(root, _)| root.clone());
    let repositories = roots.collect();
    let scanned = |tree, cache_update| ScannedTree {
        tree,
        cache_update,
        warnings,
        shortfalls,
        repositories,
        on_the_move,
        _history_locks: git.history_locks,
    };
    let may_reuse = request.if_unchanged == IfUnchanged::Reuse;
    if may_reuse
        && walked.changed.is_empty()
        && let Some(latest) = baseline.described_by(&cache, git.tree)
    {
        return Ok(scanned(Preview::Saved(latest.clone()), None));
    }

    let (draft, update) = assemble(&context, request, baseline, &mut walked, git.tree)?;
    if may_reuse && let Some(latest) = baseline.holding(draft.tree) {
        if !writer.is_dry() {
            writer.finish()?;
            update.save(&baseline.cache_journal, latest);
        }
        return Ok(scanned(Preview::Saved(latest.clone()), None));
    }
    Ok(scanned(Preview::Unsaved(draft), Some(update)))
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
    match git_state::capture(context, &baseline.objects, walked) {
        Err(error) if context.writer.is_dry() => Ok(CapturedGitState {
            tree: HASH.empty_tree(),
            warnings: vec![format!("the git state cannot be saved: {error:#}")],
            history_locks: Vec::new(),
        }),
        captured => captured,
    }
}

fn assemble<'a>(
    context: &ScanContext<'a>,
    request: &CaptureRequest,
    baseline: &ScanBaseline,
    walked: &mut WalkedTree<'a>,
    git_tree: Id,
) -> Result<(Draft, CacheUpdate)> {
    let roots = trees::write(context.writer, walked)?;
    let totals = totals::sum_up(walked, baseline.likely_modes())?;
    context.save_once_private()?;

    let parts = Parts {
        git: git_tree,
        stand_ins: stand_ins::write(context, &baseline.objects, walked, &totals.notes)?,
        ..totals.write_parts(context.writer, roots)?
    };
    let draft = Draft {
        tree: parts.write(context.writer)?,
        subject: subject(request, baseline, walked),
        files: totals.files,
        bytes: totals.bytes,
        origin: Origin::WorkingTree {
            policy: context.policy.digest(),
        },
    };
    let update = context
        .cache
        .update(&baseline.cache_journal, &walked.changed, &totals.folders);
    Ok((draft, update))
}

/// The request's subject, followed by the first few of its paths that are shared.
fn subject(request: &CaptureRequest, baseline: &ScanBaseline, walked: &WalkedTree) -> String {
    let was_shared = |path: &BString| {
        let lookup = |parts: Parts| baseline.objects.lookup(parts.shared, path);
        matches!(baseline.latest_parts.map(lookup), Some(Ok(Some(_))))
    };
    let is_shared = |path: &&BString| match walked.entry(path) {
        Some(entry) => entry.keep == Some(Keep::Shared),
        None => !path.is_empty() && was_shared(path),
    };
    let considered = request.paths.iter().take(PATHS_CONSIDERED);
    let mut subject = request.subject.to_string();
    for path in considered.filter(is_shared).take(PATHS_NAMED) {
        subject += &format!(" {path}");
    }
    subject
}
