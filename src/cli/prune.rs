use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::output::{BOLD, first_lines, paint};
use super::{Context, DONE};
use crate::error::usage;
use crate::{publish, text, timeline};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    /// Remove the snapshots older than AGE, such as 30d
    #[arg(long, value_name = "AGE", group = "what")]
    older_than: Option<String>,
    /// Remove this file or folder from every snapshot, and never push it again
    #[arg(long, group = "what")]
    path: Vec<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let cutoff = args
        .older_than
        .as_deref()
        .map(timeline::parse_time)
        .transpose()?;
    let (out, workspace) = (&context.out, context.workspace()?);
    let (store, remote) = (workspace.store()?, workspace.require_remote()?);
    let inside = |path: &PathBuf| {
        workspace
            .relative(path)
            .filter(|path| !path.is_empty())
            .ok_or_else(|| {
                usage(format!(
                    "{} is not a path inside the project",
                    text::show_path(path)
                ))
            })
    };
    let paths = args.path.iter().map(inside).collect::<Result<Vec<_>>>()?;
    let (spinner, silent) = ("Fetching the project's branches", |_: &str| {});
    let plan = out.with_progress(spinner, |_| {
        publish::plan_prune(&store, &remote, cutoff, &paths, &silent)
    })?;
    if plan.branches.is_empty() {
        out.say("Nothing on the remote needs pruning.");
        return plan
            .apply(&store, &workspace.settings, &remote)
            .and_then(|()| out.result(&plan))
            .map(|()| DONE);
    }
    let names = paths
        .iter()
        .map(text::printable)
        .collect::<Vec<_>>()
        .join(", ");
    let steps = [
        cutoff.map(|_| {
            format!(
                "remove {}, and keep {}",
                text::count(plan.commits_dropped, "commit"),
                plan.commits_kept
            )
        }),
        (!paths.is_empty()).then(|| {
            format!(
                "take {names} out of {}, and never push it again",
                text::count(plan.commits_changed, "commit")
            )
        }),
        (plan.packs_dropped > 0).then(|| {
            format!(
                "drop {} that may hold it; older snapshots lose that git state",
                text::count(plan.packs_dropped, "state pack")
            )
        }),
        (plan.packs_unread > 0).then(|| {
            format!(
                "leave {} of other machines, which are encrypted",
                text::count(plan.packs_unread, "state pack")
            )
        }),
        Some(format!(
            "force-push {}",
            text::printable(plan.branches.join(", "))
        )),
    ];
    out.say(format!(
        "{}\n{}",
        paint(BOLD, format!("On {remote}, this will")),
        first_lines(steps.into_iter().flatten(), 10)
    ));
    if !args.yes && !is_confirmed(context)? {
        out.result(&plan)?;
        bail!("nothing was changed. Add --yes to go ahead");
    }
    out.with_progress("Pushing", |_| {
        plan.apply(&store, &workspace.settings, &remote)
    })?;
    store
        .take_notices()
        .iter()
        .for_each(|notice| out.warn(notice));
    out.say("Pruned. Snapshots on this machine are untouched.");
    out.say("The host may retain the old data until it collects garbage, and in its backups, caches and forks, as may any clone.");
    if !paths.is_empty() {
        out.say("If it was a secret, treat it as leaked and replace it.");
    }
    out.result(&plan).map(|()| DONE)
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
