//! Snapshots to remote, and back.

mod archive;
mod chain;
mod destination;
mod history;
mod packs;
mod prune;
mod record;
mod refusal;
mod state;
mod survey;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bstr::BString;

pub use archive::{Point, RemoteReader, Summary, list_projects};
pub use destination::{
    add_remote_entry, check_writable, is_backup_clone, is_opted_in, lax_is_opted_in,
    lax_was_published, opt_in, remote_for, was_published,
};
pub use prune::plan_prune;
pub use record::PushStatus;

use self::record::{FilesRecord, StateRecord};
use crate::config::Settings;
use crate::git::transfer::{Cause, Connection, Failure, Reply};
use crate::git::{Progress, Remote};
use crate::store::{Lock, Objects, Store, Withheld, prefixes};
use crate::text::{self, MB};

pub struct PushOptions<'a> {
    /// Asks the remote whether it still holds what it confirmed.
    pub check: bool,
    /// Also sends the snapshots that were passed over.
    pub all: bool,
    /// Waits for a large upload of git history too.
    pub with_history: bool,
    pub progress: Progress<'a>,
}

impl Default for PushOptions<'_> {
    fn default() -> Self {
        Self {
            check: false,
            all: false,
            with_history: true,
            progress: &|_| {},
        }
    }
}

/// Sends every snapshot that is waiting. The outcome is also recorded, for `status` and the next hook.
pub fn publish(
    store: &Store,
    settings: &Settings,
    remote: &Remote,
    options: &PushOptions,
) -> Result<(), Failure> {
    let attempt = |check| {
        let lock = store.lax_wait_for("push", Lock::patience())?;
        let mut publisher = Publisher::new(store, settings, remote, options)?;
        let outcome = destination::refuse_origin(&store.project, remote)
            .map_err(Failure::from)
            .and_then(|()| publisher.send_snapshots(check));
        publisher.conclude(&outcome)?;
        outcome?;
        if !options.with_history {
            return Ok(true);
        }
        // `push` is let go early only for an upload, or the wait for one: the next in line takes a held
        // `state` lock to mean that one is under way.
        if publisher.state_lock.is_none() || publisher.owes_history() {
            drop(lock);
        }
        publisher.send_history()
    };
    // The state branch can turn out to have changed in the middle of a long upload.
    let is_done = attempt(options.check)? || attempt(true)?;
    is_done.then_some(()).ok_or(Failure::new(
        Cause::Other,
        "the state branch keeps changing on the remote",
    ))
}

/// One push. It holds the store's `push` lock, except while it uploads history.
struct Publisher<'a> {
    store: &'a Store,
    settings: &'a Settings,
    options: &'a PushOptions<'a>,
    connection: Connection<'a>,
    objects: Objects,
    withheld: Withheld<'a>,
    files: FilesRecord,
    state: StateRecord,
    /// Without it, `state` is only for reading: another process is uploading history.
    state_lock: Option<Lock>,
}

impl<'a> Publisher<'a> {
    fn new(
        store: &'a Store,
        settings: &'a Settings,
        remote: &'a Remote,
        options: &'a PushOptions,
    ) -> anyhow::Result<Self> {
        let state_lock = store.lax_try_lock("state")?;
        let PushStatus { files, state } = PushStatus::lax_read(store, remote);
        let patience = settings.deadline().max(Duration::from_secs(20));
        Ok(Self {
            store,
            settings,
            options,
            connection: Connection {
                git_dir: &store.dir,
                remote,
                patience,
                progress: options.progress,
            },
            objects: store.objects()?,
            withheld: store.lax_withheld(settings),
            files,
            state,
            state_lock,
        })
    }

