//! Reads a project back from a remote, into a scratch repository. Nothing on the remote is trusted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use serde::Serialize;

use super::{files_branch, packs, state_folder};
use crate::config::keys::Identities;
use crate::git::transfer::{Connection, Extent};
use crate::git::{Git, Progress, Remote};
use crate::store::repo_state::RepoState;
use crate::store::{Commit, HASH, HistoryCopy, Id, Objects, Parts};
use crate::{platform, text};

#[derive(Serialize)]
pub struct Summary {
    pub project: String,
    pub commit: String,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub message: String,
    /// Whether it has a state branch.
    pub state: bool,
}

/// One pushed snapshot, or one commit of a branch that we did not write.
#[derive(Clone, Debug)]
pub struct Point {
    pub snapshot: Option<String>,
    pub number: Option<u64>,
    pub store: String,
    pub time: i64,
    pub subject: String,
    /// The commits that carry it, on either branch.
    pub commits: Vec<Id>,
    pub files: Id,
    /// Its commit on a state branch, and that branch.
    state: Option<(Id, String)>,
    /// The place of its files' commit in the branch.
    rank: usize,
}

pub struct Opened {
    pub parts: Parts,
    /// What the remote does not have of it, or we cannot read.
    pub gaps: Vec<String>,
}

pub struct RemoteReader<'a> {
    scratch: tempfile::TempDir,
    remote: &'a Remote,
    progress: Progress<'a>,
    pub listed: BTreeMap<String, Id>,
    /// The branches that have been fetched.
    pub tips: BTreeMap<String, Id>,
}

pub fn list_projects(remote: &Remote) -> Result<Vec<Summary>> {
    let mut archive = RemoteReader::connect(remote, &std::env::temp_dir(), &|_| {})?;
    let branches: Vec<String> = archive
        .listed
        .keys()
        .filter(|name| name.starts_with("backup/"))
        .cloned()
        .collect();
    // In groups, since a command line has a limit.
    branches
        .chunks(100)
        .try_for_each(|group| archive.fetch(group, Extent::TipMessages))?;
    let objects = archive.objects()?;
    let summary = |(branch, tip): (&String, &Id)| {
        let (commit, project) = (objects.commit(*tip)?, branch["backup/".len()..].to_string());
        let state = archive
            .listed
            .keys()
            .any(|name| name.starts_with(&state_folder(&project)));
        Ok(Summary {
            project,
            commit: tip.to_string(),
            time: commit.time,
            message: commit.subject().into(),
            state,
        })
    };
    archive.tips.iter().map(summary).collect()
}

impl<'a> RemoteReader<'a> {
    /// The scratch repository lies in `folder` until this is dropped.
    pub fn connect(remote: &'a Remote, folder: &Path, progress: Progress<'a>) -> Result<Self> {
        let scratch = platform::temp_dir(folder)
            .with_context(|| format!("could not write in {}", text::show_path(folder)))?;
        Git::init_bare(scratch.path())?;
        let mut archive = Self {
            scratch,
            remote,
            progress,
            listed: BTreeMap::new(),
            tips: BTreeMap::new(),
        };
        archive.listed = archive.connection().branches()?;
        Ok(archive)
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

    pub(super) fn connection(&self) -> Connection<'_> {
        Connection {
            git_dir: self.dir(),
            remote: self.remote,
            patience: Duration::from_secs(60),
            progress: self.progress,
        }
    }

    /// The project's files branch, then its state branches.
    pub fn branches_of(&self, name: &str) -> Vec<String> {
        let is_its = |branch: &&String| {
            **branch == files_branch(name) || branch.starts_with(&state_folder(name))
        };
        self.listed.keys().rev().filter(is_its).cloned().collect()
    }

    pub fn fetch(&mut self, branches: &[String], extent: Extent) -> Result<()> {
        let new: Vec<&str> = branches
            .iter()
            .filter(|name| !self.tips.contains_key(*name))
            .map(String::as_str)
            .collect();
        if !new.is_empty() && !self.connection().fetch(&new, extent)? {
            bail!("a branch was removed from the remote just now. Try again");
        }
        for (at, name) in new.into_iter().enumerate() {
            let line = std::fs::read(self.dir().join(format!("refs/fetched/{at}")))?;
            self.tips
                .insert(name.into(), Id::from_hex(line.trim_end())?);
        }
        Ok(())
    }

