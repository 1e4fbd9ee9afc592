//! Git: the only place that starts the program, and a read-only view of a project's repository.

mod access;
mod command;
mod committed;
mod config;
mod exposure;
mod failure;
mod ignore_check;
mod output;
mod remote;
mod repository;
mod rewriting;
mod rule_files;
mod ssh;
pub mod transfer;

pub use command::Git;
pub use config::{marks_as_ours, user_config};
pub use exposure::{Exposure, exposure};
pub use output::Progress;
pub use remote::{Remote, mask_urls, without_credentials};
pub use repository::Repository;
pub use rewriting::destinations;
pub use rule_files::{RuleFileSetting, user_rule_file};
