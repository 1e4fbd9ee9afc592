//! `backup/<project>`: the shared files of each snapshot, as plain commits.

mod batch;
mod branch;
mod claim;
mod pruned;

pub use batch::{FilesBatch, OfferedFile};
pub use branch::FilesBranch;
