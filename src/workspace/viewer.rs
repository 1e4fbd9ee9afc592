//! Keeps the content of local-only files from agents.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::config::Settings;
use crate::store::{Store, Withheld};
use crate::timeline::{Disclosure, View};

/// Who an answer is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Viewer {
    User,
    /// An agent is not shown the content of a local-only file.
    Agent,
}

/// The paths that are local-only today, which makes them private in older snapshots too.
pub struct PrivateToday<'a> {
    withheld: Withheld<'a>,
    in_newest_snapshot: BTreeSet<BString>,
}

impl<'a> PrivateToday<'a> {
    /// For an agent it fails if the newest snapshot is damaged, since an older one may call fewer paths private.
    pub fn read(store: &Store, settings: &'a Settings, viewer: Viewer) -> Result<Self> {
        let objects = store.objects()?;
        let newest = match viewer {
            Viewer::Agent => store.latest(&objects)?,
            Viewer::User => store.latest_readable(&objects)?,
        };
        let notes = View::of_tree(&objects, newest.map(|snapshot| snapshot.tree))?.notes;
        let local_only = notes.values().filter(|note| !note.omitted);
        Ok(Self {
            withheld: store.withheld(settings)?,
            in_newest_snapshot: local_only.map(|note| note.path.clone()).collect(),
        })
    }

    /// Whether the path is local-only today, or in one of the views.
    pub fn covers(&self, path: &[u8], views: &[&View]) -> Result<bool> {
        for view in views {
            if view.is_local_only(path)? {
                return Ok(true);
            }
        }
        Ok(self.withheld.covers_file(path) || self.in_newest_snapshot.contains(path.as_bstr()))
    }
}

/// Decides which files' content a viewer is shown. The user is shown all, so nothing is read for that.
pub struct ContentScreen<'a>(Option<PrivateToday<'a>>);

impl<'a> ContentScreen<'a> {
    pub fn new(store: &Store, settings: &'a Settings, viewer: Viewer) -> Result<Self> {
        Ok(Self(match viewer {
            Viewer::User => None,
            Viewer::Agent => Some(PrivateToday::read(store, settings, viewer)?),
        }))
    }

    pub fn disclosure(&self, path: &[u8], views: &[&View]) -> Result<Disclosure> {
        match &self.0 {
            Some(private) if private.covers(path, views)? => Ok(Disclosure::HeaderOnly),
            _ => Ok(Disclosure::Content),
        }
    }
}
