//! Picks what a restore takes from one snapshot: the paths that were asked for, each database with its logs,
//! and of bulk data only what is missing or named.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::disk::under;
use super::request::Excerpt;
use crate::store::{is_within, prefixes};
use crate::timeline::{Change, View};
use crate::{platform, sqlite, text};

const NAMED_PATHS: usize = 8;

pub struct ExcerptPicker<'a> {
    pub root: &'a Path,
    pub present: &'a View<'a>,
    pub target: &'a View<'a>,
    pub excerpt: &'a Excerpt,
    pub all_excerpts: &'a [Excerpt],
    /// Whether what the snapshot lacks is to go.
    pub deletes: bool,
    /// Whether this goes on with a restore that may have written part of a git folder.
    pub is_resumed: bool,
}

#[derive(Default)]
pub struct PickedPaths {
    pub changes: Vec<Change>,
    /// The bulk data that differs from the snapshot's, and stays as it is.
    pub left_bulk: BTreeSet<BString>,
}

/// Sets, since `recover` may name thousands of paths.
struct AskedPaths<'a> {
    scopes: HashSet<&'a [u8]>,
    above: HashSet<&'a [u8]>,
}

impl AskedPaths<'_> {
    fn covers(&self, path: &[u8]) -> bool {
        self.scopes.contains(&b""[..]) || prefixes(path).any(|prefix| self.scopes.contains(prefix))
    }

    fn is_led_to_by(&self, folder: &[u8]) -> bool {
        folder.is_empty() || self.above.contains(folder)
    }
}

impl<'a> ExcerptPicker<'a> {
    pub fn pick(&self) -> Result<PickedPaths> {
        let asked = self.asked()?;
        let enters = |folder: &[u8]| asked.is_led_to_by(folder) || asked.covers(folder);
        let mut picked = PickedPaths::default();
        for change in self.present.changes_where(self.target, &enters)? {
            let subject = self.subject_of(&change.path)?;
            if !self.is_wanted(&change, subject, &asked)? {
                continue;
            }
            match self.bulk_to_leave(&change, subject, &asked)? {
                Some(path) if change.is_of_file() => _ = picked.left_bulk.insert(path.into()),
                Some(_) => {}
                None => picked.changes.push(change),
            }
        }
        picked.left_bulk.extend(self.unsaved_new_bulk(&asked)?);
        Ok(picked)
    }

    /// What an exact restore leaves behind although no change shows it, since the present scan lacks it too.
    fn unsaved_new_bulk(&self, asked: &AskedPaths) -> Result<Vec<BString>> {
        let mut paths = Vec::new();
        for note in self.present.notes.values() {
            let is_unsaved_bulk = note.omitted && note.is_about_bulk() && note.path != ".git";
            if is_unsaved_bulk
                && asked.covers(&note.path)
                && self.may_delete(&note.path)?
                && self.target.item(&note.path)?.is_none()
            {
                paths.push(note.path.clone());
            }
        }
        Ok(paths)
    }

    /// A log stands for its database, unless that is to come from another snapshot.
    fn asked(&self) -> Result<AskedPaths<'a>> {
        let mut scopes = HashSet::new();
        for path in &self.excerpt.paths {
            let subject = self.subject_of(path)?;
            if subject == path.as_slice()
                || !self.all_excerpts.iter().any(|other| other.covers(subject))
            {
                scopes.insert(subject);
            }
        }
        let above = scopes.iter().flat_map(|scope| prefixes(scope)).collect();
        Ok(AskedPaths { scopes, above })
    }

    /// The database that the path is a log of, or else the path itself.
    fn subject_of<'p>(&self, path: &'p [u8]) -> Result<&'p [u8]> {
        let Some(database) = sqlite::database_named_by(path) else {
            return Ok(path);
        };
        let is_one =
            self.target.is_database(database)? || sqlite::is_database(&under(self.root, database));
        Ok(if is_one { database } else { path })
    }

    fn is_wanted(&self, change: &Change, subject: &[u8], asked: &AskedPaths) -> Result<bool> {
        if !asked.covers(subject) {
            // A missing folder above the scope is made with its saved mode. One that exists is left alone.
            return Ok(change.new.is_some_and(|new| new.is_dir())
                && asked.is_led_to_by(&change.path)
                && !change.old.is_some_and(|old| old.is_dir()));
        }
        if subject == change.path {
            return Ok(change.new.is_some() || self.may_delete(subject)?);
        }
        let Some(database) = self.target.item(subject)? else {
            return Ok(change.new.is_none() && self.may_delete(subject)?);
        };
        // A fetched snapshot may lack a private log that it had, so the log stays if the database does.
        let may_have_had = change.new.is_none() && self.excerpt.revision.is_foreign();
        Ok(!may_have_had || self.present.item(subject)? != Some(database))
    }

    /// A path is deleted only if its absence from the snapshot means that it did not exist then.
    fn may_delete(&self, path: &[u8]) -> Result<bool> {
        if !self.deletes || self.target.omission(path).is_some() {
            return Ok(false);
        }
        // An imported or fetched snapshot never had the local-only files.
        Ok(!(self.excerpt.revision.is_foreign() && self.present.is_local_only(path)?))
    }

    /// What has to stay as it is, if the change would touch such a thing. Rewinding the source seldom means
    /// rewinding the data, and old files in a repository that has gone on would move its branches.
    fn bulk_to_leave<'p>(
        &self,
        change: &Change,
        subject: &'p [u8],
        asked: &AskedPaths,
    ) -> Result<Option<&'p [u8]>> {
        let exists = |path: &[u8]| platform::lstat(&under(self.root, path)).is_ok();
        let mut named = prefixes(subject).filter(|prefix| asked.scopes.contains(prefix));
        if let Some(git_folder) = prefixes(subject).find(|prefix| prefix.ends_with_str("/.git")) {
            let is_named = self.is_resumed || named.any(|scope| is_within(scope, git_folder));
            return Ok(
                (change.new.is_none() || (exists(git_folder) && !is_named)).then_some(git_folder)
            );
        }
        if !self.present.is_among_bulk(subject) || !exists(subject) {
            return Ok(None);
        }
        let is_named = named.any(|scope| self.present.is_among_bulk(scope));
        let is_replaced = is_named && self.target.item(subject)?.is_some();
        Ok((!is_replaced).then_some(subject))
    }
}

/// It suggests naming a path only where that would replace it.
pub fn left_note(
    left_bulk: &BTreeSet<BString>,
    target: &View,
    excerpt: &Excerpt,
) -> Result<Option<String>> {
    if left_bulk.is_empty() {
        return Ok(None);
    }
    let start = format!(
        "Left as it is, since bulk data is replaced only where it is named, and never deleted: {}.",
        text::first_names(&Vec::from_iter(left_bulk), NAMED_PATHS)
    );
    for path in left_bulk {
        if target.item(path)?.is_some() && !excerpt.paths.contains(path) {
            return Ok(Some(format!(
                "{start} `claude-backup restore {} {}` names one.",
                excerpt.revision.number(),
                text::shell_word(path)
            )));
        }
    }
    Ok(Some(format!(
        "{start} The snapshot has nothing to put in its place, so delete it yourself if it is to go."
    )))
}
