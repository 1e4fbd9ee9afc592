//! What an action changed, worked out from the snapshots around it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::action::{Action, ActionKind, Touched};
use super::appends::{AppendSearch, KnownLogs};
use super::change::Change;
use super::checkpoint::Checkpoint;
use super::claim::Claim;
use super::git_losses::git_losses;
use super::history::{NOW, ProjectHistory};
use super::real_changes::{left_unsaved, lost_only_before, real_changes};
use super::revision::Revision;
use super::undone::UndoState;
use super::unsaved::{UnsavedChange, has_blind_spot, unsaved_changes};
use super::whose::{Alibi, AttributedChange, Attribution, Whose};
use crate::error::not_found;
use crate::project::Project;
use crate::store::{Stamp, Store};
use crate::{platform, text};

/// An action's effect on one project, or on the paths outside any.
pub struct ProjectEffect {
    pub store: Store,
    /// `None` where the project's folder did not exist.
    pub before: Option<Revision>,
    pub after: Option<Revision>,
    /// All that differs, whoever did it. Of two changes to one path, the newer comes first.
    pub changes: Vec<AttributedChange>,
    /// The paths that it changed, and whose earlier content a repair could not bring back.
    pub lost: Vec<BString>,
    /// What it may have changed of the things that were not saved.
    pub unsaved: Vec<UnsavedChange>,
    /// The files that it may have left there, and that the later snapshot does not hold.
    pub left_unsaved: BTreeMap<BString, Option<Stamp>>,
    /// The refs, stashes and staged versions that it removed.
    pub git: Vec<String>,
    /// What the snapshots cover, if they are of paths outside any project.
    pub outside_paths: Vec<PathBuf>,
}

impl ProjectEffect {
    /// Those that are its own or presumed.
    pub fn actions_changes(&self) -> impl Iterator<Item = &Change> {
        let its = self.changes.iter().filter(|entry| entry.is_the_actions());
        its.map(|entry| &entry.change)
    }

    pub fn changed_something(&self) -> bool {
        self.actions_changes().next().is_some() || !self.git.is_empty() || !self.lost.is_empty()
    }
}

/// Scans a store's working tree, or the given paths for the outside store. `None` if the folder is gone.
type TreeScanner<'a> = Box<dyn Fn(&Store, &[PathBuf]) -> Result<Option<Revision>> + 'a>;

/// What has been read of one project.
struct OpenProject {
    history: ProjectHistory,
    logs: KnownLogs,
    /// It is scanned once at most.
    working_tree: OnceCell<Option<Revision>>,
}

/// The stretch of one project's history that an action covers.
struct ActionSpan {
    project: Rc<OpenProject>,
    before: Checkpoint,
    /// `None` means that it lasts until now.
    after: Option<Checkpoint>,
    outside_paths: Vec<PathBuf>,
}

/// One end of a span.
#[derive(Clone)]
struct SpanEnd {
    /// `None` if the project's folder did not exist.
    revision: Option<Revision>,
    /// Its place among the snapshots.
    number: u64,
}

/// Works out the effects of the actions in one store's ledger.
pub struct EffectFinder<'a> {
    own: Rc<OpenProject>,
    others: RefCell<HashMap<PathBuf, Rc<OpenProject>>>,
    scan: TreeScanner<'a>,
    pub undo_state: UndoState,
    /// The snapshots around each of our own restores and undos.
    own_spans: HashSet<(Option<Checkpoint>, Option<Checkpoint>)>,
    /// For each snapshot that one of those began from and was killed, the id of the last that was.
    killed_at: HashMap<u64, i64>,
}

impl<'a> EffectFinder<'a> {
    pub fn new(store: &Store, scan: TreeScanner<'a>) -> Result<Self> {
        let own = open_project(store)?;
        let mut own_spans = HashSet::new();
        let mut killed_at = HashMap::new();
        for action in own.history.actions.iter().filter(|action| is_ours(action)) {
            own_spans.insert((action.before, action.after));
            if let (Some(Checkpoint::Snapshot(seq)), None) = (action.before, action.ended) {
                killed_at.insert(seq, action.id);
            }
        }
        Ok(Self {
            undo_state: UndoState::of(&own.history.actions),
            own,
            others: RefCell::default(),
            scan,
            own_spans,
            killed_at,
        })
    }

    pub fn history(&self) -> &ProjectHistory {
        &self.own.history
    }

    /// The project whose ledger it reads.
    pub fn acting(&self) -> &Project {
        &self.own.history.store.project
    }

    /// The action that the user has named.
    pub fn require(&self, id: i64) -> Result<&Action> {
        let action = self.history().action(id);
        action.ok_or_else(|| {
            not_found(format!(
                "there is no action {id}. `claude-backup log` lists them"
            ))
        })
    }

    /// `None` if a snapshot that it needs has been dropped; one that is damaged is an error. Projects in
    /// which nothing differs are left out.
    pub fn of(&self, action: &Action) -> Result<Option<Vec<ProjectEffect>>> {
        self.find(action).with_context(|| {
            format!(
                "what action {} changed cannot be read (`claude-backup verify` looks for damage)",
                action.id
            )
        })
    }

