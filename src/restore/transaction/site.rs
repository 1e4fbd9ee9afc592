//! A folder that a transaction writes into, with the scan that says what may be replaced there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::BString;

use super::git::{GitBackup, Placement};
use super::proof::{self, ScannedFile};
use crate::capture::{self, CaptureRequest, Preview, Sight};
use crate::config::Settings;
use crate::dump::TakenDump;
use crate::project::Project;
use crate::publish::RemoteReader;
use crate::restore::disk::{NameCheck, OnDisk, Trust, under};
use crate::restore::report::{RunMode, Step};
use crate::restore::scan;
use crate::store::{Draft, HistoryCopy, Lock, Note, Objects, Parts, Snapshot, Store, prefixes};
use crate::timeline::{Change, Checkpoint, Item, View};

/// Why a project is written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Restore(RunMode),
    /// The user has said to take no snapshot, as on a full disk.
    RestoreWithoutBackup,
    Undo,
}

impl Operation {
    fn subject(self, moment: &str) -> String {
        match self {
            Self::Restore(_) | Self::RestoreWithoutBackup => format!("{moment} restore"),
            Self::Undo => format!("{moment} undo"),
        }
    }
}

pub struct Site<'a> {
    root: PathBuf,
    /// The git folder that holds the content to write, and its objects.
    content_dir: PathBuf,
    objects: Objects,
    histories: PathBuf,
    git_trust: Trust,
    /// For the paths of content that was saved on this machine.
    own_names: NameCheck,
    /// `None` for a folder that is no project. Nothing there is saved, so files are only added.
    baseline: Option<Baseline<'a>>,
    /// The files that its scan has been told to read.
    reread: HashSet<BString>,
}

/// A project as it was when its store was locked. The lock is held until the transaction ends.
struct Baseline<'a> {
    store: Store,
    settings: &'a Settings,
    lock: Lock,
    operation: Operation,
    outside_paths: Vec<PathBuf>,
    scan: TreeScan,
}

enum TreeScan {
    /// The project's folder does not exist.
    Gone,
    Previewed(Preview),
    /// Saved while scanning. That also fills the scan's cache, which makes the scan afterwards short.
    Captured(Snapshot),
    /// The store cannot be written. Only with [`Operation::RestoreWithoutBackup`].
    Failed,
}

impl<'a> Site<'a> {
    /// A project's own folder, which this locks and scans. The outside store scans only `outside_paths`.
    pub fn in_project(
        store: &Store,
        settings: &'a Settings,
        operation: Operation,
        outside_paths: Vec<PathBuf>,
    ) -> Result<Self> {
        let lock = store.lock(Lock::patience())?;
        let scan = scan_for(
            operation,
            take_scan(store, settings, &lock, operation, &outside_paths, None),
        )?;
        let baseline = Baseline {
            store: store.clone(),
            settings,
            lock,
            operation,
            outside_paths,
            scan,
        };
        Ok(Self {
            baseline: Some(baseline),
            ..Self::in_folder(&store.project.root, store)?
        })
    }

    /// Any other folder, to be filled from `store`.
    pub fn in_folder(root: &Path, store: &Store) -> Result<Self> {
        let own_names = if store.project.is_outside() {
            NameCheck::OutsideProjects
        } else {
            NameCheck::WithInnerGitFolders
        };
        Ok(Self {
            root: root.into(),
            content_dir: store.dir.clone(),
            objects: store.objects()?,
            histories: HistoryCopy::folder()?,
            git_trust: Trust::Own,
            own_names,
            baseline: None,
            reread: HashSet::new(),
        })
    }

