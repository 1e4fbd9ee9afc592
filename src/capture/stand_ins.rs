//! Finds, for each file that is held for a credential, the version that is pushed in its place.

use anyhow::Result;
use bstr::BString;
use gix::objs::tree::EntryKind;

use super::context::ScanContext;
use super::hosts;
use super::secrets::Credentials;
use super::walked::WalkedTree;
use crate::store::{Entry, HASH, Id, Kind, Note, Objects, Reason};
use crate::text;

const NAMED_PATHS: usize = 5;

/// Returns the tree of those versions, and tells the user of the files that were not held before.
pub fn write(
    context: &ScanContext,
    objects: &Objects,
    walked: &WalkedTree,
    notes: &[Note],
) -> Result<Id> {
    let held = held_paths(notes);
    let mut entries = Vec::new();
    for path in &held {
        let version = match earlier_version(context, objects, walked, path) {
            Ok(Some(earlier)) => Some(earlier),
            // If the last snapshot is damaged, the last commit is the next best.
            Ok(None) | Err(_) => committed_version(context, walked, path)?,
        };
        entries.extend(version);
    }
    announce(context, objects, held);
    if entries.is_empty() {
        return Ok(HASH.empty_tree());
    }
    context.writer.nested_tree(entries)
}

fn held_paths(notes: &[Note]) -> Vec<BString> {
    let held = notes.iter().filter(|note| note.reason == Reason::Secret);
    held.map(|note| note.path.clone()).collect()
}

/// What the last snapshot shared there is searched again, since it may have been taken under laxer rules.
fn earlier_version(
    context: &ScanContext,
    objects: &Objects,
    walked: &WalkedTree,
    path: &[u8],
) -> Result<Option<Entry>> {
    let Some(previous) = context.previous else {
        return Ok(None);
    };
    let file_in = |tree| {
        let entry = objects.lookup(tree, path)?;
        anyhow::Ok(entry.filter(|entry| matches!(entry.kind, Kind::File | Kind::Executable)))
    };
    let Some(shared) = file_in(previous.shared)? else {
        return file_in(previous.stand_ins);
    };
    let found = Credentials::in_file(path, &objects.blob(shared.id)?);
    let is_cleared = match walked.repository_of(path) {
        Some((repository, inside)) => found.are_committed(repository, inside, shared.id),
        None => found.is_empty(),
    };
    if !is_cleared && !context.writer.is_dry() && !context.policy.settings.encrypt_all {
        context.store.notify(&format!(
            "Earlier snapshots shared {} with a credential in it, so that may be on the remote already. \
             If so, replace it, and run `claude-backup prune --path` for the file.",
            text::printable(path)
        ));
    }
    Ok(is_cleared.then_some(shared))
}

/// A commit that cannot be read offers none.
fn committed_version(
    context: &ScanContext,
    walked: &WalkedTree,
    path: &[u8],
) -> Result<Option<Entry>> {
    let Some((repository, inside)) = walked.repository_of(path) else {
        return Ok(None);
    };
    let Ok(Some((kind, content))) = repository.committed_file(inside) else {
        return Ok(None);
    };
    let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
    if content.len() as u64 >= hosts::FILE_LIMIT || hosts::objection(name, &content).is_some() {
        return Ok(None);
    }
    let kind = match kind {
        EntryKind::BlobExecutable => Kind::Executable,
        _ => Kind::File,
    };
    Ok(Some(Entry {
        name: path.into(),
        kind,
        id: context.writer.blob(&content)?,
    }))
}

fn announce(context: &ScanContext, objects: &Objects, mut held: Vec<BString>) {
    let settings = context.policy.settings;
    if held.is_empty() || context.writer.is_dry() || settings.encrypt_all {
        return;
    }
    // If the last snapshot's notes are damaged, the user is told once more.
    if let Some(Ok(notes)) = context.previous.map(|parts| parts.read_notes(objects)) {
        let known = std::collections::HashSet::<BString>::from_iter(held_paths(&notes));
        held.retain(|path| !known.contains(path));
    }
    if held.is_empty() {
        return;
    }
    let backup = if settings.encrypt_to.is_empty() {
        "It is saved on this machine only; a key from `claude-backup keygen` would back it up, encrypted."
    } else {
        "It is pushed only encrypted, for your key."
    };
    context.store.notify(&format!(
        "Held back a credential in {}: the remote keeps the last version without it, if there is one. \
         {backup} Committing it publishes it.",
        text::first_names(&held, NAMED_PATHS)
    ));
}
