//! `recover`: takes each path from the newest snapshot that has it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::BString;

use super::open::{ONLY_HERE, Workspace};
use super::search::SavedPath;
use crate::project::Project;
use crate::restore::{self, Excerpt, RestoreOptions, RestoreReport, Skipped, UnfinishedRestore};
use crate::store::{Kind, Store};
use crate::timeline::{self, DamagedSnapshots, PathPattern, Revision, Version, VersionQuery, View};
use crate::{platform, sqlite, text};

/// A longer chain of links is taken for a circle.
const MAX_LINKS: usize = 40;

/// What the arguments turned out to mean.
#[derive(Default)]
struct Recovery {
    /// For each store, the paths to take from each snapshot.
    stores: Vec<(Store, BTreeMap<u64, Vec<BString>>)>,
    /// Pointers to earlier versions, for when there is nothing to do.
    hints: Vec<String>,
    warnings: Vec<String>,
    damaged: DamagedSnapshots,
}

impl Recovery {
    fn take(&mut self, store: &Store, seq: u64, path: BString) {
        let known = self
            .stores
            .iter()
            .position(|(known, _)| known.project == store.project);
        let at = known.unwrap_or_else(|| {
            self.stores.push((store.clone(), BTreeMap::new()));
            self.stores.len() - 1
        });
        self.stores[at].1.entry(seq).or_default().push(path);
    }
}

impl Workspace {
    /// Nothing is written unless all of the arguments are found.
    pub fn recover(
        &self,
        arguments: &[PathBuf],
        options: &RestoreOptions,
    ) -> Result<RestoreReport> {
        let mut recovery = Recovery::default();
        for argument in arguments {
            let exact = self.newest_with(argument)?;
            recovery.damaged.include(exact.damaged);
            match exact.found {
                Some(saved) => {
                    self.choose_path(
                        &mut recovery,
                        &saved.store,
                        saved.snapshot.seq,
                        saved.path.clone(),
                    )?;
                    self.choose_link_target(&mut recovery, &saved)?;
                }
                None => self.choose_matching(&mut recovery, argument)?,
            }
        }
        // Outer projects come first, since an inner one may need their folders.
        recovery
            .stores
            .sort_by(|a, b| a.0.project.root.cmp(&b.0.project.root));
        let mut all = RestoreReport::new(options.mode);
        all.warnings.extend(recovery.damaged.warning());
        all.warnings.extend(self.inherited_warning());
        all.warnings.extend(recovery.warnings);
        for (store, paths) in recovery.stores {
            let report = self.recover_from(&store, paths, options)?;
            if store.project == self.project {
                all.safety = report.safety;
                all.action = report.action;
            }
            all.absorb(report);
        }
        if all.is_empty() {
            all.notes.extend(recovery.hints);
        }
        Ok(all)
    }

    fn versions_for(
        &self,
        recovery: &mut Recovery,
        store: &Store,
        pattern: &PathPattern,
    ) -> Result<Vec<Version>> {
        let searched = self.versions(store, &VersionQuery::all(pattern))?;
        recovery.damaged.include(searched.damaged);
        // A log comes back with its database. By itself it would take the database back to its own time.
        let mut versions = searched.found;
        let paths =
            HashSet::<BString>::from_iter(versions.iter().map(|version| version.path.clone()));
        versions.retain(|version| {
            let is_database = |path: &[u8]| {
                sqlite::is_database(&store.project.path_of(path))
                    || (paths.contains(path) && is_missing(&store.project, path))
            };
            !sqlite::database_named_by(&version.path).is_some_and(is_database)
        });
        Ok(versions)
    }

