//! What a rescue takes over from the old machine, apart from its files.
//!
//! age does not say who wrote a file, so only what tightens privacy is applied.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use serde_json::{Value, json};

use super::choice::line_of;
use super::request::RescueRequest;
use crate::config::json_file::JsonObject;
use crate::config::{Globs, Settings};
use crate::git::{mask_urls, without_credentials};
use crate::project::{self, Project};
use crate::publish::{self, RestorePoint, TreeGauge, UnpackedPoint};
use crate::store::repo_state::RepoState;
use crate::store::{
    Entry, InheritedSnapshot, Kind, Lineage, Lock, Objects, Store, StoreFile, TreeFilter, Writer,
    overlay,
};
use crate::timeline::View;
use crate::{capture, platform, text};

const EXCLUDE_FILE: &str = "info/exclude";
const EXCLUDE_HEADING: &str =
    "# From the global ignore file of the machine that this was rescued from";

#[derive(Default)]
pub struct SettingsReport {
    pub applied: Vec<String>,
    pub not_applied: Vec<String>,
}

/// Adds the old machine's `local_only` and `encrypt_all` to the settings, with the given key's recipient.
pub fn adopt_settings(
    request: &RescueRequest,
    point: &RestorePoint,
    opened: &UnpackedPoint,
) -> Result<SettingsReport> {
    let mut report = SettingsReport::default();
    if !opened.is_decrypted && !point.is_sealed {
        return Ok(report);
    }
    let own = Settings::load()?;
    let mut theirs = opened.rules.settings.clone();
    let mut recipients = request.access.identities.recipients().to_vec();
    recipients.retain(|recipient| !own.encrypt_to.contains(recipient));
    if !recipients.is_empty() {
        publish::add_recipients(&recipients)?;
        report
            .applied
            .push(format!("encrypt_to: {} (from your key)", json!(recipients)));
    }
    let is_all_encrypted =
        theirs.shift_remove("encrypt_all") == Some(json!(true)) || point.is_sealed;
    let local_only = usable_patterns(theirs.get("local_only"));
    if !local_only.is_empty() {
        theirs.shift_remove("local_only");
    }
    Settings::update(|settings| {
        if is_all_encrypted && !own.encrypt_all {
            settings.insert("encrypt_all".into(), json!(true));
            report.applied.push("encrypt_all: true".into());
        }
        if prepend_local_only(settings, &local_only)? {
            report
                .applied
                .push(format!("local_only: {}", json!(local_only)));
        }
        Ok(())
    })?;
    let now = Settings::load()?.written;
    for (key, value) in theirs
        .iter()
        .filter(|(key, value)| now.get(*key) != Some(value))
    {
        report
            .not_applied
            .push(mask_urls(&format!("{key}: {value}")));
    }
    Ok(report)
}

/// A list that the settings would refuse must not be written into them.
fn usable_patterns(listed: Option<&Value>) -> Vec<Value> {
    match listed {
        Some(list @ Value::Array(lines))
            if serde_json::from_value::<Globs>(list.clone()).is_ok() =>
        {
            lines.clone()
        }
        _ => Vec::new(),
    }
}

/// The last line that matches decides, so a `!` line that comes first cannot undo one of the user's.
fn prepend_local_only(settings: &mut JsonObject, lines: &[Value]) -> Result<bool> {
    if lines.is_empty() {
        return Ok(false);
    }
    let own = settings.entry("local_only").or_insert(json!([]));
    let own = own.as_array_mut().context("local_only is not a list")?;
    let is_new = !own.windows(lines.len()).any(|part| part == lines);
    if is_new {
        own.splice(0..0, lines.iter().cloned());
    }
    Ok(is_new)
}

/// The old machine's global ignore rules, without the lines that take something back.
pub fn ignore_lines(opened: &UnpackedPoint) -> Vec<u8> {
    let lines = opened.rules.ignore.iter();
    let lines = lines.filter_map(|quoted| text::unquote(quoted.as_bytes()).ok());
    let tightens = |line: &BString| !line.starts_with(b"!") && line.find_byteset(b"\r\n").is_none();
    lines
        .filter(tightens)
        .flat_map(|line| [line.into(), b"\n".to_vec()].concat())
        .collect()
}

