//! `rescue`: rebuilds a project from the remote.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::context::{Context, DONE, FAILED, from_shell};
use super::output::{BOLD, GREEN, Output, YELLOW, first_lines, paint};
use super::remote_listing::{list_projects, list_snapshots};
use super::report::print_skipped;
use super::rescue_all;
use crate::git::Remote;
use crate::publish::{self, RemoteAccess};
use crate::restore::{self, RescueReport, RescueRequest};
use crate::text;

const SHOWN_LINES: usize = 40;

#[derive(clap::Args)]
pub struct RescueArgs {
    /// The backup remote's URL or path. Alone, it lists the projects there
    remote: String,
    /// The project. Without DIR, it lists its snapshots. With --all, the folder for them all
    project: Option<PathBuf>,
    /// A new or empty folder to rebuild it in
    dir: Option<PathBuf>,
    /// A pushed snapshot: its number, id or commit, ~2, or a time such as @1d [default: latest]
    #[arg(long, value_name = "REF", requires = "dir")]
    at: Option<String>,
    /// `rescue REMOTE --all DIR` rebuilds every project, each in a folder in DIR. It can be run again
    #[arg(long, requires = "project", conflicts_with = "dir")]
    all: bool,
    /// Take the work of this machine, where several have pushed a project
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
}

pub fn run(context: &Context, args: RescueArgs) -> Result<i32> {
    let out = &context.out;
    let remote = Remote::parse(&args.remote, &from_shell(Path::new(".")))?;
    let access = RemoteAccess::new(&remote, &context.identities);
    let machine = args.machine.as_deref();
    let Some(operand) = args.project else {
        return list_projects(out, &access);
    };
    if args.all {
        return rescue_all::run(out, &access, &from_shell(&operand), machine);
    }
    let project = operand.to_string_lossy();
    let project = publish::project_of_branch(&project);
    let Some(folder) = args.dir.map(|dir| from_shell(&dir)) else {
        return list_snapshots(out, &access, project, machine);
    };
    let request = RescueRequest {
        access: &access,
        project,
        folder: &folder,
        at: args.at.as_deref().unwrap_or("latest"),
        machine,
    };
    let rescued = out.with_progress("Fetching", |progress| restore::rescue(&request, progress))?;
    print(out, &rescued, &folder);
    print_settings(
        out,
        &rescued.settings_applied,
        &rescued.settings_not_applied,
    );
    out.result(&rescued)?;
    Ok(if rescued.skipped.is_empty() {
        DONE
    } else {
        FAILED
    })
}

pub fn print(out: &Output, rescued: &RescueReport, folder: &Path) {
    let verdict = if rescued.skipped.is_empty() {
        paint(GREEN, "Rescued")
    } else {
        paint(YELLOW, "Partly rescued:")
    };
    let origin = match rescued.machine.as_str() {
        "" => String::new(),
        machine => format!(" on {}", text::printable(machine)),
    };
    out.say(format!(
        "{verdict} {} into {}, as of {}{origin} ({}).",
        text::count(rescued.files, "file"),
        text::show_path(folder),
        text::ago(rescued.time),
        text::printable(&rescued.message)
    ));
    if !rescued.git.is_empty() {
        out.say(first_lines(
            rescued.git.iter().map(text::printable),
            SHOWN_LINES,
        ));
    }
    let stale = "Stale: an older version, because the newest held a credential and was held back";
    let sections = [
        section("Not restored", &rescued.not_restored),
        section(stale, &rescued.stale),
    ];
    for lines in sections.into_iter().flatten() {
        out.data(lines);
    }
    if let Some(hint) = &rescued.earlier {
        out.say(format!("\n{}", text::printable(hint)));
    }
    out.warn_all(&rescued.warnings);
    print_skipped(out, &rescued.skipped);
}

pub fn print_settings(out: &Output, applied: &[String], not_applied: &[String]) {
    let sections = [
        section(
            "Added to this machine's settings, to keep private what was private",
            applied,
        ),
        section("The old machine's other settings, not applied", not_applied),
    ];
    for lines in sections.into_iter().flatten() {
        out.say(lines);
    }
}

fn section(title: &str, items: &[impl AsRef<[u8]>]) -> Option<String> {
    let lines = first_lines(items.iter().map(text::printable), SHOWN_LINES);
    (!items.is_empty()).then(|| format!("\n{}\n{lines}", paint(BOLD, title)))
}
