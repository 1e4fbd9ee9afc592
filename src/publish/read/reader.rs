//! A scratch repository into which a remote's branches are fetched and unpacked.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bstr::ByteSlice;

use super::gauge::{PastLimit, TreeGauge, require_shallow_path};
use super::points::{PointList, RestorePoint, StateCommit};
use super::unpack::{RemotePacks, Unpacker, packs_on};
use crate::config::keys::Identities;
use crate::git::transfer::{Branches, Connection, FetchExtent, Fetched};
use crate::git::{Git, Progress, Remote};
use crate::publish::encryption::Wrapping;
use crate::publish::manifest::{MANIFEST_FILE, StateManifest};
use crate::publish::message;
use crate::publish::names::{self, FILES_PREFIX, STATE_OWNER};
use crate::store::layout::FETCHED_REFS;
use crate::store::repo_state::RepoState;
use crate::store::{GitFile, HASH, HistoryCopy, Id, Objects, Parts};
use crate::{platform, text};

pub struct RemoteReader<'a> {
    scratch: tempfile::TempDir,
    remote: &'a Remote,
    progress: Progress<'a>,
    listed: Branches,
    fetched: Branches,
}

pub struct UnpackedPoint {
    pub parts: Parts,
    /// What the remote does not have of it, or we cannot read.
    pub gaps: Vec<String>,
    /// Why its state or history could not be fetched or unpacked. Another try may get further.
    pub failure: Option<anyhow::Error>,
}

/// Marks an error that is not known to come from what the remote holds.
#[derive(Debug)]
struct UnpackFailure;

impl std::fmt::Display for UnpackFailure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("could not unpack the git state, modes and private files")
    }
}

impl<'a> RemoteReader<'a> {
    /// The scratch repository lies in `folder` until this is dropped.
    pub fn connect(remote: &'a Remote, folder: &Path, progress: Progress<'a>) -> Result<Self> {
        let scratch = platform::temp_dir(folder)
            .with_context(|| format!("could not write in {}", text::show_path(folder)))?;
        Git::init_bare(scratch.path())?;
        let mut reader = Self {
            scratch,
            remote,
            progress,
            listed: Branches::new(),
            fetched: Branches::new(),
        };
        reader.listed = reader.connection().branches()?;
        Ok(reader)
    }

    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// Where [`Self::open`] puts the repositories' objects.
    pub fn histories(&self) -> PathBuf {
        self.dir().join("history")
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(self.dir(), HASH)
    }

