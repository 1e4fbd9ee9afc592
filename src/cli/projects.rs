use anyhow::Result;

use super::context::{Context, DONE, FAILED};
use super::gaps::print_gaps;
use super::output::{BOLD, DIM, GREEN, Output, PLAIN, RED, YELLOW, paint};
use super::table::{TableCell, table};
use crate::config::Settings;
use crate::protection::Protection;
use crate::publish::PushOptions;
use crate::store::Store;
use crate::workspace::{Overview, ProjectRow};
use crate::{agent, background, text};

#[derive(clap::Args)]
pub struct ProjectsArgs {
    /// First push the snapshots that wait, in every project
    #[arg(long)]
    push: bool,
}

pub fn run(context: &Context, args: ProjectsArgs) -> Result<i32> {
    let out = &context.out;
    let failed_pushes = if args.push {
        push_all(out, PushScope::Everything)?
    } else {
        0
    };
    let overview = gather(out)?;
    print_overview(out, &overview);
    out.result(&overview.projects)?;
    let is_complete = failed_pushes == 0 && overview.unreadable.is_empty();
    Ok(if is_complete { DONE } else { FAILED })
}

#[derive(Clone, Copy)]
pub enum PushScope {
    Everything,
    /// The projects that have not been pushed for today's recipients. It is a side matter of the
    /// command, and so stays off stdout, which may be going into a key file.
    ForNewKey,
}

/// Returns how many failed. One failure does not stop the others.
pub fn push_all(out: &Output, scope: PushScope) -> Result<usize> {
    let settings = Settings::load()?;
    let stores = match scope {
        PushScope::Everything => Store::all()?.readable,
        PushScope::ForNewKey => background::awaiting_recipients(&settings)?,
    };
    let mut failures = 0;
    for store in stores {
        let path = text::show_path(&store.project.root);
        let pushed = out.with_progress(&format!("Pushing {path}"), |progress| {
            let options = PushOptions {
                progress,
                ..PushOptions::default()
            };
            background::recheck(&store, &settings);
            background::push_waiting(&store, &settings, &options)
        });
        match (pushed, scope) {
            (Ok(false), _) => continue,
            (Ok(true), PushScope::Everything) => out.say(format!("Pushed {path}.")),
            (Ok(true), PushScope::ForNewKey) => out.aside(&format!("Pushed {path}, encrypted.")),
            (Err(failure), PushScope::Everything) => {
                out.error(&format!("{path} was not pushed: {failure}"));
                failures += 1;
            }
            (Err(failure), PushScope::ForNewKey) => out.warn(&format!(
                "{path} is not yet pushed for the key: {failure} `claude-backup projects --push` tries again"
            )),
        }
        out.warn_all(&store.take_notices());
    }
    Ok(failures)
}

pub fn gather(out: &Output) -> Result<Overview> {
    out.with_progress("Looking at the projects", |_| {
        Overview::gather(agent::hook_coverage)
    })
}

pub fn headline(overview: &Overview) -> String {
    let total = overview.protections().count();
    let [deletion, lost_machine] = overview.survivors();
    if overview.is_whole() {
        let verdict = paint(GREEN.bold(), "Safe:");
        let projects = text::count(total, "project");
        format!(
            "{verdict} all of {projects} would survive a deleted file, a deleted project or a lost machine."
        )
    } else if total == 0 {
        let verdict = paint(RED.bold(), "Not protected:");
        format!("{verdict} no project is known to be saved. Run `claude-backup init` in one.")
    } else {
        format!(
            "{} {deletion} of {} would survive a deleted file or a deleted project whole, and \
             {lost_machine} a lost machine.",
            paint(YELLOW.bold(), "Not fully protected:"),
            text::count(total, "project")
        )
    }
}

pub fn print_overview(out: &Output, overview: &Overview) {
    let rows = &overview.projects;
    if !rows.is_empty() {
        let headings = ["project", ">snapshots", "newest", "protection", ""];
        out.data(table(&headings, rows.iter().map(cells)));
    } else if overview.unreadable.is_empty() {
        out.say(
            "No project has snapshots on this machine. `claude-backup rescue REMOTE` lists those on a remote.",
        );
    }
    if rows.iter().any(|project| !project.exists) {
        out.say("\n`claude-backup -C PROJECT restore` brings a deleted one back.");
    }
    print_gaps(out, "Gaps", &overview.gaps);
    for row in rows {
        let gaps = row.protection.iter().flat_map(Protection::gaps);
        let own = gaps.filter(|gap| !overview.gaps.contains(gap));
        print_gaps(out, &format!("Gaps in {}", row.path), own);
    }
    for failure in &overview.unreadable {
        out.error(&format!("not listed: {failure}"));
    }
}

fn cells(project: &ProjectRow) -> Vec<TableCell> {
    let protection = match &project.protection {
        None => (PLAIN, String::new()),
        Some(protection) if protection.is_whole() => (GREEN, "safe".into()),
        Some(protection) => {
            let mut kinds: Vec<_> = protection
                .gaps()
                .iter()
                .map(|gap| gap.kind.name())
                .collect();
            kinds.dedup();
            (YELLOW, kinds.join(", "))
        }
    };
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
        protection,
        note,
    ]
}
