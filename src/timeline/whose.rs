//! Whose change is it? Sorts the paths that differ between an action's two snapshots. docs/undo.md has the
//! rules as a table.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::action::Action;
use super::appends::{AppendSearch, extends, is_named_like_a_log};
use super::change::{Change, Item};
use super::claim::{Claim, ClaimIndex, Fit};
use super::history::{Ending, ProjectHistory, Window};
use super::unsaved::UnsavedChange;
use crate::store::{Objects, prefixes};

/// What version-control tools keep in a working tree. Git's is among the files only in an ignored folder.
const TOOL_STATE: [&str; 10] = [
    ".git",
    ".jj",
    ".hg",
    ".sl",
    ".svn",
    ".bzr",
    ".pijul",
    "_darcs",
    ".fslckout",
    "_FOSSIL_",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whose {
    /// It is a known target of the action.
    Own,
    /// The action's effects are not all known, and nothing else explains it.
    Presumed,
    Anothers(Alibi),
}

/// Why a change is not the action's to take back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alibi {
    NotAmongItsEffects,
    NamedBy(i64),
    SavedInEditor,
    OnlyAppendedTo,
    ToolState,
    NeverRan,
    /// The action may have gone on in the background, and anybody else may have been at work.
    AfterItsEnd,
    /// Removing it would leave no copy on the disk.
    MovedFromUnsaved,
}

