//! What a host still has in the clear once `encrypt_all` is on.

use anyhow::Result;

use super::names::{self, FILES_PREFIX};
use super::record::FilesRecord;
use crate::git::Remote;
use crate::git::transfer::Branches;
use crate::store::Store;
use crate::text;

const NAMED_BRANCHES: usize = 8;

/// The name under which the store was pushed before it was sealed, if it was.
pub fn clear_name(store: &Store, remote: &Remote) -> Result<Option<String>> {
    let record = FilesRecord::read(store, &remote.unsealed())?;
    Ok(Some(record.name).filter(|name| !name.is_empty()))
}

/// The files branch and the state branches of one project.
pub fn clear_branches(branches: &Branches, project: &str) -> Branches {
    let files = names::files_branch(project);
    let state = names::state_folder(project);
    let mut own = branches.clone();
    own.retain(|name, _| *name == files || name.starts_with(&state));
    own
}

/// Names every project that the remote has in the clear, and says how to remove them.
pub fn describe_leftovers(branches: &Branches, remote: &Remote) -> Option<String> {
    let clear = Vec::from_iter(
        branches
            .keys()
            .filter(|name| name.starts_with(FILES_PREFIX)),
    );
    if clear.is_empty() {
        return None;
    }
    Some(format!(
        "What was pushed before encrypt_all is still on {remote} in the clear: {}, and the git history \
         beside it. `claude-backup prune --unencrypted` in a project removes its branches. Only a new \
         repository is sure to leave the host nothing.",
        text::first_names(&clear, NAMED_BRANCHES)
    ))
}

/// Tells the user of the store's own, at its first sealed push.
pub fn announce(store: &Store, remote: &Remote, branches: &Branches) -> Result<()> {
    if let Some(name) = clear_name(store, remote)?
        && let Some(notice) = describe_leftovers(&clear_branches(branches, &name), remote)
    {
        store.notify(&notice);
    }
    Ok(())
}
