//! Which of a remote's branches are the project's, and whose work each holds.

use std::collections::BTreeMap;

use anyhow::Result;

use super::request::PruneRequest;
use crate::git::transfer::{Branches, FetchExtent};
use crate::publish::identity::PublishedIdentity;
use crate::publish::message::PROJECT_ID;
use crate::publish::read::Download;
use crate::publish::{leftovers, names};
use crate::text;

/// The stores that this one was rescued from, each with its last snapshot at the time.
pub fn predecessors(request: &PruneRequest) -> Result<BTreeMap<String, u64>> {
    let lineage = request.store.lineage()?;
    Ok(lineage
        .map(|lineage| lineage.predecessors)
        .unwrap_or_default())
}

/// The project's name among the branches in the clear. Those may be the work of other clones alone, so
/// a name that this store has not pushed under counts only with the project's id.
pub fn clear_name(request: &PruneRequest) -> Result<Option<String>> {
    let PruneRequest { store, remote, .. } = *request;
    if let Some(recorded) = leftovers::clear_name(store, remote)? {
        return Ok(Some(recorded));
    }
    let identity = PublishedIdentity::of(store)?;
    let inherited = store.lineage()?.map(|lineage| lineage.project);
    let unsealed = remote.unsealed();
    let mut download = Download::connect(&unsealed, &store.dir, &|_| {})?;
    for name in inherited.into_iter().chain([identity.name]) {
        let branch = names::files_branch(&name);
        if download.listed.contains_key(&branch) {
            download.fetch(std::slice::from_ref(&branch), FetchExtent::TipMessages)?;
            let tip = download.objects()?.commit(download.tip(&branch))?;
            if tip.trailer(PROJECT_ID) == Some(&identity.project_id) {
                return Ok(Some(name));
            }
        }
    }
    Ok(None)
}

/// What `--unencrypted` removes: this store's and its predecessors' state branches, and the files branch
/// once no other machine's work is on it. `left` is told of all that stays.
pub fn unencrypted(
    request: &PruneRequest,
    listed: &Branches,
    name: Option<&str>,
    left: &mut Vec<String>,
) -> Result<Branches> {
    let mut removed = Branches::new();
    if let Some(name) = name {
        let mut stores = Vec::from_iter(predecessors(request)?.into_keys());
        stores.push(request.store.record.id.clone());
        let own = Vec::from_iter(stores.iter().map(|store| names::state_branch(name, store)));
        let files = names::files_branch(name);
        removed = leftovers::clear_branches(listed, name);
        let is_another_machines = |branch: &&String| **branch != files && !own.contains(branch);
        let others = Vec::from_iter(removed.keys().filter(is_another_machines).cloned());
        if !others.is_empty() {
            removed.retain(|branch, _| own.contains(branch));
            left.push(format!(
                "{} stays, because other machines have their backups in it. It goes once they have \
                 run this too. For one that is gone, first delete its branch with git: {}",
                text::printable(&files),
                text::first_names(&others, 10)
            ));
        }
    }
    let mut remaining = listed.clone();
    remaining.retain(|branch, _| !removed.contains_key(branch));
    left.extend(leftovers::describe_leftovers(&remaining, request.remote));
    Ok(removed)
}
