//! The events that can block nothing: the end of a tool call, of a turn and of a session, and its start.

use anyhow::Result;

use super::call::{Intent, ToolCall};
use super::event::Moment;
use super::hook_run::HookRun;
use super::record::{follow_up, pass_on_news, warn_if_no_worker, warn_if_unrecorded};
use super::warning::Warnings;
use crate::background::{self, Job};
use crate::capture::{CaptureOutcome, Novelty};
use crate::project::Project;
use crate::shell::Class;
use crate::store::Store;
use crate::timeline::{Action, Checkpoint, Ledger, Touched};
use crate::{platform, restore, text};

pub fn observe(hook: &HookRun, warnings: &mut Warnings) -> Result<()> {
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
    follow_up(hook, &store, &capture, warnings);
    Ok(())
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
            ledger.close(&action)
        })?;
    }
    Ok(())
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
    if hook.risk.class != Class::ReadOnly {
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
            let action = ended(hook, *action, checkpoint_of(after), warnings);
            Ledger::with_kept(&store, &mut ledger, |ledger| ledger.close(&action))
        }
        KnownCall::Unrecorded => {
            let action = whole_action(hook.action(call, own), capture.as_ref());
            Ledger::with_kept(&store, &mut ledger, |ledger| ledger.add(&action).map(drop))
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
        let action = ended(hook, *action, Checkpoint::Gone, warnings);
        let written = Ledger::with_kept(&store, &mut ledger, |ledger| ledger.close(&action));
        warn_if_unrecorded(written, warnings);
    }
    Ok(())
}

fn ended(hook: &HookRun, mut action: Action, after: Checkpoint, warnings: &mut Warnings) -> Action {
    save_touched(hook, &mut action, &hook.subject("after"), warnings);
    if action.before.is_some() {
        action.after = Some(after);
    }
    action.failed = hook.event.moment == Moment::AfterFailure;
    action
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
    for touched in &mut action.touched {
        match snapshot_touched(hook, touched, subject) {
            Ok(after) => touched.after = Some(after),
            Err(error) => {
                let root = text::printable(&touched.root);
                let message =
                    format!("No snapshot of {root} was taken after the command: {error:#}.");
                warnings.once(&touched.root, message);
            }
        }
    }
}

fn snapshot_touched(hook: &HookRun, touched: &Touched, subject: &str) -> Result<Checkpoint> {
    let store = Store::create(&Project::from_stored_name(&touched.root)?)?;
    let paths = touched.paths.iter().map(|path| text::unquote_path(path));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let lock = store.lock(hook.deadline)?;
    restore::snapshot_after(&store, hook.settings, &lock, &paths, subject)
}
