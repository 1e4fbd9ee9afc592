//! The user's settings, the pause, and where our files live.

mod always_save;
mod dumps;
mod globs;
pub mod json_file;
mod jsonc;
pub mod keys;
pub mod locations;
mod pause;
mod place;
mod plugin_option;
mod settings;
pub mod stored_form;

pub use dumps::Dump;
pub use globs::{Globs, Lead, glob_matches};
pub use pause::Pause;
pub use plugin_option::{OptionRefusal, PluginOption};
pub use settings::{HistoryExtent, SecretHandling, Settings, Uncovered, WatcherUse};
