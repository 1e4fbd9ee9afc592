//! Background work. One detached process per project pushes when the throttle allows, and does the upkeep.
//! A push that a command waits for runs detached too, so that it outlives the hook's deadline.

use std::io::BufRead;
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::capture::{self, Capture, Request};
use crate::config::{Settings, locations};
use crate::git::transfer::{Cause, Failure};
use crate::project::Project;
use crate::publish::{self, PushStatus};
use crate::store::Store;
use crate::{platform, text, upkeep};

const TICK: Duration = Duration::from_millis(200);
/// After these, the worker leaves further tries to the next hook.
const RETRY_SECONDS: [i64; 5] = [15, 60, 180, 600, 1800];

/// Asked for by a file of that name in the store's `requests` folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    /// Take a snapshot, with the file's text as its subject, and push at once.
    Capture,
    /// Ask the remote whether it still holds what it confirmed.
    Check,
    /// Push without waiting for the throttle.
    Push,
    /// The agent is still at work, so a push that failed is worth another try.
    Retry,
}

impl Job {
    fn file(self, store: &Store) -> std::path::PathBuf {
        store
            .dir
            .join("requests")
            .join(format!("{self:?}").to_lowercase())
    }

    fn take(self, store: &Store) -> Option<String> {
        std::fs::read_to_string(self.file(store))
            .ok()
            .filter(|_| std::fs::remove_file(self.file(store)).is_ok())
    }
}

fn spawn(store: &Store, mode: &str, output: Stdio) -> Result<Option<ChildStdout>> {
    let (data, mut command) = (
        locations::data_dir()?,
        Command::new(std::env::current_exe()?),
    );
    // It must not keep the project's folder in use, so relative settings are made absolute for it.
    command
        .args(["worker", mode])
        .arg(&store.project.root)
        .current_dir(&data)
        .env("CLAUDE_BACKUP_HOME", &data);
    command.envs(locations::settings_file().map(|file| ("CLAUDE_BACKUP_CONFIG", file)));
    platform::spawn_detached(
        command
            .stdin(Stdio::null())
            .stdout(output)
            .stderr(Stdio::null()),
    )
    .context("could not start the worker")
}

fn start(store: &Store, job: Option<(Job, &str)>) -> Result<()> {
    job.map_or(Ok(()), |(job, text)| {
        platform::write_disposable(&job.file(store), text.as_bytes())
    })?;
    if store.lax_try_lock("worker")?.is_some() {
        spawn(store, "serve", Stdio::null())?;
    }
    Ok(())
}

/// Has the worker take the snapshot, for a hook that has no time to.
pub fn hand_over(project: &Project, settings: &Settings, subject: &str) -> Result<()> {
    if settings.skips(&project.root) {
        Ok(())
    } else {
        start(&Store::create(project)?, Some((Job::Capture, subject)))
    }
}

/// Starts the worker if there is anything for it to do after a capture.
pub fn nudge(
    store: &Store,
    settings: &Settings,
    capture: &Capture,
    job: Option<Job>,
) -> Result<()> {
    let waiting = standing(store, settings)?.filter(|standing| {
        job.is_some() || !standing.is_settled(capture.snapshot.seq, settings, true)
    });
    match waiting {
        Some(standing) => start(
            store,
            job.or(standing.failure().map(|_| Job::Retry))
                .map(|job| (job, "")),
        ),
        None if (capture.created || job.is_some()) && upkeep::is_due(store, settings)? => {
            start(store, None)
        }
        None => Ok(()),
    }
}

/// Starts the worker for upkeep alone, if that is due.
pub fn request_upkeep(store: &Store, settings: &Settings) -> Result<()> {
    if upkeep::is_due(store, settings)? && store.lax_try_lock("upkeep")?.is_some() {
        spawn(store, "upkeep", Stdio::null()).map(drop)
    } else {
        Ok(())
    }
}

/// `None` for a project that is not pushed in the background.
fn standing(store: &Store, settings: &Settings) -> Result<Option<PushStatus>> {
    let is_pushed = settings.is_enabled()
        && publish::lax_is_opted_in(store)
        && !settings.skips(&store.project.root);
    Ok(publish::remote_for(&store.project, settings)?
        .filter(|_| is_pushed)
        .map(|remote| PushStatus::lax_read(store, &remote)))
}

/// Pushes in another process, and waits for its word.
pub fn push_now(
    store: &Store,
    with_history: bool,
    patience: Option<Duration>,
) -> Result<(), Failure> {
    let pipe = spawn(
        store,
        if with_history { "push-all" } else { "push" },
        Stdio::piped(),
    )?
    .context("the worker has no output")?;
    let (sender, answer) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(
            std::io::BufReader::new(pipe)
                .lines()
                .next()
                .and_then(Result::ok),
        )
    });
    let line = answer
        .recv_timeout(patience.unwrap_or(Duration::from_secs(86_400)))
        .map_err(|_| Failure::new(Cause::Deadline, ""))?;
    line.and_then(|line| serde_json::from_str(&line).ok())
        .unwrap_or(Err(Failure::new(Cause::Local, "the push was interrupted")))
}

