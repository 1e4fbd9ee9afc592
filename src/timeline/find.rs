//! Finds every version of the files that match, across all snapshots.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::ops::Range;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use globset::{GlobBuilder, GlobMatcher};
use rayon::prelude::*;
use serde::Serialize;

use super::damage::{DamagedSnapshots, Searched, newest_first};
use crate::store::{Id, Objects, Parts, Snapshot, Store, is_within};
use crate::{platform, text};

/// How many snapshots one thread goes through.
const STRETCH: usize = 1000;

/// A path, a folder, part of a name, or a glob.
pub struct PathPattern {
    /// The text as a path from the current folder, if that is in the project.
    path: Option<BString>,
    folded: Vec<u8>,
    globs: Vec<GlobMatcher>,
}

impl PathPattern {
    pub fn new(written: &[u8], path: Option<BString>) -> Self {
        let mut globs = Vec::from_iter(as_glob(written));
        if let Some(path) = &path {
            globs.extend(as_glob(path));
        }
        Self {
            path,
            folded: platform::folded(written),
            globs,
        }
    }

    /// Matches what is at or under `path`. The empty path matches everything.
    pub fn under(path: &[u8]) -> Self {
        Self {
            path: Some(path.into()),
            folded: Vec::new(),
            globs: Vec::new(),
        }
    }

    pub fn everything() -> Self {
        Self::under(b"")
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        let is_under = self
            .path
            .as_ref()
            .is_some_and(|folder| is_within(path, folder));
        is_under || self.matches_glob(path) || self.matches_part(path)
    }

    fn matches_glob(&self, path: &[u8]) -> bool {
        self.globs.iter().any(|glob| {
            let path = platform::bytes_path(path);
            glob.is_match(&path) || path.file_name().is_some_and(|name| glob.is_match(name))
        })
    }

    /// `.` and `..` mean folders, and not every name that has a dot in it.
    fn matches_part(&self, path: &[u8]) -> bool {
        let is_only_dots = self.folded.iter().all(|byte| *byte == b'.');
        !is_only_dots && platform::folded(path).contains_str(&self.folded)
    }
}

/// Text that is not a valid glob is still matched as a path and as part of a name.
fn as_glob(written: &[u8]) -> Option<GlobMatcher> {
    let written = written.to_str().ok()?;
    if !written.contains(['*', '?', '[', '{']) {
        return None;
    }
    Some(GlobBuilder::new(written).build().ok()?.compile_matcher())
}

#[derive(Clone, Debug, Serialize)]
pub struct Version {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    /// The newest snapshot that has this version.
    pub seq: u64,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub bytes: u64,
    pub local_only: bool,
    /// Whether `seq` is a snapshot of the files outside any project, and not of this project.
    pub outside: bool,
    /// The command that restores it. The caller fills it in, knowing the current folder.
    pub restore: String,
    #[serde(skip)]
    pub blob: Id,
}

pub struct VersionQuery<'a> {
    pub pattern: &'a PathPattern,
    pub content: Option<ContentSearch<'a>>,
    pub scope: VersionScope,
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum VersionScope {
    #[default]
    All,
    /// The last version of each file that is no longer on the disk.
    LastOfDeleted,
}

