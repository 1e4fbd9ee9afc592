//! Snapshots to a remote, and back.
//!
//! `publisher` drives one type for each thing that is sent: `FilesBranch`, `StateBranch`, and the
//! `HistoryUpload` that adds git objects to the state branch. Whatever they commit has passed
//! `privacy`, and is pushed by `outgoing`. `encryption` wraps the bytes of the state branch, and
//! `sealed` wraps both branches whole.

mod adoption;
mod channel;
mod context;
mod destination;
mod digests;
mod encryption;
mod entry;
mod files;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod history;
mod identity;
mod leftovers;
mod machine;
mod manifest;
mod message;
mod names;
mod options;
mod outgoing;
mod packs;
mod privacy;
mod probe;
mod progress_files;
mod prune;
mod publicity;
mod publisher;
mod push;
mod queue;
mod read;
mod readme;
mod record;
mod refusal;
mod retreat;
mod rules;
mod runs;
mod sealed;
mod state;
mod status;
mod traffic;
mod unscreened;

pub use adoption::adopt_plugin_option;
pub use destination::{configured_remote, is_backup_clone, remote_for, require_key};
pub use encryption::{add_recipients, can_open, encrypts};
pub use entry::{add_remote_entry, remove_remote_entries};
#[cfg(any(test, fuzzing))]
pub use fuzz::decode_remote_formats;
pub use identity::{is_meant_for_remote, is_opted_in, opt_in, was_published};
pub use leftovers::describe_leftovers;
pub use machine::host_of;
pub use names::project_of_branch;
pub use options::{Contact, PushOptions};
pub use probe::{check_reachable, check_writable};
pub use prune::{PrunePlan, PruneRequest, plan_prune};
pub use publicity::{Publicity, allow_public, publicity};
pub use push::{allow, note_remote_damage, publish, recheck};
pub use queue::Pusher;
pub use read::{
    FetchedParts, KeyFit, RemoteAccess, RemoteProject, RemoteReader, RestorePoint, TreeGauge,
    UnpackedPoint, list_projects,
};
pub use status::{Confirmed, LargeHistory, PushStatus};
pub use traffic::bytes_sent;
