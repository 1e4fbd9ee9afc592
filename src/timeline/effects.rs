//! What an action changed, worked out from the snapshots around it.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use serde::Serialize;

use super::checkpoint::Checkpoint;
use super::ledger::{Action, ActionKind, Filter, Ledger};
use super::{Change, View};
use crate::project::Project;
use crate::store::repo_state::RepoState;
use crate::store::{Objects, Snapshot, Store};
use crate::text;

const LISTED_PATHS: usize = 1000;

/// An action's effect on one project, or on the paths outside any.
pub struct Effect {
    pub store: Store,
    /// `None` where the project's folder did not exist.
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
    pub changes: Vec<Change>,
    /// The refs, stashes and staged versions that it removed.
    pub git: Vec<String>,
    /// What the snapshots cover, for outside paths.
    pub paths: Vec<std::path::PathBuf>,
}

#[derive(Clone, Serialize)]
pub struct LogEntry {
    pub id: i64,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub session: String,
    pub agent: String,
    pub kind: ActionKind,
    pub tool: String,
    pub summary: String,
    /// The first thousand. Those outside this project are absolute.
    #[serde(serialize_with = "text::serialize_paths")]
    pub changed: Vec<BString>,
    pub changed_count: usize,
    pub git: Vec<String>,
    pub reversible: bool,
    pub before: Option<Checkpoint>,
    pub after: Option<Checkpoint>,
    pub destructive: bool,
    pub unresolved: bool,
    pub failed: bool,
    pub finished: bool,
    pub undone: bool,
}

/// Gives a store's working tree as a snapshot, or `None` if it is gone. It takes the paths, for the outside store.
pub type Present<'a> = &'a dyn Fn(&Store, &[std::path::PathBuf]) -> Result<Option<Snapshot>>;

pub struct Effects<'a> {
    store: &'a Store,
    present: Present<'a>,
    own_present: OnceCell<Option<Snapshot>>,
    pub undone: HashSet<i64>,
    /// The snapshots around each of our own restores and undos.
    own_spans: HashSet<(Option<Checkpoint>, Option<Checkpoint>)>,
}

impl<'a> Effects<'a> {
    pub fn new(store: &'a Store, present: Present<'a>) -> Result<Self> {
        let (undone, own) = Ledger::with(store, |ledger| {
            let of = |kind| {
                ledger.list(&Filter {
                    kind: Some(kind),
                    ..Filter::default()
                })
            };
            Ok((
                ledger.undone()?,
                [of(ActionKind::Restore)?, of(ActionKind::Undo)?].concat(),
            ))
        })?;
        let own_spans = own
            .iter()
            .map(|action| (action.before, action.after))
            .collect();
        Ok(Self {
            store,
            present,
            own_present: OnceCell::new(),
            undone,
            own_spans,
        })
    }

    /// `None` if a snapshot that it needs has been dropped. Places where nothing changed are left out.
    pub fn of(&self, action: &Action) -> Result<Option<Vec<Effect>>> {
        let mut places = Vec::new();
        // The tool call that ran one of our restores changed nothing of its own.
        let is_wrapper = !matches!(action.kind, ActionKind::Restore | ActionKind::Undo)
            && self.own_spans.contains(&(action.before, action.after));
        if let Some(before) = action
            .before
            .filter(|before| !is_wrapper && Some(*before) != action.after)
        {
            // One whose end was never reported lasts until the next began.
            let after = if action.after.is_some() {
                action.after
            } else {
                Ledger::with(self.store, |ledger| ledger.next_start(action))?
            };
            places.push((self.store.project.clone(), before, after, Vec::new()));
        }
        for touched in &action.touched {
            let paths = touched
                .paths
                .iter()
                .map(|path| text::unquote_path(path))
                .collect::<Result<_>>()?;
            places.push((
                Project::from_stored_name(&touched.root)?,
                touched.before,
                touched.after,
                paths,
            ));
        }
        let mut effects = Vec::new();
        for (project, before, after, paths) in places {
            let Some(store) = Store::open(&project)? else {
                return Ok(None);
            };
            let objects = store.objects()?;
            let read = |checkpoint| match checkpoint {
                Checkpoint::Gone => Some(None),
                Checkpoint::Snapshot(seq) => store.snapshot(&objects, seq).ok().flatten().map(Some),
            };
            let after = match after {
                Some(seq) => read(seq),
                None => Some(self.present_of(&store, &paths)?),
            };
            let Some((before, after)) = read(before).zip(after) else {
                return Ok(None);
            };
            let (old, new) = (
                View::of_any(&objects, before.as_ref())?,
                View::of_any(&objects, after.as_ref())?,
            );
            let mut changes = old.changes(&new)?;
            // What only came into or dropped out of the snapshots was neither created nor deleted.
            changes.retain(|change| match (change.old, change.new) {
                (None, _) => old.omission(&change.path).is_none(),
                (Some(item), None) if item.is_dir() => new.omission(&change.path).is_none(),
                _ => !change.path.is_empty() || before.is_some() == after.is_some(),
            });
            let git = git_losses(&objects, &old, &new)?;
            if !changes.is_empty() || !git.is_empty() {
                effects.push(Effect {
                    store,
                    before,
                    after,
                    changes,
                    git,
                    paths,
                });
            }
        }
        Ok(Some(effects))
    }