    /// A folder to be filled with what has been fetched from a remote.
    pub fn for_rescue(root: &Path, reader: &RemoteReader) -> Result<Self> {
        Ok(Self {
            root: root.into(),
            content_dir: reader.dir().into(),
            objects: reader.objects()?,
            histories: reader.histories(),
            git_trust: Trust::Foreign,
            own_names: NameCheck::AnySystem,
            baseline: None,
            reread: HashSet::new(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// What the scan holds of the folder. Without a scan, a view of nothing.
    pub fn present(&self) -> Result<View<'_>> {
        let tree = match self.scan() {
            Some(TreeScan::Previewed(preview)) => Some(preview.tree()),
            Some(TreeScan::Captured(snapshot)) => Some(snapshot.tree),
            Some(TreeScan::Gone | TreeScan::Failed) | None => None,
        };
        View::of_tree(&self.objects, tree)
    }

    /// Reads those of the paths that the scan holds as files, and scans again if it took any for unchanged
    /// that is not. Returns whether it did.
    pub fn refresh(&mut self, paths: &[BString]) -> Result<bool> {
        let present = self.present()?;
        let mut files = Vec::new();
        for path in paths {
            files.extend(
                present
                    .item(path)?
                    .and_then(|item| ScannedFile::new(path, item)),
            );
        }
        self.rescan_stale(&files)
    }

    pub(super) fn rescan_stale(&mut self, files: &[ScannedFile]) -> Result<bool> {
        if !self.has_cached_scan() {
            return Ok(false);
        }
        self.rescan(proof::stale_among(&self.root, files)?)
    }

    /// Files outside any project have no cache, and have just been read.
    fn has_cached_scan(&self) -> bool {
        self.project().is_some_and(|project| !project.is_outside()) && !self.scan_has_failed()
    }

    /// Scans again, reading these files whatever their stats say, and even if they are bulk data past the
    /// limit. Returns whether it did.
    pub(super) fn rescan(&mut self, files: HashSet<BString>) -> Result<bool> {
        if files.is_empty() || !self.has_cached_scan() {
            return Ok(false);
        }
        let Some(baseline) = &mut self.baseline else {
            return Ok(false);
        };
        let Baseline {
            store,
            settings,
            lock,
            operation,
            ..
        } = baseline;
        self.reread.extend(files);
        let scanned = take_scan(store, settings, lock, *operation, &[], Some(&self.reread));
        baseline.scan = scan_for(*operation, scanned)?;
        self.objects = baseline.store.objects()?;
        Ok(true)
    }

    /// The bulk files on the disk that the changes would replace, and that the scan has left out.
    pub(super) fn unheld_bulk_among(&self, changes: &[Change]) -> Result<HashSet<BString>> {
        let present = self.present()?;
        let is_unheld = |change: &&Change| {
            change.old.is_none()
                && present
                    .omission(&change.path)
                    .is_some_and(Note::is_about_bulk)
                && under(&self.root, &change.path).is_file()
        };
        Ok(changes
            .iter()
            .filter(is_unheld)
            .map(|change| change.path.clone())
            .collect())
    }

    /// The files of which the store has only a damaged copy, where the user expects one.
    pub(super) fn unsound_among(&self, files: &[ScannedFile]) -> Result<HashSet<BString>> {
        match self.baseline_to_save() {
            Some(baseline) => proof::unsound_among(&baseline.store, files),
            None => Ok(HashSet::new()),
        }
    }

    pub fn scan_has_failed(&self) -> bool {
        matches!(self.scan(), Some(TreeScan::Failed))
    }

    fn scan(&self) -> Option<&TreeScan> {
        Some(&self.baseline.as_ref()?.scan)
    }

    pub(super) fn project(&self) -> Option<&Project> {
        Some(&self.baseline.as_ref()?.store.project)
    }

    pub(super) fn store_id(&self) -> Option<String> {
        Some(self.baseline.as_ref()?.store.record.id.clone())
    }

    pub(super) fn outside_paths(&self) -> &[PathBuf] {
        self.baseline
            .as_ref()
            .map_or(&[], |baseline| &baseline.outside_paths)
    }

    pub(super) fn name_check(&self, trust: Trust) -> NameCheck {
        match trust {
            Trust::Own => self.own_names,
            Trust::Foreign => trust.name_check(),
        }
    }

    pub(super) fn content_dir(&self) -> &Path {
        &self.content_dir
    }

    pub(super) fn git_backup(&self) -> GitBackup<'_> {
        let placement = match self.baseline {
            Some(_) => Placement::InPlace,
            None => Placement::Elsewhere,
        };
        GitBackup {
            objects: &self.objects,
            histories: &self.histories,
            trust: self.git_trust,
            placement,
        }
    }

    /// Where the scan failed and the user said to go on, lets a file be replaced if the newest snapshot has
    /// some version of it. Otherwise the changes are returned as they are.
    pub(super) fn replaceable(&self, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        let Some(Baseline {
            scan: TreeScan::Failed,
            store,
            ..
        }) = &self.baseline
        else {
            return Ok(changes);
        };
        let newest = store.latest_readable(&self.objects)?;
        let newest = View::of_tree(&self.objects, newest.map(|snapshot| snapshot.tree))?;
        for change in &mut changes {
            let Some(known) = newest.item(&change.path)?.filter(|item| !item.is_dir()) else {
                continue;
            };
            // A file that cannot be read stays unknown, and the plan reports it as being in the way.
            if let Ok(OnDisk::Blob(kind, id)) =
                OnDisk::read(&under(&self.root, &change.path), known.kind)
            {
                change.old = Some(Item { kind, id, ..known });
            }
        }
        changes.retain(|change| change.old != change.new);
        Ok(changes)
    }

    /// `None` where no snapshots are taken.
    fn baseline_to_save(&self) -> Option<&Baseline<'a>> {
        self.baseline
            .as_ref()
            .filter(|baseline| baseline.operation != Operation::RestoreWithoutBackup)
    }

    /// Makes the scan a snapshot, unless it is one already.
    pub(super) fn save_before(&self, dumps: &[TakenDump]) -> Result<Option<Checkpoint>> {
        let Some(Baseline {
            store,
            lock,
            operation,
            scan,
            ..
        }) = self.baseline_to_save()
        else {
            return Ok(None);
        };
        let writer = store.writer();
        let seq = match scan {
            TreeScan::Previewed(preview) if !dumps.is_empty() => {
                let mut draft = preview.to_draft();
                let mut parts = Parts::read(&self.objects, draft.tree)?;
                parts.dumps = capture::store_dumps(&writer, dumps)?;
                draft.tree = parts.write(&writer)?;
                draft.subject = operation.subject("before");
                store.add_snapshot(lock, &writer, draft)?.seq
            }
            TreeScan::Failed => anyhow::bail!("the working tree could not be scanned"),
            TreeScan::Gone => return Ok(Some(Checkpoint::Gone)),
            TreeScan::Captured(snapshot) | TreeScan::Previewed(Preview::Saved(snapshot)) => {
                snapshot.seq
            }
            TreeScan::Previewed(Preview::Unsaved(draft)) => {
                let draft = Draft {
                    subject: operation.subject("before"),
                    ..draft.clone()
                };
                store.add_snapshot(lock, &writer, draft)?.seq
            }
        };
        Ok(Some(Checkpoint::Snapshot(seq)))
    }

    pub(super) fn save_after(&self) -> Result<Option<Checkpoint>> {
        let Some(baseline) = self.baseline_to_save() else {
            return Ok(None);
        };
        let Baseline {
            store,
            settings,
            lock,
            outside_paths,
            ..
        } = baseline;
        let subject = baseline.operation.subject("after");
        scan::snapshot_after(store, settings, lock, outside_paths, &subject).map(Some)
    }

    /// The same, where only `steps` were carried out, so that most folders need not be scanned again.
    pub(super) fn save_after_files(&self, steps: &[Step]) -> Result<Option<Checkpoint>> {
        let Some(Baseline {
            scan: TreeScan::Captured(_),
            store,
            settings,
            lock,
            operation,
            ..
        }) = self.baseline_to_save()
        else {
            return self.save_after();
        };
        let folders = folders_around(steps);
        let subject = operation.subject("after");
        let request = CaptureRequest {
            sight: Sight::Changed(&folders),
            ..CaptureRequest::new(&subject)
        };
        let snapshot = scan::save(store, settings, lock, request)?;
        Ok(Some(Checkpoint::Snapshot(snapshot.seq)))
    }
}

/// Those on the way to a step, and its own path.
fn folders_around(steps: &[Step]) -> Vec<BString> {
    let paths = steps.iter().flat_map(|step| prefixes(&step.path));
    let folders = HashSet::<&[u8]>::from_iter(paths.chain([&b""[..]]));
    folders.into_iter().map(BString::from).collect()
}

/// What a scan that has failed means for the operation.
fn scan_for(operation: Operation, scanned: Result<TreeScan>) -> Result<TreeScan> {
    match (scanned, operation) {
        (Err(_), Operation::RestoreWithoutBackup) => Ok(TreeScan::Failed),
        (scanned, Operation::Restore(_)) => scanned.context(
            "could not save the present state, so nothing was changed. --no-backup goes on without that",
        ),
        (scanned, _) => scanned,
    }
}

/// An undo may still be refused after its scan, and a dry run takes no snapshot, so only a real restore
/// saves at once.
fn take_scan(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    operation: Operation,
    outside_paths: &[PathBuf],
    reread: Option<&HashSet<BString>>,
) -> Result<TreeScan> {
    if operation == Operation::Restore(RunMode::Write)
        && !store.project.is_outside()
        && store.project.is_present()?
    {
        let subject = operation.subject("before");
        let request = CaptureRequest {
            reread,
            ..CaptureRequest::new(&subject)
        };
        return scan::save(store, settings, lock, request).map(TreeScan::Captured);
    }
    let preview = scan::preview(store, settings, lock, outside_paths, reread)?;
    Ok(preview.map_or(TreeScan::Gone, TreeScan::Previewed))
}
