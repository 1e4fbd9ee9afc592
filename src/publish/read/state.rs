//! Unpacks the state that belongs to a pushed snapshot.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::gauge::{PastLimit, TreeGauge, require_shallow_path};
use super::older_state::fitted_to_files;
use super::points::{RestorePoint, StateCommit};
use super::reader::RemoteReader;
use super::unpack::{RemotePacks, Unpacker, packs_on};
use crate::config::keys::Identities;
use crate::publish::encryption::{Wrapping, is_undecryptable};
use crate::publish::manifest::{MANIFEST_FILE, StateManifest};
use crate::publish::names::{STATE_OWNER, STATE_PREFIX};
use crate::publish::rules::{RULES_FILE, TravellingRules};
use crate::store::repo_state::RepoState;
use crate::store::{
    HASH, HistoryCopy, Id, Note, Objects, Parts, Reason, TreeFilter, Writer, encode_notes,
};
use crate::text;

#[derive(Default)]
pub struct UnpackedPoint {
    pub parts: Parts,
    /// What the remote does not have of it, or we cannot read.
    pub gaps: Vec<String>,
    /// The files of which `parts` has only an older version.
    pub stale: Vec<BString>,
    /// Whether one of the keys was needed for its state.
    pub is_decrypted: bool,
    pub rules: TravellingRules,
    /// Why its state or history could not be fetched or unpacked. Another try may get further.
    pub failure: Option<anyhow::Error>,
}

/// What the remote has of a snapshot. Only if a key has opened it is that all of it.
#[derive(Clone, Copy)]
pub struct FetchedParts {
    pub parts: Parts,
    pub key: KeyFit,
}

/// What the user's keys have to do with a snapshot's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyFit {
    NotNeeded,
    Opens,
    Fails,
}

/// Marks an error that is not known to come from what the remote holds.
#[derive(Debug)]
struct UnpackFailure;

impl std::fmt::Display for UnpackFailure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("could not unpack the git state, modes and private files")
    }
}

/// The state of `points[at]`, or else the same store's last one before it, with its time.
fn state_for(points: &[RestorePoint], at: usize) -> Option<(i64, &StateCommit)> {
    let mut same_store = points[at..]
        .iter()
        .filter(|old| old.store == points[at].store);
    same_store.find_map(|old| Some((old.time, old.state.as_ref()?)))
}

