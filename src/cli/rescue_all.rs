//! `rescue --all`: every project of a remote, each into a folder of its own.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

use super::context::{DONE, FAILED};
use super::output::{BOLD, Output, paint};
use super::{remote_listing, rescue};
use crate::git::mask_urls;
use crate::publish::RemoteAccess;
use crate::restore::{self, RescueOutcome, RescueReport, RescueRequest};
use crate::text;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum RescueResult {
    Rescued,
    Partial,
    DoneBefore,
    Failed,
}

#[derive(Serialize)]
struct RescueRow {
    project: String,
    folder: String,
    result: RescueResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    report: Option<Box<RescueReport>>,
}

pub fn run(
    out: &Output,
    access: &RemoteAccess,
    parent: &Path,
    machine: Option<&str>,
) -> Result<i32> {
    let projects = remote_listing::read_projects(out, access)?;
    if projects.is_empty() {
        bail!("{} holds no backups. Check the address", access.remote);
    }
    let mut rows = Vec::new();
    for (at, listed) in projects.iter().enumerate() {
        let heading = format!("[{}/{}] {}", at + 1, projects.len(), listed.project);
        out.say(paint(BOLD, heading));
        let request = RescueRequest {
            access,
            project: &listed.project,
            folder: &parent.join(restore::folder_name(&listed.project)),
            at: "latest",
            machine,
        };
        rows.push(rescue_one(out, &request));
    }
    let reports = || rows.iter().filter_map(|row| row.report.as_deref());
    let applied = BTreeSet::from_iter(reports().flat_map(|report| report.settings_applied.clone()));
    let others =
        BTreeSet::from_iter(reports().flat_map(|report| report.settings_not_applied.clone()));
    rescue::print_settings(out, &Vec::from_iter(applied), &Vec::from_iter(others));
    out.result(&rows)?;
    Ok(conclude(out, access, &rows))
}

/// One project's failure does not stop the others.
fn rescue_one(out: &Output, request: &RescueRequest) -> RescueRow {
    let mut row = RescueRow {
        project: request.project.into(),
        folder: text::quote_path(request.folder),
        result: RescueResult::Failed,
        error: None,
        report: None,
    };
    match out.with_progress("Fetching", |progress| {
        restore::rescue_unless_done(request, progress)
    }) {
        Ok(RescueOutcome::Rescued(report)) => {
            rescue::print(out, &report, request.folder);
            row.result = match report.skipped[..] {
                [] => RescueResult::Rescued,
                _ => RescueResult::Partial,
            };
            row.report = Some(report);
        }
        Ok(RescueOutcome::DoneBefore { had_identity }) => {
            let folder = text::show_path(request.folder);
            out.say(format!(
                "Left as it is: an earlier run rescued it into {folder}."
            ));
            if !had_identity && !request.access.identities.is_empty() {
                out.warn(&format!(
                    "{folder} was rescued without a key, so it lacks what was encrypted. Move it away \
                     and run this again"
                ));
            }
            row.result = RescueResult::DoneBefore;
        }
        Err(error) => {
            let message = mask_urls(&format!("{error:#}"));
            out.error(&format!("{} was not rescued: {message}", request.project));
            row.error = Some(message);
        }
    }
    row
}

fn conclude(out: &Output, access: &RemoteAccess, rows: &[RescueRow]) -> i32 {
    let is_short =
        |row: &&RescueRow| matches!(row.result, RescueResult::Partial | RescueResult::Failed);
    let short = Vec::from_iter(rows.iter().filter(is_short).map(|row| &row.project));
    let total = text::count(rows.len(), "project");
    if !short.is_empty() {
        out.error(&format!(
            "{} of {total} did not come back whole: {}. The same command takes up what is left",
            short.len(),
            text::first_names(&short, 10)
        ));
        return FAILED;
    }
    out.say(format!("\nBrought back {total}."));
    match access.advice_on_unopened() {
        // With a key, what stays closed is taken for somebody else's, and has been warned of.
        Some(advice) if access.identities.is_empty() => {
            out.error(&format!("that is not all: {advice}"));
            FAILED
        }
        _ => DONE,
    }
}
