//! Which machine's work a rescue takes, and which of its snapshots.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::folder::{RescueFolder, not_empty};
use super::request::RescueRequest;
use crate::publish::{self, KeyFit, RemoteReader, RestorePoint};
use crate::{text, timeline};

/// The position in `points` of the one that a REF means. With `store`, a number means only that store's.
pub fn pick_point(points: &[RestorePoint], reference: &str, store: Option<&str>) -> Option<usize> {
    if reference == "latest" {
        return (!points.is_empty()).then_some(0);
    }
    if let Some(steps) = reference
        .strip_prefix("latest~")
        .or(reference.strip_prefix('~'))
    {
        return steps.parse().ok().filter(|steps| *steps < points.len());
    }
    if let Some(time) = reference.strip_prefix('@') {
        let time = timeline::parse_time(time).ok()?;
        return points.iter().position(|point| point.time <= time);
    }
    let has_number = |point: &RestorePoint| {
        point
            .number
            .is_some_and(|number| number.to_string() == reference)
            && store.is_none_or(|store| store == point.store)
    };
    let by_number = points.iter().position(has_number);
    let prefix = reference.to_lowercase();
    by_number.or_else(|| points.iter().position(|point| has_id(point, &prefix)))
}

fn has_id(point: &RestorePoint, prefix: &str) -> bool {
    let commits = point.commits.iter().map(ToString::to_string);
    let mut ids = commits.chain(point.snapshot.clone());
    prefix.len() >= 4 && ids.any(|id| id.starts_with(prefix))
}

/// The points of one store, and those of its predecessors from before it took over. `newest` is its newest.
pub fn line_of(points: &[RestorePoint], newest: &RestorePoint) -> Vec<RestorePoint> {
    let is_in_line = |point: &&RestorePoint| {
        let handed_over = newest.predecessors.get(&point.store);
        point.store == newest.store || handed_over.is_some_and(|last| point.number <= Some(*last))
    };
    points.iter().filter(is_in_line).cloned().collect()
}

/// The points to choose among: one machine's if the user or their key singles it out, and otherwise all.
pub fn choose_machine(
    request: &RescueRequest,
    reader: &RemoteReader,
    points: Vec<RestorePoint>,
    warnings: &mut Vec<String>,
) -> Result<Vec<RestorePoint>> {
    let mut heads = heads_of(&points);
    let all = names_of(&points, &heads);
    if let Some(wanted) = request.machine {
        heads.retain(|at| points[*at].is_from(wanted));
        let Some(head) = heads.first() else {
            bail!(
                "no machine called '{}' has pushed it. These have: {all}",
                text::printable(wanted)
            );
        };
        return Ok(line_of(&points, &points[*head]));
    }
    heads.retain(|at| !is_superseded(&points, *at));
    let names_one_snapshot = points
        .iter()
        .any(|point| has_id(point, &request.at.to_lowercase()));
    if heads.len() < 2 || names_one_snapshot {
        return Ok(points);
    }
    let opened = opened_by_key(request, reader, &points, &heads)?;
    let hosts = BTreeSet::from_iter(
        opened
            .iter()
            .map(|at| publish::host_of(&points[*at].machine)),
    );
    if hosts.len() > 1 {
        bail!(
            "your key opens the work of several machines: {}. Choose one with --machine NAME",
            names_of(&points, &opened)
        );
    }
    warnings.push(format!(
        "several machines have pushed this project: {all}. --machine NAME takes another's work"
    ));
    match opened[..] {
        [first, ..] if opened.len() < heads.len() => Ok(line_of(&points, &points[first])),
        _ => Ok(points),
    }
}

/// The position of each store's newest point, newest first.
fn heads_of(points: &[RestorePoint]) -> Vec<usize> {
    let mut by_store = BTreeMap::new();
    for (at, point) in points
        .iter()
        .enumerate()
        .filter(|(_, point)| !point.store.is_empty())
    {
        by_store.entry(&point.store).or_insert(at);
    }
    Vec::from_iter(BTreeSet::from_iter(by_store.into_values()))
}

/// Whether another store has taken over from this one, which has pushed nothing since.
fn is_superseded(points: &[RestorePoint], head: usize) -> bool {
    let RestorePoint { store, number, .. } = &points[head];
    points.iter().any(|other| {
        other
            .predecessors
            .get(store)
            .is_some_and(|last| Some(*last) >= *number)
    })
}

fn names_of(points: &[RestorePoint], heads: &[usize]) -> String {
    let describe = |at: &usize| {
        let point = &points[*at];
        format!("{} ({})", point.writer_name(points), text::ago(point.time))
    };
    text::first_names(&Vec::from_iter(heads.iter().map(describe)), 10)
}

/// A key that fits none of the machines that use one is the wrong key, whatever the others hold.
fn opened_by_key(
    request: &RescueRequest,
    reader: &RemoteReader,
    points: &[RestorePoint],
    heads: &[usize],
) -> Result<Vec<usize>> {
    let mut opened = Vec::new();
    if request.access.identities.is_empty() {
        return Ok(opened);
    }
    let mut is_any_closed = false;
    for head in heads {
        match reader.key_fit(points, *head)? {
            KeyFit::Opens => opened.push(*head),
            KeyFit::Fails => is_any_closed = true,
            KeyFit::NotNeeded => {}
        }
    }
    if opened.is_empty() && is_any_closed && request.at == "latest" {
        bail!(
            "this identity cannot decrypt the backup of any machine: {}. Pass the one that `keygen` \
             printed, or none to get the shared files alone",
            names_of(points, heads)
        );
    }
    Ok(opened)
}

/// A rescue that has begun to write goes on with its snapshot, since two must not be mixed.
pub fn choose_point(
    request: &RescueRequest,
    folder: &RescueFolder,
    points: &[RestorePoint],
    warnings: &mut Vec<String>,
) -> Result<usize> {
    let Some(asked) = pick_point(points, request.at, None) else {
        bail!(
            "no pushed snapshot goes by '{}'. `claude-backup rescue REMOTE {}` lists them",
            text::printable(request.at),
            text::printable(request.project)
        );
    };
    let begun = match folder.begun_source()? {
        Some(source) if source != source_name(&points[asked]) => {
            points.iter().position(|point| source_name(point) == source)
        }
        _ => return Ok(asked),
    };
    let Some(begun) = begun.filter(|_| request.at == "latest") else {
        bail!(
            "{}: it holds part of another snapshot",
            not_empty(request.folder)
        );
    };
    warnings.push(
        "a newer snapshot has been pushed since this rescue began. Rescue into a new folder to get that one".into(),
    );
    Ok(begun)
}

/// A prune changes a snapshot's commits, and not its id.
pub fn source_name(point: &RestorePoint) -> String {
    point
        .snapshot
        .clone()
        .unwrap_or_else(|| point.commits[0].to_string())
}
