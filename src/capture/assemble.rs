//! Makes a snapshot's tree of a walk, its git state and its bulk data, unless the newest snapshot is just that.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use bstr::BString;

use super::baseline::ScanBaseline;
use super::bulk::{self, BulkPass, CapturedBulk};
use super::cache::{CacheUpdate, WatchToken};
use super::context::ScanContext;
use super::request::{CaptureRequest, Coverage, IfUnchanged, Preview, Sight};
use super::walked::WalkedTree;
use super::{loose, stand_ins, totals, trees};
use crate::store::{
    BulkParts, Draft, Id, Keep, Modes, Note, Origin, Parts, Reason, Snapshot, is_within, join,
};

/// How many of a request's paths are looked at for the subject, and how many are named in it.
const PATHS_CONSIDERED: usize = 20;
const PATHS_NAMED: usize = 3;

pub struct SnapshotAssembly<'a, 'c> {
    pub context: &'c ScanContext<'a>,
    pub request: &'c CaptureRequest<'c>,
    pub baseline: &'c ScanBaseline,
    pub git_tree: Id,
    pub token: WatchToken,
    /// `None` until it has been looked at.
    pub bulk: Option<CapturedBulk>,
}

impl<'a> SnapshotAssembly<'a, '_> {
    /// An unsaved tree comes with what to write to the cache once a snapshot holds it.
    pub fn run(&mut self, walked: &mut WalkedTree<'a>) -> Result<(Preview, Option<CacheUpdate>)> {
        let Self {
            context,
            request,
            baseline,
            ..
        } = *self;
        let may_reuse = request.if_unchanged == IfUnchanged::Reuse;
        if may_reuse
            && request.dumps.is_empty()
            && let Some(latest) = self.unchanged(walked)?
        {
            self.save_new_token(&latest);
            return Ok((Preview::Saved(latest), None));
        }
        let writer = context.writer;
        let roots = trees::write(writer, walked)?;
        let totals = totals::sum_up(walked, self.likely_modes())?;
        context.save_once_private()?;
        let bulk = match self.bulk {
            Some(bulk) => bulk,
            None => self.capture_bulk(walked, &totals.notes, totals.usual_modes())?,
        };
        let parts = Parts {
            git: self.git_tree,
            stand_ins: stand_ins::write(context, &baseline.objects, walked, &totals.notes)?,
            bulk: bulk.parts,
            dumps: loose::store_dumps(writer, request.dumps)?,
            ..totals.write_parts(writer, roots)?
        };
        let update = CacheUpdate::new(
            context.cache,
            &walked.changed,
            &totals.summaries,
            totals.usual_modes(),
        )?;
        let update = update.with_token(self.token);
        let tree = parts.write(writer)?;
        if may_reuse && let Some(latest) = baseline.holding(parts) {
            if !writer.is_dry() {
                writer.finish()?;
                update.save(&baseline.cache_image, latest);
            }
            return Ok((Preview::Saved(latest.clone()), None));
        }
        let draft = Draft {
            tree,
            subject: subject(request, baseline, walked),
            files: totals.root.files + bulk.files,
            bytes: totals.root.bytes + bulk.bytes,
            origin: Origin::WorkingTree {
                policy: context.policy.digest(),
            },
        };
        Ok((Preview::Unsaved(draft), Some(update)))
    }

    fn save_new_token(&self, latest: &Snapshot) {
        if self.token != self.context.cache.token()
            && let Some(update) = CacheUpdate::of_nothing(self.context.cache)
        {
            update
                .with_token(self.token)
                .save(&self.baseline.cache_image, latest);
        }
    }

    /// The newest snapshot, if it can be told to be the working tree without building any tree.
    fn unchanged(&mut self, walked: &WalkedTree) -> Result<Option<Snapshot>> {
        let baseline = self.baseline;
        let Some((latest, parts)) = baseline.described_by(self.context.cache) else {
            return Ok(None);
        };
        if !walked.changed.is_empty() || parts.git != self.git_tree {
            return Ok(None);
        }
        if parts.bulk == BulkParts::default() {
            return Ok(Some(latest.clone()));
        }
        // If they are damaged, the long way writes them anew.
        let Ok(notes) = parts.read_notes(&baseline.objects) else {
            return Ok(None);
        };
        let bulk = self.capture_bulk(walked, &notes, self.likely_modes())?;
        Ok((bulk.parts == parts.bulk).then(|| latest.clone()))
    }

    /// A wrong guess costs a second pass over the records.
    fn likely_modes(&self) -> [u32; 3] {
        self.context
            .cache
            .usual_modes()
            .unwrap_or(Modes::default().usual)
    }

    /// For a scan of targets alone: the newest snapshot's bulk data, if the scan has not touched on any.
    fn carried_bulk(&self, notes: &[Note]) -> Option<CapturedBulk> {
        let (Sight::Targets(targets), Coverage::TargetsOnly) =
            (self.request.sight, self.context.coverage)
        else {
            return None;
        };
        let (latest, parts) = self.baseline.described_by(self.context.cache)?;
        let earlier = parts.read_notes(&self.baseline.objects).ok()?;
        let roots = || notes.iter().filter(|note| bulk::is_root(note));
        let holds_target = |root: &Note| targets.iter().any(|target| is_within(target, &root.path));
        if roots().any(holds_target)
            || !roots().eq(earlier.iter().filter(|note| bulk::is_root(note)))
        {
            return None;
        }
        let walked = self.context.cache.summary(b"")?;
        Some(CapturedBulk {
            parts: parts.bulk,
            files: latest.files.checked_sub(walked.files)?,
            bytes: latest.bytes.checked_sub(walked.bytes)?,
            ..CapturedBulk::default()
        })
    }

    fn capture_bulk(
        &mut self,
        walked: &WalkedTree,
        notes: &[Note],
        usual_modes: [u32; 3],
    ) -> Result<CapturedBulk> {
        if !notes.iter().any(bulk::is_root) {
            return Ok(CapturedBulk::default());
        }
        if usual_modes == self.likely_modes()
            && let Some(carried) = self.carried_bulk(notes)
        {
            return Ok(*self.bulk.insert(carried));
        }
        let mut taken = HashSet::new();
        for root in notes
            .iter()
            .filter(|note| note.reason == Reason::LargeIgnoredFolder)
        {
            if walked.entry(&root.path).is_some_and(|entry| entry.entered) {
                add_kept_files(walked, &root.path, &mut taken)?;
            }
        }
        let pass = BulkPass {
            store: self.context.store,
            policy: &self.context.policy,
            objects: &self.baseline.objects,
            writer: self.context.writer,
            previous: self.baseline.latest_parts.unwrap_or_default(),
            wait: self.request.bulk,
            reread: self.context.reread,
            usual_modes,
            started: Instant::now(),
        };
        Ok(*self.bulk.insert(pass.run(notes, &taken)?))
    }
}

fn add_kept_files(walked: &WalkedTree, folder: &[u8], kept: &mut HashSet<BString>) -> Result<()> {
    for entry in &walked.folder(folder)?.entries {
        if entry.entered {
            add_kept_files(walked, &join(folder, &entry.name), kept)?;
        } else if entry.blob.is_some() {
            kept.insert(join(folder, &entry.name));
        }
    }
    Ok(())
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
