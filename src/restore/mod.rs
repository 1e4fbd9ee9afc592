//! Brings files and repositories back. `restore`, `recover`, `undo`, `rescue` and `bisect` only work out
//! what they want; the private `transaction` module alone writes it.

mod archive;
mod bisect;
mod dependencies;
mod disk;
mod export;
mod import;
mod pick;
mod report;
mod request;
mod rescue;
mod rewind;
mod scan;
mod transaction;
mod undo;
mod unfinished;

pub use bisect::{BisectNews, bisect};
pub use export::{export, with_whole_databases};
pub use import::import;
pub use report::{RestoreReport, RunMode, Skipped, Step, Verb};
pub use request::{Excerpt, RestoreOptions};
pub use rescue::{
    RescueOutcome, RescueReport, RescueRequest, folder_name, pick_point, rescue, rescue_unless_done,
};
pub use rewind::{finish_restore, restore_from};
pub use scan::{effect_finder, snapshot_after, working_tree};
pub use undo::{Consent, NamedAction, OnConflict, UndoReport, UndoRequest, UndoSelection, undo};
pub use unfinished::UnfinishedRestore;