    /// Fetches the project, and lists its snapshots, newest first.
    pub fn points(&mut self, name: &str) -> Result<Vec<Point>> {
        if !self.listed.contains_key(&files_branch(name)) {
            let names: Vec<_> = self
                .listed
                .keys()
                .filter_map(|branch| branch.strip_prefix("backup/"))
                .take(20)
                .collect();
            let names = if names.is_empty() {
                "none".into()
            } else {
                text::printable(names.join(", "))
            };
            bail!(
                "{} has no project named '{}'. Its projects: {names}",
                self.remote,
                text::printable(name)
            );
        }
        let branches = self.branches_of(name);
        self.fetch(&branches, Extent::Whole)?;
        let objects = self.objects()?;
        let point = |id: Id, commit: &Commit, files: Id, rank| Point {
            snapshot: commit.trailer("Snapshot-Id").map(String::from),
            number: commit
                .trailer("Snapshot-Number")
                .and_then(|number| number.parse().ok()),
            store: commit.trailer("Store-Id").unwrap_or_default().into(),
            time: commit.time,
            subject: commit.subject().into(),
            commits: vec![id],
            files,
            state: None,
            rank,
        };
        let chain = ancestry(&objects, self.tips[&files_branch(name)])?
            .into_iter()
            .enumerate();
        let whole = chain.filter(|(_, (_, commit))| commit.trailer("Part").is_none());
        let mut points: Vec<Point> = whole
            .map(|(rank, (id, commit))| point(id, &commit, commit.tree, rank))
            .collect();
        let by_snapshot: HashMap<_, _> = points
            .iter()
            .enumerate()
            .filter_map(|(at, point)| Some((point.snapshot.clone()?, at)))
            .collect();
        let by_tree: HashMap<_, _> = points
            .iter()
            .map(|point| (point.files, point.rank))
            .collect();
        for branch in &branches[1..] {
            let mut previous = None;
            for (id, commit) in ancestry(&objects, self.tips[branch])? {
                let Some(files) = commit
                    .trailer("Files-Tree")
                    .and_then(|hex| Id::from_hex(hex.as_bytes()).ok())
                else {
                    continue;
                };
                let state = Some((id, branch.clone()));
                if let Some(&at) = commit
                    .trailer("Snapshot-Id")
                    .and_then(|snapshot| by_snapshot.get(snapshot))
                {
                    points[at].commits.push(id);
                    (points[at].state, previous) =
                        (state, Some((points[at].files, points[at].rank)));
                } else if let Some(rank) = previous
                    .filter(|(tree, _)| *tree == files)
                    .map(|(_, rank)| rank)
                    .or(by_tree.get(&files).copied())
                {
                    points.push(Point {
                        state,
                        ..point(id, &commit, files, rank)
                    });
                }
            }
        }
        points.sort_by_key(|point| std::cmp::Reverse((point.rank, point.time, point.number)));
        if points.is_empty() {
            bail!(
                "the first push of '{}' was never finished. Its commits on {} hold some of the files",
                text::printable(name),
                files_branch(name)
            );
        }
        Ok(points)
    }

    /// Unpacks what belongs to `points[at]`.
    pub fn open(&mut self, points: &[Point], at: usize, identities: &Identities) -> Result<Opened> {
        let point = &points[at];
        let mut opened = Opened {
            parts: Parts {
                shared: point.files,
                ..Parts::default()
            },
            gaps: Vec::new(),
        };
        let same_store = points[at..]
            .iter()
            .filter(|other| other.store == point.store);
        let Some((source, (commit, branch))) = same_store
            .filter_map(|other| Some((other, other.state.as_ref()?)))
            .next()
        else {
            opened.gaps.push(
                "git state, modes and empty folders: the remote has only the files of this snapshot".into(),
            );
            return Ok(opened);
        };
        if point.state.is_none() {
            opened.gaps.push(format!(
                "the latest git state, modes and private files: those of {} are used",
                text::timestamp(source.time)
            ));
        }
        match self.open_state(*commit, branch, identities, &mut opened) {
            Err(error) if error.is::<age::DecryptError>() && identities.is_empty() => opened.gaps.push(
                "private files, git state, modes and empty folders: they are encrypted. Pass --identity FILE"
                    .into(),
            ),
            Err(error) if matches!(error.downcast_ref(), Some(age::DecryptError::NoMatchingKeys)) => {
                bail!(
                    "this identity cannot decrypt the backup. Pass the one that `keygen` printed, or none to get the shared files alone"
                )
            }
            Err(error) => opened.gaps.push(format!("git state, modes and private files: {error:#}")),
            Ok(()) => {}
        }
        Ok(opened)
    }

