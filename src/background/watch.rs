//! Snapshots for agents that have no hooks, taken when the file system says that something changed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use notify::{EventKind, RecursiveMode, Watcher};

use super::worker::{self, Job};
use crate::capture::{self, Capture, Request};
use crate::config::Settings;
use crate::store::{Lock, Snapshot, Store};
use crate::timeline::{self, Action, ActionKind, Checkpoint, Counts, Ledger};
use crate::{platform, restore, text};

const QUIET: Duration = Duration::from_millis(300);
const LONGEST_BURST: Duration = Duration::from_secs(3);
const MANY: usize = 20;
/// Exists while a `run` has an open record.
const RUNNING: &str = "running";

enum Signal {
    Changed(Vec<PathBuf>),
    Interrupted,
    Exited(i32),
}

pub struct Watch<'a> {
    store: &'a Store,
    settings: &'a Settings,
    pub session: String,
    pub first_number: u64,
    /// Takes each thing worth telling.
    tell: &'a dyn Fn(&str),
    last: Snapshot,
    signals: (mpsc::Sender<Signal>, mpsc::Receiver<Signal>),
    /// `None` once it has had to fall back to polling.
    watcher: Option<notify::RecommendedWatcher>,
    watched: HashSet<PathBuf>,
    omitted: HashSet<PathBuf>,
    scan_time: Duration,
    _lock: Lock,
}

/// Closes the record of a `run` that was killed outright.
pub fn close_abandoned(store: &Store, settings: &Settings) {
    if store.dir.join(RUNNING).exists()
        && let Ok(Some(_session)) = store.lax_try_lock("session")
    {
        let _ = close_run(store, settings, true);
    }
}

fn close_run(store: &Store, settings: &Settings, failed: bool) -> Result<()> {
    let after = restore::snapshot_after(
        store,
        settings,
        &store.lock(Lock::patience())?,
        &[],
        "after run",
    )?;
    Ledger::with(store, |ledger| {
        let open = ledger
            .open_actions()?
            .into_iter()
            .filter(|action| action.agent == "run");
        open.into_iter().try_for_each(|action| {
            ledger.close(&Action {
                after: Some(after),
                failed,
                ..action
            })
        })
    })?;
    Ok(std::fs::remove_file(store.dir.join(RUNNING))?)
}

