//! Rebuilds a project from a remote alone.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::disk::Trust;
use super::report::{Skipped, Verb};
use super::transaction::{
    RepositoryScope, Site, SiteReport, Transaction, Wanted, WantedRepository,
};
use crate::config::keys::Identities;
use crate::git::{Progress, Remote};
use crate::publish::{RemoteReader, RestorePoint};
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
    let folder = request.folder;
    let is_new = !platform::exists(folder)?;
    if !is_new && (!folder.is_dir() || !platform::children(folder)?.is_empty()) {
        bail!(
            "{} is not an empty folder, and rescue overwrites nothing. Name a new one",
            text::show_path(folder)
        );
    }
    std::fs::create_dir_all(folder)
        .with_context(|| format!("could not create {}", text::show_path(folder)))?;
    let outcome = fetch_and_write(request, progress);
    if outcome.is_err() && is_new {
        // This removes the folder only if it is still empty.
        let _ = std::fs::remove_dir(folder);
    }
    outcome
}

fn fetch_and_write(request: &RescueRequest, progress: Progress) -> Result<RescueReport> {
    let project = request
        .project
        .strip_prefix("backup/")
        .unwrap_or(request.project);
    // The download goes into the folder itself, since that is where the user has room for the project.
    let mut reader = RemoteReader::connect(request.remote, request.folder, progress)?;
    let points = reader.points(project)?;
    let Some(at) = pick_point(&points, request.at, None) else {
        bail!(
            "no pushed snapshot goes by '{}'. `claude-backup rescue REMOTE {}` lists them",
            text::printable(request.at),
            text::printable(project)
        );
    };
    let opened = reader.open(&points, at, request.identities)?;
    let objects = reader.objects()?;
    let target = View::new(&objects, opened.parts)?;
    let states = RepoState::read_all(&objects, opened.parts.git)?;
    let never_pushed = never_pushed(&target, &states);

    progress("Writing the files and repositories");
    let written = write(Site::for_rescue(request.folder, &reader)?, &target, states)?;
    let mut not_restored = opened.gaps;
    for failure in &written.failed_repositories {
        not_restored.push(format!(
            "{}: {}",
            text::printable(&failure.path),
            failure.reason
        ));
    }
    not_restored.extend(never_pushed);

    let point = &points[at];
    let report = written.report;
    Ok(RescueReport {
        snapshot: point.snapshot.clone(),
        number: point.number,
        time: point.time,
        message: point.subject.clone(),
        files: report
            .changes
            .iter()
            .filter(|step| step.verb == Verb::Create)
            .count(),
        git: report.git,
        earlier: if at == 0 {
            fuller_snapshot_hint(&objects, &points)
        } else {
            None
        },
        not_restored,
        skipped: report.skipped,
        warnings: report.warnings,
    })
}

fn write(site: Site, target: &View, states: Vec<RepoState>) -> Result<SiteReport> {
    let mut changes = site.present()?.changes(target)?;
    // The download is in a temporary folder in the root. No pushed path may be written into that.
    changes.retain(|change| !change.path.starts_with(platform::TEMP_PREFIX.as_bytes()));
    let whole = |state| WantedRepository {
        state,
        scope: RepositoryScope::Whole,
    };
    let wanted = Wanted {
        changes,
        trust: Trust::Foreign,
        repositories: states.into_iter().map(whole).collect(),
    };
    let mut transaction = Transaction::default();
    transaction.plan(site, wanted)?;
    Ok(transaction.commit(None)?.sites.remove(0))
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
    let count = |point: &RestorePoint| objects.files(point.files).map_or(0, |files| files.len());
    let newest = count(&points[0]);
    let mut earlier = points.iter().enumerate().skip(1).take(5);
    let (steps, point) = earlier.find(|(_, point)| count(point) > newest)?;
    Some(format!(
        "An earlier snapshot ({}) has more files. If this one is from after the damage, rescue again with \
         --at '~{steps}'.",
        point.subject
    ))
}