    fn find(&self, action: &Action) -> Result<Option<Vec<ProjectEffect>>> {
        let mut spans = Vec::from_iter(self.span_in_own_project(action));
        for touched in &action.touched {
            let Some(span) = self.span_elsewhere(touched)? else {
                return Ok(None);
            };
            spans.push(span);
        }
        let mut effects = Vec::new();
        for span in spans {
            let Some(effect) = self.compare(action, span)? else {
                return Ok(None);
            };
            if !effect.changes.is_empty()
                || effect.changed_something()
                || !effect.unsaved.is_empty()
            {
                effects.push(effect);
            }
        }
        leave_what_came_from_unsaved(&mut effects);
        Ok(Some(effects))
    }

    /// When an agent runs `claude-backup undo`, both its tool call and the undo are recorded, between the
    /// same snapshots. The changes are credited to the undo alone.
    pub fn only_ran_ours(&self, action: &Action) -> bool {
        let before = action.before.and_then(Checkpoint::seq);
        let killed = before.and_then(|seq| self.killed_at.get(&seq));
        !is_ours(action)
            && action.before != action.after
            && (self.own_spans.contains(&(action.before, action.after))
                || killed.is_some_and(|id| *id > action.id))
    }

    fn span_in_own_project(&self, action: &Action) -> Option<ActionSpan> {
        let before = action.before?;
        let saw_no_change = action.after == Some(before) && !action.is_background();
        if saw_no_change || self.only_ran_ours(action) {
            return None;
        }
        Some(ActionSpan {
            project: self.own.clone(),
            before,
            after: self.history().end_of(action),
            outside_paths: Vec::new(),
        })
    }

    /// `None` if its store is no longer kept.
    fn span_elsewhere(&self, touched: &Touched) -> Result<Option<ActionSpan>> {
        let project = touched.project()?;
        let mut others = self.others.borrow_mut();
        if !others.contains_key(&project.root) {
            let Some(store) = Store::open(&project)? else {
                return Ok(None);
            };
            others.insert(project.root.clone(), open_project(&store)?);
        }
        let paths = touched.paths.iter().map(|path| text::unquote_path(path));
        Ok(Some(ActionSpan {
            project: others[&project.root].clone(),
            before: touched.before,
            after: touched.after,
            outside_paths: paths.collect::<Result<_>>()?,
        }))
    }

    /// `None` if one of its snapshots is no longer kept.
    fn compare(&self, action: &Action, span: ActionSpan) -> Result<Option<ProjectEffect>> {
        let (Some(before), Some(after)) = (
            self.read_end(&span, Some(span.before))?,
            self.read_end(&span, span.after)?,
        ) else {
            return Ok(None);
        };
        if !action.is_background() {
            let stage = Stage::Running;
            return self.sort(action, &span, [before, after], stage).map(Some);
        }
        // Elsewhere, no snapshot is taken until the turn ends, so all of the span may be late.
        if !Rc::ptr_eq(&span.project, &self.own) {
            let stage = Stage::InBackground;
            return self.sort(action, &span, [before, after], stage).map(Some);
        }
        let mut effect = self.sort(action, &span, [before, after.clone()], Stage::Running)?;
        if let Some(Checkpoint::Snapshot(seq)) = span.after {
            let Some(next) = self.next_end(&span, seq)? else {
                return Ok(None);
            };
            let late = self.sort(action, &span, [after, next], Stage::InBackground)?;
            add_late(&mut effect, late);
        }
        Ok(Some(effect))
    }

    fn sort(
        &self,
        action: &Action,
        span: &ActionSpan,
        [before, after]: [SpanEnd; 2],
        stage: Stage,
    ) -> Result<ProjectEffect> {
        let history = &span.project.history;
        let with_unsaved;
        let objects = match &after.revision {
            Some(unsaved @ Revision::Unsaved { .. }) => {
                with_unsaved = Revision::objects(&history.store, [Some(unsaved), None])?;
                &with_unsaved
            }
            _ => history.objects(),
        };
        let old = history.view(objects, before.revision.as_ref())?;
        let new = history.view(objects, after.revision.as_ref())?;
        let roots_compare = before.revision.is_some() == after.revision.is_some();
        let changes = real_changes(&old, &new, roots_compare)?;

        let left_unsaved = left_unsaved(&new, &changes)?;

        let nothing_claimed = Claim::default();
        let claim = action.claim.as_ref().unwrap_or(&nothing_claimed);
        let search = AppendSearch {
            history,
            known: &span.project.logs,
            working_tree: &|| self.working_tree_of(span),
            action,
            from: before.number,
            to: after.number,
        };
        let attribution = Attribution::new(self.history(), claim, search, objects)?;
        let counts_git = match stage {
            Stage::Running => attribution.may_cost_git_state(&changes)?,
            Stage::InBackground => action.destructive,
        };
        let changes = match stage {
            Stage::Running => attribution.sort(changes)?,
            Stage::InBackground => attribution.sort_late(changes)?,
        };
        let mut unsaved = unsaved_changes(&old, &new)?;
        unsaved.retain(|change| attribution.may_explain(change));
        Ok(ProjectEffect {
            unsaved,
            left_unsaved,
            lost: lost_only_before(&old, &new),
            git: if counts_git {
                git_losses(&old, &new)?
            } else {
                Vec::new()
            },
            store: history.store.clone(),
            before: before.revision,
            after: after.revision,
            changes,
            outside_paths: span.outside_paths.clone(),
        })
    }

