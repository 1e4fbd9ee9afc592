//! Finds every version of the files that match, across all snapshots.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use globset::{GlobBuilder, GlobMatcher};
use rayon::prelude::*;
use serde::Serialize;

use crate::platform;
use crate::store::{Id, Objects, Parts, Snapshot, Store, is_within};
use crate::text;

/// A path, a folder, part of a name, or a glob.
pub struct Pattern {
    /// The text as a path from the current folder, if that is in the project.
    pub path: Option<BString>,
    lower: Vec<u8>,
    globs: Vec<GlobMatcher>,
}

impl Pattern {
    pub fn new(written: &[u8], path: Option<BString>) -> Self {
        let glob = |text: &[u8]| {
            let text = text
                .to_str()
                .ok()
                .filter(|text| text.contains(['*', '?', '[', '{']))?;
            Some(GlobBuilder::new(text).build().ok()?.compile_matcher())
        };
        let globs = [Some(written), path.as_ref().map(|path| path.as_slice())]
            .into_iter()
            .flatten()
            .filter_map(glob)
            .collect();
        Self {
            path,
            lower: written.to_lowercase(),
            globs,
        }
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        let by_glob = |glob: &GlobMatcher| {
            let path = platform::bytes_path(path);
            glob.is_match(&path) || path.file_name().is_some_and(|name| glob.is_match(name))
        };
        self.path
            .as_ref()
            .is_some_and(|folder| is_within(path, folder))
            || self.globs.iter().any(by_glob)
            || (self.lower.trim_with(|character| character == '.') != b""
                && path.to_lowercase().contains_str(&self.lower))
    }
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
    /// The command that restores it. The caller fills it in, knowing the current folder.
    pub restore: String,
    #[serde(skip)]
    pub blob: Id,
}

/// Each distinct version once, newest first. `content` must be in it; with `shared_only` it is never
/// looked for in a local-only file.
pub fn find(
    store: &Store,
    pattern: &Pattern,
    content: Option<&[u8]>,
    shared_only: bool,
    limit: usize,
) -> Result<Vec<Version>> {
    let ids: Vec<(u64, Id)> = store.snapshot_ids()?.into_iter().rev().collect();
    // Only differences are read. Each stretch starts from the snapshot before it, so they can run side by side.
    let stretch = |(number, chunk): (usize, &[(u64, Id)])| {
        let objects = store.objects()?;
        let read = |(seq, id): &(u64, Id)| {
            Snapshot::read(&objects, *seq, *id)
                .and_then(|snapshot| Ok((snapshot.parts(&objects)?, snapshot)))
                .ok()
        };
        let mut newer = (number * STRETCH)
            .checked_sub(1)
            .and_then(|at| read(&ids[at]))
            .map_or(Parts::default(), |(parts, _)| parts);
        let mut found = Vec::new();
        for (parts, snapshot) in chunk.iter().filter_map(read) {
            let mut compare = |from, to, local_only| {
                objects.diff(from, to, &mut |_, file| {
                    let version = |file: crate::store::Entry| Version {
                        path: file.name,
                        seq: snapshot.seq,
                        time: snapshot.time,
                        bytes: 0,
                        local_only,
                        restore: String::new(),
                        blob: file.id,
                    };
                    found.extend(file.filter(|file| pattern.matches(&file.name)).map(version));
                })
            };
            // A damaged snapshot must not hide the others.
            if compare(newer.shared, parts.shared, false)
                .and(compare(newer.local, parts.local, true))
                .is_ok()
            {
                newer = parts;
            }
        }
        Ok(found)
    };
    const STRETCH: usize = 1000;
    let all = ids
        .par_chunks(STRETCH)
        .enumerate()
        .map(stretch)
        .collect::<Result<Vec<_>>>()?;
    let (objects, mut seen, mut holds) = (store.objects()?, HashSet::new(), HashMap::new());
    let mut has_content = |version: &Version| {
        content.is_none_or(|needle| {
            !(shared_only && version.local_only)
                && *holds
                    .entry(version.blob)
                    .or_insert_with(|| contains(&objects, version.blob, needle))
        })
    };
    let distinct = all
        .into_iter()
        .flatten()
        .filter(|version| seen.insert((version.path.clone(), version.blob)));
    let sized = |version: Version| Version {
        bytes: objects.size(version.blob).unwrap_or(0),
        ..version
    };
    Ok(distinct
        .filter(|version| has_content(version))
        .take(limit)
        .map(sized)
        .collect())
}

fn contains(objects: &Objects, blob: Id, needle: &[u8]) -> bool {
    struct Search<'a> {
        needle: &'a [u8],
        window: Vec<u8>,
        is_found: bool,
    }
    impl std::io::Write for Search<'_> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.window
                .drain(..self.window.len().saturating_sub(self.needle.len()));
            self.window.extend(bytes);
            self.is_found |= self.window.contains_str(self.needle)
                || text::decode(&self.window)
                    .as_bytes()
                    .contains_str(self.needle);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut search = Search {
        needle,
        window: Vec::new(),
        is_found: needle.is_empty(),
    };
    objects.copy_blob(blob, &mut search).is_ok() && search.is_found
}
