//! Plans a restore, then applies it. What it replaces or deletes is in a snapshot first.

mod apply;
mod bisect;
mod git_index;
mod git_mend;
mod git_rebuild;
mod git_trust;
mod plan;
mod rescue;
mod safety;
mod tarball;
mod undo;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use serde::Serialize;

pub use bisect::{Trial, bisect};
pub use plan::{Skipped, Step, Verb};
pub use rescue::{pick_point, rescue};
pub use safety::{present, snapshot_after};
pub use tarball::{export, import};
pub use undo::{Selection, Undo, undo};

use self::git_rebuild::GitSource;
use self::plan::Plan;
use self::safety::{focus, keep, own_action, save};
use crate::config::Settings;
use crate::git::Repository;
use crate::store::repo_state::RepoState;
use crate::store::{HistoryCopy, Lock, Objects, Snapshot, Store, is_within, prefixes};
use crate::text;
use crate::timeline::{self, Action, ActionKind, Change, Checkpoint, Ledger, Touched, View};

#[derive(Default)]
pub struct Options {
    pub clean: bool,
    pub dry_run: bool,
    pub into: Option<PathBuf>,
    pub git: bool,
    pub no_backup: bool,
    /// Who asks, for the ledger.
    pub agent: &'static str,
}

/// A snapshot, and the paths to take from it. The empty path is everything.
pub struct Source {
    pub snapshot: Snapshot,
    pub paths: Vec<BString>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The snapshots that it took from.
    pub from: Vec<u64>,
    pub dry_run: bool,
    /// The snapshot of how things were.
    pub safety: Option<u64>,
    /// Its id in the ledger.
    pub action: Option<i64>,
    pub changes: Vec<Step>,
    /// What it could not do. Any makes it a failure.
    pub skipped: Vec<Skipped>,
    /// What it did to repositories.
    pub git: Vec<String>,
    pub notes: Vec<String>,
}

impl Report {
    /// Without the folders that only come or go along with their files.
    pub fn notable_changes(&self) -> Vec<&Step> {
        let folders = self
            .changes
            .iter()
            .filter(|step| !step.path.is_empty())
            .map(|step| &step.path[..step.path.rfind_byte(b'/').unwrap_or(0)]);
        let parents: HashSet<&[u8]> = folders.collect();
        let is_implied = |step: &Step| {
            matches!(step.verb, Verb::CreateFolder | Verb::RemoveFolder)
                && parents.contains(step.path.as_slice())
        };
        self.changes
            .iter()
            .filter(|step| !is_implied(step))
            .collect()
    }

    pub fn absorb(&mut self, other: Self) {
        self.from.extend(other.from);
        self.changes.extend(other.changes);
        self.skipped.extend(other.skipped);
        self.git.extend(other.git);
        self.notes.extend(other.notes);
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.skipped.is_empty() && self.git.is_empty()
    }
}

