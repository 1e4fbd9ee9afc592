//! Git: the only place that starts the program, and a read-only view of a project's repository.

mod command;
mod config;
mod failure;
mod output;
mod remote;
mod repository;
mod ssh;
pub mod transfer;

pub use command::Git;
pub use config::{user_config, user_rule_file};
pub use output::Progress;
pub use remote::{Remote, mask_urls};
pub use repository::Repository;
