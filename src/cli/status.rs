//! `status`: am I safe?

use anyhow::Result;

use super::context::{Context, DONE, FAILED};
use super::output::{BOLD, DIM, Output, PLAIN, RED, YELLOW, difference_lines, first_lines, paint};
use super::table::{TableCell, table};
use super::{gaps, projects};
use crate::capture::BulkStatus;
use crate::workspace::{HeldPath, Overview, ProjectStatus, StatusFacts};
use crate::{agent, publish, text};

const SHOWN_PATHS: usize = 12;

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The snapshot to compare the working tree with [default: latest]
    #[arg(value_name = "REF")]
    reference: Option<String>,
    /// Exit 1 if the working tree differs from it
    #[arg(long)]
    exit_code: bool,
}

pub fn run(context: &Context, args: StatusArgs) -> Result<i32> {
    let out = &context.out;
    if args.reference.is_none() && !args.exit_code && Overview::is_for(&context.folder) {
        return of_all_projects(out);
    }
    let workspace = context.workspace()?;
    let whole = workspace.status(args.reference.as_deref(), agent::hook_coverage)?;
    out.result(&whole)?;
    out.say(headline(&whole));
    gaps::print_gaps(out, "Gaps", whole.protection.gaps());

    let status = whole.facts;
    out.say(format!("\n{}", table(&["", ""], facts(&status))));
    print_changes(out, &status);
    let private = if status.encrypted {
        PrivateFiles::PushedEncrypted
    } else if publish::encrypts(&workspace.settings) {
        PrivateFiles::AwaitingPush
    } else {
        PrivateFiles::NotPushed
    };
    print_bulk_paths(out, &status.bulk.paths);
    print_held_paths(out, &status.local_only, &status.omitted, private);
    if !status.stale.is_empty() && !workspace.settings.encrypt_all {
        let title =
            "Stale on the remote's plain branch, which has the last version without the credential";
        let lines = first_lines(status.stale.iter().map(text::printable), SHOWN_PATHS);
        out.say(format!("\n{}\n{lines}", paint(BOLD, title)));
    }
    if status.snapshot.is_none() && !status.published {
        out.say(
            "\nIf this folder is not one of your projects, `claude-backup projects` shows those.",
        );
    }
    out.warn_all(&status.warnings);
    let is_failure = args.exit_code && !status.difference.is_empty();
    Ok(if is_failure { FAILED } else { DONE })
}

fn of_all_projects(out: &Output) -> Result<i32> {
    let overview = projects::gather(out)?;
    out.result(&overview)?;
    out.say(format!("{}\n", projects::headline(&overview)));
    projects::print_overview(out, &overview);
    Ok(if overview.unreadable.is_empty() {
        DONE
    } else {
        FAILED
    })
}

fn headline(status: &ProjectStatus) -> String {
    if status.facts.exists {
        return gaps::headline(&status.protection);
    }
    format!(
        "{} the project's folder is gone. `claude-backup restore` with the same -C brings it back.",
        paint(RED.bold(), "Deleted:")
    )
}

fn facts(status: &StatusFacts) -> Vec<Vec<TableCell>> {
    let mut rows = Vec::new();
    let mut add =
        |label: &str, value: &str| rows.push(vec![(DIM, label.into()), (PLAIN, value.into())]);
    add("Project", &status.project);
    match status.snapshot {
        Some(seq) => add(
            "Snapshot",
            &format!("{seq}, {}", text::ago(status.snapshot_time)),
        ),
        None => add("Snapshot", "none yet"),
    }
    if status.bulk.amounts.files > 0 {
        add("Bulk data", &bulk_line(status.bulk.amounts));
    }
    if let Some(remote) = &status.remote {
        let mut last_push = status.last_push_time.map_or("never".into(), text::ago);
        if status.unpushed > 0 {
            last_push += &format!("; {} waiting", text::count(status.unpushed, "snapshot"));
        }
        add("Last push", &last_push);
        match &status.branch {
            Some(branch) => add("Remote", &format!("{remote}, branch {branch}")),
            None => add("Remote", remote),
        }
    }
    if let Some(failure) = &status.failure {
        add("Failure", failure);
    }
    if let Some(log) = &status.log {
        add("Log", log);
    }
    rows
}

fn bulk_line(bulk: BulkStatus) -> String {
    let mut line = format!(
        "{} of {} saved, in {}",
        text::size(bulk.saved_bytes),
        text::size(bulk.bytes),
        text::count(bulk.files, "file")
    );
    if bulk.pending_bytes > 0 {
        line += &format!("; {} still to copy", text::size(bulk.pending_bytes));
    }
    line
}

fn print_changes(out: &Output, status: &StatusFacts) {
    let Some(seq) = status.snapshot else {
        return;
    };
    let mut lines = difference_lines(&status.difference);
    if status.git_changed {
        lines.push(format!("{}  the git state", paint(YELLOW, "modified")));
    }
    if status.exists && !lines.is_empty() {
        let title = paint(BOLD, format!("Changed since snapshot {seq}"));
        out.say(format!("\n{title}\n{}", first_lines(lines, 20)));
    }
}

/// What becomes of the local-only files.
#[derive(Clone, Copy)]
pub enum PrivateFiles {
    PushedEncrypted,
    AwaitingPush,
    NotPushed,
}

pub fn print_held_paths(
    out: &Output,
    local_only: &[HeldPath],
    omitted: &[HeldPath],
    private: PrivateFiles,
) {
    let title = match private {
        PrivateFiles::PushedEncrypted => "Pushed only in encrypted form",
        PrivateFiles::AwaitingPush => {
            "On this machine only, until the next push sends them encrypted"
        }
        PrivateFiles::NotPushed => {
            "On this machine only (`claude-backup keygen` has them pushed encrypted)"
        }
    };
    print_paths(out, title, local_only);
    print_paths(out, "Not saved", omitted);
}

pub fn print_bulk_paths(out: &Output, paths: &[HeldPath]) {
    print_paths(out, "Bulk data, on this machine only", paths);
}

fn print_paths(out: &Output, title: &str, paths: &[HeldPath]) {
    if paths.is_empty() {
        return;
    }
    let row = |held: &HeldPath| {
        vec![
            (PLAIN, text::printable(&held.path)),
            (DIM, held.reason.into()),
        ]
    };
    let shown = table(&["", ""], paths.iter().take(SHOWN_PATHS).map(row));
    // The other paths are only counted, so they get blank lines and do not widen the table.
    let mut lines: Vec<String> = shown.lines().map(String::from).collect();
    lines.resize(paths.len(), String::new());
    out.say(format!(
        "\n{}\n{}",
        paint(BOLD, title),
        first_lines(lines, SHOWN_PATHS)
    ));
}