pub fn restore(
    store: &Store,
    settings: &Settings,
    sources: &[Source],
    options: &Options,
) -> Result<Report> {
    let (lock, objects) = (store.lock(Lock::patience())?, store.objects()?);
    let is_in_place = options
        .into
        .as_ref()
        .is_none_or(|into| *into == store.project.root);
    let root = options.into.as_ref().unwrap_or(&store.project.root);
    let outside: Vec<PathBuf> = if store.project.is_outside() {
        outside_paths(store, &objects, sources)?
    } else {
        Vec::new()
    };
    let saves_at_once =
        !options.dry_run && !options.no_backup && !store.project.is_outside() && root.is_dir();
    let scanned = is_in_place.then(|| match saves_at_once {
        true => save(store, settings, &lock, "before restore", None).map(Some),
        false => present(store, settings, &lock, &outside),
    });
    let is_unscanned = matches!(scanned, Some(Err(_)));
    let now = match scanned {
        None => None,
        Some(Err(_)) if options.no_backup => None,
        Some(now) => now.context(
            "could not save the present state, so nothing was changed. --no-backup goes on without that",
        )?,
    };
    let view = View::of_any(&objects, now.as_ref())?;
    let mut report = Report {
        from: sources.iter().map(|source| source.snapshot.seq).collect(),
        dry_run: options.dry_run,
        ..Report::default()
    };
    report.from.dedup();
    let (mut wanted, mut repositories) = (Vec::new(), Vec::new());
    for source in sources {
        let target = View::of(&objects, &source.snapshot)?;
        wanted.extend(wanted_changes(
            &view,
            &target,
            source,
            options.clean && !store.project.is_outside(),
        )?);
        let is_chosen = |state: &RepoState| {
            let dot_git = crate::store::join(&state.path(), b".git");
            source.paths.iter().any(|path| is_within(&dot_git, path))
        };
        repositories.extend(
            RepoState::read_all(&objects, target.parts.git)?
                .into_iter()
                .filter(is_chosen),
        );
        report.notes.extend(omitted_note(root, &target, source));
    }
    if is_unscanned {
        report
            .notes
            .push("The store cannot be written, so files were only added or replaced.".into());
        assume_replaceable(
            root,
            &View::of_any(&objects, store.lax_latest(&objects)?.as_ref())?,
            &mut wanted,
        )?;
    }
    let is_missing = |state: &RepoState| {
        Repository::locate(&root.join(crate::platform::bytes_path(&state.path()))).is_none()
    };
    let lost_its_repository = is_in_place
        && store.record.git
        && !store.project.is_repository()
        && sources.iter().any(|source| source.paths == [""]);
    if repositories.is_empty() && (options.git || lost_its_repository) {
        report
            .notes
            .push("This snapshot has no git state, so only files are restored.".into());
    }
    repositories.retain(|state| options.git || (is_in_place && is_missing(state)));

    let plan = Plan::new(
        root,
        &view,
        wanted,
        sources.iter().any(|source| source.snapshot.is_imported()),
    )?;
    let source = GitSource {
        objects: &objects,
        histories: HistoryCopy::folder()?,
        is_trusted: true,
        is_in_place,
    };
    let preview = |state: &RepoState| source.restore(root, state, None, true);
    let git: Vec<String> = repositories
        .iter()
        .map(preview)
        .filter_map(|outcome| outcome.map_or_else(|error| Some(vec![format!("{error:#}")]), Some))
        .flatten()
        .collect();
    if options.dry_run || (plan.steps.is_empty() && git.is_empty()) {
        return Ok(Report {
            changes: plan.steps,
            skipped: plan.skipped,
            git,
            ..report
        });
    }
    let mut action = describe(sources, options);
    if is_in_place {
        let safety = (!options.no_backup)
            .then(|| keep(store, &lock, now.as_ref(), "before restore"))
            .transpose()?;
        report.safety = safety.and_then(Checkpoint::seq);
        match safety {
            Some(before) if store.project.is_outside() => {
                action.touched.push(Touched {
                    root: text::quote_path(root),
                    before,
                    after: None,
                    paths: outside.iter().map(|path| text::quote_path(path)).collect(),
                });
            }
            _ => action.before = safety,
        }
        report.action = Ledger::with(store, |ledger| ledger.add(&action)).ok();
    }
    plan.apply(&store.dir, &mut report)?;
    for state in &repositories {
        source.restore_into(root, state, None, &mut report);
    }
    if let Some(id) = report.action {
        let take = || match saves_at_once && repositories.is_empty() {
            true => Ok(save(
                store,
                settings,
                &lock,
                "after restore",
                Some(&focus(&plan, &view)?),
            )?
            .seq
            .into()),
            false => snapshot_after(store, settings, &lock, &outside, "after restore"),
        };
        let after = (!options.no_backup).then(take).and_then(Result::ok);
        action
            .touched
            .iter_mut()
            .for_each(|touched| touched.after = after);
        let action = Action {
            id,
            after: after.filter(|_| action.before.is_some()),
            failed: !report.skipped.is_empty(),
            ..action
        };
        let _ = Ledger::with(store, |ledger| ledger.close(&action));
    }
    Ok(report)
}

fn describe(sources: &[Source], options: &Options) -> Action {
    let from = sources
        .iter()
        .map(|source| source.snapshot.seq.to_string())
        .collect::<Vec<_>>()
        .join(",");
    let paths = sources
        .iter()
        .flat_map(|source| &source.paths)
        .filter(|path| !path.is_empty())
        .take(10);
    let start = format!(
        "restore {from}{}",
        if options.clean { " --clean" } else { "" }
    );
    let summary = paths.fold(start, |all, path| format!("{all} {path}"));
    let action = own_action(ActionKind::Restore, options.agent, &summary);
    Action {
        key: format!("restore {from} {}", action.started),
        ..action
    }
}

