//! `restore`: chooses the snapshot, and stops a bare `restore` from bringing back the damage itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::BString;

use super::open::Workspace;
use crate::error::usage;
use crate::restore::{
    self, Excerpt, RestoreOptions, RestoreReport, RunMode, UnfinishedRestore, Verb,
};
use crate::store::{Snapshot, Store};
use crate::timeline::{self, Action, Checkpoint, Counts, Ledger, Revision, View};
use crate::{platform, text};

impl Workspace {
    /// Like [`Self::split_reference`]. After an unfinished restore, `latest` means what it did for that one.
    pub fn split_restore_arguments<'a>(
        &self,
        arguments: &'a [PathBuf],
    ) -> Result<(Option<Revision>, &'a [PathBuf])> {
        let store = self.store()?;
        if let [first, paths @ ..] = arguments
            && first.as_os_str() == "latest"
            && !self.unfinished_restores(&store, paths)?.is_empty()
        {
            return Ok((None, paths));
        }
        self.split_reference(&store, arguments)
    }

    /// With no revision, what is left of an unfinished restore, or else the newest snapshot, provided that
    /// it has something to bring back.
    pub fn restore(
        &self,
        revision: Option<Revision>,
        paths: &[PathBuf],
        options: &RestoreOptions,
    ) -> Result<RestoreReport> {
        let store = self.store()?;
        if let Some(into) = &options.into {
            check_destination(into)?;
        }
        let Some(revision) = revision else {
            let unfinished = self.unfinished_restores(&store, paths)?;
            if !unfinished.is_empty() && options.into.is_none() {
                return self.finish_restores(&store, &unfinished, options);
            }
            let mut report = self.restore_newest(&store, paths, options)?;
            if let Some(earlier) = unfinished.first() {
                report.warnings.push(format!(
                    "the newest snapshot may hold only part of snapshot {}, whose restore is unfinished",
                    earlier.snapshot
                ));
            }
            return Ok(report);
        };
        let paths = self.scopes_to_restore(&store, &revision, paths, options)?;
        restore::restore_from(
            &store,
            &self.settings,
            &[Excerpt { revision, paths }],
            options,
        )
    }

    /// Those that named each of the paths. With no paths, all of them.
    fn unfinished_restores(
        &self,
        store: &Store,
        paths: &[PathBuf],
    ) -> Result<Vec<UnfinishedRestore>> {
        let mut unfinished = UnfinishedRestore::all(store)?;
        unfinished.retain(|earlier| {
            let is_named = |path: &PathBuf| {
                self.readings(path)
                    .iter()
                    .any(|path| earlier.paths.contains(path))
            };
            paths.iter().all(is_named)
        });
        Ok(unfinished)
    }

    fn finish_restores(
        &self,
        store: &Store,
        unfinished: &[UnfinishedRestore],
        options: &RestoreOptions,
    ) -> Result<RestoreReport> {
        let mut all = RestoreReport::new(options.mode);
        for earlier in unfinished {
            let seq = earlier.snapshot;
            let Some(source) = store.snapshot(&store.objects()?, seq)? else {
                earlier.abandon(store)?;
                bail!(
                    "the restore from snapshot {seq} was never finished, and that snapshot is no longer kept \
                     here. `claude-backup restore {seq}` looks for it on the remote"
                );
            };
            let report = restore::finish_restore(store, &self.settings, earlier, source, options)?;
            all.safety = report.safety;
            all.action = report.action;
            all.absorb(report);
        }
        all.notes.push(
            "This went on with a restore that was left unfinished. For anything else, name a snapshot by its number."
                .into(),
        );
        Ok(all)
    }

    fn scopes_to_restore(
        &self,
        store: &Store,
        revision: &Revision,
        paths: &[PathBuf],
        options: &RestoreOptions,
    ) -> Result<Vec<BString>> {
        let objects = store.objects()?;
        let view = View::of_revision(&objects, revision)?;
        let name = revision.to_string();
        match self.scopes(paths, &[&view], &name) {
            // An exact rewind may name a path that only the working tree has, and then removes it.
            Err(_) if options.clean => {
                let present = View::of_any(&objects, self.working_tree(store)?.as_ref())?;
                self.scopes(paths, &[&view, &present], &name)
            }
            scopes => scopes,
        }
    }

    fn restore_newest(
        &self,
        store: &Store,
        paths: &[PathBuf],
        options: &RestoreOptions,
    ) -> Result<RestoreReport> {
        let objects = store.objects()?;
        // The ledger only helps to choose. A broken one must not keep anybody from their files.
        let mut warnings = Vec::new();
        let recent = Ledger::with(store, |ledger| ledger.newest(200));
        let recent = recent.unwrap_or_else(|error| {
            warnings.push(format!(
                "the newest snapshot may be from after the damage; \
                the ledger cannot tell: {error:#}"
            ));
            Vec::new()
        });
        let snapshot = store
            .latest(&objects)?
            .context("there is no snapshot to restore from")?;
        let seq = snapshot.seq;
        let scopes = self.scopes(
            paths,
            &[&View::of(&objects, &snapshot)?],
            &format!("snapshot {seq}"),
        )?;
        let excerpts = [Excerpt {
            revision: Revision::Saved(snapshot),
            paths: scopes,
        }];

        let is_in_place = options.into.is_none();
        let follows_damage = recent
            .iter()
            .any(|action| is_destructive_and_led_to(action, seq));
        if is_in_place
            && paths.is_empty()
            && follows_damage
            && !self.brings_something_back(store, &excerpts, options)?
        {
            bail!(
                "the newest snapshot ({seq}) was taken after a destructive command, and has no file that is \
                 missing now. {} `claude-backup restore {seq}` restores it all the same",
                self.advice(store, paths)?
            );
        }
        let mut report = restore::restore_from(store, &self.settings, &excerpts, options)?;
        if is_in_place && report.is_empty() {
            bail!(
                "the newest snapshot ({seq}) has nothing that the working tree lacks, so it was taken after \
                 any damage. {}",
                self.advice(store, paths)?
            );
        }
        report.warnings.extend(warnings);
        Ok(report)
    }

    /// If it does not, the restore would only take away what has been done since.
    fn brings_something_back(
        &self,
        store: &Store,
        excerpts: &[Excerpt],
        options: &RestoreOptions,
    ) -> Result<bool> {
        let dry_run = RestoreOptions {
            mode: RunMode::DryRun,
            ..options.clone()
        };
        let plan = restore::restore_from(store, &self.settings, excerpts, &dry_run)?;
        Ok(!plan.git.is_empty() || plan.changes.iter().any(|step| step.verb == Verb::Create))
    }

    /// Says which snapshot the user is most likely after.
    fn advice(&self, store: &Store, paths: &[PathBuf]) -> Result<String> {
        let typed = |path: &PathBuf| format!(" {}", text::shell_word(&platform::path_bytes(path)));
        let paths: String = paths.iter().map(typed).collect();
        let mut advice = String::new();
        if let Some(action) = self.last_destructive_action(store)?
            && let Some(Checkpoint::Snapshot(seq)) = action.before
        {
            advice = format!(
                "Snapshot {seq} is from before `{}`: run `claude-backup restore {seq}{paths}`, or \
                 `claude-backup undo {}`.",
                action.summary, action.id
            );
        } else if let Some(seq) = before_last_loss(store)? {
            advice = format!(
                "Snapshot {seq} is from before the last loss: run `claude-backup restore {seq}{paths}`."
            );
        }
        advice += " `claude-backup list` shows them all.";
        Ok(advice.trim_start().into())
    }

    /// The newest that changed something and has not been undone.
    fn last_destructive_action(&self, store: &Store) -> Result<Option<Action>> {
        let finder = restore::effect_finder(store, &self.settings)?;
        let is_in_force = |action: &&Action| {
            action.destructive
                && !finder.undo_state.is_undone(action)
                && timeline::describe(&finder, action).paths.reversible
        };
        let mut recent = finder.history().actions.iter().rev().take(2000);
        Ok(recent.find(is_in_force).cloned())
    }
}

