//! Naming, listing, comparing and searching snapshots, and the ledger of the actions between them.

mod action;
mod appends;
mod checkpoint;
mod claim;
mod damage;
mod effects;
mod find;
mod git_losses;
mod history;
mod ledger;
mod list;
mod log;
mod mask;
mod otel;
mod patch;
mod refs;
mod revision;
mod turn;
mod undone;
mod view;
mod whose;

pub use action::{Action, ActionKind, Touched};
pub use checkpoint::Checkpoint;
pub use claim::Claim;
pub use damage::{DamagedSnapshots, Searched, newest_first};
pub use effects::{EffectFinder, ProjectEffect};
pub use find::{ContentSearch, PathPattern, Version, VersionQuery, find_versions};
pub use history::ProjectHistory;
pub use ledger::{Ledger, LedgerOpening};
pub use list::{Counts, ListFilter, SnapshotRow, list};
pub use log::{
    ActionGroup, ChangedPaths, LogEntry, LogFilter, LogQuery, SessionEntry, TurnEntry, describe,
};
pub use mask::summarize;
pub use otel::to_otlp;
pub use patch::{Disclosure, patch};
pub use refs::{check_name, parse_time, resolve};
pub use revision::{Revision, RevisionNumber};
pub use turn::{Turn, TurnStart};
pub use view::{Change, Difference, Item, View};
pub use whose::{Alibi, AttributedChange, Whose};
