//! `restore` and `recover`: takes paths from snapshots.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;

use super::disk::{Trust, under};
use super::report::{RestoreReport, RunMode};
use super::transaction::{
    LedgerEntry, Operation, RepositoryScope, Site, Transaction, Wanted, WantedRepository,
};
use crate::config::Settings;
use crate::git::Repository;
use crate::store::repo_state::RepoState;
use crate::store::{Lock, Store, is_within, join, prefixes};
use crate::timeline::{Action, ActionKind, Change, Revision, View};
use crate::{platform, text};

/// A restore's key in the ledger is this, the numbers of its sources, and the time.
const KEY_PREFIX: &str = "restore ";
const NAMED_OMISSIONS: usize = 8;

#[derive(Clone, Default)]
pub struct RestoreOptions {
    /// Also delete what the snapshot does not have.
    pub clean: bool,
    pub mode: RunMode,
    pub into: Option<PathBuf>,
    /// Also add to repositories that exist.
    pub git: bool,
    pub no_backup: bool,
    /// Who asks, for the ledger.
    pub agent: &'static str,
}

/// A snapshot, and the paths to take from it. The empty path is everything.
pub struct Excerpt {
    pub revision: Revision,
    pub paths: Vec<BString>,
}

impl Excerpt {
    fn covers(&self, path: &[u8]) -> bool {
        self.paths.iter().any(|scope| is_within(path, scope))
    }
}

pub fn restore_from(
    store: &Store,
    settings: &Settings,
    excerpts: &[Excerpt],
    options: &RestoreOptions,
) -> Result<RestoreReport> {
    let mut rewind = Rewind {
        store,
        excerpts,
        options,
        other_folder: options
            .into
            .as_deref()
            .filter(|into| *into != store.project.root),
        report: RestoreReport::new(options.mode),
    };
    rewind.report.from = excerpts
        .iter()
        .map(|excerpt| excerpt.revision.number())
        .collect();
    rewind.report.from.dedup();
    match rewind.other_folder {
        Some(folder) => {
            // The lock keeps the snapshots from being dropped while they are read.
            let _lock = store.lock(Lock::patience())?;
            rewind.run(Site::in_folder(folder, store)?, None)
        }
        None => {
            let operation = if options.no_backup {
                Operation::RestoreWithoutBackup
            } else {
                Operation::Restore(options.mode)
            };
            let site =
                Site::in_project(store, settings, operation, outside_paths(store, excerpts)?)?;
            rewind.run(site, Some(ledger_entry(store, excerpts, options)))
        }
    }
}

struct Rewind<'a> {
    store: &'a Store,
    excerpts: &'a [Excerpt],
    options: &'a RestoreOptions,
    /// `None` when restoring into the project itself.
    other_folder: Option<&'a Path>,
    report: RestoreReport,
}

