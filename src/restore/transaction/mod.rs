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
mod databases;
mod dumps;
mod git;
mod hard_links;
mod outputs;
mod plan;
mod proof;
mod record;
mod site;
mod verify;

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use bstr::BString;
use rayon::ThreadPool;

use self::dumps::ReadyDumps;
pub use self::dumps::{IfUnsaved, WantedDump};
use self::git::HistoryNotSaved;
pub use self::git::{RepositoryScope, WantedRepository};
pub use self::outputs::Outputs;
pub use self::plan::Plan;
use self::proof::ScannedFile;
pub use self::record::LedgerEntry;
use self::record::RecordedSite;
pub use self::site::{Operation, Site};

use super::disk::{Trust, under};
use super::report::{RestoreReport, RunMode, Skipped, Verb};
use crate::dump::DumpRunner;
use crate::error::Refusal;
use crate::project::Project;
use crate::store::join;
use crate::timeline::{Change, Checkpoint};
use crate::{platform, text};

/// What a command wants one site to become.
pub struct Wanted {
    /// From [`Site::present`] to the wanted state.
    pub changes: Vec<Change>,
    pub outputs: Outputs,
    pub trust: Trust,
    pub repositories: Vec<WantedRepository>,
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
    dumps: Vec<WantedDump>,
}

struct PlanDraft {
    plan: Plan,
    repositories: Vec<WantedRepository>,
    known_logs: HashSet<BString>,
    /// The bulk files that are in its way, because the scan did not copy them.
    unheld: HashSet<BString>,
}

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
            let mut changes = site.replaceable(changes)?;
            databases::drop_indexes(site.root(), &mut changes);
            let known_logs = databases::logs_among(&changes);
            let unheld = site.unheld_bulk_among(&changes)?;
            let names = site.name_check(trust);
            let mut plan = Plan::new(site.root(), &site.present()?, changes, trust, names)?;
            outputs.backdate(&mut plan.steps);
            anyhow::Ok(PlanDraft {
                plan,
                repositories,
                known_logs,
                unheld,
            })
        };
        let mut drafted = draft(&site)?;
        if site.rescan(drafted.unheld.clone())? {
            drafted = draft(&site)?;
        }
        if site.rescan_stale(&ScannedFile::touched_by(&drafted.plan.steps))? {
            drafted = draft(&site)?;
        }
        let mut plan = drafted.plan;
        plan.spare_only_copies(&site.unsound_among(&ScannedFile::touched_by(&plan.steps))?);
        databases::hold_together(&site, &mut plan, &drafted.known_logs)?;
        self.sites.push(PlannedSite {
            site,
            plan,
            repositories: drafted.repositories,
            dumps: Vec::new(),
        });
        Ok(&self.sites[self.sites.len() - 1].plan)
    }

    /// Has them loaded in the project that was planned last, once its files are written.
    pub fn load_dumps(&mut self, dumps: Vec<WantedDump>) {
        if let Some(planned) = self.sites.last_mut() {
            planned.dumps = dumps;
        }
    }

    /// Fails if it would change a database that a program has open.
    pub fn require_unused(&self) -> Result<()> {
        let mut in_use = Vec::new();
        for PlannedSite { site, plan, .. } in &self.sites {
            in_use.extend(
                plan.in_use
                    .iter()
                    .map(|path| text::show_path(&under(site.root(), path))),
            );
        }
        if !in_use.is_empty() {
            bail!(Refusal::Conflict(format!(
                "nothing was changed: {}",
                databases::in_use_refusal(&in_use)
            )));
        }
        Ok(())
    }

    /// Whether it would write no file and mend no repository.
    pub fn is_empty(&self) -> bool {
        let is_idle = |planned: &PlannedSite| {
            let mut steps = planned.plan.steps.iter();
            planned.repositories.is_empty()
                && planned.dumps.is_empty()
                && steps.all(|step| step.verb == Verb::RemoveFolder)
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

    /// All that there is to do if a site is missing and nothing is wanted in it.
    pub fn create_roots(&self) -> Result<()> {
        for planned in &self.sites {
            let root = planned.site.root();
            platform::create_users_folders(root)
                .with_context(|| format!("could not create {}", text::show_path(root)))?;
        }
        Ok(())
    }

    /// Steps 2 to 5. Writing into folders that are no project needs no ledger entry.
    pub fn commit(self, mut entry: Option<LedgerEntry>) -> Result<TransactionReport> {
        let threads = platform::threads()?;
        let mut outcome = TransactionReport::default();

        self.require_unused()?;
        let saved = self.save()?;
        if let Some(entry) = &mut entry {
            outcome.action = entry.open(&saved, &mut outcome.unrecorded)?;
        }
        for (planned, saved) in self.sites.iter().zip(saved) {
            let mut written = planned.apply_and_verify(threads);
            saved.dumps.load(planned.dump_runner(), &mut written.report);
            written.report.safety = saved.before.and_then(Checkpoint::seq);
            outcome.sites.push(written);
        }
        let after = self.save_result(&mut outcome.unrecorded);
        if let (Some(mut entry), Some(id)) = (entry, outcome.action) {
            entry.action.id = id;
            entry.action.failed = outcome.has_failed_writes();
            let sites = self.sites.iter().map(|planned| &planned.site);
            if let Err(error) = entry.close(sites.zip(after)) {
                outcome.unrecorded.push(format!(
                    "the changes were made, but the end of action {id} could not be recorded: {error:#}"
                ));
            }
        }
        Ok(outcome)
    }

    /// Step 2: every site is in a snapshot before any is written to.
    fn save(&self) -> Result<Vec<RecordedSite<'_>>> {
        let saved: Result<_> = self.sites.iter().map(PlannedSite::save).collect();
        saved.context("could not save the present state first, so nothing was changed")
    }

    /// Step 5: the snapshots of the result.
    fn save_result(&self, unrecorded: &mut Vec<String>) -> Vec<Option<Checkpoint>> {
        let mut after = Vec::new();
        for planned in &self.sites {
            let saved = if planned.repositories.is_empty() && planned.dumps.is_empty() {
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
}

impl PlannedSite<'_> {
    fn dump_runner(&self) -> DumpRunner<'_> {
        DumpRunner {
            root: self.site.root(),
            scratch: self.site.content_dir(),
            deadline: None,
        }
    }

    fn save(&self) -> Result<RecordedSite<'_>> {
        let Self { site, plan, .. } = self;
        let dumps = ReadyDumps::prepare(self.dump_runner(), site.objects(), &self.dumps)?;
        let before = site.save_before(&dumps.present)?;
        Ok(RecordedSite {
            site,
            plan,
            dumps,
            before,
        })
    }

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
        report.dumps = self
            .dumps
            .iter()
            .map(|wanted| wanted.dump.name.clone())
            .collect();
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
