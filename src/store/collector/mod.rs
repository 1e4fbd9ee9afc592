//! The only code that removes objects. It frees nothing unless it has read every root.
//!
//! `free` takes what to keep from `roots`, whose types exist only after a complete read, and hands
//! over to `piecemeal` on a full disk. `merge` and `salvage` replace packs without dropping anything that
//! can be read. All end in `sweep`, which nothing outside this folder can call.

mod free;
mod merge;
mod piecemeal;
mod roots;
mod salvage;
mod sweep;

pub use free::{Freed, free_history, free_store};
pub use merge::{merge_history_packs, merge_store_packs};
pub use roots::{HistoryRoots, states_of};
pub use salvage::{salvage_history, salvage_store};
pub use sweep::remove_old_temporaries;
