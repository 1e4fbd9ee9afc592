//! Reverts actions: only the paths that they changed, and all of those or none.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::Report;
use super::git_rebuild::GitSource;
use super::plan::Plan;
use super::safety::{keep, own_action, present, snapshot_after};
use crate::config::Settings;
use crate::error::Refusal;
use crate::store::repo_state::RepoState;
use crate::store::{HistoryCopy, Lock, Objects, Snapshot, Store};
use crate::text;
use crate::timeline::{
    Action, ActionKind, Change, Effect, Effects, Item, Ledger, LogFilter, Touched, View,
};

pub enum Selection {
    /// The newest action that changed something and is neither an undo nor undone.
    Last,
    Action(i64),
    /// By the start of its id.
    Session(String),
}

pub struct Undo {
    pub selection: Selection,
    pub dry_run: bool,
    pub force: bool,
    pub agent: &'static str,
}

/// One project's share of an undo.
struct Place {
    store: Store,
    lock: Lock,
    objects: Objects,
    now: Option<Snapshot>,
    paths: Vec<PathBuf>,
    plan: Plan,
    /// Each repository as it was, and what of that was lost. `None` if all was.
    repositories: Vec<(RepoState, Option<RepoState>)>,
}

/// Returns the actions that it took, with what it did.
pub fn undo(store: &Store, settings: &Settings, request: &Undo) -> Result<(Vec<Action>, Report)> {
    let look = |store: &Store, paths: &[PathBuf]| {
        present(store, settings, &store.lock(Lock::patience())?, paths)
    };
    let effects = Effects::new(store, &look)?;
    let chosen = choose(store, &effects, &request.selection)?;
    let actions: Vec<Action> = chosen.iter().map(|(action, _)| action.clone()).collect();
    let mut report = Report {
        dry_run: request.dry_run,
        notes: caveats(store, &actions)?,
        ..Report::default()
    };
    // Outer projects come first, so that a worktree finds its repository back.
    let mut by_root: BTreeMap<PathBuf, Vec<Effect>> = BTreeMap::new();
    for effect in chosen.into_iter().flat_map(|(_, effects)| effects) {
        by_root
            .entry(effect.store.project.root.clone())
            .or_default()
            .push(effect);
    }
    let mut conflicts = Vec::new();
    let places: Vec<Place> = by_root
        .into_values()
        .map(|effects| prepare(settings, effects, &mut conflicts))
        .collect::<Result<_>>()?;
    let show =
        |place: &Place, path: &[u8]| store.project.display(&place.store.project.path_of(path));
    conflicts.extend(places.iter().flat_map(|place| {
        place
            .plan
            .skipped
            .iter()
            .map(|skipped| place.store.project.path_of(&skipped.path))
    }));
    conflicts.dedup();
    if !conflicts.is_empty() && !request.force {
        let named: Vec<_> = conflicts
            .iter()
            .take(10)
            .map(|path| text::printable(store.project.display(path)))
            .collect();
        let more = if conflicts.len() > 10 {
            format!(" and {} more", conflicts.len() - 10)
        } else {
            String::new()
        };
        bail!(Refusal::Conflict(format!(
            "nothing was undone, because later work would be lost: {}{more} changed since, or cannot be saved. \
             `claude-backup undo --force` with the same arguments saves the present state first, then undoes",
            named.join(", ")
        )));
    }

    let ids: Vec<_> = actions.iter().map(|action| action.id).collect();
    let summary = match &actions[..] {
        [only] => format!("undo {}: {}", only.id, only.summary),
        _ => format!(
            "undo {} of session {}",
            text::count(ids.len(), "action"),
            actions[0].session
        ),
    };
    let mut record = Action {
        undoes: ids,
        ..own_action(ActionKind::Undo, request.agent, &summary)
    };
    let is_own = |place: &Place| place.store.dir == store.dir && !store.project.is_outside();
    if !request.dry_run {
        for place in &places {
            let before = keep(&place.store, &place.lock, place.now.as_ref(), "before undo")?;
            let paths = place
                .paths
                .iter()
                .map(|path| text::quote_path(path))
                .collect();
            match is_own(place) {
                true => (record.before, report.safety) = (Some(before), before.seq()),
                false => record.touched.push(Touched {
                    root: text::quote_path(&place.store.project.root),
                    before,
                    after: None,
                    paths,
                }),
            }
        }
        record.id = Ledger::with(store, |ledger| ledger.add(&record))?;
        report.action = Some(record.id);
    }
    for place in &places {
        let source = GitSource {
            objects: &place.objects,
            histories: HistoryCopy::folder()?,
            is_trusted: true,
            is_in_place: true,
        };
        let (root, mut own) = (&place.store.project.root, Report::default());
        if request.dry_run {
            (own.changes, own.skipped) = (place.plan.steps.clone(), place.plan.skipped.clone());
            own.git.extend(
                place
                    .repositories
                    .iter()
                    .flat_map(|(state, lost)| source.restore(root, state, lost.as_ref(), true))
                    .flatten(),
            );
        } else {
            place.plan.apply(&place.store.dir, &mut own)?;
            for (state, lost) in &place.repositories {
                source.restore_into(root, state, lost.as_ref(), &mut own);
                // A worktree whose repository was rebuilt first has been given a plain index.
                if lost.is_none() && place.objects.lookup(state.private, b"linked")?.is_some() {
                    let staged = RepoState {
                        refs: BTreeMap::new(),
                        stashes: Vec::new(),
                        private: crate::store::HASH.empty_tree(),
                        ..state.clone()
                    };
                    source.restore_into(root, state, Some(&staged), &mut own);
                }
            }
        }
        own.changes
            .iter_mut()
            .for_each(|step| step.path = show(place, &step.path));
        own.skipped
            .iter_mut()
            .for_each(|skipped| skipped.path = show(place, &skipped.path));
        let prefix = if is_own(place) {
            String::new()
        } else {
            format!("{}: ", text::printable(show(place, b"")))
        };
        report
            .git
            .extend(own.git.iter().map(|line| format!("{prefix}{line}")));
        report.changes.append(&mut own.changes);
        report.skipped.append(&mut own.skipped);
    }
    if !request.dry_run {
        let mut touched = record.touched.iter_mut();
        for place in &places {
            let after = snapshot_after(
                &place.store,
                settings,
                &place.lock,
                &place.paths,
                "after undo",
            )
            .ok();
            if is_own(place) {
                record.after = after
            } else {
                touched
                    .next()
                    .into_iter()
                    .for_each(|touched| touched.after = after)
            }
        }
        record.failed = !report.skipped.is_empty();
        Ledger::with(store, |ledger| ledger.close(&record))?;
    }
    Ok((actions, report))
}

