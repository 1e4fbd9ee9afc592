//! `restore` and `recover`: takes paths from snapshots.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::disk::{Trust, under};
use super::pick::{ExcerptPicker, PickedPaths, left_note};
use super::report::{RestoreReport, RunMode};
use super::request::{Excerpt, RestoreOptions};
use super::transaction::{
    LedgerEntry, Operation, Outputs, RepositoryScope, Site, Transaction, Wanted, WantedRepository,
};
use super::unfinished::{UnfinishedRestore, as_unfinished};
use crate::config::Settings;
use crate::git::Repository;
use crate::store::repo_state::RepoState;
use crate::store::{Lock, Reason, Snapshot, Store, join};
use crate::timeline::{ActionKind, Change, Revision, View};
use crate::{capture, platform, text};

const NAMED_OMISSIONS: usize = 8;

pub fn restore_from(
    store: &Store,
    settings: &Settings,
    excerpts: &[Excerpt],
    options: &RestoreOptions,
) -> Result<RestoreReport> {
    if let [excerpt] = excerpts
        && options.into.is_none()
        && let Revision::Saved(source) = &excerpt.revision
        && let Some(earlier) = UnfinishedRestore::repeated_by(store, excerpt)?
    {
        return finish_restore(store, settings, &earlier, source.clone(), options);
    }
    Rewind::new(store, excerpts, options).carry_out(settings)
}

/// Does what is left of a restore from `source`. Files that have been written since it began stay.
pub fn finish_restore(
    store: &Store,
    settings: &Settings,
    unfinished: &UnfinishedRestore,
    source: Snapshot,
    options: &RestoreOptions,
) -> Result<RestoreReport> {
    let excerpts = [Excerpt {
        revision: Revision::Saved(source),
        paths: unfinished.paths.clone(),
    }];
    let options = RestoreOptions {
        clean: options.clean || unfinished.clean,
        // A repository that has been started in the meantime must not pass for the one that was lost.
        git: options.git || unfinished.git || unfinished.was_gone,
        ..options.clone()
    };
    let rewind = Rewind {
        resumed: Some(unfinished),
        ..Rewind::new(store, &excerpts, &options)
    };
    rewind.carry_out(settings)
}

struct Rewind<'a> {
    store: &'a Store,
    excerpts: &'a [Excerpt],
    options: &'a RestoreOptions,
    /// `None` when restoring into the project itself.
    other_folder: Option<&'a Path>,
    resumed: Option<&'a UnfinishedRestore>,
    report: RestoreReport,
}

impl<'a> Rewind<'a> {
    fn new(store: &'a Store, excerpts: &'a [Excerpt], options: &'a RestoreOptions) -> Self {
        let mut report = RestoreReport::new(options.mode);
        report.from = excerpts
            .iter()
            .map(|excerpt| excerpt.revision.number())
            .collect();
        report.from.dedup();
        let into = options.into.as_deref();
        Self {
            store,
            excerpts,
            options,
            other_folder: into.filter(|into| *into != store.project.root),
            resumed: None,
            report,
        }
    }

    fn carry_out(self, settings: &Settings) -> Result<RestoreReport> {
        let Self {
            store,
            excerpts,
            options,
            ..
        } = self;
        if options.mode == RunMode::Write {
            self.keep_private(settings)?;
        }
        if let Some(folder) = self.other_folder {
            // The lock keeps the snapshots from being dropped while they are read.
            let _lock = store.lock(Lock::patience())?;
            return self.run(Site::in_folder(folder, store)?, None);
        }
        let operation = if options.no_backup {
            Operation::RestoreWithoutBackup
        } else {
            Operation::Restore(options.mode)
        };
        let run = || {
            let site =
                Site::in_project(store, settings, operation, outside_paths(store, excerpts)?)?;
            self.run(site, Some(ledger_entry(store, excerpts, options)))
        };
        match options.mode {
            RunMode::DryRun => run(),
            RunMode::Write => as_unfinished(store, excerpts, options, run),
        }
    }

    /// The project knows its own private files. Another folder does not, and nor does it know those of
    /// another machine.
    fn keep_private(&self, settings: &Settings) -> Result<()> {
        let folder = self.other_folder.unwrap_or(&self.store.project.root);
        for excerpt in self.excerpts {
            let is_fetched = matches!(excerpt.revision, Revision::Fetched { .. });
            if self.other_folder.is_none() && !is_fetched {
                continue;
            }
            let objects = Revision::objects(self.store, [Some(&excerpt.revision), None])?;
            let view = View::of_revision(&objects, &excerpt.revision)?;
            let notes = view
                .notes
                .values()
                .filter(|note| excerpt.covers(&note.path));
            capture::keep_private_under(folder, &Vec::from_iter(notes), settings)
                .context("could not record which files are private, so nothing was written")?;
        }
        Ok(())
    }

    fn run(mut self, mut site: Site, entry: Option<LedgerEntry>) -> Result<RestoreReport> {
        // A file that is asked for by name must not pass for restored on the word of its stat.
        for excerpt in self.excerpts {
            site.refresh(&excerpt.paths)?;
        }
        let root = site.root().to_owned();
        let mut transaction = Transaction::default();
        let has_steps = !transaction
            .plan(site, |site| self.wanted(site))?
            .steps
            .is_empty();
        transaction.require_unused()?;
        if self.options.mode == RunMode::DryRun || !has_steps {
            let preview = transaction.preview();
            let changes_git = preview.sites.iter().any(|site| !site.report.git.is_empty());
            if self.options.mode == RunMode::DryRun || !changes_git {
                preview.add_to(&mut self.report);
                if self.report.is_empty() && !platform::exists(&root)? {
                    self.give_empty_folder(&transaction, &root)?;
                }
                return Ok(self.report);
            }
        }
        transaction.commit(entry)?.add_to(&mut self.report);
        Ok(self.report)
    }

