//! The ledger: listing actions, and undoing them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::answer::Answer;
use super::open::Workspace;
use super::viewer::{ContentScreen, Viewer};
use crate::restore::{self, Consent, UndoReport, UndoRequest};
use crate::store::Store;
use crate::timeline::{self, Change, LogEntry, LogFilter, LogQuery, Revision, View};

impl Workspace {
    /// `list` is one of [`LogQuery`]'s lists. The filter's paths are as the user typed them.
    pub fn log<T>(
        &self,
        filter: &LogFilter,
        list: impl FnOnce(&mut LogQuery) -> Vec<T>,
    ) -> Result<Answer<Vec<T>>> {
        let Some(store) = Store::open(&self.project)? else {
            return Ok(Answer::certain(Vec::new()));
        };
        let filter = self.with_absolute_paths(filter)?;
        let finder = restore::effect_finder(&store, &self.settings)?;
        let mut query = LogQuery::new(&finder, &filter);
        Ok(Answer {
            value: list(&mut query),
            warnings: query.into_warnings(),
        })
    }

    /// One action, with the diff of what it changed at the filter's paths. That is empty once its snapshots
    /// have been dropped.
    pub fn action(
        &self,
        id: i64,
        filter: &LogFilter,
        viewer: Viewer,
    ) -> Result<(LogEntry, String)> {
        let finder = restore::effect_finder(&self.store()?, &self.settings)?;
        let action = finder.require(id)?;
        let filter = self.with_absolute_paths(filter)?;
        let mut patch = String::new();
        for effect in finder.of(action)?.unwrap_or_default() {
            let sides = [effect.before.as_ref(), effect.after.as_ref()];
            let objects = Revision::objects(&effect.store, sides)?;
            let screen = ContentScreen::new(&effect.store, &self.settings, viewer)?;
            let before = View::of_any(&objects, effect.before.as_ref())?;
            let after = View::of_any(&objects, effect.after.as_ref())?;
            let is_shown =
                |change: &&Change| change.is_of_file() && filter.covers(&effect, &change.path);
            for change in effect.actions_changes().filter(is_shown) {
                let disclosure = screen.disclosure(&change.path, &[&before, &after])?;
                let shown = Change {
                    path: finder.shown_path(&effect, &change.path),
                    ..*change
                };
                patch += &timeline::patch(&objects, &shown, disclosure)?;
            }
        }
        Ok((timeline::describe(&finder, action), patch))
    }

    /// The request's paths are as the user typed them.
    pub fn undo(
        &self,
        store: &Store,
        request: &UndoRequest,
        viewer: Viewer,
        consent: Option<Consent>,
    ) -> Result<UndoReport> {
        let request = UndoRequest {
            only: self.meant_by_all(&request.only)?,
            ..request.clone()
        };
        let screen = |store: &Store, path: &[u8], views: &[&View]| {
            ContentScreen::new(store, &self.settings, viewer)?.disclosure(path, views)
        };
        restore::undo(store, &self.settings, &request, &screen, consent)
    }

    fn with_absolute_paths(&self, filter: &LogFilter) -> Result<LogFilter> {
        Ok(LogFilter {
            paths: self.meant_by_all(&filter.paths)?,
            ..filter.clone()
        })
    }

    fn meant_by_all(&self, arguments: &[PathBuf]) -> Result<Vec<PathBuf>> {
        arguments
            .iter()
            .map(|argument| self.meant_by(argument))
            .collect()
    }

    /// `log` prints paths from the project's root, and people copy those wherever they stand.
    fn meant_by(&self, argument: &Path) -> Result<PathBuf> {
        Ok(match &self.readings(argument)[..] {
            _ if self.relative(argument).is_none() => self.absolute(argument),
            [only] => self.project.path_of(only),
            _ => match self.newest_with(argument)?.found {
                Some(saved) => saved.store.project.path_of(&saved.path),
                None => self.absolute(argument),
            },
        })
    }
}