/// Newest first.
fn choose(
    store: &Store,
    effects: &Effects,
    selection: &Selection,
) -> Result<Vec<(Action, Vec<Effect>)>> {
    let with_effects = |action: Action| {
        let dropped = || {
            format!(
                "the snapshots around action {} are no longer kept, so it cannot be undone",
                action.id
            )
        };
        let found = effects.of(&action)?.with_context(dropped)?;
        anyhow::Ok((!found.is_empty()).then_some((action, found)))
    };
    let standing = |session: Option<&String>| {
        let mut all = Ledger::with(store, |ledger| {
            ledger.list(&LogFilter {
                session: session.cloned(),
                ..LogFilter::default()
            })
        })?;
        if session.is_some_and(|session| all.iter().any(|action| action.session == *session)) {
            all.retain(|action| Some(&action.session) == session);
        }
        anyhow::Ok(all)
    };
    let is_standing =
        |action: &Action| action.kind != ActionKind::Undo && !effects.undone.contains(&action.id);
    match selection {
        Selection::Action(id) => {
            let action = Ledger::with(store, |ledger| ledger.get(*id))?;
            let action = action.with_context(|| {
                format!("there is no action {id}. `claude-backup log` lists them")
            })?;
            Ok(vec![with_effects(action)?.with_context(|| {
                format!("action {id} changed no file, so there is nothing to undo")
            })?])
        }
        Selection::Last => {
            let found = standing(None)?
                .into_iter()
                .filter(is_standing)
                .find_map(|action| with_effects(action).transpose());
            Ok(vec![found.context("no recorded action is left to undo. `claude-backup list` shows the snapshots to restore from")??])
        }
        Selection::Session(session) => {
            let (all, name) = (standing(Some(session))?, text::printable(session));
            let Some(first) = all.first() else {
                bail!("there is no session '{name}'. `claude-backup log` lists them")
            };
            if all.iter().any(|action| action.session != first.session) {
                bail!(Refusal::Usage(format!(
                    "several sessions start with '{name}'. Give more of the id"
                )));
            }
            let chosen: Vec<_> = all
                .into_iter()
                .filter(is_standing)
                .filter_map(|action| with_effects(action).transpose())
                .collect::<Result<_>>()?;
            if chosen.is_empty() {
                bail!("session '{name}' has no change left to undo");
            }
            Ok(chosen)
        }
    }
}

