//! `name`, `pin` and `unpin`.

use anyhow::Result;
use serde_json::json;

use super::context::{Context, DONE};
use crate::store::{Lock, Store};
use crate::{text, timeline};

#[derive(clap::Args)]
pub struct NameArgs {
    /// The snapshot
    #[arg(value_name = "REF")]
    reference: String,
    /// Not all digits. The newest use of a name wins, and an empty one clears it
    name: String,
}

#[derive(clap::Args)]
pub struct PinArgs {
    /// The snapshot
    #[arg(value_name = "REF")]
    reference: String,
}

/// Finds the snapshot and calls `set` on it, under the lock, so that upkeep cannot drop it in between.
fn mark(
    context: &Context,
    reference: &str,
    set: impl FnOnce(&Store, u64) -> Result<()>,
) -> Result<u64> {
    let workspace = context.workspace_for_recovery()?;
    let store = workspace.store()?;
    let _lock = store.lock(Lock::patience())?;
    let seq = workspace.local(&store, reference)?.seq;
    set(&store, seq)?;
    Ok(seq)
}

pub fn name(context: &Context, args: NameArgs) -> Result<i32> {
    let out = &context.out;
    let name = args.name;
    timeline::check_name(&name)?;
    let seq = mark(context, &args.reference, |store, seq| {
        store.set_name(seq, &name)
    })?;
    if name.is_empty() {
        out.say(format!("Snapshot {seq} has no name now."));
        out.result(&json!({"seq": seq, "name": null}))?;
    } else {
        out.say(format!(
            "Snapshot {seq} is named {}.",
            text::printable(&name)
        ));
        out.result(&json!({"seq": seq, "name": name}))?;
    }
    Ok(DONE)
}

pub fn pin(context: &Context, args: PinArgs) -> Result<i32> {
    let out = &context.out;
    let seq = mark(context, &args.reference, Store::pin)?;
    out.say(format!(
        "Snapshot {seq} is pinned, and will not be dropped."
    ));
    out.result(&json!({"seq": seq, "pinned": true}))?;
    Ok(DONE)
}

pub fn unpin(context: &Context, args: PinArgs) -> Result<i32> {
    let out = &context.out;
    let seq = mark(context, &args.reference, Store::unpin)?;
    out.say(format!("Snapshot {seq} is no longer pinned."));
    out.result(&json!({"seq": seq, "pinned": false}))?;
    Ok(DONE)
}
