//! The policy: an agent's event in, a verdict out.

mod call;
mod cover;
mod session;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

pub use call::{Intent, ToolCall};

use self::session::Session;
use crate::background::worker;
use crate::config::{Settings, Uncovered, locations, pause};
use crate::git::transfer::{Cause, Failure};
use crate::project::Project;
use crate::shell::{self, Class, Dialect, Risk};
use crate::{platform, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    SessionStart,
    Before,
    After,
    AfterFailure,
    Stop,
    SessionEnd,
}

pub struct Event {
    pub moment: Moment,
    pub agent: &'static str,
    pub can_ask: bool,
    pub session: String,
    pub cwd: PathBuf,
    /// Where the agent was started.
    pub launch: Option<PathBuf>,
    pub call: Option<ToolCall>,
}

#[derive(Debug, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Proceed,
    Ask(String),
    Block(String),
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub verdict: Verdict,
    pub warnings: Vec<String>,
}

/// What the work on an event ran into. The settings and the pause decide what comes of it.
#[derive(Default)]
struct Findings {
    /// A delete that nothing could make up for.
    forbidden: Option<String>,
    /// Why the work is not safe yet, for a command that has to wait until it is.
    failure: Option<String>,
    /// What needs the user's yes.
    uncovered: Vec<String>,
    /// Each with its cause, for which it is shown once a session. An empty cause is shown every time.
    warnings: Vec<(String, String)>,
}

impl Findings {
    fn warn(&mut self, cause: &str, message: impl Into<String>) {
        self.warnings.push((cause.into(), message.into()));
    }
}

/// Handles an event within the deadline, whatever goes wrong. `settings` may be a broken file's error.
pub fn guard(event: Event, settings: Result<Settings>, started: Instant) -> Outcome {
    let (settings, broken) = settings.map_or_else(
        |error| (Settings::default(), Some(error)),
        |settings| (settings, None),
    );
    // The most frequent case is not worth a thread, which alone takes a tenth of its time.
    if let (
        Moment::Before,
        None,
        Some(ToolCall {
            intent:
                Intent::Shell {
                    command,
                    dialect: Dialect::Bash,
                    ..
                },
            ..
        }),
    ) = (event.moment, &broken, &event.call)
        && std::panic::catch_unwind(|| shell::is_plainly_read_only(command)).unwrap_or(false)
    {
        return Outcome::default();
    }
    let (event, settings) = (Arc::new(event), Arc::new(settings));
    let deadline = started + settings.deadline().mul_f64(0.97);
    // Until the command is known to be harmless, it is not.
    let must_wait = Arc::new(AtomicBool::new(event.moment == Moment::Before));
    let work = {
        let (event, settings, must_wait) = (event.clone(), settings.clone(), must_wait.clone());
        move || examine(&event, &settings, broken, deadline, &must_wait)
    };
    let findings = supervise(deadline, work).unwrap_or_else(|failure| {
        if failure.cause == Cause::Deadline
            && let Ok(project) = Project::for_agent(&event.cwd, event.launch.as_deref())
        {
            let _ = worker::hand_over(&project, &settings, "after a slow hook");
        }
        let mut findings = Findings::default();
        match must_wait.load(Ordering::SeqCst) {
            true => findings.failure = Some(failure.to_string()),
            false => findings.warn(
                failure.headline(),
                format!("No snapshot was taken: {failure}"),
            ),
        }
        findings
    });
    decide(&event, &settings, findings)
}

/// Runs `work` on a thread of its own, so that neither a hang nor a panic in it can let a command through.
fn supervise(
    deadline: Instant,
    work: impl FnOnce() -> Result<Findings> + Send + 'static,
) -> Result<Findings, Failure> {
    let (sender, answer) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(move || sender.send(work()).is_ok())
        .map_err(anyhow::Error::from)?;
    match answer.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        Ok(findings) => Ok(findings?),
        Err(mpsc::RecvTimeoutError::Timeout) => Err(Failure::new(Cause::Deadline, "")),
        Err(mpsc::RecvTimeoutError::Disconnected) => {
            Err(anyhow!("claude-backup hit a bug of its own").into())
        }
    }
}