    fn open_state(
        &mut self,
        commit: Id,
        branch: &str,
        identities: &Identities,
        opened: &mut Opened,
    ) -> Result<()> {
        let objects = self.objects()?;
        let entries = objects.tree(objects.commit(commit)?.tree)?;
        let entry = entries
            .iter()
            .find(|entry| entry.name.starts_with(b"manifest"))
            .context("they were pruned")?;
        let (is_sealed, mut manifest) = (entry.name.ends_with(b".age"), Vec::new());
        unseal(
            &objects.blob(entry.id)?[..],
            is_sealed,
            identities,
            &mut manifest,
        )?;
        let values = |key: &str| -> Vec<String> {
            let lines = manifest
                .lines()
                .filter_map(|line| line.to_str().ok()?.strip_prefix(key)?.strip_prefix(' '));
            lines.map(String::from).collect()
        };
        let state = values("state")
            .first()
            .and_then(|hex| Id::from_hex(hex.as_bytes()).ok())
            .context("their manifest is damaged")?;
        let mut branches: Vec<String> = values("also")
            .into_iter()
            .filter(|name| self.listed.contains_key(name))
            .collect();
        self.fetch(&branches, Extent::Whole)?;
        branches.push(branch.into());
        let mut packs = Packs::new();
        for branch in &branches {
            packs.extend(packs_on(&objects, self.tips[branch])?);
        }
        (self.progress)("Unpacking the state");
        self.unpack(&packs, packs::STATE, self.dir(), HASH, identities)?;
        let parts = Parts {
            shared: opened.parts.shared,
            ..Parts::read(&objects, state)?
        };
        let states = RepoState::read_all(&objects, parts.git)?;
        parts.all_modes(&objects).and(objects.files(parts.local))?;
        opened.parts = parts;
        for (key, hash) in states
            .iter()
            .map(|state| (&state.about.history, state.hash()))
            .collect::<HashSet<_>>()
        {
            (self.progress)("Unpacking the git history");
            let history = HistoryCopy::within(&self.histories(), key, hash);
            history.create()?;
            self.unpack(&packs, key, &history.dir, hash, identities)?;
        }
        let counted = |key| {
            values(key)
                .first()
                .and_then(|count| count.parse::<u64>().ok())
                .filter(|count| *count > 0 && !is_sealed)
        };
        let local = counted("local-only").map(|count| {
            format!(
                "{} (ignored or private): pushed only with encrypt_to",
                text::count(count, "local-only file")
            )
        });
        let omitted = counted("omitted").map(|count| {
            format!(
                "{} (rebuildable, too large or excluded): never saved",
                text::count(count, "omitted path")
            )
        });
        opened.gaps.extend(local.into_iter().chain(omitted));
        Ok(())
    }

    /// Joins all of one owner's whole packs into one in `git_dir`, so that git indexes them in one go.
    pub(super) fn unpack(
        &self,
        packs: &Packs,
        owner: &str,
        git_dir: &Path,
        hash: gix::hash::Kind,
        identities: &Identities,
    ) -> Result<PathBuf> {
        let objects = self.objects()?;
        let path = git_dir.join(format!(
            "objects/pack/pack-{}.pack",
            text::digest(fastrand::u64(..).to_le_bytes())
        ));
        let mut joined = platform::private_file().open(&path)?;
        joined.write_all(&[0; 12])?;
        let mut count = 0u32;
        for (name, chunks) in packs {
            let Some((_, is_sealed)) = packs::parse_name(name).filter(|(its, _)| *its == owner)
            else {
                continue;
            };
            let mut pack = tempfile::tempfile_in(self.dir())?;
            let source = Chunks {
                objects: &objects,
                ids: chunks.values(),
                current: io::Cursor::default(),
            };
            // An upload that never finished, or one for other recipients, is passed over.
            if unseal(source, is_sealed, identities, &mut pack).is_ok()
                && let Some((entries, length)) = check_pack(&mut pack, hash)?
            {
                pack.seek(io::SeekFrom::Start(12))?;
                io::copy(&mut pack.take(length - 12), &mut joined)?;
                count = count
                    .checked_add(entries)
                    .context("the packs are damaged")?;
            }
        }
        let length = joined.stream_position()?;
        joined.rewind()?;
        joined.write_all(&[&b"PACK\0\0\0\x02"[..], &count.to_be_bytes()].concat())?;
        let checksum = checksum(&mut joined, length, hash)?;
        joined.write_all(checksum.as_slice())?;
        drop(joined);
        Git::at(git_dir).arg("index-pack").arg(&path).read()?;
        Ok(path.with_extension("idx"))
    }
}

