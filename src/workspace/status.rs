//! The answer to "am I safe?".

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::Workspace;
use crate::config::pause;
use crate::publish;
use crate::store::{Note, Store, retention};
use crate::text;
use crate::timeline::{Difference, View};

#[derive(Default, Serialize)]
pub struct Status {
    pub project: String,
    /// Whether the working tree, as it is now, is on the remote.
    pub safe: bool,
    pub exists: bool,
    /// The snapshot that the working tree is compared with.
    pub snapshot: Option<u64>,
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
    pub local_only: Vec<Held>,
    pub omitted: Vec<Held>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Held {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub reason: &'static str,
}

impl Held {
    /// The view's local-only or omitted paths.
    pub fn all(view: &View, omitted: bool) -> Vec<Self> {
        let held = |note: &Note| Self {
            path: note.path.clone(),
            reason: note.reason.explanation(),
        };
        view.notes
            .values()
            .filter(|note| note.omitted == omitted)
            .map(held)
            .collect()
    }
}

impl Workspace {
    pub fn status(&self, reference: Option<&str>) -> Result<Status> {
        let remote = self.remote()?;
        let mut status = Status {
            project: text::json_path(&crate::platform::path_bytes(&self.project.root)),
            exists: self.project.root.is_dir(),
            remote: remote.as_ref().map(ToString::to_string),
            paused_seconds: pause::remaining().map(|left| left.as_secs()),
            ..Status::default()
        };
        if self.settings.skips(&self.project.root) {
            status
                .warnings
                .push("This project is under skip_paths, so it is not saved.".into());
            return Ok(status);
        }
        // Looking must not make a store, so a project that has none is scanned into a temporary one.
        let (scratch, store) = match Store::open(&self.project)? {
            Some(store) => (None, store),
            None => {
                Store::temporary(&self.project).map(|(scratch, store)| (Some(scratch), store))?
            }
        };
        let objects = store.objects()?;
        let base = reference.map_or_else(
            || store.lax_latest(&objects),
            |reference| self.snapshot(&store, reference).map(Some),
        )?;
        let mut settings = self.settings.clone();
        if scratch.is_some() {
            settings.history = crate::config::HistoryExtent::Off;
        }
        let now = crate::restore::present(
            &store,
            &settings,
            &store.lock(crate::store::Lock::patience())?,
            &[],
        )?;
        let (old, new) = (
            View::of_any(&objects, base.as_ref())?,
            View::of_any(&objects, now.as_ref())?,
        );
        (status.difference, status.git_changed) = (
            Difference::of(&old.changes(&new)?),
            old.parts.git != new.parts.git,
        );
        (status.snapshot, status.snapshot_time) =
            base.map_or((None, 0), |base| (Some(base.seq), base.time));
        let described = if now.is_some() { &new } else { &old };
        (status.local_only, status.omitted) =
            (Held::all(described, false), Held::all(described, true));
        status.published = publish::lax_is_opted_in(&store);
        let standing = self.standing(&store);
        let waiting = store.lax_snapshots_after(
            &objects,
            standing
                .as_ref()
                .map_or(0, |standing| standing.offered_through()),
        )?;
        status.unpushed = waiting
            .iter()
            .filter(|snapshot| !snapshot.is_imported())
            .count();
        if let Some(standing) = standing {
            let current = now.map_or(store.last_number()?, |now| now.seq);
            status.safe = standing.is_pushed(current);
            status.encrypted = !self.settings.encrypt_to.is_empty()
                && standing.has_state(standing.offered_through(), &self.settings);
            (status.branch, status.last_push_time) = (standing.branch(), standing.last_push());
            status.last_push = standing.last_push().map(text::timestamp);
            status.failure = standing.failure().map(|(_, failure)| failure.to_string());
            status.log = status
                .failure
                .as_ref()
                .map(|_| text::show_path(&store.log_file()));
            status.history_pending = standing.is_history_pending();
            status.warnings.extend(standing.state_warnings());
        }
        let limits = retention::require_room(&store.dir)
            .and_then(|()| retention::require_under_limit(&self.settings));
        status.warnings.extend(
            limits
                .err()
                .map(|error| format!("{error}."))
                .into_iter()
                .chain(crate::capture::standing_warnings(&store)),
        );
        Ok(status)
    }
}
