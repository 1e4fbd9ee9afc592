//! `rescue`: rebuilds a project from the remote, or lists what the remote has.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::context::{Context, DONE, FAILED, from_shell};
use super::output::{BOLD, DIM, GREEN, Output, PLAIN, YELLOW, first_lines, paint};
use super::report::print_skipped;
use super::table::table;
use crate::config::keys::{self, Identities};
use crate::git::Remote;
use crate::publish::{self, RemoteReader};
use crate::restore::{self, RescueReport, RescueRequest};
use crate::text;

#[derive(clap::Args)]
pub struct RescueArgs {
    /// The backup remote's URL or path. Alone, it lists the projects there
    remote: String,
    /// The project. Without DIR, it lists its snapshots
    project: Option<String>,
    /// A new or empty folder to rebuild it in
    dir: Option<PathBuf>,
    /// A pushed snapshot: its number, id or commit, ~2, or a time such as @1d [default: latest]
    #[arg(long, value_name = "REF", requires = "dir")]
    at: Option<String>,
    /// The file with the key that `keygen` printed
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
}

pub fn run(context: &Context, args: RescueArgs) -> Result<i32> {
    let out = &context.out;
    let remote = Remote::parse(&args.remote, &from_shell(Path::new(".")))?;
    let Some(project) = args.project else {
        return list_projects(out, &remote);
    };
    let Some(folder) = args.dir.map(|dir| from_shell(&dir)) else {
        return list_snapshots(out, &remote, &project);
    };
    let identities = match args.identity {
        Some(file) => keys::read_identities(&file)?,
        None => Identities::default(),
    };
    let request = RescueRequest {
        remote: &remote,
        project: &project,
        folder: &folder,
        at: args.at.as_deref().unwrap_or("latest"),
        identities: &identities,
    };
    let rescued = out.with_progress("Fetching", |progress| restore::rescue(&request, progress))?;
    print(out, &rescued, &folder);
    out.result(&rescued)?;
    Ok(if rescued.skipped.is_empty() {
        DONE
    } else {
        FAILED
    })
}

fn print(out: &Output, rescued: &RescueReport, folder: &Path) {
    let verdict = if rescued.skipped.is_empty() {
        paint(GREEN, "Rescued")
    } else {
        paint(YELLOW, "Partly rescued:")
    };
    out.say(format!(
        "{verdict} {} into {}, as of {} ({}).",
        text::count(rescued.files, "file"),
        text::show_path(folder),
        text::ago(rescued.time),
        text::printable(&rescued.message)
    ));
    if !rescued.git.is_empty() {
        out.say(first_lines(rescued.git.iter().map(text::printable), 40));
    }
    if !rescued.not_restored.is_empty() {
        let lines = first_lines(rescued.not_restored.iter().map(text::printable), 40);
        out.data(format!("\n{}\n{lines}", paint(BOLD, "Not restored")));
    }
    if let Some(hint) = &rescued.earlier {
        out.say(format!("\n{}", text::printable(hint)));
    }
    out.warn_all(&rescued.warnings);
    print_skipped(out, &rescued.skipped);
}

fn list_projects(out: &Output, remote: &Remote) -> Result<i32> {
    let projects = out.with_progress("Asking the remote", |_| publish::list_projects(remote))?;
    let rows = projects.iter().map(|project| {
        vec![
            (BOLD, project.project.clone()),
            (PLAIN, text::ago(project.time)),
            (DIM, project.commit[..8].into()),
            (PLAIN, project.message.clone()),
        ]
    });
    if projects.is_empty() {
        out.say(format!("{remote} holds no backups."));
    } else {
        out.data(table(&["project", "latest", "commit", "trigger"], rows));
        out.say("\n`claude-backup rescue REMOTE PROJECT DIR` rebuilds one. Without DIR, it lists its snapshots.");
    }
    out.result(&projects)?;
    Ok(DONE)
}

fn list_snapshots(out: &Output, remote: &Remote, project: &str) -> Result<i32> {
    let points = out.with_progress("Fetching", |progress| {
        RemoteReader::connect(remote, &std::env::temp_dir(), progress)?.points(project)
    })?;
    let mut rows = Vec::new();
    let mut described = Vec::new();
    for point in points {
        let id = point.snapshot.unwrap_or(point.commits[0].to_string());
        let number = point.number.map_or(String::new(), |seq| seq.to_string());
        described.push(json!({
            "seq": point.number,
            "id": id,
            "time": text::timestamp(point.time),
            "message": point.subject,
        }));
        rows.push(vec![
            (BOLD, number),
            (DIM, id.chars().take(10).collect()),
            (PLAIN, text::local_time(point.time)),
            (PLAIN, point.subject),
        ]);
    }
    out.data(table(&[">#", "id", "when", "trigger"], rows));
    out.result(&described)?;
    Ok(DONE)
}
