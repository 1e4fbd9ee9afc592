//! Finds the newest snapshot that has a path, in whichever store holds it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, anyhow};
use bstr::BString;

use super::answer::Answer;
use super::open::Workspace;
use crate::error::not_found;
use crate::platform;
use crate::project::Project;
use crate::store::{Id, Kind, Modes, Objects, Snapshot, Store};
use crate::timeline::{
    self, DamagedSnapshots, PathPattern, Searched, Version, VersionQuery, newest_first,
};

pub struct SavedPath {
    pub store: Store,
    pub snapshot: Snapshot,
    /// As that store's snapshots name it.
    pub path: BString,
}

impl Workspace {
    /// The newest snapshot that has exactly this file or folder, with the damaged ones that may have a
    /// newer version.
    pub(super) fn newest_with(&self, argument: &Path) -> Result<Searched<Option<SavedPath>>> {
        let mut damaged = DamagedSnapshots::default();
        for (project, path) in self.possible_owners(argument)? {
            let Some(store) = Store::open(&project)? else {
                continue;
            };
            let searched = newest_in_store(&store, &path)?;
            damaged.include(searched.damaged);
            if let Some(snapshot) = searched.found {
                let own = SavedPath {
                    store,
                    snapshot,
                    path,
                };
                let found = Some(later_outside_copy(&own)?.unwrap_or(own));
                return Ok(Searched { found, damaged });
            }
        }
        let found = self.newest_inherited_with(argument)?;
        Ok(Searched { found, damaged })
    }

    /// The error for a search that found nothing. `rest` goes on from "no snapshot".
    pub(super) fn in_no_snapshot(&self, rest: &str, damaged: &DamagedSnapshots) -> anyhow::Error {
        match damaged.warning().or(self.inherited_warning()) {
            Some(warning) => anyhow!("no readable snapshot {rest}. But {warning}"),
            None => not_found(format!("no snapshot {rest}")),
        }
    }

    fn newest_inherited_with(&self, argument: &Path) -> Result<Option<SavedPath>> {
        let Some(store) = self.inherited_store() else {
            return Ok(None);
        };
        for path in self.readings(argument) {
            if let Some(snapshot) = newest_in_store(store, &path)?.found {
                let store = store.clone();
                return Ok(Some(SavedPath {
                    store,
                    snapshot,
                    path,
                }));
            }
        }
        Ok(None)
    }

    /// The versions in the project's own snapshots, and then the other ones in those that it has inherited.
    pub(super) fn versions(
        &self,
        store: &Store,
        query: &VersionQuery,
    ) -> Result<Searched<Vec<Version>>> {
        let mut searched = timeline::find_versions(store, query)?;
        let is_full = Some(searched.found.len()) == query.limit;
        if is_full || store.dir != self.project.store_dir()? {
            return Ok(searched);
        }
        if let Some(inherited) = self.inherited_store() {
            let known = HashSet::<_>::from_iter(searched.found.iter().map(|own| query.key_of(own)));
            let mut older = timeline::find_versions(inherited, query)?.found;
            older.retain(|old| !known.contains(&query.key_of(old)));
            searched.found.extend(older);
            searched.found.truncate(query.limit.unwrap_or(usize::MAX));
        }
        Ok(searched)
    }

    /// Adds the versions of the project's files that were saved as outside files, since its snapshots omit them.
    pub(super) fn add_outside_versions(
        &self,
        answer: &mut Answer<Vec<Version>>,
        query: &VersionQuery,
    ) -> Result<()> {
        let outside = Project::outside();
        let Some(root) = outside.relative(&self.project.root) else {
            return Ok(());
        };
        let under_root = VersionQuery {
            pattern: &PathPattern::under(&root),
            limit: None,
            ..*query
        };
        let found = self.outside_versions(&under_root)?;
        answer.warnings.extend(found.warnings);
        let versions = &mut answer.value;
        for version in found.value {
            let is_known = |own: &Version| own.path == version.path && own.blob == version.blob;
            if query.pattern.matches(&version.path) && !versions.iter().any(is_known) {
                let place = versions.iter().position(|own| own.time < version.time);
                versions.insert(place.unwrap_or(versions.len()), version);
            }
        }
        let mut seen = HashSet::new();
        versions.retain(|version| seen.insert(query.key_of(version)));
        versions.truncate(query.limit.unwrap_or(usize::MAX));
        Ok(())
    }

    /// What the argument matches among the files outside any project, such as the home folder's settings.
    /// It takes the place of the query's pattern.
    pub(super) fn outside_matches(
        &self,
        argument: Option<&Path>,
        query: &VersionQuery,
    ) -> Result<Answer<Vec<Version>>> {
        let pattern = match argument {
            Some(argument) => PathPattern::new(
                &platform::path_bytes(argument),
                Project::outside().relative(&self.absolute(argument)),
            ),
            None => PathPattern::everything(),
        };
        self.outside_versions(&VersionQuery {
            pattern: &pattern,
            ..*query
        })
    }

