//! Records the changes that no hook has announced, as actions of their own.

use anyhow::Result;

use crate::store::{Objects, Parts, Store};
use crate::timeline::{self, Action, ActionKind, Checkpoint, Claim, Counts, Ledger, View};

pub(super) const WATCH_AGENT: &str = "watch";
/// A snapshot with this many changes says so in its subject.
const MANY: usize = 20;
/// A tool call that has been open for longer is taken to have died with its agent.
const LONGEST_CALL_MS: i64 = 30 * 60 * 1000;

pub(super) fn is_mass_change(counts: &Counts) -> bool {
    counts.total() >= MANY
}

pub(super) fn subject_of(counts: &Counts) -> String {
    if is_mass_change(counts) {
        format!("many files changed at once ({counts})")
    } else {
        "files changed".into()
    }
}

/// Whether a tool call that is under way answers for these changes. An action beside it would take them out
/// of its turn, should the user interrupt it.
pub(super) fn is_some_calls_doing(
    store: &Store,
    objects: &Objects,
    [old, new]: [Parts; 2],
) -> Result<bool> {
    let mut open = Ledger::with(store, |ledger| ledger.open_actions())?;
    open.retain(|action| {
        let is_recent = Action::now() - action.started < LONGEST_CALL_MS;
        action.is_tool_call() && action.may_change_files() && is_recent
    });
    for action in open {
        let Some(claim) = action.claim.as_ref().filter(|claim| claim.is_complete) else {
            return Ok(true);
        };
        let claimed = claim.within(&store.project, &store.project)?;
        let changes = View::new(objects, old)?.changes(&View::new(objects, new)?)?;
        if changes.iter().any(|change| claimed.may_touch(&change.path))
            && Ledger::with(store, |ledger| ledger.next_start(&action))?.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn record(
    store: &Store,
    session: &str,
    [from, to]: [u64; 2],
    counts: &Counts,
) -> Result<()> {
    let destructive = counts.removed > 0;
    let action = Action {
        started: Action::now(),
        ended: Some(Action::now()),
        session: session.into(),
        agent: WATCH_AGENT.into(),
        tool: WATCH_AGENT.into(),
        kind: if destructive {
            ActionKind::FileDelete
        } else {
            ActionKind::FileWrite
        },
        summary: timeline::summarize(&subject_of(counts)),
        before: Some(Checkpoint::Snapshot(from)),
        after: Some(Checkpoint::Snapshot(to)),
        destructive,
        claim: Some(Claim::default()),
        ..Action::default()
    };
    Ledger::with(store, |ledger| ledger.add(&action))?;
    Ok(())
}
