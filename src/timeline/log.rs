//! Actions as `log` shows them: one by one, by turn and by session.

use std::collections::{BTreeSet, HashMap};

use bstr::BString;
use serde::Serialize;

use super::action::{Action, ActionKind};
use super::checkpoint::Checkpoint;
use super::effects::{EffectFinder, ProjectEffect};
use super::log_filter::LogFilter;
use super::turn::Turn;
use super::whose::Whose;
use crate::text;

const LISTED_PATHS: usize = 1000;

/// The files that some actions changed. Those outside this project are absolute.
#[derive(Clone, Default, Serialize)]
pub struct ChangedPaths {
    /// The first thousand.
    #[serde(serialize_with = "text::serialize_paths")]
    pub changed: Vec<BString>,
    pub changed_count: usize,
    /// Those among them that are only presumed to be the actions' doing.
    #[serde(serialize_with = "text::serialize_paths")]
    pub presumed: Vec<BString>,
    pub git: Vec<String>,
    /// The first thousand paths that changed and were not saved, so that they cannot be brought back.
    #[serde(serialize_with = "text::serialize_paths")]
    pub unsaved: Vec<BString>,
    /// What was destroyed that no file snapshot covers, and the dumps that were taken before.
    pub out_of_reach: Vec<String>,
    pub dumps: Vec<String>,
    /// Whether a dump was to be loaded. A load that fails may have written all the same.
    pub loads_dumps: bool,
    /// Whether something may have changed where no snapshot looks. It is worked out only if nothing else has.
    #[serde(skip)]
    pub may_be_unseen: bool,
    pub reversible: bool,
    /// Why some changes could not be worked out, in which case they are not listed.
    #[serde(skip)]
    pub unreadable: Option<String>,
    /// Whether a snapshot that would show some is no longer kept.
    #[serde(skip)]
    pub is_dropped: bool,
}

impl ChangedPaths {
    fn absorb(&mut self, other: &Self) {
        self.changed.extend(other.changed.iter().cloned());
        self.presumed.extend(other.presumed.iter().cloned());
        self.git.extend(other.git.iter().cloned());
        self.unsaved.extend(other.unsaved.iter().cloned());
        self.out_of_reach.extend(other.out_of_reach.iter().cloned());
        self.dumps.extend(other.dumps.iter().cloned());
        self.loads_dumps |= other.loads_dumps;
        self.may_be_unseen |= other.may_be_unseen;
        self.reversible |= other.reversible;
        self.unreadable = self.unreadable.take().or(other.unreadable.clone());
        self.is_dropped |= other.is_dropped;
    }

    /// Counts the paths, and keeps the first of them.
    fn finish(&mut self) {
        for paths in [&mut self.changed, &mut self.presumed, &mut self.unsaved] {
            let mut seen = BTreeSet::new();
            paths.retain(|path| seen.insert(path.clone()));
        }
        self.changed_count = self.changed.len();
        self.changed.truncate(LISTED_PATHS);
        self.presumed.truncate(LISTED_PATHS);
        self.unsaved.truncate(LISTED_PATHS);
    }
}

#[derive(Clone, Serialize)]
pub struct LogEntry {
    pub id: i64,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub session: String,
    pub agent: String,
    pub turn: Option<i64>,
    pub kind: ActionKind,
    pub tool: String,
    pub summary: String,
    #[serde(flatten)]
    pub paths: ChangedPaths,
    /// The first thousand of the changed files that were not there before, and of those that are gone.
    #[serde(serialize_with = "text::serialize_paths")]
    pub added: Vec<BString>,
    #[serde(serialize_with = "text::serialize_paths")]
    pub removed: Vec<BString>,
    /// The first thousand files that changed meanwhile, and are somebody else's doing.
    #[serde(serialize_with = "text::serialize_paths")]
    pub others: Vec<BString>,
    pub before: Option<Checkpoint>,
    pub after: Option<Checkpoint>,
    pub destructive: bool,
    pub unresolved: bool,
    pub background: bool,
    pub failed: bool,
    pub finished: bool,
    pub undone: bool,
    pub partly_undone: bool,
}

/// What the actions of a turn or a session add up to.
#[derive(Clone, Default, Serialize)]
pub struct ActionGroup {
    /// Their ids, oldest first.
    pub actions: Vec<i64>,
    /// The snapshot from before the first of them.
    pub before: Option<Checkpoint>,
    #[serde(flatten)]
    pub paths: ChangedPaths,
    pub destructive: bool,
    /// Whether they changed something, and all of that has been undone.
    pub undone: bool,
}