    /// Takes one path from snapshot `seq`. If the path exists, the user must be missing something else:
    /// for a folder, the files that left it last, and for a file, an earlier version.
    fn choose_path(
        &self,
        recovery: &mut Recovery,
        store: &Store,
        seq: u64,
        path: BString,
    ) -> Result<()> {
        if let Some(source) = unfinished_source(store, seq, &path)? {
            recovery.take(store, source, path);
            return Ok(());
        }
        recovery.take(store, seq, path.clone());
        if is_missing(&store.project, &path) {
            return Ok(());
        }
        let versions = self.versions_for(recovery, store, &PathPattern::under(&path))?;
        let missing: Vec<_> = versions
            .iter()
            .filter(|version| is_missing(&store.project, &version.path))
            .collect();
        if let Some(last) = missing.first()
            && last.seq < seq
        {
            for version in missing.iter().filter(|version| version.seq == last.seq) {
                recovery.take(store, version.seq, version.path.clone());
            }
        } else {
            recovery
                .hints
                .extend(self.earlier_version_hint(store, &versions));
        }
        Ok(())
    }

    /// Names the file that was changed last. `versions` are newest first.
    fn earlier_version_hint(&self, store: &Store, versions: &[Version]) -> Option<String> {
        let mut seen = HashSet::new();
        let earlier = versions
            .iter()
            .find(|version| !seen.insert(&version.path))?;
        let seq = earlier.seq.to_string();
        Some(format!(
            "An earlier version is in snapshot {seq}: `{}`.",
            self.restore_command(&store.project, &seq, &earlier.path)
        ))
    }

    /// Whoever names a link is after what it leads to. That is taken if it is missing, and never replaced.
    fn choose_link_target(&self, recovery: &mut Recovery, link: &SavedPath) -> Result<()> {
        let mut next = saved_target(link)?;
        for _ in 0..MAX_LINKS {
            let Some(target) = next.take() else {
                break;
            };
            if target.is_symlink() {
                let written = platform::link_bytes(&target)
                    .with_context(|| platform::cannot_read(&target))?;
                next = Some(target_of(&target, &written));
                continue;
            }
            let searched = self.newest_with(&target)?;
            match searched.found {
                Some(saved) if is_missing(&saved.store.project, &saved.path) => {
                    recovery.damaged.include(searched.damaged);
                    next = saved_target(&saved)?;
                    recovery.take(&saved.store, saved.snapshot.seq, saved.path);
                }
                Some(SavedPath { store, path, .. }) => {
                    let versions =
                        self.versions_for(recovery, &store, &PathPattern::under(&path))?;
                    recovery
                        .hints
                        .extend(self.earlier_version_hint(&store, &versions));
                }
                None if platform::lstat(&target).is_ok() => {}
                None => {
                    recovery.damaged.include(searched.damaged);
                    recovery.warnings.push(format!(
                        "{} is a link to {}, which is missing and was found in no snapshot",
                        text::show_path(&link.store.project.path_of(&link.path)),
                        text::show_path(&target)
                    ));
                }
            }
        }
        Ok(())
    }

    /// Takes the newest version of each file that matches. If some of those are missing, only they are meant.
    fn choose_matching(&self, recovery: &mut Recovery, argument: &Path) -> Result<()> {
        let store = self.store()?;
        let mut versions = self.versions_for(recovery, &store, &self.pattern(argument))?;
        let hint = self.earlier_version_hint(&store, &versions);
        let mut seen = HashSet::new();
        versions.retain(|version| seen.insert(version.path.clone()));
        let is_gone = |version: &Version| is_missing(&self.project, &version.path);
        if versions.iter().any(is_gone) {
            versions.retain(is_gone);
        }
        match versions.as_slice() {
            [] => {
                let rest = self.describe_no_match(argument)?;
                return Err(self.in_no_snapshot(&rest, &recovery.damaged));
            }
            [only] => self.choose_path(recovery, &store, only.seq, only.path.clone())?,
            several => {
                recovery.hints.extend(hint);
                for version in several {
                    recovery.take(&store, version.seq, version.path.clone());
                }
            }
        }
        Ok(())
    }

