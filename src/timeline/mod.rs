//! Naming, listing, comparing and searching snapshots, and the ledger of the actions between them.

mod action;
mod checkpoint;
mod damage;
mod effects;
mod find;
mod git_losses;
mod ledger;
mod list;
mod mask;
mod otel;
mod patch;
mod refs;
mod revision;
mod view;

pub use action::{Action, ActionKind, Touched};
pub use checkpoint::Checkpoint;
pub use damage::{DamagedSnapshots, Searched, newest_first};
pub use effects::{EffectFinder, LogEntry, ProjectEffect};
pub use find::{ContentSearch, PathPattern, Version, VersionQuery, find_versions};
pub use ledger::{Ledger, LedgerOpening, LogFilter};
pub use list::{Counts, ListFilter, SnapshotRow, list};
pub use mask::summarize;
pub use otel::to_otlp;
pub use patch::{Disclosure, patch};
pub use refs::{check_name, parse_time, resolve};
pub use revision::{Revision, RevisionNumber};
pub use view::{Change, Difference, Item, View};
