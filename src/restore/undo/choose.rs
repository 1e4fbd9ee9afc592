//! Picks the actions that an undo is about.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::request::{UndoRequest, UndoSelection};
use super::suspect::Suspect;
use crate::error::{Refusal, not_found, usage};
use crate::text;
use crate::timeline::{Action, ActionKind, EffectFinder, Turn};

/// Every list is newest first.
#[derive(Default)]
pub struct UndoChoice {
    /// At least one.
    pub suspects: Vec<Suspect>,
    pub turn: Option<Turn>,
    /// The newer tool calls that changed no saved file.
    pub passed_over: Vec<Suspect>,
    /// The actions of the turn or session that changed no saved file.
    pub idle: Vec<Suspect>,
}

pub fn choose(finder: &EffectFinder, request: &UndoRequest) -> Result<UndoChoice> {
    let chooser = Chooser {
        finder,
        only: &request.only,
        load_dumps: request.load_dumps,
    };
    match &request.selection {
        UndoSelection::Last => chooser.last_action(),
        UndoSelection::Action(id) => chooser.action(*id),
        UndoSelection::Session(start) => chooser.session(start),
        UndoSelection::LastTurn => chooser.last_turn(),
        UndoSelection::Turn(id) => chooser.turn(*id),
        UndoSelection::LastUndo => chooser.last_undo(),
    }
}

struct Chooser<'a> {
    finder: &'a EffectFinder<'a>,
    only: &'a [PathBuf],
    load_dumps: bool,
}

