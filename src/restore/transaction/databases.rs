//! Holds a plan to the rule that a SQLite database and its logs are one thing. They are written together or
//! not at all, never beside a log that does not belong to them, and never under an open connection.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use bstr::BString;
use rayon::prelude::*;

use super::plan::Plan;
use super::site::Site;
use crate::restore::disk::under;
use crate::restore::report::{Skipped, Step, Verb};
use crate::store::{HASH, Objects};
use crate::timeline::{Change, Item};
use crate::{platform, sqlite, text};

/// Each batch opens the store anew.
const BATCH: usize = 2000;
/// Every database is made of pages of this size, or a multiple.
const PAGE_BYTES: u64 = 512;

/// The first release saved a log's index. No scan does now, so one on the disk would count as being in the way.
pub fn drop_indexes(root: &Path, changes: &mut Vec<Change>) {
    changes.retain(|change| {
        let is_index = change.path.ends_with(sqlite::INDEX.as_bytes());
        !(is_index && change.old.is_none() && under(root, &change.path).is_file())
    });
}

/// The logs that the command has an opinion on. Any other is unknown to it, unless the scan holds it.
pub fn logs_among(changes: &[Change]) -> HashSet<BString> {
    let logs = changes
        .iter()
        .filter(|change| sqlite::database_named_by(&change.path).is_some());
    logs.map(|change| change.path.clone()).collect()
}

pub fn hold_together(site: &Site, plan: &mut Plan, known_logs: &HashSet<BString>) -> Result<()> {
    for database in written_databases(site, &plan.steps)? {
        let is_member = |path: &BString| {
            *path == database || sqlite::database_named_by(path) == Some(&database)
        };
        let obstacle = match plan.skipped.iter().find(|skipped| is_member(&skipped.path)) {
            Some(skipped) => Some(format!(
                "it belongs with {}",
                text::printable(&skipped.path)
            )),
            None => unknown_log(site, &database, known_logs)?,
        };
        if let Some(reason) = obstacle {
            for Step { path, .. } in
                Vec::from_iter(plan.steps.extract_if(.., |step| is_member(&step.path)))
            {
                plan.skipped.push(Skipped {
                    path,
                    reason: reason.clone(),
                });
            }
        } else if sqlite::is_in_use(&under(site.root(), &database)) {
            plan.in_use.push(database);
        }
    }
    Ok(())
}

/// Those of which the steps change any file.
fn written_databases(site: &Site, steps: &[Step]) -> Result<BTreeSet<BString>> {
    let root = site.root();
    let content_dir = site.content_dir();
    let search = |steps: &[Step]| {
        let objects = Objects::open(content_dir, HASH)?;
        let is_database = |item: &Item| {
            objects
                .file_size(item.id)
                .is_ok_and(|size| size.is_multiple_of(PAGE_BYTES))
                && item.is_database(&objects)
        };
        let mut found = Vec::new();
        for step in steps
            .iter()
            .filter(|step| matches!(step.verb, Verb::Create | Verb::Replace | Verb::Delete))
        {
            if step.new.iter().chain(&step.old).any(is_database) {
                found.push(step.path.clone());
            } else if let Some(database) = sqlite::database_named_by(&step.path)
                && sqlite::is_database(&under(root, database))
            {
                found.push(database.into());
            }
        }
        Ok(found)
    };
    let found: Vec<Vec<_>> = platform::threads()?
        .install(|| steps.par_chunks(BATCH).map(search).collect::<Result<_>>())?;
    Ok(found.into_iter().flatten().collect())
}

/// SQLite would play such a log into the database that comes back.
fn unknown_log(
    site: &Site,
    database: &BString,
    known_logs: &HashSet<BString>,
) -> Result<Option<String>> {
    for suffix in sqlite::LOGS {
        let log = sqlite::with_suffix(database, suffix);
        let has_content = platform::lstat(&under(site.root(), &log))
            .is_ok_and(|stat| stat.is_file() && stat.size > 0);
        if has_content && !known_logs.contains(&log) && site.present()?.item(&log)?.is_none() {
            return Ok(Some(format!(
                "the log {} is in the way, and no snapshot holds it. Move it away and try again",
                text::printable(&log)
            )));
        }
    }
    Ok(None)
}

pub fn in_use_refusal(databases: &[String]) -> String {
    format!(
        "a program has {} open, and would go on with the old data or corrupt the new. Stop the app, \
         then run this again",
        text::first_names(databases, 5)
    )
}
