use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::output::{BOLD, DIM, GREEN, PLAIN, YELLOW, first_lines, paint, table};
use super::{Context, DONE, FAILED, from_shell};
use crate::config::keys;
use crate::git::Remote;
use crate::publish::{self, Point, RemoteReader};
use crate::{restore, text};

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, remote) = (
        &context.out,
        Remote::parse(&args.remote, &from_shell(Path::new(".")))?,
    );
    let Some(project) = args.project else {
        return projects(context, &remote);
    };
    let Some(folder) = args.dir.map(|dir| from_shell(&dir)) else {
        return snapshots(context, &remote, &project);
    };
    let identities = args
        .identity
        .map(|file| keys::read_identities(&file))
        .transpose()?
        .unwrap_or_default();
    let at = args.at.as_deref().unwrap_or("latest");
    let rescued = out.with_progress("Fetching", |progress| {
        restore::rescue(&remote, &project, &folder, at, &identities, progress)
    })?;
    let (files, age) = (text::count(rescued.files, "file"), text::ago(rescued.time));
    let verdict = if rescued.skipped.is_empty() {
        paint(GREEN, "Rescued")
    } else {
        paint(YELLOW, "Partly rescued:")
    };
    out.say(format!(
        "{verdict} {files} into {}, as of {age} ({}).",
        text::show_path(&folder),
        text::printable(&rescued.message)
    ));
    if !rescued.git.is_empty() {
        out.say(first_lines(rescued.git.iter().map(text::printable), 40));
    }
    if !rescued.not_restored.is_empty() {
        out.data(format!(
            "\n{}\n{}",
            paint(BOLD, "Not restored"),
            first_lines(rescued.not_restored.iter().map(text::printable), 40)
        ));
    }
    if let Some(hint) = &rescued.earlier {
        out.say(format!("\n{}", text::printable(hint)));
    }
    rescued.skipped.iter().take(50).for_each(|skipped| {
        out.error(&format!(
            "{} was not restored: {}",
            text::printable(&skipped.path),
            skipped.reason
        ))
    });
    out.result(&rescued).map(|()| {
        if rescued.skipped.is_empty() {
            DONE
        } else {
            FAILED
        }
    })
}

fn projects(context: &Context, remote: &Remote) -> Result<i32> {
    let projects = context
        .out
        .with_progress("Asking the remote", |_| publish::list_projects(remote))?;
    let row = |project: &publish::Summary| {
        vec![
            (BOLD, project.project.clone()),
            (PLAIN, text::ago(project.time)),
            (DIM, project.commit[..8].into()),
            (PLAIN, project.message.clone()),
        ]
    };
    if projects.is_empty() {
        context.out.say(format!("{remote} holds no backups."));
    } else {
        context.out.data(table(
            &["project", "latest", "commit", "trigger"],
            projects.iter().map(row),
        ));
        context.out.say(
            "\n`claude-backup rescue REMOTE PROJECT DIR` rebuilds one. Without DIR, it lists its snapshots.",
        );
    }
    context.out.result(&projects).map(|()| DONE)
}

fn snapshots(context: &Context, remote: &Remote, project: &str) -> Result<i32> {
    let points = context.out.with_progress("Fetching", |progress| {
        RemoteReader::connect(remote, &std::env::temp_dir(), progress)?.points(project)
    })?;
    let id = |point: &Point| {
        point
            .snapshot
            .clone()
            .unwrap_or(point.commits[0].to_string())
    };
    let row = |point: &Point| {
        let number = point
            .number
            .map(|number| number.to_string())
            .unwrap_or_default();
        vec![
            (BOLD, number),
            (DIM, id(point).chars().take(10).collect()),
            (PLAIN, text::local_time(point.time)),
            (PLAIN, point.subject.clone()),
        ]
    };
    context.out.data(table(
        &[">#", "id", "when", "trigger"],
        points.iter().map(row),
    ));
    let describe = |point: &Point| json!({"seq": point.number, "id": id(point), "time": text::timestamp(point.time), "message": point.subject});
    context
        .out
        .result(&points.iter().map(describe).collect::<Vec<_>>())
        .map(|()| DONE)
}