    /// With their paths and commands as they are shown here. There are none where they are the project's own.
    fn outside_versions(&self, query: &VersionQuery) -> Result<Answer<Vec<Version>>> {
        let outside = Project::outside();
        let Some(store) = Store::open(&outside)?.filter(|_| self.project != outside) else {
            return Ok(Answer::certain(Vec::new()));
        };
        let mut answer = Answer::from(timeline::find_versions(&store, query)?);
        for warning in &mut answer.warnings {
            *warning = format!("among the files outside any project, {warning}");
        }
        for version in &mut answer.value {
            version.restore =
                self.restore_command(&outside, &version.seq.to_string(), &version.path);
            version.outside = true;
            version.path = self.project.display(&outside.path_of(&version.path));
        }
        Ok(answer)
    }

    /// The projects that could hold what an argument points at, each with its path there.
    fn possible_owners(&self, argument: &Path) -> Result<Vec<(Project, BString)>> {
        let mut owners = Vec::new();
        for path in self.readings(argument) {
            owners.push((self.project.clone(), path));
        }
        let absolute = self.absolute(argument);
        let enclosing = Project::enclosing(&absolute)?;
        for other in enclosing.into_iter().chain([Project::outside()]) {
            if other != self.project
                && let Some(path) = other.relative(&absolute)
            {
                owners.push((other, path));
            }
        }
        Ok(owners)
    }
}

/// A file that its project's snapshots have come to omit may have been saved since as an outside file. The
/// first release did that with every large file that a command was about to delete.
fn later_outside_copy(own: &SavedPath) -> Result<Option<SavedPath>> {
    let outside = Project::outside();
    let (Some(store), Some(path)) = (
        Store::open(&outside)?,
        outside.relative(&own.store.project.path_of(&own.path)),
    ) else {
        return Ok(None);
    };
    let outdated = timeline::outdated_files(
        &own.store,
        own.snapshot.seq,
        std::slice::from_ref(&own.path),
    )?;
    if outdated.iter().all(|file| file.path != own.path) {
        return Ok(None);
    }
    let later = newest_in_store(&store, &path)?
        .found
        .filter(|copy| copy.time >= own.snapshot.time);
    Ok(later.map(|snapshot| SavedPath {
        store,
        snapshot,
        path,
    }))
}

fn newest_in_store(store: &Store, path: &[u8]) -> Result<Searched<Option<Snapshot>>> {
    let Searched {
        found: ids,
        mut damaged,
    } = newest_first(store)?;
    let mut search = PathSearch {
        store,
        objects: store.objects()?,
        path,
        lacking: HashSet::new(),
    };
    for (seq, id) in ids {
        match search.look_in(seq, id) {
            Ok(None) => {}
            Ok(found) => {
                damaged.keep_newer_than(seq);
                return Ok(Searched { found, damaged });
            }
            Err(_) => damaged.add(seq),
        }
    }
    Ok(Searched {
        found: None,
        damaged,
    })
}

struct PathSearch<'a> {
    store: &'a Store,
    objects: Objects,
    path: &'a [u8],
    /// The trees and lists of modes that are known not to have the path. Snapshots share most of them.
    lacking: HashSet<Id>,
}

impl PathSearch<'_> {
    /// Returns the snapshot if it has the path.
    fn look_in(&mut self, seq: u64, id: Id) -> Result<Option<Snapshot>> {
        let snapshot = Snapshot::read(&self.objects, seq, id)?;
        let parts = snapshot.parts(&self.objects)?;
        if self.path == b".git" && !parts.git.is_empty_tree() {
            return Ok(Some(snapshot));
        }
        for tree in parts.file_trees() {
            if !self.lacking.contains(&tree) && self.objects.lookup(tree, self.path)?.is_some() {
                return Ok(Some(snapshot));
            }
            self.lacking.insert(tree);
        }
        // An empty folder is only in the list of modes. The outside store lists folders that it never
        // saved, namely those above its files.
        let lists = [parts.modes, parts.local_modes, parts.bulk.modes];
        if self.store.project.is_outside() || lists.iter().all(|list| self.lacking.contains(list)) {
            return Ok(None);
        }
        let modes = parts.all_modes(&self.objects)?;
        if modes.listed.contains_key(&Modes::key(self.path, Kind::Dir)) {
            return Ok(Some(snapshot));
        }
        self.lacking.extend(lists);
        Ok(None)
    }
}