impl RemoteReader<'_> {
    pub fn key_fit(&self, points: &[RestorePoint], at: usize) -> Result<KeyFit> {
        if points[at].is_sealed {
            return Ok(KeyFit::Opens);
        }
        let Some((_, state)) = state_for(points, at) else {
            return Ok(KeyFit::NotNeeded);
        };
        Ok(
            match read_manifest(&self.objects()?, state.id, self.identities()) {
                Ok((_, Wrapping::Encrypted)) => KeyFit::Opens,
                Err(error) if is_undecryptable(&error) => KeyFit::Fails,
                // Opening the point reports any other trouble.
                Ok((_, Wrapping::Clear)) | Err(_) => KeyFit::NotNeeded,
            },
        )
    }

    /// Unpacks what belongs to `points[at]`.
    pub fn open(&mut self, points: &[RestorePoint], at: usize) -> Result<UnpackedPoint> {
        let point = &points[at];
        let objects = self.objects()?;
        TreeGauge::new(&objects).require_within_limits(&[point.files])?;
        let mut unpacked = UnpackedPoint::default();
        unpacked.parts.shared = point.files;
        unpacked.stale.clone_from(&point.stale);
        let Some((time, state)) = state_for(points, at) else {
            let gap = "git state, modes and empty folders: \
                       the remote has only the files of this snapshot";
            unpacked.gaps.push(gap.into());
            return Ok(unpacked);
        };
        if point.state.is_none() {
            unpacked.gaps.push(format!(
                "the latest git state, modes and private files: those of {} are used",
                text::timestamp(time)
            ));
        }
        match self.open_state(state, &mut unpacked) {
            Ok(()) => {}
            Err(error) if error.is::<PastLimit>() => return Err(error),
            Err(error) if error.is::<UnpackFailure>() => unpacked.failure = Some(error),
            Err(error) => unpacked.gaps.push(gap_for(&error, self.identities())?),
        }
        if point.state.is_some() {
            unpacked.stale = self.prefer_held_versions(&mut unpacked.parts, &point.stale)?;
        } else {
            let writer = Writer::new(self.dir());
            let fitted = fitted_to_files(&self.objects()?, &writer, unpacked.parts)?;
            unpacked.parts = fitted.parts;
            for path in fitted.displaced {
                unpacked.gaps.push(format!(
                    "{}: newer files are in its place. `rescue --at` an earlier snapshot has it",
                    text::printable(path)
                ));
            }
        }
        Ok(unpacked)
    }

    /// Takes out each stand-in whose real version `parts` has. Returns the paths of the others.
    fn prefer_held_versions(&self, parts: &mut Parts, stale: &[BString]) -> Result<Vec<BString>> {
        if stale.is_empty() {
            return Ok(Vec::new());
        }
        let objects = self.objects()?;
        let mut replaced = Vec::new();
        let mut left = Vec::new();
        for path in stale {
            match objects.lookup(parts.local, path)? {
                Some(_) => replaced.push(path.clone()),
                None => left.push(path.clone()),
            }
        }
        parts.shared = self.without(parts.shared, &replaced)?;
        Ok(left)
    }

    /// Has the `stale` files count as omitted, so that no stand-in is taken for the snapshot's version.
    pub fn omitting(&self, mut parts: Parts, stale: &[BString]) -> Result<Parts> {
        if stale.is_empty() {
            return Ok(parts);
        }
        let mut notes = parts.read_notes(&self.objects()?)?;
        notes.retain(|note| !stale.contains(&note.path));
        notes.extend(stale.iter().map(|path| Note {
            path: path.clone(),
            omitted: true,
            reason: Reason::Secret,
        }));
        let writer = Writer::new(self.dir());
        parts.notes = writer.blob(&encode_notes(&notes))?;
        writer.finish()?;
        parts.shared = self.without(parts.shared, stale)?;
        Ok(parts)
    }

    /// A fetched tree without these files.
    pub fn without(&self, tree: Id, paths: &[BString]) -> Result<Id> {
        if paths.is_empty() {
            return Ok(tree);
        }
        let objects = self.objects()?;
        TreeGauge::new(&objects).require_within_limits(&[tree])?;
        let writer = Writer::new(self.dir());
        let is_dropped = |path: &[u8], _| paths.iter().any(|dropped| dropped == path);
        let rest = TreeFilter::new(&objects, &writer, is_dropped).apply(tree)?;
        writer.finish()?;
        Ok(rest)
    }

    /// The parts of each point, without fetching any git history. A state that the keys do not open, or
    /// that a prune has taken, leaves the shared files.
    pub fn open_files(&mut self, points: &[RestorePoint]) -> Result<Vec<FetchedParts>> {
        let states = points.iter().filter_map(|point| point.state.as_ref());
        let branches = BTreeSet::from_iter(states.map(|state| state.branch.clone()));
        let packs = self.fetch_packs(Vec::from_iter(branches))?;
        let objects = self.objects()?;
        self.unpacker(&objects).unpack(&packs, STATE_OWNER)?;
        let mut gauge = TreeGauge::new(&objects);
        let mut by_tree = HashMap::new();
        let mut all = Vec::new();
        for point in points {
            gauge.require_within_limits(&[point.files])?;
            let manifest = point
                .state
                .as_ref()
                .map(|state| read_manifest(&objects, state.id, self.identities()));
            let mut fetched = FetchedParts {
                parts: Parts::default(),
                key: KeyFit::NotNeeded,
            };
            match manifest {
                Some(Ok((StateManifest { state, .. }, wrapping))) => {
                    let read = || read_state(&objects, state).ok().map(|(parts, _)| parts);
                    if let Some(parts) = *by_tree.entry(state).or_insert_with(read) {
                        fetched.parts = parts;
                        if wrapping == Wrapping::Encrypted {
                            fetched.key = KeyFit::Opens;
                        }
                    }
                }
                Some(Err(error)) if is_undecryptable(&error) => fetched.key = KeyFit::Fails,
                Some(Err(_)) | None => {}
            }
            fetched.parts.shared = point.files;
            let stale = self.prefer_held_versions(&mut fetched.parts, &point.stale)?;
            fetched.parts = self.omitting(fetched.parts, &stale)?;
            all.push(fetched);
        }
        Ok(all)
    }

    /// The rules that travel with a point, if the keys open its state.
    pub fn rules_of(&mut self, point: &RestorePoint) -> Result<Option<TravellingRules>> {
        let fetched = self.open_files(std::slice::from_ref(point))?;
        let (Some(state), KeyFit::Opens) = (&point.state, fetched[0].key) else {
            return Ok(None);
        };
        let objects = self.objects()?;
        let (manifest, _) = read_manifest(&objects, state.id, self.identities())?;
        read_rules(&objects, manifest.state).map(Some)
    }

    fn unpacker<'s>(&'s self, fetched: &'s Objects) -> Unpacker<'s> {
        Unpacker {
            fetched,
            identities: self.identities(),
            git_dir: self.dir(),
            hash: HASH,
        }
    }

    /// `unpacked` gets the state as soon as that is whole, and keeps it if the history then fails.
    fn open_state(&mut self, commit: &StateCommit, unpacked: &mut UnpackedPoint) -> Result<()> {
        let (manifest, wrapping) = read_manifest(&self.objects()?, commit.id, self.identities())?;
        let mut branches = Vec::from_iter(manifest.other_branches.iter().cloned());
        branches.retain(|branch| {
            branch.starts_with(STATE_PREFIX) && self.download.listed.contains_key(branch)
        });
        // A run whose upload was cut short has the rest of its history in the one before.
        branches.extend(self.sibling_runs(&commit.branch));
        branches.push(commit.branch.clone());
        let packs = self.fetch_packs(branches).context(UnpackFailure)?;
        (self.download.progress)("Unpacking the state");
        let objects = self.objects()?;
        let unpacker = self.unpacker(&objects);
        unpacker
            .unpack(&packs, STATE_OWNER)
            .context(UnpackFailure)?;
        let (parts, states) = read_state(&objects, manifest.state)?;
        // This is read only to prove that it is whole.
        objects.files(parts.local)?;
        unpacked.rules = read_rules(&objects, manifest.state)?;
        unpacked.is_decrypted = wrapping == Wrapping::Encrypted;
        unpacked.parts = Parts {
            shared: unpacked.parts.shared,
            ..parts
        };

        let keys = states
            .iter()
            .map(|state| (&state.about.history, state.hash()));
        for (key, hash) in keys.collect::<HashSet<_>>() {
            (self.download.progress)("Unpacking the git history");
            let history = HistoryCopy::within(&self.histories(), key, hash);
            history.create().context(UnpackFailure)?;
            let into_history = Unpacker {
                git_dir: &history.dir,
                hash,
                ..unpacker
            };
            into_history.unpack(&packs, key).context(UnpackFailure)?;
        }
        if wrapping == Wrapping::Clear {
            unpacked.gaps.extend(counted_gaps(&manifest));
        }
        Ok(())
    }

    fn fetch_packs(&mut self, branches: Vec<String>) -> Result<RemotePacks> {
        self.fetch(&branches)?;
        let objects = self.objects()?;
        let mut packs = RemotePacks::new();
        for branch in &branches {
            packs.extend(packs_on(&objects, self.tip(branch))?);
        }
        Ok(packs)
    }
}

