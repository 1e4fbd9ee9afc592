//! Gives a verdict in time, whatever becomes of the steps. An agent runs the command when its hook hangs or
//! dies, so a hang, a panic and a crash are each turned into a fact for `decide`.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::decide::{Backup, Decision, Facts, GatePolicy, Verdict, decide};
use super::event::{Event, Moment};
use super::steps::{self, HookInput, Outcome, decide_now};
use super::{assess, prompt};
use crate::background;
use crate::config::Settings;
use crate::git::transfer::{Cause, Failure};
use crate::project::Project;

/// The share of `deadline_seconds` that the steps get. The rest is for answering.
const WORKING_SHARE: f64 = 0.97;
/// How long the few reads and writes after a missed deadline may take.
const GRACE: Duration = Duration::from_millis(500);
/// How long a prompt may be held up. Without the first step two turns would pass for one, so only a dead
/// disk cuts that short. The second may have to wait for the ledger, and can be done without.
const BEGIN_TURN_LIMIT: Duration = Duration::from_secs(15);
const LIST_TURN_LIMIT: Duration = Duration::from_secs(2);
/// Enough to walk a tree, or a command, that is nested as deep as we allow.
const STACK_BYTES: usize = 64 << 20;

/// `settings` may be a broken file's error. `on_facts` is given what [`after_crash`] would need, each time
/// that it changes.
pub fn guard(
    event: Event,
    settings: Result<Settings>,
    started: Instant,
    on_facts: impl Fn(&Facts) + Send + 'static,
) -> Outcome {
    let first_facts = assess::facts_of_event(&event);
    // The most frequent case is not worth a thread, which alone takes a tenth of its time.
    if settings.is_ok() && assess::is_plainly_read_only(&event) {
        return Outcome::silent();
    }
    on_facts(&first_facts);
    if event.moment == Moment::Prompt {
        note_prompt(event, settings);
        return Outcome::silent();
    }

    let settings_error = settings.as_ref().err().map(|error| format!("{error:#}"));
    let settings = settings.unwrap_or_default();
    let deadline = started + settings.deadline().mul_f64(WORKING_SHARE);
    let input = Arc::new(HookInput {
        event,
        settings,
        settings_error,
        deadline,
    });
    let (reporter, reports) = mpsc::channel();
    let work = {
        let input = input.clone();
        let report = move |facts: &Facts| {
            on_facts(facts);
            // Sending fails only if the verdict has been given without this thread.
            let _ = reporter.send(facts.clone());
        };
        move || steps::run(&input, &report)
    };
    within(deadline, work).unwrap_or_else(|failure| {
        let facts = reports.try_iter().last().unwrap_or(first_facts);
        after_interruption(input, facts, failure)
    })
}

/// This hook has to stay silent. The hooks that follow meet whatever makes it fail, and report that.
fn note_prompt(event: Event, settings: Result<Settings>) {
    let begin = move || anyhow::Ok((prompt::begin_turn(&event, &settings?)?, event));
    if let Ok(Ok((Some(start), event))) = within(Instant::now() + BEGIN_TURN_LIMIT, begin) {
        let _ = within(Instant::now() + LIST_TURN_LIMIT, move || {
            prompt::list_turn(&event, start)
        });
    }
}

/// The verdict that a fresh process gives for one that crashed, from the facts that it last reported.
pub fn after_crash(facts: Facts, settings: &Settings) -> Outcome {
    let failure = Failure::new(Cause::Crash, "claude-backup crashed");
    let decision = decide_interrupted(facts, &failure, |facts| decide_now(facts, settings));
    Outcome {
        verdict: decision.verdict,
        warnings: decision.warnings.into_all(),
    }
}

/// Whatever held up the steps may hold up any other use of the disk too, so that also gets a time limit.
fn after_interruption(input: Arc<HookInput>, facts: Facts, failure: Failure) -> Outcome {
    let limit = Instant::now() + GRACE;
    let answer = {
        let input = input.clone();
        let facts = facts.clone();
        let failure = failure.clone();
        move || {
            let decision =
                decide_interrupted(facts, &failure, |facts| decide_now(facts, &input.settings));
            let warnings = decision.warnings.into_new(&input.event.session);
            Outcome {
                verdict: decision.verdict,
                warnings,
            }
        }
    };
    let outcome = within(limit, answer).unwrap_or_else(|_| {
        let policy = GatePolicy::unpaused(&input.settings);
        let decision = decide_interrupted(facts, &failure, |facts| decide(facts, &policy));
        Outcome {
            verdict: decision.verdict,
            warnings: decision.warnings.into_all(),
        }
    });
    if failure.cause == Cause::Deadline {
        // If this fails, the next hook takes the snapshot.
        let _ = within(limit, move || hand_over(&input));
    }
    outcome
}

fn decide_interrupted(
    mut facts: Facts,
    failure: &Failure,
    decide: impl Fn(&Facts) -> Decision,
) -> Decision {
    if matches!(facts.backup, Backup::Unfinished) {
        facts.backup = Backup::NotSaved(failure.clone());
        return decide(&facts);
    }
    if let Backup::NotPushed(unconfirmed) = &mut facts.backup {
        unconfirmed.failure.get_or_insert_with(|| failure.clone());
    }
    // The work is saved, and only the wait for the push or the recording was left.
    let mut decision = decide(&facts);
    if !matches!(decision.verdict, Verdict::Block(_)) {
        let message = "This action may not have been recorded, so `undo` may not know it.";
        decision.warnings.once("ledger", message);
    }
    decision
}

fn hand_over(input: &HookInput) -> Result<()> {
    let project = Project::for_agent(&input.event.cwd, input.event.launch.as_deref())?;
    background::hand_over_late(&project, &input.settings)
}

/// Runs `work` on a thread of its own. A thread that is still at work ends with the process.
fn within<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let (sender, answer) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread
        .spawn(move || _ = sender.send(work()))
        .map_err(anyhow::Error::from)?;
    match answer.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        Ok(value) => Ok(value),
        Err(mpsc::RecvTimeoutError::Timeout) => Err(Failure::new(Cause::Deadline, "")),
        Err(mpsc::RecvTimeoutError::Disconnected) => Err(Failure::new(
            Cause::Crash,
            "claude-backup hit a bug of its own",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_and_a_hang_are_failures() {
        let never = Instant::now() + Duration::from_secs(600);
        let panicked = within(never, || panic!("on purpose"));
        assert_eq!(panicked.unwrap_err().cause, Cause::Crash);

        let hang = || loop {
            std::thread::park();
        };
        let soon = Instant::now() + Duration::from_millis(50);
        assert_eq!(within(soon, hang).unwrap_err().cause, Cause::Deadline);
        assert_eq!(within(never, || 7).unwrap(), 7);
    }
}
