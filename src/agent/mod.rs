//! The coding agents: their payloads, their replies and their settings files.

mod adapter;
mod hook;
mod install;
mod payload;
mod presence;

pub use adapter::Agent;
pub use hook::hook;
pub use install::{install, snippet, uninstall};
pub use presence::{Presence, hook_coverage, lacks_prompt_hook, launching_plugin, presence};

#[cfg(any(test, fuzzing))]
pub use payload::parse as parse_payload;
