//! An action that an undo looks at, and what is to be said of the part of it that cannot be undone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::store::Reason;
use crate::timeline::{
    Action, AttributedChange, EffectFinder, ProjectEffect, UnsavedChange, Whose,
};
use crate::{sqlite, text};

const NAMED_PATHS: usize = 5;

/// An action, with all that differs between its snapshots.
pub struct Suspect {
    pub action: Action,
    pub effects: Vec<ProjectEffect>,
    pub is_undone: bool,
    /// The paths that undos of a part of it have reverted.
    pub undone_paths: HashSet<PathBuf>,
}

impl Suspect {
    pub fn has_undone(&self, effect: &ProjectEffect, entry: &AttributedChange) -> bool {
        let path = || effect.store.project.path_of(&entry.change.path);
        (self.is_undone && entry.is_the_actions())
            || (!self.undone_paths.is_empty() && self.undone_paths.contains(&path()))
    }

    pub fn unsaved(&self) -> Vec<(&ProjectEffect, &UnsavedChange)> {
        let each = self.effects.iter();
        each.flat_map(|effect| effect.unsaved.iter().map(move |change| (effect, change)))
            .collect()
    }

    pub fn is_all_unsaved_rebuildable(&self) -> bool {
        self.unsaved()
            .iter()
            .all(|(_, change)| change.reason == Reason::Rebuildable)
    }

    /// Whether it may have destroyed something that no snapshot has.
    pub fn has_unsaved_loss(&self) -> bool {
        self.action.destructive
            || !self.action.out_of_reach().is_empty()
            || self.unsaved().iter().any(|(_, change)| change.is_loss())
    }

    /// Sentences on an action that changed no saved file.
    pub fn why_beyond_undo(&self, finder: &EffectFinder) -> String {
        let adjective = if self.action.destructive {
            "destructive "
        } else {
            ""
        };
        let start = format!(
            "The {adjective}{} changed no saved file",
            self.action.title()
        );
        let details = Vec::from_iter(
            self.unsaved_note(finder)
                .into_iter()
                .chain(self.out_of_reach_note()),
        );
        if details.is_empty() {
            return format!("{start}, so undo cannot bring back whatever it took.");
        }
        format!("{start}. {}", details.join(" "))
    }

    pub fn unsaved_note(&self, finder: &EffectFinder) -> Option<String> {
        let describe = |(effect, change): (&ProjectEffect, &UnsavedChange)| {
            format!(
                "{} ({})",
                text::printable(finder.shown_path(effect, &change.path)),
                change.reason.explanation()
            )
        };
        let mut unsaved = self.unsaved();
        unsaved.sort_by_key(|(_, change)| !change.is_loss());
        let paths = Vec::from_iter(unsaved.into_iter().map(describe));
        (!paths.is_empty()).then(|| {
            format!(
                "Action {} changed what was not saved, and undo cannot take that back: {}.",
                self.action.id,
                text::first_names(&paths, NAMED_PATHS)
            )
        })
    }

    /// For an undo that loads no dump.
    pub fn out_of_reach_note(&self) -> Option<String> {
        let id = self.action.id;
        let lost = self.action.out_of_reach();
        match self.action.dumps() {
            [] if lost.is_empty() => None,
            [] => Some(format!(
                "Action {id} was to destroy {}, which no snapshot has.",
                text::first_names(lost, NAMED_PATHS)
            )),
            dumps => Some(format!(
                "A dump of {} was taken before action {id}: `claude-backup undo {id} --load-dumps` loads it.",
                text::first_names(dumps, NAMED_PATHS)
            )),
        }
    }

    pub fn presumes_something(&self) -> bool {
        let mut all = self.effects.iter().flat_map(|effect| &effect.changes);
        all.any(|entry| entry.whose == Whose::Presumed)
    }

    pub fn changed_something(&self) -> bool {
        self.effects.iter().any(ProjectEffect::changed_something)
    }

    /// Somebody else's change counts only if `only` names its very path.
    pub fn has_something_to_undo(&self, only: &[PathBuf]) -> bool {
        self.effects.iter().any(|effect| {
            let is_wanted = |entry: &AttributedChange| {
                if only.is_empty() {
                    return entry.is_the_actions();
                }
                let path = effect.store.project.path_of(&entry.change.path);
                only.contains(&path)
                    || (entry.is_the_actions() && only.iter().any(|scope| lies_at(&path, scope)))
            };
            let has_more_than_files = !effect.git.is_empty() || !effect.lost.is_empty();
            let mut pending = effect
                .changes
                .iter()
                .filter(|entry| !self.has_undone(effect, entry));
            pending.any(is_wanted) || (has_more_than_files && !self.is_undone && only.is_empty())
        })
    }
}

/// Whether `--only scope` takes the path in. A database's logs come with it.
pub fn lies_at(path: &Path, scope: &Path) -> bool {
    path.starts_with(scope)
        || sqlite::LOGS
            .iter()
            .any(|suffix| sqlite::beside(scope, suffix) == path)
}