    fn present_of(&self, store: &Store, paths: &[std::path::PathBuf]) -> Result<Option<Snapshot>> {
        if store.dir != self.store.dir || store.project.is_outside() {
            return (self.present)(store, paths);
        }
        if self.own_present.get().is_none() {
            let _ = self.own_present.set((self.present)(store, paths)?);
        }
        Ok(self.own_present.get().cloned().flatten())
    }

    pub fn describe(&self, action: &Action) -> LogEntry {
        let effects = self.of(action).ok().flatten();
        let all = || effects.iter().flatten();
        let paths = |effect: &Effect| {
            let changed = effect.changes.iter().filter(|change| change.is_of_file());
            changed
                .map(|change| self.show(effect, &change.path))
                .collect::<Vec<_>>()
        };
        let mut changed: Vec<BString> = all().flat_map(paths).collect();
        let changed_count = changed.len();
        changed.truncate(LISTED_PATHS);
        LogEntry {
            id: action.id,
            time: action.started / 1000,
            session: action.session.clone(),
            agent: action.agent.clone(),
            kind: action.kind,
            tool: action.tool.clone(),
            summary: action.summary.clone(),
            changed,
            changed_count,
            git: all().flat_map(|effect| effect.git.clone()).collect(),
            reversible: all().next().is_some(),
            before: action.before,
            after: action.after,
            destructive: action.destructive,
            unresolved: action.unresolved,
            failed: action.failed,
            finished: action.ended.is_some(),
            undone: self.undone.contains(&action.id),
        }
    }

    /// A path of an effect, relative to the acting project if it is inside.
    pub fn show(&self, effect: &Effect, path: &[u8]) -> BString {
        self.store
            .project
            .display(&effect.store.project.path_of(path))
    }
}

/// What of the repositories' state is in `old` and not in `new`.
fn git_losses(objects: &Objects, old: &View, new: &View) -> Result<Vec<String>> {
    let mut losses = Vec::new();
    if old.parts.git == new.parts.git {
        return Ok(losses);
    }
    let later = RepoState::read_all(objects, new.parts.git)?;
    for before in RepoState::read_all(objects, old.parts.git)? {
        let place = if before.path().is_empty() {
            String::new()
        } else {
            format!("{}/", text::printable(before.path()))
        };
        match later
            .iter()
            .find(|after| after.about.path == before.about.path)
        {
            None => losses.push(format!("{place}.git")),
            Some(after) => {
                let lost = before.lost_in(after)?;
                let refs = lost.refs.keys().map(|name| {
                    text::printable(name.replacen("refs/heads/", "branch ", 1).replacen(
                        "refs/tags/",
                        "tag ",
                        1,
                    ))
                });
                let stashes = lost
                    .stashes
                    .iter()
                    .map(|stash| format!("stash \"{}\"", text::printable(&stash.message)));
                let staged = lost
                    .index
                    .iter()
                    .map(|entry| format!("staged {}", text::printable(entry.path.as_bstr())));
                let mut others = Vec::new();
                objects.diff(before.private, after.private, &mut |old, new| {
                    let lines = |file: &crate::store::Entry| {
                        objects
                            .blob(file.id)
                            .map_or(0, |content| content.lines().count())
                    };
                    let is_lost = |old: &crate::store::Entry| {
                        new.as_ref()
                            .is_none_or(|new| old.name == "config" && lines(new) < lines(old))
                    };
                    others.extend(
                        old.filter(|old| is_lost(old) && !old.name.starts_with(b"worktrees/"))
                            .map(|old| format!(".git/{}", text::printable(old.name))),
                    );
                })?;
                let is_hollow = before.about.index_base.is_some()
                    && after.head().is_some()
                    && after.about.index_base.is_none();
                others.extend(is_hollow.then(|| ".git/objects".into()));
                losses.extend(
                    refs.chain(stashes)
                        .chain(staged)
                        .chain(others)
                        .map(|loss| format!("{place}{loss}")),
                );
            }
        }
    }
    losses.dedup();
    Ok(losses)
}
