//! Reports changes in folders, by inotify. It queues an event before the call that caused it returns, so
//! reading the queue to its end is a barrier: no earlier change is still to be reported.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bstr::{BString, ByteSlice};
use rustix::event::{PollFd, PollFlags};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::folder_event::FolderEvent;
use super::paths::bytes_path;

const WANTED: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);
/// Lets a burst of events be read in batches.
const NAP: Duration = Duration::from_millis(20);
/// More than this in one reading means that events come faster than they are read.
const MOST_EVENTS: usize = 200_000;
/// The file systems that only this kernel writes to: ext, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs and overlay.
const LOCAL_VOLUMES: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
    0x0102_1994,
    0x794c_7630,
];

pub struct FolderWatcher {
    root: PathBuf,
    queue: Arc<OwnedFd>,
    folders: HashMap<i32, BString>,
    watches: BTreeMap<BString, i32>,
    /// Half of what the system allows the user, whose editors need watches too.
    most_watches: usize,
}

impl FolderWatcher {
    /// Whether each folder needs its own call of [`Self::add`].
    pub const IS_PER_FOLDER: bool = true;
    /// Whether the barrier has been put to the test on this system.
    pub const IS_PROVED: bool = true;

    /// `wake` is called on another thread for as long as events wait.
    pub fn start(
        root: &Path,
        _scratch: &Path,
        wake: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let queue = Arc::new(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?);
        let watched = Arc::downgrade(&queue);
        std::thread::Builder::new().spawn(move || wake_for_events(&watched, &wake))?;
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
        let limit = limit.ok().and_then(|line| line.trim().parse().ok());
        Ok(Self {
            most_watches: limit.unwrap_or(usize::MAX) / 2,
            root: root.into(),
            queue,
            folders: HashMap::new(),
            watches: BTreeMap::new(),
        })
    }

    /// On a network or FUSE volume, others can write without this system hearing of it.
    pub fn hears_all_writes(root: &Path) -> bool {
        rustix::fs::statfs(root).is_ok_and(|volume| LOCAL_VOLUMES.contains(&(volume.f_type as u32)))
    }

    /// Fails with `StorageFull` at the limit on watches.
    pub fn add(&mut self, folder: &[u8]) -> io::Result<()> {
        if self.watches.len() >= self.most_watches {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let watch = inotify::add_watch(&*self.queue, self.root.join(bytes_path(folder)), WANTED)?;
        // A folder that has just been renamed, or is mounted twice, would report under its other name.
        if self.folders.entry(watch).or_insert(folder.into()) != folder {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.watches.insert(folder.into(), watch);
        Ok(())
    }

    /// The events that have come so far.
    pub fn take(&mut self) -> Vec<FolderEvent> {
        let queue = self.queue.clone();
        let mut buffer = [MaybeUninit::uninit(); 32 * 1024];
        let mut reader = inotify::Reader::new(&*queue, &mut buffer);
        let mut events = Vec::new();
        for _ in 0..MOST_EVENTS {
            let event = match reader.next() {
                Ok(event) => self.translate(&event),
                Err(Errno::AGAIN) => return events,
                Err(_) => break,
            };
            if let Some(FolderEvent::Replaced(path)) = &event {
                self.forget(path);
            }
            events.extend(event.filter(|event| events.last() != Some(event)));
        }
        self.forget(b"");
        vec![FolderEvent::everything()]
    }

    /// The events of all changes that were made before this call.
    pub fn take_all(&mut self) -> Vec<FolderEvent> {
        self.take()
    }

    fn translate(&self, event: &inotify::Event) -> Option<FolderEvent> {
        let flags = event.events();
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            return Some(FolderEvent::everything());
        }
        let folder = self.folders.get(&event.wd())?;
        let Some(name) = event.file_name() else {
            // The root has no folder above it to report a change of its permissions, but every scan stats it.
            let is_gone = !flags.contains(ReadFlags::ATTRIB);
            return is_gone.then(|| FolderEvent::Replaced(folder.clone()));
        };
        let separator: &[u8] = if folder.is_empty() { b"" } else { b"/" };
        let path = [folder, separator, name.to_bytes()].concat().into();
        Some(if flags.contains(ReadFlags::ISDIR) {
            FolderEvent::Replaced(path)
        } else if flags.intersects(ReadFlags::MOVED_FROM | ReadFlags::MOVED_TO) {
            FolderEvent::Renamed(path)
        } else {
            FolderEvent::Altered(path)
        })
    }

    /// A watch follows its folder to wherever that is moved, where it would report the wrong paths.
    fn forget(&mut self, top: &[u8]) {
        for (_, watch) in super::paths::take_within(&mut self.watches, top.as_bstr()) {
            self.folders.remove(&watch);
            // The kernel has already ended the watch on a folder that was deleted.
            let _ = inotify::remove_watch(&*self.queue, watch);
        }
    }
}

impl Drop for FolderWatcher {
    /// The thread that waits holds the queue open until it gets an event, which this gives it.
    fn drop(&mut self) {
        self.forget(b"");
    }
}

fn wake_for_events(queue: &Weak<OwnedFd>, wake: &dyn Fn()) {
    while let Some(queue) = queue.upgrade() {
        // A failed wait only wakes the reader for nothing.
        let _ = rustix::event::poll(&mut [PollFd::new(&queue, PollFlags::IN)], None);
        drop(queue);
        wake();
        std::thread::sleep(NAP);
    }
}
