//! Choosing what to restore from.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::BString;

use super::Workspace;
use crate::error::usage;
use crate::project::Project;
use crate::restore::{self, Options, Report, Source};
use crate::store::{Snapshot, Store};
use crate::timeline::{self, Counts, Ledger, LogFilter, Pattern, View};
use crate::{platform, text};

impl Workspace {
    /// With no snapshot, the newest, provided that it has something to bring back.
    pub fn restore(
        &self,
        snapshot: Option<Snapshot>,
        paths: &[PathBuf],
        options: &Options,
    ) -> Result<Report> {
        let (store, is_bare) = (self.store()?, snapshot.is_none());
        let objects = store.objects()?;
        if options.into.as_ref().is_some_and(|into| {
            into.iter().any(|name| name == ".git") || (into.exists() && !into.is_dir())
        }) {
            return Err(usage("--into takes a folder that is not inside .git"));
        }
        // A restore that was killed has left a snapshot of the damage as the newest.
        let resumed = || {
            store
                .snapshot(&objects, restore::interrupted_source(&store)?)
                .ok()?
        };
        let snapshot = snapshot
            .or_else(resumed)
            .map_or_else(|| store.lax_latest(&objects), |chosen| Ok(Some(chosen)))?;
        let snapshot = snapshot.context("there is no snapshot to restore from")?;
        let (view, place) = (
            View::of(&objects, &snapshot)?,
            format!("snapshot {}", snapshot.seq),
        );
        let scopes = match self.scopes(paths, &[&view], &place) {
            // An exact rewind of a path that the snapshot lacks removes it.
            Err(_) if options.clean && !is_bare => self.scopes(
                paths,
                &[
                    &view,
                    &View::of_any(&objects, self.present(&store)?.as_ref())?,
                ],
                &place,
            )?,
            scopes => scopes?,
        };
        let seq = snapshot.seq;
        let sources = [Source {
            snapshot,
            paths: scopes,
        }];
        let is_its_result = |action: &timeline::Action| {
            action.destructive
                && action.after == Some(crate::timeline::Checkpoint::Snapshot(seq))
                && action.before != action.after
        };
        let recent = || {
            Ledger::with(&store, |ledger| {
                ledger.list(&LogFilter {
                    limit: Some(200),
                    ..LogFilter::default()
                })
            })
            .unwrap_or_default()
        };
        if is_bare
            && paths.is_empty()
            && options.into.is_none()
            && recent().iter().any(is_its_result)
        {
            // It would bring nothing back, and only take away what was done since the damage.
            let plan = restore::restore(
                &store,
                &self.settings,
                &sources,
                &Options {
                    dry_run: true,
                    into: None,
                    ..*options
                },
            )?;
            if plan.git.is_empty()
                && plan
                    .changes
                    .iter()
                    .all(|step| step.verb != restore::Verb::Create)
            {
                bail!(
                    "the newest snapshot ({seq}) was taken after a destructive command, and has no file that is missing now. {} \
                     `claude-backup restore {seq}` restores it all the same",
                    self.pointer(&store, "")?
                );
            }
        }
        let report = restore::restore(&store, &self.settings, &sources, options)?;
        if is_bare && report.is_empty() && options.into.is_none() {
            let rest: String = paths
                .iter()
                .map(|path| format!(" {}", text::shell_word(&platform::path_bytes(path))))
                .collect();
            bail!(
                "the newest snapshot ({seq}) has nothing that the working tree lacks, so it was taken after any damage. {}",
                self.pointer(&store, &rest)?
            );
        }
        Ok(report)
    }

