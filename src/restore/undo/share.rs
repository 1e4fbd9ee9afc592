//! Plans one project's share of an undo.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use bstr::BString;

use super::databases::DatabaseReversal;
use super::merge::Merger;
use super::request::{LineScreen, OnConflict};
use super::reversal::{self, Reversal, UndoConflict};
use super::select::{PickedChange, ProjectShare};
use super::unheld;
use crate::config::Settings;
use crate::restore::disk::Trust;
use crate::restore::transaction::{
    Operation, Outputs, RepositoryScope, Site, Transaction, Wanted, WantedRepository,
};
use crate::sqlite;
use crate::store::repo_state::RepoState;
use crate::store::{Objects, prefixes};
use crate::timeline::{Change, Disclosure, Item, ProjectEffect, Revision, View, Whose};

/// Paths are relative to the project.
#[derive(Default)]
pub struct PlannedShare {
    pub conflicts: Vec<UndoConflict>,
    pub presumed: BTreeSet<BString>,
    pub merged: BTreeSet<BString>,
    /// The ids of the actions that keep a change, because its path was skipped.
    pub in_part: BTreeSet<i64>,
}

pub struct SharePlanner<'a> {
    pub share: &'a ProjectShare<'a>,
    /// The paths that are known to conflict, and are to stay as they are.
    pub skipped: &'a [UndoConflict],
    pub on_conflict: OnConflict,
    pub screen: LineScreen<'a>,
}

impl SharePlanner<'_> {
    pub fn add_to<'s>(
        &self,
        transaction: &mut Transaction<'s>,
        settings: &'s Settings,
    ) -> Result<PlannedShare> {
        let share = self.share;
        let site = Site::in_project(
            share.store,
            settings,
            Operation::Undo,
            share.outside_paths.clone(),
        )?;
        let (picked, in_part) = self.without_skipped();
        let mut reversal = Reversal::default();
        let plan = transaction.plan(site, |site| {
            reversal = self.reverse_files(site, &picked)?;
            let mut repositories = Vec::new();
            for effect in &share.git {
                repositories.extend(lost_repositories(site.objects(), effect)?);
            }
            Ok(Wanted {
                changes: reversal.changes.clone(),
                outputs: outputs_among(site.objects(), &picked)?,
                trust: Trust::Own,
                repositories,
            })
        })?;
        let mut conflicts = reversal.conflicts_with(&plan.steps);
        for skipped in &plan.skipped {
            let reason = format!("what is there cannot be saved: {}", skipped.reason);
            conflicts.push(UndoConflict::new(&skipped.path, reason));
        }
        if self.on_conflict == OnConflict::Skip {
            let in_use =
                |database| UndoConflict::new(database, "a program has it open. Stop the app first");
            conflicts.extend(plan.in_use.iter().map(in_use));
        }
        let written: HashSet<&BString> = plan.steps.iter().map(|step| &step.path).collect();
        let presumed = picked
            .iter()
            .filter(|picked| picked.entry.whose == Whose::Presumed);
        let presumed = presumed.map(|picked| &picked.entry.change.path);
        reversal.merged.retain(|path| written.contains(path));
        Ok(PlannedShare {
            conflicts,
            presumed: presumed
                .filter(|path| written.contains(path))
                .cloned()
                .collect(),
            merged: reversal.merged,
            in_part,
        })
    }

    /// A path that stays also keeps what would be written under it, and any file from taking the place of
    /// a folder above it. Returns the other changes, and the ids of the actions that keep one.
    fn without_skipped(&self) -> (Vec<&PickedChange<'_>>, BTreeSet<i64>) {
        let skipped: HashSet<&[u8]> = self
            .skipped
            .iter()
            .map(|conflict| &conflict.path[..])
            .collect();
        let above: HashSet<&[u8]> = skipped.iter().flat_map(|path| prefixes(path)).collect();
        let is_kept = |change: &Change| {
            prefixes(&change.path).any(|prefix| skipped.contains(prefix))
                || sqlite::database_named_by(&change.path)
                    .is_some_and(|database| skipped.contains(database))
                || (change.is_of_file() && above.contains(&change.path[..]))
        };
        let changes = self.share.changes.iter();
        let (kept, others): (Vec<_>, _) = changes.partition(|picked| is_kept(&picked.entry.change));
        (others, kept.iter().map(|picked| picked.action).collect())
    }

    fn reverse_files(&self, site: &Site, picked: &[&PickedChange]) -> Result<Reversal> {
        let present = site.present()?;
        let mut items = BTreeMap::new();
        let mut changes = Vec::new();
        let mut newer = BTreeMap::new();
        let mut databases = DatabaseReversal::new(&present);
        for one in picked {
            let PickedChange {
                entry, was_undone, ..
            } = one;
            let change = &entry.change;
            if databases.take(one)? {
                continue;
            }
            let item = present.item(&change.path)?;
            items.extend(item.map(|item| (change.path.clone(), item)));
            // Merging a change out a second time could take later lines that look like it.
            let is_settled =
                *was_undone && item != change.new && self.on_conflict != OnConflict::Overwrite;
            // Actions that overlap may each be presumed to have made one and the same change.
            let is_repeated = newer.insert(&change.path, change) == Some(change);
            if !is_settled && !is_repeated {
                let mut change = in_the_form_of(site.objects(), change.clone(), item)?;
                if unheld::is_as_left(one.effect, &change.path, item)? {
                    change.new = item;
                }
                changes.push(change);
            }
        }
        let mut merger = Merger::new(site.objects());
        let mut reversal = reversal::reverse(&changes, &items, &mut |ids| merger.revert(ids))?;
        let wanted = reversal.changes.iter().filter_map(|change| change.new);
        merger.save(self.share.store, wanted.map(|item| item.id))?;
        reversal.add(databases.changes()?, databases.conflicts);
        unheld::explain(&mut reversal.conflicts, picked);
        for conflict in reversal.conflicts.values_mut() {
            if !conflict.lines.is_empty() && !self.may_show(&conflict.path, &present, picked)? {
                conflict.lines = vec!["it is local-only, so its lines are not shown".into()];
            }
        }
        Ok(reversal)
    }

    fn may_show(&self, path: &BString, present: &View, picked: &[&PickedChange]) -> Result<bool> {
        let mut views = Vec::new();
        for picked in picked
            .iter()
            .filter(|picked| picked.entry.change.path == *path)
        {
            views.push(View::of_any(
                present.objects,
                picked.effect.before.as_ref(),
            )?);
        }
        let views = Vec::from_iter(views.iter().chain([present]));
        Ok((self.screen)(self.share.store, path, &views)? == Disclosure::Content)
    }
}

/// A file that has gone into chunks since, or out of them, has another id and is still the same.
fn in_the_form_of(objects: &Objects, mut change: Change, present: Option<Item>) -> Result<Change> {
    for side in [&mut change.old, &mut change.new] {
        if Item::are_alike(objects, *side, present)? {
            *side = present;
        }
    }
    Ok(change)
}

fn outputs_among(objects: &Objects, picked: &[&PickedChange]) -> Result<Outputs> {
    let mut outputs = Outputs::default();
    for of_one_effect in picked.chunk_by(|a, b| std::ptr::eq(a.effect, b.effect)) {
        if let Some(before) = &of_one_effect[0].effect.before {
            let changes = of_one_effect.iter().map(|picked| &picked.entry.change);
            outputs.add(&View::of_revision(objects, before)?, before.time(), changes);
        }
    }
    Ok(outputs)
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
