//! The errors that have an exit code of their own. Everything else is an `anyhow` message.

use std::fmt;

#[derive(Debug)]
pub enum Refusal {
    /// The request itself makes no sense.
    Usage(String),
    /// Going on would overwrite later work, so nothing was changed.
    Conflict(String),
    /// The user may well mean something else than would be done, so nothing was changed.
    Ambiguous(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Usage(message) | Self::Conflict(message) | Self::Ambiguous(message)) = self;
        formatter.write_str(message)
    }
}

impl std::error::Error for Refusal {}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Refusal::Usage(message.into()).into()
}
