//! The one way to write into a working tree. It keeps the promise that restoring loses nothing, and that
//! bytes come back as they were.
//!
//! 1. **Plan.** Compare what is wanted with a scan of the tree. Only what that scan holds may be replaced
//!    or deleted, and each such file and its stored copy are read to prove that.
//! 2. **Save.** Make the scan a snapshot, and open an action in the ledger.
//! 3. **Apply.** Write the files, checking each again just before it is replaced. Then the repositories.
//! 4. **Verify.** Check that the disk has what each step was to leave there.
//! 5. **Record.** Take a snapshot of the result, and close the action, so that it can be undone.
//!
//! An error in the first two steps ends the transaction with nothing changed. After that, nothing stops
//! it: each failure goes into the report, and makes that a failure.
//!
//! The modules that write are private to this one, and a [`Site`] cannot be made without its scan.

mod apply;
mod git;
mod outputs;
mod plan;
mod proof;
mod site;
mod verify;

use anyhow::{Context, Result};
use rayon::ThreadPool;

use self::git::HistoryNotSaved;
pub use self::git::{RepositoryScope, WantedRepository};
pub use self::outputs::Outputs;
pub use self::plan::Plan;
use self::proof::ScannedFile;
pub use self::site::{Operation, Site};

use super::disk::Trust;
use super::report::{RestoreReport, RunMode, Skipped, Verb};
use crate::project::Project;
use crate::shell::{Footprint, MAX_FOOTPRINT_PATHS, Touch};
use crate::store::{Store, join};
use crate::timeline::{self, Action, ActionKind, Change, Checkpoint, Claim, Ledger, Touched};
use crate::{platform, text};

/// What a command wants one site to become.
pub struct Wanted {
    /// From [`Site::present`] to the wanted state.
    pub changes: Vec<Change>,
    pub outputs: Outputs,
    pub trust: Trust,
    pub repositories: Vec<WantedRepository>,
}

/// The action to record, and the store whose ledger takes it.
pub struct LedgerEntry<'a> {
    store: &'a Store,
    pub action: Action,
}

/// What happened at one site. Paths are relative to its root.
pub struct SiteReport {
    /// `None` for a folder that is no project.
    pub project: Option<Project>,
    pub report: RestoreReport,
    /// Those whose history the backup lacks. They are apart from the report's skipped paths, since they
    /// do not fail a rescue.
    pub unsaved_repositories: Vec<Skipped>,
}

/// What a transaction did, in the order in which the sites were planned.
#[derive(Default)]
pub struct TransactionReport {
    pub sites: Vec<SiteReport>,
    /// Its id in the ledger.
    pub action: Option<i64>,
    /// What could not be saved or recorded around the writes.
    pub unrecorded: Vec<String>,
}

#[derive(Default)]
pub struct Transaction<'a> {
    sites: Vec<PlannedSite<'a>>,
}

struct PlannedSite<'a> {
    site: Site<'a>,
    plan: Plan,
    repositories: Vec<WantedRepository>,
}

/// Where a site stood before the writes. `None` if nothing there can be lost, or the user said not to save.
type SavedStates = Vec<Option<Checkpoint>>;

impl<'a> Transaction<'a> {
    /// Step 1, once for each site. It changes no file, and the caller may still refuse the plan. `want` is
    /// asked again if the scan turns out to be stale.
    pub fn plan(
        &mut self,
        mut site: Site<'a>,
        mut want: impl FnMut(&Site) -> Result<Wanted>,
    ) -> Result<&Plan> {
        let mut draft = |site: &Site| {
            let Wanted {
                changes,
                outputs,
                trust,
                repositories,
            } = want(site)?;
            let changes = site.replaceable(changes)?;
            let names = site.name_check(trust);
            let mut plan = Plan::new(site.root(), &site.present()?, changes, trust, names)?;
            outputs.backdate(&mut plan.steps);
            anyhow::Ok((plan, repositories))
        };
        let (mut plan, mut repositories) = draft(&site)?;
        if site.rescan_stale(&ScannedFile::touched_by(&plan.steps))? {
            (plan, repositories) = draft(&site)?;
        }
        plan.spare_only_copies(&site.unsound_among(&ScannedFile::touched_by(&plan.steps))?);
        self.sites.push(PlannedSite {
            site,
            plan,
            repositories,
        });
        Ok(&self.sites[self.sites.len() - 1].plan)
    }