impl Alibi {
    pub fn explanation(self) -> String {
        match self {
            Self::NotAmongItsEffects => "something else changed it meanwhile".into(),
            Self::NamedBy(id) => format!("action {id} changed it"),
            Self::SavedInEditor => "you saved it in your editor".into(),
            Self::OnlyAppendedTo => "something keeps appending to it".into(),
            Self::ToolState => "it is a version-control tool's own state".into(),
            Self::AfterItsEnd => {
                "it changed after a command went to the background, which may have done it".into()
            }
            Self::NeverRan => "the action seems not to have run".into(),
            Self::MovedFromUnsaved => "it was moved here from a place that was not saved".into(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct AttributedChange {
    pub change: Change,
    pub whose: Whose,
    /// The number of a snapshot that has it done. It orders the changes of actions that overlap.
    pub done_by: u64,
    /// Where the action moved it from.
    pub moved_from: Option<PathBuf>,
}

impl AttributedChange {
    /// Its path, or for a version-control tool's state that tool's folder, whose inside means nothing to people.
    pub fn telling_path(&self) -> &[u8] {
        let tool = tool_state_of(&self.change.path)
            .filter(|_| self.whose == Whose::Anothers(Alibi::ToolState));
        tool.unwrap_or(&self.change.path)
    }

    /// Whether `undo` reverts it without being told to.
    pub fn is_the_actions(&self) -> bool {
        !matches!(self.whose, Whose::Anothers(_))
    }
}

/// Another action that was under way at the same time, and named paths.
struct Rival {
    id: i64,
    alibi: Alibi,
    window: Window,
    index: ClaimIndex,
}

/// One action, between two snapshots of one project.
pub struct Attribution<'a> {
    search: AppendSearch<'a>,
    claim: &'a Claim,
    index: ClaimIndex,
    ending: Ending,
    rivals: Vec<Rival>,
    objects: &'a Objects,
}

impl<'a> Attribution<'a> {
    /// `acting` has the action in its ledger. `objects` has both snapshots.
    pub fn new(
        acting: &ProjectHistory,
        claim: &'a Claim,
        search: AppendSearch<'a>,
        objects: &'a Objects,
    ) -> Result<Self> {
        let project = &search.history.store.project;
        let ending = match search.action.claim {
            Some(_) => acting.ending(search.action),
            // Whatever differs is presumed where nothing was claimed, however the action ended.
            None => Ending::Reported,
        };
        Ok(Self {
            index: claim.within(&acting.store.project, project)?,
            rivals: rivals_of(&search, acting)?,
            search,
            claim,
            ending,
            objects,
        })
    }

    /// Whether what the repositories lost along with these changes can be the action's doing.
    pub fn may_cost_git_state(&self, changes: &[Change]) -> Result<bool> {
        let is_destructive = self.search.action.destructive;
        if !self.claim.is_complete {
            return Ok(is_destructive || self.may_have_run(changes)?);
        }
        let may_delete = self.claim.is_shell || is_destructive;
        Ok(self.index.names_git_folder() || (may_delete && self.may_have_run(changes)?))
    }

    pub fn may_explain(&self, change: &UnsavedChange) -> bool {
        !self.claim.is_complete
            || self.index.may_touch(&change.path)
            || (self.claim.is_shell && change.is_loss())
    }

    /// For the changes up to the action's end.
    pub fn sort(&self, changes: Vec<Change>) -> Result<Vec<AttributedChange>> {
        let has_run = self.may_have_run(&changes)?;
        let busy_tools = busy_tools(&changes);
        let mut sorted = Vec::new();
        for change in changes {
            for (change, done_by, rival) in self.share_with_rivals(change)? {
                let fit = self.index.fit(&change);
                let is_tool_state =
                    tool_state_of(&change.path).is_some_and(|top| busy_tools.contains(top));
                let whose = match rival {
                    Some(alibi) => Whose::Anothers(alibi),
                    None if self.search.action.claim.is_none() => Whose::Presumed,
                    None if !has_run => Whose::Anothers(Alibi::NeverRan),
                    None if is_tool_state && !self.aims_at(&change.path) => {
                        Whose::Anothers(Alibi::ToolState)
                    }
                    None => self.whose(&change, &fit)?,
                };
                sorted.push(attributed(change, whose, done_by, fit));
            }
        }
        leave_folders_of_others(&mut sorted);
        Ok(sorted)
    }

    /// Outside any project, a destructive command's snapshots hold only what it threatens. That is how the
    /// git folder of a repository in the home folder is saved.
    fn aims_at(&self, path: &[u8]) -> bool {
        let is_outside = self.search.history.store.project.is_outside();
        (is_outside && self.search.action.destructive) || self.index.aims_at(path)
    }

    /// For the changes after the end of an action that went on in the background. Anybody may have been at
    /// work by then, so only those that look like the action's count as that.
    pub fn sort_late(&self, changes: Vec<Change>) -> Result<Vec<AttributedChange>> {
        let busy_tools = busy_tools(&changes);
        let may_guess = !self.claim.is_complete && !self.is_beside_unknown_action();
        let mut late = Vec::new();
        for change in changes {
            if tool_state_of(&change.path).is_some_and(|top| busy_tools.contains(top)) {
                continue;
            }
            for (change, done_by, rival) in self.share_with_rivals(change)? {
                let fit = self.index.fit(&change);
                let whose = match fit {
                    _ if rival.is_some() => continue,
                    Fit::Exact | Fit::MovedFrom(_) => self.whose(&change, &fit)?,
                    Fit::Nearby => Whose::Presumed,
                    Fit::Remade if change.old.is_some() && self.is_emptied(&change)? => {
                        Whose::Presumed
                    }
                    _ if may_guess && self.is_loss(&change)? => Whose::Presumed,
                    _ if may_guess && change.is_of_file() => Whose::Anothers(Alibi::AfterItsEnd),
                    _ => continue,
                };
                late.push(attributed(change, whose, done_by, fit));
            }
        }
        Ok(late)
    }

    /// Whether a later tool call was under way whose effects are not all known, and which explains more.
    fn is_beside_unknown_action(&self) -> bool {
        let AppendSearch {
            history,
            action,
            from,
            to,
            ..
        } = self.search;
        history.during(from, to).iter().any(|(other, _)| {
            let has_ended = history.ending(other) == Ending::Reported && !other.is_background();
            other.id > action.id && other.is_tool_call() && has_ended && !other.has_known_effects()
        })
    }

    fn whose(&self, change: &Change, fit: &Fit) -> Result<Whose> {
        let is_reported = self.ending == Ending::Reported;
        let is_log = || self.search.is_log(change, self.objects);
        let is_known_target = match fit {
            Fit::Exact | Fit::MovedFrom(_) => true,
            Fit::Remade => is_reported && (change.old.is_some() || !self.claim.is_complete),
            Fit::Nearby | Fit::Unnamed => false,
        };
        if is_known_target {
            // As in `npm run dev > dev.log &`, which goes on writing to its target.
            let may_be_log = self.claim.is_background && is_named_like_a_log(&change.path);
            return Ok(if may_be_log && is_log()? {
                Whose::Anothers(Alibi::OnlyAppendedTo)
            } else if is_reported || change.new.is_none() {
                Whose::Own
            } else {
                Whose::Presumed
            });
        }
        Ok(if !self.claim.is_complete && is_log()? {
            Whose::Anothers(Alibi::OnlyAppendedTo)
        } else if !self.claim.is_complete || (self.claim.is_shell && self.is_loss(change)?) {
            Whose::Presumed
        } else {
            Whose::Anothers(Alibi::NotAmongItsEffects)
        })
    }

    /// Whether something was deleted or cut short.
    fn is_loss(&self, change: &Change) -> Result<bool> {
        Ok(change.old.is_some() && (change.new.is_none() || self.is_emptied(change)?))
    }

    fn is_emptied(&self, change: &Change) -> Result<bool> {
        extends(self.objects, change.new, change.old)
    }

    /// The hook before a call also runs for one that the user then declines, and nothing is heard of it again.
    fn may_have_run(&self, changes: &[Change]) -> Result<bool> {
        if self.ending == Ending::Reported
            || (self.ending == Ending::Open && !self.claim.is_complete)
        {
            return Ok(true);
        }
        for change in changes {
            let fits = !self.claim.is_complete || self.index.fit(change) > Fit::Remade;
            if fits && (self.ending == Ending::Open || self.is_loss(change)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Cuts out of a change what other actions did to the path. Returns the pieces that are left, newest
    /// first, each with a snapshot that has it done. If none is left, it returns the change with its author.
    fn share_with_rivals(&self, change: Change) -> Result<Vec<(Change, u64, Option<Alibi>)>> {
        let mut pieces = Vec::new();
        let mut author = None;
        let mut reached = change.old;
        let mut add = |old, new, done_by| {
            if old != new {
                let path = change.path.clone();
                pieces.push((Change { path, old, new }, done_by, None));
            }
        };
        for rival in &self.rivals {
            if let Some(theirs) = self.change_by(rival, &change)? {
                add(reached, theirs.old, rival.window.from);
                reached = theirs.new;
                author = Some(rival.alibi);
            }
        }
        add(reached, change.new, self.search.to);
        if pieces.is_empty() {
            return Ok(vec![(change, self.search.to, author)]);
        }
        pieces.reverse();
        Ok(pieces)
    }

    /// What the rival did to the path while both were under way.
    fn change_by(&self, rival: &Rival, change: &Change) -> Result<Option<Change>> {
        let AppendSearch {
            from, to, history, ..
        } = self.search;
        let window = rival.window;
        // Of two that name a path, the one that ran inside the other has the better claim.
        let is_inside = window.from >= from && window.to <= to && rival.id > self.search.action.id;
        if !is_inside && self.index.fit(change) > Fit::Remade {
            return Ok(None);
        }
        if !rival.index.may_touch(&change.path) {
            return Ok(None);
        }
        let item_at = |seq: u64| -> Result<Option<Option<Item>>> {
            match seq {
                _ if seq <= from => Ok(Some(change.old)),
                _ if seq >= to => Ok(Some(change.new)),
                _ => history
                    .view_at(seq)?
                    .map(|view| view.item(&change.path))
                    .transpose(),
            }
        };
        // Where a snapshot between is no longer kept, the rival's word decides.
        let theirs = Change {
            path: change.path.clone(),
            old: item_at(window.from)?.unwrap_or(change.old),
            new: item_at(window.to)?.unwrap_or(change.new),
        };
        // An agent that lives in an editor has the editor save its edits.
        let is_own_save = rival.alibi == Alibi::SavedInEditor
            && self.search.action.is_finished_edit()
            && self.index.fit(change) == Fit::Exact
            && theirs == *change;
        let is_theirs = theirs.old != theirs.new && rival.index.fit(&theirs) > Fit::Remade;
        Ok((is_theirs && !is_own_save).then_some(theirs))
    }
}

fn attributed(change: Change, whose: Whose, done_by: u64, fit: Fit) -> AttributedChange {
    let moved_from = match fit {
        Fit::MovedFrom(source) if change.is_of_file() => Some(source),
        _ => None,
    };
    AttributedChange {
        change,
        whose,
        done_by,
        moved_from,
    }
}

fn rivals_of(search: &AppendSearch, acting: &ProjectHistory) -> Result<Vec<Rival>> {
    let history = search.history;
    let project = &history.store.project;
    let is_itself =
        |other: &Action| other.id == search.action.id && acting.store.dir == history.store.dir;
    let mut rivals = Vec::new();
    for (other, window) in history.during(search.from, search.to) {
        if let Some(claim) = &other.claim
            && claim.names_paths()
            && !is_itself(other)
            && history.ending(other) != Ending::Abandoned
        {
            let alibi = if other.is_editor_save() {
                Alibi::SavedInEditor
            } else {
                Alibi::NamedBy(other.id)
            };
            rivals.push(Rival {
                id: other.id,
                alibi,
                window,
                index: claim.within(project, project)?,
            });
        }
    }
    Ok(rivals)
}

/// The folder or file of a version-control tool that the path is in.
fn tool_state_of(path: &[u8]) -> Option<&[u8]> {
    let is_state = |prefix: &&[u8]| {
        let name = prefix.rsplit_str("/").next().unwrap_or(prefix);
        TOOL_STATE.iter().any(|known| known.as_bytes() == name)
    };
    prefixes(path).find(is_state)
}

/// The tools that wrote something. These also delete files of their own as they work. Where files only
/// went, it was not the tool's doing.
fn busy_tools(changes: &[Change]) -> HashSet<Vec<u8>> {
    let written = changes.iter().filter(|change| change.new.is_some());
    written
        .filter_map(|change| tool_state_of(&change.path).map(Vec::from))
        .collect()
}

/// A folder that was made for somebody else's file is theirs too.
fn leave_folders_of_others(sorted: &mut [AttributedChange]) {
    let mut kept = HashMap::new();
    for entry in sorted.iter().filter(|entry| !entry.is_the_actions()) {
        if entry.change.new.is_some() {
            kept.extend(prefixes(&entry.change.path).map(|folder| (folder.to_vec(), entry.whose)));
        }
    }
    for entry in sorted {
        let is_new_folder = entry.change.old.is_none() && !entry.change.is_of_file();
        if is_new_folder
            && entry.whose == Whose::Presumed
            && let Some(whose) = kept.get(entry.change.path.as_slice())
        {
            entry.whose = *whose;
        }
    }
}