impl Rewind<'_> {
    fn run(mut self, site: Site, entry: Option<LedgerEntry>) -> Result<RestoreReport> {
        let wanted = self.wanted(&site)?;
        let mut transaction = Transaction::default();
        let has_steps = !transaction.plan(site, wanted)?.steps.is_empty();
        if self.options.mode == RunMode::DryRun || !has_steps {
            let preview = transaction.preview();
            let changes_git = preview.sites.iter().any(|site| !site.report.git.is_empty());
            if self.options.mode == RunMode::DryRun || !changes_git {
                preview.add_to(&mut self.report);
                return Ok(self.report);
            }
        }
        transaction.commit(entry)?.add_to(&mut self.report);
        Ok(self.report)
    }

    fn wanted(&mut self, site: &Site) -> Result<Wanted> {
        let present = site.present()?;
        let mut changes = Vec::new();
        let mut states = Vec::new();
        for excerpt in self.excerpts {
            let target = View::of_revision(site.objects(), &excerpt.revision)?;
            changes.extend(self.wanted_changes(&present, &target, excerpt)?);
            let mut saved = RepoState::read_all(site.objects(), target.parts.git)?;
            saved.retain(|state| excerpt.covers(&join(&state.path(), b".git")));
            states.extend(saved);
            self.report
                .notes
                .extend(omitted_note(site.root(), &target, excerpt));
        }
        if site.scan_has_failed() {
            self.report
                .notes
                .push("The store cannot be written, so files were only added or replaced.".into());
        }
        if states.is_empty() && (self.options.git || self.misses_its_repository()) {
            self.report
                .notes
                .push("This snapshot has no git state, so only files are restored.".into());
        }
        if !self.options.git {
            let is_missing = |state: &RepoState| {
                !matches!(
                    Repository::locate(&under(site.root(), &state.path())),
                    Ok(Some(_))
                )
            };
            states.retain(|state| self.other_folder.is_none() && is_missing(state));
        }
        let is_foreign = self
            .excerpts
            .iter()
            .any(|excerpt| excerpt.revision.is_foreign());
        let whole = |state| WantedRepository {
            state,
            scope: RepositoryScope::Whole,
        };
        Ok(Wanted {
            changes,
            trust: if is_foreign {
                Trust::Foreign
            } else {
                Trust::Own
            },
            repositories: states.into_iter().map(whole).collect(),
        })
    }

    /// Whether a whole project is restored that was a repository, and is none now.
    fn misses_its_repository(&self) -> bool {
        self.other_folder.is_none()
            && self.store.record.git
            && !self.store.project.is_repository()
            && self.excerpts.iter().any(|excerpt| excerpt.paths == [""])
    }

    fn wanted_changes(
        &self,
        present: &View,
        target: &View,
        excerpt: &Excerpt,
    ) -> Result<Vec<Change>> {
        // Sets, since `recover` may name thousands of paths.
        let scopes: HashSet<&[u8]> = excerpt.paths.iter().map(|path| path.as_slice()).collect();
        let above_scopes: HashSet<&[u8]> =
            scopes.iter().flat_map(|scope| prefixes(scope)).collect();
        let is_in_scope = |path: &[u8]| {
            scopes.contains(&b""[..]) || prefixes(path).any(|prefix| scopes.contains(prefix))
        };
        let leads_to_scope = |path: &[u8]| path.is_empty() || above_scopes.contains(path);

        let mut wanted = Vec::new();
        for change in present.changes_where(target, &|folder| {
            leads_to_scope(folder) || is_in_scope(folder)
        })? {
            let is_wanted = match change.new {
                Some(_) if is_in_scope(&change.path) => true,
                // A missing folder above the scope is made with its saved mode. One that exists is left alone.
                Some(new) => {
                    new.is_dir()
                        && leads_to_scope(&change.path)
                        && !change.old.is_some_and(|old| old.is_dir())
                }
                None => {
                    is_in_scope(&change.path)
                        && self.may_delete(&change.path, present, target, excerpt)?
                }
            };
            if is_wanted {
                wanted.push(change);
            }
        }
        Ok(wanted)
    }

    /// A path is deleted only if its absence from the snapshot means that it did not exist then.
    fn may_delete(
        &self,
        path: &[u8],
        present: &View,
        target: &View,
        excerpt: &Excerpt,
    ) -> Result<bool> {
        if !self.options.clean || self.store.project.is_outside() || target.omission(path).is_some()
        {
            return Ok(false);
        }
        // An imported or fetched snapshot never had the local-only files.
        Ok(!(excerpt.revision.is_foreign() && present.is_local_only(path)?))
    }
}

/// For the outside store, the files that would be written. The folders above them are not scanned.
fn outside_paths(store: &Store, excerpts: &[Excerpt]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if !store.project.is_outside() {
        return Ok(paths);
    }
    let objects = store.objects()?;
    for excerpt in excerpts {
        let view = View::of_revision(&objects, &excerpt.revision)?;
        for scope in &excerpt.paths {
            let files = view.files(scope)?;
            paths.extend(files.iter().map(|(path, _)| store.project.path_of(path)));
        }
    }
    Ok(paths)
}

/// Says which of the asked-for paths the snapshot never held, and are not known to be there now.
fn omitted_note(root: &Path, target: &View, excerpt: &Excerpt) -> Option<String> {
    let mut missed = Vec::new();
    for note in target.notes.values() {
        if note.omitted
            && excerpt.covers(&note.path)
            && platform::lstat(&under(root, &note.path)).is_err()
        {
            missed.push(format!(
                "{} ({})",
                text::printable(&note.path),
                note.reason.explanation()
            ));
        }
    }
    if missed.is_empty() {
        return None;
    }
    if missed.len() > NAMED_OMISSIONS {
        let more = missed.split_off(NAMED_OMISSIONS).len();
        missed.push(format!("and {more} more"));
    }
    Some(format!("Not in the snapshot: {}.", missed.join(", ")))
}

fn ledger_entry<'a>(
    store: &'a Store,
    excerpts: &[Excerpt],
    options: &RestoreOptions,
) -> LedgerEntry<'a> {
    let numbers: Vec<String> = excerpts
        .iter()
        .map(|excerpt| excerpt.revision.number().to_string())
        .collect();
    let numbers = numbers.join(",");
    let mut summary = format!("restore {numbers}");
    if options.clean {
        summary += " --clean";
    }
    let paths = excerpts.iter().flat_map(|excerpt| &excerpt.paths);
    for path in paths.filter(|path| !path.is_empty()).take(10) {
        summary += &format!(" {path}");
    }
    let mut entry = LedgerEntry::new(store, ActionKind::Restore, options.agent, &summary);
    entry.action.key = format!("{KEY_PREFIX}{numbers} {}", entry.action.started);
    entry
}

/// If the action is a restore that was killed, the snapshot that it was taking from.
pub fn interrupted_source(action: &Action) -> Option<u64> {
    if action.ended.is_some() {
        return None;
    }
    let (numbers, _time) = action.key.strip_prefix(KEY_PREFIX)?.split_once(' ')?;
    // A `recover` from several snapshots has a list here, and cannot be resumed from one.
    numbers.parse().ok()
}
