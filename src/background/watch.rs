//! Snapshots for agents that have no hooks, taken when the file system says that something changed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bstr::BString;

use super::bulk::request_bulk_copy;
use super::changes::{ChangeFeed, FeedUpdate};
use super::job::Job;
use super::launch;
use super::run_record::{self, RUN_AGENT, RunEnd};
use super::sharing::{self, TAKE_OVER};
use super::unclaimed::{self, WATCH_AGENT};
use super::vanished::note_vanished;
use crate::capture::{self, CaptureRequest, Preview};
use crate::config::Settings;
use crate::error::busy;
use crate::store::{Lock, LockName, Parts, Reason, Snapshot, Store};
use crate::timeline::{self, Action, ActionKind, Checkpoint, Claim, Counts, Ledger};
use crate::{platform, text};

/// A burst of changes is over after this long without one.
const QUIET: Duration = Duration::from_millis(300);
const LONGEST_BURST: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum WatchKind {
    /// Lasts as long as one command, and records it as one action.
    Run,
    /// Lasts until it is stopped, and records each snapshot as an action.
    Watch,
    /// The same for an editor's window. It stands by while either of the others is at work.
    Shared,
}

impl WatchKind {
    fn name(self) -> &'static str {
        match self {
            Self::Run => RUN_AGENT,
            Self::Watch | Self::Shared => WATCH_AGENT,
        }
    }
}

enum Signal {
    Changed,
    Interrupted,
    Exited(i32),
}

/// Changes that wait for a snapshot.
#[derive(Clone, Copy)]
struct Burst {
    began: Instant,
    latest: Instant,
}

pub struct Watch<'a> {
    store: &'a Store,
    settings: Settings,
    kind: WatchKind,
    pub session: String,
    pub first_number: u64,
    /// Takes each thing worth telling.
    tell: &'a dyn Fn(&str),
    /// The last failure that was told, so that it is not told again.
    complaint: Option<String>,
    last: Snapshot,
    sender: mpsc::Sender<Signal>,
    signals: mpsc::Receiver<Signal>,
    feed: ChangeFeed,
    burst: Option<Burst>,
    last_scan: Instant,
    scan_time: Duration,
    is_standing_by: bool,
    _lock: Lock,
}

impl<'a> Watch<'a> {
    /// Takes the first snapshot.
    pub fn start(
        store: &'a Store,
        settings: &Settings,
        kind: WatchKind,
        tell: &'a dyn Fn(&str),
    ) -> Result<Self> {
        let lock = Lock::acquire(LockName::Watch, &store.dir, Instant::now() + QUIET)?;
        let lock = lock.ok_or_else(|| {
            busy("another `claude-backup run` or `watch` is already looking after this project. End it first")
        })?;
        Self::begin(store, settings, kind, tell, lock)
    }

    /// Waits for the shared watches that came first to end. `None` if stdin closes before that.
    pub fn start_shared(store: &'a Store, tell: &'a dyn Fn(&str)) -> Result<Option<Self>> {
        let Some(lock) = sharing::wait_for_turn(store)? else {
            return Ok(None);
        };
        let settings = current_settings(store)?;
        let watch = Self::begin(store, &settings, WatchKind::Shared, tell, lock)?;
        let sender = watch.sender.clone();
        sharing::when_stdin_closes(move || _ = sender.send(Signal::Interrupted));
        Ok(Some(watch))
    }

    fn begin(
        store: &'a Store,
        settings: &Settings,
        kind: WatchKind,
        tell: &'a dyn Fn(&str),
        lock: Lock,
    ) -> Result<Self> {
        let subject = format!("before {}", kind.name());
        let first = capture::snapshot_tree(store, settings, &CaptureRequest::new(&subject))?;
        request_bulk_copy(store)?;
        note_vanished(store, &first);
        launch::request(store, settings, Job::Check)?;

        let (sender, signals) = mpsc::channel();
        let reporter = sender.clone();
        // Sending fails only once the watch has ended.
        let wake = move || _ = reporter.send(Signal::Changed);
        Ok(Self {
            store,
            settings: settings.clone(),
            kind,
            session: format!("{}-{:08x}", kind.name(), fastrand::u32(..)),
            first_number: first.snapshot.seq,
            tell,
            complaint: None,
            last: first.snapshot,
            sender,
            signals,
            feed: ChangeFeed::start(store, wake),
            burst: None,
            last_scan: Instant::now(),
            scan_time: Duration::ZERO,
            is_standing_by: false,
            _lock: lock,
        })
    }

