//! Turns a REF into a snapshot, the working tree, or a snapshot fetched from the remote.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::inherited::copy_tree;
use super::open::Workspace;
use crate::error::not_found;
use crate::publish::{self, PushStatus, RemoteAccess, RemoteReader};
use crate::store::{self, Id, InheritedSnapshot, Parts, Snapshot, Store, Writer};
use crate::timeline::{self, Revision, View};
use crate::{restore, text};

const WORKING_TREE: &str = "wt";

impl Workspace {
    /// `None` if the project's folder is gone.
    pub fn working_tree(&self, store: &Store) -> Result<Option<Revision>> {
        restore::working_tree(store, &self.settings, &[])
    }

    /// A snapshot on this machine.
    pub fn local(&self, store: &Store, reference: &str) -> Result<Snapshot> {
        timeline::resolve(store, &store.objects()?, reference)?.ok_or_else(|| unknown(reference))
    }

    /// Also takes `wt`, and fetches a snapshot that only the remote still has.
    pub fn revision(&self, store: &Store, reference: &str) -> Result<Revision> {
        if reference == WORKING_TREE {
            self.project.require_present()?;
            return self
                .working_tree(store)?
                .context("there is no working tree");
        }
        if let Some(snapshot) = timeline::resolve(store, &store.objects()?, reference)? {
            return Ok(Revision::Saved(snapshot));
        }
        if let Some(seq) = inherited_number(store, reference)? {
            return self.inherited_revision(store, seq);
        }
        self.fetch(store, reference)?
            .ok_or_else(|| unknown(reference))
    }

    /// Splits arguments that may start with a REF.
    pub fn split_reference<'a>(
        &self,
        store: &Store,
        arguments: &'a [PathBuf],
    ) -> Result<(Option<Revision>, &'a [PathBuf])> {
        let Some(word) = arguments.first().and_then(|first| first.to_str()) else {
            return Ok((None, arguments));
        };
        let rest = &arguments[1..];
        if let Some(snapshot) = timeline::resolve(store, &store.objects()?, word)? {
            return Ok((Some(Revision::Saved(snapshot)), rest));
        }
        // Local damage must not stand in the way of a fetch, so a word that cannot be looked up is a REF.
        if looks_like_reference(word) && !matches!(self.is_saved_path(store, word), Ok(true)) {
            return Ok((Some(self.revision(store, word)?), rest));
        }
        Ok((None, arguments))
    }

    fn is_saved_path(&self, store: &Store, word: &str) -> Result<bool> {
        let objects = store.objects()?;
        let newest = store.latest_readable(&objects)?;
        let view = View::of_tree(&objects, newest.map(|snapshot| snapshot.tree))?;
        Ok(self.locate(word.as_ref(), &[&view])?.is_some())
    }

    fn fetch(&self, store: &Store, reference: &str) -> Result<Option<Revision>> {
        let Some(remote) = self.remote()? else {
            return Ok(None);
        };
        if !could_be_remote(reference) {
            return Ok(None);
        }
        let pushes = PushStatus::read(store, &remote)?;
        let Some(name) = pushes.name() else {
            return Ok(None);
        };
        // A number too short to be an id, and never pushed, is not worth a connection.
        let last = store.last_number()?;
        let was_never_pushed = |seq| seq > last || !(pushes.is_pushed(seq) || remote.is_sealed());
        if reference.len() < 7 && reference.parse().is_ok_and(was_never_pushed) {
            return Ok(None);
        }
        let may_have_it = || format!("{} The remote may have it, but", unknown(reference));
        publish::require_key(store, &self.settings, &self.identities).with_context(may_have_it)?;
        let access = RemoteAccess::new(&remote, &self.identities);
        let mut reader =
            RemoteReader::connect(&access, &store.dir, &|_| {}).with_context(may_have_it)?;
        let points = reader.points(&reader.name_of(&store.record.id, name))?;
        let Some(at) = restore::pick_point(&points, reference, Some(&store.record.id)) else {
            return Ok(None);
        };
        let opened = reader.open(&points, at)?;
        if let Some(failure) = opened.failure {
            return Err(failure);
        }
        Ok(Some(Revision::Fetched {
            tree: copy_files(
                &reader,
                store,
                reader.omitting(opened.parts, &opened.stale)?,
            )?,
            number: points[at].number,
            time: points[at].time,
        }))
    }
}

/// Copies a fetched snapshot's files into the store, and returns its tree. Its git state is left out:
/// only `rescue` takes the care that a remote's git state needs.
fn copy_files(reader: &RemoteReader, store: &Store, parts: Parts) -> Result<Id> {
    let writer = Writer::new(reader.dir());
    let files_only = Parts {
        git: store::HASH.empty_tree(),
        ..parts
    };
    let tree = files_only.write(&writer)?;
    writer.finish()?;
    copy_tree(reader.dir(), store, tree)?;
    Ok(tree)
}

/// The snapshot of the machine that the project was rescued from that goes by the REF, if one does.
fn inherited_number(store: &Store, reference: &str) -> Result<Option<u64>> {
    let time = reference
        .strip_prefix('@')
        .and_then(|time| timeline::parse_time(time).ok());
    let is_meant = |old: &&InheritedSnapshot| {
        reference == "latest"
            || reference == old.seq.to_string()
            || (reference.len() >= 6 && old.id.starts_with(&reference.to_lowercase()))
            || time.is_some_and(|time| old.time <= time)
    };
    Ok(store
        .inherited_snapshots()?
        .iter()
        .find(is_meant)
        .map(|old| old.seq))
}

fn looks_like_reference(word: &str) -> bool {
    let is_latest = word.starts_with("latest") && !word.contains(['.', '/']);
    let is_steps_back = word.starts_with('~') && !word.contains('/');
    word == WORKING_TREE || is_latest || is_steps_back || could_be_remote(word)
}

fn could_be_remote(word: &str) -> bool {
    let is_time = word
        .strip_prefix('@')
        .is_some_and(|time| timeline::parse_time(time).is_ok());
    let is_id = word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_time || is_id || word.parse::<u64>().is_ok()
}

fn unknown(reference: &str) -> anyhow::Error {
    not_found(format!(
        "no snapshot goes by '{}'. `claude-backup list` shows them.",
        text::shorten(&text::printable(reference), 80)
    ))
}