fn check_destination(into: &Path) -> Result<()> {
    let is_in_git_folder = into.iter().any(|name| name == ".git");
    if is_in_git_folder || (platform::exists(into)? && !into.is_dir()) {
        return Err(usage("--into takes a folder that is not inside .git"));
    }
    Ok(())
}

fn is_destructive_and_led_to(action: &Action, seq: u64) -> bool {
    action.destructive
        && action.after == Some(Checkpoint::Snapshot(seq))
        && action.before != action.after
}

/// The snapshot before the last removal of a file or, failing that, the last change. This is only a
/// suggestion, so damaged snapshots are passed over.
fn before_last_loss(store: &Store) -> Result<Option<u64>> {
    let objects = store.objects()?;
    let oldest = store.last_number()?.saturating_sub(200);
    let recent = store.readable_after(&objects, oldest)?.snapshots;
    let compare = |old: &Snapshot, new: &Snapshot| {
        Counts::between(&objects, old.parts(&objects)?, new.parts(&objects)?)
    };
    let mut before_last_change = None;
    for pair in recent.windows(2).rev() {
        let Ok(counts) = compare(&pair[0], &pair[1]) else {
            continue;
        };
        if counts.removed > 0 {
            return Ok(Some(pair[0].seq));
        }
        if counts.modified > 0 || counts.git {
            before_last_change.get_or_insert(pair[0].seq);
        }
    }
    Ok(before_last_change)
}
