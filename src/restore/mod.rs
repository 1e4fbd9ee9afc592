//! Plans a restore, then applies it. What it replaces or deletes is in a snapshot first.

mod apply;
mod bisect;
mod git_index;
mod git_mend;
mod git_rebuild;
mod git_trust;
mod plan;
mod rescue;
mod tarball;
mod undo;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use serde::Serialize;

pub use bisect::{Trial, bisect};
pub use plan::{Skipped, Step, Verb};
pub use rescue::{pick_point, rescue};
pub use tarball::{export, import};
pub use undo::{Selection, Undo, undo};

use self::git_rebuild::GitSource;
use self::plan::Plan;
use crate::capture::{self, Request as CaptureRequest, Survey};
use crate::config::Settings;
use crate::git::Repository;
use crate::store::repo_state::RepoState;
use crate::store::{Draft, History, Lock, Objects, Snapshot, Store, is_within};
use crate::text;
use crate::timeline::{self, Action, ActionKind, Change, GONE, Ledger, Touched, View};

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
        let parents: std::collections::HashSet<&[u8]> = folders.collect();
        let is_implied = |step: &Step| {
            matches!(step.verb, Verb::CreateFolder | Verb::RemoveFolder)
                && parents.contains(step.path.as_slice())
        };
        self.changes.iter().filter(|step| !is_implied(step)).collect()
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

/// The working tree as a snapshot, which has no number unless it is the newest. `None` if it is gone.
/// For the outside store, it covers `paths`.
pub fn present(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    paths: &[PathBuf],
) -> Result<Option<Snapshot>> {
    if !store.project.is_outside() {
        return store.project.root.is_dir().then(|| capture::preview(store, settings, lock)).transpose();
    }
    let mut survey = Survey::default();
    // What cannot be saved is left out, and so will not be overwritten.
    paths.iter().for_each(|path| _ = survey.add(path, settings, Lock::patience()));
    capture::capture_outside(store, lock, &survey, paths, "outside any project").map(Some)
}

/// Gives the working tree's snapshot a number, if it has none yet.
fn keep(store: &Store, lock: &Lock, present: Option<&Snapshot>, subject: &str) -> Result<u64> {
    match present {
        Some(Snapshot { seq: 0, tree, files, bytes, policy, .. }) => {
            let draft = Draft {
                tree: *tree,
                subject: subject.into(),
                files: *files,
                bytes: *bytes,
                policy: policy.clone(),
                imported: false,
            };
            Ok(store
                .add_snapshot(lock, &store.writer(), draft)
                .context("could not save the present state first, so nothing was changed")?
                .seq)
        }
        _ => Ok(present.map_or(GONE, |snapshot| snapshot.seq)),
    }
}

/// The number of a snapshot of how things are after our own changes.
pub fn snapshot_after(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    paths: &[PathBuf],
    subject: &str,
) -> Result<u64> {
    if store.project.is_outside() || !store.project.root.is_dir() {
        return Ok(present(store, settings, lock, paths)?.map_or(GONE, |snapshot| snapshot.seq));
    }
    let request = CaptureRequest { respects_limits: false, ..CaptureRequest::new(subject) };
    Ok(capture::capture_locked(store, settings, &request, lock)?.snapshot.seq)
}

fn own_action(kind: ActionKind, agent: &str, summary: &str) -> Action {
    let (session, agent, tool) = (agent.into(), agent.into(), kind.name());
    Action {
        started: Action::now(),
        session,
        agent,
        kind,
        tool,
        summary: timeline::summarize(summary),
        ..Action::default()
    }
}