    /// Runs the program in `folder` with our terminal, and returns its exit code.
    pub fn run(
        &mut self,
        program: &OsString,
        arguments: &[OsString],
        folder: &Path,
    ) -> Result<i32> {
        let pid = Arc::new(AtomicU32::new(0));
        self.catch_signals(pid.clone())?;
        let words = [program].into_iter().chain(arguments);
        let line = shell_words::join(words.map(|word| word.to_string_lossy()));
        run_record::open(self.store, &self.action(&line))?;

        let code = match Command::new(platform::program_in(folder, program.as_ref()))
            .args(arguments)
            .current_dir(folder)
            .spawn()
        {
            Ok(child) => {
                self.report_exit_of(child, pid);
                self.follow().context("the command's end was not seen")?
            }
            Err(error) => {
                let name = text::printable(program.as_encoded_bytes());
                (self.tell)(&format!("could not run {name}: {error}"));
                if platform::is_absent(&error) {
                    127
                } else {
                    126
                }
            }
        };
        let end = if code == 0 {
            RunEnd::Succeeded
        } else {
            RunEnd::Failed
        };
        let closed = run_record::close(self.store, &self.settings, end);
        if let Err(error) = closed.and_then(|()| self.push_at_once()) {
            (self.tell)(&format!("the last snapshot failed: {error:#}"));
        }
        Ok(code)
    }

    /// Until a signal asks to stop, or the project is deleted.
    pub fn watch(&mut self) -> Result<()> {
        self.catch_signals(Arc::default())?;
        self.follow();
        if let (WatchKind::Shared, Some(complaint)) = (self.kind, self.complaint.take()) {
            bail!(complaint);
        }
        if self.store.project.is_present()? {
            self.snapshot()?;
        } else {
            let action = Action {
                after: Some(Checkpoint::Gone),
                ended: Some(Action::now()),
                kind: ActionKind::FileDelete,
                ..self.action("the project was deleted")
            };
            Ledger::with(self.store, |ledger| ledger.add(&action))?;
        }
        self.push_at_once()?;
        self.store.project.require_present()
    }

    fn action(&self, summary: &str) -> Action {
        Action {
            started: Action::now(),
            session: self.session.clone(),
            agent: self.kind.name().into(),
            tool: self.kind.name().into(),
            summary: timeline::summarize(summary),
            before: Some(Checkpoint::Snapshot(self.last.seq)),
            claim: Some(Claim::default()),
            ..Action::default()
        }
    }

    fn catch_signals(&self, child: Arc<AtomicU32>) -> Result<()> {
        let sender = self.sender.clone();
        platform::on_stop_signal(child, move || _ = sender.send(Signal::Interrupted))?;
        Ok(())
    }

