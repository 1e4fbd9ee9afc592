//! How one project stands. Finding out adds nothing to its store, and needs no network.

use std::path::Path;

use anyhow::Result;
use bstr::BString;

use crate::capture::{self, BulkStatus, Glance, Preview};
use crate::config::{HistoryExtent, Settings};
use crate::platform;
use crate::project::Project;
use crate::publish::{self, Confirmed, PushStatus};
use crate::store::repo_state::RepoState;
use crate::store::{BulkAllowance, Note, Objects, Parts, Snapshot, Store, StoreFile, space};
use crate::timeline::{Difference, Revision, View};

/// Whether the agents' settings have our hooks in force.
#[derive(Default)]
pub struct HookCoverage {
    pub is_any_in_force: bool,
    /// For each agent that has them and does not run them: why, and what to do.
    pub broken: Vec<String>,
}

/// Only the front ends know the agents. It is given a project's root, if there is a project.
pub type HookLookup = fn(Option<&Path>, &Settings) -> HookCoverage;

pub struct ProjectEvidence {
    pub project: Project,
    pub latest: Option<Snapshot>,
    /// The error says why the working tree could not be looked at.
    pub tree: Result<TreeEvidence>,
    /// False for a plain folder that has not been pushed by hand yet.
    pub is_opted_in: bool,
    /// `None` without a store or a remote.
    pub pushes: Option<PushStatus>,
    /// How much of the newest snapshot the remote has.
    pub confirmed: Confirmed,
    /// How many snapshots wait for a push. A damaged one has not been pushed either.
    pub unpushed: usize,
    pub damaged: Vec<u64>,
    /// Whether the last `verify` found damage.
    pub was_found_damaged: bool,
    /// Why no snapshot can be added.
    pub no_room: Option<String>,
    /// The deleted bulk files whose last copies keep the stores past their limit.
    pub kept_past_limit: Vec<String>,
}

/// The working tree, or the newest snapshot if the project's folder is gone.
#[derive(Default)]
pub struct TreeEvidence {
    /// Whether the newest snapshot is just this, bulk data aside. The notes tell of that.
    pub is_saved: bool,
    /// From the snapshot that it was compared with.
    pub difference: Difference,
    pub has_git_changed: bool,
    pub bulk: BulkStatus,
    /// The paths that are not shared.
    pub notes: Vec<Note>,
    /// The files of which an older version is shared, because the present one holds a credential.
    pub stale: Vec<BString>,
    /// The stashes and staged versions that hold local-only content, described.
    pub private_git_state: Vec<String>,
    /// Why a snapshot lacks something, apart from the paths that it omits.
    pub shortfalls: Vec<String>,
    pub warnings: Vec<String>,
}

impl ProjectEvidence {
    /// The differences are those from `base`, or else from the newest snapshot.
    pub fn of_store(store: &Store, settings: &Settings, base: Option<&Revision>) -> Result<Self> {
        let objects = store.objects()?;
        let remote = publish::remote_for(&store.project, settings)?;
        let exists = store.project.root.is_dir();
        let mut glance = None;
        if exists && !settings.skips(&store.project.root) {
            glance = Some(capture::glance(store, settings));
        }
        // A hook may add a snapshot at any time, and the one to judge is the one that the glance found.
        let latest = match &glance {
            Some(Ok(Glance {
                preview: Preview::Saved(snapshot),
                ..
            })) => Some(snapshot.clone()),
            _ => store.latest_readable(&objects)?,
        };
        let newest = latest.clone().map(Revision::Saved);
        let base = base.or(newest.as_ref());
        let tree = match glance {
            Some(glance) => {
                glance.and_then(|glance| TreeEvidence::of_glance(glance, base, latest.as_ref()))
            }
            None if exists => Ok(TreeEvidence::default()),
            None => TreeEvidence::of_deleted(&objects, base),
        };

        let pushes = remote.map(|remote| PushStatus::read(store, &remote));
        let pushes = pushes.transpose()?;
        let offered = pushes.as_ref().map_or(0, PushStatus::offered_through);
        let waiting = store.readable_after(&objects, offered)?;
        let to_push = waiting.snapshots.iter().filter(|one| !one.is_imported());
        let room = space::require_room(&store.dir).and(space::require_under_limit(settings));
        Ok(Self {
            project: store.project.clone(),
            tree,
            is_opted_in: publish::is_opted_in(store)?,
            confirmed: match (&pushes, &latest) {
                (Some(pushes), Some(latest)) => pushes.confirmed(latest.seq, settings),
                _ => Confirmed::Nothing,
            },
            latest,
            pushes,
            unpushed: to_push.count() + waiting.damaged.len(),
            damaged: waiting.damaged,
            was_found_damaged: platform::exists(&store.path(StoreFile::FoundDamaged))?,
            kept_past_limit: kept_past_limit(store, settings)?,
            no_room: room.err().map(|error| format!("{error:#}")),
        })
    }

