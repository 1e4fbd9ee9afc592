//! Naming, listing, comparing and searching snapshots, and the ledger of the actions between them.

mod checkpoint;
mod effects;
mod find;
mod ledger;
mod list;
mod mask;
mod otel;
mod patch;
mod refs;
mod view;

pub use checkpoint::Checkpoint;
pub use effects::{Effect, Effects, LogEntry};
pub use find::{Pattern, Version, find};
pub use ledger::{Action, ActionKind, Filter as LogFilter, Ledger, Touched};
pub use list::{Counts, Listed, Listing, list};
pub use mask::summarize;
pub use otel::to_otlp;
pub use patch::patch;
pub use refs::{check_name, parse_time, resolve};
pub use view::{Change, Difference, Item, View};
