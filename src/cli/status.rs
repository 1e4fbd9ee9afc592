use anyhow::Result;

use super::output::{
    BOLD, DIM, GREEN, Output, PLAIN, RED, YELLOW, difference_lines, first_lines, paint, table,
};
use super::{Context, DONE, FAILED};
use crate::text;
use crate::workspace::{Held, Status};

#[derive(clap::Args)]
pub struct Args {
    /// The snapshot to compare the working tree with [default: latest]
    #[arg(value_name = "REF")]
    reference: Option<String>,
    /// Exit 1 if the working tree differs from it
    #[arg(long)]
    exit_code: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace()?);
    let status = workspace.status(args.reference.as_deref())?;
    out.result(&status)?;
    out.say(headline(&status));
    let snapshot = status.snapshot.map_or("none yet".into(), |seq| {
        format!("{seq}, {}", text::ago(status.snapshot_time))
    });
    let remote = status.remote.clone().map(|remote| {
        remote
            + &status
                .branch
                .as_ref()
                .map(|branch| format!(", branch {branch}"))
                .unwrap_or_default()
    });
    let waiting = if status.unpushed == 0 {
        String::new()
    } else {
        format!("; {} waiting", text::count(status.unpushed, "snapshot"))
    };
    let rows = [
        ("Project", Some(status.project.clone())),
        ("Snapshot", Some(snapshot)),
        (
            "Last push",
            remote
                .as_ref()
                .map(|_| status.last_push_time.map_or("never".into(), text::ago) + &waiting),
        ),
        ("Remote", remote),
        (
            "History",
            status
                .history_pending
                .then(|| "its upload is not finished; `claude-backup push` waits for it".into()),
        ),
        ("Failure", status.failure.clone()),
        ("Log", status.log.clone()),
        (
            "Paused",
            status.paused_seconds.map(|left| {
                format!(
                    "nothing is blocked for another {}; `claude-backup resume` ends that",
                    text::span(left)
                )
            }),
        ),
    ];
    out.say(format!(
        "\n{}",
        table(
            &["", ""],
            rows.into_iter()
                .filter_map(|(label, value)| Some(vec![(DIM, label.into()), (PLAIN, value?)]))
        )
    ));
    if let Some(seq) = status
        .snapshot
        .filter(|_| status.exists && (!status.difference.is_empty() || status.git_changed))
    {
        out.say(format!(
            "\n{}",
            paint(BOLD, format!("Changed since snapshot {seq}"))
        ));
        let git = status
            .git_changed
            .then(|| format!("{}  the git state", paint(YELLOW, "modified")));
        out.say(first_lines(
            difference_lines(&status.difference).into_iter().chain(git),
            20,
        ));
    }
    print_held(out, &status.local_only, &status.omitted, status.encrypted);
    status.warnings.iter().for_each(|warning| out.warn(warning));
    Ok(if args.exit_code && !status.difference.is_empty() {
        FAILED
    } else {
        DONE
    })
}

fn headline(status: &Status) -> String {
    let (style, verdict, detail) = match status {
        Status { exists: false, .. } => (
            RED,
            "Deleted:",
            "the project's folder is gone. `claude-backup restore` with the same -C brings it back.",
        ),
        Status {
            safe: true,
            failure: None,
            ..
        } => (GREEN, "Safe:", "the working tree is on the remote."),
        Status {
            snapshot: None,
            remote: None,
            ..
        } => (
            RED,
            "Not protected:",
            "there is no snapshot and no remote. Run `claude-backup init`.",
        ),
        Status { snapshot: None, .. } => (
            RED,
            "Not saved yet:",
            "there is no snapshot. Run `claude-backup push`.",
        ),
        Status { remote: None, .. } => (
            YELLOW,
            "On this machine only:",
            "no remote is set up, so the hooks are off. Run `claude-backup init`.",
        ),
        Status {
            failure: Some(_), ..
        } => (
            RED,
            "Not pushed:",
            "the last push failed. Snapshots are kept on this machine meanwhile.",
        ),
        Status {
            published: false, ..
        } => (
            YELLOW,
            "On this machine only:",
            "a plain folder stays local until you run `claude-backup push` in it.",
        ),
        _ => (
            YELLOW,
            "Not all pushed:",
            "the latest changes go up at the next hook, or now with `claude-backup push`.",
        ),
    };
    format!("{} {detail}", paint(style.bold(), verdict))
}

pub fn print_held(out: &Output, local_only: &[Held], omitted: &[Held], is_encrypted: bool) {
    let private = if is_encrypted {
        "Pushed only in encrypted form"
    } else {
        "On this machine only (`claude-backup keygen` has them pushed encrypted)"
    };
    for (title, paths) in [(private, local_only), ("Not saved", omitted)]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
    {
        let rows = paths.iter().take(12).map(|held| {
            vec![
                (PLAIN, text::printable(&held.path)),
                (DIM, held.reason.into()),
            ]
        });
        let shown = table(&["", ""], rows);
        let lines = shown
            .lines()
            .map(String::from)
            .chain(paths.iter().skip(12).map(|_| String::new()));
        out.say(format!(
            "\n{}\n{}",
            paint(BOLD, title),
            first_lines(lines, 12)
        ));
    }
}
