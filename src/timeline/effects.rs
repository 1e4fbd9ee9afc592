//! What an action changed, worked out from the snapshots around it.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::BString;
use serde::Serialize;

use super::action::{Action, ActionKind};
use super::checkpoint::Checkpoint;
use super::git_losses::git_losses;
use super::ledger::{Ledger, LogFilter};
use super::revision::Revision;
use super::view::{Change, View};
use crate::project::Project;
use crate::store::{Note, Objects, Reason, Store};
use crate::text;

const LISTED_PATHS: usize = 1000;

/// An action's effect on one project, or on the paths outside any.
pub struct ProjectEffect {
    pub store: Store,
    /// `None` where the project's folder did not exist.
    pub before: Option<Revision>,
    pub after: Option<Revision>,
    pub changes: Vec<Change>,
    /// The paths that it changed, and whose earlier content a repair could not bring back.
    pub lost: Vec<BString>,
    /// The refs, stashes and staged versions that it removed.
    pub git: Vec<String>,
    /// What the snapshots cover, if they are of paths outside any project.
    pub outside_paths: Vec<PathBuf>,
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
    /// Why its changes could not be worked out, in which case none are listed.
    #[serde(skip)]
    pub unreadable: Option<String>,
    /// Whether a snapshot that would show what it changed is no longer kept.
    #[serde(skip)]
    pub is_dropped: bool,
}

/// Scans a store's working tree, or the given paths for the outside store. `None` if the folder is gone.
type TreeScanner<'a> = Box<dyn Fn(&Store, &[PathBuf]) -> Result<Option<Revision>> + 'a>;

/// The stretch of one project's history that an action covers.
struct ActionSpan {
    project: Project,
    before: Checkpoint,
    /// `None` means that it lasts until now.
    after: Option<Checkpoint>,
    outside_paths: Vec<PathBuf>,
}

/// Works out the effects of the actions in one store's ledger.
pub struct EffectFinder<'a> {
    store: &'a Store,
    scan: TreeScanner<'a>,
    /// This store's working tree, which is scanned once at most.
    working_tree: OnceCell<Option<Revision>>,
    undone: HashSet<i64>,
    /// The snapshots around each of our own restores and undos.
    own_spans: HashSet<(Option<Checkpoint>, Option<Checkpoint>)>,
    /// For each snapshot that one of those began from and was killed, the id of the last that was.
    killed_at: HashMap<u64, i64>,
}

impl<'a> EffectFinder<'a> {
    pub fn new(store: &'a Store, scan: TreeScanner<'a>) -> Result<Self> {
        let mut own_spans = HashSet::new();
        let mut killed_at = HashMap::new();
        let undone = Ledger::with(store, |ledger| {
            for kind in [ActionKind::Restore, ActionKind::Undo] {
                let own = ledger.list(&LogFilter {
                    kind: Some(kind),
                    ..LogFilter::default()
                })?;
                own_spans.extend(own.iter().map(|action| (action.before, action.after)));
                for killed in own.iter().filter(|action| action.ended.is_none()) {
                    if let Some(Checkpoint::Snapshot(seq)) = killed.before {
                        let last = killed_at.entry(seq).or_insert(killed.id);
                        *last = killed.id.max(*last);
                    }
                }
            }
            ledger.undone()
        })?;
        Ok(Self {
            store,
            scan,
            working_tree: OnceCell::new(),
            undone,
            own_spans,
            killed_at,
        })
    }

    pub fn is_undone(&self, action: &Action) -> bool {
        self.undone.contains(&action.id)
    }

    /// `None` if a snapshot that it needs has been dropped; one that is damaged is an error. Projects in
    /// which nothing changed are left out.
    pub fn of(&self, action: &Action) -> Result<Option<Vec<ProjectEffect>>> {
        let mut effects = Vec::new();
        for span in self.spans(action)? {
            let effect = self.compare(span).with_context(|| {
                format!(
                    "what action {} changed cannot be read (`claude-backup verify` looks for damage)",
                    action.id
                )
            })?;
            let Some(effect) = effect else {
                return Ok(None);
            };
            if !effect.changes.is_empty() || !effect.git.is_empty() || !effect.lost.is_empty() {
                effects.push(effect);
            }
        }
        Ok(Some(effects))
    }

    fn spans(&self, action: &Action) -> Result<Vec<ActionSpan>> {
        let mut spans = Vec::from_iter(self.span_in_own_project(action)?);
        for touched in &action.touched {
            let paths = touched.paths.iter().map(|path| text::unquote_path(path));
            spans.push(ActionSpan {
                project: Project::from_stored_name(&touched.root)?,
                before: touched.before,
                after: touched.after,
                outside_paths: paths.collect::<Result<_>>()?,
            });
        }
        Ok(spans)
    }

    fn span_in_own_project(&self, action: &Action) -> Result<Option<ActionSpan>> {
        let Some(before) = action.before else {
            return Ok(None);
        };
        // When an agent runs `claude-backup undo`, both its tool call and the undo are recorded, between
        // the same snapshots. The changes are credited to the undo alone.
        let killed = before.seq().and_then(|seq| self.killed_at.get(&seq));
        let only_ran_ours = !matches!(action.kind, ActionKind::Restore | ActionKind::Undo)
            && (self.own_spans.contains(&(action.before, action.after))
                || killed.is_some_and(|id| *id > action.id));
        if only_ran_ours || action.after == Some(before) {
            return Ok(None);
        }
        // An action whose end was never reported lasts until the next one began.
        let after = match action.after {
            Some(after) => Some(after),
            None => Ledger::with(self.store, |ledger| ledger.next_start(action))?,
        };
        Ok(Some(ActionSpan {
            project: self.store.project.clone(),
            before,
            after,
            outside_paths: Vec::new(),
        }))
    }

