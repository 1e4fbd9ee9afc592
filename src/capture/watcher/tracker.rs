//! Keeps account of the folders that have changed. It watches just those that the scan cache has, so it needs
//! no rules of its own. One that is not watched yet counts as changed until it is.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::protocol::WatchReport;
use crate::capture::cache::{CacheImage, ScanCache, WatchToken};
use crate::platform::{self, FolderEvent, FolderWatcher};
use crate::store::{Store, StoreFile, join, prefixes, split_name};

/// Past this many marks, one for the whole tree takes their place.
const MOST_MARKS: usize = 100_000;

pub struct ChangeTracker {
    cache_file: PathBuf,
    /// `None` once the system has refused a watch for want of room.
    watcher: Option<FolderWatcher>,
    /// The token that the next report will have.
    next: WatchToken,
    /// Each watched folder, with its version in the cache if all under it was watched at that version.
    watched: BTreeMap<BString, Option<u64>>,
    /// The tick of each path's last change, for the two lists of a report.
    altered: HashMap<BString, u64>,
    replaced: HashMap<BString, u64>,
    last_move: u64,
}

impl ChangeTracker {
    /// `wake` asks for a call of [`Self::take_in_events`]. A tracker that gets no watcher doubts everything.
    pub fn start(store: &Store, wake: impl Fn() + Send + 'static) -> Self {
        let markers = store.path(StoreFile::WatcherMarkers);
        let mut tracker = Self {
            cache_file: store.path(StoreFile::ScanCache),
            watcher: FolderWatcher::start(&store.project.root, &markers, wake).ok(),
            next: WatchToken {
                watcher: fastrand::u64(1..),
                tick: 1,
            },
            watched: BTreeMap::new(),
            altered: HashMap::new(),
            replaced: HashMap::new(),
            last_move: 0,
        };
        tracker.follow_cache();
        tracker.doubt_everything();
        tracker
    }

    /// Keeps the system's queue from overflowing.
    pub fn take_in_events(&mut self) {
        let events = self.watcher.as_mut().map(FolderWatcher::take);
        self.note(events.unwrap_or_default());
    }

    pub fn report(&mut self, since: WatchToken) -> WatchReport {
        let events = self.watcher.as_mut().map(FolderWatcher::take_all);
        self.note(events.unwrap_or_default());
        self.follow_cache();
        let token = self.next;
        self.next.tick += 1;

        let is_later = |tick: &u64| *tick > since.tick;
        let is_ours = since.watcher == token.watcher && self.watcher.is_some();
        if !is_ours || self.replaced.get(b"".as_bstr()).is_some_and(is_later) {
            return WatchReport {
                token,
                altered: Vec::new(),
                replaced: vec![BString::default()],
                has_moves: true,
            };
        }
        let later = |marks: &HashMap<BString, u64>| {
            let later = marks.iter().filter(|(_, tick)| is_later(tick));
            later.map(|(path, _)| path.clone()).collect()
        };
        WatchReport {
            token,
            altered: later(&self.altered),
            replaced: later(&self.replaced),
            has_moves: is_later(&self.last_move),
        }
    }

    fn note(&mut self, events: Vec<FolderEvent>) {
        let tick = self.next.tick;
        for event in events {
            let (folder, _) = split_name(event.path());
            // Where one watch covers the tree, it also reports what no scan looks at.
            if !self.watched.contains_key(folder.as_bstr()) {
                continue;
            }
            self.altered.insert(folder.into(), tick);
            match event {
                FolderEvent::Altered(_) => {}
                FolderEvent::Renamed(_) => self.last_move = tick,
                FolderEvent::Replaced(path) => {
                    self.last_move = tick;
                    self.forget_watches(&path);
                    self.replaced.insert(path, tick);
                }
            }
        }
        if self.altered.len() + self.replaced.len() > MOST_MARKS {
            self.doubt_everything();
        }
    }

    fn doubt_everything(&mut self) {
        self.altered = HashMap::new();
        self.replaced = HashMap::from([(BString::default(), self.next.tick)]);
    }

    fn forget_watches(&mut self, top: &[u8]) {
        platform::take_within(&mut self.watched, top);
        for above in prefixes(top).chain([&b""[..]]) {
            if let Some(version) = self.watched.get_mut(above.as_bstr()) {
                *version = None;
            }
        }
    }

    /// Watches the folders that the cache has gained.
    fn follow_cache(&mut self) {
        let image = CacheImage::open(&self.cache_file);
        self.watch_tree(&ScanCache::of(&image), BString::default());
    }

    /// Returns whether all of it is watched.
    fn watch_tree(&mut self, cache: &ScanCache, path: BString) -> bool {
        let version = cache.version(&path);
        if version.is_some() && self.watched.get(&path) == Some(&version) {
            return true;
        }
        let Some(folder) = self.watch(&path).ok().and_then(|()| cache.folder(&path)) else {
            self.replaced.insert(path, self.next.tick);
            return false;
        };
        let mut is_whole = true;
        for inner in folder.entries.iter().filter(|entry| entry.entered) {
            is_whole &= self.watch_tree(cache, join(&path, &inner.name));
        }
        self.watched.insert(path, version.filter(|_| is_whole));
        is_whole
    }

    fn watch(&mut self, folder: &BString) -> io::Result<()> {
        if self.watched.contains_key(folder) {
            return Ok(());
        }
        let watcher = self.watcher.as_mut().ok_or(io::ErrorKind::StorageFull)?;
        if let Err(error) = watcher.add(folder) {
            if error.kind() == io::ErrorKind::StorageFull {
                self.watcher = None;
            }
            return Err(error);
        }
        self.watched.insert(folder.clone(), None);
        self.altered.insert(folder.clone(), self.next.tick);
        Ok(())
    }
}
