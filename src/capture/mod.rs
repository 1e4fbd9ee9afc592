//! Working tree to snapshot. It only ever reads the project.
//!
//! `scan` has the steps in order. `sight` decides where to look, with the help of the `watcher`. `walk`
//! visits the folders, `verdict` decides what becomes of each path, `secrets` searches what is read, and
//! `second_opinion` has git confirm what is newly shared. `trees` and `totals` turn the result into a
//! snapshot, and `git_state` adds the repositories. `databases` keeps each SQLite file with its logs, and
//! `bulk` adds what the walk omitted for its size.

mod assemble;
mod baseline;
mod bulk;
mod cache;
mod clock;
mod context;
mod copies;
mod databases;
mod elsewhere;
mod fields;
mod focus;
mod git_files;
mod git_index;
mod git_objects;
mod git_privacy;
mod git_reading;
mod git_state;
mod home;
mod hosts;
mod judge;
mod listing;
mod loose;
mod missed;
mod moves;
mod older_private;
mod once_private;
mod originals;
mod outside;
mod policy;
mod read;
mod rebuildable;
mod request;
mod rules;
mod scan;
mod scope;
mod second_opinion;
mod secrets;
mod sight;
mod sightings;
mod stand_ins;
mod suspicion;
mod totals;
mod trees;
mod verdict;
mod visit;
mod walk;
mod walked;
pub mod watcher;

pub use self::baseline::forget_cache;
pub use self::bulk::{
    BulkNeed, BulkStatus, BulkWait, CatchUp, CopyPriority, is_behind, present_stamp,
};
pub use self::elsewhere::{keep_file_private, keep_private_under, outer_ignore_lines};
pub use self::home::{HOME_SUBJECT, home_files, save_home};
pub use self::loose::store_dumps;
pub use self::missed::find_missed_change;
pub use self::once_private::{
    is_private_list_long, is_private_list_sound, mend_private_list, shorten_private_list,
};
pub use self::outside::{OutsideFiles, capture_outside};
pub use self::policy::own_folders;
pub use self::rebuildable::is_disposable;
pub use self::request::{
    CaptureOutcome, CaptureRequest, Coverage, Glance, IfUnchanged, Novelty, Preview, Sight,
    StoreLimits,
};
pub use self::scan::{
    glance, preview, preview_in_memory, preview_with, snapshot_tree, snapshot_tree_locked,
};
pub use self::secrets::Credentials;

/// Reads bytes as each of the binary files that a scan keeps. It must never panic.
#[cfg(any(test, fuzzing))]
pub fn decode_caches(data: &[u8]) {
    cache::decode(data);
    bulk::decode_cache(data);
    secrets::Credentials::in_file(b".env", data);
    once_private::Remembered::default().replay(data);
    watcher::decode_messages(data);
    let cache = cache::ScanCache::of_blocks(data);
    for path in ["", "a", "a/b"] {
        cache.folder(path.as_bytes());
    }
}