/// The snapshot that a restore was taking from when it was killed, if nothing has happened since.
pub fn interrupted_source(store: &Store) -> Option<u64> {
    let newest = Ledger::with(store, |ledger| {
        ledger.list(&timeline::LogFilter {
            limit: Some(1),
            ..Default::default()
        })
    })
    .ok()?
    .pop()?;
    newest
        .key
        .strip_prefix("restore ")
        .filter(|_| newest.ended.is_none())?
        .split(' ')
        .next()?
        .parse()
        .ok()
}

/// The files that would be written. The folders above them are none of our business.
fn outside_paths(store: &Store, objects: &Objects, sources: &[Source]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for source in sources {
        let view = View::of(objects, &source.snapshot)?;
        for scope in &source.paths {
            paths.extend(
                view.files(scope)?
                    .iter()
                    .map(|(path, _)| store.project.path_of(path)),
            );
        }
    }
    Ok(paths)
}

fn wanted_changes(
    present: &View,
    target: &View,
    source: &Source,
    clean: bool,
) -> Result<Vec<Change>> {
    // An import or a fetched snapshot knows nothing of the private files, so their absence says nothing.
    let is_foreign = source.snapshot.is_imported();
    let scopes: HashSet<&[u8]> = source.paths.iter().map(|path| path.as_slice()).collect();
    let ways: HashSet<&[u8]> = scopes.iter().flat_map(|scope| prefixes(scope)).collect();
    let is_in_scope = |path: &[u8]| {
        scopes.contains(&b""[..]) || prefixes(path).any(|prefix| scopes.contains(prefix))
    };
    let is_wanted = |change: &Change| {
        let leads_to_scope = || {
            change.old.is_none_or(|old| !old.is_dir())
                && (change.path.is_empty() || ways.contains(change.path.as_slice()))
        };
        match change.new {
            Some(new) => is_in_scope(&change.path) || (new.is_dir() && leads_to_scope()),
            None => {
                clean
                    && is_in_scope(&change.path)
                    && target.omission(&change.path).is_none()
                    && !(is_foreign && present.is_local_only(&change.path))
            }
        }
    };
    let changes = present.changes_where(target, &|folder| {
        ways.contains(folder) || is_in_scope(folder)
    })?;
    Ok(changes.into_iter().filter(is_wanted).collect())
}

/// With no scan to go by, lets a file be replaced if the newest snapshot has some version of it.
fn assume_replaceable(root: &Path, newest: &View, wanted: &mut Vec<Change>) -> Result<()> {
    for change in wanted.iter_mut() {
        if let Some(known) = newest.item(&change.path)?.filter(|item| !item.is_dir()) {
            let found = plan::on_disk(&root.join(crate::platform::bytes_path(&change.path)))
                .unwrap_or(None);
            change.old = found
                .filter(|(_, id)| !id.is_null())
                .map(|(kind, id)| timeline::Item { kind, id, ..known });
        }
    }
    wanted.retain(|change| change.old != change.new);
    Ok(())
}

/// Says which of the asked-for paths the snapshot never held, and are missing now.
fn omitted_note(root: &Path, target: &View, source: &Source) -> Option<String> {
    let is_missed = |note: &&crate::store::Note| {
        let is_asked_for = source
            .paths
            .iter()
            .any(|scope| is_within(&note.path, scope));
        note.omitted
            && is_asked_for
            && root
                .join(crate::platform::bytes_path(&note.path))
                .symlink_metadata()
                .is_err()
    };
    let missed: Vec<_> = target.notes.values().filter(is_missed).collect();
    let named = missed.iter().take(8).map(|note| {
        format!(
            "{} ({})",
            text::printable(&note.path),
            note.reason.explanation()
        )
    });
    let more = missed
        .len()
        .checked_sub(9)
        .map(|more| format!("and {} more", more + 1));
    (!missed.is_empty()).then(|| {
        format!(
            "Not in the snapshot: {}.",
            named.chain(more).collect::<Vec<_>>().join(", ")
        )
    })
}
