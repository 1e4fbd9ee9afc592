//! Work that no hook waits in: the detached worker, `watch` and `run`.

mod bulk;
mod changes;
mod job;
mod launch;
mod push;
mod run_record;
mod schedule;
mod spawn;
mod survival;
mod vanished;
mod watch;
mod worker;

pub use bulk::request_bulk_copy;
pub use job::Job;
pub use launch::{
    follow_capture, hand_over, hand_over_late, is_hook_to_push, push_now, request, request_upkeep,
};
pub use push::{awaiting_recipients, push, push_waiting, recheck};
pub use run_record::close_abandoned;
pub use vanished::note_vanished;
pub use watch::{Watch, WatchKind};
pub use worker::run_worker;
