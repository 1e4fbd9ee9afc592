//! The record of actions and turns, in SQLite. It only points at snapshots, so losing it loses none.

mod actions;
mod file;
mod rows;
mod turns;

pub use file::{Ledger, LedgerOpening};
