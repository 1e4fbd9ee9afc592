//! Tells the edits round which only their targets need saving while the agent waits.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::call::Intent;
use super::hook_run::HookRun;
use crate::platform;
use crate::project::Project;
use crate::shell::Class;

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

fn may_hold_rules(path: &Path) -> bool {
    let path = platform::folded(&platform::path_bytes(path));
    let path = path.strip_suffix(b"_global").unwrap_or(&path);
    RULE_ENDINGS.iter().any(|ending| path.ends_with_str(ending))
        || path.split_str("/").any(|name| name == b".git")
}
