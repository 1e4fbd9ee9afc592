//! Sends a push's commits to the remote: as they are, or under `encrypt_all` inside sealed ones.

use anyhow::{Context, Result};

use super::context::PushContext;
use super::encryption::Encryption;
use super::machine::machine_name;
use super::names::{self, Cargo, SealedName};
use super::outgoing::{self, BranchUpdate, CommitHeader, OutgoingCommit};
use super::record::FilesRecord;
use super::sealed::{SealLabel, SealedSpan, Sealer};
use crate::git::transfer::{Failure, PushLoad, PushReply};
use crate::text;

/// Fast-forwards all of the branches or none.
pub fn send(
    context: &PushContext,
    files: &FilesRecord,
    updates: &[&BranchUpdate],
) -> Result<PushReply, Failure> {
    if !context.remote.is_sealed() {
        return outgoing::push(&context.connection, updates.iter().copied());
    }
    let writer = context.store.writer();
    let sealer = Sealer {
        git_dir: &context.store.dir,
        objects: &context.objects,
        writer: &writer,
        encryption: Encryption::of(context.settings),
    };
    let mut sealed = Vec::new();
    for update in updates {
        match seal(context, &sealer, files, update)? {
            Some(one) => sealed.push(one),
            None => return Ok(PushReply::Moved),
        }
    }
    writer.finish()?;
    let reply = outgoing::push(&context.connection, sealed.iter().map(|(_, update)| update))?;
    if let PushReply::Accepted { .. } = reply {
        for (cargo, update) in &sealed {
            context.sealed_tips.hold(*cargo, update.commit.id())?;
        }
    }
    Ok(reply)
}

/// `None` if the sealed commit to build on is not known, so that the remote has to be asked.
fn seal(
    context: &PushContext,
    sealer: &Sealer,
    files: &FilesRecord,
    update: &BranchUpdate,
) -> Result<Option<(Cargo, BranchUpdate)>> {
    let name = SealedName::parse(&update.branch).context("the branch is not a sealed one")?;
    let base = update.expected;
    let tips = &context.sealed_tips;
    let parent =
        base.and_then(|base| tips.carrier(sealer.objects, &update.branch, name.cargo, base));
    if parent.is_none() && base.is_some() {
        return Ok(None);
    }
    let tip = update.commit.id();
    let store_id = &context.store.record.id;
    let label = SealLabel {
        project: files.name.clone(),
        project_id: files.project_id.clone(),
        store: store_id.clone(),
        machine: machine_name(),
        branch: match name.cargo {
            Cargo::Files => names::files_branch(&files.name),
            Cargo::State => names::state_branch(&files.name, store_id),
        },
        tip,
        subject: sealer.objects.commit(tip)?.subject().into(),
    };
    let span = SealedSpan {
        inner: tip,
        snapshots: sealer.snapshots(tip, base)?,
    };
    let header = CommitHeader {
        parents: Vec::from_iter(parent),
        time: text::now(),
        message: span.message(),
    };
    let content = sealer.files(&label, name.cargo, base)?;
    let sealed = BranchUpdate {
        branch: update.branch.clone(),
        commit: OutgoingCommit::of_sealed(sealer.writer, &content, header)?,
        expected: parent,
        load: PushLoad::Ordinary,
    };
    Ok(Some((name.cargo, sealed)))
}
