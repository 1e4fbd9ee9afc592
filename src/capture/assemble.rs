//! Makes a snapshot's tree of a walk, its git state and its bulk data, unless the newest snapshot is just that.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use bstr::BString;

use super::baseline::ScanBaseline;
use super::bulk::{self, BulkPass, CapturedBulk};
use super::cache::CacheUpdate;
use super::context::ScanContext;
use super::request::{CaptureRequest, IfUnchanged, Preview};
use super::walked::WalkedTree;
use super::{loose, stand_ins, totals, trees};
use crate::store::{BulkParts, Draft, Id, Keep, Note, Origin, Parts, Reason, Snapshot, join};

/// How many of a request's paths are looked at for the subject, and how many are named in it.
const PATHS_CONSIDERED: usize = 20;
const PATHS_NAMED: usize = 3;

pub struct SnapshotAssembly<'a, 'c> {
    pub context: &'c ScanContext<'a>,
    pub request: &'c CaptureRequest<'c>,
    pub baseline: &'c ScanBaseline,
    pub git_tree: Id,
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
            return Ok((Preview::Saved(latest), None));
        }
        let writer = context.writer;
        let roots = trees::write(writer, walked)?;
        let totals = totals::sum_up(walked, baseline.likely_modes())?;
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
        let update =
            context
                .cache
                .update(&baseline.cache_journal, &walked.changed, &totals.folders);
        let tree = parts.write(writer)?;
        if may_reuse && let Some(latest) = baseline.holding(parts) {
            if !writer.is_dry() {
                writer.finish()?;
                update.save(&baseline.cache_journal, latest);
            }
            return Ok((Preview::Saved(latest.clone()), None));
        }
        let draft = Draft {
            tree,
            subject: subject(request, baseline, walked),
            files: totals.files + bulk.files,
            bytes: totals.bytes + bulk.bytes,
            origin: Origin::WorkingTree {
                policy: context.policy.digest(),
            },
        };
        Ok((Preview::Unsaved(draft), Some(update)))
    }

    /// The newest snapshot, if it can be told to be the working tree without building any tree.
    fn unchanged(&mut self, walked: &WalkedTree) -> Result<Option<Snapshot>> {
        let baseline = self.baseline;
        let described = baseline.described_by(self.context.cache, self.git_tree);
        let (Some(latest), Some(parts)) = (described, baseline.latest_parts) else {
            return Ok(None);
        };
        if !walked.changed.is_empty() {
            return Ok(None);
        }
        if parts.bulk == BulkParts::default() {
            return Ok(Some(latest.clone()));
        }
        // If they are damaged, the long way writes them anew.
        let Ok(notes) = parts.read_notes(&baseline.objects) else {
            return Ok(None);
        };
        let bulk = self.capture_bulk(walked, &notes, baseline.likely_modes())?;
        Ok((bulk.parts == parts.bulk).then(|| latest.clone()))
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
