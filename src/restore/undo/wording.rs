//! What an undo has to say besides its plan.

use anyhow::Result;
use bstr::BStr;

use super::choose::UndoChoice;
use super::request::{LeftPath, OnConflict, UndoRequest};
use super::reversal::UndoConflict;
use crate::store::repo_state::{RefValue, RepoState};
use crate::store::{Parts, join};
use crate::text;
use crate::timeline::{Action, ActionKind, Checkpoint, EffectFinder, ProjectHistory, Revision};

const NAMED_CONFLICTS: usize = 10;
const NAMED_PATHS: usize = 5;

pub fn refusal(conflicts: &[UndoConflict], on_conflict: OnConflict) -> String {
    let skipping = match on_conflict {
        OnConflict::Skip => "",
        OnConflict::Refuse | OnConflict::Overwrite => "`--skip-conflicts` undoes the rest, and ",
    };
    format!(
        "nothing was undone, because later work would be lost:\n{}\n\
         With the same arguments, {skipping}`--force` saves the present state first, then undoes all",
        list(conflicts)
    )
}

pub fn unsaved(finder: &EffectFinder, choice: &UndoChoice) -> Vec<LeftPath> {
    let mut unsaved = Vec::new();
    for suspect in choice.all() {
        unsaved.extend(
            suspect
                .unsaved()
                .into_iter()
                .map(|(effect, change)| LeftPath {
                    path: finder.shown_path(effect, &change.path),
                    action: suspect.action.id,
                    reason: change.reason.explanation().into(),
                }),
        );
    }
    unsaved
}

pub fn losses(finder: &EffectFinder, choice: &UndoChoice) -> Vec<String> {
    let grave = choice
        .all()
        .filter(|suspect| !suspect.is_all_unsaved_rebuildable());
    let mut warnings = Vec::from_iter(grave.filter_map(|suspect| suspect.unsaved_note(finder)));
    for effect in choice.suspects.iter().flat_map(|suspect| &suspect.effects) {
        warnings.extend(effect.lost.iter().map(|path| {
            let path = text::show_path(&effect.store.project.path_of(path));
            format!("what {path} held was lost to damage in the store, and is not brought back")
        }));
    }
    warnings
}

pub fn conflict_warning(conflicts: &[UndoConflict], on_conflict: OnConflict) -> Option<String> {
    if conflicts.is_empty() {
        return None;
    }
    Some(match on_conflict {
        OnConflict::Skip | OnConflict::Refuse => {
            format!("these are not undone:\n{}", list(conflicts))
        }
        OnConflict::Overwrite => {
            let paths: Vec<_> = conflicts.iter().map(|conflict| &conflict.path).collect();
            format!(
                "this overwrites later work in {}",
                text::first_names(&paths, NAMED_PATHS)
            )
        }
    })
}

fn list(conflicts: &[UndoConflict]) -> String {
    let mut lines = Vec::new();
    for conflict in conflicts.iter().take(NAMED_CONFLICTS) {
        lines.push(format!(
            "  {}: {}",
            text::printable(&conflict.path),
            conflict.reason
        ));
        lines.extend(conflict.lines.iter().map(|line| format!("    {line}")));
    }
    if let Some(more @ [_, ..]) = conflicts.get(NAMED_CONFLICTS..) {
        let paths: Vec<_> = more.iter().map(|conflict| &conflict.path).collect();
        lines.push(format!(
            "  and also {}",
            text::first_names(&paths, 4 * NAMED_CONFLICTS)
        ));
    }
    lines.join("\n")
}

/// One sentence for each reason, and one on how to take such a path after all.
pub fn left_notes(left: &[LeftPath]) -> Vec<String> {
    let Some(first) = left.first() else {
        return Vec::new();
    };
    let mut by_reason = Vec::from_iter(left);
    by_reason.sort_by_key(|left| &left.reason);
    let mut notes = Vec::new();
    for group in by_reason.chunk_by(|a, b| a.reason == b.reason) {
        let paths: Vec<_> = group.iter().map(|left| &left.path).collect();
        notes.push(format!(
            "Left alone: {} ({}).",
            text::first_names(&paths, NAMED_PATHS),
            group[0].reason
        ));
    }
    notes.push(format!(
        "To revert such a path too, name it: `claude-backup undo {} --only {}`.",
        first.action,
        text::shell_word(&first.path)
    ));
    notes
}

