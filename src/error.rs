//! The errors that a program can tell apart, by their kind or exit code. Everything else is an `anyhow` message.

use std::fmt;

#[derive(Debug)]
pub enum Refusal {
    /// The request itself makes no sense.
    Usage(String),
    /// Going on would lose something, or the user may well mean something else, so nothing was changed.
    Conflict(String),
    /// Another process has a lock that is needed.
    Busy(String),
    /// The store, snapshot, action or saved path that was asked for does not exist.
    NotFound(String),
    BadSettings(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Usage(message)
        | Self::Conflict(message)
        | Self::Busy(message)
        | Self::NotFound(message)
        | Self::BadSettings(message)) = self;
        formatter.write_str(message)
    }
}

impl std::error::Error for Refusal {}

/// Programs go by these names, so none may change.
pub fn kind_of(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref() {
        Some(Refusal::Usage(_)) => "usage",
        Some(Refusal::Conflict(_)) => "conflict",
        Some(Refusal::Busy(_)) => "busy",
        Some(Refusal::NotFound(_)) => "not-found",
        Some(Refusal::BadSettings(_)) => "bad-settings",
        None => "failed",
    }
}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Refusal::Usage(message.into()).into()
}

pub fn busy(message: impl Into<String>) -> anyhow::Error {
    Refusal::Busy(message.into()).into()
}

pub fn not_found(message: impl Into<String>) -> anyhow::Error {
    Refusal::NotFound(message.into()).into()
}