/// The detached process itself. `answer` gives a waiting hook its line.
pub fn run_worker(mode: &str, root: &std::path::Path, answer: &dyn Fn(&str)) -> Result<()> {
    let project = &Project::from_stored_name(&text::quote_path(root))?;
    let Some(store) = Store::open(project)? else {
        return Ok(());
    };
    let outcome = match mode {
        "serve" => serve(&store),
        "upkeep" => Settings::load().and_then(|settings| upkeep::run(&store, &settings)),
        _ => {
            let options = publish::PushOptions {
                with_history: mode == "push-all",
                ..Default::default()
            };
            let pushed = Settings::load()
                .map_err(Failure::from)
                .and_then(|settings| push(&store, &settings, &options));
            answer(&serde_json::to_string(&pushed)?);
            Ok(())
        }
    };
    outcome.inspect_err(|error| store.log(&format!("the worker stopped: {error:#}")))
}

/// A push as every front end does it.
pub fn push(
    store: &Store,
    settings: &Settings,
    options: &publish::PushOptions,
) -> Result<(), Failure> {
    let remote = publish::remote_for(&store.project, settings)?
        .context("no remote is set up. Run `claude-backup init`")?;
    publish::publish(store, settings, &remote, options)?;
    if let Err(error) = publish::add_remote_entry(store, settings, &remote) {
        store.log(&format!(
            "could not add the remote to the project's git config: {error:#}"
        ));
    }
    Ok(())
}

fn serve(store: &Store) -> Result<()> {
    let has_requests = || {
        [Job::Capture, Job::Check, Job::Push, Job::Retry]
            .iter()
            .any(|job| job.file(store).exists())
    };
    // A hook that asks whether we run holds the lock for an instant.
    while let Ok(lock) = store.lax_wait_for("worker", Instant::now() + TICK) {
        let handled = work(store)?;
        drop(lock);
        // A hook that came just now saw the lock, and started nobody.
        if !store.dir.join("HEAD").exists() || (!has_requests() && store.last_number()? == handled)
        {
            break;
        }
    }
    Ok(())
}

/// Works until nothing is left, and returns the newest snapshot number that it knew of.
fn work(store: &Store) -> Result<u64> {
    let (mut failures, mut tidied, mut is_nudged, mut last_try) = (0, None, false, None::<Instant>);
    while store.dir.join("HEAD").exists() {
        let settings = Settings::load()?;
        let mut is_urgent = Job::Push.take(store).is_some();
        if let Some(subject) = Job::Capture.take(store) {
            is_urgent = true;
            match capture::capture(store, &settings, &Request::new(&subject)) {
                Ok(capture) => super::note_vanished(store, &capture),
                Err(error) if store.project.root.is_dir() => {
                    store.notify(&format!("No snapshot was taken ({subject}): {error:#}."))
                }
                Err(_) => {}
            }
        }
        let (check, newest) = (Job::Check.take(store).is_some(), store.last_number()?);
        is_nudged |= Job::Retry.take(store).is_some();
        let latest = store
            .lax_latest(&store.objects()?)?
            .map(|latest| latest.seq);
        let waiting = standing(store, &settings)?.filter(|standing| {
            latest.is_some_and(|seq| check || !standing.is_settled(seq, &settings, true))
        });
        let is_due = |standing: &PushStatus| {
            let throttle = settings.throttle().as_secs_f64().ceil() as i64;
            // Times are whole seconds, and one ahead of the clock must not hold a push up.
            let has_passed =
                |time: i64, gap: i64| gap == 0 || !(0..=gap).contains(&(text::now() - time));
            match (standing.failure(), last_try) {
                (Some((time, _)), _) if is_nudged => has_passed(*time, throttle.min(30)),
                (_, Some(tried)) if failures > 0 => {
                    tried.elapsed().as_secs() as i64 >= RETRY_SECONDS[failures - 1]
                }
                _ => {
                    standing.is_history_pending()
                        || standing
                            .last_push()
                            .is_none_or(|time| has_passed(time, throttle))
                }
            }
        };
        if waiting
            .as_ref()
            .is_some_and(|standing| is_urgent || check || is_due(standing))
        {
            let pushed = push(
                store,
                &settings,
                &publish::PushOptions {
                    check,
                    ..Default::default()
                },
            );
            let has_advanced = standing(store, &settings)?
                .zip(latest)
                .is_none_or(|(standing, seq)| standing.is_settled(seq, &settings, true));
            (failures, is_nudged, last_try) = (
                if pushed.is_ok() && has_advanced {
                    0
                } else {
                    failures + 1
                },
                false,
                Some(Instant::now()),
            );
            if failures > RETRY_SECONDS.len() {
                return Ok(newest);
            }
            continue;
        }
        if tidied.replace(newest) != Some(newest) && upkeep::is_due(store, &settings)? {
            upkeep::run(store, &settings)
                .unwrap_or_else(|error| store.log(&format!("upkeep failed: {error:#}")));
        } else if waiting.is_none() {
            return Ok(newest);
        } else {
            std::thread::sleep(TICK);
        }
    }
    Ok(0)
}
