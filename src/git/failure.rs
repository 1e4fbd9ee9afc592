//! Why a transfer failed, in words that say what to do.

use serde::{Deserialize, Serialize};

use super::output::GitOutput;
use super::remote::mask_urls;
use crate::text;

/// What git and hosts say for each cause, in lower case. The first cause that matches is taken.
const PHRASES: &[(Cause, &[&str])] = &[
    (
        Cause::Ownership,
        &["detected dubious ownership", "unsafe repository ("],
    ),
    (Cause::Full, &["repository is over the size limit"]),
    (
        Cause::HostKey,
        &[
            "host key verification failed",
            "remote host identification has changed",
        ],
    ),
    (
        Cause::Credentials,
        &[
            "permission denied (",
            "authentication failed",
            "could not read username",
            "could not read password",
            "unable to get password",
            "error: 401",
            "error: 403",
            "http 401",
            "http 403",
            "access denied",
            "permission to ",
            "not authorized",
            "too many authentication failures",
            "invalid username",
        ],
    ),
    (
        Cause::Missing,
        &[
            "does not appear to be a git repository",
            "repository not found",
            "' not found",
            "error: 404",
        ],
    ),
    (
        Cause::RemoteDamaged,
        &[
            "repository corruption on the remote side",
            "did not send all necessary objects",
        ],
    ),
    (
        Cause::Refused,
        &["exceeds maximum allowed size", "http 413", "fsck error"],
    ),
    (
        Cause::Unreachable,
        &[
            "could not resolve",
            "connect",
            "timed out",
            "unreachable",
            "no route",
            "hung up",
            "broken pipe",
            "error: 5",
            "http 5",
            "early eof",
            "rpc failed",
            "empty reply",
            "could not read from remote",
        ],
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Unreachable,
    Stalled,
    Missing,
    Credentials,
    HostKey,
    Refused,
    /// The remote belongs to another user, and `safe.directory` does not list it.
    Ownership,
    /// The remote has reached the host's limit, so offering it less would not help.
    Full,
    /// A branch on the remote stays locked.
    Locked,
    /// The remote cannot hand out what it has taken.
    RemoteDamaged,
    Deadline,
    /// The trouble is on this machine.
    Local,
    /// A bug of our own.
    Crash,
    #[serde(other)]
    Other,
}

impl Cause {
    /// Whether this is how it looks when the network or the remote's drive is away.
    pub fn may_be_offline(self) -> bool {
        matches!(
            self,
            Self::Unreachable | Self::Stalled | Self::Missing | Self::Deadline
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// In git's or the host's own words, without credentials.
    pub detail: String,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            cause,
            detail: detail.into(),
        }
    }

    pub(super) fn of(output: &GitOutput) -> Self {
        let detail = output.complaint();
        let cause = if output.stalled {
            Cause::Stalled
        } else if tells_of_damage(&detail) {
            Cause::Local
        } else {
            cause_told_by(&detail)
        };
        Self { cause, detail }
    }

    pub fn headline(&self) -> &'static str {
        match self.cause {
            Cause::Unreachable => "the remote cannot be reached",
            Cause::Stalled => "the remote stopped answering",
            Cause::Missing => "there is no repository at the remote's address",
            Cause::Credentials => "the remote did not accept the credentials",
            Cause::HostKey => "the remote's SSH host key is unknown or has changed",
            Cause::Refused => "the remote refused the push",
            Cause::Ownership => "git does not trust the remote, which belongs to another user",
            Cause::Full => "the repository on the remote is full",
            Cause::Locked => "a branch on the remote is locked",
            Cause::RemoteDamaged => "the repository on the remote is damaged",
            Cause::Deadline => "the backup did not finish before the deadline",
            Cause::Local | Cause::Crash => "the backup could not be made",
            Cause::Other => "the transfer failed",
        }
    }

    pub fn remedy(&self) -> &'static str {
        match self.cause {
            Cause::Unreachable | Cause::Stalled => {
                "Check the network and that the host is up, then try again."
            }
            Cause::Missing => "Create the repository or mount its drive, or correct remote_url.",
            Cause::Credentials => {
                "Make `git ls-remote <remote_url>` work without a prompt: load the key with \
                 ssh-add, or store a token with write access in a credential helper."
            }
            Cause::HostKey => {
                "Connect once with ssh in a terminal, and accept the host key if its \
                 fingerprint is right."
            }
            Cause::Refused => {
                "Lift the rule on the host, or list the files it objects to in local_only."
            }
            Cause::Ownership => {
                "If you trust its owner, run `git config --global --add safe.directory PATH` with \
                 the remote's path, on the machine that has it."
            }
            Cause::Full => {
                "Have the host raise its limit, or run `claude-backup init --remote URL` with a \
                 new, empty repository."
            }
            Cause::Locked => {
                "Unless a push is under way, a git that crashed has left the lock behind: delete that \
                 .lock file in the remote repository, then try again."
            }
            Cause::RemoteDamaged => {
                "Run `claude-backup init --remote URL` with a new, empty repository. Or mend this \
                 one (`git fsck` there names the damage), then run `claude-backup verify --remote`."
            }
            Cause::Deadline => {
                "It goes on in the background, so try again shortly, or raise deadline_seconds."
            }
            Cause::Local if tells_of_damage(&self.detail) => {
                "Run `claude-backup verify --repair`, then `claude-backup push`."
            }
            Cause::Crash => "Try again. If it happens again, run `claude-backup doctor`.",
            Cause::Local | Cause::Other => "Correct that, then run `claude-backup push`.",
        }
    }
}

pub(super) fn cause_told_by(detail: &str) -> Cause {
    let detail = detail.to_lowercase();
    for (cause, phrases) in PHRASES {
        if phrases.iter().any(|phrase| detail.contains(phrase)) {
            return *cause;
        }
    }
    Cause::Other
}

/// Whether git, or our own reader, met an object on this machine that it cannot read.
fn tells_of_damage(detail: &str) -> bool {
    let signs = [
        "is damaged",
        "or damaged",
        "is corrupt",
        "bad packed object",
        "error: inflate:",
    ];
    let mut own_lines = detail.lines().filter(|line| !line.starts_with("remote:"));
    own_lines.any(|line| signs.iter().any(|sign| line.contains(sign)))
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_filler = |line: &&str| {
            line.starts_with("Please make sure you have")
                || line.starts_with("and the repository exists")
        };
        let lines: Vec<_> = self
            .detail
            .lines()
            .filter(|line| !is_filler(line))
            .map(|line| line.trim_end_matches('.'))
            .collect();
        let detail = text::shorten(&text::printable(lines.join("; ")), 600);
        let detail = if detail.is_empty() {
            detail
        } else {
            format!(" ({detail})")
        };
        write!(formatter, "{}{detail}. {}", self.headline(), self.remedy())
    }
}

impl std::error::Error for Failure {}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(failure) => failure,
            Err(error) => Self::new(Cause::Local, mask_urls(&format!("{error:#}"))),
        }
    }
}
