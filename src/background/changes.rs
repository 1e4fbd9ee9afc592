//! Asks the file system to report changes in the folders that snapshots look into.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use notify::{EventKind, RecursiveMode, Watcher};

/// Only inotify needs a watch for each folder. Elsewhere one covers the tree.
const IS_PER_FOLDER: bool = cfg!(target_os = "linux");

/// Events only hasten a snapshot, since the tree is also scanned now and then. So a folder that cannot be
/// watched or listed is passed over here, and left to the scan to report.
pub struct ChangeFeed {
    root: PathBuf,
    /// `None` where changes have to be found by polling.
    watcher: Option<notify::RecommendedWatcher>,
    watched: HashSet<PathBuf>,
    /// The paths that snapshots leave out.
    omitted: HashSet<PathBuf>,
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
    /// `report` gets the paths that changed, or none if they are not known.
    pub fn start(root: &Path, report: impl Fn(Vec<PathBuf>) + Send + 'static) -> Self {
        let forward = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if matches!(event.kind, EventKind::Access(_)) => {}
            Ok(event) => report(event.paths),
            Err(_) => report(Vec::new()),
        };
        Self {
            root: root.into(),
            watcher: notify::recommended_watcher(forward).ok(),
            watched: HashSet::new(),
            omitted: HashSet::new(),
        }
    }

    pub fn is_polling(&self) -> bool {
        self.watcher.is_none()
    }

    /// Takes in a report, and says whether it can concern a snapshot.
    pub fn take_report(&mut self, paths: &[PathBuf]) -> bool {
        // The kernel drops the watch on a folder that is removed, so it has to be set again.
        for path in paths {
            self.watched.remove(path);
        }
        let matters = |path: &PathBuf| {
            !is_git_noise(path) && path.parent().is_none_or(|folder| !self.is_omitted(folder))
        };
        paths.is_empty() || paths.iter().any(matters)
    }

    fn is_omitted(&self, folder: &Path) -> bool {
        folder.ancestors().any(|above| self.omitted.contains(above))
    }

    /// Watches every folder that is not watched yet, except those in `omitted`.
    pub fn update(&mut self, omitted: HashSet<PathBuf>) -> FeedUpdate {
        self.omitted = omitted;
        let mode = if IS_PER_FOLDER {
            RecursiveMode::NonRecursive
        } else {
            RecursiveMode::Recursive
        };
        let mut update = FeedUpdate::Unchanged;
        let mut pending = vec![self.root.clone()];
        while let (Some(folder), Some(watcher)) = (pending.pop(), &mut self.watcher) {
            if self.watched.insert(folder.clone()) {
                update = FeedUpdate::NewFolders;
                if let Err(error) = watcher.watch(&folder, mode)
                    && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
                {
                    self.watcher = None;
                    return FeedUpdate::FellBackToPolling;
                }
            }
            if IS_PER_FOLDER {
                let inner = folders_in(&folder);
                pending
                    .extend(inner.filter(|inner| !is_git_noise(inner) && !self.is_omitted(inner)));
            }
        }
        update
    }
}

fn is_git_noise(path: &Path) -> bool {
    path.ancestors()
        .any(|above| above.ends_with(".git/objects") || above.ends_with(".git/logs"))
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
}
