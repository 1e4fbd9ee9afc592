//! Reverts actions: only the paths that they changed, and all of those or none.

mod choose;
mod reversal;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};

pub use self::choose::UndoSelection;

use self::reversal::Reversal;
use super::disk::Trust;
use super::report::{RestoreReport, RunMode};
use super::scan::effect_finder;
use super::transaction::{
    LedgerEntry, Operation, RepositoryScope, Site, SiteReport, Transaction, Wanted,
    WantedRepository,
};
use super::unfinished::UnfinishedRestore;
use crate::config::Settings;
use crate::error::Refusal;
use crate::project::Project;
use crate::store::repo_state::RepoState;
use crate::store::{Objects, Store};
use crate::text;
use crate::timeline::{Action, ActionKind, ProjectEffect, Revision, View};

const NAMED_CONFLICTS: usize = 10;

pub struct UndoRequest {
    pub selection: UndoSelection,
    pub mode: RunMode,
    /// Go on despite conflicts. What they would lose is saved first, like everything else.
    pub force: bool,
    /// Who asks, for the ledger.
    pub agent: &'static str,
}

/// Returns the actions that it took, with what it did.
pub fn undo(
    store: &Store,
    settings: &Settings,
    request: &UndoRequest,
) -> Result<(Vec<Action>, RestoreReport)> {
    let chosen = choose::choose(store, &effect_finder(store, settings)?, &request.selection)?;
    let mut report = RestoreReport::new(request.mode);
    report.notes = choose::caveats(store, &chosen.actions)?;
    for effect in &chosen.effects {
        report.warnings.extend(effect.lost.iter().map(|path| {
            let path = text::show_path(&effect.store.project.path_of(path));
            format!("what {path} held was lost to damage in the store, and is not brought back")
        }));
    }

    let mut transaction = Transaction::default();
    let mut conflicts = Vec::new();
    for effects in by_project(chosen.effects) {
        conflicts.extend(plan_project(&mut transaction, settings, &effects)?);
    }
    if !conflicts.is_empty() && !request.force {
        bail!(refusal(&store.project, conflicts));
    }

    let outcome = match request.mode {
        RunMode::DryRun => transaction.preview(),
        RunMode::Write => {
            transaction.commit(Some(ledger_entry(store, &chosen.actions, request.agent)))?
        }
    };
    report.action = outcome.action;
    report.unrecorded = outcome.unrecorded;
    for site in outcome.sites {
        add_site(&mut report, &store.project, site);
    }
    // A restore that has been taken back is no longer to be finished.
    let undoes_restore = chosen
        .actions
        .iter()
        .any(|action| action.kind == ActionKind::Restore);
    if undoes_restore
        && request.mode == RunMode::Write
        && let Err(error) = UnfinishedRestore::abandon_all(store)
    {
        report.unrecorded.push(format!("{error:#}"));
    }
    Ok((chosen.actions, report))
}

/// Outer projects come first, so that a worktree finds its repository back. Each keeps its effects' order.
fn by_project(effects: Vec<ProjectEffect>) -> Vec<Vec<ProjectEffect>> {
    let mut groups: Vec<Vec<ProjectEffect>> = Vec::new();
    for effect in effects {
        match groups
            .iter_mut()
            .find(|group| group[0].store.project == effect.store.project)
        {
            Some(group) => group.push(effect),
            None => groups.push(vec![effect]),
        }
    }
    groups.sort_by(|a, b| a[0].store.project.root.cmp(&b[0].store.project.root));
    groups
}

/// Adds one project's share to the transaction, and returns the paths that conflict.
fn plan_project<'a>(
    transaction: &mut Transaction<'a>,
    settings: &'a Settings,
    effects: &[ProjectEffect],
) -> Result<Vec<PathBuf>> {
    let store = &effects[0].store;
    let outside_paths = effects
        .iter()
        .flat_map(|effect| effect.outside_paths.clone())
        .collect();
    let site = Site::in_project(store, settings, Operation::Undo, outside_paths)?;
    let mut reversal = Reversal::default();
    let plan = transaction.plan(site, |site| {
        reversal = reverse_files(&site.present()?, effects)?;
        let mut repositories = Vec::new();
        for effect in effects.iter().filter(|effect| !effect.git.is_empty()) {
            repositories.extend(lost_repositories(site.objects(), effect)?);
        }
        Ok(Wanted {
            changes: reversal.changes.clone(),
            trust: Trust::Own,
            repositories,
        })
    })?;
    let mut conflicts = reversal.conflicts_with(&plan.steps);
    conflicts.extend(plan.skipped.iter().map(|skipped| skipped.path.clone()));
    Ok(conflicts
        .iter()
        .map(|path| store.project.path_of(path))
        .collect())
}

fn reverse_files(present: &View, effects: &[ProjectEffect]) -> Result<Reversal> {
    let actions: Vec<_> = effects
        .iter()
        .map(|effect| effect.changes.as_slice())
        .collect();
    let mut items = BTreeMap::new();
    for change in actions.iter().copied().flatten() {
        if let Some(item) = present.item(&change.path)? {
            items.insert(change.path.clone(), item);
        }
    }
    Ok(reversal::reverse(&actions, &items))
}

fn lost_repositories(objects: &Objects, effect: &ProjectEffect) -> Result<Vec<WantedRepository>> {
    let states = |revision: Option<&Revision>| {
        RepoState::read_all(objects, View::of_any(objects, revision)?.parts.git)
    };
    let later = states(effect.after.as_ref())?;
    let mut wanted = Vec::new();
    for state in states(effect.before.as_ref())? {
        let scope = match later
            .iter()
            .find(|after| after.about.path == state.about.path)
        {
            Some(after) => RepositoryScope::Lost(Box::new(state.lost_in(after)?)),
            None => RepositoryScope::Removed,
        };
        wanted.push(WantedRepository { state, scope });
    }
    Ok(wanted)
}

fn refusal(acting: &Project, mut conflicts: Vec<PathBuf>) -> Refusal {
    conflicts.dedup();
    let shown = |path: &PathBuf| text::printable(acting.display(path));
    let named: Vec<_> = conflicts.iter().take(NAMED_CONFLICTS).map(shown).collect();
    let mut named = named.join(", ");
    if conflicts.len() > NAMED_CONFLICTS {
        named += &format!(" and {} more", conflicts.len() - NAMED_CONFLICTS);
    }
    Refusal::Conflict(format!(
        "nothing was undone, because later work would be lost: {named} changed since, or cannot be saved. \
         `claude-backup undo --force` with the same arguments saves the present state first, then undoes"
    ))
}

fn ledger_entry<'a>(store: &'a Store, actions: &[Action], agent: &str) -> LedgerEntry<'a> {
    let summary = match actions {
        [only] => format!("undo {}: {}", only.id, only.summary),
        _ => format!(
            "undo {} of session {}",
            text::count(actions.len(), "action"),
            actions[0].session
        ),
    };
    let mut entry = LedgerEntry::new(store, ActionKind::Undo, agent, &summary);
    entry.action.undoes = actions.iter().map(|action| action.id).collect();
    entry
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