    /// For a project that has no store. Looking must not make one.
    pub fn of_unsaved(project: &Project, settings: &Settings) -> Self {
        let look = || {
            if settings.skips(&project.root) {
                return Ok(TreeEvidence::default());
            }
            let (_scratch, store) = Store::temporary(project)?;
            let mut settings = settings.clone();
            settings.history = HistoryExtent::Off;
            TreeEvidence::of_glance(capture::glance(&store, &settings)?, None, None)
        };
        Self {
            project: project.clone(),
            latest: None,
            tree: look(),
            is_opted_in: project.is_repository(),
            pushes: None,
            confirmed: Confirmed::Nothing,
            unpushed: 0,
            damaged: Vec::new(),
            was_found_damaged: false,
            no_room: None,
            kept_past_limit: Vec::new(),
        }
    }

    /// Whether the newest snapshot is all that there is to save.
    pub fn is_saved(&self) -> bool {
        self.tree.as_ref().is_ok_and(|tree| tree.is_saved)
    }

    /// Whether the shared files, as they are now, are on the remote.
    pub fn are_files_pushed(&self) -> bool {
        self.is_saved() && self.confirmed >= Confirmed::Files
    }
}

impl TreeEvidence {
    fn of_glance(
        glance: Glance,
        base: Option<&Revision>,
        latest: Option<&Snapshot>,
    ) -> Result<Self> {
        let old = View::of_any(&glance.objects, base)?;
        let new = View::of_tree(&glance.objects, Some(glance.preview.tree()))?;
        let is_same_but_for_bulk = |latest: &Snapshot| {
            let matches = |parts: Parts| {
                parts
                    == Parts {
                        bulk: parts.bulk,
                        dumps: parts.dumps,
                        ..new.parts
                    }
            };
            !latest.is_imported() && latest.parts(&glance.objects).is_ok_and(matches)
        };
        let mut difference = Difference::of(&old.changes(&new)?);
        // A glance reads no bulk data, so a changed file of that is missing from it.
        let is_unread = |path: &mut BString| new.omission(path).is_some_and(Note::is_about_bulk);
        difference
            .modified
            .extend(difference.removed.extract_if(.., is_unread));
        Ok(Self {
            is_saved: matches!(glance.preview, Preview::Saved(_))
                || latest.is_some_and(is_same_but_for_bulk),
            bulk: glance.bulk,
            difference,
            has_git_changed: old.parts.git != new.parts.git,
            stale: stale_paths(&new)?,
            private_git_state: private_git_state(&new)?,
            notes: new.notes.values().cloned().collect(),
            shortfalls: glance.shortfalls,
            warnings: glance.warnings,
        })
    }

    fn of_deleted(objects: &Objects, base: Option<&Revision>) -> Result<Self> {
        let old = View::of_any(objects, base)?;
        let nothing = View::of_any(objects, None)?;
        Ok(Self {
            is_saved: base.is_some(),
            difference: Difference::of(&old.changes(&nothing)?),
            has_git_changed: old.parts.git != nothing.parts.git,
            stale: stale_paths(&old)?,
            private_git_state: private_git_state(&old)?,
            notes: old.notes.values().cloned().collect(),
            ..Self::default()
        })
    }
}

fn kept_past_limit(store: &Store, settings: &Settings) -> Result<Vec<String>> {
    match BulkAllowance::in_force(store, settings) {
        Some(allowance) if space::total_size()? > allowance.store_limit => {
            Ok(allowance.last_copies)
        }
        _ => Ok(Vec::new()),
    }
}

fn private_git_state(view: &View) -> Result<Vec<String>> {
    let states = RepoState::read_all(view.objects, view.parts.git)?;
    Ok(states.iter().flat_map(RepoState::private_parts).collect())
}

fn stale_paths(view: &View) -> Result<Vec<BString>> {
    let stand_ins = view.objects.files(view.parts.stand_ins)?;
    Ok(stand_ins.into_iter().map(|file| file.name).collect())
}
