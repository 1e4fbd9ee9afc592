//! The rescue of one project.

use anyhow::Result;
use bstr::ByteSlice;

use super::choice::{choose_machine, choose_point, source_name};
use super::folder::{self, RescueFolder};
use super::inheritance::{self, SettingsReport};
use super::request::{RescueReport, RescueRequest};
use crate::git::{Progress, Remote, without_credentials};
use crate::project::Project;
use crate::publish::{RemoteReader, RestorePoint, TreeGauge, UnpackedPoint};
use crate::restore::disk::Trust;
use crate::restore::report::{Skipped, Step};
use crate::restore::transaction::{
    Outputs, RepositoryScope, Site, SiteReport, Transaction, Wanted, WantedRepository,
};
use crate::store::repo_state::RepoState;
use crate::store::{Lineage, Objects, Store, StoreFile};
use crate::timeline::View;
use crate::{platform, text};

pub enum RescueOutcome {
    Rescued(Box<RescueReport>),
    /// An earlier run has brought the project to that folder, where it may have been worked on since.
    DoneBefore {
        had_identity: bool,
    },
}

/// For a rescue of many projects, which may be run again.
pub fn rescue_unless_done(request: &RescueRequest, progress: Progress) -> Result<RescueOutcome> {
    let remote = request.access.remote;
    if folder::is_filled(request.folder)?
        && let Some(store) = Store::open(&Project::at(request.folder.into()))?
        && let Some(earlier) = store.lineage()?
        && earlier.project == request.project
        && Remote::parse(&earlier.remote, request.folder)?.identity == remote.identity
    {
        let had_identity = earlier.had_identity;
        return Ok(RescueOutcome::DoneBefore { had_identity });
    }
    let report = rescue(request, progress)?;
    let store = inheritance::store_at(request.folder)?;
    // A branch that we did not write leaves no lineage by itself.
    if store.lineage()?.is_none() {
        store.set_lineage(&Lineage {
            remote: without_credentials(&remote.url),
            project: request.project.into(),
            ..Lineage::default()
        })?;
    }
    Ok(RescueOutcome::Rescued(Box::new(report)))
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
    let mut reader = RemoteReader::connect(request.access, &folder.download_folder(), progress)?;
    let mut warnings = Vec::new();
    let all_points = reader.points(request.project)?;
    let points = choose_machine(request, &reader, all_points.clone(), &mut warnings)?;
    let at = choose_point(request, folder, &points, &mut warnings)?;
    let point = &points[at];
    let opened = open_with_newest_rules(request, &mut reader, &points, at, &mut warnings)?;
    let objects = reader.objects()?;
    let target = View::new(&objects, opened.parts)?;
    let mut states = RepoState::read_all(&objects, opened.parts.git)?;
    let never_pushed = never_pushed(&target, &states);
    if opened.failure.is_some() {
        // A repository that is built from half of its history could not be completed by the next try.
        states.clear();
    }
    let settings = take_over(request, &all_points, point, &opened, &target, &mut warnings);

    progress("Writing the files and repositories");
    folder.begin(&source_name(point))?;
    let written = write(request, &reader, folder, &opened, states)?;
    let describe =
        |unsaved: &Skipped| format!("{}: {}", text::printable(&unsaved.path), unsaved.reason);
    let mut not_restored = opened.gaps;
    not_restored.extend(written.unsaved_repositories.iter().map(describe));
    not_restored.extend(never_pushed);
    let mut report = written.report;
    let unbuilt = |error| Skipped::because(b".git", &error);
    report.skipped.extend(opened.failure.map(unbuilt));
    warnings.append(&mut report.warnings);
    let is_file = |step: &&Step| step.new.is_some_and(|item| !item.is_dir());
    Ok(RescueReport {
        snapshot: point.snapshot.clone(),
        number: point.number,
        time: point.time,
        message: point.subject.clone(),
        machine: point.machine.clone(),
        files: report.changes.iter().filter(is_file).count(),
        git: report.git,
        earlier: (at == 0)
            .then(|| fuller_snapshot_hint(&objects, &points))
            .flatten(),
        not_restored,
        stale: opened.stale,
        settings_applied: settings.applied,
        settings_not_applied: settings.not_applied,
        skipped: report.skipped,
        warnings,
    })
}

