//! The errors that have an exit code of their own. Everything else is an `anyhow` message.

use std::fmt;

#[derive(Debug)]
pub enum Refusal {
    /// The request itself makes no sense.
    Usage(String),
    /// Going on would lose something, or the user may well mean something else, so nothing was changed.
    Conflict(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Usage(message) | Self::Conflict(message)) = self;
        formatter.write_str(message)
    }
}

impl std::error::Error for Refusal {}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Refusal::Usage(message.into()).into()
}