impl ActionGroup {
    /// `entries` are newest first.
    fn of(entries: &[LogEntry]) -> Self {
        let mut group = Self::default();
        for entry in entries.iter().rev() {
            group.actions.push(entry.id);
            group.before = group.before.or(entry.before);
            group.paths.absorb(&entry.paths);
            group.destructive |= entry.destructive;
        }
        group.paths.finish();
        let is_spent = |entry: &LogEntry| entry.undone || !entry.paths.reversible;
        group.undone = group.paths.reversible && entries.iter().all(is_spent);
        group
    }
}

#[derive(Clone, Serialize)]
pub struct TurnEntry {
    pub id: i64,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub session: String,
    pub agent: String,
    pub prompt: Option<String>,
    #[serde(flatten)]
    pub group: ActionGroup,
}

#[derive(Clone, Serialize)]
pub struct SessionEntry {
    pub session: String,
    pub agent: String,
    #[serde(serialize_with = "text::serialize_time")]
    pub started: i64,
    /// Of its newest action.
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub turns: Vec<i64>,
    /// Its first.
    pub prompt: Option<String>,
    #[serde(flatten)]
    pub group: ActionGroup,
}

/// Answers one filter. Every list is newest first.
pub struct LogQuery<'a> {
    finder: &'a EffectFinder<'a>,
    filter: &'a LogFilter,
    /// Why the answer may lack something.
    warnings: Vec<String>,
    /// How many actions could not be searched for the paths, since their snapshots have been dropped.
    unsearched: usize,
}

impl<'a> LogQuery<'a> {
    pub fn new(finder: &'a EffectFinder<'a>, filter: &'a LogFilter) -> Self {
        Self {
            finder,
            filter,
            warnings: Vec::new(),
            unsearched: 0,
        }
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        if self.unsearched > 0 {
            self.warnings.push(format!(
                "{} could not be searched for the path, since the snapshots around them are no longer kept",
                text::count(self.unsearched, "older action")
            ));
        }
        self.warnings
    }

    fn limit(&self) -> usize {
        self.filter.limit.unwrap_or(usize::MAX)
    }

    pub fn actions(&mut self) -> Vec<(Action, LogEntry)> {
        let limit = self.limit();
        let all = self.finder.history().actions.iter().rev();
        all.filter_map(|action| Some((action.clone(), self.entry(action)?)))
            .take(limit)
            .collect()
    }

    pub fn turns(&mut self) -> Vec<TurnEntry> {
        let history = self.finder.history();
        let mut by_turn: HashMap<i64, Vec<&Action>> = HashMap::new();
        for action in history.actions.iter().rev() {
            if let Some(turn) = action.turn {
                by_turn.entry(turn).or_default().push(action);
            }
        }
        let limit = self.limit();
        let listed = history.turns.iter().rev().filter_map(|turn| {
            let actions = by_turn.get(&turn.id).map_or(&[][..], Vec::as_slice);
            self.turn_entry(turn, actions)
        });
        listed.take(limit).collect()
    }

    fn turn_entry(&mut self, turn: &Turn, actions: &[&Action]) -> Option<TurnEntry> {
        let Turn { id, start } = turn;
        let filter = self.filter;
        let entries = self.entries(actions);
        // A turn in which the agent only talked is listed too, unless the filter is about actions.
        let stands_alone = filter.paths.is_empty()
            && filter.kind.is_none()
            && filter.finds_text_in(start.prompt.as_deref().map(str::as_bytes))
            && filter.turn.is_none_or(|wanted| wanted == *id)
            && filter.admits_session(&start.session, &start.agent, start.started);
        (stands_alone || !entries.is_empty()).then(|| TurnEntry {
            id: *id,
            time: start.started / 1000,
            session: start.session.clone(),
            agent: start.agent.clone(),
            prompt: start.prompt.clone(),
            group: ActionGroup::of(&entries),
        })
    }

    pub fn sessions(&mut self) -> Vec<SessionEntry> {
        let mut order = Vec::new();
        let mut by_session: HashMap<&str, Vec<&Action>> = HashMap::new();
        for action in self.finder.history().actions.iter().rev() {
            let actions = by_session.entry(&action.session).or_default();
            if actions.is_empty() {
                order.push(action.session.as_str());
            }
            actions.push(action);
        }
        let limit = self.limit();
        let listed = order
            .iter()
            .filter_map(|session| self.session_entry(&by_session[session]));
        listed.take(limit).collect()
    }

    fn session_entry(&mut self, actions: &[&Action]) -> Option<SessionEntry> {
        let entries = self.entries(actions);
        let newest = entries.first()?;
        let turns = self.finder.history().turns.iter();
        let turns: Vec<_> = turns
            .filter(|turn| turn.start.session == newest.session)
            .collect();
        Some(SessionEntry {
            session: newest.session.clone(),
            agent: newest.agent.clone(),
            started: entries.last()?.time,
            time: newest.time,
            turns: turns.iter().map(|turn| turn.id).collect(),
            prompt: turns.iter().find_map(|turn| turn.start.prompt.clone()),
            group: ActionGroup::of(&entries),
        })
    }

