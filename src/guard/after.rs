//! The events that can block nothing: the end of a tool call, of a turn and of a session, and its start.

use std::time::Instant;

use anyhow::Result;

use super::call::{Intent, ToolCall};
use super::edits::paths_to_save;
use super::event::Moment;
use super::hook_run::HookRun;
use super::record::{follow_up, pass_on_news, warn_if_no_worker, warn_if_unrecorded};
use super::warning::Warnings;
use crate::background::{self, Job};
use crate::capture::{self, CaptureOutcome, Novelty};
use crate::project::Project;
use crate::publish::LargeHistory;
use crate::shell::Class;
use crate::store::{Id, Store};
use crate::timeline::{Action, Checkpoint, Ledger, Touched, TurnStart};
use crate::{platform, restore, text};

pub fn observe(hook: &HookRun, warnings: &mut Warnings) -> Result<()> {
    let ended = match hook.event.moment {
        Moment::Stop => TurnStart::end_if_unprompted(&hook.event.session),
        Moment::SessionEnd => TurnStart::end(&hook.event.session),
        _ => Ok(()),
    };
    if let Err(error) = ended {
        warnings.once(
            "turn",
            format!("The end of the turn was not recorded: {error:#}."),
        );
    }
    let own = hook.own_project(warnings);
    match (hook.event.moment, &hook.event.call, own) {
        (
            _,
            Some(ToolCall {
                intent: Intent::Read,
                ..
            }),
            _,
        ) => Ok(()),
        (Moment::After | Moment::AfterFailure, Some(call), Some(own)) => {
            end_call(hook, call, &own, warnings)
        }
        (Moment::After | Moment::AfterFailure, Some(call), None) => {
            end_call_without_project(hook, call, warnings)
        }
        (_, _, None) => Ok(()),
        (Moment::SessionStart, _, Some(own)) => start_session(hook, &own, warnings),
        (Moment::SessionEnd, _, Some(own)) => {
            background::hand_over(&own, hook.settings, "session end")
        }
        (_, _, Some(own)) => end_turn(hook, &own, warnings),
    }
}

fn start_session(hook: &HookRun, own: &Project, warnings: &mut Warnings) -> Result<()> {
    let store = Store::create(own)?;
    let capture = hook.snapshot(&store, "session start", warnings)?;
    background::note_vanished(&store, &capture);
    pass_on_news(hook, &store, warnings);
    warn_if_no_worker(
        background::request(&store, hook.settings, Job::Check),
        warnings,
    );
    Ok(())
}

fn end_turn(hook: &HookRun, own: &Project, warnings: &mut Warnings) -> Result<()> {
    let store = Store::create(own)?;
    let capture = hook.snapshot(&store, "end of turn", warnings)?;
    background::note_vanished(&store, &capture);
    let closed = close_unreported(hook, &store, checkpoint_of(&capture), warnings);
    warn_if_unrecorded(closed, warnings);
    if background::is_hook_to_push(&store, hook.settings, capture.snapshot.seq)? {
        push_in_workers_place(hook, &store, warnings);
    }
    follow_up(hook, &store, &capture, warnings);
    Ok(())
}

fn push_in_workers_place(hook: &HookRun, store: &Store, warnings: &mut Warnings) {
    let message = "Background processes are being ended with the hook that starts them, so the backup \
        is pushed at the end of each turn instead.";
    warnings.once("workers are killed", message);
    let patience = hook.deadline.saturating_duration_since(Instant::now()) / 2;
    if let Err(failure) = background::push_now(store, LargeHistory::Defer, patience) {
        warnings.once(
            failure.headline(),
            format!("The backup push failed: {failure}"),
        );
    }
}

/// A call that the user declined or interrupted reports no end. It ended when the next one began, or
/// else by `now`.
fn close_unreported(
    hook: &HookRun,
    store: &Store,
    now: Checkpoint,
    warnings: &mut Warnings,
) -> Result<()> {
    let mut ledger = None;
    let mut open = Ledger::with_kept(store, &mut ledger, |ledger| ledger.open_actions())?;
    open.retain(|action| action.session == hook.event.session);
    for mut action in open {
        save_touched(hook, &mut action, "end of turn", warnings);
        Ledger::with_kept(store, &mut ledger, |ledger| {
            action.after = Some(ledger.next_start(&action)?.unwrap_or(now));
            action.unreported = true;
            ledger.amend(&action)?;
            ledger.close(&action)
        })?;
    }
    settle_background(hook, store, &mut ledger)
}