fn examine(
    event: &Event,
    settings: &Settings,
    broken: Option<anyhow::Error>,
    deadline: Instant,
    must_wait: &AtomicBool,
) -> Result<Findings> {
    let mut findings = Findings::default();
    let risk = event.call.as_ref().map_or(
        Risk {
            class: Class::Unknown,
            ..Risk::read_only()
        },
        |call| call.risk(&event.cwd),
    );
    let is_destructive = event.moment == Moment::Before && risk.class == Class::Destructive;
    must_wait.store(is_destructive, Ordering::SeqCst);
    if is_destructive {
        platform::block_on_crash();
    }
    if event.moment == Moment::Before {
        findings.uncovered.extend(
            risk.weakens
                .iter()
                .map(|command| format!("`{command}` weakens the protection of your work")),
        );
        findings.forbidden = cover::forbidden(&risk, settings);
    }
    if let Some(error) = broken {
        match is_destructive {
            true => findings.failure = Some(format!("its settings cannot be read: {error:#}.")),
            false => findings.warn("settings", format!("Nothing is being saved: {error:#}.")),
        }
        return Ok(findings);
    }
    if (event.moment == Moment::Before && risk.class == Class::ReadOnly)
        || (findings.forbidden.is_some() && pause::remaining().is_none())
    {
        return Ok(findings);
    }
    settings
        .warnings
        .iter()
        .for_each(|warning| findings.warn(warning, warning));
    let mut session = Session {
        event,
        settings,
        risk: &risk,
        deadline,
        must_wait,
        findings,
    };
    if let Err(error) = session.run() {
        let failure = Failure::from(error);
        match must_wait.load(Ordering::SeqCst) {
            true => session.findings.failure = Some(failure.to_string()),
            // The rest of the detail may be a temporary file's random name.
            false => session.findings.warn(
                &text::shorten(&failure.detail, 40),
                format!("No snapshot was taken: {failure}"),
            ),
        }
    }
    Ok(session.findings)
}

fn blocks_uncovered(event: &Event, settings: &Settings) -> bool {
    settings.uncovered == Uncovered::Block
        || (settings.uncovered == Uncovered::Ask && !event.can_ask)
}

/// What stands between a command and its running, as the settings and the pause have it.
fn verdict(event: &Event, settings: &Settings, findings: &mut Findings) -> Verdict {
    const ADVICE: &str = "Do not work around this block: tell the user, who can run `claude-backup pause` in their own \
                          terminal to turn blocks into warnings for 15 minutes.";
    if findings.forbidden.is_none() && findings.failure.is_none() && findings.uncovered.is_empty() {
        return Verdict::Proceed;
    }
    let paused = pause::remaining()
        .map(|left| format!(" (paused for another {})", text::span(left.as_secs())));
    let uncovered =
        (!findings.uncovered.is_empty()).then(|| format!("{}.", findings.uncovered.join("; ")));
    let objections = [
        (findings.forbidden.clone(), true),
        (findings.failure.clone(), settings.block_on_push_failure),
        (uncovered.clone(), blocks_uncovered(event, settings)),
    ];
    if let Some((Some(reason), _)) = objections
        .iter()
        .find(|(reason, blocks)| reason.is_some() && *blocks && paused.is_none())
    {
        return Verdict::Block(format!(
            "claude-backup blocked this command: {reason} {ADVICE}"
        ));
    }
    let question = uncovered.filter(|_| settings.uncovered == Uncovered::Ask && paused.is_none());
    for reason in objections
        .into_iter()
        .filter_map(|(reason, _)| reason)
        .filter(|reason| Some(reason) != question.as_ref())
    {
        let cause = text::shorten(
            &reason,
            if Some(&reason) == findings.failure.as_ref() {
                30
            } else {
                1000
            },
        );
        findings.warn(
            &cause,
            format!(
                "Letting this run without a full backup{}: {reason}",
                paused.as_deref().unwrap_or_default()
            ),
        );
    }
    question.map_or(Verdict::Proceed, |reason| {
        Verdict::Ask(format!("claude-backup: {reason} Run it anyway?"))
    })
}

fn decide(event: &Event, settings: &Settings, mut findings: Findings) -> Outcome {
    let verdict = verdict(event, settings, &mut findings);
    let is_new =
        |(cause, _): &(String, String)| cause.is_empty() || is_first_warning(&event.session, cause);
    Outcome {
        verdict,
        warnings: findings
            .warnings
            .into_iter()
            .filter(is_new)
            .map(|(_, message)| message)
            .collect(),
    }
}

/// If the marker cannot be written, the warning is repeated, which is the lesser evil.
fn is_first_warning(session: &str, cause: &str) -> bool {
    let Ok(folder) = locations::data_dir().map(|data| data.join("warned")) else {
        return true;
    };
    let marker = folder.join(text::digest(format!("{session} {cause}")));
    let created = platform::create_private_dir(&folder)
        .and_then(|()| platform::private_file().create_new(true).open(marker));
    !created.is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists)
}

/// How long a command waits for a push that nothing depends on, as while paused.
const SHORT_WAIT: Duration = Duration::from_secs(5);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_and_a_hang_are_failures() {
        let soon = || Instant::now() + Duration::from_millis(50);
        let never = Instant::now() + Duration::from_secs(600);
        assert_eq!(
            supervise(never, || panic!("on purpose"))
                .err()
                .unwrap()
                .cause,
            Cause::Local
        );
        let hang = || loop {
            std::thread::park();
        };
        assert_eq!(
            supervise(soon(), hang).err().unwrap().cause,
            Cause::Deadline
        );
        assert!(supervise(never, || Ok(Findings::default())).is_ok());
    }
}