    /// With all of their paths, for a group to count.
    fn entries(&mut self, actions: &[&Action]) -> Vec<LogEntry> {
        actions
            .iter()
            .filter_map(|action| self.whole_entry(action))
            .collect()
    }

    fn entry(&mut self, action: &Action) -> Option<LogEntry> {
        let mut entry = self.whole_entry(action)?;
        entry.paths.finish();
        Some(entry)
    }

    /// `None` if the filter leaves it out.
    fn whole_entry(&mut self, action: &Action) -> Option<LogEntry> {
        if !self.filter.admits(action) {
            return None;
        }
        let entry = list_changes(self.finder, action, self.filter);
        self.warnings.extend(entry.paths.unreadable.clone());
        let prompt = self.finder.history().prompt_of(action);
        let words = prompt.into_iter().chain([action.summary.as_str()]);
        let paths = entry.paths.changed.iter().map(|path| path.as_slice());
        if !self
            .filter
            .finds_text_in(words.map(str::as_bytes).chain(paths))
        {
            return None;
        }
        if self.filter.paths.is_empty() {
            return Some(entry);
        }
        self.unsearched += usize::from(entry.paths.is_dropped);
        (entry.paths.reversible || !entry.paths.unsaved.is_empty()).then_some(entry)
    }
}

/// One action that cannot be read must not hide the rest of a log, so the entry holds the error.
pub fn describe(finder: &EffectFinder, action: &Action) -> LogEntry {
    let mut entry = list_changes(finder, action, &LogFilter::default());
    entry.paths.finish();
    entry
}

fn list_changes(finder: &EffectFinder, action: &Action, filter: &LogFilter) -> LogEntry {
    let undone = finder.undo_state.is_undone(action);
    let mut entry = LogEntry {
        id: action.id,
        time: action.started / 1000,
        session: action.session.clone(),
        agent: action.agent.clone(),
        turn: action.turn,
        kind: action.kind,
        tool: action.tool.clone(),
        summary: action.summary.clone(),
        paths: ChangedPaths::default(),
        added: Vec::new(),
        removed: Vec::new(),
        others: Vec::new(),
        before: action.before,
        after: action.after,
        destructive: action.destructive,
        unresolved: action.unresolved,
        background: action.is_background(),
        failed: action.failed,
        finished: action.ended.is_some(),
        undone,
        partly_undone: !undone && !finder.undo_state.partial_undos(action).is_empty(),
    };
    match finder.of(action) {
        Ok(Some(effects)) => {
            for effect in &effects {
                add_effect(&mut entry, finder, effect, filter);
            }
        }
        Ok(None) => entry.paths.is_dropped = true,
        Err(error) => entry.paths.unreadable = Some(format!("{error:#}")),
    }
    entry.paths.out_of_reach = action.out_of_reach().to_vec();
    entry.paths.dumps = action.dumps().to_vec();
    entry.paths.loads_dumps = action.claim.as_ref().is_some_and(|claim| claim.loads_dumps);
    entry.paths.may_be_unseen = !entry.paths.reversible && finder.may_have_unseen_effects(action);
    for paths in [&mut entry.added, &mut entry.removed, &mut entry.others] {
        paths.truncate(LISTED_PATHS);
    }
    entry
}

fn add_effect(
    entry: &mut LogEntry,
    finder: &EffectFinder,
    effect: &ProjectEffect,
    filter: &LogFilter,
) {
    let paths = &mut entry.paths;
    if filter.paths.is_empty() {
        paths.git.extend(effect.git.iter().cloned());
        paths.reversible |= effect.changed_something();
    }
    let unsaved = effect
        .unsaved
        .iter()
        .filter(|change| filter.covers(effect, &change.path));
    paths
        .unsaved
        .extend(unsaved.map(|change| finder.shown_path(effect, &change.path)));
    for attributed in &effect.changes {
        let change = &attributed.change;
        if !filter.covers(effect, &change.path) {
            continue;
        }
        paths.reversible |= attributed.is_the_actions();
        if !change.is_of_file() {
            continue;
        }
        let shown = finder.shown_path(effect, &change.path);
        match change.files() {
            [None, _] if attributed.is_the_actions() => entry.added.push(shown.clone()),
            [_, None] if attributed.is_the_actions() => entry.removed.push(shown.clone()),
            _ => {}
        }
        match attributed.whose {
            Whose::Own => paths.changed.push(shown),
            Whose::Presumed => {
                paths.presumed.push(shown.clone());
                paths.changed.push(shown);
            }
            Whose::Anothers(_) => entry.others.push(shown),
        }
    }
}
