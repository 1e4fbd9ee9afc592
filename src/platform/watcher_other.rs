//! Reports changes in folders, by FSEvents or Windows' notifications. The barrier is a marker file in a folder
//! of our own. Neither system promises that earlier events come before the marker's.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{EventKind, RecursiveMode, Watcher};

use super::folder_event::FolderEvent;
use super::paths::{path_bytes, resolve};
use super::system::{create_private_dir, private_file};

const MARKER_PATIENCE: Duration = Duration::from_millis(150);

pub struct FolderWatcher {
    root: PathBuf,
    markers: PathBuf,
    events: mpsc::Receiver<notify::Result<notify::Event>>,
    _watcher: notify::RecommendedWatcher,
}

impl FolderWatcher {
    /// Whether each folder needs its own call of [`Self::add`].
    pub const IS_PER_FOLDER: bool = false;
    /// Whether the barrier has been put to the test on this system.
    pub const IS_PROVED: bool = false;

    /// `wake` is called on another thread when events wait. `scratch` is a folder for the markers.
    pub fn start(
        root: &Path,
        scratch: &Path,
        wake: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        create_private_dir(scratch)?;
        let markers = resolve(scratch);
        let (sender, events) = mpsc::channel();
        // Whoever waits for a marker may hold what `wake` needs, so that has a thread of its own.
        let (bell, rung) = mpsc::sync_channel(1);
        std::thread::Builder::new().spawn(move || rung.iter().for_each(|()| wake()))?;
        let forward = move |event| {
            _ = sender.send(event);
            _ = bell.try_send(());
        };
        let mut watcher = notify::recommended_watcher(forward).map_err(io::Error::other)?;
        for folder in [root, &markers] {
            let watched = watcher.watch(folder, RecursiveMode::Recursive);
            watched.map_err(io::Error::other)?;
        }
        Ok(Self {
            root: root.into(),
            markers,
            events,
            _watcher: watcher,
        })
    }

    /// On a network or FUSE volume, others can write without this system hearing of it.
    pub fn hears_all_writes(root: &Path) -> bool {
        super::system::is_on_local_volume(root)
    }

    pub fn add(&mut self, _folder: &[u8]) -> io::Result<()> {
        Ok(())
    }

    /// The events that have come so far.
    pub fn take(&mut self) -> Vec<FolderEvent> {
        let waiting = self.events.try_iter();
        waiting.flat_map(|event| self.translate(event)).collect()
    }

    /// The events of all changes that were made before this call.
    pub fn take_all(&mut self) -> Vec<FolderEvent> {
        let marker = self.markers.join(format!("{:016x}", fastrand::u64(..)));
        let events = private_file().open(&marker).ok().and_then(|file| {
            drop(file);
            self.take_until(&marker)
        });
        let _ = std::fs::remove_file(marker);
        events.unwrap_or_else(|| vec![FolderEvent::everything()])
    }

    /// `None` if the marker's event does not come.
    fn take_until(&self, marker: &PathBuf) -> Option<Vec<FolderEvent>> {
        let deadline = Instant::now() + MARKER_PATIENCE;
        let mut events = Vec::new();
        loop {
            let left = deadline.checked_duration_since(Instant::now())?;
            let event = self.events.recv_timeout(left).ok()?;
            let is_marker = event
                .as_ref()
                .is_ok_and(|event| event.paths.contains(marker));
            events.extend(self.translate(event));
            if is_marker {
                return Some(events);
            }
        }
    }

    fn translate(&self, event: notify::Result<notify::Event>) -> Vec<FolderEvent> {
        let event = match event {
            Ok(event) if !event.need_rescan() => event,
            _ => return vec![FolderEvent::everything()],
        };
        // These systems do not always say whether what came or went is a folder.
        let make = match event.kind {
            EventKind::Access(_) => return Vec::new(),
            EventKind::Modify(ModifyKind::Name(_))
                if event.paths.iter().all(|path| path.is_file()) =>
            {
                FolderEvent::Renamed
            }
            EventKind::Modify(ModifyKind::Name(_)) => FolderEvent::Replaced,
            EventKind::Modify(_) => FolderEvent::Altered,
            _ => FolderEvent::Replaced,
        };
        let inside = event
            .paths
            .iter()
            .filter_map(|path| path.strip_prefix(&self.root).ok());
        inside.map(|path| make(path_bytes(path))).collect()
    }
}