/// Each pack's chunks, by their names.
pub type Packs = BTreeMap<String, BTreeMap<bstr::BString, Id>>;

pub fn packs_on(objects: &Objects, tip: Id) -> Result<Packs> {
    let mut packs = Packs::new();
    for (_, commit) in ancestry(objects, tip)? {
        for chunk in objects.files(commit.tree)? {
            if let Some((pack, number)) = chunk
                .name
                .strip_prefix(b"packs/")
                .and_then(|rest| rest.split_once_str("/"))
            {
                packs
                    .entry(pack.to_str_lossy().into())
                    .or_default()
                    .insert(number.into(), chunk.id);
            }
        }
    }
    Ok(packs)
}

/// Every commit behind `tip`, each after its parents.
pub fn ancestry(objects: &Objects, tip: Id) -> Result<Vec<(Id, Commit)>> {
    let (mut ordered, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(tip, None)]);
    while let Some((id, read)) = pending.pop() {
        match read {
            Some(commit) => ordered.push((id, commit)),
            None if seen.insert(id) => {
                let commit = objects.commit(id)?;
                let parents = commit.parents.clone();
                pending.push((id, Some(commit)));
                // A merge's second parent was on the remote first.
                pending.extend(parents.into_iter().map(|parent| (parent, None)));
            }
            None => {}
        }
    }
    Ok(ordered)
}

fn unseal(
    mut source: impl Read,
    is_sealed: bool,
    identities: &Identities,
    output: &mut impl Write,
) -> Result<()> {
    if is_sealed {
        let keys = identities
            .iter()
            .map(|identity| identity.as_ref() as &dyn age::Identity);
        io::copy(&mut age::Decryptor::new(source)?.decrypt(keys)?, output)?;
    } else {
        io::copy(&mut source, output)?;
    }
    Ok(())
}

/// The number of entries and the length without the checksum, if that is right.
fn check_pack(pack: &mut File, hash: gix::hash::Kind) -> Result<Option<(u32, u64)>> {
    let Some(length @ 12..) = pack
        .metadata()?
        .len()
        .checked_sub(hash.len_in_bytes() as u64)
    else {
        return Ok(None);
    };
    let (actual, mut stated, mut count) = (checksum(pack, length, hash)?, Vec::new(), [0; 4]);
    pack.read_to_end(&mut stated)?;
    pack.seek(io::SeekFrom::Start(8))?;
    pack.read_exact(&mut count)?;
    Ok((actual.as_slice() == stated).then_some((u32::from_be_bytes(count), length)))
}

fn checksum(file: &mut File, length: u64, hash: gix::hash::Kind) -> Result<Id> {
    let mut hashed = gix::hash::io::Write::new(io::sink(), hash);
    file.rewind()?;
    io::copy(&mut file.take(length), &mut hashed)?;
    Ok(hashed.hash.try_finalize()?)
}

struct Chunks<'a, I> {
    objects: &'a Objects,
    ids: I,
    current: io::Cursor<Vec<u8>>,
}

impl<'a, I: Iterator<Item = &'a Id>> Read for Chunks<'a, I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (self.current.read(buffer)?, buffer.is_empty()) {
                (0, false) => {
                    let Some(id) = self.ids.next() else {
                        return Ok(0);
                    };
                    self.current =
                        io::Cursor::new(self.objects.blob(*id).map_err(io::Error::other)?);
                }
                (length, _) => return Ok(length),
            }
        }
    }
}
