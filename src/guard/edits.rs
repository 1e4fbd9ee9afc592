//! Tells the edits round which only their targets need saving while the agent waits.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::call::Intent;
use super::hook_run::HookRun;
use crate::platform;
use crate::project::Project;
use crate::shell::Class;
use crate::store::Store;
use crate::timeline::{Checkpoint, Ledger};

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

/// An earlier action may last until the next snapshot, which then has to show all that it did. This gives the
/// paths of an edit whose end was not reported. `None` if only the whole tree will do, as after a command that
/// was interrupted or went to the background, or if the ledger cannot be read.
fn awaited_paths(store: &Store, ledger: &mut Option<Ledger>) -> Option<Vec<BString>> {
    let recent = Ledger::with_kept(store, ledger, |ledger| ledger.newest(RECENT_ACTIONS)).ok()?;
    let newest = Some(Checkpoint::Snapshot(store.last_number().ok()?));
    if recent
        .iter()
        .any(|action| action.is_background() && action.after == newest)
    {
        return None;
    }
    let mut begun = recent
        .iter()
        .filter(|action| action.before.is_some() && !action.is_editor_save());
    let Some(open) = begun.next().filter(|last| last.ended.is_none()) else {
        return Some(Vec::new());
    };
    let claim = open.claim.as_ref().filter(|_| open.is_plain_edit())?;
    let paths = claim.paths(&store.project).ok()?;
    Some(
        paths
            .iter()
            .filter_map(|path| store.project.relative(path))
            .collect(),
    )
}

/// All that a scan round the call has to look at, if that is not the whole tree.
pub fn paths_to_save(
    hook: &HookRun,
    store: &Store,
    ledger: &mut Option<Ledger>,
) -> Option<Vec<BString>> {
    let mut paths = sole_targets(hook, &store.project)?;
    paths.extend(awaited_paths(store, ledger)?);
    Some(paths)
}

fn may_hold_rules(path: &Path) -> bool {
    let path = platform::folded(&platform::path_bytes(path));
    let path = path.strip_suffix(b"_global").unwrap_or(&path);
    RULE_ENDINGS.iter().any(|ending| path.ends_with_str(ending))
        || path.split_str("/").any(|name| name == b".git")
}
