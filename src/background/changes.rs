//! Has the file system report changes in the folders that snapshots look into, for `watch` and `run`.

use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;

use bstr::{BString, ByteSlice};

use crate::platform::{self, FolderEvent, FolderWatcher};
use crate::project::Project;
use crate::store::{Store, StoreFile, join, prefixes};

/// Events only hasten a snapshot, since the tree is also scanned now and then. So a folder that cannot be
/// watched or listed is passed over here, and left to the scan to report.
pub struct ChangeFeed {
    project: Project,
    /// `None` where changes have to be found by polling.
    watcher: Option<FolderWatcher>,
    watched: BTreeMap<BString, ()>,
    /// The paths that snapshots leave out.
    omitted: HashSet<BString>,
}

#[derive(PartialEq)]
pub enum FeedUpdate {
    Unchanged,
    /// They may have been filled before their watch was set.
    NewFolders,
    /// The system allows no more watches.
    FellBackToPolling,
}

impl ChangeFeed {
    /// `wake` asks for a call of [`Self::take_events`].
    pub fn start(store: &Store, wake: impl Fn() + Send + 'static) -> Self {
        let markers = store.path(StoreFile::WatcherMarkers);
        Self {
            project: store.project.clone(),
            watcher: FolderWatcher::start(&store.project.root, &markers, wake).ok(),
            watched: BTreeMap::new(),
            omitted: HashSet::new(),
        }
    }

    pub fn is_polling(&self) -> bool {
        self.watcher.is_none()
    }

    /// Returns whether any of them can concern a snapshot.
    pub fn take_events(&mut self) -> bool {
        let events = self.watcher.as_mut().map(FolderWatcher::take);
        let mut matters = false;
        for event in events.unwrap_or_default() {
            if let FolderEvent::Replaced(path) = &event {
                platform::take_within(&mut self.watched, path);
            }
            let folder = event.path().rsplit_once_str("/").map(|(folder, _)| folder);
            matters |=
                !is_git_noise(event.path()) && folder.is_none_or(|folder| !self.is_omitted(folder));
        }
        matters
    }

    fn is_omitted(&self, folder: &[u8]) -> bool {
        prefixes(folder).any(|above| self.omitted.contains(above.as_bstr()))
    }

    /// Watches every folder that is not watched yet, except those in `omitted`.
    pub fn update(&mut self, omitted: HashSet<BString>) -> FeedUpdate {
        self.omitted = omitted;
        let mut update = FeedUpdate::Unchanged;
        let mut pending = vec![BString::default()];
        while let (Some(folder), Some(watcher)) = (pending.pop(), &mut self.watcher) {
            if self.watched.insert(folder.clone(), ()).is_none() {
                update = FeedUpdate::NewFolders;
                if watcher
                    .add(&folder)
                    .is_err_and(|error| error.kind() == ErrorKind::StorageFull)
                {
                    self.watcher = None;
                    return FeedUpdate::FellBackToPolling;
                }
            }
            if FolderWatcher::IS_PER_FOLDER {
                let inner = self.folders_in(&folder);
                pending
                    .extend(inner.filter(|inner| !is_git_noise(inner) && !self.is_omitted(inner)));
            }
        }
        update
    }

    fn folders_in(&self, folder: &[u8]) -> impl Iterator<Item = BString> {
        let entries = std::fs::read_dir(self.project.path_of(folder))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| join(folder, entry.file_name().as_encoded_bytes()))
    }
}

fn is_git_noise(path: &[u8]) -> bool {
    let mut pairs = path.split_str("/").zip(path.split_str("/").skip(1));
    pairs.any(|pair| matches!(pair, (b".git", b"objects" | b"logs")))
}
