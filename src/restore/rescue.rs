//! Rebuilds a project from a remote alone.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::Report;
use super::git_rebuild::GitSource;
use super::plan::{Plan, Verb};
use crate::config::keys::Identities;
use crate::git::{Progress, Remote};
use crate::publish::{Point, RemoteReader};
use crate::store::repo_state::RepoState;
use crate::timeline::{self, View};
use crate::{platform, text};

#[derive(Serialize)]
pub struct Rescue {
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
    pub skipped: Vec<super::Skipped>,
}

/// The place in `points` of the one that a REF means. A number is looked for under `store` first.
pub fn pick_point(points: &[Point], reference: &str, store: Option<&str>) -> Option<usize> {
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
    let by_number = |point: &Point| {
        point
            .number
            .is_some_and(|number| number.to_string() == reference)
            && store.is_none_or(|store| store == point.store)
    };
    let prefix = reference.to_lowercase();
    let by_id = |point: &Point| {
        point
            .commits
            .iter()
            .map(ToString::to_string)
            .chain(point.snapshot.clone())
            .any(|id| prefix.len() >= 4 && id.starts_with(&prefix))
    };
    (reference == "latest")
        .then_some(0)
        .or_else(|| points.iter().position(by_number))
        .or_else(|| points.iter().position(by_id))
}

pub fn rescue(
    remote: &Remote,
    project: &str,
    folder: &Path,
    at: &str,
    identities: &Identities,
    progress: Progress,
) -> Result<Rescue> {
    let is_new = folder.symlink_metadata().is_err();
    if !is_new && (!folder.is_dir() || !platform::lax_children(folder).is_empty()) {
        bail!(
            "{} is not an empty folder, and rescue overwrites nothing. Name a new one",
            text::show_path(folder)
        );
    }
    std::fs::create_dir_all(folder)
        .with_context(|| format!("could not create {}", text::show_path(folder)))?;
    let outcome = fill(
        remote,
        project.strip_prefix("backup/").unwrap_or(project),
        folder,
        at,
        identities,
        progress,
    );
    if outcome.is_err() && is_new {
        let _ = std::fs::remove_dir(folder);
    }
    outcome
}

fn fill(
    remote: &Remote,
    project: &str,
    folder: &Path,
    at: &str,
    identities: &Identities,
    progress: Progress,
) -> Result<Rescue> {
    // The download goes where the user has said that there is room.
    let mut archive = RemoteReader::connect(remote, folder, progress)?;
    let points = archive.points(project)?;
    let Some(at) = pick_point(&points, at, None) else {
        bail!(
            "no pushed snapshot goes by '{}'. `claude-backup rescue REMOTE {}` lists them",
            text::printable(at),
            text::printable(project)
        );
    };
    let (opened, objects) = (archive.open(&points, at, identities)?, archive.objects()?);
    let (nothing, target) = (
        View::of_any(&objects, None)?,
        View::new(&objects, opened.parts)?,
    );
    progress("Writing the files");
    let mut changes = nothing.changes(&target)?;
    // The scratch folder's name is random, but a path in it would be written into the download.
    changes.retain(|change| !change.path.starts_with(platform::TEMP_PREFIX.as_bytes()));
    let mut report = Report::default();
    Plan::new(folder, &nothing, changes, true)?.apply(archive.dir(), &mut report)?;

    progress("Rebuilding the repositories");
    let mut not_restored = opened.gaps;
    let source = GitSource {
        objects: &objects,
        histories: archive.histories(),
        is_trusted: false,
        is_in_place: false,
    };
    for state in RepoState::read_all(&objects, opened.parts.git)? {
        match source.restore(folder, &state, None, false) {
            Ok(done) => report.git.extend(done),
            Err(error) => not_restored.push(format!(
                "{}: {error:#}",
                text::printable(crate::store::join(&state.path(), b".git"))
            )),
        }
        let restored: Vec<String> = state
            .stashes
            .iter()
            .map(|stash| stash.id.to_string())
            .collect();
        let held_back = state
            .about
            .private_stashes
            .iter()
            .filter(|id| !restored.contains(id));
        not_restored.extend(held_back.map(|_| "a stash that holds local-only files".to_string()));
    }
    let omitted = target.notes.values().filter(|note| note.omitted);
    not_restored.extend(omitted.map(|note| {
        format!(
            "{}: {}",
            text::printable(&note.path),
            note.reason.explanation()
        )
    }));
    let count = |point: &Point| objects.files(point.files).map_or(0, |files| files.len());
    let fuller = points
        .iter()
        .enumerate()
        .skip(at + 1)
        .take(5)
        .find(|(_, point)| count(point) > count(&points[at]));
    let earlier = fuller.filter(|_| at == 0).map(|(steps, point)| {
        format!("An earlier snapshot ({}) has more files. If this one is from after the damage, rescue again with --at '~{steps}'.", point.subject)
    });
    let Point {
        snapshot,
        number,
        time,
        subject,
        ..
    } = points[at].clone();
    let files = report
        .changes
        .iter()
        .filter(|step| step.verb == Verb::Create)
        .count();
    Ok(Rescue {
        snapshot,
        number,
        time,
        message: subject,
        files,
        git: report.git,
        earlier,
        not_restored,
        skipped: report.skipped,
    })
}
