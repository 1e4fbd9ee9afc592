//! `name`, `pin` and `unpin`.

use anyhow::Result;
use serde_json::json;

use super::{Context, DONE};
use crate::store::{Lock, Store};
use crate::{text, timeline};

#[derive(clap::Args)]
pub struct Name {
    /// The snapshot
    #[arg(value_name = "REF")]
    reference: String,
    /// Not all digits. The newest use of a name wins, and an empty one clears it
    name: String,
}

#[derive(clap::Args)]
pub struct Pin {
    /// The snapshot
    #[arg(value_name = "REF")]
    reference: String,
}

/// Under the lock, so that upkeep cannot drop the snapshot between the two steps.
fn mark(
    context: &Context,
    reference: &str,
    set: impl FnOnce(&Store, u64) -> Result<()>,
) -> Result<u64> {
    let workspace = context.workspace_for_recovery()?;
    let store = workspace.store()?;
    let _lock = store.lock(Lock::patience())?;
    let seq = workspace.local(&store, reference)?.seq;
    set(&store, seq).map(|()| seq)
}

pub fn name(context: &Context, Name { reference, name }: Name) -> Result<i32> {
    timeline::check_name(&name)?;
    let seq = mark(context, &reference, |store, seq| store.set_name(seq, &name))?;
    context.out.say(if name.is_empty() {
        format!("Snapshot {seq} has no name now.")
    } else {
        format!("Snapshot {seq} is named {}.", text::printable(&name))
    });
    context
        .out
        .result(&json!({"seq": seq, "name": Some(name).filter(|name| !name.is_empty())}))
        .map(|()| DONE)
}

pub fn pin(context: &Context, args: Pin, is_pinned: bool) -> Result<i32> {
    let seq = mark(context, &args.reference, |store, seq| {
        store.set_pinned(seq, is_pinned)
    })?;
    context.out.say(format!(
        "Snapshot {seq} is {}.",
        if is_pinned {
            "pinned, and will not be dropped"
        } else {
            "no longer pinned"
        }
    ));
    context
        .out
        .result(&json!({"seq": seq, "pinned": is_pinned}))
        .map(|()| DONE)
}
