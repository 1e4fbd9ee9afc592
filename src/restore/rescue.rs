//! Rebuilds a project from a remote alone.

use std::path::Path;

use anyhow::{Result, bail};
use bstr::ByteSlice;
use serde::Serialize;

use super::disk::Trust;
use super::report::{Skipped, Step};
use super::rescue_folder::{RescueFolder, not_empty};
use super::transaction::{RepositoryScope, Site, Transaction, Wanted, WantedRepository};
use crate::config::keys::Identities;
use crate::git::{Progress, Remote};
use crate::publish::{RemoteReader, RestorePoint, TreeGauge};
use crate::store::Objects;
use crate::store::repo_state::RepoState;
use crate::timeline::{self, View};
use crate::{platform, text};

pub struct RescueRequest<'a> {
    pub remote: &'a Remote,
    pub project: &'a str,
    pub folder: &'a Path,
    /// A REF.
    pub at: &'a str,
    pub identities: &'a Identities,
}

#[derive(Serialize)]
pub struct RescueReport {
    pub snapshot: Option<String>,
    pub number: Option<u64>,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub message: String,
    pub files: usize,
    pub git: Vec<String>,
    /// Points to an earlier snapshot, if this one looks as if it were taken after the damage.
    pub earlier: Option<String>,
    /// What the backup does not hold.
    pub not_restored: Vec<String>,
    /// What it holds and could not be written. Any makes it a failure.
    pub skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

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

pub fn rescue(request: &RescueRequest, progress: Progress) -> Result<RescueReport> {
    let folder = RescueFolder::claim(request.folder)?;
    let mut report = match fetch_and_write(request, &folder, progress) {
        Ok(report) => report,
        Err(error) => {
            // The first error is the one to report, and a mark that stays keeps nobody from trying again.
            let _ = folder.give_up();
            return Err(error);
        }
    };
    if !report.skipped.is_empty() {
        let advice = "once the cause is put right, the same command finishes the rescue";
        report.warnings.push(advice.into());
    } else if let Err(error) = folder.release() {
        report.warnings.push(format!("{error:#}"));
    }
    Ok(report)
}

fn fetch_and_write(
    request: &RescueRequest,
    folder: &RescueFolder,
    progress: Progress,
) -> Result<RescueReport> {
    let project = request
        .project
        .strip_prefix("backup/")
        .unwrap_or(request.project);
    let mut reader = RemoteReader::connect(request.remote, &folder.download_folder(), progress)?;
    let points = reader.points(project)?;
    let mut warnings = Vec::new();
    let at = choose_point(request, folder, &points, &mut warnings)?;
    let point = &points[at];
    let opened = reader.open(&points, at, request.identities)?;
    let objects = reader.objects()?;
    let target = View::new(&objects, opened.parts)?;
    let mut states = RepoState::read_all(&objects, opened.parts.git)?;
    let never_pushed = never_pushed(&target, &states);

    progress("Writing the files and repositories");
    let site = Site::for_rescue(request.folder, &reader)?;
    if opened.failure.is_some() {
        // A repository that is built from half of its history could not be completed by the next try.
        states.clear();
    }
    folder.begin(&source_name(point))?;
    let mut transaction = Transaction::default();
    transaction.plan(site, |site| wanted(site, folder, &target, &states))?;
    let written = transaction.commit(None)?.sites.remove(0);
    let describe =
        |unsaved: &Skipped| format!("{}: {}", text::printable(&unsaved.path), unsaved.reason);
    let mut not_restored = opened.gaps;
    not_restored.extend(written.unsaved_repositories.iter().map(describe));
    not_restored.extend(never_pushed);

    let mut report = written.report;
    report.skipped.extend(
        opened
            .failure
            .map(|error| Skipped::because(b".git", &error)),
    );
    warnings.append(&mut report.warnings);
    let is_file = |step: &&Step| step.new.is_some_and(|item| !item.is_dir());
    Ok(RescueReport {
        snapshot: point.snapshot.clone(),
        number: point.number,
        time: point.time,
        message: point.subject.clone(),
        files: report.changes.iter().filter(is_file).count(),
        git: report.git,
        earlier: if at == 0 {
            fuller_snapshot_hint(&objects, &points)
        } else {
            None
        },
        not_restored,
        skipped: report.skipped,
        warnings,
    })
}

/// A rescue that has begun to write goes on with its snapshot, since two must not be mixed.
fn choose_point(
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
fn source_name(point: &RestorePoint) -> String {
    point
        .snapshot
        .clone()
        .unwrap_or_else(|| point.commits[0].to_string())
}

fn wanted(
    site: &Site,
    folder: &RescueFolder,
    target: &View,
    states: &[RepoState],
) -> Result<Wanted> {
    let mut changes = site.present()?.changes(target)?;
    // The download is in a temporary folder in the root. No pushed path may be written into that.
    changes.retain(|change| {
        !change
            .path
            .to_lowercase()
            .starts_with(platform::TEMP_PREFIX.as_bytes())
    });
    folder.recognise(&mut changes)?;
    let if_missing = |state| WantedRepository {
        state,
        scope: RepositoryScope::Missing,
    };
    Ok(Wanted {
        changes,
        trust: Trust::Foreign,
        repositories: states.iter().cloned().map(if_missing).collect(),
    })
}

/// What the project had and the snapshot says that it left out.
fn never_pushed(target: &View, states: &[RepoState]) -> Vec<String> {
    let mut missing = Vec::new();
    for state in states {
        for private in &state.about.private_stashes {
            let held: Vec<String> = state
                .stashes
                .iter()
                .map(|stash| stash.id.to_string())
                .collect();
            if !held.contains(private) {
                missing.push("a stash that holds local-only files".into());
            }
        }
    }
    for note in target.notes.values().filter(|note| note.omitted) {
        missing.push(format!(
            "{}: {}",
            text::printable(&note.path),
            note.reason.explanation()
        ));
    }
    missing
}

/// Looks among the five snapshots before the newest. It is only a hint, so one that was not fetched whole
/// is passed over.
fn fuller_snapshot_hint(objects: &Objects, points: &[RestorePoint]) -> Option<String> {
    let mut gauge = TreeGauge::new(objects);
    let mut count = |point: &RestorePoint| gauge.count_files(point.files).unwrap_or(0);
    let newest = count(&points[0]);
    let mut earlier = points.iter().enumerate().skip(1).take(5);
    let (steps, point) = earlier.find(|(_, point)| count(point) > newest)?;
    Some(format!(
        "An earlier snapshot ({}) has more files. If this one is from after the damage, rescue again with \
         --at '~{steps}'.",
        point.subject
    ))
}