impl<'a> Watch<'a> {
    /// Takes the first snapshot. `name` is `run` or `watch`.
    pub fn start(
        store: &'a Store,
        settings: &'a Settings,
        name: &str,
        tell: &'a dyn Fn(&str),
    ) -> Result<Self> {
        let lock = store.lax_wait_for("session", Instant::now() + QUIET).ok();
        let lock = lock.context(
            "another `claude-backup run` or `watch` is already looking after this project. End it first",
        )?;
        let (signals, first) = (
            mpsc::channel(),
            capture::capture(store, settings, &Request::new(&format!("before {name}")))?,
        );
        let sender = signals.0.clone();
        let forward = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if matches!(event.kind, EventKind::Access(_)) => {}
            event => {
                _ = sender.send(Signal::Changed(
                    event.map(|event| event.paths).unwrap_or_default(),
                ))
            }
        };
        super::note_vanished(store, &first);
        worker::nudge(store, settings, &first, Some(Job::Check))?;
        Ok(Self {
            store,
            settings,
            session: format!(
                "{name}-{}",
                &text::digest(fastrand::u64(..).to_le_bytes())[..8]
            ),
            tell,
            first_number: first.snapshot.seq,
            last: first.snapshot,
            signals,
            watcher: notify::recommended_watcher(forward).ok(),
            watched: HashSet::new(),
            omitted: HashSet::new(),
            scan_time: Duration::ZERO,
            _lock: lock,
        })
    }

    fn action(&self, agent: &str, summary: &str) -> Action {
        let (session, agent, tool) = (self.session.clone(), agent.into(), agent.into());
        Action {
            started: Action::now(),
            session,
            agent,
            tool,
            summary: timeline::summarize(summary),
            before: Some(self.last.seq.into()),
            ..Action::default()
        }
    }

    fn catch_signals(&self, child: Arc<AtomicU32>) -> Result<()> {
        let sender = self.signals.0.clone();
        Ok(platform::on_stop_signal(child, move || {
            _ = sender.send(Signal::Interrupted)
        })?)
    }

    /// Runs the command in `folder` with our terminal, and returns its exit code.
    pub fn run(&mut self, command: &[OsString], folder: &Path) -> Result<i32> {
        let pid = Arc::new(AtomicU32::new(0));
        self.catch_signals(pid.clone())?;
        let action = self.action(
            "run",
            &shell_words::join(command.iter().map(|word| word.to_string_lossy())),
        );
        platform::write_disposable(&self.store.dir.join(RUNNING), b"")?;
        Ledger::with(self.store, |ledger| ledger.add(&action))?;
        let code = match std::process::Command::new(&command[0])
            .args(&command[1..])
            .current_dir(folder)
            .spawn()
        {
            Ok(mut child) => {
                pid.store(child.id(), Ordering::SeqCst);
                let sender = self.signals.0.clone();
                std::thread::spawn(move || {
                    let code = child.wait().map_or(1, platform::exit_code);
                    pid.store(0, Ordering::SeqCst);
                    sender.send(Signal::Exited(code)).is_ok()
                });
                self.follow(true)
            }
            Err(error) => {
                (self.tell)(&format!(
                    "could not run {}: {error}",
                    text::printable(command[0].as_encoded_bytes())
                ));
                if platform::is_absent(&error) {
                    127
                } else {
                    126
                }
            }
        };
        if let Err(error) =
            close_run(self.store, self.settings, code != 0).and_then(|()| self.push_at_once())
        {
            (self.tell)(&format!("the last snapshot failed: {error:#}"));
        }
        Ok(code)
    }

    /// Until a signal asks to stop, or the project is deleted.
    pub fn watch(&mut self) -> Result<()> {
        self.catch_signals(Arc::default())?;
        self.follow(false);
        if !self.store.project.root.is_dir() {
            let action = Action {
                after: Some(Checkpoint::Gone),
                ended: Some(Action::now()),
                kind: ActionKind::FileDelete,
                ..self.action("watch", "the project was deleted")
            };
            Ledger::with(self.store, |ledger| ledger.add(&action))?;
        } else {
            self.snapshot(false)?;
        }
        self.push_at_once()?;
        self.store.project.require_present()
    }

    fn push_at_once(&self) -> Result<()> {
        let snapshot = self
            .store
            .lax_latest(&self.store.objects()?)?
            .unwrap_or(self.last.clone());
        worker::nudge(
            self.store,
            self.settings,
            &Capture {
                snapshot,
                created: true,
                previous: None,
                warnings: Vec::new(),
            },
            Some(Job::Push),
        )
    }

    fn follow(&mut self, has_child: bool) -> i32 {
        let (mut burst, mut complaint) = (self.update_watches().then(Instant::now), String::new());
        let (mut last_event, mut last_scan) = (Instant::now(), Instant::now());
        loop {
            // Events can be lost, so a rescan comes now and then, rarely enough to cost nothing.
            let idle = match self.watcher {
                Some(_) => (self.scan_time * 1000).max(Duration::from_secs(60)),
                None => (self.scan_time * 50).max(Duration::from_secs(2)),
            };
            let due = burst.map_or(last_scan + idle, |began: Instant| {
                (last_event + QUIET).min(began + LONGEST_BURST)
            });
            let wait = due.checked_duration_since(Instant::now());
            match wait.and_then(|wait| self.signals.1.recv_timeout(wait).ok()) {
                Some(Signal::Exited(code)) => return code,
                Some(Signal::Interrupted) if has_child => {}
                Some(Signal::Interrupted) => return 0,
                Some(Signal::Changed(paths)) => {
                    // The kernel drops the watch on a folder that is removed.
                    paths.iter().for_each(|path| _ = self.watched.remove(path));
                    if paths.is_empty() || paths.iter().any(|path| self.matters(path)) {
                        last_event = Instant::now();
                        burst.get_or_insert(last_event);
                    }
                }
                None if !has_child && !self.store.project.root.is_dir() => return 1,
                None => {
                    let began = Instant::now();
                    let failure = self
                        .snapshot(has_child)
                        .err()
                        .map(|error| format!("no snapshot was taken: {error:#}"));
                    if let Some(failure) = failure.filter(|failure| *failure != complaint) {
                        (self.tell)(&failure);
                        complaint = failure;
                    }
                    (self.scan_time, last_scan, last_event) =
                        (began.elapsed(), Instant::now(), Instant::now());
                    // A new folder may have been filled before its watch was set.
                    burst = self.update_watches().then(Instant::now);
                }
            }
        }
    }

    fn matters(&self, path: &Path) -> bool {
        let is_git_noise = path
            .ancestors()
            .any(|above| above.ends_with(".git/objects") || above.ends_with(".git/logs"));
        !is_git_noise
            && !path
                .ancestors()
                .skip(1)
                .any(|above| self.omitted.contains(above))
    }

    fn snapshot(&mut self, has_child: bool) -> Result<()> {
        let (lock, objects) = (self.store.lock(Lock::patience())?, self.store.objects()?);
        let now = capture::lax_preview(self.store, self.settings, &lock)?;
        if now.seq != 0 {
            self.last = now;
            return Ok(());
        }
        let latest = self
            .store
            .lax_latest(&objects)?
            .unwrap_or(self.last.clone());
        let counts = Counts::between(&objects, latest.parts(&objects)?, now.parts(&objects)?)?;
        let is_mass = counts.added + counts.removed + counts.modified >= MANY;
        let subject = if is_mass {
            format!("many files changed at once ({counts})")
        } else {
            "files changed".into()
        };
        let capture =
            capture::capture_locked(self.store, self.settings, &Request::new(&subject), &lock)?;
        drop(lock);
        if !has_child {
            super::note_vanished(self.store, &capture);
            let kind = if counts.removed > 0 {
                ActionKind::FileDelete
            } else {
                ActionKind::FileWrite
            };
            let (before, after, ended) = (
                Some(latest.seq.into()),
                Some(capture.snapshot.seq.into()),
                Some(Action::now()),
            );
            let action = Action {
                before,
                after,
                ended,
                kind,
                destructive: counts.removed > 0,
                ..self.action("watch", &subject)
            };
            Ledger::with(self.store, |ledger| ledger.add(&action))?;
            (self.tell)(&format!(
                "snapshot {}: {}",
                capture.snapshot.seq,
                if is_mass {
                    subject
                } else {
                    format!("{subject} ({counts})")
                }
            ));
        }
        self.last = capture.snapshot.clone();
        worker::nudge(self.store, self.settings, &capture, None)
    }

    /// Watches the folders that snapshots look into. Returns whether there were new ones.
    fn update_watches(&mut self) -> bool {
        let notes = self
            .store
            .objects()
            .and_then(|objects| self.last.parts(&objects)?.read_notes(&objects))
            .unwrap_or_default();
        self.omitted = notes
            .iter()
            .filter(|note| note.omitted)
            .map(|note| self.store.project.path_of(&note.path))
            .collect();
        // Only inotify needs a watch for each folder; elsewhere one covers the tree, and `matters` filters.
        let (is_per_folder, mut has_new) = (cfg!(target_os = "linux"), false);
        let mut pending = vec![self.store.project.root.clone()];
        while let Some((folder, watcher)) = pending.pop().zip(self.watcher.as_mut()) {
            if self.watched.insert(folder.clone()) {
                has_new = true;
                let watched = watcher.watch(
                    &folder,
                    if is_per_folder {
                        RecursiveMode::NonRecursive
                    } else {
                        RecursiveMode::Recursive
                    },
                );
                if watched
                    .is_err_and(|error| matches!(error.kind, notify::ErrorKind::MaxFilesWatch))
                {
                    (self.tell)(
                        "the system's limit on watched folders is reached, so changes are now found by polling",
                    );
                    self.watcher = None;
                }
            }
            let entries = std::fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|_| is_per_folder);
            let folders = entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path());
            pending.extend(folders.filter(|folder| self.matters(&folder.join("any"))));
        }
        has_new
    }
}
