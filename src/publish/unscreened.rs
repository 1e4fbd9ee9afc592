//! Searches for credentials in a snapshot that was taken without that search: by the first release, under
//! `secrets: "push"`, or from an archive.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::capture::Credentials;
use crate::store::repo_state::RepoState;
use crate::store::{Entry, HistoryCopy, Id, Kind, Objects};

/// The files that `offered` adds to `published` and that hold a credential which was not committed then.
/// `git` is the snapshot's git state.
pub fn held_files(objects: &Objects, published: Id, offered: Id, git: Id) -> Result<Vec<Entry>> {
    let mut changed = Vec::new();
    objects.diff(published, offered, &mut |_, file| changed.extend(file))?;
    changed.retain(|file| matches!(file.kind, Kind::File | Kind::Executable));
    let states = RepoState::read_all(objects, git)?;
    let mut held = Vec::new();
    for file in changed {
        let found = Credentials::in_file(&file.name, &objects.blob(file.id)?);
        // What cannot be read of a commit has none.
        let was_committed =
            |state| matches!(committed(state, &file.name), Ok(Some(old)) if found.are_among(&old));
        if !found.is_empty() && !states.iter().any(was_committed) {
            held.push(file);
        }
    }
    Ok(held)
}

fn committed(state: &RepoState, path: &BString) -> Result<Option<Credentials>> {
    let base = state.path();
    let inside = match base.as_bytes() {
        b"" => Some(path.as_bytes()),
        base => path
            .strip_prefix(base)
            .and_then(|rest| rest.strip_prefix(b"/")),
    };
    let (Some(tree), Some(inside)) = (state.about.index_base, inside) else {
        return Ok(None);
    };
    let history = HistoryCopy::named(&state.about.history, state.hash())?.objects()?;
    let Some(file) = history.lookup(tree, inside)? else {
        return Ok(None);
    };
    Ok(Some(Credentials::in_file(path, &history.blob(file.id)?)))
}
