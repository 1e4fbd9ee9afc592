//! The watcher, which tells a scan where to look. `tracker` keeps its account of changed folders, `protocol`
//! is how a scan in another process asks for that, and `missed.rs`, beside this folder, checks it.

mod protocol;
mod tracker;

#[cfg(any(test, fuzzing))]
pub use protocol::decode_messages;
pub use protocol::{WatchQuestion, WatchReport, is_wanted};
pub(super) use protocol::{ask, is_wanted_for};
pub use tracker::ChangeTracker;
