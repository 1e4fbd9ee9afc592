//! The inside of the `claude-backup` binary. docs/architecture.md explains the layers.

mod agent;
mod background;
mod capture;
pub mod cli;
mod config;
mod dump;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod guard;
mod mcp;
mod platform;
mod project;
mod protection;
mod publish;
mod restore;
pub mod shell;
mod sqlite;
mod store;
mod text;
mod timeline;
mod upkeep;
mod workspace;
