//! Picks the name of a project's branch, among those that other projects have taken.

use crate::git::transfer::{Branches, Cause, Failure};
use crate::publish::context::{FetchedTip, PushContext};
use crate::publish::identity::PublishedIdentity;
use crate::publish::message::PROJECT_ID;
use crate::publish::names::{self, STATE_PREFIX};
use crate::text;

pub struct ClaimedBranch {
    /// The `<project>` of the branch names.
    pub name: String,
    /// `None` if the branch does not exist yet.
    pub tip: Option<FetchedTip>,
}

/// The project name under which the remote has a state branch of this store.
pub fn name_used_before<'a>(branches: &'a Branches, store_id: &str) -> Option<&'a str> {
    let own_end = format!("/{store_id}");
    let mut names = branches.keys();
    names.find_map(|name| name.strip_prefix(STATE_PREFIX)?.strip_suffix(&own_end))
}

pub fn claim_branch(
    context: &PushContext,
    branches: &Branches,
    identity: &PublishedIdentity,
) -> Result<ClaimedBranch, Failure> {
    if context.remote.is_sealed() {
        // The host has no name to clash with. Whoever opens the labels tells namesakes apart.
        let name = identity.name.clone();
        return Ok(ClaimedBranch { name, tip: None });
    }
    let used_before = name_used_before(branches, &context.store.record.id);
    let suffix = text::digest(&identity.project_id);
    let mut candidates = Vec::from_iter(used_before.map(String::from));
    candidates.push(identity.name.clone());
    candidates.extend([6, 12].map(|length| format!("{}-{}", identity.name, &suffix[..length])));

    for name in candidates {
        let branch = names::files_branch(&name);
        if branches.keys().any(|other| clashes(&branch, other)) {
            continue;
        }
        let mut tip = None;
        if branches.contains_key(&branch) {
            tip = context.fetch_tip(&branch, 1)?;
        }
        let owner = tip.as_ref().and_then(|tip| tip.commit.trailer(PROJECT_ID));
        let is_ours = owner.is_none_or(|owner| owner == identity.project_id);
        if is_ours || used_before == Some(&name) {
            return Ok(ClaimedBranch { name, tip });
        }
    }
    let detail = "the remote has no free name for the branch";
    Err(Failure::new(Cause::Other, detail))
}

/// On a file system that ignores case, `backup/API` and `backup/api` would be one file.
fn clashes(branch: &str, other: &str) -> bool {
    let is_case_twin = other != branch && other.to_lowercase() == branch.to_lowercase();
    is_case_twin || other.starts_with(&format!("{branch}/"))
}
