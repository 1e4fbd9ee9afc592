//! The gate. This is the only place that decides to block a command or to ask about it. A plainly
//! read-only command, and a payload that cannot be read, proceed without it.
//! It reads nothing and writes nothing: all that it knows is in its two arguments.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::warning::Warnings;
use crate::config::{Settings, Uncovered};
use crate::git::transfer::{Cause, Failure};
use crate::text;

/// What a hook has found out so far. The default is what it knows before it has read anything, and blocks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub(super) danger: Danger,
    /// Why no backup could make up for the command.
    pub(super) forbidden: Option<String>,
    /// Each thing that the command would harm and that cannot be saved.
    pub(super) uncovered: Vec<String>,
    /// What it would destroy that is neither a file nor dumped, in sentences.
    pub(super) out_of_reach: Option<String>,
    /// Why it may take the home folder or the backups, depending on what cannot be known beforehand.
    pub(super) maybe_forbidden: Option<String>,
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
    /// It is saved, and the remote has not confirmed it.
    NotPushed(Unconfirmed),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unconfirmed {
    /// A sentence that says where the work is, and where it is not.
    pub whereabouts: String,
    /// `None` if no push was waited for, or the wait has not ended.
    pub failure: Option<Failure>,
    /// What the push before this one ran into.
    pub earlier_failure: Option<Failure>,
}

/// What the user has chosen.
#[derive(Clone, Copy, Debug)]
pub struct GatePolicy {
    pub block_on_push_failure: bool,
    pub uncovered: Uncovered,
    pub out_of_reach: Uncovered,
    /// What is left of the pause, if there is one.
    pub pause: Option<Duration>,
    /// The same for `pause --offline`.
    pub offline: Option<Duration>,
}

