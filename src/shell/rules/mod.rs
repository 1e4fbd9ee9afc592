//! What programs do to files. `programs`, `tools` and `git::table` are the tables of rules, `dispatch`
//! finds the rule for a command, and `apply` carries it out. docs/shell-rules.md shows how to add one.

pub mod analysis;
mod apply;
mod archives;
mod awk;
mod builtins;
mod cmdlet_parameters;
pub mod cmdlets;
mod code;
mod code_paths;
mod code_quotes;
mod copying;
pub mod dispatch;
pub mod dotnet;
mod effects;
mod files;
mod find;
mod git;
mod invocation;
mod listings;
pub mod lookup;
pub mod losses;
mod named_paths;
mod options;
mod ourselves;
mod programs;
pub mod redirects;
mod requests;
mod rtk;
mod rule;
mod runners;
mod sed;
mod streams;
mod tools;
pub mod variables;
mod windows;
