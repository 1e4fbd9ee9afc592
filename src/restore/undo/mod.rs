//! Reverts actions: only what they changed, keeping later work, and all of that or nothing.
//!
//! `choose` picks the actions and `select` their changes. `share` plans those in one project, with
//! `reversal` and `merge`.

mod choose;
mod databases;
mod dumps;
mod merge;
mod request;
mod reversal;
mod select;
mod share;
mod suspect;
mod unheld;
mod wording;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use bstr::BString;

pub use self::request::{
    Consent, LineScreen, NamedAction, OnConflict, UndoReport, UndoRequest, UndoSelection,
};

use self::choose::UndoChoice;
use self::request::NamedTurn;
use self::reversal::UndoConflict;
use self::select::PickedChanges;
use self::share::{PlannedShare, SharePlanner};
use super::report::{RestoreReport, RunMode};
use super::scan::effect_finder;
use super::transaction::{LedgerEntry, SiteReport, Transaction, TransactionReport};
use super::unfinished::UnfinishedRestore;
use crate::config::Settings;
use crate::error::Refusal;
use crate::project::Project;
use crate::store::Store;
use crate::text;
use crate::timeline::{ActionKind, Checkpoint, EffectFinder};

/// `consent` is asked if the plan rests on a guess. No lock is held meanwhile, so the plan is made again
/// afterwards, and asked about again if it has changed.
pub fn undo(
    store: &Store,
    settings: &Settings,
    request: &UndoRequest,
    screen: LineScreen,
    consent: Option<Consent>,
) -> Result<UndoReport> {
    let mut agreed: Option<UndoReport> = None;
    loop {
        let finder = effect_finder(store, settings)?;
        let choice = choose::choose(&finder, request)?;
        let picked = select::select(&finder, &choice, request)?;
        let undo = Undo {
            finder: &finder,
            request,
            choice: &choice,
            picked: &picked,
            repository_notes: wording::repository_notes(&choice)?,
        };
        let PlannedUndo {
            transaction,
            shares,
        } = undo.plan(settings, screen)?;
        if !store.project.is_present()? {
            require_work_on_absent(&store.project, &choice, &transaction)?;
        }
        transaction.require_unused()?;
        if request.mode == RunMode::DryRun {
            return Ok(undo.report(RunMode::DryRun, &shares, transaction.preview()));
        }
        if let Some(consent) = consent {
            let plan = undo.report(RunMode::DryRun, &shares, transaction.preview());
            if plan.rests_on_a_guess() && !agreed.is_some_and(|agreed| plan.is_same_plan(&agreed)) {
                drop(transaction);
                if !consent(&plan)? {
                    bail!("nothing was changed");
                }
                agreed = Some(plan);
                continue;
            }
        }
        return undo.carry_out(store, transaction, &shares);
    }
}

/// A project whose folder is gone may only have been moved, and what is to be undone is then still there.
fn require_work_on_absent(
    project: &Project,
    choice: &UndoChoice,
    transaction: &Transaction,
) -> Result<()> {
    let root = text::show_path(&project.root);
    let mut ends = choice.suspects.iter().map(|suspect| suspect.action.after);
    let took_it_away = ends.any(|end| matches!(end, Some(Checkpoint::Gone) | None));
    if !took_it_away && project.follow_rename()? {
        bail!(
            "{root} has been renamed, so nothing was undone. Run this again to undo it under its new name"
        );
    }
    if transaction.is_empty() {
        bail!(
            "{root} is not there, so nothing was undone. If it has been moved, run this in its new place; \
             otherwise `claude-backup restore` brings it back"
        );
    }
    Ok(())
}

#[derive(Default)]
struct PlannedUndo<'a> {
    transaction: Transaction<'a>,
    /// One for each project.
    shares: Vec<PlannedShare>,
}

impl PlannedUndo<'_> {
    fn has_conflicts(&self) -> bool {
        self.shares.iter().any(|share| !share.conflicts.is_empty())
    }
}

