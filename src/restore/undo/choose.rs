//! Picks the actions that an undo is about.

use anyhow::{Context, Result, bail};

use crate::error::usage;
use crate::store::Store;
use crate::text;
use crate::timeline::{Action, ActionKind, EffectFinder, Ledger, LogFilter, ProjectEffect};

pub enum UndoSelection {
    /// The newest action that changed something and is neither an undo nor undone.
    Last,
    Action(i64),
    /// By the start of its id.
    Session(String),
}

/// At least one action, and the effects of all. Both are newest first.
#[derive(Default)]
pub struct ChosenActions {
    pub actions: Vec<Action>,
    pub effects: Vec<ProjectEffect>,
}

impl ChosenActions {
    /// An action that changed nothing is passed over.
    fn add(&mut self, finder: &EffectFinder, action: Action) -> Result<()> {
        let effects = finder.of(&action)?.with_context(|| {
            format!(
                "the snapshots around action {} are no longer kept, so it cannot be undone",
                action.id
            )
        })?;
        if !effects.is_empty() {
            self.actions.push(action);
            self.effects.extend(effects);
        }
        Ok(())
    }
}

pub fn choose(
    store: &Store,
    finder: &EffectFinder,
    selection: &UndoSelection,
) -> Result<ChosenActions> {
    let is_in_force =
        |action: &Action| action.kind != ActionKind::Undo && !finder.is_undone(action);
    let mut chosen = ChosenActions::default();
    let if_none = match selection {
        UndoSelection::Action(id) => {
            chosen.add(finder, Ledger::with(store, |ledger| ledger.require(*id))?)?;
            format!("action {id} changed no file, so there is nothing to undo")
        }
        UndoSelection::Last => {
            let all = Ledger::with(store, |ledger| ledger.list(&LogFilter::default()))?;
            for action in all.into_iter().filter(is_in_force) {
                chosen.add(finder, action)?;
                if !chosen.actions.is_empty() {
                    break;
                }
            }
            "no recorded action is left to undo. `claude-backup list` shows the snapshots to restore from".into()
        }
        UndoSelection::Session(session) => {
            for action in session_actions(store, session)?
                .into_iter()
                .filter(is_in_force)
            {
                chosen.add(finder, action)?;
            }
            format!(
                "session '{}' has no change left to undo",
                text::printable(session)
            )
        }
    };
    if chosen.actions.is_empty() {
        bail!(if_none);
    }
    Ok(chosen)
}

/// The actions of the session whose id is `start`, or else of the only one whose id starts with it.
fn session_actions(store: &Store, start: &str) -> Result<Vec<Action>> {
    let filter = LogFilter {
        session: Some(start.into()),
        ..LogFilter::default()
    };
    let mut actions = Ledger::with(store, |ledger| ledger.list(&filter))?;
    if actions.iter().any(|action| action.session == start) {
        actions.retain(|action| action.session == start);
    }
    let name = text::printable(start);
    let Some(first) = actions.first() else {
        bail!("there is no session '{name}'. `claude-backup log` lists them")
    };
    if actions.iter().any(|action| action.session != first.session) {
        return Err(usage(format!(
            "several sessions start with '{name}'. Give more of the id"
        )));
    }
    Ok(actions)
}

/// The ways in which undoing these actions may do more or less than the user expects.
pub fn caveats(store: &Store, actions: &[Action]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for action in actions {
        let mut others = Ledger::with(store, |ledger| ledger.overlapping(action))?;
        others.retain(|other| {
            other.before != other.after && actions.iter().all(|chosen| chosen.id != other.id)
        });
        if !others.is_empty() {
            let ids: Vec<_> = others.iter().map(|other| other.id.to_string()).collect();
            notes.push(format!(
                "Action {} overlapped with action {}, so some of these changes may be the other's.",
                action.id,
                ids.join(", ")
            ));
        }
        if action.ended.is_none() {
            notes.push(format!(
                "Action {} never reported its end, so all that changed until the next action counts as \
                 its doing.",
                action.id
            ));
        }
    }
    let reaches_beyond_files = |action: &Action| {
        matches!(
            action.kind,
            ActionKind::Command | ActionKind::Network | ActionKind::FileDelete
        )
    };
    if actions.iter().any(reaches_beyond_files) {
        notes
            .push("Effects beyond files, such as on servers and databases, are not undone.".into());
    }
    Ok(notes)
}