    /// It goes on from "no snapshot". Part of a name is too little to write outside the project on.
    fn describe_no_match(&self, argument: &Path) -> Result<String> {
        let start = format!(
            "has anything that matches {}, so nothing was restored",
            text::show_path(argument)
        );
        let pattern = self.pattern(argument);
        let outside = self.outside_matches(Some(argument), &VersionQuery::all(&pattern))?;
        Ok(match outside.value.first() {
            Some(version) => format!(
                "of this project {start}. One from outside it does: `claude-backup recover {}`",
                text::shell_word(&version.path)
            ),
            None => format!("{start}. `claude-backup status` lists what is not saved. {ONLY_HERE}"),
        })
    }

    fn recover_from(
        &self,
        store: &Store,
        paths: BTreeMap<u64, Vec<BString>>,
        options: &RestoreOptions,
    ) -> Result<RestoreReport> {
        // A path may have been found in the inherited store, which is never written from directly.
        let store = &Store::open(&store.project)?.unwrap_or(store.clone());
        let inherited = store.inherited_snapshots()?;
        let mut excerpts = Vec::new();
        for (seq, paths) in paths {
            let revision = if inherited.iter().any(|old| old.seq == seq) {
                self.inherited_revision(store, seq)?
            } else {
                Revision::Saved(self.local(store, &seq.to_string())?)
            };
            excerpts.push(Excerpt { revision, paths });
        }
        let mut outdated = Vec::new();
        for excerpt in &excerpts {
            if let Revision::Saved(source) = &excerpt.revision {
                outdated.extend(timeline::outdated_files(store, source.seq, &excerpt.paths)?);
            }
        }
        let mut report = restore::restore_from(store, &self.settings, &excerpts, options)?;
        if let Some(file) = outdated.iter().find(|file| !file.is_certain) {
            report.warnings.push(format!(
                "{} may have changed since, for its folder was later left out ({})",
                text::printable(&file.path),
                file.reason.explanation()
            ));
        }
        outdated.retain(|file| file.is_certain);
        report
            .outdated
            .extend(outdated.into_iter().map(|file| Skipped {
                path: file.path,
                reason: format!(
                    "snapshot {} saw a later one, and did not save it ({})",
                    file.seen_in,
                    file.reason.explanation()
                ),
            }));
        report.map_paths(|path| self.project.display(&store.project.path_of(path)));
        Ok(report)
    }
}

/// Where it points, if it was saved as a link.
fn saved_target(saved: &SavedPath) -> Result<Option<PathBuf>> {
    let objects = saved.store.objects()?;
    let item = View::of(&objects, &saved.snapshot)?.item(&saved.path)?;
    let Some(link) = item.filter(|item| item.kind == Kind::Link) else {
        return Ok(None);
    };
    let place = saved.store.project.path_of(&saved.path);
    Ok(Some(target_of(&place, &objects.blob(link.id)?)))
}

fn target_of(link: &Path, written: &[u8]) -> PathBuf {
    platform::resolve_parent(&link.with_file_name("").join(platform::bytes_path(written)))
}

/// The snapshot that an unfinished try took this very path from. `newest` is the last one that has the path,
/// and is the better source if it has work from after that try.
fn unfinished_source(store: &Store, newest: u64, path: &BString) -> Result<Option<u64>> {
    let mut unfinished = UnfinishedRestore::all(store)?.into_iter();
    let Some(earlier) = unfinished.rfind(|earlier| earlier.paths.contains(path)) else {
        return Ok(None);
    };
    let objects = store.objects()?;
    let (Some(_), Some(newest)) = (
        store.snapshot(&objects, earlier.snapshot)?,
        store.snapshot(&objects, newest)?,
    ) else {
        return Ok(None);
    };
    let versions = earlier.earlier_versions(store, &objects)?;
    for (path, item) in View::of(&objects, &newest)?.files(path)? {
        if versions.is_later_work(&path, item)? {
            return Ok(None);
        }
    }
    Ok(Some(earlier.snapshot))
}

/// A path that cannot be looked at counts as missing. That only makes `recover` try it, and the
/// transaction replaces nothing that it has not saved.
fn is_missing(project: &Project, path: &[u8]) -> bool {
    platform::lstat(&project.path_of(path)).is_err()
}