    /// `None` for the checkpoint means now, and as the result that the snapshot is no longer kept.
    fn read_end(
        &self,
        span: &ActionSpan,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Option<SpanEnd>> {
        let end = |revision, number| Some(SpanEnd { revision, number });
        Ok(match checkpoint {
            None => end(self.working_tree_of(span)?, NOW),
            Some(Checkpoint::Gone) => end(None, self.number_of_absence(span)),
            Some(Checkpoint::Snapshot(seq)) => match span.project.history.snapshot(seq)? {
                Some(snapshot) => end(Some(Revision::Saved(snapshot)), seq),
                None => None,
            },
        })
    }

    /// A project that is gone has no snapshot, so it takes the number of the span's other end.
    fn number_of_absence(&self, span: &ActionSpan) -> u64 {
        let mut ends = [Some(span.before), span.after].into_iter().flatten();
        ends.find_map(Checkpoint::seq).unwrap_or(NOW)
    }

    /// The first snapshot of the working tree after `seq`, or else the working tree itself.
    fn next_end(&self, span: &ActionSpan, mut seq: u64) -> Result<Option<SpanEnd>> {
        loop {
            seq = span.project.history.next_number(seq);
            let checkpoint = (seq != NOW).then_some(Checkpoint::Snapshot(seq));
            let end = self.read_end(span, checkpoint)?;
            let revision = end.as_ref().and_then(|end| end.revision.as_ref());
            if !revision.is_some_and(Revision::is_foreign) || seq == NOW {
                return Ok(end);
            }
        }
    }

    fn working_tree_of(&self, span: &ActionSpan) -> Result<Option<Revision>> {
        let OpenProject {
            history,
            working_tree,
            ..
        } = &*span.project;
        if history.store.project.is_outside() {
            return (self.scan)(&history.store, &span.outside_paths);
        }
        if let Some(known) = working_tree.get() {
            return Ok(known.clone());
        }
        let scanned = (self.scan)(&history.store, &[])?;
        Ok(working_tree.get_or_init(|| scanned).clone())
    }

    /// Whether the action may have changed something that no snapshot shows. If that cannot be read, it may.
    pub fn may_have_unseen_effects(&self, action: &Action) -> bool {
        let Some(seq) = action.before.and_then(Checkpoint::seq) else {
            return false;
        };
        let view = self.history().view_at(seq);
        !matches!(view, Ok(Some(view)) if !has_blind_spot(&view))
    }

    /// A path of an effect, relative to the acting project if it is inside.
    pub fn shown_path(&self, effect: &ProjectEffect, path: &[u8]) -> BString {
        self.acting().display(&effect.store.project.path_of(path))
    }
}

#[derive(Clone, Copy)]
enum Stage {
    /// Up to the end that the agent reported.
    Running,
    /// After it.
    InBackground,
}

fn open_project(store: &Store) -> Result<Rc<OpenProject>> {
    Ok(Rc::new(OpenProject {
        history: ProjectHistory::open(store)?,
        logs: KnownLogs::default(),
        working_tree: OnceCell::new(),
    }))
}

fn is_ours(action: &Action) -> bool {
    matches!(action.kind, ActionKind::Restore | ActionKind::Undo)
}

fn add_late(effect: &mut ProjectEffect, late: ProjectEffect) {
    if late.changed_something() {
        effect.after = late.after;
    }
    effect.changes.splice(0..0, late.changes);
    effect
        .changes
        .sort_by(|a, b| a.change.path.cmp(&b.change.path));
    effect.git.extend(late.git);
    effect.lost.extend(late.lost);
    effect.unsaved.extend(late.unsaved);
    effect.left_unsaved.extend(late.left_unsaved);
}

/// Undoing a move removes the file from its new place, which is right only if it comes back to the old one.
fn leave_what_came_from_unsaved(effects: &mut [ProjectEffect]) {
    let mut all = effects.iter().flat_map(|effect| &effect.changes);
    if all.all(|entry| entry.moved_from.is_none()) {
        return;
    }
    let mut coming_back = HashSet::new();
    for effect in effects.iter() {
        let saved = effect
            .actions_changes()
            .filter(|change| change.old.is_some());
        coming_back.extend(saved.map(|change| folded(&effect.store.project.path_of(&change.path))));
    }
    for entry in effects.iter_mut().flat_map(|effect| &mut effect.changes) {
        let is_lost = |source: &PathBuf| !coming_back.contains(&folded(source));
        if entry.is_the_actions() && entry.moved_from.as_ref().is_some_and(is_lost) {
            entry.whose = Whose::Anothers(Alibi::MovedFromUnsaved);
        }
    }
}

/// In lower case, like the paths of a claim.
fn folded(path: &Path) -> Vec<u8> {
    platform::path_bytes(path).to_lowercase()
}