impl GatePolicy {
    pub fn unpaused(settings: &Settings) -> Self {
        Self {
            block_on_push_failure: settings.block_on_push_failure,
            uncovered: settings.uncovered,
            out_of_reach: settings.out_of_reach,
            pause: None,
            offline: None,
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
    way_out: WayOut,
}

#[derive(Clone, Copy, PartialEq)]
enum Response {
    Block,
    Ask,
    Warn,
}

/// What the user can do about a block, apart from mending its cause.
#[derive(Clone, Copy, PartialEq)]
enum WayOut {
    Pause,
    GoOffline,
    /// No pause lifts it.
    RunItThemselves,
}

impl WayOut {
    fn advice(self) -> &'static str {
        match self {
            Self::Pause => {
                "who can run `claude-backup pause` in their own terminal to turn blocks into warnings \
                 for 15 minutes"
            }
            Self::GoOffline => {
                "who can run `claude-backup pause --offline` in their own terminal. Until the remote is \
                 back, commands then run once the work is saved on this machine"
            }
            Self::RunItThemselves => {
                "who can run the command themselves, in their own terminal, if they really want it"
            }
        }
    }
}

pub fn decide(facts: &Facts, policy: &GatePolicy) -> Decision {
    let mut warnings = Warnings::default();
    if facts.danger != Danger::WorkAtRisk {
        warn_of_failed_backup(&facts.backup, &mut warnings);
    }
    let mut objections = objections(facts, policy);
    for objection in &mut objections {
        if policy.pause.is_some() && objection.way_out != WayOut::RunItThemselves {
            objection.response = Response::Warn;
        }
    }
    let blocking = objections
        .iter()
        .find(|objection| objection.response == Response::Block);
    if let Some(objection) = blocking {
        let verdict = Verdict::Block(format!(
            "claude-backup blocked this command: {} Do not work around this block: tell the user, {}.",
            objection.reason,
            objection.way_out.advice()
        ));
        return Decision { verdict, warnings };
    }

    let mut questions = Vec::new();
    for objection in objections {
        let reason = objection.reason;
        if objection.response == Response::Ask {
            questions.push(reason);
        } else {
            let paused = pause_note(policy);
            let message = format!("Letting this run without a full backup{paused}: {reason}");
            warnings.once(&objection.cause, message);
        }
    }
    let verdict = if questions.is_empty() {
        Verdict::Proceed
    } else {
        let reasons = questions.join(" Also, ");
        Verdict::Ask(format!("claude-backup: {reasons} Run it anyway?"))
    };
    Decision { verdict, warnings }
}

/// The gravest comes first.
fn objections(facts: &Facts, policy: &GatePolicy) -> Vec<Objection> {
    let to_uncovered = match policy.uncovered {
        Uncovered::Ask if facts.can_ask => Response::Ask,
        // An agent that cannot ask would run the command.
        Uncovered::Ask | Uncovered::Block => Response::Block,
        Uncovered::Warn => Response::Warn,
    };
    let objection = |reason: String, response, way_out| Objection {
        cause: reason.clone(),
        reason,
        response,
        way_out,
    };
    let mut objections = Vec::new();
    if let Some(reason) = facts.forbidden.clone() {
        objections.push(objection(reason, Response::Block, WayOut::RunItThemselves));
    }
    if let Some(reason) = &facts.maybe_forbidden {
        let reason = format!("{reason}.");
        objections.push(objection(reason, to_uncovered, WayOut::RunItThemselves));
    }
    if facts.danger == Danger::WorkAtRisk {
        objections.extend(objection_to_backup(&facts.backup, policy));
    }
    if !facts.uncovered.is_empty() {
        let reason = format!("{}.", facts.uncovered.join("; "));
        objections.push(objection(reason, to_uncovered, WayOut::Pause));
    }
    if let Some(reason) = facts.out_of_reach.clone() {
        let response = match policy.out_of_reach {
            Uncovered::Block => Response::Block,
            Uncovered::Ask if facts.can_ask => Response::Ask,
            // These commands are often meant, and nothing that the agent can do would lift a block.
            Uncovered::Ask | Uncovered::Warn => Response::Warn,
        };
        objections.push(objection(reason, response, WayOut::Pause));
    }
    objections
}

fn objection_to_backup(backup: &Backup, policy: &GatePolicy) -> Option<Objection> {
    let mut way_out = WayOut::Pause;
    let mut blocks = policy.block_on_push_failure;
    let reason = match backup {
        Backup::Done => return None,
        Backup::Unfinished => "the backup did not finish.".into(),
        Backup::BrokenSettings(error) => format!("its settings cannot be used: {error}."),
        Backup::NotSaved(failure) => failure.to_string(),
        Backup::NotPushed(unconfirmed) => {
            let failure = unconfirmed.failure.as_ref();
            if failure.is_none_or(|failure| failure.cause.may_be_offline()) {
                way_out = WayOut::GoOffline;
            }
            blocks &= policy.offline.is_none();
            unconfirmed.explanation()
        }
    };
    Some(Objection {
        // The rest of the reason has numbers that change from one command to the next.
        cause: text::shorten(&reason, 30),
        reason,
        response: if blocks {
            Response::Block
        } else {
            Response::Warn
        },
        way_out,
    })
}

impl Unconfirmed {
    fn explanation(&self) -> String {
        let whereabouts = &self.whereabouts;
        match (&self.failure, &self.earlier_failure) {
            (None, _) => format!("the push was not waited for. {whereabouts}"),
            // A short deadline would otherwise hide a slow failure's cause for good.
            (Some(failure), Some(earlier)) if failure.cause == Cause::Deadline => {
                format!("{failure} The push before it failed: {earlier} {whereabouts}")
            }
            (Some(failure), _) => format!("{failure} {whereabouts}"),
        }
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
        Backup::NotPushed(unconfirmed) => {
            let reason = unconfirmed.explanation();
            warnings.once("push", format!("The backup is not pushed: {reason}"));
        }
    }
}

fn pause_note(policy: &GatePolicy) -> String {
    match (policy.pause, policy.offline) {
        (Some(left), _) => format!(" (paused for another {})", text::length(left)),
        (None, Some(left)) => format!(" (offline for up to {})", text::length(left)),
        (None, None) => String::new(),
    }
}

#[cfg(test)]
mod tests;
