//! Git: the only place that starts the program, and a read-only view of a project's repository.

mod command;
mod remote;
mod repository;
mod ssh;
pub mod transfer;

pub use command::{Git, Limits, Output, Progress};
pub use remote::{Remote, mask_urls};
pub use repository::{Repository, user_config, user_rule_file};
