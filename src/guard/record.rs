//! The last step: the ledger, background work, and news from it. Nothing here changes the verdict, since
//! the snapshots are safe either way.

use anyhow::Result;

use super::decide::{Backup, Verdict};
use super::hook_run::HookRun;
use super::save::{Saved, SavedOutside};
use super::warning::Warnings;
use crate::capture::CaptureOutcome;
use crate::project::Project;
use crate::publish::{self, PushStatus};
use crate::store::Store;
use crate::timeline::{Action, Checkpoint, Ledger, LedgerOpening, Touched, TurnStart};
use crate::{background, text};

/// `action` is the tool call, as yet without snapshots.
pub fn record(
    hook: &HookRun,
    action: Action,
    mut saved: Saved,
    backup: &Backup,
    verdict: &Verdict,
    warnings: &mut Warnings,
) {
    let is_blocked = matches!(verdict, Verdict::Block(_));
    if !is_blocked {
        let ledger = saved.ledger.take().and_then(LedgerOpening::finish);
        let turn = hook.turn(warnings);
        warn_if_unrecorded(open_action(action, turn.as_ref(), &saved, ledger), warnings);
    }
    let Some(own) = saved.projects.iter().find(|project| project.is_own) else {
        return;
    };
    match backup {
        Backup::Done => follow_up(hook, &own.store, &own.capture, warnings),
        // The block has just given the news, and the agent's next try is the next push.
        _ if is_blocked => {}
        _ => {
            pass_on_notices(&own.store, warnings);
            let started = background::follow_capture(&own.store, hook.settings, &own.capture);
            warn_if_no_worker(started, warnings);
        }
    }
}

fn open_action(
    mut action: Action,
    turn: Option<&TurnStart>,
    saved: &Saved,
    mut ledger: Option<Ledger>,
) -> Result<()> {
    let mut own_store = None;
    for project in &saved.projects {
        let before = Checkpoint::Snapshot(project.capture.snapshot.seq);
        if project.is_own {
            action.before = Some(before);
            own_store = Some(project.store.clone());
        } else {
            let root = project.store.project.stored_name();
            action.touched.push(Touched {
                root,
                store: Some(project.store.record.id.clone()),
                before,
                after: None,
                paths: Vec::new(),
                is_routine: false,
            });
        }
    }
    if let Some(outside) = &saved.outside {
        action.touched.insert(0, touched_outside(outside));
    }
    if let Some(home) = &saved.home {
        action.touched.push(Touched {
            is_routine: true,
            ..touched_outside(home)
        });
    }
    if let Some(claim) = &mut action.claim {
        claim.dumps = saved
            .dumps
            .taken
            .iter()
            .map(|taken| taken.name.clone())
            .collect();
    }
    let store = match own_store {
        Some(store) => store,
        None if action.touched.is_empty() => return Ok(()),
        None => Store::outside()?,
    };
    Ledger::with_kept(&store, &mut ledger, |ledger| ledger.add_in(turn, &action))?;
    Ok(())
}

fn touched_outside(outside: &SavedOutside) -> Touched {
    Touched {
        root: Project::outside().stored_name(),
        store: None,
        before: Checkpoint::Snapshot(outside.seq),
        after: None,
        paths: outside
            .paths
            .iter()
            .map(|path| text::quote_path(path))
            .collect(),
        is_routine: false,
    }
}

pub fn warn_if_unrecorded(written: Result<()>, warnings: &mut Warnings) {
    if let Err(error) = written {
        let message =
            format!("This action was not recorded, so `undo` will not know it: {error:#}.");
        warnings.once("ledger", message);
    }
}

pub fn warn_if_no_worker(started: Result<()>, warnings: &mut Warnings) {
    if let Err(error) = started {
        warnings.once(
            "worker",
            format!("Nothing is being pushed in the background: {error:#}."),
        );
    }
}

pub fn follow_up(hook: &HookRun, store: &Store, capture: &CaptureOutcome, warnings: &mut Warnings) {
    pass_on_news(hook, store, warnings);
    warn_if_no_worker(
        background::follow_capture(store, hook.settings, capture),
        warnings,
    );
}

/// The worker has no terminal, so hooks tell the user what it ran into.
pub fn pass_on_news(hook: &HookRun, store: &Store, warnings: &mut Warnings) {
    pass_on_notices(store, warnings);
    let told = tell_of_failed_push(hook, store, warnings);
    warn_if_no_worker(told, warnings);
}

fn pass_on_notices(store: &Store, warnings: &mut Warnings) {
    for notice in store.take_notices() {
        warnings.always(notice);
    }
}

fn tell_of_failed_push(hook: &HookRun, store: &Store, warnings: &mut Warnings) -> Result<()> {
    let Some(remote) = publish::remote_for(&store.project, hook.settings)? else {
        return Ok(());
    };
    let status = PushStatus::read(store, &remote)?;
    let Some((_, failure)) = status.failure() else {
        return Ok(());
    };
    let last = match status.last_push() {
        Some(time) => format!("The last good push was {}", text::ago(time)),
        None => "No push has succeeded yet".into(),
    };
    warnings.once(
        failure.headline(),
        format!("The backup push failed: {failure} {last}; snapshots are kept on this machine meanwhile."),
    );
    Ok(())
}
