//! Reading snapshots and the ledger.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::BString;
use serde::Serialize;

use super::Workspace;
use crate::store::{Kind, Lock, Snapshot, Store, is_within};
use crate::timeline::{
    self, Action, Difference, Effects, Item, Ledger, Listed, Listing, LogEntry, LogFilter, Pattern,
    Version, View,
};
use crate::{platform, restore, text};

#[derive(Serialize)]
pub struct File {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub bytes: u64,
    /// In octal, or `link`.
    pub mode: String,
    pub local_only: bool,
}

#[derive(Default, Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub difference: Difference,
    /// Unified diffs, where they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

impl Workspace {
    pub fn list(&self, listing: &Listing) -> Result<Vec<Listed>> {
        let Some(store) = Store::open(&self.project)? else {
            return Ok(Vec::new());
        };
        let standing = self.standing(&store);
        timeline::list(&store, listing, &|seq| {
            standing
                .as_ref()
                .is_some_and(|standing| standing.is_pushed(seq))
        })
    }

    pub fn files(&self, reference: &str, paths: &[PathBuf]) -> Result<Vec<File>> {
        let store = self.store()?;
        let (snapshot, objects) = (self.snapshot(&store, reference)?, store.objects()?);
        let (view, mut files) = (View::of(&objects, &snapshot)?, Vec::new());
        for scope in self.scopes(paths, &[&view], "that snapshot")? {
            for (path, item) in view.files(&scope)? {
                let mode = if item.kind == Kind::Link {
                    "link".into()
                } else {
                    format!("{:o}", item.mode)
                };
                files.push(File {
                    bytes: objects.size(item.id)?,
                    mode,
                    local_only: view.is_local_only(&path),
                    path,
                });
            }
        }
        Ok(files)
    }

    /// A file in the snapshot, or in the newest one that has it, and whether it is local-only there or now.
    pub fn file(
        &self,
        reference: Option<&str>,
        argument: &Path,
    ) -> Result<(Store, Snapshot, Item, bool)> {
        let shown = text::show_path(argument);
        let (store, snapshot, path) = match reference {
            Some(reference) => {
                let store = self.store()?;
                let (snapshot, objects) = (self.snapshot(&store, reference)?, store.objects()?);
                let path = self
                    .scopes(
                        &[argument.into()],
                        &[&View::of(&objects, &snapshot)?],
                        "that snapshot",
                    )?
                    .remove(0);
                (store, snapshot, path)
            }
            None => self.newest_with(argument)?.with_context(|| {
                format!("no snapshot has {shown}. `claude-backup find` searches by part of a name")
            })?,
        };
        let objects = store.objects()?;
        let view = View::of(&objects, &snapshot)?;
        let Some(item) = view.item(&path)?.filter(|item| !item.is_dir()) else {
            bail!("{shown} is a folder. `claude-backup files` lists what is in one")
        };
        let is_private = view.is_local_only(&path) || self.is_private_now(&store)?(&path);
        Ok((store, snapshot, item, is_private))
    }

