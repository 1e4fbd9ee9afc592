//! A transaction's action in the ledger.

use anyhow::Result;

use super::dumps::ReadyDumps;
use super::plan::Plan;
use super::site::Site;
use crate::project::Project;
use crate::shell::{Footprint, MAX_FOOTPRINT_PATHS, Touch};
use crate::store::Store;
use crate::text;
use crate::timeline::{self, Action, ActionKind, Checkpoint, Claim, Ledger, Touched};

/// The action to record, and the store whose ledger takes it.
pub struct LedgerEntry<'a> {
    store: &'a Store,
    pub action: Action,
}

/// One site, once it has been saved.
pub(super) struct RecordedSite<'a> {
    pub site: &'a Site<'a>,
    pub plan: &'a Plan,
    pub dumps: ReadyDumps<'a>,
    /// `None` if nothing there can be lost, or the user said not to save.
    pub before: Option<Checkpoint>,
}

impl<'a> LedgerEntry<'a> {
    /// `agent` is who asks, such as `cli`.
    pub fn new(store: &'a Store, kind: ActionKind, agent: &str, summary: &str) -> Self {
        let action = Action {
            started: Action::now(),
            session: agent.into(),
            agent: agent.into(),
            kind,
            tool: kind.name(),
            summary: timeline::summarize(summary),
            ..Action::default()
        };
        Self { store, action }
    }

    /// The rest of step 2. Returns the action's id, unless the ledger failed and the operation goes on.
    pub(super) fn open(
        &mut self,
        sites: &[RecordedSite],
        unrecorded: &mut Vec<String>,
    ) -> Result<Option<i64>> {
        for RecordedSite { site, before, .. } in sites {
            let (Some(project), Some(before)) = (site.project(), *before) else {
                continue;
            };
            if is_acting_project(self.store, project) {
                self.action.before = Some(before);
                continue;
            }
            let paths = site.outside_paths().iter();
            self.action.touched.push(Touched {
                root: project.stored_name(),
                store: site.store_id().filter(|_| !project.is_outside()),
                before,
                after: None,
                paths: paths.map(|path| text::quote_path(path)).collect(),
                is_routine: false,
            });
        }
        self.action.claim = Some(self.claim(sites));
        let error = match Ledger::with(self.store, |ledger| ledger.add(&self.action)) {
            Ok(id) => return Ok(Some(id)),
            Err(error) => error,
        };
        // The ledger is the only record of what has been undone, so an undo cannot do without it. A
        // restore goes on, because a broken ledger must not keep anybody from their files.
        if self.action.kind == ActionKind::Undo {
            return Err(error.context("could not record the undo, so nothing was changed"));
        }
        // With `--no-backup` nothing was saved, and the user expects no undo.
        if let Some(before) = sites.iter().find_map(|recorded| recorded.before) {
            let mut problem = format!(
                "the restore could not be recorded, so `undo` cannot take it back: {error:#}"
            );
            if let Some(seq) = before.seq() {
                problem += &format!(". The state before it is snapshot {seq}");
            }
            unrecorded.push(problem);
        }
        Ok(None)
    }

    /// What else changes meanwhile, such as a server's log, is not the transaction's to take back.
    fn claim(&self, sites: &[RecordedSite]) -> Claim {
        let mut footprint = Footprint::empty();
        for RecordedSite { site, plan, .. } in sites {
            let Some(project) = site.project() else {
                continue;
            };
            if plan.steps.len() > MAX_FOOTPRINT_PATHS / 2 {
                footprint.add(project.root.clone(), Touch::Fills, None);
                continue;
            }
            for step in &plan.steps {
                footprint.add(project.path_of(&step.path), Touch::Writes, None);
            }
        }
        let mut claim = Claim::new(&footprint, &self.store.project);
        let present = sites.iter().flat_map(|recorded| &recorded.dumps.present);
        claim.dumps = present.map(|taken| taken.name.clone()).collect();
        claim.loads_dumps = sites.iter().any(|recorded| !recorded.dumps.is_empty());
        claim
    }

    /// The rest of step 5.
    pub(super) fn close<'s>(
        mut self,
        ends: impl Iterator<Item = (&'s Site<'s>, Option<Checkpoint>)>,
    ) -> Result<()> {
        for (site, after) in ends {
            let Some(project) = site.project() else {
                continue;
            };
            if is_acting_project(self.store, project) {
                self.action.after = after;
            }
            let name = project.stored_name();
            if let Some(touched) = self
                .action
                .touched
                .iter_mut()
                .find(|touched| touched.root == name)
            {
                touched.after = after;
            }
        }
        Ledger::with(self.store, |ledger| ledger.close(&self.action))
    }
}

/// An action holds its own project's snapshots itself, and lists all others as touched.
fn is_acting_project(ledger_store: &Store, project: &Project) -> bool {
    *project == ledger_store.project && !project.is_outside()
}
