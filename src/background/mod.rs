//! Work that no hook waits in: the detached worker, `watch` and `run`.

mod vanished;
mod watch;
pub mod worker;

pub use vanished::note_vanished;
pub use watch::{Watch, close_abandoned};
pub use worker::{push, request_upkeep, run_worker};