    /// Says which snapshot the user is most likely after.
    fn pointer(&self, store: &Store, paths: &str) -> Result<String> {
        let (objects, actions) = (
            store.objects()?,
            Ledger::with(store, |ledger| {
                ledger.list(&LogFilter {
                    limit: Some(2000),
                    ..LogFilter::default()
                })
            })?,
        );
        let by_action = self.with_effects(store, |effects| {
            let has_effect = |action: &&timeline::Action| {
                action.destructive
                    && !effects.undone.contains(&action.id)
                    && effects.describe(action).reversible
            };
            Ok(actions
                .iter()
                .find(has_effect)
                .and_then(|action| Some((action.before?.seq()?, action.id, &action.summary))))
        })?;
        let by_action = by_action.map(|(seq, id, summary)| {
            (seq, format!("Snapshot {seq} is from before `{summary}`: run `claude-backup restore {seq}{paths}`, or `claude-backup undo {id}`."))
        });
        let recent =
            store.lax_snapshots_after(&objects, store.last_number()?.saturating_sub(200))?;
        let counts = |pair: &[Snapshot]| {
            Counts::between(
                &objects,
                pair[0].parts(&objects).ok()?,
                pair[1].parts(&objects).ok()?,
            )
            .ok()
        };
        let newest = |is_loss: &dyn Fn(Counts) -> bool| {
            recent
                .windows(2)
                .rev()
                .find(|pair| counts(pair).is_some_and(is_loss))
                .map(|pair| pair[0].seq)
        };
        let by_loss = newest(&|counts| counts.removed > 0)
            .or_else(|| newest(&|counts| counts.modified > 0 || counts.git));
        let by_loss = by_loss.map(|seq| {
            format!("Snapshot {seq} is from before the last loss: run `claude-backup restore {seq}{paths}`.")
        });
        Ok(by_action
            .map(|(_, advice)| advice)
            .or(by_loss)
            .unwrap_or_default()
            + " `claude-backup list` shows them all.")
    }

    /// The stores that could hold what an argument points at, each with its path there.
    fn homes(&self, argument: &Path) -> Result<Vec<(Store, BString)>> {
        let absolute = self.absolute(argument);
        let from_root = self
            .project
            .relative(&platform::normalize(&self.project.root.join(argument)));
        let mut places = Vec::from_iter(
            [self.relative(argument), from_root]
                .into_iter()
                .flatten()
                .map(|path| (self.project.clone(), path)),
        );
        places.dedup();
        for other in Project::known_around(&absolute)
            .into_iter()
            .chain([Project::outside()])
            .filter(|other| *other != self.project)
        {
            places.extend(other.relative(&absolute).map(|path| (other, path)));
        }
        places
            .into_iter()
            .filter_map(|(project, path)| {
                Store::open(&project)
                    .map(|store| store.zip(Some(path)))
                    .transpose()
            })
            .collect()
    }

    /// The newest snapshot that has exactly this file or folder.
    pub(super) fn newest_with(
        &self,
        argument: &Path,
    ) -> Result<Option<(Store, Snapshot, BString)>> {
        for (store, path) in self.homes(argument)? {
            let objects = store.objects()?;
            let mut lacking = HashSet::new();
            let mut has_it = |snapshot: &Snapshot| {
                let parts = snapshot.parts(&objects)?;
                let is_in = |tree| {
                    lacking.insert(tree)
                        && objects
                            .lookup(tree, &path)
                            .is_ok_and(|entry| entry.is_some())
                };
                let is_folder = || {
                    parts.all_modes(&objects).is_ok_and(|modes| {
                        modes
                            .listed
                            .contains_key(&BString::from([&path[..], b"/"].concat()))
                    })
                };
                let is_found = [parts.shared, parts.local].into_iter().any(is_in);
                let has_new_modes = lacking.insert(parts.modes) | lacking.insert(parts.local_modes);
                anyhow::Ok(
                    is_found
                        || (path == ".git" && !parts.git.is_empty_tree())
                        || (has_new_modes && !store.project.is_outside() && is_folder()),
                )
            };
            let mut snapshots = store
                .snapshot_ids()?
                .into_iter()
                .rev()
                .filter_map(|(seq, id)| Snapshot::read(&objects, seq, id).ok());
            if let Some(snapshot) = snapshots.find(|snapshot| has_it(snapshot).unwrap_or(false)) {
                return Ok(Some((store, snapshot, path)));
            }
        }
        Ok(None)
    }

