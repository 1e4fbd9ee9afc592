//! The coding agents: their payloads, their replies and their settings files.

mod adapter;
mod hook;
mod install;
mod payload;

pub use adapter::Agent;
pub use hook::hook;
pub use install::{Presence, install, presence, snippet, uninstall};

#[cfg(any(test, fuzzing))]
pub use payload::parse as parse_payload;
