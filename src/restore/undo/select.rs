//! Picks the changes that an undo reverts, from all that differ around the chosen actions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::choose::UndoChoice;
use super::request::{LeftPath, UndoRequest};
use super::suspect::{Suspect, lies_at};
use crate::store::Store;
use crate::text;
use crate::timeline::{Alibi, AttributedChange, EffectFinder, ProjectEffect, Whose};

pub struct PickedChange<'a> {
    pub action: i64,
    pub effect: &'a ProjectEffect,
    pub entry: &'a AttributedChange,
    /// An earlier undo has reverted it.
    pub was_undone: bool,
}

/// One project's share of an undo.
pub struct ProjectShare<'a> {
    pub store: &'a Store,
    /// Newest first.
    pub changes: Vec<PickedChange<'a>>,
    /// Those whose git state comes back.
    pub git: Vec<&'a ProjectEffect>,
    pub outside_paths: Vec<PathBuf>,
}

#[derive(Default)]
pub struct PickedChanges<'a> {
    /// Outer projects come first, so that a worktree finds its repository back.
    pub projects: Vec<ProjectShare<'a>>,
    pub left: Vec<LeftPath>,
    /// The ids of the actions that keep some change of their own.
    pub in_part: BTreeSet<i64>,
}

/// A path that `--only` names.
struct OnlyPath<'a> {
    path: &'a Path,
    /// None of the changes there are the actions', so the user can only mean the others.
    takes_others: bool,
}

pub fn select<'a>(
    finder: &'a EffectFinder,
    choice: &'a UndoChoice,
    request: &UndoRequest,
) -> Result<PickedChanges<'a>> {
    let only = request
        .only
        .iter()
        .map(|path| read_only_path(finder, choice, path));
    let only = only.collect::<Result<Vec<_>>>()?;
    let mut picked = PickedChanges::default();
    // An action that is passed over may be what the user is really after, so its doubtful paths are named too.
    for suspect in choice.all() {
        for effect in &suspect.effects {
            picked.add(finder, choice, suspect, effect, &only);
        }
    }
    picked
        .projects
        .retain(|share| !share.changes.is_empty() || !share.git.is_empty());
    if request.load_dumps {
        picked.share_of(&finder.history().store);
    }
    picked
        .projects
        .sort_by(|a, b| a.store.project.root.cmp(&b.store.project.root));
    for share in &mut picked.projects {
        share
            .changes
            .sort_by_key(|picked| std::cmp::Reverse(picked.entry.done_by));
    }
    // A path that is reverted for one action is not left for another.
    let mut seen = BTreeSet::new();
    if !picked.left.is_empty() {
        let all = picked.projects.iter().flat_map(|share| &share.changes);
        seen.extend(all.map(|picked| finder.shown_path(picked.effect, &picked.entry.change.path)));
    }
    picked.left.retain(|left| seen.insert(left.path.clone()));
    picked.left.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(picked)
}

fn read_only_path<'a>(
    finder: &EffectFinder,
    choice: &UndoChoice,
    path: &'a Path,
) -> Result<OnlyPath<'a>> {
    let mut is_found = false;
    let mut takes_others = true;
    for effect in choice.suspects.iter().flat_map(|suspect| &suspect.effects) {
        is_found |= !effect.git.is_empty() && covers_git(path, effect);
        for entry in &effect.changes {
            if lies_at(&effect.store.project.path_of(&entry.change.path), path) {
                is_found = true;
                takes_others &= !entry.is_the_actions();
            }
        }
    }
    if !is_found {
        let path = text::shell_word(&finder.acting().display(path));
        bail!(
            "{path} is not among what that changed, so nothing was undone. \
             `claude-backup log --path {path}` lists the actions that changed it"
        );
    }
    Ok(OnlyPath { path, takes_others })
}

fn covers_git(path: &Path, effect: &ProjectEffect) -> bool {
    effect.store.project.root.join(".git").starts_with(path)
}

impl<'a> PickedChanges<'a> {
    fn add(
        &mut self,
        finder: &EffectFinder,
        choice: &UndoChoice,
        suspect: &Suspect,
        effect: &'a ProjectEffect,
        only: &[OnlyPath],
    ) {
        let action = suspect.action.id;
        let mut changes = Vec::new();
        for entry in &effect.changes {
            let was_undone = suspect.has_undone(effect, entry);
            if is_wanted(effect, entry, only) {
                changes.push(PickedChange {
                    action,
                    effect,
                    entry,
                    was_undone,
                });
            } else if let Whose::Anothers(alibi) = entry.whose {
                // What one of these actions did during another is reverted, and so not left.
                let is_author = |other: &Suspect| alibi == Alibi::NamedBy(other.action.id);
                if entry.change.is_of_file()
                    && only.is_empty()
                    && !choice.suspects.iter().any(is_author)
                {
                    self.left.push(LeftPath {
                        path: finder.shown_path(effect, entry.telling_path()),
                        action,
                        reason: alibi.explanation(),
                    });
                }
            } else if !was_undone {
                self.in_part.insert(action);
            }
        }
        let wants_git = only.is_empty() || only.iter().any(|only| covers_git(only.path, effect));
        if !effect.git.is_empty() && !wants_git {
            self.in_part.insert(action);
        }
        let share = self.share_of(&effect.store);
        share.changes.extend(changes);
        share.outside_paths.extend(effect.outside_paths.clone());
        if !effect.git.is_empty() && wants_git {
            share.git.push(effect);
        }
    }

    fn share_of(&mut self, store: &'a Store) -> &mut ProjectShare<'a> {
        let known = self
            .projects
            .iter()
            .position(|share| share.store.dir == store.dir);
        let position = known.unwrap_or_else(|| {
            self.projects.push(ProjectShare {
                store,
                changes: Vec::new(),
                git: Vec::new(),
                outside_paths: Vec::new(),
            });
            self.projects.len() - 1
        });
        &mut self.projects[position]
    }
}

fn is_wanted(effect: &ProjectEffect, entry: &AttributedChange, only: &[OnlyPath]) -> bool {
    if only.is_empty() {
        return entry.is_the_actions();
    }
    let path = effect.store.project.path_of(&entry.change.path);
    only.iter().any(|only| {
        let is_folder_above = only.path.starts_with(&path) && !entry.change.is_of_file();
        (lies_at(&path, only.path) || is_folder_above)
            && (entry.is_the_actions() || only.takes_others)
    })
}
