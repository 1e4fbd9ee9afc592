use anyhow::Result;

use super::context::{Context, DONE, FAILED};
use super::output::{GREEN, Output, RED, first_lines, paint};
use crate::text;
use crate::upkeep::{self, Damage, Verification, VerifyRequest};

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// Mend damage from the working tree or the remote, and drop what is beyond repair
    #[arg(long)]
    repair: bool,
    /// Also fetch the latest backup afresh, and compare it
    #[arg(long)]
    remote: bool,
}

pub fn run(context: &Context, args: VerifyArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let store = workspace.store()?;
    // Reading damaged packs panics inside gix now and then. That is caught, and reported as damage.
    std::panic::set_hook(Box::new(|_| {}));
    let found = out.with_progress("Verifying", |progress| {
        let request = VerifyRequest {
            repair: args.repair,
            remote: args.remote,
            progress,
        };
        upkeep::verify(&store, &workspace.settings, &request)
    })?;
    report_store(out, &found, &args);
    report_remote(out, &found);
    out.result(&found)?;
    Ok(if found.ok { DONE } else { FAILED })
}

fn report_store(out: &Output, found: &Verification, args: &VerifyArgs) {
    if !found.repaired.is_empty() {
        let repaired = text::count(found.repaired.len(), "snapshot");
        out.say(format!("Repaired {repaired}."));
    }
    list_damage(out, "Dropped, as beyond repair:", &found.dropped);
    list_damage(out, "Damaged:", &found.damaged);
    if found.damaged.is_empty() {
        let snapshots = text::count(found.snapshots, "snapshot");
        let objects = text::count(found.objects, "object");
        let sound = paint(GREEN, "Sound:");
        out.say(format!("{sound} {snapshots} and {objects} rehashed."));
    } else if args.repair {
        out.error(
            "these snapshots' files are whole, but not their git history. `claude-backup gc REF` drops one",
        );
    } else {
        out.error("the store is damaged. Run `claude-backup verify --repair`");
    }
}

fn list_damage(out: &Output, title: &str, list: &[Damage]) {
    if list.is_empty() {
        return;
    }
    let line = |damage: &Damage| format!("snapshot {}: {}", damage.seq, damage.what);
    let lines = first_lines(list.iter().map(line), 30);
    out.data(format!("{}\n{lines}", paint(RED, title)));
}

fn report_remote(out: &Output, found: &Verification) {
    let Some(finding) = &found.remote else {
        return;
    };
    let shown = text::printable(finding);
    if found.ok {
        out.say(format!("{} {shown}.", paint(GREEN, "Remote:")));
    } else if found.damaged.is_empty() {
        out.error(finding);
    } else {
        out.data(format!("Remote: {shown}."));
    }
}
