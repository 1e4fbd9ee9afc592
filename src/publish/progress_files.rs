//! What the files of a git operation in progress would give away in the clear.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::store::repo_state::RepoState;
use crate::store::{Entry, Id, Objects};
use crate::text;

/// As short as git abbreviates an id in a rebase's list.
const SHORTEST_ID: usize = 7;

/// `ORIG_HEAD`, unless a `git am` needs it to go back. It often names a commit that the user has taken
/// back because of what was in it.
pub fn former_head(files: &[Entry]) -> Option<&Entry> {
    let is_applying = files
        .iter()
        .any(|file| file.name.starts_with(b"rebase-apply/"));
    files
        .iter()
        .find(|file| file.name == "ORIG_HEAD" && !is_applying)
}

/// Takes the commit of [`former_head`] out of what the state needs, unless another file names it.
pub fn release_former_head(objects: &Objects, state: &mut RepoState) -> Result<()> {
    let files = objects.files(state.files)?;
    let Some(file) = former_head(&files) else {
        return Ok(());
    };
    let content = objects.blob(file.id)?;
    // One that is no id has put nothing among the needs.
    let Ok(commit) = Id::from_hex(content.trim()) else {
        return Ok(());
    };
    for other in files.iter().filter(|other| other.name != file.name) {
        if objects
            .blob(other.id)?
            .contains_str(&content[..SHORTEST_ID])
        {
            return Ok(());
        }
    }
    state.needs.remove(&commit);
    Ok(())
}

/// The paths in lines like `+++ b/src/main.rs`.
pub fn patched_paths(patch: &[u8]) -> impl Iterator<Item = BString> {
    patch.lines().filter_map(|line| {
        let quoted = line.strip_prefix(b"+++ ").or(line.strip_prefix(b"--- "))?;
        // Git's own headers are quoted rightly, so any other line is part of a file's text.
        let path = text::unquote(quoted.trim_end()).ok()?;
        path.get("b/".len()..).map(BString::from)
    })
}
