//! Proves that the remote holds the last snapshot that it confirmed.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use bstr::BString;

use crate::config::Settings;
use crate::config::keys::Identities;
use crate::git::transfer::{Cause, Failure};
use crate::git::{Progress, Remote};
use crate::publish::{self, PushStatus, RemoteAccess, RemoteReader, RestorePoint};
use crate::store::{Entry, Snapshot, Store};
use crate::text;

const RESEND: &str = "`claude-backup push` sends the newest snapshot again";

/// Fetches into an empty repository, where git rehashes everything, so equal ids mean equal bytes.
/// Returns what was proven, in words.
pub fn compare_remote(
    store: &Store,
    settings: &Settings,
    identities: &Identities,
    progress: Progress,
) -> Result<String> {
    let remote = publish::remote_for(&store.project, settings)?
        .context("no remote is set up. Run `claude-backup init`")?;
    let status = PushStatus::read(store, &remote)?;
    let name = status
        .name()
        .context("nothing has been pushed yet. Run `claude-backup push`")?;
    let access = RemoteAccess::new(&remote, identities);
    let mut reader = RemoteReader::connect(&access, &store.dir, progress)?;
    let name = &reader.name_of(&store.record.id, name);
    let points = fetch_points(&mut reader, name, store, &remote)?;
    let pushed = last_pushed(store, &status)?;
    let seq = pushed.seq;
    let point = point_of(&points, store, seq)
        .with_context(|| format!("the remote no longer has snapshot {seq}. {RESEND}"))?;

    let objects = store.objects()?;
    let fetched = reader.objects()?;
    let parts = pushed.parts(&objects)?;
    let here = [
        objects.files(parts.shared)?,
        objects.files(parts.stand_ins)?,
    ]
    .concat();
    publish::TreeGauge::new(&fetched).require_within_limits(&[point.files])?;
    let there = fetched.files(point.files)?;
    if let Some(path) = first_difference(store, settings, here, there)? {
        let path = text::printable(path);
        bail!("the remote's copy of snapshot {seq} differs at {path}. {RESEND}");
    }

    let proven = format!("snapshot {seq} was fetched afresh from {remote} and is identical");
    if !status.has_state(seq, settings) {
        return Ok(proven);
    }
    if !status
        .state_tip()
        .map_or(Ok(false), |tip| reader.has_state(name, tip))?
    {
        bail!("the remote has the files of snapshot {seq}, but no longer its git state. {RESEND}");
    }
    if !identities.is_empty() {
        let at = points
            .iter()
            .position(|other| other.commits == point.commits);
        let opened = reader.open(&points, at.unwrap_or(0))?;
        opened.failure.map_or(Ok(()), Err)?;
    }
    Ok(format!("{proven}, and so is its state branch"))
}

/// Damage that the fetch meets is recorded, so that `status` and the hooks know of it.
fn fetch_points(
    reader: &mut RemoteReader,
    name: &str,
    store: &Store,
    remote: &Remote,
) -> Result<Vec<RestorePoint>> {
    let error = match reader.points(name) {
        Ok(points) => {
            publish::note_remote_damage(store, remote, None)?;
            return Ok(points);
        }
        Err(error) => error,
    };
    match error.downcast_ref::<Failure>() {
        Some(failure) if failure.cause == Cause::RemoteDamaged => {
            publish::note_remote_damage(store, remote, Some(failure.clone()))?;
            Err(error)
        }
        Some(_) => Err(error),
        None => bail!("{error:#}. {RESEND}"),
    }
}

fn last_pushed(store: &Store, status: &PushStatus) -> Result<Snapshot> {
    // Damaged snapshots are reported by the inspection that comes before this.
    let snapshots = store.readable_after(&store.objects()?, 0)?.snapshots;
    let is_pushed = |snapshot: &Snapshot| status.is_pushed(snapshot.seq) && !snapshot.is_imported();
    let pushed = snapshots.into_iter().rfind(is_pushed);
    pushed.with_context(|| format!("none of the snapshots here has been pushed. {RESEND}"))
}

/// A snapshot that changed no shared file has no commit of its own, so an earlier one stands for it.
pub fn point_of<'a>(
    points: &'a [RestorePoint],
    store: &Store,
    seq: u64,
) -> Option<&'a RestorePoint> {
    let own = points.iter().filter(|point| point.store == store.record.id);
    own.filter(|point| point.number.is_some_and(|number| number <= seq))
        .max_by_key(|point| point.number)
}

/// Paths that have since been withheld or excluded are allowed to differ.
fn first_difference(
    store: &Store,
    settings: &Settings,
    here: Vec<Entry>,
    there: Vec<Entry>,
) -> Result<Option<BString>> {
    let as_set = |files: Vec<Entry>| -> BTreeSet<_> {
        let key = |file: Entry| (file.name, file.kind, file.id);
        files.into_iter().map(key).collect()
    };
    let withheld = store.withheld(settings)?;
    let is_owed =
        |path: &BString| !withheld.covers_file(path) && !settings.exclude.covers_file(path);
    let differing = &as_set(here) ^ &as_set(there);
    Ok(differing.into_iter().map(|(path, ..)| path).find(is_owed))
}
