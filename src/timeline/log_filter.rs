//! Which actions a `log` is about.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::glob::wildmatch;

use super::action::{Action, ActionKind};
use super::effects::ProjectEffect;
use crate::platform;

#[derive(Clone, Default, PartialEq)]
pub struct LogFilter {
    /// The start of a session's id.
    pub session: Option<String>,
    pub agent: Option<String>,
    pub kind: Option<ActionKind>,
    pub turn: Option<i64>,
    /// Only the actions that belong to no turn.
    pub no_turn: bool,
    /// Text that the prompt, the summary or a changed path holds, in any case.
    pub grep: Option<String>,
    /// In seconds.
    pub since: Option<i64>,
    /// Only the actions that changed something at or under one of these absolute paths, which may be globs.
    pub paths: Vec<PathBuf>,
    pub limit: Option<usize>,
}

impl LogFilter {
    /// Whether it leaves anything out, its limit aside.
    pub fn is_narrowed(&self) -> bool {
        let all = Self {
            limit: self.limit,
            ..Self::default()
        };
        *self != all
    }

    /// By all that can be told without its snapshots.
    pub(super) fn admits(&self, action: &Action) -> bool {
        self.admits_session(&action.session, &action.agent, action.started)
            && self.kind.is_none_or(|kind| kind == action.kind)
            && self.turn.is_none_or(|turn| Some(turn) == action.turn)
            && !(self.no_turn && action.turn.is_some())
    }

    pub(super) fn finds_text_in<'t>(&self, texts: impl IntoIterator<Item = &'t [u8]>) -> bool {
        self.grep.as_ref().is_none_or(|grep| {
            let wanted = platform::folded(grep.as_bytes());
            let mut texts = texts.into_iter();
            texts.any(|text| platform::folded(text).contains_str(&wanted))
        })
    }

    pub(super) fn admits_session(&self, session: &str, agent: &str, started: i64) -> bool {
        self.session
            .as_ref()
            .is_none_or(|start| session.starts_with(start))
            && self.agent.as_ref().is_none_or(|wanted| wanted == agent)
            && self.since.is_none_or(|since| started / 1000 >= since)
    }

    pub fn covers(&self, effect: &ProjectEffect, path: &[u8]) -> bool {
        if self.paths.is_empty() {
            return true;
        }
        let path = effect.store.project.path_of(path);
        let matches = |pattern: &Path| {
            let [pattern, path] = [pattern, &path].map(platform::path_bytes);
            wildmatch(pattern.as_ref(), path.as_ref(), wildmatch::Mode::empty())
        };
        self.paths
            .iter()
            .any(|wanted| path.starts_with(wanted) || matches(wanted))
    }
}