/// Text that a version must hold.
#[derive(Clone, Copy)]
pub enum ContentSearch<'a> {
    InAnyFile(&'a [u8]),
    /// Local-only files never match, so that a search cannot be used to guess at their content.
    InSharedFiles(&'a [u8]),
}

impl<'a> VersionQuery<'a> {
    pub fn all(pattern: &'a PathPattern) -> Self {
        Self {
            pattern,
            content: None,
            scope: VersionScope::All,
            limit: None,
        }
    }

    /// Of the versions that have the same key, only the newest is wanted.
    pub fn key_of(&self, version: &Version) -> (BString, Option<Id>) {
        let blob = (self.scope == VersionScope::All).then_some(version.blob);
        (version.path.clone(), blob)
    }
}

/// Each distinct version once, newest first.
pub fn find_versions(store: &Store, query: &VersionQuery) -> Result<Searched<Vec<Version>>> {
    let Searched {
        found: ids,
        mut damaged,
    } = newest_first(store)?;
    let stretches: Vec<_> = (0..ids.len())
        .into_par_iter()
        .step_by(STRETCH)
        .map(|start| {
            search_stretch(
                store,
                &ids,
                start..ids.len().min(start + STRETCH),
                query.pattern,
            )
        })
        .collect::<Result<_>>()?;
    let mut candidates = Vec::new();
    for stretch in stretches {
        candidates.extend(stretch.found);
        damaged.include(stretch.damaged);
    }
    if query.scope == VersionScope::LastOfDeleted {
        candidates = last_of_deleted(store, candidates)?;
    }
    let found = select(&store.objects()?, candidates, query, &mut damaged);
    Ok(Searched { found, damaged })
}

/// Reads only what differs from the next newer snapshot. A stretch starts from the last snapshot of the
/// stretch before it, so stretches can run side by side.
fn search_stretch(
    store: &Store,
    ids: &[(u64, Id)],
    stretch: Range<usize>,
    pattern: &PathPattern,
) -> Result<Searched<Vec<Version>>> {
    let objects = store.objects()?;
    let read = |(seq, id): (u64, Id)| {
        let snapshot = Snapshot::read(&objects, seq, id)?;
        anyhow::Ok((snapshot.parts(&objects)?, snapshot))
    };
    // If that snapshot is damaged, its own stretch reports it, and this one starts from nothing.
    let mut newer = match ids[..stretch.start].last().map(|entry| read(*entry)) {
        Some(Ok((parts, _))) => parts,
        None | Some(Err(_)) => Parts::default(),
    };
    let mut found = Vec::new();
    let mut damaged = DamagedSnapshots::default();
    for &(seq, id) in &ids[stretch] {
        let searched = read((seq, id)).and_then(|(parts, snapshot)| {
            add_differing(&objects, [newer, parts], &snapshot, pattern, &mut found)?;
            Ok(parts)
        });
        match searched {
            Ok(parts) => newer = parts,
            Err(_) => damaged.add(seq),
        }
    }
    Ok(Searched { found, damaged })
}

/// Adds the matching files of `snapshot` that the newer one lacks or has in another version.
fn add_differing(
    objects: &Objects,
    [newer, own]: [Parts; 2],
    snapshot: &Snapshot,
    pattern: &PathPattern,
    found: &mut Vec<Version>,
) -> Result<()> {
    let mut outcome = Ok(());
    for (from, to, local_only) in [
        (newer.shared, own.shared, false),
        (newer.local, own.local, true),
        (newer.bulk.files, own.bulk.files, true),
    ] {
        let compared = objects.diff(from, to, &mut |_, file| {
            if let Some(file) = file
                && pattern.matches(&file.name)
            {
                found.push(Version {
                    path: file.name,
                    seq: snapshot.seq,
                    time: snapshot.time,
                    bytes: 0,
                    local_only,
                    outside: false,
                    restore: String::new(),
                    blob: file.id,
                });
            }
        });
        // Damage to one part does not stop the search of the other.
        outcome = outcome.and(compared);
    }
    outcome
}

fn last_of_deleted(store: &Store, versions: Vec<Version>) -> Result<Vec<Version>> {
    let mut seen = HashSet::new();
    let mut deleted = Vec::new();
    for version in versions {
        if seen.insert(version.path.clone())
            && !platform::exists(&store.project.path_of(&version.path))?
        {
            deleted.push(version);
        }
    }
    Ok(deleted)
}

/// Drops repeats and those that lack the content, and fills in the sizes.
fn select(
    objects: &Objects,
    candidates: Vec<Version>,
    query: &VersionQuery,
    damaged: &mut DamagedSnapshots,
) -> Vec<Version> {
    let mut seen = HashSet::new();
    let mut searched_blobs = HashMap::new();
    let mut selected = Vec::new();
    for mut version in candidates {
        if Some(selected.len()) == query.limit {
            break;
        }
        if !seen.insert((version.path.clone(), version.blob)) {
            continue;
        }
        let is_match = match query.content {
            None => true,
            Some(ContentSearch::InSharedFiles(_)) if version.local_only => false,
            Some(ContentSearch::InAnyFile(needle) | ContentSearch::InSharedFiles(needle)) => {
                *searched_blobs.entry(version.blob).or_insert_with(|| {
                    contains(objects, version.blob, needle).unwrap_or_else(|_| {
                        damaged.add(version.seq);
                        false
                    })
                })
            }
        };
        if !is_match {
            continue;
        }
        match objects.file_size(version.blob) {
            Ok(bytes) => version.bytes = bytes,
            Err(_) => damaged.add(version.seq),
        }
        selected.push(version);
    }
    selected
}

fn contains(objects: &Objects, blob: Id, needle: &[u8]) -> Result<bool> {
    let mut search = StreamSearch {
        needle,
        window: Vec::new(),
        is_found: needle.is_empty(),
    };
    objects.copy_file(blob, &mut search)?;
    Ok(search.is_found)
}

/// Looks for text in a stream, keeping enough of each piece to find it across two.
struct StreamSearch<'a> {
    needle: &'a [u8],
    window: Vec<u8>,
    is_found: bool,
}

impl Write for StreamSearch<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let done = self.window.len().saturating_sub(self.needle.len());
        self.window.drain(..done);
        self.window.extend(bytes);
        self.is_found |= self.window.contains_str(self.needle)
            || text::decode(&self.window)
                .as_bytes()
                .contains_str(self.needle);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