    /// Takes each from the newest snapshot that has it. Nothing is written unless all are found.
    pub fn recover(&self, arguments: &[PathBuf], options: &Options) -> Result<Report> {
        let mut chosen: BTreeMap<PathBuf, BTreeMap<u64, Vec<BString>>> = BTreeMap::new();
        let mut notes = Vec::new();
        for argument in arguments {
            let (store, mut found) = match self.newest_with(argument)? {
                Some((store, snapshot, path)) => (store, vec![(snapshot.seq, path)]),
                None => (self.store()?, self.matching(argument)?),
            };
            if let [(seq, path)] = &found.clone()[..]
                && store.project.path_of(path).symlink_metadata().is_ok()
            {
                let older = timeline::find(
                    &store,
                    &Pattern::new(b"", Some(path.clone())),
                    None,
                    false,
                    usize::MAX,
                )?;
                // The folder is there, so what is missed is what left it last.
                let missing: Vec<_> = older
                    .iter()
                    .filter(|version| {
                        store
                            .project
                            .path_of(&version.path)
                            .symlink_metadata()
                            .is_err()
                    })
                    .collect();
                if let Some(last) = missing.first().filter(|last| last.seq < *seq) {
                    found.extend(
                        missing
                            .iter()
                            .filter(|version| version.seq == last.seq)
                            .map(|version| (version.seq, version.path.clone())),
                    );
                } else if let Some(earlier) = older
                    .iter()
                    .filter(|version| version.path == *path)
                    .nth(1)
                    .filter(|_| store.project == self.project)
                {
                    notes.push(format!(
                        "An earlier version is in snapshot {0}: `claude-backup restore {0} {1}`.",
                        earlier.seq,
                        self.typed(path)
                    ));
                }
            }
            let of_store = chosen.entry(store.project.root).or_default();
            found
                .into_iter()
                .for_each(|(seq, path)| of_store.entry(seq).or_default().push(path));
        }
        let mut all = Report {
            dry_run: options.dry_run,
            ..Report::default()
        };
        for (root, paths) in chosen {
            let store = Store::create(&Project::from_stored_name(&text::quote_path(&root))?)?;
            let source = |(seq, paths): (u64, Vec<BString>)| {
                Ok(Source {
                    snapshot: self.local(&store, &seq.to_string())?,
                    paths,
                })
            };
            let mut report = restore::restore(
                &store,
                &self.settings,
                &paths.into_iter().map(source).collect::<Result<Vec<_>>>()?,
                options,
            )?;
            let shown = |path: &BString| self.project.display(&store.project.path_of(path));
            report
                .changes
                .iter_mut()
                .for_each(|step| step.path = shown(&step.path));
            report
                .skipped
                .iter_mut()
                .for_each(|skipped| skipped.path = shown(&skipped.path));
            if store.project == self.project {
                (all.safety, all.action) = (report.safety, report.action);
            }
            all.absorb(report);
        }
        if all.is_empty() {
            all.notes.extend(notes);
        }
        Ok(all)
    }

    /// The newest version of each file that matches. If some of those are missing, only they are meant.
    fn matching(&self, argument: &Path) -> Result<Vec<(u64, BString)>> {
        let mut versions = timeline::find(
            &self.store()?,
            &self.pattern(argument),
            None,
            false,
            usize::MAX,
        )?;
        let mut seen = HashSet::new();
        versions.retain(|version| seen.insert(version.path.clone()));
        let is_missing = |version: &timeline::Version| {
            self.project
                .path_of(&version.path)
                .symlink_metadata()
                .is_err()
        };
        if versions.iter().any(is_missing) {
            versions.retain(is_missing);
        }
        if versions.is_empty() {
            bail!(
                "no snapshot has anything that matches {}, so nothing was restored. `claude-backup status` lists what is not saved",
                text::show_path(argument)
            );
        }
        Ok(versions
            .into_iter()
            .map(|version| (version.seq, version.path))
            .collect())
    }
}