/// Has git in the rescued repository ignore those too, so that `git add -A` does not commit them.
/// `git_dir` holds the fetched objects.
pub fn add_to_exclude_file(
    git_dir: &Path,
    objects: &Objects,
    state: &mut RepoState,
    lines: &[u8],
) -> Result<()> {
    let old = objects.lookup(state.private, EXCLUDE_FILE.as_bytes())?;
    let old = old
        .map(|file| objects.blob(file.id))
        .transpose()?
        .unwrap_or_default();
    if old.contains_str(lines) {
        return Ok(());
    }
    let writer = Writer::new(git_dir);
    let content = [EXCLUDE_HEADING.as_bytes(), b"\n", lines, b"\n", &old].concat();
    let added = writer.nested_tree(vec![Entry {
        name: EXCLUDE_FILE.into(),
        kind: Kind::File,
        id: writer.blob(&content)?,
    }])?;
    let is_old = |path: &[u8], _| path == EXCLUDE_FILE.as_bytes();
    let rest = TreeFilter::new(objects, &writer, is_old).apply(state.private)?;
    writer.finish()?;
    state.private = overlay(objects, &writer, rest, added)?;
    writer.finish()
}

/// The store of the project that the folder is about to be.
pub fn store_at(folder: &Path) -> Result<Store> {
    anyhow::ensure!(
        project::can_be_project(folder),
        "{} cannot be a project",
        text::show_path(folder)
    );
    Store::create(&Project::at(folder.into()))
}

/// This has to come before the files are written, since a hook may scan them at any moment.
pub fn keep_private(folder: &Path, target: &View, ignore_lines: &[u8]) -> Result<()> {
    let notes = Vec::from_iter(target.notes.values());
    if notes.is_empty() && ignore_lines.is_empty() {
        return Ok(());
    }
    let store = store_at(folder)?;
    if !ignore_lines.is_empty() {
        platform::write_durably(&store.path(StoreFile::InheritedIgnores), ignore_lines)?;
    }
    // Settings that cannot be read name nothing, so every path is then listed in the store.
    capture::keep_private_under(folder, &notes, &Settings::load().unwrap_or_default())
}

/// Links the folder's store to the snapshots that the remote has of the old machine.
pub fn record_lineage(
    request: &RescueRequest,
    objects: &Objects,
    points: &[RestorePoint],
    point: &RestorePoint,
) -> Result<()> {
    let store = store_at(request.folder)?;
    let lock = store.lock(Lock::patience())?;
    let mut lineage = Lineage {
        remote: without_credentials(&request.access.remote.url),
        project: request.project.into(),
        project_id: point.project_id.clone(),
        pruned: points
            .iter()
            .flat_map(|point| point.pruned.clone())
            .collect(),
        had_identity: !request.access.identities.is_empty(),
        ..store.lineage()?.unwrap_or_default()
    };
    // A store that has been at this path before has given its numbers out already.
    if store.snapshot_ids()?.is_empty() {
        let newest = points.iter().find(|other| other.store == point.store);
        let line = line_of(points, newest.unwrap_or(point));
        lineage.predecessors.clear();
        for old in line.iter().filter(|old| !old.store.is_empty()) {
            let last = lineage.predecessors.entry(old.store.clone()).or_default();
            *last = old.number.unwrap_or(0).max(*last);
        }
        store.inherit(&lock, describe(objects, &line))?;
    }
    store.set_lineage(&lineage)
}

/// The counts only feed a listing, so a tree that is past the limits counts as empty.
fn describe(objects: &Objects, points: &[RestorePoint]) -> Vec<InheritedSnapshot> {
    let mut gauge = TreeGauge::new(objects);
    let describe = |point: &RestorePoint| {
        Some(InheritedSnapshot {
            seq: point.number?,
            id: point
                .snapshot
                .as_ref()?
                .parse::<crate::store::Id>()
                .ok()?
                .to_string(),
            time: point.time,
            subject: text::printable(&point.subject),
            machine: text::printable(&point.machine),
            files: gauge.count_files(point.files).unwrap_or(0),
            bytes: gauge.count_bytes(point.files).unwrap_or(0),
        })
    };
    let mut snapshots = Vec::from_iter(points.iter().filter_map(describe));
    snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.seq));
    snapshots.dedup_by_key(|snapshot| snapshot.seq);
    snapshots
}
