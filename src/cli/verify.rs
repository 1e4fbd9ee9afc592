use std::collections::BTreeMap;

use anyhow::Result;

use super::context::{Context, DONE, FAILED};
use super::gc::as_ranges;
use super::output::{GREEN, Output, RED, first_lines, paint};
use crate::text;
use crate::upkeep::{self, Damage, Loss, Verification, VerifyRequest};

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// Mend damage from the working tree, git or the remote. Keep what is intact, and name what is lost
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
            identities: &context.identities,
            progress,
        };
        upkeep::verify(&store, &workspace.settings, &request)
    })?;
    report_repair(out, &found);
    report_store(out, &found, &args);
    report_remote(out, &found);
    out.result(&found)?;
    Ok(if found.ok { DONE } else { FAILED })
}

fn report_repair(out: &Output, found: &Verification) {
    let mut repaired = found.repaired_faults.clone();
    repaired.retain(|fault| !found.faults.contains(fault));
    if !found.repaired.is_empty() {
        repaired.insert(0, text::count(found.repaired.len(), "snapshot"));
    }
    if !repaired.is_empty() {
        out.say(format!("Repaired {}.", repaired.join(", ")));
    }
    if !found.lost.is_empty() {
        let lines = first_lines(loss_lines(&found.lost), 200);
        out.data(format!("{}\n{lines}", paint(RED, "Lost:")));
    }
    list_damage(out, "Dropped, as beyond repair:", &found.dropped);
    if let Some(nameless) = &found.found {
        out.data(format!(
            "Snapshot {} keeps intact content whose names are lost. To look through it:\n  {}",
            nameless.seq, nameless.command
        ));
    }
}

/// One line for each thing that is lost, however many snapshots had it.
fn loss_lines(lost: &[Loss]) -> Vec<String> {
    let mut by_thing = BTreeMap::<&str, Vec<u64>>::new();
    for loss in lost {
        by_thing.entry(&loss.what).or_default().extend(loss.seq);
    }
    let line = |(what, numbers): (&str, Vec<u64>)| match numbers[..] {
        [] => what.into(),
        _ => format!("{}: {what}", name_snapshots(&numbers)),
    };
    by_thing.into_iter().map(line).collect()
}

fn name_snapshots(numbers: &[u64]) -> String {
    let noun = if numbers.len() == 1 {
        "snapshot"
    } else {
        "snapshots"
    };
    format!("{noun} {}", text::shorten(&as_ranges(numbers), 200))
}

fn report_store(out: &Output, found: &Verification, args: &VerifyArgs) {
    list_damage(out, "Damaged:", &found.damaged);
    if !found.faults.is_empty() {
        out.data(format!(
            "{} {}.",
            paint(RED, "Damaged:"),
            found.faults.join(", ")
        ));
    }
    if let Some(failure) = &found.failure {
        return out.error(failure);
    }
    if !is_whole(found) {
        return out.error(if args.repair {
            "the store is still damaged: a repair cannot mend what is listed above"
        } else {
            "the store is damaged. Run `claude-backup verify --repair`"
        });
    }
    let snapshots = text::count(found.snapshots, "snapshot");
    let objects = text::count(found.objects, "object");
    let rehashed = format!("{snapshots} and {objects} rehashed");
    if !found.lost.is_empty() || !found.dropped.is_empty() {
        out.say(format!(
            "All else is kept, and can be restored: {rehashed}."
        ));
    } else if !found.incomplete.is_empty() {
        let lacking = name_snapshots(&found.incomplete);
        out.say(format!(
            "No new damage: {rehashed}. Earlier damage has left gaps in {lacking}."
        ));
    } else {
        out.say(format!("{} {rehashed}.", paint(GREEN, "Sound:")));
    }
}

fn is_whole(found: &Verification) -> bool {
    found.damaged.is_empty() && found.faults.is_empty() && found.failure.is_none()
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
    } else if is_whole(found) {
        out.error(finding);
    } else {
        out.data(format!("Remote: {shown}."));
    }
}