/// The ways in which undoing these actions may do more or less than the user expects.
pub fn caveats(finder: &EffectFinder, choice: &UndoChoice, request: &UndoRequest) -> Vec<String> {
    let history = finder.history();
    let mut notes = Vec::new();
    for suspect in choice.all() {
        if suspect.is_all_unsaved_rebuildable() {
            notes.extend(suspect.unsaved_note(finder));
        }
        if !request.load_dumps || suspect.action.dumps().is_empty() {
            notes.extend(suspect.out_of_reach_note());
        }
    }
    for suspect in &choice.suspects {
        let action = &suspect.action;
        if suspect.is_undone {
            notes.push(format!("Action {} has been undone before.", action.id));
        }
        if suspect.presumes_something() {
            notes.extend(overlap_note(history, choice, action));
        }
        if action.ended.is_none() || action.unreported {
            notes.push(format!(
                "Action {} never reported its end, so it is taken to have lasted until the next one began.",
                action.id
            ));
        }
    }
    for idle in choice.idle.iter().filter(|idle| idle.action.destructive) {
        notes.push(format!(
            "The destructive {} is not known to have changed any saved file, so this brings back nothing \
             that it took. `claude-backup recover PATH` looks in all snapshots.",
            idle.action.title()
        ));
    }
    let mut kinds = choice.suspects.iter().map(|suspect| suspect.action.kind);
    if !request.load_dumps
        && kinds.any(|kind| {
            matches!(
                kind,
                ActionKind::Command | ActionKind::Network | ActionKind::FileDelete
            )
        })
    {
        notes
            .push("Effects beyond files, such as on servers and databases, are not undone.".into());
    }
    notes
}

/// Names the others that ran at the same time, and whose effects are not all known either.
fn overlap_note(history: &ProjectHistory, choice: &UndoChoice, action: &Action) -> Option<String> {
    let from = action.before.and_then(Checkpoint::seq)?;
    let to = action.after.and_then(Checkpoint::seq)?;
    let mut ids = Vec::new();
    for (other, _) in history.during(from, to) {
        let is_chosen = choice
            .suspects
            .iter()
            .any(|chosen| chosen.action.id == other.id);
        if !is_chosen && !other.has_known_effects() {
            ids.push(other.id.to_string());
        }
    }
    (!ids.is_empty()).then(|| {
        format!(
            "Action {} overlapped with action {}, so some of the presumed changes may be the other's.",
            action.id,
            text::first_names(&ids, NAMED_CONFLICTS)
        )
    })
}

/// What the actions did to repositories that an undo leaves as it is.
pub fn repository_notes(choice: &UndoChoice) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for suspect in choice
        .suspects
        .iter()
        .filter(|suspect| suspect.presumes_something())
    {
        let id = suspect.action.id;
        for effect in &suspect.effects {
            let (Some(before), Some(after)) = (&effect.before, &effect.after) else {
                continue;
            };
            let objects = Revision::objects(&effect.store, [Some(before), Some(after)])?;
            let states = |revision: &Revision| {
                RepoState::read_all(&objects, Parts::read(&objects, revision.tree())?.git)
            };
            let earlier = states(before)?;
            for new in states(after)? {
                match earlier.iter().find(|old| old.about.path == new.about.path) {
                    Some(old) => notes.extend(switch_note(id, old, &new)),
                    None => notes.push(format!(
                        "Action {id} made the repository {}, which stays: undo never deletes one.",
                        text::printable(join(&new.path(), b".git"))
                    )),
                }
            }
        }
    }
    Ok(notes)
}

/// Files from one branch on top of another look like the user's own uncommitted work.
fn switch_note(id: i64, old: &RepoState, new: &RepoState) -> Option<String> {
    let branch = |state: &RepoState| match state.refs.get(BStr::new("HEAD"))? {
        RefValue::Symbolic(name) => name.strip_prefix(b"refs/heads/").map(text::shell_word),
        RefValue::Object(_) => None,
    };
    let [from, to] = [branch(old)?, branch(new)?];
    (from != to && new.path().is_empty()).then(|| {
        format!(
            "Action {id} switched from branch {from} to {to}, and undo changes only files. \
             `git switch --merge {from}` goes back."
        )
    })
}