/// No snapshot of the other places that a command in the background reaches is taken when it reports back,
/// since it may not have begun. Each is taken at the end of the first turn by which it has changed.
fn settle_background(hook: &HookRun, store: &Store, ledger: &mut Option<Ledger>) -> Result<()> {
    let mut unsettled = Ledger::with_kept(store, ledger, |ledger| ledger.unsettled())?;
    unsettled.retain(|action| action.session == hook.event.session && action.is_background());
    for mut action in unsettled {
        for touched in action
            .touched
            .iter_mut()
            .filter(|touched| touched.after.is_none())
        {
            let store = store_of(touched)?;
            let after = snapshot_touched(hook, &store, touched, "end of turn")?;
            if tree_at(&store, after)? != tree_at(&store, touched.before)? {
                touched.after = Some(after);
            }
        }
        Ledger::with_kept(store, ledger, |ledger| ledger.amend(&action))?;
    }
    Ok(())
}

fn tree_at(store: &Store, checkpoint: Checkpoint) -> Result<Option<Id>> {
    let Some(seq) = checkpoint.seq() else {
        return Ok(None);
    };
    let snapshot = store.snapshot(&store.objects()?, seq)?;
    Ok(snapshot.map(|snapshot| snapshot.tree))
}

/// What the ledger knows of a call that has just ended.
enum KnownCall {
    Open(Box<Action>),
    /// A second installation of the hook has closed it already.
    Closed,
    /// It was read-only, or the agent has no hook before this kind of tool.
    Unrecorded,
}

/// A ledger that cannot be read knows nothing. Writing to it then fails too, which is reported.
fn look_up(
    hook: &HookRun,
    call: &ToolCall,
    store: &Store,
    ledger: &mut Option<Ledger>,
) -> KnownCall {
    let key = call.key(&hook.event.session);
    match Ledger::with_kept(store, ledger, |ledger| ledger.newest_with_key(&key)) {
        Ok(Some(action)) if action.ended.is_none() => KnownCall::Open(Box::new(action)),
        // A subagent's call can outlast the turn, at whose end it was given up.
        Ok(Some(action)) if action.unreported && !call.id.is_empty() => {
            KnownCall::Open(Box::new(action))
        }
        // Without an id, it may be an earlier call of the same command.
        Ok(Some(_)) if !call.id.is_empty() => KnownCall::Closed,
        Ok(_) | Err(_) => KnownCall::Unrecorded,
    }
}

fn end_call(hook: &HookRun, call: &ToolCall, own: &Project, warnings: &mut Warnings) -> Result<()> {
    let store = Store::create(own)?;
    let subject = hook.subject("after");
    let mut ledger = None;
    let mut capture = None;
    // Without its start, the call is known only by all that has changed since the last snapshot.
    let targets = paths_to_save(hook, &store, &mut ledger)
        .filter(|_| matches!(look_up(hook, call, &store, &mut ledger), KnownCall::Open(_)));
    if targets.is_some() {
        let request = hook.request(&subject, targets.as_deref());
        capture = Some(hook.snapshot_with(&store, request, warnings)?);
    } else if hook.risk.class != Class::ReadOnly {
        let opening = Ledger::open_ahead(&store);
        capture = Some(hook.snapshot(&store, &subject, warnings)?);
        ledger = opening.finish();
    }
    let written = match look_up(hook, call, &store, &mut ledger) {
        KnownCall::Open(action) => {
            // A command can look read-only now and not have been before it ran, such as a script that
            // rewrote itself.
            let after = match &capture {
                Some(capture) => capture,
                None => capture.insert(hook.snapshot(&store, &subject, warnings)?),
            };
            close(
                hook,
                *action,
                checkpoint_of(after),
                &store,
                &mut ledger,
                warnings,
            )
        }
        KnownCall::Unrecorded => {
            let action = whole_action(hook.action(call, own), capture.as_ref());
            let turn = hook.turn(warnings);
            let add = |ledger: &mut Ledger| ledger.add_in(turn.as_ref(), &action).map(drop);
            Ledger::with_kept(&store, &mut ledger, add)
        }
        KnownCall::Closed => Ok(()),
    };
    warn_if_unrecorded(written, warnings);
    match &capture {
        Some(capture) => follow_up(hook, &store, capture, warnings),
        None => pass_on_news(hook, &store, warnings),
    }
    Ok(())
}

