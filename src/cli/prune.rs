use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::BString;

use super::context::{Context, DONE};
use super::output::{BOLD, first_lines, paint};
use crate::error::usage;
use crate::publish::{self, PrunePlan};
use crate::workspace::Workspace;
use crate::{text, timeline};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct PruneArgs {
    /// Remove the snapshots older than AGE, such as 30d, except each machine's newest
    #[arg(long, value_name = "AGE", group = "what")]
    older_than: Option<String>,
    /// Remove this file or folder from every snapshot, and never push it again
    #[arg(long, group = "what")]
    path: Vec<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(context: &Context, args: PruneArgs) -> Result<i32> {
    let out = &context.out;
    let age = args.older_than.as_deref();
    let cutoff = age.map(timeline::parse_time).transpose()?;
    let workspace = context.workspace()?;
    let store = workspace.store()?;
    let remote = workspace.require_remote()?;
    let paths = args.path.iter().map(|path| inside(&workspace, path));
    let paths = paths.collect::<Result<Vec<_>>>()?;

    let plan = out.with_progress("Fetching the project's branches", |_| {
        publish::plan_prune(&store, &remote, cutoff, &paths, &|_| {})
    })?;
    let apply = || plan.apply(&store, &workspace.settings, &remote);
    if plan.branches.is_empty() {
        out.say("Nothing on the remote needs pruning.");
        // The paths still have to be kept from later pushes.
        apply()?;
        out.result(&plan)?;
        return Ok(DONE);
    }
    let heading = paint(BOLD, format!("On {remote}, this will"));
    let steps = first_lines(describe(&plan, cutoff, &paths), 10);
    out.say(format!("{heading}\n{steps}"));
    if !args.yes && !is_confirmed(context)? {
        out.result(&plan)?;
        bail!("nothing was changed. Add --yes to go ahead");
    }

    out.with_progress("Pushing", |_| apply())?;
    for notice in store.take_notices() {
        out.warn(&notice);
    }
    out.say("Pruned. Snapshots on this machine are untouched.");
    out.say(
        "The host may retain the old data until it collects garbage, and in its backups, caches \
         and forks, as may any clone.",
    );
    if !paths.is_empty() {
        out.say("If it was a secret, treat it as leaked and replace it.");
    }
    out.result(&plan)?;
    Ok(DONE)
}

fn inside(workspace: &Workspace, path: &Path) -> Result<BString> {
    match workspace.relative(path) {
        Some(relative) if !relative.is_empty() => Ok(relative),
        _ => {
            let shown = text::show_path(path);
            Err(usage(format!("{shown} is not a path inside the project")))
        }
    }
}

fn describe(plan: &PrunePlan, cutoff: Option<i64>, paths: &[BString]) -> Vec<String> {
    let mut steps = Vec::new();
    if cutoff.is_some() {
        let dropped = text::count(plan.commits.dropped, "commit");
        steps.push(format!(
            "remove {dropped}, and keep {} with each machine's newest snapshot",
            plan.commits.kept
        ));
    }
    if !paths.is_empty() {
        let names = Vec::from_iter(paths.iter().map(text::printable)).join(", ");
        let changed = text::count(plan.commits.changed, "commit");
        steps.push(format!(
            "take {names} out of {changed}, and never push it again"
        ));
    }
    if plan.packs_dropped > 0 {
        let packs = text::count(plan.packs_dropped, "state pack");
        steps.push(format!(
            "drop {packs} that may hold it; older snapshots lose that git state"
        ));
    }
    if plan.packs_unread > 0 {
        let packs = text::count(plan.packs_unread, "state pack");
        steps.push(format!(
            "leave {packs} of other machines, which are encrypted"
        ));
    }
    let branches = text::printable(plan.branches.join(", "));
    steps.push(format!("force-push {branches}"));
    steps
}

fn is_confirmed(context: &Context) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    let mut answer = String::new();
    context.out.warn("this cannot be undone. Go ahead? [y/N]");
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