/// An older snapshot may be from before its machine made something private, so the rules of that
/// machine's newest count too.
fn open_with_newest_rules(
    request: &RescueRequest,
    reader: &mut RemoteReader,
    points: &[RestorePoint],
    at: usize,
    warnings: &mut Vec<String>,
) -> Result<UnpackedPoint> {
    let point = &points[at];
    if !point.is_sealed {
        let advice = request.access.advice_on_unopened();
        warnings.extend(advice.map(|advice| format!("a newer backup may exist: {advice}")));
    }
    let mut opened = reader.open(points, at)?;
    let is_in_line = |newer: &&RestorePoint| {
        newer.store == point.store || newer.predecessors.contains_key(&point.store)
    };
    let newest = points[..at].iter().find(is_in_line);
    let Some(newest) = newest.filter(|_| !request.access.identities.is_empty()) else {
        return Ok(opened);
    };
    match reader.rules_of(newest) {
        Ok(Some(rules)) => {
            opened.rules.tighten(rules);
            opened.is_decrypted = true;
        }
        Ok(None) => {}
        Err(error) => warnings.push(format!(
            "the newest snapshot's privacy rules could not be read: {error:#}. Check `claude-backup status` before the first push"
        )),
    }
    Ok(opened)
}

/// Trouble with this machine's own files is only a warning, since it must not keep anybody from their work.
fn take_over(
    request: &RescueRequest,
    points: &[RestorePoint],
    point: &RestorePoint,
    opened: &UnpackedPoint,
    target: &View,
    warnings: &mut Vec<String>,
) -> SettingsReport {
    let settings = inheritance::adopt_settings(request, point, opened).unwrap_or_else(|error| {
        warnings.push(format!(
            "the old machine's local_only and encrypt_all were not applied: {error:#}. Set them before the first push"
        ));
        SettingsReport::default()
    });
    let ignore_lines = inheritance::ignore_lines(opened);
    if let Err(error) = inheritance::keep_private(request.folder, target, &ignore_lines) {
        warnings.push(format!(
            "could not record which files are private: {error:#}. Check `claude-backup status` before the first push"
        ));
    }
    if !point.store.is_empty()
        && let Err(error) = inheritance::record_lineage(request, target.objects, points, point)
    {
        warnings.push(format!(
            "`list` and `find` will not see the old machine's snapshots: {error:#}"
        ));
    }
    settings
}

fn write(
    request: &RescueRequest,
    reader: &RemoteReader,
    folder: &RescueFolder,
    opened: &UnpackedPoint,
    mut states: Vec<RepoState>,
) -> Result<SiteReport> {
    let objects = reader.objects()?;
    let ignore_lines = inheritance::ignore_lines(opened);
    let root = states.iter_mut().find(|state| state.path().is_empty());
    let has_git_ignore_them = !ignore_lines.is_empty() && root.is_some();
    if let Some(root) = root {
        inheritance::add_to_exclude_file(reader.dir(), &objects, root, &ignore_lines)?;
    }
    let target = View::new(&objects, opened.parts)?;
    let mut transaction = Transaction::default();
    let site = Site::for_rescue(request.folder, reader)?;
    transaction.plan(site, |site| wanted(site, folder, &target, &states))?;
    let written = transaction.commit(None)?.sites.remove(0);
    // The store's copy of the rules is needed only where the user has none to edit.
    if has_git_ignore_them && request.folder.join(".git/info/exclude").is_file() {
        let store_dir = Project::at(request.folder.into()).store_dir();
        // One that stays only says the same twice.
        let _ = store_dir
            .and_then(|dir| platform::remove_if_present(&StoreFile::InheritedIgnores.within(&dir)));
    }
    Ok(written)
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
    let mut outputs = Outputs::default();
    outputs.add(target, text::now(), &changes);
    Ok(Wanted {
        changes,
        outputs,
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
                .map(|stash| &stash.id)
                .chain(&state.needs)
                .map(ToString::to_string)
                .collect();
            if !held.contains(private) {
                missing.push("a stash that holds local-only files".into());
            }
        }
    }
    for note in target.notes.values().filter(|note| note.omitted) {
        let remark = if note.reason.makes_bulk() {
            ", so never pushed"
        } else {
            ""
        };
        missing.push(format!(
            "{}: {}{remark}",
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