/// The project may be what the command deleted, or the agent may work outside any.
fn end_call_without_project(
    hook: &HookRun,
    call: &ToolCall,
    warnings: &mut Warnings,
) -> Result<()> {
    let former = Project::enclosing(&platform::resolve(&hook.event.cwd))?;
    let Some(store) = Store::open(&former.unwrap_or_else(Project::outside))? else {
        return Ok(());
    };
    let mut ledger = None;
    if let KnownCall::Open(action) = look_up(hook, call, &store, &mut ledger) {
        let written = close(
            hook,
            *action,
            Checkpoint::Gone,
            &store,
            &mut ledger,
            warnings,
        );
        warn_if_unrecorded(written, warnings);
    }
    Ok(())
}

fn close(
    hook: &HookRun,
    mut action: Action,
    after: Checkpoint,
    store: &Store,
    ledger: &mut Option<Ledger>,
    warnings: &mut Warnings,
) -> Result<()> {
    let is_news = action.unreported || (hook.footprint.is_background && !action.is_background());
    action.unreported = false;
    if let Some(claim) = &mut action.claim {
        claim.is_background |= hook.footprint.is_background;
    }
    save_touched(hook, &mut action, &hook.subject("after"), warnings);
    if action.before.is_some() {
        action.after = Some(after);
    }
    action.failed = hook.event.moment == Moment::AfterFailure;
    Ledger::with_kept(store, ledger, |ledger| {
        if is_news {
            ledger.amend(&action)?;
        }
        ledger.close(&action)
    })
}

/// For a call whose start was not recorded: it is taken to have begun at the snapshot before.
fn whole_action(mut action: Action, capture: Option<&CaptureOutcome>) -> Action {
    action.ended = Some(Action::now());
    if let Some(capture) = capture {
        action.after = Some(checkpoint_of(capture));
        action.before = match &capture.novelty {
            Novelty::New {
                previous: Some(previous),
            } => Some(Checkpoint::Snapshot(previous.seq)),
            _ => action.after,
        };
    }
    action
}

fn checkpoint_of(capture: &CaptureOutcome) -> Checkpoint {
    Checkpoint::Snapshot(capture.snapshot.seq)
}

/// Saves how the other places that the action reached into stand after it.
fn save_touched(hook: &HookRun, action: &mut Action, subject: &str, warnings: &mut Warnings) {
    let is_settled_later = action.is_background() && hook.event.moment != Moment::Stop;
    for touched in &mut action.touched {
        if is_settled_later && !touched.is_routine {
            continue;
        }
        let saved =
            store_of(touched).and_then(|store| snapshot_touched(hook, &store, touched, subject));
        match saved {
            Ok(after) => touched.after = Some(after),
            Err(error) => {
                let root = text::printable(&touched.root);
                let message =
                    format!("No snapshot of {root} was taken after the command: {error:#}.");
                warnings.once(&touched.root, message);
            }
        }
    }
    action
        .touched
        .retain(|touched| !touched.is_routine || touched.after != Some(touched.before));
}

fn store_of(touched: &Touched) -> Result<Store> {
    Store::create(&touched.project()?)
}

fn snapshot_touched(
    hook: &HookRun,
    store: &Store,
    touched: &Touched,
    subject: &str,
) -> Result<Checkpoint> {
    let paths = touched.paths.iter().map(|path| text::unquote_path(path));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    if touched.is_routine {
        return capture::save_home(hook.settings, &paths, hook.deadline).map(Checkpoint::Snapshot);
    }
    let lock = store.lock(hook.deadline)?;
    restore::snapshot_after(store, hook.settings, &lock, &paths, subject)
}
