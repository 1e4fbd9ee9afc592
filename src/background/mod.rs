//! Work that no hook waits in: the detached worker and watcher, `watch` and `run`, and what an editor reports.

mod bulk;
mod changes;
mod doorbell;
mod editor_saves;
mod job;
mod launch;
mod outlook;
mod push;
mod run_record;
mod schedule;
mod serve;
mod sharing;
mod spawn;
mod survival;
mod ticket;
mod unclaimed;
mod vanished;
mod watch;
mod watcher;
mod worker;

pub use bulk::request_bulk_copy;
pub use editor_saves::record_saves;
pub use job::Job;
pub use launch::{
    follow_capture, hand_over, hand_over_late, is_hook_to_push, push_now, request, request_upkeep,
    request_watcher,
};
pub use outlook::Outlook;
pub use push::{awaiting_recipients, push, push_waiting, recheck};
pub use run_record::close_abandoned;
pub use sharing::StdinEnd;
pub use vanished::note_vanished;
pub use watch::{Watch, WatchKind};
pub use worker::run_worker;
