//! What `rescue` prints when it is given no folder: a remote's projects, or one project's snapshots.

use anyhow::{Result, bail};
use serde_json::json;

use super::context::DONE;
use super::output::{BOLD, DIM, Output, PLAIN};
use super::table::table;
use crate::publish::{self, RemoteAccess, RemoteProject, RemoteReader};
use crate::text;

/// A remote of which nothing can be opened is an error, since it is not empty.
pub fn read_projects(out: &Output, access: &RemoteAccess) -> Result<Vec<RemoteProject>> {
    let projects = out.with_progress("Asking the remote", |_| publish::list_projects(access))?;
    match access.advice_on_unopened() {
        Some(advice) if projects.is_empty() => bail!("{advice}"),
        Some(advice) => out.warn(&advice),
        None => {}
    }
    Ok(projects)
}

pub fn list_projects(out: &Output, access: &RemoteAccess) -> Result<i32> {
    let projects = read_projects(out, access)?;
    let rows = projects.iter().map(|project| {
        vec![
            (BOLD, project.project.clone()),
            (PLAIN, text::ago(project.time)),
            (PLAIN, project.machine.clone()),
            (DIM, project.commit[..8].into()),
            (PLAIN, project.message.clone()),
        ]
    });
    if projects.is_empty() {
        out.say(format!("{} holds no backups.", access.remote));
    } else {
        out.data(table(
            &["project", "latest", "machine", "commit", "trigger"],
            rows,
        ));
        out.say(
            "\n`claude-backup rescue REMOTE PROJECT DIR` rebuilds one. Without DIR, it lists its snapshots.\n\
             `claude-backup rescue REMOTE --all DIR` rebuilds them all.",
        );
    }
    out.result(&projects)?;
    Ok(DONE)
}

pub fn list_snapshots(
    out: &Output,
    access: &RemoteAccess,
    project: &str,
    machine: Option<&str>,
) -> Result<i32> {
    let mut points = out.with_progress("Fetching", |progress| {
        RemoteReader::connect(access, &std::env::temp_dir(), progress)?.points(project)
    })?;
    if let Some(machine) = machine {
        points.retain(|point| point.is_from(machine));
        if points.is_empty() {
            bail!(
                "no machine called '{}' has pushed it. Without --machine, all are listed",
                text::printable(machine)
            );
        }
    }
    let mut heads = points.clone();
    heads.dedup_by(|one, other| one.store == other.store);
    let mut rows = Vec::new();
    let mut described = Vec::new();
    for point in points {
        let writer = match point.writer_name(&heads) {
            name if name == point.machine => name.into(),
            store => format!("{} {store}", point.machine),
        };
        let id = point.snapshot.unwrap_or(point.commits[0].to_string());
        let number = point.number.map_or(String::new(), |seq| seq.to_string());
        described.push(json!({
            "seq": point.number,
            "id": id,
            "time": text::timestamp(point.time),
            "machine": point.machine,
            "store": point.store,
            "message": point.subject,
        }));
        rows.push(vec![
            (BOLD, number),
            (DIM, id.chars().take(10).collect()),
            (PLAIN, text::local_time(point.time)),
            (PLAIN, writer),
            (PLAIN, point.subject),
        ]);
    }
    out.data(table(&[">#", "id", "when", "machine", "trigger"], rows));
    out.result(&described)?;
    Ok(DONE)
}
