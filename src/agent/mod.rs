//! The coding agents: their payloads, their replies and their settings files.

mod adapter;
mod fields;
mod handler;
mod hook;
mod install;
mod known;
mod managed;
mod payload;
mod plugin;
mod presence;
mod prior;
mod program;
mod reply;
mod table;
mod tools;
mod trial;

pub use adapter::Agent;
pub use handler::{HookProgram, snippet};
pub use hook::hook;
pub use install::{install, uninstall};
pub use plugin::{is_plugin_enabled, launching_plugin, plugin_leftovers, remove_plugin_settings};
pub use presence::{Presence, hook_coverage, lacks_prompt_hook, presence, require_syntax_of};
pub use prior::edited_files;
pub use program::refresh_lasting_copy;
pub use trial::{HookTrial, try_hook};

#[cfg(any(test, fuzzing))]
pub use payload::parse as parse_payload;
