//! Brings files and repositories back. `restore`, `recover`, `undo`, `rescue` and `bisect` only work out
//! what they want; the private `transaction` module alone writes it.

mod archive;
mod bisect;
mod disk;
mod export;
mod import;
mod report;
mod request;
mod rescue;
mod rescue_folder;
mod rewind;
mod scan;
mod transaction;
mod undo;
mod unfinished;

pub use bisect::{Trial, bisect};
pub use export::export;
pub use import::import;
pub use report::{RestoreReport, RunMode, Skipped, Step, Verb};
pub use request::{Excerpt, RestoreOptions};
pub use rescue::{RescueReport, RescueRequest, pick_point, rescue};
pub use rewind::{finish_restore, restore_from};
pub use scan::{effect_finder, snapshot_after, working_tree};
pub use undo::{UndoRequest, UndoSelection, undo};
pub use unfinished::UnfinishedRestore;
