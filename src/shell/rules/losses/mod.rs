//! What programs destroy out of reach of a snapshot. This is a second look at each command that is not
//! read-only. It leaves the class alone, but for a local runner's command. `judge` finds the rules
//! in the three tables `databases`, `frameworks` and `services`, `runners` looks inside other commands, and
//! `aim` works out where a loss lies.

mod aim;
mod call;
pub mod carried;
mod clients;
mod code_lexer;
mod conditions;
pub mod context;
mod databases;
mod documents;
mod erasure;
mod frameworks;
mod http;
mod inline_code;
pub mod judge;
mod line;
mod names;
mod packages;
mod remotes;
mod runner_table;
mod runners;
mod services;
mod sql;
mod sql_lexer;
mod sqlite_projects;
mod tool;