    /// Whether it would write no file and mend no repository.
    pub fn is_empty(&self) -> bool {
        let is_idle = |planned: &PlannedSite| {
            let mut steps = planned.plan.steps.iter();
            planned.repositories.is_empty() && steps.all(|step| step.verb == Verb::RemoveFolder)
        };
        self.sites.iter().all(is_idle)
    }

    /// What [`Self::commit`] would do.
    pub fn preview(&self) -> TransactionReport {
        TransactionReport {
            sites: self.sites.iter().map(PlannedSite::preview).collect(),
            ..TransactionReport::default()
        }
    }

    /// Steps 2 to 5. Writing into folders that are no project needs no ledger entry.
    pub fn commit(self, mut entry: Option<LedgerEntry>) -> Result<TransactionReport> {
        let threads = platform::threads()?;
        let mut outcome = TransactionReport::default();

        let before = self.save()?;
        if let Some(entry) = &mut entry {
            outcome.action = self.open_action(entry, &before, &mut outcome.unrecorded)?;
        }

        for (planned, before) in self.sites.iter().zip(&before) {
            let mut written = planned.apply_and_verify(threads);
            written.report.safety = before.and_then(Checkpoint::seq);
            outcome.sites.push(written);
        }

        let after = self.save_result(&mut outcome.unrecorded);
        if let (Some(entry), Some(id)) = (entry, outcome.action) {
            let action = Action {
                id,
                failed: outcome.has_failed_writes(),
                ..entry.action
            };
            if let Err(error) = self.close_action(entry.store, action, &after) {
                outcome.unrecorded.push(format!(
                    "the changes were made, but the end of action {id} could not be recorded: {error:#}"
                ));
            }
        }
        Ok(outcome)
    }

    /// Step 2: every site is in a snapshot before any is written to.
    fn save(&self) -> Result<SavedStates> {
        let saved: Result<_> = self
            .sites
            .iter()
            .map(|planned| planned.site.save_before())
            .collect();
        saved.context("could not save the present state first, so nothing was changed")
    }

