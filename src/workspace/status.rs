//! One project's protection, with the facts behind it.

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::open::Workspace;
use crate::capture::BulkStatus;
use crate::config::Pause;
use crate::protection::{HookLookup, ProjectEvidence, Protection};
use crate::publish::{self, PushStatus};
use crate::store::{Note, Store};
use crate::timeline::{DamagedSnapshots, Difference, Revision, RevisionNumber};
use crate::{platform, text};

#[derive(Serialize)]
pub struct ProjectStatus {
    #[serde(flatten)]
    pub facts: StatusFacts,
    #[serde(flatten)]
    pub protection: Protection,
}

#[derive(Default, Serialize)]
pub struct StatusFacts {
    pub project: String,
    /// Whether the shared files, as they are now, are on the remote. That leaves room for gaps.
    pub safe: bool,
    pub exists: bool,
    /// The snapshot that the working tree is compared with.
    pub snapshot: Option<RevisionNumber>,
    #[serde(skip)]
    pub snapshot_time: i64,
    #[serde(flatten)]
    pub difference: Difference,
    pub git_changed: bool,
    pub remote: Option<String>,
    pub branch: Option<String>,
    /// False for a plain folder that has not been pushed by hand yet.
    pub published: bool,
    pub unpushed: usize,
    pub last_push: Option<String>,
    #[serde(skip)]
    pub last_push_time: Option<i64>,
    pub failure: Option<String>,
    pub log: Option<String>,
    pub paused_seconds: Option<u64>,
    pub offline_seconds: Option<u64>,
    pub history_pending: bool,
    /// Whether the local-only files are on the remote, encrypted.
    pub encrypted: bool,
    pub local_only: Vec<HeldPath>,
    /// The files of which the shared version is an older one, because the present one holds a credential.
    #[serde(serialize_with = "text::serialize_paths")]
    pub stale: Vec<BString>,
    pub omitted: Vec<HeldPath>,
    pub bulk: BulkFacts,
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct BulkFacts {
    #[serde(flatten)]
    pub amounts: BulkStatus,
    /// The files and folders that are held as bulk data.
    pub paths: Vec<HeldPath>,
}

/// A path that is local-only or omitted, and why.
#[derive(Serialize)]
pub struct HeldPath {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub reason: &'static str,
}

impl HeldPath {
    pub fn local_only<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Vec<Self> {
        notes
            .into_iter()
            .filter(|note| note.is_local_only())
            .map(Self::of)
            .collect()
    }

    pub fn omitted<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Vec<Self> {
        notes
            .into_iter()
            .filter(|note| note.omitted)
            .map(Self::of)
            .collect()
    }

    pub fn bulk<'a>(notes: impl IntoIterator<Item = &'a Note>) -> Vec<Self> {
        let bulk = notes.into_iter().filter(|note| note.is_bulk());
        bulk.map(Self::of).collect()
    }

    fn of(note: &Note) -> Self {
        Self {
            path: note.path.clone(),
            reason: note.reason.explanation(),
        }
    }
}

impl Workspace {
    /// Compares the working tree with `reference`, or else with the newest snapshot.
    pub fn status(&self, reference: Option<&str>, hooks: HookLookup) -> Result<ProjectStatus> {
        let root = &self.project.root;
        let mut facts = StatusFacts {
            project: text::json_path(&platform::path_bytes(root)),
            exists: platform::exists(root)? && root.is_dir(),
            remote: self.remote()?.map(|remote| remote.to_string()),
            paused_seconds: Pause::Full.remaining().map(|left| left.as_secs()),
            offline_seconds: Pause::Offline.remaining().map(|left| left.as_secs()),
            ..StatusFacts::default()
        };
        let evidence = self.evidence(reference, &mut facts)?;
        let protection = Protection::of(&evidence, &self.settings, hooks);
        facts.add_evidence(evidence)?;
        if self.settings.skips(root) {
            let warning = "This project is under skip_paths, so it is not saved.";
            facts.warnings.push(warning.into());
        }
        Ok(ProjectStatus { facts, protection })
    }

    /// Notes in `facts` what only the store can tell.
    fn evidence(
        &self,
        reference: Option<&str>,
        facts: &mut StatusFacts,
    ) -> Result<ProjectEvidence> {
        if reference.is_none() && !self.project.store_exists()? {
            return Ok(ProjectEvidence::of_unsaved(&self.project, &self.settings));
        }
        let store = self.store()?;
        let base = match reference {
            Some(reference) => Some(self.revision(&store, reference)?),
            None => store.latest(&store.objects()?)?.map(Revision::Saved),
        };
        if let Some(base) = &base {
            facts.snapshot = Some(base.number());
            facts.snapshot_time = base.time();
        }
        let evidence = ProjectEvidence::of_store(&store, &self.settings, base.as_ref())?;
        if let Some(pushes) = &evidence.pushes {
            let has_state = pushes.has_state(pushes.offered_through(), &self.settings);
            facts.encrypted = publish::encrypts(&self.settings) && has_state;
            facts.add_pushes(&store, pushes);
        }
        Ok(evidence)
    }
}

impl StatusFacts {
    fn add_evidence(&mut self, evidence: ProjectEvidence) -> Result<()> {
        self.safe = evidence.are_files_pushed();
        self.published = evidence.is_opted_in;
        self.unpushed = evidence.unpushed;
        let tree = evidence.tree?;
        self.difference = tree.difference;
        self.git_changed = tree.has_git_changed;
        self.local_only = HeldPath::local_only(&tree.notes);
        self.bulk = BulkFacts {
            amounts: tree.bulk,
            paths: HeldPath::bulk(&tree.notes),
        };
        self.stale = tree.stale;
        self.omitted = HeldPath::omitted(&tree.notes);

        let damaged = DamagedSnapshots::from_iter(evidence.damaged);
        self.warnings.extend(damaged.warning());
        self.warnings
            .extend(evidence.no_room.map(|why| format!("{why}.")));
        self.warnings.extend(tree.warnings);
        self.warnings.extend(tree.shortfalls);
        Ok(())
    }

    fn add_pushes(&mut self, store: &Store, pushes: &PushStatus) {
        self.branch = pushes.branch();
        self.last_push_time = pushes.last_push();
        self.last_push = pushes.last_push().map(text::timestamp);
        if let Some((_, failure)) = pushes.failure() {
            self.failure = Some(failure.to_string());
            self.log = Some(text::show_path(&store.log_file()));
        }
        self.history_pending = pushes.is_history_pending();
        self.warnings.extend(pushes.state_warnings());
    }
}