    pub(in crate::publish) fn connection(&self) -> Connection<'_> {
        Connection {
            git_dir: self.dir(),
            remote: self.remote,
            patience: Duration::from_secs(60),
            is_in_the_way: &|| false,
            progress: self.progress,
        }
    }

    /// The names of the projects that have a files branch.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        let branches = self.listed.keys();
        branches.filter_map(|branch| branch.strip_prefix(FILES_PREFIX))
    }

    /// The project's files branch, then its state branches.
    pub fn branches_of(&self, project: &str) -> Vec<String> {
        let files = names::files_branch(project);
        let mut branches = self.state_branches(project);
        if self.listed.contains_key(&files) {
            branches.insert(0, files);
        }
        branches
    }

    pub fn state_branches(&self, project: &str) -> Vec<String> {
        let folder = names::state_folder(project);
        let branches = self.listed.keys().rev();
        let own = branches.filter(|branch| branch.starts_with(&folder));
        own.cloned().collect()
    }

    pub fn fetch(&mut self, branches: &[String], extent: FetchExtent) -> Result<()> {
        let mut new: Vec<&str> = branches.iter().map(String::as_str).collect();
        new.retain(|branch| !self.fetched.contains_key(*branch));
        if new.is_empty() {
            return Ok(());
        }
        if self.connection().fetch(&new, extent)? == Fetched::BranchMissing {
            bail!("a branch was removed from the remote just now. Try again");
        }
        for (at, branch) in new.into_iter().enumerate() {
            let name = format!("{FETCHED_REFS}/{at}");
            let line = std::fs::read(GitFile::Ref(&name).within(self.dir()))?;
            let tip = Id::from_hex(line.trim_end())?;
            self.fetched.insert(branch.into(), tip);
        }
        Ok(())
    }

    /// The branch must have been fetched.
    pub(in crate::publish) fn tip(&self, branch: &str) -> Id {
        self.fetched[branch]
    }

    /// Fetches the project, and lists its snapshots, newest first.
    pub fn points(&mut self, project: &str) -> Result<Vec<RestorePoint>> {
        let files_branch = names::files_branch(project);
        if !self.listed.contains_key(&files_branch) {
            return Err(self.no_such_project(project));
        }
        self.fetch(&self.branches_of(project), FetchExtent::Whole)?;
        let points = self.fetched_points(project)?;
        if points.is_empty() {
            bail!(
                "the first push of '{}' was never finished. Its commits on {files_branch} hold \
                 some of the files",
                text::printable(project)
            );
        }
        Ok(points)
    }

    /// The project's branches must have been fetched.
    pub(in crate::publish) fn fetched_points(&self, project: &str) -> Result<Vec<RestorePoint>> {
        let objects = self.objects()?;
        let files_tip = self.tip(&names::files_branch(project));
        let mut list = PointList::of_files_branch(&objects, files_tip)?;
        for branch in self.state_branches(project) {
            list.add_state_branch(&objects, &branch, self.tip(&branch))?;
        }
        Ok(list.newest_first())
    }

    /// Whether the project's fetched branches have the state commit, or what a prune has put in its place.
    pub fn has_state(&self, project: &str, commit: Id) -> Result<bool> {
        let objects = self.objects()?;
        for branch in self.state_branches(project) {
            if message::replaces(&objects.commit(self.tip(&branch))?, commit) {
                return Ok(true);
            }
        }
        Ok(objects.has(commit))
    }

    fn no_such_project(&self, project: &str) -> anyhow::Error {
        let mut known = Vec::from_iter(self.projects().take(20));
        if known.is_empty() {
            known.push("none");
        }
        anyhow!(
            "{} has no project named '{}'. Its projects: {}",
            self.remote,
            text::printable(project),
            text::printable(known.join(", "))
        )
    }

    /// Unpacks what belongs to `points[at]`. If it has no state, the same store's last one is used.
    pub fn open(
        &mut self,
        points: &[RestorePoint],
        at: usize,
        identities: &Identities,
    ) -> Result<UnpackedPoint> {
        let point = &points[at];
        TreeGauge::new(&self.objects()?).require_within_limits(&[point.files])?;
        let mut unpacked = UnpackedPoint {
            parts: Parts {
                shared: point.files,
                ..Parts::default()
            },
            gaps: Vec::new(),
            failure: None,
        };
        let mut same_store = points[at..].iter().filter(|old| old.store == point.store);
        let found = same_store.find_map(|old| Some((old.time, old.state.as_ref()?)));
        let Some((time, state)) = found else {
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
        match self.open_state(state, identities, &mut unpacked) {
            Ok(()) => {}
            Err(error) if error.is::<PastLimit>() => return Err(error),
            Err(error) if error.is::<UnpackFailure>() => unpacked.failure = Some(error),
            Err(error) => unpacked.gaps.push(gap_for(&error, identities)?),
        }
        Ok(unpacked)
    }

    /// `unpacked` gets the state as soon as that is whole, and keeps it if the history then fails.
    fn open_state(
        &mut self,
        commit: &StateCommit,
        identities: &Identities,
        unpacked: &mut UnpackedPoint,
    ) -> Result<()> {
        let objects = self.objects()?;
        let (manifest, wrapping) = read_manifest(&objects, commit.id, identities)?;
        let packs = self
            .fetch_packs(&objects, &manifest, &commit.branch)
            .context(UnpackFailure)?;
        (self.progress)("Unpacking the state");
        let unpacker = Unpacker {
            fetched: &objects,
            identities,
            git_dir: self.dir(),
            hash: HASH,
        };
        unpacker
            .unpack(&packs, STATE_OWNER)
            .context(UnpackFailure)?;
        let (parts, states) = read_state(&objects, manifest.state)?;
        // This is read only to prove that it is whole.
        objects.files(parts.local)?;
        unpacked.parts = Parts {
            shared: unpacked.parts.shared,
            ..parts
        };

        let keys = states
            .iter()
            .map(|state| (&state.about.history, state.hash()));
        for (key, hash) in keys.collect::<HashSet<_>>() {
            (self.progress)("Unpacking the git history");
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

    /// The packs of `own_branch`, and of the other branches that the manifest names.
    fn fetch_packs(
        &mut self,
        objects: &Objects,
        manifest: &StateManifest,
        own_branch: &str,
    ) -> Result<RemotePacks> {
        let mut branches = Vec::from_iter(manifest.other_branches.iter().cloned());
        branches.retain(|branch| self.listed.contains_key(branch));
        branches.push(own_branch.into());
        self.fetch(&branches, FetchExtent::Whole)?;
        let mut packs = RemotePacks::new();
        for branch in &branches {
            packs.extend(packs_on(objects, self.tip(branch))?);
        }
        Ok(packs)
    }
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
            "{} (ignored or private): pushed only with encrypt_to",
            text::count(manifest.local_only, "local-only file")
        ));
    }
    if manifest.omitted > 0 {
        gaps.push(format!(
            "{} (rebuildable, too large or excluded): never saved",
            text::count(manifest.omitted, "omitted path")
        ));
    }
    gaps
}