    /// A file that is local-only today is private in the snapshots from before that, too.
    fn is_private_now(&self, store: &Store) -> Result<impl Fn(&[u8]) -> bool + use<'_>> {
        let (objects, withheld) = (store.objects()?, store.lax_withheld(&self.settings));
        let notes = View::of_any(&objects, store.lax_latest(&objects)?.as_ref())?.notes;
        Ok(move |path: &[u8]| {
            withheld.covers(path, false)
                || notes
                    .get(bstr::BStr::new(path))
                    .is_some_and(|note| !note.omitted)
        })
    }

    /// With `hides_private`, a patch says nothing of a local-only file's content.
    pub fn diff(
        &self,
        old: &Snapshot,
        new: Option<&Snapshot>,
        paths: &[PathBuf],
        with_patch: bool,
        hides_private: bool,
    ) -> Result<Comparison> {
        let store = self.store()?;
        let objects = store.objects()?;
        let (old, new) = (View::of(&objects, old)?, View::of_any(&objects, new)?);
        let (scopes, mut changes) = (
            self.scopes(paths, &[&old, &new], "either snapshot")?,
            old.changes(&new)?,
        );
        changes.retain(|change| {
            change.is_of_file() && scopes.iter().any(|scope| is_within(&change.path, scope))
        });
        let is_private = self.is_private_now(&store)?;
        let is_hidden = |path: &[u8]| {
            hides_private
                && (old.is_local_only(path) || new.is_local_only(path) || is_private(path))
        };
        let patches = changes
            .iter()
            .map(|change| timeline::patch(&objects, change, is_hidden(&change.path)));
        Ok(Comparison {
            difference: Difference::of(&changes),
            patch: with_patch.then(|| patches.collect()).transpose()?,
        })
    }

    pub fn pattern(&self, argument: &Path) -> Pattern {
        Pattern::new(&platform::path_bytes(argument), self.relative(argument))
    }

    pub fn find(
        &self,
        argument: Option<&Path>,
        content: Option<&[u8]>,
        hides_private: bool,
        limit: usize,
    ) -> Result<Vec<Version>> {
        let store = self.store()?;
        let pattern = argument.map_or(Pattern::new(b"", Some(BString::default())), |argument| {
            self.pattern(argument)
        });
        let (mut versions, is_private) = (
            timeline::find(&store, &pattern, content, hides_private, limit)?,
            self.is_private_now(&store)?,
        );
        versions
            .retain(|version| !(hides_private && content.is_some() && is_private(&version.path)));
        for version in &mut versions {
            version.restore = format!(
                "claude-backup restore {} {}",
                version.seq,
                self.typed(&version.path)
            );
        }
        Ok(versions)
    }

    /// Lends out what works out the actions' effects.
    pub fn with_effects<T>(
        &self,
        store: &Store,
        work: impl FnOnce(&Effects) -> Result<T>,
    ) -> Result<T> {
        let look = |store: &Store, paths: &[PathBuf]| {
            restore::present(store, &self.settings, &store.lock(Lock::patience())?, paths)
        };
        work(&Effects::new(store, &look)?)
    }

    pub fn log(&self, filter: &LogFilter) -> Result<Vec<(Action, LogEntry)>> {
        let Some(store) = Store::open(&self.project)? else {
            return Ok(Vec::new());
        };
        let actions = Ledger::with(&store, |ledger| ledger.list(filter))?;
        self.with_effects(&store, |effects| {
            Ok(actions
                .into_iter()
                .map(|action| (effects.describe(&action), action))
                .map(|(entry, action)| (action, entry))
                .collect())
        })
    }

    /// One action, with the diff of all that it changed.
    pub fn action(&self, id: i64, hides_private: bool) -> Result<(LogEntry, String)> {
        let store = self.store()?;
        let action = Ledger::with(&store, |ledger| ledger.get(id))?
            .with_context(|| format!("there is no action {id}. `claude-backup log` lists them"))?;
        self.with_effects(&store, |effects| {
            let mut patch = String::new();
            for effect in effects.of(&action)?.unwrap_or_default() {
                let (objects, is_private) =
                    (effect.store.objects()?, self.is_private_now(&effect.store)?);
                let views = [
                    View::of_any(&objects, effect.before.as_ref())?,
                    View::of_any(&objects, effect.after.as_ref())?,
                ];
                for change in effect.changes.iter().filter(|change| change.is_of_file()) {
                    let is_hidden = hides_private
                        && (is_private(&change.path)
                            || views.iter().any(|view| view.is_local_only(&change.path)));
                    patch += &timeline::patch(
                        &objects,
                        &timeline::Change {
                            path: effects.show(&effect, &change.path),
                            ..*change
                        },
                        is_hidden,
                    )?;
                }
            }
            Ok((effects.describe(&action), patch))
        })
    }
}