pub fn restore(store: &Store, settings: &Settings, sources: &[Source], options: &Options) -> Result<Report> {
    let (lock, objects) = (store.lock(Lock::patience())?, store.objects()?);
    let is_in_place = options.into.as_ref().is_none_or(|into| *into == store.project.root);
    let root = options.into.as_ref().unwrap_or(&store.project.root);
    let outside: Vec<PathBuf> =
        if store.project.is_outside() { outside_paths(store, &objects, sources)? } else { Vec::new() };
    let now = match is_in_place.then(|| present(store, settings, &lock, &outside)) {
        None => None,
        // Each file is checked before it is touched, so only those that equal this snapshot are.
        Some(Err(_)) if options.no_backup => store.latest(&objects)?,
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
        wanted.extend(wanted_changes(&view, &target, source, options.clean && !store.project.is_outside())?);
        let is_chosen = |state: &RepoState| {
            let dot_git = crate::store::join(&state.path(), b".git");
            source.paths.iter().any(|path| is_within(&dot_git, path))
        };
        repositories.extend(RepoState::read_all(&objects, target.parts.git)?.into_iter().filter(is_chosen));
        report.notes.extend(omitted_note(root, &target, source));
    }
    let is_missing = |state: &RepoState| {
        Repository::locate(&root.join(crate::platform::bytes_path(&state.path()))).is_none()
    };
    let lost_its_repository = is_in_place
        && store.record.git
        && !store.project.is_repository()
        && sources.iter().any(|source| source.paths == [""]);
    if repositories.is_empty() && (options.git || lost_its_repository) {
        report.notes.push("This snapshot has no git state, so only files are restored.".into());
    }
    repositories.retain(|state| options.git || (is_in_place && is_missing(state)));

    let plan = Plan::new(root, &view, wanted, sources.iter().any(|source| source.snapshot.imported))?;
    let source =
        GitSource { objects: &objects, histories: History::folder()?, is_trusted: true, is_in_place };
    let preview = |state: &RepoState| source.restore(root, state, None, true);
    let git: Vec<String> = repositories
        .iter()
        .map(preview)
        .filter_map(|outcome| outcome.map_or_else(|error| Some(vec![format!("{error:#}")]), Some))
        .flatten()
        .collect();
    if options.dry_run || (plan.steps.is_empty() && git.is_empty()) {
        return Ok(Report { changes: plan.steps, skipped: plan.skipped, git, ..report });
    }
    let paths = sources.iter().flat_map(|source| &source.paths).filter(|path| !path.is_empty()).take(10);
    let from = report.from.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
    let summary = paths
        .fold(format!("restore {from}{}", if options.clean { " --clean" } else { "" }), |all, path| {
            format!("{all} {}", path.as_bstr())
        });
    let mut action = own_action(ActionKind::Restore, options.agent, &summary);
    if is_in_place {
        let safety =
            (!options.no_backup).then(|| keep(store, &lock, now.as_ref(), "before restore")).transpose()?;
        report.safety = safety.filter(|seq| *seq != GONE);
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
        action.key = format!("restore {from} {}", action.started);
        report.action = Ledger::with(store, |ledger| ledger.add(&action)).ok();
    }
    plan.apply(&store.dir, &mut report)?;
    for state in &repositories {
        source.restore_into(root, state, None, &mut report);
    }
    if let Some(id) = report.action {
        let after = (!options.no_backup)
            .then(|| snapshot_after(store, settings, &lock, &outside, "after restore").ok())
            .flatten();
        action.touched.iter_mut().for_each(|touched| touched.after = after);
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

/// The snapshot that a restore was taking from when it was killed, if nothing has happened since.
pub fn interrupted_source(store: &Store) -> Option<u64> {
    let newest = Ledger::with(store, |ledger| {
        ledger.list(&timeline::LogFilter { limit: Some(1), ..Default::default() })
    })
    .ok()?
    .pop()?;
    newest.key.strip_prefix("restore ").filter(|_| newest.ended.is_none())?.split(' ').next()?.parse().ok()
}

/// The files that would be written. The folders above them are none of our business.
fn outside_paths(store: &Store, objects: &Objects, sources: &[Source]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for source in sources {
        let view = View::of(objects, &source.snapshot)?;
        for scope in &source.paths {
            paths.extend(view.files(scope)?.iter().map(|(path, _)| store.project.path_of(path)));
        }
    }
    Ok(paths)
}

fn wanted_changes(present: &View, target: &View, source: &Source, clean: bool) -> Result<Vec<Change>> {
    // An import or a fetched snapshot knows nothing of the private files, so their absence says nothing.
    let is_foreign = source.snapshot.imported;
    let scopes: std::collections::HashSet<&[u8]> = source.paths.iter().map(|path| path.as_slice()).collect();
    let is_wanted = |change: &Change| {
        let is_in_scope = scopes.contains(&b""[..])
            || crate::store::prefixes(&change.path).any(|prefix| scopes.contains(prefix));
        let leads_to_scope = || {
            change.old.is_none_or(|old| !old.is_dir())
                && scopes.iter().any(|scope| is_within(scope, &change.path))
        };
        match change.new {
            Some(new) => is_in_scope || (new.is_dir() && leads_to_scope()),
            None => {
                clean
                    && is_in_scope
                    && target.omission(&change.path).is_none()
                    && !(is_foreign && present.is_local_only(&change.path))
            }
        }
    };
    Ok(present.changes(target)?.into_iter().filter(is_wanted).collect())
}

/// Says which of the asked-for paths the snapshot never held, and are missing now.
fn omitted_note(root: &Path, target: &View, source: &Source) -> Option<String> {
    let is_missed = |note: &&crate::store::Note| {
        let is_asked_for = source.paths.iter().any(|scope| is_within(&note.path, scope));
        note.omitted
            && is_asked_for
            && root.join(crate::platform::bytes_path(&note.path)).symlink_metadata().is_err()
    };
    let missed: Vec<_> = target.notes.values().filter(is_missed).collect();
    let named = missed
        .iter()
        .take(8)
        .map(|note| format!("{} ({})", text::printable(&note.path), note.reason.explanation()));
    let more = missed.len().checked_sub(9).map(|more| format!("and {} more", more + 1));
    (!missed.is_empty())
        .then(|| format!("Not in the snapshot: {}.", named.chain(more).collect::<Vec<_>>().join(", ")))
}