    /// `None` if the store or one of the two snapshots is no longer kept.
    fn compare(&self, span: ActionSpan) -> Result<Option<ProjectEffect>> {
        let Some(store) = Store::open(&span.project)? else {
            return Ok(None);
        };
        let objects = store.objects()?;
        let SpanEnd::Known(before) = read_checkpoint(&store, &objects, span.before)? else {
            return Ok(None);
        };
        let after = match span.after {
            Some(after) => read_checkpoint(&store, &objects, after)?,
            None => SpanEnd::Known(self.working_tree_of(&store, &span.outside_paths)?),
        };
        let SpanEnd::Known(after) = after else {
            return Ok(None);
        };
        let objects = Revision::objects(&store, [before.as_ref(), after.as_ref()])?;
        let old = View::of_any(&objects, before.as_ref())?;
        let new = View::of_any(&objects, after.as_ref())?;
        let mut changes = old.changes(&new)?;
        // A path that only started or stopped being saved was neither created nor deleted. And a view of
        // a missing project has a root with the default mode, which is no change of mode.
        changes.retain(|change| match (change.old, change.new) {
            (None, _) => old.omission(&change.path).is_none(),
            (Some(item), None) if item.is_dir() => new.omission(&change.path).is_none(),
            _ => !change.path.is_empty() || before.is_some() == after.is_some(),
        });
        Ok(Some(ProjectEffect {
            lost: lost_only_before(&old, &new),
            git: git_losses(&old, &new)?,
            store,
            before,
            after,
            changes,
            outside_paths: span.outside_paths,
        }))
    }

    fn working_tree_of(
        &self,
        store: &Store,
        outside_paths: &[PathBuf],
    ) -> Result<Option<Revision>> {
        if store.dir != self.store.dir || store.project.is_outside() {
            return (self.scan)(store, outside_paths);
        }
        if let Some(known) = self.working_tree.get() {
            return Ok(known.clone());
        }
        let scanned = (self.scan)(store, outside_paths)?;
        Ok(self.working_tree.get_or_init(|| scanned).clone())
    }

    /// One action that cannot be read must not hide the rest of a log, so the entry holds the error.
    pub fn describe(&self, action: &Action) -> LogEntry {
        let mut entry = LogEntry {
            id: action.id,
            time: action.started / 1000,
            session: action.session.clone(),
            agent: action.agent.clone(),
            kind: action.kind,
            tool: action.tool.clone(),
            summary: action.summary.clone(),
            changed: Vec::new(),
            changed_count: 0,
            git: Vec::new(),
            reversible: false,
            before: action.before,
            after: action.after,
            destructive: action.destructive,
            unresolved: action.unresolved,
            failed: action.failed,
            finished: action.ended.is_some(),
            undone: self.is_undone(action),
            unreadable: None,
            is_dropped: false,
        };
        match self.of(action) {
            Ok(Some(effects)) => self.list_changes(&effects, &mut entry),
            Ok(None) => entry.is_dropped = true,
            Err(error) => entry.unreadable = Some(format!("{error:#}")),
        }
        entry
    }

    fn list_changes(&self, effects: &[ProjectEffect], entry: &mut LogEntry) {
        for effect in effects {
            let files = effect.changes.iter().filter(|change| change.is_of_file());
            entry
                .changed
                .extend(files.map(|change| self.shown_path(effect, &change.path)));
            entry.git.extend(effect.git.iter().cloned());
        }
        entry.reversible = !effects.is_empty();
        entry.changed_count = entry.changed.len();
        entry.changed.truncate(LISTED_PATHS);
    }

    /// A path of an effect, relative to the acting project if it is inside.
    pub fn shown_path(&self, effect: &ProjectEffect, path: &[u8]) -> BString {
        self.store
            .project
            .display(&effect.store.project.path_of(path))
    }
}

/// What an action left alone is lost from both of its snapshots.
fn lost_only_before(old: &View, new: &View) -> Vec<BString> {
    let is_lost = |note: &&Note| note.reason == Reason::Lost;
    let lost = old.notes.values().filter(is_lost);
    lost.filter(|note| new.notes.get(&note.path).filter(is_lost).is_none())
        .map(|note| note.path.clone())
        .collect()
}

enum SpanEnd {
    /// With `None` if the project's folder did not exist.
    Known(Option<Revision>),
    Dropped,
}

fn read_checkpoint(store: &Store, objects: &Objects, checkpoint: Checkpoint) -> Result<SpanEnd> {
    let Checkpoint::Snapshot(seq) = checkpoint else {
        return Ok(SpanEnd::Known(None));
    };
    Ok(match store.snapshot(objects, seq)? {
        Some(snapshot) => SpanEnd::Known(Some(Revision::Saved(snapshot))),
        None => SpanEnd::Dropped,
    })
}
