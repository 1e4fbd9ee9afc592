//! Tells the edits round which only their targets need saving while the agent waits.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::call::Intent;
use super::hook_run::HookRun;
use crate::platform;
use crate::project::Project;
use crate::shell::Class;
use crate::store::Store;
use crate::timeline::{Action, Checkpoint, Ledger};

const RECENT_ACTIONS: u32 = 32;
/// A file named so may say what is private. What it hides has to be seen, and remembered, before it changes.
const RULE_ENDINGS: [&str; 4] = ["ignore", "attributes", "exclude", "config"];

/// Those of its targets that are in the project. `None` if the call may change anything else.
pub fn sole_targets(hook: &HookRun, project: &Project) -> Option<Vec<BString>> {
    let call = hook.event.call.as_ref().filter(|call| call.is_known)?;
    let Intent::Edit { writes, .. } = &call.intent else {
        return None;
    };
    let targets = || hook.risk.targets.iter().map(|target| &target.path);
    let is_plain = hook.risk.class != Class::Destructive
        && hook.footprint.is_complete
        && !targets().chain(writes).any(|path| may_hold_rules(path));
    is_plain.then(|| {
        targets()
            .filter_map(|path| project.relative(path))
            .collect()
    })
}

/// Whether some earlier action lasts until the next snapshot, which then has to show all that it did. So it is
/// with a command that was interrupted, or went to the background. A ledger that cannot be read may have one.
pub fn is_whole_tree_awaited(store: &Store, ledger: &mut Option<Ledger>) -> bool {
    let recent = Ledger::with_kept(store, ledger, |ledger| ledger.newest(RECENT_ACTIONS));
    let (Ok(recent), Ok(newest)) = (recent, store.last_number()) else {
        return true;
    };
    let is_edit = |action: &Action| {
        action
            .claim
            .as_ref()
            .is_some_and(|claim| claim.is_complete && !claim.is_shell)
    };
    let is_going_on = |action: &Action| {
        action.is_background() && action.after == Some(Checkpoint::Snapshot(newest))
    };
    let mut begun = recent
        .iter()
        .filter(|action| action.before.is_some() && !action.is_editor_save());
    begun
        .next()
        .is_some_and(|last| last.ended.is_none() && !is_edit(last))
        || recent.iter().any(is_going_on)
}

fn may_hold_rules(path: &Path) -> bool {
    let path = platform::folded(&platform::path_bytes(path));
    let path = path.strip_suffix(b"_global").unwrap_or(&path);
    RULE_ENDINGS.iter().any(|ending| path.ends_with_str(ending))
        || path.split_str("/").any(|name| name == b".git")
}
