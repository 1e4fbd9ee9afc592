//! The gate. This is the only place that decides to block a command or to ask about it. A plainly
//! read-only command, and a payload that cannot be read, proceed without it.
//! It reads nothing and writes nothing: all that it knows is in its two arguments.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::warning::Warnings;
use crate::config::{Settings, Uncovered};
use crate::git::transfer::Failure;
use crate::text;

const ADVICE: &str = "Do not work around this block: tell the user, who can run `claude-backup pause` in their \
                      own terminal to turn blocks into warnings for 15 minutes.";

/// What a hook has found out so far. The default is what it knows before it has read anything, and blocks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub(super) danger: Danger,
    /// Why no backup could make up for the command.
    pub(super) forbidden: Option<String>,
    /// Each thing that the command would harm and that cannot be saved.
    pub(super) uncovered: Vec<String>,
    pub(super) backup: Backup,
    /// Whether the agent can put a question to the user.
    pub(super) can_ask: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Danger {
    /// The command is read-only or unknown, or the event is not one before a command.
    NotDestructive,
    /// It is destructive, and its targets are all absent or scratch files.
    NothingAtRisk,
    #[default]
    WorkAtRisk,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Backup {
    #[default]
    Unfinished,
    /// All that the command needs is saved, and the remote has confirmed its share.
    Done,
    BrokenSettings(String),
    NotSaved(Failure),
    /// It is saved on this machine only. The text says why, and where.
    NotPushed(String),
}

/// What the user has chosen.
#[derive(Clone, Copy, Debug)]
pub struct GatePolicy {
    pub block_on_push_failure: bool,
    pub uncovered: Uncovered,
    /// What is left of the pause, if there is one.
    pub pause: Option<Duration>,
}

impl GatePolicy {
    pub fn unpaused(settings: &Settings) -> Self {
        Self {
            block_on_push_failure: settings.block_on_push_failure,
            uncovered: settings.uncovered,
            pause: None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Proceed,
    Ask(String),
    Block(String),
}

#[derive(Debug)]
pub struct Decision {
    pub verdict: Verdict,
    pub warnings: Warnings,
}

/// A reason against running the command.
struct Objection {
    reason: String,
    /// Objections with the same cause are warned of once in a session.
    cause: String,
    response: Response,
}

#[derive(Clone, Copy, PartialEq)]
enum Response {
    Block,
    Ask,
    Warn,
}

pub fn decide(facts: &Facts, policy: &GatePolicy) -> Decision {
    let mut warnings = Warnings::default();
    if facts.danger != Danger::WorkAtRisk {
        warn_of_failed_backup(&facts.backup, &mut warnings);
    }
    let mut objections = objections(facts, policy);
    if policy.pause.is_some() {
        for objection in &mut objections {
            objection.response = Response::Warn;
        }
    }
    let blocking = objections
        .iter()
        .find(|objection| objection.response == Response::Block);
    if let Some(Objection { reason, .. }) = blocking {
        let verdict = Verdict::Block(format!(
            "claude-backup blocked this command: {reason} {ADVICE}"
        ));
        return Decision { verdict, warnings };
    }

    let mut verdict = Verdict::Proceed;
    for Objection {
        reason,
        cause,
        response,
    } in objections
    {
        if response == Response::Ask {
            verdict = Verdict::Ask(format!("claude-backup: {reason} Run it anyway?"));
        } else {
            let paused = pause_note(policy);
            let message = format!("Letting this run without a full backup{paused}: {reason}");
            warnings.once(&cause, message);
        }
    }
    Decision { verdict, warnings }
}

/// The gravest comes first.
fn objections(facts: &Facts, policy: &GatePolicy) -> Vec<Objection> {
    let mut objections = Vec::new();
    if let Some(reason) = &facts.forbidden {
        objections.push(Objection {
            reason: reason.clone(),
            cause: reason.clone(),
            response: Response::Block,
        });
    }
    if facts.danger == Danger::WorkAtRisk
        && let Some(reason) = why_not_safe(&facts.backup)
    {
        objections.push(Objection {
            // The rest of the reason has numbers that change from one command to the next.
            cause: text::shorten(&reason, 30),
            reason,
            response: if policy.block_on_push_failure {
                Response::Block
            } else {
                Response::Warn
            },
        });
    }
    if !facts.uncovered.is_empty() {
        let reason = format!("{}.", facts.uncovered.join("; "));
        let response = match policy.uncovered {
            Uncovered::Ask if facts.can_ask => Response::Ask,
            // An agent that cannot ask would run the command.
            Uncovered::Ask | Uncovered::Block => Response::Block,
            Uncovered::Warn => Response::Warn,
        };
        objections.push(Objection {
            cause: reason.clone(),
            reason,
            response,
        });
    }
    objections
}

fn why_not_safe(backup: &Backup) -> Option<String> {
    match backup {
        Backup::Done => None,
        Backup::Unfinished => Some("the backup did not finish.".into()),
        Backup::BrokenSettings(error) => Some(format!("its settings cannot be read: {error}.")),
        Backup::NotSaved(failure) => Some(failure.to_string()),
        Backup::NotPushed(reason) => Some(reason.clone()),
    }
}

/// For an event that does not have to wait for the backup.
fn warn_of_failed_backup(backup: &Backup, warnings: &mut Warnings) {
    match backup {
        Backup::Done => {}
        Backup::Unfinished => warnings.once("unfinished", "No snapshot was taken."),
        Backup::BrokenSettings(error) => {
            warnings.once("settings", format!("Nothing is being saved: {error}."));
        }
        Backup::NotSaved(failure) => {
            // The rest of the detail may be a temporary file's random name.
            let cause = format!(
                "{} {}",
                failure.headline(),
                text::shorten(&failure.detail, 40)
            );
            warnings.once(&cause, format!("No snapshot was taken: {failure}"));
        }
        Backup::NotPushed(reason) => {
            warnings.once("push", format!("The backup push failed: {reason}"))
        }
    }
}

fn pause_note(policy: &GatePolicy) -> String {
    match policy.pause {
        Some(left) => format!(" (paused for another {})", text::span(left.as_secs())),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests;
