//! The policy: an agent's event in, a verdict out.
//!
//! `steps` runs `assess`, `save`, `push`, `decide` and `record` in that order, and `supervise` sees to it
//! that a hang, a panic or a crash in any of them still reaches `decide`.

mod after;
mod assess;
mod audit;
mod bulk_need;
mod call;
mod cover;
mod decide;
mod edits;
mod event;
mod hook_run;
mod out_of_reach;
mod places;
mod prompt;
mod push;
mod record;
mod save;
mod sort;
mod steps;
mod supervise;
mod targets;
mod threat;
mod unthreatened;
mod warning;

pub use call::{Intent, ToolCall};
pub use decide::{Facts, Verdict};
pub use event::{Event, Moment};
pub use steps::Outcome;
pub use supervise::{after_crash, guard};
