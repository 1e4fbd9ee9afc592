//! Tells a file that something keeps appending to, such as a server's log, from one that an action wrote.

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::action::Action;
use super::change::{Change, Item};
use super::history::{NOW, ProjectHistory};
use super::revision::Revision;
use super::view::View;
use crate::sqlite;
use crate::store::{Objects, is_within};
use crate::text::MB;

/// How many pauses between actions are looked at on each side of one, for a file that is named like a log.
const PAUSES: usize = 8;
/// How many snapshots away those pauses are looked for.
const REACH: u64 = 64;
const LOG_ENDINGS: [&str; 4] = [".log", ".out", ".err", "_log"];
/// Larger files are compared by their sizes alone.
const MAX_COMPARED_BYTES: u64 = 32 * MB;

/// Whether `longer` is `shorter` with more at its end. A missing file counts as an empty one.
pub fn extends(objects: &Objects, shorter: Option<Item>, longer: Option<Item>) -> Result<bool> {
    if !has_grown(objects, shorter, longer)? {
        return Ok(false);
    }
    let (Some(shorter), Some(longer)) = (shorter, longer) else {
        return Ok(true);
    };
    Ok(objects.file_size(longer.id)? > MAX_COMPARED_BYTES
        || objects
            .file_content(longer.id)?
            .starts_with(&objects.file_content(shorter.id)?))
}

fn has_grown(objects: &Objects, old: Option<Item>, new: Option<Item>) -> Result<bool> {
    if !old.iter().chain(&new).all(|item| item.kind.is_file()) {
        return Ok(false);
    }
    let size = |item: Item| objects.file_size(item.id);
    Ok(old.map(size).transpose()? < new.map(size).transpose()?)
}

pub fn is_named_like_a_log(path: &[u8]) -> bool {
    let path = path.to_lowercase();
    let mut names = path.split_str("/");
    names.any(|name| name == b"log" || name == b"logs")
        || LOG_ENDINGS.iter().any(|ending| path.ends_with_str(ending))
}

/// What is appended to a database's log may be the deletion of every row.
fn is_of_database(change: &Change, objects: &Objects) -> bool {
    sqlite::database_named_by(&change.path).is_some()
        || change.new.is_some_and(|item| item.is_database(objects))
}

/// The files of one project that have been found to be logs. From then on it is enough that they
/// grow, since reading every version of a long log would take seconds.
#[derive(Default)]
pub struct KnownLogs(RefCell<HashSet<BString>>);

/// Looks at the pauses round one action.
pub struct AppendSearch<'a> {
    pub history: &'a ProjectHistory,
    pub known: &'a KnownLogs,
    pub working_tree: &'a dyn Fn() -> Result<Option<Revision>>,
    pub action: &'a Action,
    /// The numbers of the snapshots round the action.
    pub from: u64,
    pub to: u64,
}

impl AppendSearch<'_> {
    /// Whether the change only appends to a file that is also appended to between actions. `objects` has
    /// both of its versions.
    pub fn is_log(&self, change: &Change, objects: &Objects) -> Result<bool> {
        let path = &change.path;
        let is_named_so = is_named_like_a_log(path);
        // A source file that the action made and the user added to is the action's.
        if (change.old.is_none() && !is_named_so) || !has_grown(objects, change.old, change.new)? {
            return Ok(false);
        }
        if is_of_database(change, objects) {
            return Ok(false);
        }
        if self.known.0.borrow().contains(path) {
            return Ok(true);
        }
        let is_kept_up = if is_named_so {
            self.growths(path, PAUSES, 1)? == 1
        } else {
            self.grew_steadily(path)?
        };
        let is_log = is_kept_up && extends(objects, change.old, change.new)?;
        if is_log && is_named_so {
            self.known.0.borrow_mut().insert(path.clone());
        }
        Ok(is_log)
    }

    fn earlier_pauses(&self) -> impl Iterator<Item = u64> {
        let earlier = self.from.saturating_sub(REACH).max(1)..self.from;
        earlier.rev().filter(|seq| self.is_pause(*seq))
    }

    fn later_pauses(&self) -> impl Iterator<Item = u64> {
        let later = self.to..self.to.saturating_add(REACH).min(self.history.newest() + 1);
        later.filter(|seq| self.is_pause(*seq))
    }

    /// In how many of the nearest pauses, up to `reach` on each side, it grew. Counting stops at `enough`.
    fn growths(&self, path: &[u8], reach: usize, enough: usize) -> Result<usize> {
        let mut count = 0;
        for seq in self
            .earlier_pauses()
            .take(reach)
            .chain(self.later_pauses().take(reach))
        {
            count += usize::from(self.grew_after(seq, path)?);
            if count == enough {
                break;
            }
        }
        Ok(count)
    }

    /// People append to their own files too, so once is no sign, unless git ignores the file and it goes on
    /// growing right after the action.
    fn grew_steadily(&self, path: &[u8]) -> Result<bool> {
        let grew_at = |seq: u64| anyhow::Ok(self.is_pause(seq) && self.grew_after(seq, path)?);
        let goes_on = self.to != NOW && grew_at(self.to)?;
        if goes_on
            && self
                .history
                .view_at(self.to)?
                .is_some_and(|view| view.is_ignored(path))
        {
            return Ok(true);
        }
        let grew_beside = goes_on || (self.from > 1 && grew_at(self.from - 1)?);
        Ok(grew_beside && self.growths(path, 2, 2)? == 2)
    }

    /// Whether no action was under way from this snapshot to the next. `run` and `watch` cover all the
    /// time there is, so to an agent's tool call they do not count.
    fn is_pause(&self, seq: u64) -> bool {
        let under_way = self.history.during(seq, self.history.next_number(seq));
        let counts = |other: &Action| other.is_tool_call() || !self.action.is_tool_call();
        !under_way.iter().any(|(other, _)| counts(other))
    }

    fn grew_after(&self, seq: u64, path: &[u8]) -> Result<bool> {
        let history = self.history;
        let Some(old) = history.view_at(seq)? else {
            return Ok(false);
        };
        let next = history.next_number(seq);
        if next != NOW {
            let new = history.view_at(next)?;
            return new.map_or(Ok(false), |new| was_appended_to(&old, &new, path));
        }
        let now = (self.working_tree)()?;
        let objects = Revision::objects(&history.store, [now.as_ref(), None])?;
        let old = View::new(&objects, old.parts)?;
        was_appended_to(&old, &history.view(&objects, now.as_ref())?, path)
    }
}

fn was_appended_to(old: &View, new: &View, path: &[u8]) -> Result<bool> {
    let changes = old.changes_where(new, &|folder| is_within(path, folder))?;
    match changes.iter().find(|change| change.path == path) {
        Some(change) if change.old.is_some() => extends(old.objects, change.old, change.new),
        _ => Ok(false),
    }
}
