//! The ledger: listing actions, and undoing them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::answer::Answer;
use super::look::SavedFile;
use super::open::Workspace;
use super::viewer::{ContentScreen, PrivateToday, Viewer};
use crate::error::not_found;
use crate::restore::{self, Consent, UndoReport, UndoRequest};
use crate::store::Store;
use crate::timeline::{self, Change, LogEntry, LogFilter, LogQuery, Revision, View};
use crate::{background, platform, text};

#[derive(Clone, Copy)]
pub enum ActionSide {
    Before(i64),
    After(i64),
}

#[derive(Serialize)]
pub struct RecordedSaves {
    #[serde(serialize_with = "text::serialize_paths")]
    pub recorded: Vec<BString>,
}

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

    /// A file as an action found or left it, without what others did to it meanwhile.
    pub fn file_around(&self, side: ActionSide, argument: &Path) -> Result<SavedFile> {
        let (ActionSide::Before(id) | ActionSide::After(id)) = side;
        let finder = restore::effect_finder(&self.store()?, &self.settings)?;
        let effects = finder.of(finder.require(id)?)?.ok_or_else(|| {
            not_found(format!(
                "the snapshots around action {id} are no longer kept"
            ))
        })?;
        let wanted = self.meant_by(argument)?;
        for effect in effects {
            let is_wanted = |change: &&Change| effect.store.project.path_of(&change.path) == wanted;
            // Of two changes to one path, the newer comes first.
            let mut changes = effect.actions_changes().filter(is_wanted);
            let (change, revision) = match side {
                ActionSide::Before(_) => (changes.last().map(|it| (it, it.old)), &effect.before),
                ActionSide::After(_) => (changes.next().map(|it| (it, it.new)), &effect.after),
            };
            if let (Some((change, Some(item))), Some(revision)) = (change, revision)
                && !item.is_dir()
            {
                let objects = Revision::objects(&effect.store, [Some(revision), None])?;
                let view = View::of_revision(&objects, revision)?;
                let private = PrivateToday::read(&effect.store, &self.settings, Viewer::User)?;
                return Ok(SavedFile {
                    is_private: private.covers(&change.path, &[&view])?,
                    store: effect.store.clone(),
                    revision: revision.clone(),
                    blob: item.id,
                });
            }
        }
        Err(not_found(format!(
            "action {id} has no such version of {}. `claude-backup log {id}` shows what it changed",
            text::show_path(argument)
        )))
    }

    /// Tells the ledger that the user has just saved these files in an editor.
    pub fn record_saves(&self, arguments: &[PathBuf]) -> Result<RecordedSaves> {
        // An editor writes through a link, so it is the link's target that has changed.
        let in_project = |argument: &PathBuf| {
            self.project
                .relative(&platform::resolve(&self.absolute(argument)))
        };
        let paths = BTreeSet::from_iter(arguments.iter().filter_map(in_project));
        let store = self.store_for_saving()?;
        let recorded = background::record_saves(&store, &self.settings, &Vec::from_iter(paths))?;
        Ok(RecordedSaves { recorded })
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
