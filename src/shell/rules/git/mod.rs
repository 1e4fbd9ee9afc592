//! What git does to files and to the repository.

pub mod discard;
pub mod global_options;
mod subcommands;
pub mod table;
