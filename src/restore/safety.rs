//! The snapshots and the ledger row around a restore or an undo.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::BString;

use super::plan::Plan;
use crate::capture::{self, OutsideFiles, Request};
use crate::config::Settings;
use crate::store::repo_state::RepoState;
use crate::store::{Draft, Lock, Snapshot, Store};
use crate::timeline::{self, Action, ActionKind, Checkpoint, View};

/// The working tree as a snapshot, which has no number unless it is the newest. `None` if it is gone.
/// For the outside store, it covers `paths`.
pub fn present(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    paths: &[PathBuf],
) -> Result<Option<Snapshot>> {
    if !store.project.is_outside() {
        return store
            .project
            .root
            .is_dir()
            .then(|| capture::lax_preview(store, settings, lock))
            .transpose();
    }
    let mut survey = OutsideFiles::default();
    // What cannot be saved is left out, and so will not be overwritten.
    paths
        .iter()
        .for_each(|path| _ = survey.add(path, settings, Lock::patience()));
    capture::capture_outside(store, lock, &survey, paths, "outside any project").map(Some)
}

/// Gives the working tree's snapshot a number, if it has none yet.
pub fn keep(
    store: &Store,
    lock: &Lock,
    present: Option<&Snapshot>,
    subject: &str,
) -> Result<Checkpoint> {
    match present {
        Some(Snapshot {
            seq: 0,
            tree,
            files,
            bytes,
            origin,
            ..
        }) => {
            let draft = Draft {
                tree: *tree,
                subject: subject.into(),
                files: *files,
                bytes: *bytes,
                origin: origin.clone(),
            };
            Ok(store
                .add_snapshot(lock, &store.writer(), draft)
                .context("could not save the present state first, so nothing was changed")?
                .seq
                .into())
        }
        _ => Ok(present.map_or(Checkpoint::Gone, |snapshot| {
            Checkpoint::Snapshot(snapshot.seq)
        })),
    }
}

/// The number of a snapshot of how things are after our own changes.
pub fn snapshot_after(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    paths: &[PathBuf],
    subject: &str,
) -> Result<Checkpoint> {
    if store.project.is_outside() || !store.project.root.is_dir() {
        return Ok(
            present(store, settings, lock, paths)?.map_or(Checkpoint::Gone, |snapshot| {
                Checkpoint::Snapshot(snapshot.seq)
            }),
        );
    }
    Ok(save(store, settings, lock, subject, None)?.seq.into())
}

pub fn save(
    store: &Store,
    settings: &Settings,
    lock: &Lock,
    subject: &str,
    focus: Option<&HashSet<BString>>,
) -> Result<Snapshot> {
    let request = Request {
        respects_limits: false,
        focus,
        ..Request::new(subject)
    };
    Ok(capture::capture_locked(store, settings, &request, lock)?.snapshot)
}

/// The folders that the snapshot after a plan has to look into: those on the way to a step or a repository.
pub fn focus(plan: &Plan, present: &View) -> Result<HashSet<BString>> {
    let repositories: Vec<_> = RepoState::read_all(present.objects, present.parts.git)?
        .iter()
        .map(RepoState::path)
        .collect();
    let paths = plan
        .steps
        .iter()
        .map(|step| &step.path)
        .chain(&repositories);
    Ok(paths
        .flat_map(|path| crate::store::prefixes(path))
        .collect::<HashSet<_>>()
        .into_iter()
        .map(BString::from)
        .collect())
}

pub fn own_action(kind: ActionKind, agent: &str, summary: &str) -> Action {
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
