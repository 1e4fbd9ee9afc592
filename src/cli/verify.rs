use anyhow::Result;

use super::output::{GREEN, RED, first_lines, paint};
use super::{Context, DONE, FAILED};
use crate::{text, upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// Mend damage from the working tree or the remote, and drop what is beyond repair
    #[arg(long)]
    repair: bool,
    /// Also fetch the latest backup afresh, and compare it
    #[arg(long)]
    remote: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    let store = workspace.store()?;
    // Reading damaged packs panics inside gix now and then. That is caught, and reported as damage.
    std::panic::set_hook(Box::new(|_| {}));
    let found = out.with_progress("Verifying", |progress| {
        upkeep::verify(
            &store,
            &workspace.settings,
            args.repair,
            args.remote,
            progress,
        )
    })?;
    if !found.repaired.is_empty() {
        out.say(format!(
            "Repaired {}.",
            text::count(found.repaired.len(), "snapshot")
        ));
    }
    for (title, list) in [
        ("Dropped, as beyond repair:", &found.dropped),
        ("Damaged:", &found.damaged),
    ]
    .into_iter()
    .filter(|(_, list)| !list.is_empty())
    {
        out.data(format!(
            "{}\n{}",
            paint(RED, title),
            first_lines(
                list.iter()
                    .map(|damage| format!("snapshot {}: {}", damage.seq, damage.what)),
                30
            )
        ));
    }
    match found.damaged.is_empty() {
        true => out.say(format!(
            "{} {} and {} rehashed.",
            paint(GREEN, "Sound:"),
            text::count(found.snapshots, "snapshot"),
            text::count(found.objects, "object")
        )),
        false if args.repair => out.error(
            "these snapshots' files are whole, but not their git history. `claude-backup gc REF` drops one",
        ),
        false => out.error("the store is damaged. Run `claude-backup verify --repair`"),
    }
    match &found.remote {
        Some(finding) if found.ok => out.say(format!(
            "{} {}.",
            paint(GREEN, "Remote:"),
            text::printable(finding)
        )),
        Some(finding) if found.damaged.is_empty() => out.error(finding),
        Some(finding) => out.data(format!("Remote: {}.", text::printable(finding))),
        None => {}
    }
    out.result(&found)
        .map(|()| if found.ok { DONE } else { FAILED })
}