    /// With no step to make it on the way, the folder would be missing after a success.
    fn give_empty_folder(&mut self, transaction: &Transaction, root: &Path) -> Result<()> {
        if self.options.mode == RunMode::Write {
            transaction.create_roots()?;
        }
        let root = text::show_path(root);
        let warning =
            format!("the snapshot has no file to bring back, so {root} is an empty folder");
        self.report.warnings.push(warning);
        Ok(())
    }

    fn wanted(&mut self, site: &Site) -> Result<Wanted> {
        // They may be about a scan that has since been taken again.
        self.report.notes.clear();
        self.report.warnings.clear();
        self.report.left_bulk.clear();
        let present = site.present()?;
        let mut changes = Vec::new();
        let mut outputs = Outputs::default();
        let mut states = Vec::new();
        for excerpt in self.excerpts {
            let target = View::of_revision(site.objects(), &excerpt.revision)?;
            let wanted = self.take_files(site.root(), &present, &target, excerpt)?;
            outputs.add(&target, excerpt.revision.time(), &wanted);
            changes.extend(wanted);
            let mut saved = RepoState::read_all(site.objects(), target.parts.git)?;
            saved.retain(|state| excerpt.covers(&join(&state.path(), b".git")));
            states.extend(saved);
        }
        if let Some(resumed) = self.resumed {
            changes = self.spare_later_work(site, resumed, changes)?;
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
            states.retain(|state| self.other_folder.is_none() && self.is_missing(site, state));
        }
        let whole = |state| WantedRepository {
            state,
            scope: RepositoryScope::Whole,
        };
        Ok(Wanted {
            changes,
            outputs,
            trust: self.trust(),
            repositories: states.into_iter().map(whole).collect(),
        })
    }

    /// Returns the changes, and reports what the excerpt lacks or leaves.
    fn take_files(
        &mut self,
        root: &Path,
        present: &View,
        target: &View,
        excerpt: &Excerpt,
    ) -> Result<Vec<Change>> {
        let picker = ExcerptPicker {
            root,
            present,
            target,
            excerpt,
            all_excerpts: self.excerpts,
            deletes: self.options.clean && !self.store.project.is_outside(),
            is_resumed: self.resumed.is_some(),
        };
        let PickedPaths { changes, left_bulk } = picker.pick()?;
        let report = &mut self.report;
        report.notes.extend(left_note(&left_bulk, target, excerpt)?);
        report.notes.extend(omitted_note(root, target, excerpt));
        report.warnings.extend(target.loss_warning(&excerpt.paths));
        report.left_bulk.extend(left_bulk);
        Ok(changes)
    }

    /// The outside store marks all of its snapshots as imported, so that none is pushed. What an archive
    /// could abuse that for, `import` has already left out.
    fn trust(&self) -> Trust {
        let is_foreign = |excerpt: &Excerpt| match excerpt.revision {
            Revision::Saved(_) if self.store.project.is_outside() => false,
            _ => excerpt.revision.is_foreign(),
        };
        if self.excerpts.iter().any(is_foreign) {
            Trust::Foreign
        } else {
            Trust::Own
        }
    }

    /// A linked worktree that was being tied to its repository when the restore ended has no index yet.
    fn is_missing(&self, site: &Site, state: &RepoState) -> bool {
        match Repository::locate(&under(site.root(), &state.path())) {
            Ok(Some(git_dir)) => self.resumed.is_some() && !git_dir.join("index").exists(),
            Ok(None) | Err(_) => true,
        }
    }

    fn spare_later_work(
        &mut self,
        site: &Site,
        resumed: &UnfinishedRestore,
        changes: Vec<Change>,
    ) -> Result<Vec<Change>> {
        let earlier = resumed.earlier_versions(self.store, site.objects())?;
        let mut wanted = Vec::new();
        let mut spared = Vec::new();
        for change in changes {
            match change.old {
                Some(old) if earlier.is_later_work(&change.path, old)? => spared.push(change.path),
                _ => wanted.push(change),
            }
        }
        if let Some(first) = spared.first() {
            self.report.warnings.push(format!(
                "left alone what has changed since the restore began: {}, such as {}. \
                 `claude-backup restore {} PATH` replaces one",
                text::count(spared.len(), "file"),
                text::printable(first),
                resumed.snapshot
            ));
        }
        Ok(wanted)
    }

    /// Whether a whole project is restored that was a repository, and is none now.
    fn misses_its_repository(&self) -> bool {
        self.other_folder.is_none()
            && self.store.record.git
            && !self.store.project.is_repository()
            && self.excerpts.iter().any(|excerpt| excerpt.paths == [""])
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
    let mut may_be_elsewhere = false;
    for note in target.notes.values() {
        if note.omitted
            && note.reason != Reason::Lost
            && excerpt.covers(&note.path)
            && platform::lstat(&under(root, &note.path)).is_err()
        {
            may_be_elsewhere |= note.is_about_bulk();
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
    let hint = if may_be_elsewhere {
        " `claude-backup recover PATH` looks in all snapshots."
    } else {
        ""
    };
    Some(format!("Not in the snapshot: {}.{hint}", missed.join(", ")))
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
    LedgerEntry::new(store, ActionKind::Restore, options.agent, &summary)
}
