//! Everything that differs between operating systems, behind one set of names.

#[cfg(target_env = "musl")]
mod allocator;
mod channel;
#[cfg(unix)]
mod crash;
mod folder_event;
mod folder_id;
#[cfg_attr(unix, path = "long_paths_unix.rs")]
#[cfg_attr(windows, path = "long_paths_windows.rs")]
mod long_paths;
mod mounts;
mod names;
mod paths;
mod read;
#[cfg_attr(unix, path = "sharing_unix.rs")]
#[cfg_attr(windows, path = "sharing_windows.rs")]
mod sharing;
#[cfg_attr(unix, path = "socket_unix.rs")]
#[cfg_attr(windows, path = "socket_windows.rs")]
mod socket;
mod stat;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod threads;
#[cfg_attr(target_os = "linux", path = "watcher_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "watcher_other.rs")]
mod watcher;
mod write;

#[cfg(unix)]
pub use crash::*;
pub use folder_event::FolderEvent;
pub use folder_id::FolderId;
pub use long_paths::{create_dir, list, open_to_read, remove_dir, remove_file, rename};
pub use mounts::{mounts_within, other_places, surroundings};
pub use names::{NameMatching, Spellings, folded, other_spelling, unicode_forms};
pub use paths::*;
pub use read::*;
pub use sharing::*;
pub use socket::{Listener, ask, is_fit_for_socket, knock};
pub use stat::Stat;
pub use system::*;
pub use threads::{DiskJob, all_at_once, join_threads, threads, while_flushing};
pub use watcher::FolderWatcher;
pub use write::*;
