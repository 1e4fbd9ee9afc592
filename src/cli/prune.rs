use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::BString;

use super::context::{Context, DONE};
use super::output::{BOLD, Output, first_lines, paint};
use crate::error::usage;
use crate::publish::{self, PrunePlan, PruneRequest};
use crate::workspace::Workspace;
use crate::{text, timeline};

const NAMED_BRANCHES: usize = 12;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct PruneArgs {
    /// Remove the snapshots older than AGE, such as 30d, except each machine's newest
    #[arg(long, value_name = "AGE", group = "what")]
    older_than: Option<String>,
    /// Remove this file or folder from every snapshot, and push it no more until `push --allow`
    #[arg(long, group = "what")]
    path: Vec<PathBuf>,
    /// Remove what this project pushed in the clear before encrypt_all was on
    #[arg(long, group = "what")]
    unencrypted: bool,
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

    let request = PruneRequest {
        store: &store,
        settings: &workspace.settings,
        remote: &remote,
        identities: &context.identities,
        cutoff,
        paths: &paths,
        unencrypted: args.unencrypted,
    };
    let plan = out.with_progress("Fetching the project's branches", |_| {
        publish::plan_prune(&request)
    })?;
    if plan.branches.is_empty() {
        out.say(match plan.left[..] {
            [] => "Nothing on the remote needs pruning.",
            _ => "There is nothing that this project can prune.",
        });
        out.warn_all(&plan.left);
        // The paths still have to be kept from later pushes.
        plan.apply(&request)?;
        out.result(&plan)?;
        return Ok(DONE);
    }
    let heading = paint(BOLD, format!("On {remote}, this will"));
    let steps = first_lines(describe(&plan, cutoff, &paths), 10);
    out.say(format!("{heading}\n{steps}"));
    if !args.yes && context.ask("This cannot be undone. Go ahead? [y/N]")? != Some(true) {
        out.result(&plan)?;
        bail!("nothing was changed. Add --yes to go ahead");
    }

    out.with_progress("Pushing", |_| plan.apply(&request))?;
    out.warn_all(&store.take_notices());
    print_aftermath(out, &paths);
    out.warn_all(&plan.left);
    out.result(&plan)?;
    Ok(DONE)
}

fn print_aftermath(out: &Output, paths: &[BString]) {
    out.say("Pruned. Snapshots on this machine are untouched.");
    out.say(
        "The host may retain the old data until it collects garbage, and in its backups, caches \
         and forks, as may any clone.",
    );
    if let Some(path) = paths.first() {
        out.say("If it was a secret, treat it as leaked and replace it.");
        out.say(format!(
            "It is no longer pushed, and neither is a git history that holds it. Once the secret is \
             out of both, `claude-backup push --allow {}` resumes them.",
            text::shell_word(path)
        ));
    }
}

pub fn inside(workspace: &Workspace, path: &Path) -> Result<BString> {
    match workspace.relative(path) {
        Some(relative) if !relative.is_empty() => Ok(relative),
        _ => {
            let shown = text::show_path(path);
            Err(usage(format!("{shown} is not a path inside the project")))
        }
    }
}

fn describe(plan: &PrunePlan, cutoff: Option<i64>, paths: &[BString]) -> Vec<String> {
    let counts = &plan.counts;
    let mut steps = Vec::new();
    if plan.starts_afresh {
        steps.push("first send the newest snapshot whole again".into());
    }
    if cutoff.is_some() {
        let dropped = text::count(counts.commits_dropped, "commit");
        steps.push(format!(
            "remove {dropped}, and keep {} with each machine's newest snapshot",
            counts.commits_kept
        ));
    }
    if counts.packs_freed > 0 {
        let packs = text::count(counts.packs_freed, "pack");
        steps.push(format!("free {packs} that only those needed"));
    }
    if !paths.is_empty() {
        let names = Vec::from_iter(paths.iter().map(text::printable)).join(", ");
        let changed = text::count(counts.commits_changed, "commit");
        steps.push(format!(
            "take {names} out of {changed}, and never push it again"
        ));
    }
    if counts.packs_dropped > 0 {
        let packs = text::count(counts.packs_dropped, "state pack");
        steps.push(format!(
            "drop {packs} that may hold it; older snapshots lose that git state"
        ));
    }
    if counts.packs_unread > 0 {
        let packs = text::count(counts.packs_unread, "state pack");
        steps.push(format!(
            "leave {packs} of other machines, which are encrypted"
        ));
    }
    let is_rewritten = |branch: &&String| !plan.removed.contains(branch);
    let rewritten = Vec::from_iter(plan.branches.iter().filter(is_rewritten));
    if !rewritten.is_empty() {
        steps.push(format!(
            "force-push {}",
            text::first_names(&rewritten, NAMED_BRANCHES)
        ));
    }
    if !plan.removed.is_empty() {
        steps.push(format!(
            "delete {}",
            text::first_names(&plan.removed, NAMED_BRANCHES)
        ));
    }
    steps
}