fn read_rules(objects: &Objects, state: Id) -> Result<TravellingRules> {
    let Some(file) = objects.lookup(state, RULES_FILE.as_bytes())? else {
        return Ok(TravellingRules::default());
    };
    TreeGauge::new(objects).require_small(file.id)?;
    TravellingRules::decode(&objects.blob(file.id)?)
}

/// Reads an unpacked state tree, once it is known to be within the limits.
pub fn read_state(objects: &Objects, tree: Id) -> Result<(Parts, Vec<RepoState>)> {
    let mut gauge = TreeGauge::new(objects);
    gauge.require_within_limits(&[tree])?;
    let parts = Parts::read(objects, tree)?;
    let git_files = objects.files(parts.git)?.into_iter().map(|file| file.id);
    for id in git_files.chain([parts.modes, parts.local_modes, parts.notes]) {
        gauge.require_small(id)?;
    }
    let states = RepoState::read_all(objects, parts.git)?;
    let modes = parts.all_modes(objects)?;
    for path in modes
        .listed
        .into_keys()
        .chain(states.iter().map(RepoState::path))
    {
        require_shallow_path(&path)?;
    }
    Ok((parts, states))
}

fn read_manifest(
    objects: &Objects,
    commit: Id,
    identities: &Identities,
) -> Result<(StateManifest, Wrapping)> {
    let mut gauge = TreeGauge::new(objects);
    let tree = objects.commit(commit)?.tree;
    gauge.require_small(tree)?;
    let mut entries = objects.tree(tree)?.into_iter();
    let entry = entries.find(|entry| entry.name.starts_with_str(MANIFEST_FILE));
    let entry = entry.context("they were pruned")?;
    gauge.require_small(entry.id)?;
    let (_, wrapping) = Wrapping::split(&entry.name.to_str_lossy());
    let mut content = Vec::new();
    wrapping.open(&objects.blob(entry.id)?[..], identities, &mut content)?;
    Ok((StateManifest::decode(&content)?, wrapping))
}

/// The files are worth having without their state, so only a wrong key stays an error.
fn gap_for(error: &anyhow::Error, identities: &Identities) -> Result<String> {
    match error.downcast_ref::<age::DecryptError>() {
        Some(_) if identities.is_empty() => {
            let gap = "private files, git state, modes and empty folders: they are encrypted. \
                       Pass --identity FILE";
            Ok(gap.into())
        }
        Some(age::DecryptError::NoMatchingKeys) => bail!(
            "this identity cannot decrypt the backup. Pass the one that `keygen` printed, or none \
             to get the shared files alone"
        ),
        _ => Ok(format!("git state, modes and private files: {error:#}")),
    }
}

/// An unencrypted state names no path that stayed behind, and only counts them.
fn counted_gaps(manifest: &StateManifest) -> Vec<String> {
    let mut gaps = Vec::new();
    if manifest.local_only > 0 {
        gaps.push(format!(
            "{} (ignored, private, or holding a credential): pushed only with encrypt_to",
            text::count(manifest.local_only, "local-only file")
        ));
    }
    if manifest.omitted > 0 {
        gaps.push(format!(
            "{} (bulk data, rebuildable or excluded): never pushed. Bulk data is kept only in the \
             store of the machine that saved it",
            text::count(manifest.omitted, "omitted path")
        ));
    }
    gaps
}
