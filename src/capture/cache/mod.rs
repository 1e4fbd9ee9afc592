//! The scan cache. It only saves time, and any doubt about a part of it means looking at that part again.
//!
//! The file is a tree that is only added to, so that a scan reads and writes no more of it than the folders
//! that it visits. A header leads to the root's block. A block has a row for each subfolder, which leads to
//! that one's block and sums up all under it, and then the folder's own record. Each part has its checksum.
//!
//! Its fingerprints come from `DefaultHasher`, whose output may differ between Rust releases. They
//! are only compared with fresh ones, so such a change costs one full scan and nothing else.

mod layout;
mod reading;
mod record;
mod update;

pub use layout::{FolderSummary, VERSION, WatchToken};
pub use reading::{CacheDamage, CacheImage, ScanCache};
#[cfg(any(test, fuzzing))]
pub use record::decode;
pub use record::{EntryRecord, FolderRecord};
pub use update::CacheUpdate;
