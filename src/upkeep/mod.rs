//! Keeps the stores small and sound: retention, packing, verification.

mod compare_remote;
mod days;
mod deletions;
mod erase;
mod fates;
mod gc;
mod histories;
mod inspect;
mod repair;
mod round;
mod shed;
mod size_limit;
mod stats;
mod tidy;
mod verify;

pub use erase::delete_all_data;
pub use gc::{Collected, GcRequest, gc};
pub use inspect::Damage;
pub use repair::Loss;
pub use round::{is_due, run};
pub use stats::{Stats, stats};
pub use verify::{Verification, VerifyRequest, verify};
