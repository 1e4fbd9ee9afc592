//! The answer to "am I safe?".

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::open::Workspace;
use crate::config::{HistoryExtent, Settings, pause};
use crate::publish::{self, PushStatus};
use crate::store::{Note, Store, space};
use crate::timeline::{DamagedSnapshots, Difference, Revision, RevisionNumber, View};
use crate::{capture, platform, restore, text};

#[derive(Default, Serialize)]
pub struct ProjectStatus {
    pub project: String,
    /// Whether the working tree, as it is now, is on the remote.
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
    pub history_pending: bool,
    /// Whether the local-only files are on the remote, encrypted.
    pub encrypted: bool,
    pub local_only: Vec<HeldPath>,
    pub omitted: Vec<HeldPath>,
    pub warnings: Vec<String>,
}

/// A path that is local-only or omitted, and why.
#[derive(Serialize)]
pub struct HeldPath {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub reason: &'static str,
}

impl HeldPath {
    pub fn local_only(view: &View) -> Vec<Self> {
        view.notes
            .values()
            .filter(|note| !note.omitted)
            .map(Self::of)
            .collect()
    }

    pub fn omitted(view: &View) -> Vec<Self> {
        view.notes
            .values()
            .filter(|note| note.omitted)
            .map(Self::of)
            .collect()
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
    pub fn status(&self, reference: Option<&str>) -> Result<ProjectStatus> {
        let root = &self.project.root;
        let mut status = ProjectStatus {
            project: text::json_path(&platform::path_bytes(root)),
            exists: platform::exists(root)? && root.is_dir(),
            remote: self.remote()?.map(|remote| remote.to_string()),
            paused_seconds: pause::remaining().map(|left| left.as_secs()),
            ..ProjectStatus::default()
        };
        if self.settings.skips(root) {
            status
                .warnings
                .push("This project is under skip_paths, so it is not saved.".into());
            return Ok(status);
        }
        if let Some(store) = Store::open(&self.project)? {
            self.fill_status(&mut status, &store, &self.settings, reference)?;
            return Ok(status);
        }
        // Looking must not make a store, so the project is scanned into a temporary one, without its history.
        let (_scratch, store) = Store::temporary(&self.project)?;
        let mut settings = self.settings.clone();
        settings.history = HistoryExtent::Off;
        self.fill_status(&mut status, &store, &settings, reference)?;
        Ok(status)
    }

    fn fill_status(
        &self,
        status: &mut ProjectStatus,
        store: &Store,
        scan_settings: &Settings,
        reference: Option<&str>,
    ) -> Result<()> {
        let base = match reference {
            Some(reference) => Some(self.revision(store, reference)?),
            None => store.latest(&store.objects()?)?.map(Revision::Saved),
        };
        let now = restore::working_tree(store, scan_settings, &[])?;
        status.add_differences(store, base.as_ref(), now.as_ref())?;
        status.published = publish::is_opted_in(store)?;

        let pushes = self.push_status(store)?;
        status.add_unpushed(
            store,
            pushes.as_ref().map_or(0, PushStatus::offered_through),
        )?;
        if let Some(pushes) = pushes {
            // A project whose folder is gone is safe if its last snapshot is.
            let current = match now {
                Some(now) => now.seq(),
                None => Some(store.last_number()?),
            };
            status.safe = current.is_some_and(|seq| pushes.is_pushed(seq));
            status.add_pushes(store, &pushes, &self.settings);
        }
        let limits = space::require_room(&store.dir)
            .and_then(|()| space::require_under_limit(&self.settings));
        if let Err(error) = limits {
            status.warnings.push(format!("{error}."));
        }
        status.warnings.extend(capture::standing_warnings(store));
        Ok(())
    }
}

impl ProjectStatus {
    fn add_differences(
        &mut self,
        store: &Store,
        base: Option<&Revision>,
        now: Option<&Revision>,
    ) -> Result<()> {
        let objects = store.objects()?;
        let old = View::of_any(&objects, base)?;
        let new = View::of_any(&objects, now)?;
        self.difference = Difference::of(&old.changes(&new)?);
        self.git_changed = old.parts.git != new.parts.git;
        if let Some(base) = base {
            self.snapshot = Some(base.number());
            self.snapshot_time = base.time();
        }
        let described = if now.is_some() { &new } else { &old };
        self.local_only = HeldPath::local_only(described);
        self.omitted = HeldPath::omitted(described);
        Ok(())
    }

    /// Counts the snapshots after `offered`. A damaged one has not been pushed either.
    fn add_unpushed(&mut self, store: &Store, offered: u64) -> Result<()> {
        let waiting = store.readable_after(&store.objects()?, offered)?;
        let to_push = waiting
            .snapshots
            .iter()
            .filter(|snapshot| !snapshot.is_imported());
        self.unpushed = to_push.count() + waiting.damaged.len();
        self.warnings
            .extend(DamagedSnapshots::from_iter(waiting.damaged).warning());
        Ok(())
    }

    fn add_pushes(&mut self, store: &Store, pushes: &PushStatus, settings: &Settings) {
        self.encrypted =
            publish::encrypts(settings) && pushes.has_state(pushes.offered_through(), settings);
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