    /// The rest of step 2. Returns the action's id, unless the ledger failed and the operation goes on.
    fn open_action(
        &self,
        entry: &mut LedgerEntry,
        before: &SavedStates,
        unrecorded: &mut Vec<String>,
    ) -> Result<Option<i64>> {
        for (planned, before) in self.sites.iter().zip(before) {
            let (Some(project), Some(before)) = (planned.site.project(), *before) else {
                continue;
            };
            if is_acting_project(entry.store, project) {
                entry.action.before = Some(before);
                continue;
            }
            let paths = planned.site.outside_paths().iter();
            entry.action.touched.push(Touched {
                root: project.stored_name(),
                store: planned.site.store_id().filter(|_| !project.is_outside()),
                before,
                after: None,
                paths: paths.map(|path| text::quote_path(path)).collect(),
            });
        }
        entry.action.claim = Some(Claim::new(&self.footprint(), &entry.store.project));
        let error = match Ledger::with(entry.store, |ledger| ledger.add(&entry.action)) {
            Ok(id) => return Ok(Some(id)),
            Err(error) => error,
        };
        // The ledger is the only record of what has been undone, so an undo cannot do without it. A
        // restore goes on, because a broken ledger must not keep anybody from their files.
        if entry.action.kind == ActionKind::Undo {
            return Err(error.context("could not record the undo, so nothing was changed"));
        }
        // With `--no-backup` nothing was saved, and the user expects no undo.
        if let Some(before) = before.iter().flatten().next() {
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
    fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::empty();
        for PlannedSite { site, plan, .. } in &self.sites {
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
        footprint
    }

    /// Step 5: the snapshots of the result.
    fn save_result(&self, unrecorded: &mut Vec<String>) -> SavedStates {
        let mut after = Vec::new();
        for planned in &self.sites {
            let saved = if planned.repositories.is_empty() {
                planned.site.save_after_files(&planned.plan.steps)
            } else {
                planned.site.save_after()
            };
            if let Err(error) = &saved {
                unrecorded.push(format!(
                    "the changes were made, but no snapshot of the result could be taken: {error:#}. \
                     Run `claude-backup save` once that is put right"
                ));
            }
            after.push(saved.unwrap_or(None));
        }
        after
    }

    /// The rest of step 5.
    fn close_action(&self, store: &Store, mut action: Action, after: &SavedStates) -> Result<()> {
        for (planned, after) in self.sites.iter().zip(after) {
            let Some(project) = planned.site.project() else {
                continue;
            };
            if is_acting_project(store, project) {
                action.after = *after;
            }
            let name = project.stored_name();
            if let Some(touched) = action
                .touched
                .iter_mut()
                .find(|touched| touched.root == name)
            {
                touched.after = *after;
            }
        }
        Ledger::with(store, |ledger| ledger.close(&action))
    }
}

impl PlannedSite<'_> {
    /// Steps 3 and 4.
    fn apply_and_verify(&self, threads: &ThreadPool) -> SiteReport {
        let root = self.site.root();
        let content = self.site.content_dir();
        let plan = &self.plan;
        let applied = threads.install(|| apply::write_files(root, content, &plan.steps));
        let mut report = threads.install(|| verify::check(root, applied.attempts));
        report.skipped.splice(0..0, plan.skipped.iter().cloned());

        let mut unsaved_repositories = Vec::new();
        for wanted in &self.repositories {
            let failure = |error| Skipped::because(&join(&wanted.state.path(), b".git"), &error);
            match git::restore(&self.site.git_backup(), root, wanted, RunMode::Write) {
                Ok(done) => report.git.extend(done),
                Err(error) if error.is::<HistoryNotSaved>() => {
                    unsaved_repositories.push(failure(error))
                }
                Err(error) => report.skipped.push(failure(error)),
            }
        }
        // This comes last, because a folder's own mode may forbid looking into it or writing there.
        report.skipped.extend(applied.folder_modes.set());
        SiteReport {
            project: self.site.project().cloned(),
            report,
            unsaved_repositories,
        }
    }

    fn preview(&self) -> SiteReport {
        let mut report = RestoreReport::new(RunMode::DryRun);
        report.changes = self.plan.steps.clone();
        report.skipped = self.plan.skipped.clone();
        for wanted in &self.repositories {
            match git::restore(
                &self.site.git_backup(),
                self.site.root(),
                wanted,
                RunMode::DryRun,
            ) {
                Ok(lines) => report.git.extend(lines),
                // The real run may get further, once the files and the missing objects are back.
                Err(error) => report.git.push(format!("{error:#}")),
            }
        }
        SiteReport {
            project: self.site.project().cloned(),
            report,
            unsaved_repositories: Vec::new(),
        }
    }
}

/// An action holds its own project's snapshots itself, and lists all others as touched.
fn is_acting_project(ledger_store: &Store, project: &Project) -> bool {
    *project == ledger_store.project && !project.is_outside()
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
}

impl SiteReport {
    /// The report, with the unsaved repositories among its skipped paths.
    pub fn into_report(mut self) -> RestoreReport {
        self.report.skipped.extend(self.unsaved_repositories);
        self.report
    }
}

impl TransactionReport {
    fn has_failed_writes(&self) -> bool {
        let has_failed = |site: &SiteReport| {
            !site.report.skipped.is_empty() || !site.unsaved_repositories.is_empty()
        };
        self.sites.iter().any(has_failed)
    }

    /// Adds everything to `report`, for a transaction with one site.
    pub fn add_to(self, report: &mut RestoreReport) {
        for site in self.sites {
            report.safety = site.report.safety;
            report.absorb(site.into_report());
        }
        report.action = self.action;
        report.unrecorded.extend(self.unrecorded);
    }
}
