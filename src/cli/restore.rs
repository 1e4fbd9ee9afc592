//! `restore` and `recover`, and the report that `undo` shares with them.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{GREEN, Output, RED, YELLOW, first_lines, paint};
use super::{Context, DONE, FAILED, from_shell};
use crate::restore::{Options, Report, Step, Verb};
use crate::text;

#[derive(clap::Args)]
#[command(override_usage = "claude-backup restore [OPTIONS] [REF] [PATH]...")]
pub struct Args {
    /// The snapshot (latest if left out), then the paths to take from it (all if left out)
    #[arg(value_name = "[REF] [PATH]")]
    arguments: Vec<PathBuf>,
    /// Also delete what the snapshot does not have: an exact rewind
    #[arg(long)]
    clean: bool,
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Write into another folder, leaving the project alone
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Also bring back missing branches, tags and stashes, and the index
    #[arg(long)]
    git: bool,
    /// Do not save the present state first, as on a full disk. This cannot be undone
    #[arg(long)]
    no_backup: bool,
}

#[derive(clap::Args)]
pub struct Recover {
    /// A path, a folder, part of a name, or a glob
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
}

pub fn restore(
    context: &Context,
    Args {
        arguments,
        clean,
        dry_run,
        into,
        git,
        no_backup,
    }: Args,
) -> Result<i32> {
    let workspace = context.workspace_for_recovery()?;
    let (snapshot, paths) = workspace.split_reference(&workspace.store()?, &arguments)?;
    let options = Options {
        clean,
        dry_run,
        into: into.map(|into| from_shell(&into)),
        git,
        no_backup,
        agent: "cli",
    };
    print(
        &context.out,
        &context.out.with_progress("Restoring", |_| {
            workspace.restore(snapshot, paths, &options)
        })?,
        "Restored",
    )
}

pub fn recover(context: &Context, Recover { paths, dry_run }: Recover) -> Result<i32> {
    print(
        &context.out,
        &context.workspace_for_recovery()?.recover(
            &paths,
            &Options {
                dry_run,
                agent: "cli",
                ..Options::default()
            },
        )?,
        "Restored",
    )
}

pub fn print(out: &Output, report: &Report, done: &str) -> Result<i32> {
    let line = |step: &Step| {
        let style = match step.verb {
            Verb::Delete | Verb::RemoveFolder => RED,
            Verb::Create | Verb::CreateFolder => GREEN,
            Verb::Replace | Verb::SetMode => YELLOW,
        };
        format!(
            "{}  {}",
            paint(style, format!("{:7}", step.verb.word())),
            step.shown_path()
        )
    };
    let steps = report.notable_changes();
    let lines: Vec<_> = steps
        .iter()
        .map(|step| line(step))
        .chain(
            report
                .git
                .iter()
                .map(|line| format!("{}  {line}", paint(GREEN, "git    "))),
        )
        .collect();
    match report.dry_run {
        _ if lines.is_empty() => {}
        true => out.data(first_lines(lines, usize::MAX)),
        false => out.say(first_lines(lines, 20)),
    }
    let numbers: Vec<_> = report
        .from
        .iter()
        .filter(|seq| **seq > 0)
        .map(u64::to_string)
        .collect();
    let from = if numbers.is_empty() {
        String::new()
    } else {
        format!(" from snapshot {}", numbers.join(", "))
    };
    let amount = if steps.is_empty() && !report.git.is_empty() {
        "the git state".into()
    } else {
        text::count(steps.len(), "path")
    };
    match report {
        _ if report.is_empty() => out.say("Nothing to do: it is all there already."),
        Report { dry_run: true, .. } => out.say("Nothing was changed: this was a dry run."),
        _ if !report.skipped.is_empty() => out.say(format!("Only partly done: {amount}{from}.")),
        _ => out.say(format!("{done} {amount}{from}.")),
    }
    if let Some((safety, action)) = report.safety.zip(report.action) {
        out.say(format!(
            "The state before this is snapshot {safety}; `claude-backup undo {action}` goes back to it."
        ));
    }
    report
        .notes
        .iter()
        .for_each(|note| out.say(text::printable(note)));
    for skipped in report.skipped.iter().take(50) {
        out.error(&format!(
            "{} was not restored: {}",
            text::printable(&skipped.path),
            skipped.reason
        ));
    }
    if report.skipped.len() > 50 {
        out.error(&format!(
            "{} more were not restored (--json lists all)",
            report.skipped.len() - 50
        ));
    }
    out.result(report).map(|()| {
        if report.skipped.is_empty() {
            DONE
        } else {
            FAILED
        }
    })
}