/// Returns whether there were any.
fn add_new_conflicts(skipped: &mut [Vec<UndoConflict>], shares: &[PlannedShare]) -> bool {
    let mut has_added = false;
    for (skipped, share) in skipped.iter_mut().zip(shares) {
        let mut known = BTreeSet::from_iter(skipped.iter().map(|conflict| conflict.path.clone()));
        for conflict in &share.conflicts {
            if known.insert(conflict.path.clone()) {
                skipped.push(conflict.clone());
                has_added = true;
            }
        }
    }
    has_added
}

struct Undo<'a> {
    finder: &'a EffectFinder<'a>,
    request: &'a UndoRequest,
    choice: &'a UndoChoice,
    picked: &'a PickedChanges<'a>,
    repository_notes: Vec<String>,
}

impl Undo<'_> {
    fn plan<'s>(&self, settings: &'s Settings, screen: LineScreen) -> Result<PlannedUndo<'s>> {
        let on_conflict = self.request.on_conflict;
        let mut skipped = vec![Vec::new(); self.picked.projects.len()];
        let mut planned = self.plan_without(&skipped, settings, screen)?;
        let unused = planned.transaction.require_unused();
        // Leaving a path out can put it in the way of another, so this goes on until nothing new conflicts.
        while on_conflict == OnConflict::Skip && add_new_conflicts(&mut skipped, &planned.shares) {
            drop(planned);
            planned = self.plan_without(&skipped, settings, screen)?;
        }
        let mut is_refused = planned.has_conflicts() && on_conflict != OnConflict::Overwrite;
        if on_conflict == OnConflict::Skip {
            for (share, skipped) in planned.shares.iter_mut().zip(skipped) {
                share.conflicts = skipped;
            }
            is_refused |= planned.has_conflicts() && planned.transaction.is_empty();
        }
        if is_refused {
            // What a running program has written since is seldom the real trouble.
            unused?;
            let conflicts = self.conflicts(&planned.shares);
            bail!(Refusal::Conflict(wording::refusal(&conflicts, on_conflict)));
        }
        Ok(planned)
    }

    /// `skipped` has a list for each project.
    fn plan_without<'s>(
        &self,
        skipped: &[Vec<UndoConflict>],
        settings: &'s Settings,
        screen: LineScreen,
    ) -> Result<PlannedUndo<'s>> {
        let mut planned = PlannedUndo::default();
        for (share, skipped) in self.picked.projects.iter().zip(skipped) {
            let planner = SharePlanner {
                share,
                skipped,
                on_conflict: self.request.on_conflict,
                screen,
            };
            planned
                .shares
                .push(planner.add_to(&mut planned.transaction, settings)?);
            let history = self.finder.history();
            if self.request.load_dumps && share.store.dir == history.store.dir {
                let dumps =
                    dumps::dumps_to_load(history, settings, self.choice, self.request.on_conflict)?;
                planned.transaction.load_dumps(dumps);
            }
        }
        Ok(planned)
    }

    /// Each project's share, with the project.
    fn by_project<'b>(
        &'b self,
        shares: &'b [PlannedShare],
    ) -> impl Iterator<Item = (&'b Project, &'b PlannedShare)> {
        let projects = self
            .picked
            .projects
            .iter()
            .map(|share| &share.store.project);
        projects.zip(shares)
    }

    fn conflicts(&self, shares: &[PlannedShare]) -> Vec<UndoConflict> {
        let mut conflicts = Vec::new();
        for (project, share) in self.by_project(shares) {
            conflicts.extend(share.conflicts.iter().map(|conflict| {
                UndoConflict {
                    path: self
                        .finder
                        .acting()
                        .display(&project.path_of(&conflict.path)),
                    ..conflict.clone()
                }
            }));
        }
        conflicts
    }

    fn carry_out(
        &self,
        store: &Store,
        transaction: Transaction,
        shares: &[PlannedShare],
    ) -> Result<UndoReport> {
        let outcome = transaction.commit(Some(self.ledger_entry(store, shares)))?;
        let mut undone = self.report(RunMode::Write, shares, outcome);
        // A restore that has been taken back is no longer to be finished.
        let mut kinds = self
            .choice
            .suspects
            .iter()
            .map(|suspect| suspect.action.kind);
        if kinds.any(|kind| kind == ActionKind::Restore)
            && let Err(error) = UnfinishedRestore::abandon_all(store)
        {
            undone.report.unrecorded.push(format!("{error:#}"));
        }
        Ok(undone)
    }

    fn ledger_entry<'s>(&self, store: &'s Store, shares: &[PlannedShare]) -> LedgerEntry<'s> {
        let suspects = &self.choice.suspects;
        let newest = &suspects[0].action;
        let summary = match (&self.request.selection, &self.choice.turn) {
            (UndoSelection::LastUndo, _) => format!("redo {}: {}", newest.id, newest.summary),
            // Not with its prompt, since summaries are exported as spans.
            (_, Some(turn)) => format!("undo turn {}", turn.id),
            _ if suspects.len() == 1 => format!("undo {}: {}", newest.id, newest.summary),
            _ => format!(
                "undo {} of session {}",
                text::count(suspects.len(), "action"),
                newest.session
            ),
        };
        let mut entry = LedgerEntry::new(store, ActionKind::Undo, self.request.agent, &summary);
        let is_in_part = |id: &i64| {
            self.picked.in_part.contains(id)
                || shares.iter().any(|share| share.in_part.contains(id))
        };
        for id in suspects.iter().map(|suspect| suspect.action.id) {
            if is_in_part(&id) {
                entry.action.undoes_in_part.push(id);
            } else {
                entry.action.undoes.push(id);
            }
        }
        entry
    }

    fn report(
        &self,
        mode: RunMode,
        shares: &[PlannedShare],
        outcome: TransactionReport,
    ) -> UndoReport {
        let acting = self.finder.acting();
        let choice = self.choice;
        let mut undone = UndoReport {
            report: RestoreReport::new(mode),
            actions: choice
                .suspects
                .iter()
                .map(|suspect| (&suspect.action).into())
                .collect(),
            turn: choice.turn.as_ref().map(|turn| NamedTurn {
                id: turn.id,
                prompt: turn.start.prompt.clone(),
            }),
            passed_over: choice
                .passed_over
                .iter()
                .map(|idle| (&idle.action).into())
                .collect(),
            left: self.picked.left.clone(),
            unsaved: wording::unsaved(self.finder, choice),
            conflicts: self.conflicts(shares),
            ..UndoReport::default()
        };
        for (project, share) in self.by_project(shares) {
            let shown = |path: &BString| acting.display(&project.path_of(path));
            undone.presumed.extend(share.presumed.iter().map(shown));
            undone.merged.extend(share.merged.iter().map(shown));
        }
        let report = &mut undone.report;
        report.notes = wording::left_notes(&undone.left);
        report
            .notes
            .extend(wording::caveats(self.finder, choice, self.request));
        report.notes.extend(self.repository_notes.clone());
        report.warnings = wording::losses(self.finder, choice);
        report.warnings.extend(wording::conflict_warning(
            &undone.conflicts,
            self.request.on_conflict,
        ));
        report.action = outcome.action;
        report.unrecorded = outcome.unrecorded;
        for site in outcome.sites {
            add_site(report, acting, site);
        }
        undone
    }
}

/// Adds one project's report, with its paths as they are shown from the acting project.
fn add_site(report: &mut RestoreReport, acting: &Project, site: SiteReport) {
    let project = site.project.clone().unwrap_or_else(|| acting.clone());
    let shown = |path: &[u8]| acting.display(&project.path_of(path));
    let mut own = site.into_report();
    own.map_paths(shown);
    if project == *acting && !acting.is_outside() {
        report.safety = own.safety;
    } else {
        for line in &mut own.git {
            *line = format!("{}: {line}", text::printable(shown(b"")));
        }
    }
    report.absorb(own);
}
