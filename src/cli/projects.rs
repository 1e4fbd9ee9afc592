use anyhow::{Context as _, Result};
use serde::Serialize;

use super::context::{Context, DONE, FAILED};
use super::output::{BOLD, DIM, Output, PLAIN, RED};
use super::table::table;
use crate::store::Store;
use crate::{platform, text};

#[derive(Serialize)]
struct ProjectRow {
    path: String,
    exists: bool,
    /// It holds the files that were saved from outside any project.
    outside: bool,
    snapshots: usize,
    /// Of the newest snapshot.
    #[serde(serialize_with = "text::serialize_time")]
    time: i64,
    store: String,
}

pub fn run(context: &Context) -> Result<i32> {
    let out = &context.out;
    let stores = Store::all()?;
    let mut failures = stores.unreadable;
    let mut rows = Vec::new();
    for store in &stores.readable {
        let whose = || format!("the snapshots of {}", text::show_path(&store.project.root));
        match describe(store).with_context(whose) {
            Ok(row) => rows.extend(row),
            Err(error) => failures.push(error),
        }
    }
    rows.sort_by_key(|project| std::cmp::Reverse(project.time));
    if !rows.is_empty() {
        print_rows(out, &rows);
    } else if failures.is_empty() {
        out.say(
            "No project has snapshots on this machine. `claude-backup rescue REMOTE` lists those on a remote.",
        );
    }
    for failure in &failures {
        out.error(&format!("not listed: {failure:#}"));
    }
    out.result(&rows)?;
    Ok(if failures.is_empty() { DONE } else { FAILED })
}

/// `None` for a store that has no snapshot.
fn describe(store: &Store) -> Result<Option<ProjectRow>> {
    let snapshots = store.all_snapshot_ids()?.len();
    if snapshots == 0 {
        return Ok(None);
    }
    let latest = store.latest_readable(&store.objects()?)?;
    let latest =
        latest.context("all are damaged. Run `claude-backup -C PROJECT verify --repair`")?;
    Ok(Some(ProjectRow {
        path: text::json_path(&platform::path_bytes(&store.project.root)),
        exists: store.project.root.is_dir(),
        outside: store.project.is_outside(),
        snapshots,
        time: latest.time,
        store: text::json_path(&platform::path_bytes(&store.dir)),
    }))
}

fn print_rows(out: &Output, rows: &[ProjectRow]) {
    let cells = |project: &ProjectRow| {
        let note = if project.outside {
            (DIM, "files outside any project".into())
        } else if project.exists {
            (PLAIN, String::new())
        } else {
            (RED, "deleted".into())
        };
        vec![
            (BOLD, project.path.clone()),
            (PLAIN, project.snapshots.to_string()),
            (PLAIN, text::ago(project.time)),
            note,
        ]
    };
    let headings = ["project", ">snapshots", "newest", ""];
    out.data(table(&headings, rows.iter().map(cells)));
    if rows.iter().any(|project| !project.exists) {
        out.say("\n`claude-backup -C PROJECT restore` brings a deleted one back.");
    }
}