    fn send_snapshots(&mut self, check: bool) -> Result<(), Failure> {
        let give_up = Instant::now() + self.settings.deadline().max(Duration::from_secs(60));
        let is_intact = [
            self.files.tip,
            self.files.seen,
            self.files.tree,
            self.state.tip,
            self.state.tree,
        ]
        .into_iter()
        .flatten()
        .all(|id| id.is_empty_tree() || self.objects.has(id));
        if !is_intact {
            (self.files.tip, self.files.seen, self.files.tree) = (None, None, None);
            (self.state.tip, self.state.tree) = (None, None);
        }
        let mut needs_survey = check || !is_intact || self.files.tip.is_none();
        let (mut moves, mut retreat, mut is_rewound) =
            (0, refusal::Retreat::default(), !self.options.all);
        self.state
            .refusal
            .take_if(|(time, _)| check || text::now().abs_diff(*time) > 3600);
        loop {
            if std::mem::take(&mut needs_survey) {
                self.survey()?;
            }
            if !std::mem::replace(&mut is_rewound, true) {
                (
                    self.files.sent.through,
                    self.state.sent.through,
                    self.state.history_through,
                ) = (0, 0, 0);
            }
            let writer = self.store.writer();
            let batch = self.next_batch(&writer)?;
            let sends_state = self.state_lock.is_some()
                && self.state.refusal.is_none()
                && !retreat.holds_state(&batch);
            let state = if sends_state {
                self.next_state(&writer, &batch)?
            } else {
                None
            };
            writer.finish()?;
            let updates: Vec<_> = batch
                .update
                .iter()
                .chain(state.iter().flat_map(|state| &state.update))
                .collect();
            let reply = if updates.is_empty() {
                Reply::Accepted(0)
            } else {
                self.connection.push(&updates)?
            };
            match reply {
                Reply::Accepted(bytes) => {
                    let is_last = batch.is_last && (sends_state || !retreat.holds_state(&batch));
                    if !updates.is_empty() {
                        self.files.last_push = Some(text::now());
                        self.count_sent(bytes);
                    }
                    if batch.update.is_some() {
                        destination::fix_identity(self.store, &self.files)?;
                    }
                    self.confirm_retreat(&mut retreat)?;
                    self.accept_batch(batch);
                    state.map_or(Ok(()), |state| self.accept_state(state))?;
                    self.save()?;
                    if is_last {
                        return Ok(());
                    }
                }
                Reply::Moved if Instant::now() > give_up => {
                    return Err(Failure::new(
                        Cause::Other,
                        "other pushes keep moving the branch first",
                    ));
                }
                Reply::Moved => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(
                        0..=(moves * 60).min(1000),
                    )));
                    (moves, needs_survey) = (moves + 1, true);
                }
                Reply::Refused(failure) => {
                    let had_state = state.is_some_and(|state| state.update.is_some());
                    self.retreat(&mut retreat, &batch, had_state, failure)?;
                }
            }
        }
    }

    fn count_sent(&mut self, bytes: u64) {
        const GB: u64 = 1024 * MB;
        if let Ok((before, after)) = record::add_sent_bytes(self.connection.remote, bytes)
            && after / GB > before / GB
        {
            self.store.notify(&format!(
                "{} has been sent to {}. Hosts limit a repository's size; `claude-backup prune --older-than 30d` \
                 shortens a project's history there.",
                text::size(after),
                self.connection.remote
            ));
        }
    }

    fn conclude(&mut self, outcome: &Result<(), Failure>) -> anyhow::Result<()> {
        if let Err(failure) = outcome {
            self.store.log(&format!(
                "push to {} failed: {failure}",
                self.connection.remote
            ));
            // What was given up on the way was given up for nothing.
            if failure.cause == Cause::Refused {
                self.files = PushStatus::lax_read(self.store, self.connection.remote).files;
            }
        } else if self.files.failure.is_none() {
            return Ok(());
        }

        self.files.failure = outcome.clone().err().map(|failure| (text::now(), failure));
        self.save()
    }

    fn save(&self) -> anyhow::Result<()> {
        self.files.save(self.store, self.connection.remote)?;
        if self.state_lock.is_some() {
            self.state.save(self.store, self.connection.remote)
        } else {
            Ok(())
        }
    }

    /// Whether some machine has pruned the path, or a folder above it, from the remote.
    fn pruned_prefix(&self, path: &[u8]) -> Option<BString> {
        pruned_prefix(&self.files.pruned, path)
    }
}

fn pruned_prefix(digests: &BTreeSet<String>, path: &[u8]) -> Option<BString> {
    if digests.is_empty() {
        return None;
    }
    prefixes(path)
        .find(|prefix| digests.contains(&text::digest(prefix)))
        .map(BString::from)
}

fn files_branch(name: &str) -> String {
    format!("backup/{name}")
}

fn state_folder(name: &str) -> String {
    format!("backup-state/{name}/")
}

fn message(subject: &str, trailers: &[(&str, String)]) -> String {
    let lines: String = trailers
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| format!("{key}: {value}\n"))
        .collect();
    format!("{subject}\n\n[skip ci]\n\n{lines}")
}