impl Chooser<'_> {
    fn newest_first(&self) -> impl Iterator<Item = &Action> {
        self.finder.history().actions.iter().rev()
    }

    fn examine(&self, action: &Action) -> Result<Suspect> {
        let effects_of = |action: &Action| {
            self.finder.of(action)?.with_context(|| {
                format!(
                    "the snapshots around action {} are no longer kept, so it cannot be undone. Other actions \
                     can be undone by their numbers in `claude-backup log`, and `claude-backup recover PATH` \
                     looks in all snapshots",
                    action.id
                )
            })
        };
        let mut undone_paths = HashSet::new();
        for id in self.finder.undo_state.partial_undos(action) {
            // Without the undo's snapshots its paths are tried again, and found to be reverted already.
            for effect in self
                .finder
                .of(self.finder.require(*id)?)?
                .unwrap_or_default()
            {
                undone_paths.extend(
                    effect
                        .actions_changes()
                        .map(|change| effect.store.project.path_of(&change.path)),
                );
            }
        }
        Ok(Suspect {
            action: action.clone(),
            effects: effects_of(action)?,
            is_undone: self.finder.undo_state.is_undone(action),
            undone_paths,
        })
    }

    /// Sorts some actions into those that have something left to undo, and those that changed nothing.
    fn gather<'b>(&self, actions: impl IntoIterator<Item = &'b Action>) -> Result<UndoChoice> {
        let mut choice = UndoChoice::default();
        for action in actions {
            // What an undo has left as somebody else's can still be asked for by its path.
            let is_spent = self.only.is_empty() && self.finder.undo_state.is_undone(action);
            let has_dump_to_load =
                self.load_dumps && self.finder.undo_state.has_unloaded_dumps(action);
            if action.kind == ActionKind::Undo
                || (is_spent && !has_dump_to_load)
                || self.finder.only_ran_ours(action)
            {
                continue;
            }
            let suspect = self.examine(action)?;
            if has_dump_to_load || suspect.has_something_to_undo(self.only) {
                choice.suspects.push(suspect);
            } else if !suspect.changed_something() && action.is_tool_call() && self.only.is_empty()
            {
                choice.idle.push(suspect);
            }
        }
        Ok(choice)
    }

    fn last_action(&self) -> Result<UndoChoice> {
        let mut passed_over = Vec::new();
        for action in self
            .newest_first()
            .filter(|action| !action.is_editor_save())
        {
            let mut choice = self.gather([action])?;
            if !choice.suspects.is_empty() {
                self.require_no_unsaved_loss(
                    &passed_over,
                    &action.title(),
                    &action.id.to_string(),
                )?;
                choice.passed_over = passed_over;
                return Ok(choice);
            }
            passed_over.extend(choice.idle);
        }
        let rest = "`claude-backup list` shows the snapshots to restore from";
        Err(self.nothing_left("no recorded action", &passed_over, rest))
    }

    fn last_turn(&self) -> Result<UndoChoice> {
        let mut passed_over = Vec::new();
        for turn in self.finder.history().turns.iter().rev() {
            let mut choice = self.gather_turn(turn)?;
            if !choice.suspects.is_empty() {
                let argument = format!("--turn {}", turn.id);
                self.require_no_unsaved_loss(
                    &passed_over,
                    &format!("turn {}", turn.id),
                    &argument,
                )?;
                choice.passed_over = passed_over;
                return Ok(choice);
            }
            // Whoever has undone a turn was told then what that could not bring back.
            let mut actions = self
                .newest_first()
                .filter(|action| action.turn == Some(turn.id));
            if !actions.any(|action| self.finder.undo_state.is_undone(action)) {
                passed_over.extend(choice.idle);
            }
        }
        let rest = "`claude-backup log` lists the actions, including those that are in no turn";
        Err(self.nothing_left("no recorded turn", &passed_over, rest))
    }

    /// Somebody who asks for an undo after a destructive command means that command. If it took nothing that
    /// was saved, reverting the work before it would only add to the loss.
    fn require_no_unsaved_loss(
        &self,
        passed_over: &[Suspect],
        older: &str,
        argument: &str,
    ) -> Result<()> {
        let Some(newer) = passed_over
            .iter()
            .find(|suspect| suspect.has_unsaved_loss())
        else {
            return Ok(());
        };
        bail!(Refusal::Conflict(format!(
            "no file was put back. {} The newest that can be undone is {older}: if you mean that, \
             run `claude-backup undo {argument}`",
            newer.why_beyond_undo(self.finder)
        )))
    }

    fn nothing_left(&self, subject: &str, passed_over: &[Suspect], rest: &str) -> anyhow::Error {
        let mut message = format!("{subject} is left to undo{}.", self.scope_words());
        if let Some(suspect) = most_telling(passed_over) {
            message += &format!(" {}", suspect.why_beyond_undo(self.finder));
        }
        anyhow::anyhow!("{message} {rest}")
    }

    fn scope_words(&self) -> String {
        if self.only.is_empty() {
            return String::new();
        }
        let shown = self
            .only
            .iter()
            .map(|path| self.finder.acting().display(path));
        format!(" at {}", text::first_names(&Vec::from_iter(shown), 5))
    }

    fn gather_turn(&self, turn: &Turn) -> Result<UndoChoice> {
        let actions = self
            .newest_first()
            .filter(|action| action.turn == Some(turn.id));
        Ok(UndoChoice {
            turn: Some(turn.clone()),
            ..self.gather(actions)?
        })
    }

    fn turn(&self, id: i64) -> Result<UndoChoice> {
        let mut turns = self.finder.history().turns.iter();
        let turn = turns.find(|turn| turn.id == id).ok_or_else(|| {
            not_found(format!(
                "there is no turn {id}. `claude-backup log --turns` lists them"
            ))
        })?;
        self.require_some(self.gather_turn(turn)?, &format!("turn {id}"))
    }

    /// The session whose id is `start`, or else the only one whose id starts with it.
    fn session(&self, start: &str) -> Result<UndoChoice> {
        let mut actions: Vec<_> = self
            .newest_first()
            .filter(|action| action.session.starts_with(start))
            .collect();
        if actions.iter().any(|action| action.session == start) {
            actions.retain(|action| action.session == start);
        }
        let name = text::printable(start);
        let Some(first) = actions.first() else {
            bail!(not_found(format!(
                "there is no session '{name}'. `claude-backup log --sessions` lists them"
            )))
        };
        if actions.iter().any(|action| action.session != first.session) {
            return Err(usage(format!(
                "several sessions start with '{name}'. Give more of the id"
            )));
        }
        self.require_some(self.gather(actions)?, &format!("session '{name}'"))
    }

    fn require_some(&self, choice: UndoChoice, name: &str) -> Result<UndoChoice> {
        if choice.suspects.is_empty() {
            let why = most_telling(&choice.idle)
                .map(|idle| format!(". {}", idle.why_beyond_undo(self.finder)));
            bail!(
                "{name} has no change left to undo{}{}",
                self.scope_words(),
                why.unwrap_or_default()
            );
        }
        Ok(choice)
    }

    fn action(&self, id: i64) -> Result<UndoChoice> {
        let suspect = self.examine(self.finder.require(id)?)?;
        if suspect.changed_something() || !self.only.is_empty() || self.loads_dumps_of(&suspect) {
            return Ok(UndoChoice::of(suspect));
        }
        if !suspect.unsaved().is_empty()
            || !suspect.action.out_of_reach().is_empty()
            || !suspect.action.dumps().is_empty()
        {
            bail!(
                "no file was put back. {}",
                suspect.why_beyond_undo(self.finder)
            );
        }
        let mut message = format!("action {id} changed no saved file, so there is nothing to undo");
        for effect in &suspect.effects {
            if let Some(other) = effect
                .changes
                .iter()
                .find(|entry| entry.change.is_of_file())
            {
                let path = text::shell_word(&self.finder.shown_path(effect, other.telling_path()));
                message += &format!(
                    ". Others changed files meanwhile: `claude-backup undo {id} --only {path}` takes one back"
                );
                break;
            }
        }
        bail!(message)
    }

    fn last_undo(&self) -> Result<UndoChoice> {
        let mut all = self.newest_first();
        let undo = all
            .find(|action| self.finder.undo_state.can_be_redone(action))
            .context("there is no undo to take back. `claude-backup log --kind undo` lists them")?;
        if !undo.dumps().is_empty() {
            return self.action(undo.id);
        }
        self.examine(undo).map(UndoChoice::of)
    }

    fn loads_dumps_of(&self, suspect: &Suspect) -> bool {
        self.load_dumps && !suspect.action.dumps().is_empty()
    }
}

impl UndoChoice {
    pub fn all(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects
            .iter()
            .chain(&self.idle)
            .chain(&self.passed_over)
    }

    fn of(suspect: Suspect) -> Self {
        Self {
            suspects: vec![suspect],
            ..Self::default()
        }
    }
}

/// The one whose effects the user is most likely after, although they cannot be undone.
fn most_telling(idle: &[Suspect]) -> Option<&Suspect> {
    let with_loss = idle.iter().find(|suspect| suspect.has_unsaved_loss());
    with_loss.or_else(|| idle.iter().find(|suspect| !suspect.unsaved().is_empty()))
}
