//! Bulk data: what a walk omits for its size, and the repositories in ignored folders.
//!
//! It is a second pass, since it alone may run out of time or room. `survey` lists the files, `copy` reads
//! those that `cache` does not know, and `pass` chooses among them and has `assemble` write the parts. What a
//! hook had no time for, `catch_up` copies later, from the `shelf` where there are clones, for `fill_in`.

mod assemble;
mod budget;
mod cache;
mod catch_up;
mod copy;
mod fill_in;
mod pass;
mod progress;
mod shelf;
mod survey;
mod twins;
mod wait;

pub use catch_up::{CatchUp, CopyPriority};

pub use assemble::CapturedBulk;
#[cfg(any(test, fuzzing))]
pub use cache::decode as decode_cache;
pub use pass::BulkPass;
pub use progress::{BulkStatus, is_behind};
pub use survey::{is_root, present_stamp};
pub use twins::BulkContents;
pub use wait::{BulkNeed, BulkWait};