fn caveats(store: &Store, actions: &[Action]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for action in actions {
        let others = Ledger::with(store, |ledger| ledger.overlapping(action))?;
        let is_apart = |other: &&Action| {
            other.before != other.after && actions.iter().all(|chosen| chosen.id != other.id)
        };
        let others: Vec<_> = others
            .iter()
            .filter(is_apart)
            .map(|other| other.id.to_string())
            .collect();
        if !others.is_empty() {
            notes.push(format!(
                "Action {} overlapped with action {}, so some of these changes may be the other's.",
                action.id,
                others.join(", ")
            ));
        }
        if action.ended.is_none() {
            notes.push(format!("Action {} never reported its end, so all that changed until the next action counts as its doing.", action.id));
        }
    }
    if actions.iter().any(|action| {
        matches!(
            action.kind,
            ActionKind::Command | ActionKind::Network | ActionKind::FileDelete
        )
    }) {
        notes
            .push("Effects beyond files, such as on servers and databases, are not undone.".into());
    }
    Ok(notes)
}

/// Plays one project's `effects` backwards, in memory, from how it is now.
fn prepare(
    settings: &Settings,
    effects: Vec<Effect>,
    conflicts: &mut Vec<PathBuf>,
) -> Result<Place> {
    let store = Store::create(&effects[0].store.project)?;
    let (lock, objects) = (store.lock(Lock::patience())?, store.objects()?);
    let paths: Vec<PathBuf> = effects
        .iter()
        .flat_map(|effect| effect.paths.clone())
        .collect();
    let now = present(&store, settings, &lock, &paths)?;
    let view = View::of_any(&objects, now.as_ref())?;
    let (mut wanted, mut repositories) = (BTreeMap::<BString, Option<Item>>::new(), Vec::new());
    for effect in &effects {
        for Change { path, old, new } in &effect.changes {
            let current = wanted
                .get(path)
                .map_or_else(|| view.item(path), |item| Ok(*item))?;
            let content = |item: Option<Item>| item.filter(|item| !item.is_dir());
            let is_later_folder = current.is_some_and(|item| item.is_dir())
                && content(*old).is_some()
                && !new.is_some_and(|item| item.is_dir());
            if (content(current) != content(*new) && content(current) != content(*old))
                || is_later_folder
            {
                conflicts.push(store.project.path_of(path));
            }
            wanted.insert(path.clone(), *old);
        }
        let states = |snapshot: Option<&Snapshot>| {
            RepoState::read_all(&objects, View::of_any(&objects, snapshot)?.parts.git)
        };
        let later = states(effect.after.as_ref())?;
        for before in if effect.git.is_empty() {
            Vec::new()
        } else {
            states(effect.before.as_ref())?
        } {
            let after = later
                .iter()
                .find(|after| after.about.path == before.about.path);
            repositories.push((
                after.map(|after| before.lost_in(after)).transpose()?,
                before,
            ));
        }
    }
    let mut changes = Vec::new();
    for (path, new) in &wanted {
        let old = view.item(path)?;
        changes.extend((old != *new).then(|| Change {
            path: path.clone(),
            old,
            new: *new,
        }));
    }
    let plan = Plan::new(&store.project.root, &view, changes, false)?;
    // A file that has to make way, and that the actions did not make, is later work too.
    let in_the_way = plan.steps.iter().filter(|step| {
        step.verb == super::Verb::Delete && !wanted.contains_key(step.path.as_bstr())
    });
    conflicts.extend(in_the_way.map(|step| store.project.path_of(&step.path)));
    drop(view);
    let repositories = repositories
        .into_iter()
        .map(|(lost, state)| (state, lost))
        .collect();
    Ok(Place {
        store,
        lock,
        objects,
        now,
        paths,
        plan,
        repositories,
    })
}