    /// `pid` names the child for as long as signals may be passed on to it.
    fn report_exit_of(&self, mut child: Child, pid: Arc<AtomicU32>) {
        pid.store(child.id(), Ordering::SeqCst);
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            let code = child.wait().map_or(1, platform::exit_code);
            pid.store(0, Ordering::SeqCst);
            _ = sender.send(Signal::Exited(code));
        });
    }

    fn push_at_once(&self) -> Result<()> {
        launch::request(self.store, &self.settings, Job::Push)
    }

    /// Takes snapshots until the end. Gives the command's exit code, if there is a command.
    fn follow(&mut self) -> Option<i32> {
        let ends_by_itself = self.kind != WatchKind::Run;
        self.update_feed();
        loop {
            // Nobody reads a window's stderr, so its watch ends with the error. The window starts another.
            if self.kind == WatchKind::Shared && self.complaint.is_some() {
                return None;
            }
            match self.next_signal() {
                Some(Signal::Exited(code)) => return Some(code),
                Some(Signal::Interrupted) if ends_by_itself => return None,
                Some(Signal::Interrupted) => {}
                Some(Signal::Changed) => {
                    if self.feed.take_events() {
                        self.note_change();
                    }
                }
                None if ends_by_itself && !self.store.project.root.is_dir() => return None,
                None => self.scan(),
            }
        }
    }

    /// `None` when a scan is due.
    fn next_signal(&self) -> Option<Signal> {
        let due = match self.burst {
            Some(burst) => (burst.latest + QUIET).min(burst.began + LONGEST_BURST),
            None => self.last_scan + self.idle_interval(),
        };
        let wait = due.checked_duration_since(Instant::now())?;
        self.signals.recv_timeout(wait).ok()
    }

    /// Events can be lost, so a scan comes now and then, rarely enough to cost next to nothing.
    fn idle_interval(&self) -> Duration {
        if self.is_standing_by {
            TAKE_OVER
        } else if self.feed.is_polling() {
            (self.scan_time * 50).max(Duration::from_secs(2))
        } else {
            (self.scan_time * 1000).max(Duration::from_secs(60))
        }
    }

    fn note_change(&mut self) {
        let latest = Instant::now();
        let began = self.burst.map_or(latest, |burst| burst.began);
        self.burst = Some(Burst { began, latest });
    }

    fn scan(&mut self) {
        let began = Instant::now();
        if let Err(error) = self.snapshot() {
            let complaint = format!("no snapshot was taken: {error:#}");
            if self.complaint.as_ref() != Some(&complaint) {
                (self.tell)(&complaint);
                self.complaint = Some(complaint);
            }
        }
        self.scan_time = began.elapsed();
        self.last_scan = Instant::now();
        self.burst = None;
        if !self.is_standing_by {
            self.update_feed();
        }
    }

    fn update_feed(&mut self) {
        // Without the list, more folders are watched than need be.
        let omitted = self.omitted_paths().unwrap_or_default();
        let update = self.feed.update(omitted);
        if update == FeedUpdate::FellBackToPolling {
            (self.tell)(
                "the system's limit on watched folders is reached, so changes are now found by polling",
            );
        }
        if update != FeedUpdate::Unchanged {
            self.note_change();
        }
    }

    fn omitted_paths(&self) -> Result<HashSet<BString>> {
        let objects = self.store.objects()?;
        let notes = self.last.parts(&objects)?.all_notes(&objects)?;
        let omitted = notes
            .values()
            .filter(|note| note.omitted && note.reason != Reason::Behind);
        Ok(omitted.map(|note| note.path.clone()).collect())
    }

    fn snapshot(&mut self) -> Result<()> {
        if self.kind == WatchKind::Shared {
            self.is_standing_by = self.store.try_lock(LockName::Watch)?.is_none();
            if self.is_standing_by {
                return Ok(());
            }
            self.settings = current_settings(self.store)?;
        }
        let lock = self.store.lock(Lock::patience())?;
        let draft = match capture::preview(self.store, &self.settings, &lock)? {
            Preview::Saved(snapshot) => {
                drop(lock);
                // A restore takes snapshots too, and leaves their push to whoever comes next.
                if self.kind == WatchKind::Shared && snapshot.seq != self.last.seq {
                    launch::push_when_due(self.store, &self.settings, snapshot.seq)?;
                }
                self.last = snapshot;
                return Ok(());
            }
            Preview::Unsaved(draft) => draft,
        };
        let objects = self.store.objects()?;
        if let Some(latest) = self.store.latest_readable(&objects)? {
            self.last = latest;
        }
        let [old, now] = [
            self.last.parts(&objects)?,
            Parts::read(&objects, draft.tree)?,
        ];
        let counts = Counts::between(&objects, old, now)?;
        let is_unclaimed = self.kind != WatchKind::Run
            && !unclaimed::is_some_calls_doing(self.store, &objects, [old, now])?;
        let subject = unclaimed::subject_of(&counts);
        let request = CaptureRequest::new(&subject);
        let capture = capture::snapshot_tree_locked(self.store, &self.settings, &request, &lock)?;
        drop(lock);
        let seq = capture.snapshot.seq;
        if is_unclaimed {
            note_vanished(self.store, &capture);
            unclaimed::record(self.store, &self.session, [self.last.seq, seq], &counts)?;
        }
        if self.kind != WatchKind::Run {
            self.announce(seq, &subject, &counts);
        }
        self.last = capture.snapshot.clone();
        request_bulk_copy(self.store)?;
        launch::follow_capture(self.store, &self.settings, &capture)
    }

    fn announce(&self, seq: u64, subject: &str, counts: &Counts) {
        if unclaimed::is_mass_change(counts) {
            (self.tell)(&format!("snapshot {seq}: {subject}"));
        } else {
            (self.tell)(&format!("snapshot {seq}: {subject} ({counts})"));
        }
    }
}

/// A window stays open for days, and what the user makes private meanwhile has to count at once.
fn current_settings(store: &Store) -> Result<Settings> {
    let settings = Settings::load()?;
    ensure!(
        !settings.skips(&store.project.root),
        "the project is under skip_paths"
    );
    Ok(settings)
}
