//! The detached process that tells a project's hooks what has changed, and audits itself.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bstr::BString;

use super::launch::follow_capture;
use crate::capture::watcher::{self, ChangeTracker, WatchQuestion};
use crate::capture::{self, CaptureRequest};
use crate::config::Settings;
use crate::platform::{self, Listener};
use crate::store::{Lock, LockName, Store, StoreFile};
use crate::text;

/// It ends after this long without a question.
const IDLE: Duration = Duration::from_secs(600);
/// How often it looks whether it is still wanted.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// An audit follows a question by this much at least.
const AUDIT_DELAY: Duration = Duration::from_secs(5);
/// The pause between audits, at least, and in multiples of what one takes.
const AUDIT_PAUSE: Duration = Duration::from_secs(30);
const AUDIT_PAUSE_FACTOR: u32 = 100;

enum Caller {
    Answered,
    /// It is of another version, or sees other folders as the project.
    Stranger,
}

#[derive(Clone, Default)]
struct SharedTracker(Arc<OnceLock<Mutex<ChangeTracker>>>);

impl SharedTracker {
    fn start(store: &Store) -> Self {
        let shared = Self::default();
        let woken = shared.clone();
        let tracker = ChangeTracker::start(store, move || woken.get().take_in_events());
        shared.0.get_or_init(|| Mutex::new(tracker));
        shared
    }

    fn get(&self) -> MutexGuard<'_, ChangeTracker> {
        self.0.wait().lock().expect("no holder panics")
    }
}

pub(super) fn serve_changes(store: &Store) -> Result<()> {
    // A hook that asks whether a watcher runs holds the lock for an instant.
    let deadline = Instant::now() + Duration::from_millis(200);
    let Some(_lock) = Lock::acquire(LockName::Watcher, &store.dir, deadline)? else {
        return Ok(());
    };
    let viewpoint = WatchQuestion::viewpoint_on(store);
    let tracker = SharedTracker::start(store);
    let (sender, callers) = mpsc::channel();
    // Without a socket it stays all the same, or every hook would start another.
    let _listener = listen(store, viewpoint, tracker.clone(), sender.clone())
        .inspect_err(|error| store.log(&format!("the watcher cannot be reached: {error:#}")));

    let mut last_asked = Instant::now();
    let mut earliest_audit = Instant::now();
    let mut audit_at: Option<Instant> = None;
    while last_asked.elapsed() < IDLE || audit_at.is_some() {
        let until_audit = audit_at.map(|time| time.saturating_duration_since(Instant::now()));
        if until_audit == Some(Duration::ZERO) {
            let began = Instant::now();
            if let Some(path) = audit(store, &tracker) {
                return give_up(store, &path);
            }
            earliest_audit = Instant::now() + AUDIT_PAUSE.max(began.elapsed() * AUDIT_PAUSE_FACTOR);
            audit_at = None;
            continue;
        }
        match callers.recv_timeout(until_audit.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) {
            Ok(Caller::Answered) => {
                last_asked = Instant::now();
                audit_at.get_or_insert(earliest_audit.max(last_asked + AUDIT_DELAY));
            }
            Ok(Caller::Stranger) => break,
            Err(_) if !store.still_exists()? || !watcher::is_wanted(store, &Settings::load()?) => {
                break;
            }
            Err(_) => {}
        }
    }
    Ok(())
}

fn listen(
    store: &Store,
    viewpoint: u64,
    tracker: SharedTracker,
    callers: mpsc::Sender<Caller>,
) -> Result<Listener> {
    let respond = move |message: &[u8]| {
        let question = WatchQuestion::decode(message).filter(|asked| asked.viewpoint == viewpoint);
        let Some(question) = question else {
            _ = callers.send(Caller::Stranger);
            return Vec::new();
        };
        let report = tracker.get().report(question.since);
        _ = callers.send(Caller::Answered);
        report.encode()
    };
    let socket = store.socket_of(LockName::Watcher);
    let socket =
        socket.context("no private folder has a path that is short enough for a socket")?;
    Ok(Listener::open(&socket, respond)?)
}

/// The path of a change that was missed. A scan that fails proves nothing.
fn audit(store: &Store, tracker: &SharedTracker) -> Option<BString> {
    let report_since = |token| tracker.get().report(token);
    let search = |settings| capture::find_missed_change(store, &settings, &report_since);
    Settings::load().and_then(search).unwrap_or_else(|error| {
        store.log(&format!("the watcher's audit failed: {error:#}"));
        None
    })
}

fn give_up(store: &Store, missed: &[u8]) -> Result<()> {
    let file = store.path(StoreFile::WatcherOff);
    let message = format!(
        "The watcher missed a change to {}, so hooks now scan all of {}. To try it again, delete {}.",
        text::printable(missed),
        store.project.folder_name(),
        text::show_path(&file)
    );
    platform::write_durably(&file, message.as_bytes())?;
    store.notify(&message);
    let settings = Settings::load()?;
    let request = CaptureRequest::new("a change that the watcher missed");
    follow_capture(
        store,
        &settings,
        &capture::snapshot_tree(store, &settings, &request)?,
    )
}
